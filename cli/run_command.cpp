#include "cli/run_command.hpp"

#include "cli/exit_status.hpp"
#include "harness/macro_map.hpp"
#include "report/lcov.hpp"
#include "report/text.hpp"
#include "report/traces.hpp"

#include <csignal>
#include <unistd.h>

namespace abide {

namespace {

std::string engine_statistics_text(const RunResult& result) {
    const std::string proofs = text("abide: proved that no path uses an undefined value in {}\n",
                                    counted(result.proven_routines, "hand-written routine"));
    return statistics_text(result.engines) + (result.proven_routines != 0 ? proofs : "");
}

} // namespace

int execute(const RunCommand& command, const OutputFile& errors, const Style& style) {
    command.reports.refuse_to_overwrite_inputs();
    // If nobody reads standard error, the verdict still has to reach the exit status and the reports.
    const auto tell = [&](const std::string& words) { return errors.try_write(words); };
    RunOptions options = command.options;
    options.needs_result = command.reports.any() || command.wants_summary || command.wants_engine_statistics ||
                           command.watching.any() || command.watching.lcov;
    if (command.watching.lcov && !options.policy.enabled) {
        throw Error("--lcov", "needs the checks, which see what runs", "take out --no-check");
    }
    std::optional<ReportFiles> files;
    const Path subject = options.build.inputs.empty() ? options.process.program : options.build.inputs.front();
    Watch watch(command.watching, errors);
    const Watchers watchers = watch.attach_to(options.process.events, "main");
    RunResult so_far{.program = subject,
                     .arguments = options.process.arguments,
                     .seed = options.process.seed,
                     .coverage = options.policy.enabled ? std::optional(Coverage{}) : std::nullopt,
                     .failure = Error(subject, "abide was killed before the run ended",
                                      "give it a --timeout below the test runner's")};
    bool is_child = false;
    std::size_t findings = 0;
    const auto in_child = [&] {
        is_child = true;
        files.reset();
        watch.instruments.forget_debugger();
        if (!command.watching.traces()) {
            errors.fall_back_to(STDERR_FILENO);
        }
    };
    MacroMap macros(options.build);
    const auto on_built = [&](const std::string& warnings) {
        tell(harmless(warnings));
        macros.read_sources();
    };
    std::vector<RoutineCoverage> coverage;
    const auto on_end = [&](Checker& checker, const Locator& locator) {
        if (command.watching.lcov && !is_child) {
            std::ranges::move(coverage_of_assembly(checker, locator), std::back_inserter(coverage));
        }
    };
    const auto on_finding = [&](Finding finding) {
        macros.add_lines_to(finding.story);
        constexpr std::size_t most_kept_so_far = 50; // Each writes them all again.
        if (files && so_far.findings.size() < most_kept_so_far) {
            so_far.findings.push_back(finding);
            files->write_so_far(so_far);
        }
        watchers.on_finding(finding);
        // A debugger on the same terminal shows it.
        const bool is_shown = command.watching.instruments.starts_debugger && finding.severity == Severity::error &&
                              watch.instruments.is_debugged();
        if (++findings <= most_findings_told && !is_shown) {
            tell(finding_text(finding, style));
        }
    };
    const RunEvents events{.on_build_warnings = on_built,
                           .on_start = [&] { files.emplace(command.reports, subject).write_so_far(so_far); },
                           .before_clean_up = [&] { is_child ? void() : watch.finish(); },
                           .on_end = on_end,
                           .in_child = in_child,
                           .on_finding = on_finding,
                           .on_trace = watchers.on_trace};

    RunResult result = run_program(std::move(options), events);
    macros.add_lines_to(result);
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    tell(result.is_of_child ? childs_closing_text(result, style) : closing_text(result, command.wants_summary, style));
    if (command.wants_engine_statistics && !result.is_of_child) {
        tell(engine_statistics_text(result));
    }
    if (files) {
        files->write(result);
    }
    if (!result.is_of_child) {
        std::ranges::for_each(coverage, [&](RoutineCoverage& routine) { macros.add_lines_to(routine); });
        tell(never_entered_text(coverage));
        watch.write_lcov(coverage);
        watch.write_replay(join(Words{result.program} + result.arguments, " "), result);
    }
    return status_of(result);
}

} // namespace abide
