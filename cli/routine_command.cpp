#include "cli/routine_command.hpp"

#include "cli/exit_status.hpp"
#include "harness/call.hpp"
#include "harness/library/spec_file.hpp"
#include "harness/library/verify_all.hpp"
#include "harness/macro_map.hpp"
#include "report/grade/feedback.hpp"
#include "report/routine_text.hpp"
#include "report/text.hpp"

#include <algorithm>
#include <unistd.h>

namespace abide {
namespace {

/// The worst of several decides: a finding, then a routine that could not be tested, then the first other failure.
int status_of(std::vector<RoutineResult> results) {
    std::erase_if(results, [](const RoutineResult& result) { return result.is_skipped; });
    if (results.empty()) {
        return status_cannot_do_job;
    }
    const RoutineResult& worst = *std::ranges::min_element(results, {}, [](const RoutineResult& result) {
        return std::array{!result.run.ending.from_outside, result.verdict != Verdict::finding,
                          result.verdict != Verdict::not_tested, result.verdict == Verdict::passed};
    });
    const bool only_exited = worst.verdict == Verdict::did_not_return && worst.run.ending.kind == Ending::Kind::exited;
    return worst.verdict == Verdict::wrong_result || only_exited ? status_wrong_result : status_of(worst.run);
}

RoutineResult call_and_tell(const RoutineCommand& command, const Bench& bench, const OutputFile& errors,
                            const Style& style) {
    const OutputFile output(STDOUT_FILENO, "standard output");
    RoutineResult result = call_routine(bench, command.values);
    MacroMap macros(bench.options().run.build);
    macros.add_lines_to(result.run);
    macros.add_lines_to(result.coverage);
    output.write(call_output(result));
    errors.try_write(call_text(result, command.wants_summary, style));
    return result;
}

std::vector<RoutineResult> verify_and_tell(const Bench& bench, const Words& repeat, const OutputFile& errors,
                                           const Style& style) {
    const bool ends_in_table = bench.options().spec.has_value();
    MacroMap macros(bench.options().run.build);
    const auto show_progress = [&](std::size_t done, std::size_t total) {
        errors.try_write(errors.is_terminal() ? progress_bar(done, total) : "");
    };
    const auto on_result = [&](RoutineResult& result) {
        macros.add_lines_to(result.run);
        macros.add_lines_to(result.coverage);
        if (const std::string words = (ends_in_table ? details_text : verify_text)(result, repeat, style);
            !words.empty()) {
            show_progress(0, 0);
            errors.try_write(words);
        }
    };
    std::vector<RoutineResult> results = verify_all(bench, {show_progress, on_result});
    show_progress(0, 0);
    if (ends_in_table) {
        errors.try_write(verdict_table(results, style));
    } else if (results.size() > 1) {
        errors.try_write(text("abide: {} of {} passed\n",
                              std::ranges::count(results, Verdict::passed, &RoutineResult::verdict),
                              counted(bench.routines().size(), "routine")));
    }
    return results;
}

RoutineOptions complete_options(const RoutineCommand& command) {
    RoutineOptions options = command.options;
    options.description.runs = command.runs;
    options.symbols = symbols_named_in(command.values);
    options.lists_reached = command.watching.lcov.has_value();
    if (const auto& path = options.new_spec) {
        if (std::error_code absent; path->extension() != ".toml" || std::filesystem::exists(*path, absent)) {
            throw Error(*path, "is not a new file whose name ends in .toml", "name one after --write-spec");
        }
        if (options.run.declarations.headers.empty() || !options.run.declarations.prototypes.empty()) {
            throw Error("--write-spec", "needs the library's header, and takes no --proto",
                        "run abide verify FILE... --header FILE --write-spec SPEC.toml");
        }
    }
    read_spec_file(options);
    return options;
}

} // namespace

int execute(const RoutineCommand& command, const OutputFile& errors, const Style& style) {
    command.reports.refuse_to_overwrite_inputs();
    std::vector<RoutineResult> results;
    {
        Bench bench(complete_options(command),
                    [&](const std::string& warnings) { errors.try_write(harmless(warnings)); });
        if (const auto& path = bench.options().new_spec) {
            const std::string spec = first_spec(bench, *path);
            replace_file(*path, spec);
            errors.try_write(harmless(text("abide: wrote {0}, with {1}; fill in each ?, and run abide verify {0}\n",
                                           *path, counted(bench.routines().size(), "routine"))));
            return 0;
        }
        const bool is_ambiguous = bench.options().spec || bench.options().run.policy.prototypes.size() > 1;
        const Words repeat = Words{"abide", "call"} + command.shared_words +
                             (is_ambiguous ? Words{"--routine", std::string(routine_placeholder)} : Words{});
        Watch watch(command.watching, errors);
        ProcessEvents events;
        const Watchers watchers = watch.attach_to(events, bench.routines().front().prototype.name);
        bench.watch(events, watchers);
        results = command.verifies ? verify_and_tell(bench, repeat, errors, style)
                                   : std::vector{call_and_tell(command, bench, errors, style)};
        watch.finish();
        std::vector<RoutineCoverage> coverage;
        std::ranges::transform(results, std::back_inserter(coverage), &RoutineResult::coverage);
        watch.write_lcov(coverage);
        ReportFiles(command.reports, results.front().name).write(results, repeat);
        watch.write_replay(text("{}({})", results.front().name, join(command.values, ", ")), results.front().run);
    }
    return status_of(std::move(results));
}

} // namespace abide
