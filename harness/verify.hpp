#pragma once

#include "harness/routine/bench.hpp"

namespace abide {

/// The two programs, as they are before any call.
struct LoadedPrograms {
    std::unique_ptr<Session> subject;
    std::unique_ptr<Session> reference;
};

/// Calls the routine as often as its description says, or up to the first failure, which it shrinks.
/// By default it makes 10,000 calls, or fewer if they are long. If it cannot test the routine, the result says why.
/// A routine that uses SVE gets a quarter as many again at each other vector length, unless the core fixes one.
/// It loads whichever of the programs it needs and is not given.
RoutineResult verify_routine(const Bench& bench, const RoutineUnderTest& routine, LoadedPrograms& programs);

} // namespace abide
