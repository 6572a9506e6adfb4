// Steers inputs toward the branches that random ones miss.
//
// A routine that does something special for the number 0x9e3779b9 meets it once in 2^32 random calls. But it names the
// number itself, in a comparison. So the checker reports the operands of each comparison, and where one of them is
// found in the input, it is replaced by the other. An input that gives a comparison a new outcome is kept, and is
// changed further in its turn. That gets through a chain of tests one link at a time.
#pragma once

#include "abi_checks/policy.hpp"
#include "emulator/engine/cpu.hpp"
#include "harness/routine/domain.hpp"
#include "support/random.hpp"

#include <deque>

namespace abide {

class Steering {
public:
    Steering(const Domain& domain, std::uint64_t seed) : domain_(&domain), random_(seed, Random::Purpose::test) {}

    static bool is_comparison(const Instruction& instruction);
    /// The comparison is about to run.
    void see(Address site, const Instruction& instruction, const Cpu& cpu);

    /// The next input to try. `fresh` is a random one.
    Input next(Input fresh);
    /// The input has been tried.
    void learn(const Input& input);
    /// Whether more inputs are likely to show something new.
    [[nodiscard]] bool has_prospects() const;

private:
    struct Compared {
        Address site;
        std::uint64_t left = 0;
        std::uint64_t right = 0;
        unsigned size = 0; ///< In bits.
    };
    /// Of one site, in one of its first rounds of a call.
    struct Record {
        unsigned outcomes = 0;
        unsigned attempts = 0;
    };

    void propose_replacing(const Input& input, std::uint64_t from, std::uint64_t to, unsigned size);
    void propose_in_buffer(const Input& input, std::size_t index, std::uint64_t from, std::uint64_t to, unsigned size);
    /// `is_guess` if the operand was not found in the input as it is.
    void propose(Input candidate, bool is_guess);

    const Domain* domain_;
    Random random_;
    std::vector<Compared> log_; ///< Of the current call.
    std::map<Address, unsigned> rounds_;
    std::map<std::pair<Address, unsigned>, Record> records_;
    std::deque<Input> proposed_;
    std::vector<Input> kept_;
    std::uint64_t calls_without_news_ = 0;
};

} // namespace abide
