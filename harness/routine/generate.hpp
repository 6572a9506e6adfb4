#pragma once

#include "harness/routine/domain.hpp"

namespace abide {

/// One input from the domain, as the seed decides. Throws an Error if a count or a range is impossible.
/// A tame input has one digit for each integer that is not limited. It replaces `input`, whose memory is used again.
void draw_input(const Prototype& prototype, const Domain& domain, std::uint64_t seed, bool is_tame, Input& input);

/// For an input that has been changed: gives each buffer the size that the other arguments call for, and moves each
/// number into its dependent range. Returns false if that is impossible.
bool fit_input(const Domain& domain, Input& input);

/// For an input that the user has typed: adds what a value cannot say, such as a buffer's rows and whether it may
/// change. Throws an Error if a buffer with rows or margins has the wrong size.
void apply_domain(const Domain& domain, Input& input);

} // namespace abide
