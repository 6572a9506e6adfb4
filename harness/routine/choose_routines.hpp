// Chooses which routines of the files under test to call. `subject` holds what those files define.
#pragma once

#include "harness/routine/bench.hpp"
#include "harness/routine/definitions.hpp"

namespace abide {

struct ChosenRoutine {
    std::string name;
    std::optional<SpecEntry> entry; ///< The first of the spec's entries that matches the name.
};

/// Of several declarations some may describe what the routines call, but each name given outright must be there.
std::vector<ChosenRoutine> choose_declared(const RoutineOptions& options, const Definitions& subject);

/// The routines that an entry names, and all the others that are written in assembly, so that none is forgotten.
std::vector<ChosenRoutine> choose_by_spec(const Spec& spec, const RoutineOptions& options,
                                          const std::vector<Unit>& units, const Definitions& subject, Target target);

} // namespace abide
