#pragma once

#include "abi_checks/dynamic/checker.hpp"
#include "emulator/guest.hpp"
#include "harness/build.hpp"
#include "harness/checked_process.hpp"
#include "harness/code_coverage.hpp"
#include "harness/routine/observation.hpp"

namespace abide {

/// A program with the driver, loaded once and then called again and again.
class Session {
public:
    /// Without a policy nothing is checked.
    Session(const BuiltProgram& program, ProcessOptions process, std::optional<Policy> policy, Watchers watchers = {});
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session();

    /// Calls the symbol that the signature names.
    Observation call(const Signature& signature, const Input& input, std::uint64_t most_instructions);
    /// Makes the program as it was before any call. Call it before the first one too.
    void start_afresh();
    /// Frees the translations of the start-up code. Call it before forking, so that no fork has to copy their pages.
    void drop_translations();
    void set_read_block(std::uint64_t size);
    /// Of SVE's vectors, in bytes, for the calls from now on. A signature's types have to be of that size.
    void set_vector_size(unsigned bytes) { vector_size_ = bytes; }
    /// Whether the routine has an instruction of SVE, or another one of the user's that has run does.
    bool uses_sve(const std::string& routine);
    /// See Checker::set_hook.
    void set_hook(InstructionHook hook);
    void inspect(const std::function<void(Checker&, const Locator&)>& look);
    [[nodiscard]] Machine& machine();
    /// Writes out what the routine has printed.
    void flush();

    /// The findings that are not errors, what was allowed, and how much was checked.
    RunResult totals();
    /// Empty if nothing is checked. See coverage_of_routine.
    RoutineCoverage coverage(const std::string& routine, bool lists_reached);

private:
    struct Loaded;

    void load();
    Address address_of(const std::string& symbol);
    Address address_for(const SymbolPointer& pointer, Junk& junk);
    void prepare_call(const Signature& signature, const Input& input);
    bool run(Address target, std::uint64_t most_instructions);
    RunResult describe_trouble(bool returned);

    const BuiltProgram* program_;
    ProcessOptions process_;
    std::optional<Policy> policy_;
    std::uint64_t read_block_ = 1;
    unsigned vector_size_;
    InstructionHook hook_;
    Watchers watchers_;
    std::unique_ptr<Loaded> loaded_;
};

} // namespace abide
