// Reads the SPEC of a NAME=SPEC word. docs/routines.md has the notation. All of these throw BadText.
#pragma once

#include "harness/routine/domain.hpp"

namespace abide {

/// What comes before the first `mark`, and what comes after it if there is one. Both are trimmed.
std::pair<std::string_view, std::optional<std::string_view>> cut_at(std::string_view whole, std::string_view mark);

/// A list of numbers and ranges.
ValueSet parse_values(std::string_view source, const Leaf& leaf, const Prototype& prototype);
/// KIND[SIZES], followed by any of @ALIGNMENT, margin(), at(), over(), maybe_over(), ulp() and scratch.
BufferShape parse_shape(std::string_view source, const Type& pointer, const Prototype& prototype);
/// sign, truth, ulp(N), or out[COUNT] for a pointer.
void parse_result(std::string_view source, const Prototype& prototype, Domain& domain);

} // namespace abide
