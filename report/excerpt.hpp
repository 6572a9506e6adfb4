#pragma once

#include "abi_checks/finding.hpp"
#include "report/style.hpp"

namespace abide {

/// Where a story happens: its source line with the operand marked, or without a source the disassembly around it.
std::string excerpt(const Story& story, const Style& style, Colour colour);

/// Empty if the file has gone or is shorter now.
std::string source_line(const Location& location);
/// Of the part that `excerpt` marks, counted in bytes from 1.
std::size_t column_of(const Story& story);
/// A macro, or a line of C, does not.
bool shows_instruction(std::string_view line, const Location& location);

} // namespace abide
