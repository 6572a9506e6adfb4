// Joins the reports that the runs of a test suite have left in a folder. GitHub takes at most 20 SARIF runs in one
// upload, and only one for each category.
#pragma once

#include "support/file.hpp"

#include <span>

namespace abide {

/// Whether the file or folder holds reports of run, call or verify, and not the results of grading.
bool holds_run_reports(const Path& operand);

// Each operand is a report or a folder of them: JSON, or the format that is to be made. `output` is left out, in case
// it lies in such a folder. These throw an Error that names a file which cannot be read.
std::string merged_sarif(std::span<const Path> operands, const Path& output, std::string_view version);
std::string merged_junit(std::span<const Path> operands, const Path& output);

} // namespace abide
