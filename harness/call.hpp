#pragma once

#include "harness/routine/bench.hpp"

namespace abide {

/// Calls the bench's one routine with the values. Throws an Error if they are bad, or there are several routines.
RoutineResult call_routine(const Bench& bench, const Words& values);

/// Throws an Error if a type that the routine passes or returns is not known well enough.
void require_callable(const Prototype& prototype);

} // namespace abide
