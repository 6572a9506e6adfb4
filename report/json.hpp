#pragma once

#include "harness/routine/routine_result.hpp"

namespace abide {

/// The format is in docs/reports.md. Fields may be added, and never changed or removed.
std::string json_report(const RunResult& result);
/// With a replacement character for each byte that is not UTF-8.
std::string as_unicode(const std::string& words);

/// `command` is as for `verify_text`.
std::string json_report(const std::vector<RoutineResult>& results, const Words& command);

} // namespace abide
