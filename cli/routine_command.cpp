#include "cli/routine_command.hpp"

#include "cli/exit_status.hpp"
#include "harness/call.hpp"
#include "harness/verify.hpp"
#include "report/routine_text.hpp"
#include "report/text.hpp"

#include <algorithm>
#include <unistd.h>

namespace abide {
namespace {

/// The worst of several decides: a finding, then a routine that could not be tested, then the first other failure.
int status_of(const std::vector<RoutineResult>& results) {
    const RoutineResult& worst = *std::ranges::min_element(results, {}, [](const RoutineResult& result) {
        return std::array{!result.run.ending.from_outside, result.verdict != Verdict::finding,
                          result.verdict != Verdict::not_tested, result.verdict == Verdict::passed};
    });
    const bool only_exited = worst.verdict == Verdict::did_not_return && worst.run.ending.kind == Ending::Kind::exited;
    return worst.verdict == Verdict::wrong_result || only_exited ? status_wrong_result : status_of(worst.run);
}

std::vector<RoutineResult> carry_out(const RoutineCommand& command, const Bench& bench, const Words& repeat,
                                     const OutputFile& errors, const Style& style) {
    if (!command.verifies) {
        const OutputFile output(STDOUT_FILENO, "standard output");
        const RoutineResult result = call_routine(bench, command.values);
        output.write(call_output(result));
        errors.try_write(call_text(result, command.wants_summary, style));
        return {result};
    }
    std::vector<RoutineResult> results;
    while (results.size() < bench.routines().size() && (results.empty() || !results.back().run.ending.from_outside)) {
        results.push_back(verify_routine(bench, results.size(), command.runs));
        errors.try_write(verify_text(results.back(), repeat, style));
    }
    if (results.size() > 1) {
        errors.try_write(text("abide: {} of {} passed\n",
                              std::ranges::count(results, Verdict::passed, &RoutineResult::verdict),
                              counted(bench.routines().size(), "routine")));
    }
    return results;
}

} // namespace

int execute(const RoutineCommand& command, const OutputFile& errors, const Style& style) {
    command.reports.refuse_to_overwrite_inputs();
    std::vector<RoutineResult> results;
    {
        Bench bench(command.options, [&](const std::string& warnings) { errors.try_write(harmless(warnings)); });
        const bool is_ambiguous = bench.options().run.policy.prototypes.size() > 1;
        const Words repeat = Words{"abide", "call"} + command.shared_words +
                             (is_ambiguous ? Words{"--routine", std::string(routine_placeholder)} : Words{});
        Watch watch(command.watching, errors);
        ProcessEvents events;
        const Watchers watchers = watch.attach_to(events, bench.routines().front().name);
        bench.watch(events, watchers);
        results = carry_out(command, bench, repeat, errors, style);
        watch.finish();
        ReportFiles(command.reports, results.front().name).write(results, repeat);
        watch.write_replay(text("{}({})", results.front().name, join(command.values, ", ")), results.front().run);
    }
    return status_of(results);
}

} // namespace abide
