#pragma once

#include "harness/routine/bench.hpp"

namespace abide {

/// Calls one of the bench's routines `runs` times, or up to the first failure, which it shrinks.
/// Without `runs` it makes 10,000 calls, or fewer if they are long. If it cannot test the routine, the result says why.
RoutineResult verify_routine(const Bench& bench, std::size_t routine, std::optional<std::uint64_t> runs);

} // namespace abide
