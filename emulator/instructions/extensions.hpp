#pragma once

#include <cstdint>
#include <string_view>

namespace abide {

/// The optional part of the architecture that the instruction belongs to, or nothing if that is not known.
std::string_view extension_of(std::uint32_t word);

} // namespace abide
