// Verifies a bench's routines side by side.
//
// The two programs are loaded once. Each routine then gets a fork of that process, so it starts from the same state
// whatever ran before it, and the verdicts do not depend on the number of cores.
#pragma once

#include "harness/routine/bench.hpp"

namespace abide {

struct VerifyEvents {
    std::function<void(std::size_t done, std::size_t total)> on_progress;
    std::function<void(RoutineResult&)> on_result; ///< In the order of the routines.
};

/// After a signal from outside, the last result is that of the routine which it interrupted.
std::vector<RoutineResult> verify_all(const Bench& bench, const VerifyEvents& events);

} // namespace abide
