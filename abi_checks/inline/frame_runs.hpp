// Has the tracker check a whole prologue or epilogue at its first instruction.
//
// The tracker has to see each push and pop of hand-written code, and leaving generated code for each costs more than
// the check does. But their addresses follow from sp and x29 alone. So when generated code leaves at one of them, those
// after it are checked too, before they run. Generated code then only counts them off.
//
//     stp x29, x30, [sp, #-32]!    <- leaves, and all four are checked
//     mov x29, sp
//     stp x19, x20, [sp, #16]
//     ldr x9, [x29, #32]
//     ldr x10, [x0]                <- is not of the run, and has its own test
//
// Checking ahead stops before an instruction that might fault or break a rule. Generated code leaves again at that one.
#pragma once

#include "abi_checks/code/block.hpp"

namespace abide {

class CallTracker;

/// Whether the instruction with that number may be checked together with the one before it.
bool continues_frame_run(const Block& block, std::size_t index);

/// Checks the instruction of the tracker's block that is about to run, and those after it in its run, as far as that
/// can be done now. Returns how many it has checked, which may be none.
std::uint32_t check_frame_run(CallTracker& tracker, std::size_t index);

} // namespace abide
