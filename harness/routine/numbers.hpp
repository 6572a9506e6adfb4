#pragma once

#include "harness/routine/input.hpp"

namespace abide {

/// What is wrong with something that the user typed. Whoever knows where it was typed makes an Error of it.
struct BadText : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Decimal, 0x, 0b, 'c', true or false; or for a floating-point type what strtod takes. A hexadecimal or binary number
/// may give the bits of a negative one. Throws BadText.
Bits parse_number(std::string_view word, const Leaf& leaf);
/// With the fewest digits that read back as the same.
std::string number_text(Bits bits, const Leaf& leaf);

/// Takes one character or C escape from the front.
char take_character(std::string_view& rest);
std::string quoted_string(std::string_view bytes);

} // namespace abide
