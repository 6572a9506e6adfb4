#pragma once

#include "cli/command_line.hpp"
#include "report/style.hpp"

namespace abide {

/// Runs, reports, and returns the exit status; or, if a signal ended the guest, dies of the same one.
int execute(const RunCommand& command, const OutputFile& errors, const Style& style);

} // namespace abide
