// The report for people, which goes to standard error.
#pragma once

#include "harness/run_result.hpp"
#include "report/style.hpp"

namespace abide {

std::string finding_text(const Finding& finding, const Style& style);

/// The text tells so many findings, and counts the rest. The reports for machines have them all.
constexpr std::size_t most_findings_told = 20;
std::string findings_text(std::span<const Finding> findings, const Style& style);
/// Nothing unless there are more than are told.
std::string omitted_findings_text(std::size_t findings);

/// `advice_title` stands before the story's fix.
std::string story_text(const std::string& title, const Story& story, std::string_view advice_title, const Style& style,
                       Colour colour);
std::string error_text(const Error& error, const Style& style);

/// A crash or a limit, if there was one.
std::string last_moment_text(const RunResult& result, const Style& style);
/// What follows the findings: a crash or a limit, what abide lacked, and the summary. Nothing for a clean run, unless
/// the summary is asked for.
std::string closing_text(const RunResult& result, bool wants_summary, const Style& style);

/// A signal or an exit is for the parent to judge, so this is only a crash, a deadlock or a failure of abide.
std::string childs_closing_text(const RunResult& result, const Style& style);

std::string_view name_of(Severity severity);
std::string_view name_of(Limit limit);

} // namespace abide
