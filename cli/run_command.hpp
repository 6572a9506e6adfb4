#pragma once

#include "cli/command_line.hpp"
#include "report/style.hpp"

namespace abide {

constexpr int status_abi_error = 86;
constexpr int status_limit_reached = 124;
constexpr int status_cannot_do_job = 125;

/// Runs, reports, and returns the exit status; or, if a signal ended the guest, dies of the same one.
int execute(const RunCommand& command, const OutputFile& errors, const Style& style);

} // namespace abide
