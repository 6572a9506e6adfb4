#pragma once

#include <cstdint>
#include <string>

namespace abide {

/// As in AAELF64.
std::string relocation_name(std::uint64_t type);

} // namespace abide
