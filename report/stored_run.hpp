#pragma once

#include "harness/routine/routine_result.hpp"

namespace abide {

/// A JSON report of run, call or verify, read back as far as the other reports need it.
struct StoredRun {
    RunResult run;
    std::vector<RoutineResult> routines; ///< Of call and verify.
};

/// Throws an Error if the file is no such report.
StoredRun read_stored_run(const Path& file);

/// Whether the file is JSON that holds findings, and not marks.
bool is_stored_run(const Path& file);

} // namespace abide
