#pragma once

#include "support/address.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace abide {

/// The instruction as an assembler would take it, or ".inst 0x..." if it is none.
std::string disassemble(std::uint32_t word, Address address);

/// All that `disassemble` may begin with, but for the conditions of `b`.
std::vector<std::string> all_mnemonics();

} // namespace abide
