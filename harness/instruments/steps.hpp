#pragma once

#include "emulator/a64/touched_bytes.hpp"
#include "emulator/guest.hpp"
#include "emulator/location.hpp"
#include "emulator/memory/code.hpp"

#include <unordered_map>

namespace abide {

/// An instruction that has run, and what it changed.
struct StepEvent {
    struct Change {
        Register reg;
        ScalableVector value; ///< Any register but a vector lies at its start.
    };

    const Location* location = nullptr;
    ThreadNumber thread = 0;
    bool has_faulted = false;
    unsigned vector_size = 0;    ///< Of SVE's vectors, if it is an instruction of SVE.
    std::vector<Change> changes; ///< NZCV only if it differs.
    std::vector<std::pair<Address, std::span<const std::byte>>> stores; ///< Of a long copy or fill, only the start.
};

struct Statistics {
    std::map<std::string, std::uint64_t> instructions; ///< By function.
    std::uint64_t deepest_stack = 0; ///< Below where sp was at the first instruction of the user's own.
    std::string deepest_in;
};

/// Traces and counts a guest's instructions.
class Steps final : public Stepper {
public:
    /// `scope` is "user", "all" or a function. Either of the last two may be empty.
    Steps(const Guest& guest, std::string scope, std::function<void(const StepEvent&)> on_step, Statistics* statistics)
        : guest_(&guest), locator_(guest.machine), scope_(std::move(scope)), on_step_(std::move(on_step)),
          statistics_(statistics) {}

    void before_instruction(Address pc) override;
    void after_stop(bool has_faulted) override { finish_instruction(has_faulted); }
    void on_end() override;

private:
    struct Known {
        std::uint32_t word = 0;
        Instruction instruction;
        bool is_users = false;
        std::unique_ptr<Location> location; ///< If it is traced.
        std::uint64_t count = 0;
    };

    Known& look_up(Address pc);
    void finish_instruction(bool has_faulted);
    [[nodiscard]] std::vector<StepEvent::Change> changes_by(const Instruction& instruction) const;
    [[nodiscard]] std::string function_at(Address pc) const;

    const Guest* guest_;
    Locator locator_;
    std::string scope_;
    std::function<void(const StepEvent&)> on_step_;
    Statistics* statistics_;
    std::unordered_map<std::uint64_t, Known> known_;

    // Of the instruction that is running.
    Known* running_ = nullptr;
    Address pc_;
    bool was_call_ = false;
    ThreadNumber thread_ = 0;
    std::uint64_t flags_before_ = 0;
    std::vector<TouchedBytes> touched_;

    std::map<ThreadNumber, Address> stack_starts_;
    Address deepest_at_;
    bool has_ended_ = false;
};

} // namespace abide
