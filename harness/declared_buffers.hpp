// What a declaration says of the memory behind its pointers: `z[static 4]`, `a[n]`, an array's typedef, and GCC's
// `access` attribute.
//
// A parameter's type decays to a plain pointer, so debug information keeps none of this. It is read from the tokens of
// the preprocessed source instead. That is no parser: whatever is not in one of those few shapes says nothing.
#pragma once

#include "loader/types.hpp"

#include <span>

namespace abide {

/// Sets `declared_buffer` of the prototypes' parameters.
void read_declared_buffers(std::string_view preprocessed, std::span<Prototype> prototypes);

} // namespace abide
