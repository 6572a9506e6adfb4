#include "cli/run_command.hpp"

#include "cli/exit_status.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

#include <csignal>

namespace abide {

int execute(const RunCommand& command, const OutputFile& errors, const Style& style) {
    refuse_to_overwrite_inputs(command.json);
    // If nobody reads standard error, the verdict still has to reach the exit status and the JSON.
    const auto tell = [&](const std::string& words) { return errors.try_write(words); };
    std::optional<OutputFile> json;
    const auto open_json = [&] {
        if (command.json) {
            json.emplace(*command.json);
        }
    };
    RunEvents events{.on_build_warnings = [&](const std::string& warnings) { tell(harmless(warnings)); },
                     .on_start = open_json,
                     .on_finding = [&](const Finding& finding) { tell(finding_text(finding, style)); }};
    if (command.traces_calls) {
        events.on_trace = [&](const TraceEvent& event) { errors.write(trace_text(event)); };
    }
    const RunResult result = run_program(command.options, events);
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    tell(closing_text(result, command.wants_summary, style));
    if (json) {
        json->write(json_report(result));
    }
    return status_of(result);
}

} // namespace abide
