#pragma once

#include "cli/report_files.hpp"
#include "harness/check/check.hpp"
#include "report/style.hpp"

namespace abide {

struct CheckCommand {
    CheckOptions options;
    ReportPaths reports;
    std::optional<Path> baseline;
    bool requires_proof = false;
    bool lists_all = false;
};

/// Returns the exit status.
int execute(const CheckCommand& command, const OutputFile& errors, const Style& style);

} // namespace abide
