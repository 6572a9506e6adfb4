#include "cli/run_command.hpp"

#include "cli/exit_status.hpp"
#include "report/text.hpp"

#include <csignal>
#include <unistd.h>

namespace abide {

int execute(const RunCommand& command, const OutputFile& errors, const Style& style) {
    command.reports.refuse_to_overwrite_inputs();
    // If nobody reads standard error, the verdict still has to reach the exit status and the reports.
    const auto tell = [&](const std::string& words) { return errors.try_write(words); };
    RunOptions options = command.options;
    options.needs_result = command.reports.any() || command.wants_summary;
    std::optional<ReportFiles> files;
    const Path subject = options.build.inputs.empty() ? options.process.program : options.build.inputs.front();
    const bool traces = command.traces_calls || command.traces_system_calls;
    const auto in_child = [&] {
        files.reset();
        if (!traces) {
            errors.fall_back_to(STDERR_FILENO);
        }
    };
    RunEvents events{.on_build_warnings = [&](const std::string& warnings) { tell(harmless(warnings)); },
                     .on_start = [&] { files.emplace(command.reports, subject); },
                     .in_child = in_child,
                     .on_finding = [&](const Finding& finding) { tell(finding_text(finding, style)); }};
    if (command.traces_calls) {
        events.on_trace = [&](const TraceEvent& event) { errors.write(trace_text(event)); };
    }
    if (command.traces_system_calls) {
        options.process.events.on_system_call = tell;
    }

    const RunResult result = run_program(std::move(options), events);
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    tell(result.is_of_child ? childs_closing_text(result, style) : closing_text(result, command.wants_summary, style));
    if (files) {
        files->write(result);
    }
    return status_of(result);
}

} // namespace abide
