#pragma once

#include "harness/routine/domain.hpp"

namespace abide {

/// Boundary values, small ones and random ones, as the seed decides. Throws an Error if a count is impossible.
/// A tame input has one digit for each integer that is not limited.
Input draw_input(const Prototype& prototype, const Domain& domain, std::uint64_t seed, bool is_tame);

/// Gives each buffer the size that the other arguments call for. Throws like `draw_input`.
void fit_buffers(const Domain& domain, Input& input);

/// The member that is nearest to zero.
Bits simplest_value(const ValueSet& values, const Leaf& leaf);

} // namespace abide
