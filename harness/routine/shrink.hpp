#pragma once

#include "harness/routine/domain.hpp"

namespace abide {

/// Says whether an input still fails; or nothing, once the search has cost enough.
using StillFails = std::function<std::optional<bool>(const Input&)>;

/// Moves each number toward zero, and shortens each string, for as long as the input fails.
Input shrink(const Domain& domain, Input input, const StillFails& still_fails);

} // namespace abide
