#pragma once

#include "harness/run_result.hpp"

namespace abide {

/// The format is in docs/reports.md. Fields may be added, and never changed or removed.
std::string json_report(const RunResult& result);

} // namespace abide
