#pragma once

#include "abi_checks/finding.hpp"
#include "report/style.hpp"

namespace abide {

/// Where a story happens: its source line with the operand marked, or without a source the disassembly around it.
std::string excerpt(const Story& story, const Style& style, Colour colour);

} // namespace abide
