#pragma once

#include "harness/routine/routine_result.hpp"
#include "report/style.hpp"

namespace abide {

/// Stands for the routine's name in a `command`.
constexpr std::string_view routine_placeholder = "\n";

/// What `call` prints on standard output: the result, and then each changed buffer.
std::string call_output(const RoutineResult& result);
/// What `call` adds on standard error.
std::string call_text(const RoutineResult& result, bool wants_summary, const Style& style);
/// `command` is the `abide call` line, as far as it is the same for every routine and input.
std::string verify_text(const RoutineResult& result, const Words& command, const Style& style);

/// The part of that which `verdict_table` has no room for: findings, and how a routine failed.
std::string details_text(const RoutineResult& result, const Words& command, const Style& style);
/// A line for each routine, and the totals.
std::string verdict_table(std::span<const RoutineResult> results, const Style& style);

/// For a shell. Empty if no input failed.
std::string command_to_repeat(const RoutineResult& result, const Words& command);
std::string_view name_of(Verdict verdict);

} // namespace abide
