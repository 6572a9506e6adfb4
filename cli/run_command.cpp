#include "cli/run_command.hpp"

#include "harness/input_kind.hpp"
#include "loader/identify.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

#include <sys/prctl.h>

#include <csignal>

namespace abide {
namespace {

int die_of(int number) {
    prctl(PR_SET_DUMPABLE, 0); // A core file would be abide's, and of no use.
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    std::signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
    std::raise(number);
    return 128 + number;
}

int status_of(const RunResult& result) {
    if (result.count(Severity::error) != 0) {
        return status_abi_error;
    }
    if (result.failure) {
        return status_cannot_do_job;
    }
    if (result.ending.kind == Ending::Kind::limit_reached) {
        return status_limit_reached;
    }
    return result.ending.kind == Ending::Kind::signalled ? die_of(result.ending.code) : result.ending.code;
}

/// `--json pow.s main.c` is an easy slip, and would destroy a source.
void refuse_to_overwrite_inputs(const Path& report) {
    std::error_code absent;
    if (std::filesystem::is_regular_file(report, absent) && (is_linked_image(report) || is_build_input(report))) {
        throw Error(report, "is a source or a program, and --json would overwrite it",
                    "put the name of the report after --json");
    }
}

} // namespace

int execute(const RunCommand& command, const OutputFile& errors, const Style& style) {
    if (command.json) {
        refuse_to_overwrite_inputs(*command.json);
    }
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
