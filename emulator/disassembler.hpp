#pragma once

#include "support/address.hpp"

#include <cstdint>
#include <string>

namespace abide {

/// The instruction as an assembler would take it, or ".inst 0x..." if it is none.
std::string disassemble(std::uint32_t word, Address address);

} // namespace abide
