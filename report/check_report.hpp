// The reports of `abide check`.
#pragma once

#include "abi_checks/static/library_check.hpp"
#include "harness/run_result.hpp"
#include "report/style.hpp"

namespace abide {

/// What follows the findings: the routines that are unknown, those that `cpu` cannot run, and the counts.
/// Without `lists_all`, only the first few of each list are named.
std::string check_closing_text(const LibraryCheck& check, std::string_view cpu, bool lists_all, const Style& style);

/// The findings, as those of a run of `subject` that ended well, for the reports that all commands share.
RunResult as_run(const LibraryCheck& check, const std::string& subject);
/// The JSON report of a run, with `routines` added.
std::string check_json(const LibraryCheck& check, const std::string& subject);

/// Takes out the findings that an earlier JSON report has too. Throws an Error if the file is no such report.
void apply_baseline(LibraryCheck& check, const Path& report);

} // namespace abide
