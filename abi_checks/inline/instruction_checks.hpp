// The common path of the checks at each instruction of hand-written code, in generated code.
//
// The tracker has nothing to say about an instruction that reads no undefined value, makes no pointer into the frame,
// and accesses only memory that is known to be harmless. All that is left is to mark its results as defined, and that
// is done inline. Any other instruction leaves for the tracker.
//
// A block has a short form too, for when none of the registers that it reads or writes is undefined, as in all but
// the first round of a loop. One test at its start then stands for those of all its instructions.
#pragma once

#include "abi_checks/inline/safe_ranges.hpp"
#include "abi_checks/state/run_state.hpp"
#include "emulator/engine/translator/inline_checks.hpp"

namespace abide {

class CallTracker;

/// For an instruction of the tracker's current block, which is about to run.
void check_with_hook(CallTracker& tracker, const InstructionHook& hook, Address pc);

class InstructionChecks {
public:
    InstructionChecks(CallTracker& tracker, RunState& run) : tracker_(&tracker), run_(&run) {}

    void attach(x64::Assembler& assembler);
    std::vector<x64::Jump> emit_test_for_short_form(const Block& block);
    std::vector<x64::Jump> emit(const Block& block, std::size_t index, bool is_short_form,
                                const std::function<void()>& free_flags);

    void before_running(const Block& block, bool is_at_start);
    void catch_up(const Block& block, const InlineChecks::Position& position);
    /// For the instruction that generated code has left at.
    void check(const Block& block, Address pc);

private:
    /// The value flow's sets are copied here while generated code runs.
    struct Shared {
        RegisterSet undefined;
        RegisterSet pointers;
        std::uint32_t undefined_predicates = 0;
        std::uint32_t checked_ahead = 0; ///< How many of the next instructions: see frame_runs.hpp.
        Address* last_writes = nullptr;
        SafeRanges::Table ranges;
    };

    void leave_if_any(const RegisterSet& shared, RegisterSet registers, std::vector<x64::Jump>& failures);
    void leave_if_undefined(std::uint32_t predicates, std::vector<x64::Jump>& failures);
    void remove(const RegisterSet& shared, RegisterSet registers);
    void emit_access_test(const Block& block, const Step& step, Address pc, bool is_short_form,
                          std::vector<x64::Jump>& failures);
    /// The block's first `count` instructions have been checked.
    void update_values(const Block& block, std::size_t count);
    void share_values(const Block& block);

    CallTracker* tracker_;
    RunState* run_;
    x64::Assembler* as_ = nullptr;
    Shared* shared_ = nullptr;
    std::unique_ptr<SafeRanges> ranges_;
};

} // namespace abide
