// The types of arm_sve.h, whose size is that of the thread's vectors.
//
// Here each is an ordinary type of one particular size, so that values are written, drawn and compared like any other.
// A vector is a vector, a tuple is an array of them, and svbool_t is a structure with a bit for each byte of a vector.
// They are read with 128-bit vectors, and `with_vector_size` gives them another size.
#pragma once

#include "loader/types.hpp"

#include <optional>

namespace abide {

/// From its name in arm_sve.h, such as svint32_t. A program may have a type of its own with such a name.
std::optional<Type> scalable_type_named(std::string_view name);
/// From the name that GCC or Clang has for it, such as __SVInt32_t or __clang_svfloat32x2_t.
std::optional<Type> built_in_scalable_type(std::string_view name);

bool is_lane_of_predicate(const Leaf& leaf);

/// Whether the C source names one of these types.
bool mentions_scalable_type(std::string_view source);

/// Whether any is passed or returned, or pointed to by an argument.
bool has_scalable_types(const Prototype& prototype);

Prototype with_vector_size(Prototype prototype, unsigned bytes);

} // namespace abide
