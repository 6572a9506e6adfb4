#pragma once

#include "cli/command_line.hpp"
#include "report/style.hpp"

namespace abide {

/// Does `call` or `verify`, reports, and returns the exit status; or, if a signal ended the routine, dies of the same
/// one.
int execute(const RoutineCommand& command, const OutputFile& errors, const Style& style);

} // namespace abide
