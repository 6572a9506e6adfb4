// Finds the instruction that cut a 64-bit argument to 32 bits, when that has led to a crash.
//
// The call is made again, and each instruction is followed: which registers and stack slots derive from which argument,
// and where one lost its upper half. The cut is blamed only if the bad address derives from it, and lies a multiple of
// 4 GiB away from one of the call's buffers.
#pragma once

#include "harness/routine/bench.hpp"

namespace abide {

/// If the result is such a crash, moves its story to the cut.
void blame_cut_argument(const Bench& bench, const Signature& signature, const Input& input,
                        std::uint64_t most_instructions, unsigned vector_size, RunResult& result);

} // namespace abide
