// The spec file, which describes a whole library for `abide verify`. docs/libraries.md has the format.
#pragma once

#include "harness/routine/bench.hpp"

namespace abide {

/// If the one input is a spec file, replaces it by what the file says. Throws an Error that names the line of a
/// mistake.
void read_spec_file(RoutineOptions& options);

/// A first spec for the bench's routines, to be saved at `path`. It has a `?` for each size that no declaration tells.
std::string first_spec(const Bench& bench, const Path& path);

} // namespace abide
