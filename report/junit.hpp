// JUnit XML, as CI servers read it.
#pragma once

#include "harness/grade/marks.hpp"
#include "harness/routine/routine_result.hpp"

namespace abide {

/// Two tests: the calling convention, and the program's own result.
std::string junit_report(const RunResult& result);
/// A suite for each submission.
std::string junit_report(const Gradebook& book);
/// A test for each routine. `command` is as for `verify_text`.
std::string junit_report(const std::vector<RoutineResult>& results, const Words& command);

/// Joins reports, each with the file that it came from. Of runs of one command that came out alike, one is kept.
std::string joined_junit(std::span<const std::pair<Path, std::string>> reports);

} // namespace abide
