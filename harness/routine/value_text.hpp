#pragma once

// Values as the user types them, and as abide prints them so that they can be typed again.

#include "harness/routine/input.hpp"
#include "harness/toolchain.hpp"

namespace abide {

/// One word for each parameter. The words for a `...` get parameters of their own, added to the prototype.
/// Throws an Error that names the parameter.
Input parse_input(Prototype& prototype, const Words& words);
Words input_text(const Prototype& prototype, const Input& input);

/// &NAME or &NAME+INDEX, for a pointer of the type. Throws BadText.
SymbolPointer parse_symbol(std::string_view word, const Type& pointer);

/// Says what to print for the pointer that lies at an offset of a value.
using PointerText = std::function<std::string(std::uint64_t offset, Address pointer)>;

std::string value_text(const Type& type, std::span<const std::byte> value, const PointerText& pointer_text);
/// `bytes` are the buffer's, before or after the call.
std::string buffer_text(const Buffer& buffer, std::span<const std::byte> bytes, const PointerText& pointer_text);

} // namespace abide
