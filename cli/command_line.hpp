#pragma once

#include "harness/routine/bench.hpp"

#include "cli/check_command.hpp"
#include "cli/grade_command.hpp"
#include "cli/inspect_command.hpp"
#include "cli/report_files.hpp"
#include "cli/watching.hpp"
#include <variant>

namespace abide {

struct RunCommand {
    RunOptions options;
    ReportPaths reports;
    Watching watching;
    bool wants_summary = false;
    bool wants_engine_statistics = false;
};

/// Help, the version, or the explanation of a rule.
struct PrintCommand {
    std::string output;
};

/// `call` or `verify`.
struct RoutineCommand {
    RoutineOptions options;
    Watching watching;
    bool verifies = false;
    Words values;
    std::optional<std::uint64_t> runs;
    ReportPaths reports;
    bool wants_summary = false;
    Words shared_words; ///< The files and the options, as far as a `call` needs them to repeat a failure.
};

struct SdkCommand {
    Path folder;
};

using Command =
    std::variant<RunCommand, RoutineCommand, CheckCommand, GradeCommand, InspectCommand, PrintCommand, SdkCommand>;

/// The options that concern no one job.
struct EditLoop {
    bool repeats_on_save = false;
    bool is_for_editor = false;
};

/// `words` lacks the program's name. Throws an Error for a bad option.
Command parse_command_line(const Words& words, EditLoop& loop);

} // namespace abide
