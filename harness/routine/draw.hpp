// Random numbers and the contents of buffers, with the edges at which routines go wrong.
#pragma once

#include "harness/routine/domain.hpp"
#include "support/random.hpp"

namespace abide {

template <typename List>
auto pick(Random& random, const List& list) {
    return list[random.below(list.size())];
}

/// Boundary values, small ones and random ones. It ignores the dependent ranges.
Bits draw_number(Random& random, const ValueSet& values, const Leaf& leaf, bool in_buffer);
/// Draws the leaves that are no pointers. A tame value has one digit for each integer that is not limited.
void draw_value(Random& random, const PartDomain& domain, std::span<std::byte> value, bool is_tame = false);
/// The buffer already has its size.
void fill_buffer(Random& random, const PartDomain& domain, Buffer& buffer, bool may_have_fractions);

/// The member that is nearest to zero.
Bits simplest_value(const ValueSet& values, const Leaf& leaf);

} // namespace abide
