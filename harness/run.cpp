#include "harness/run.hpp"

#include "abi_checks/checker.hpp"
#include "abi_checks/crash.hpp"
#include "harness/choose_target.hpp"

#include <memory>

namespace abide {
namespace {

void collect_findings(Checker& checker, RunResult& result) {
    checker.finish();
    result.findings = checker.log().findings();
    result.allowed = checker.log().allowed();
    result.coverage = checker.coverage();
    if (checker.ended_run()) {
        result.ending = {.kind = Ending::Kind::halted_by_observer};
    }
}

RunResult run_executable(const RunOptions& options, const RunEvents& events) {
    Machine machine;
    Locator locator(machine);
    std::unique_ptr<Checker> checker;
    if (options.policy.enabled || events.on_trace) {
        checker = std::make_unique<Checker>(machine, locator, options.policy, events.on_finding, events.on_trace);
    }
    const auto guest = start_guest(machine, options.policy.platform.target, options.process);
    events.on_start();

    RunResult result{.seed = options.process.seed, .limits = options.process.limits};
    try {
        result.ending = guest->run();
    } catch (const Error& error) {
        result.failure = error;
    }
    result.unsupported = guest->unsupported;
    if (options.policy.enabled) {
        collect_findings(*checker, result);
    }
    if (result.ending.kind == Ending::Kind::signalled || result.ending.kind == Ending::Kind::limit_reached) {
        result.last_moment =
            explain_ending(machine, locator, checker ? std::optional(checker->scene()) : std::nullopt, result.ending);
    }
    return result;
}

} // namespace

RunResult run_program(RunOptions options, const RunEvents& events) {
    std::optional<TemporaryFolder> folder;
    if (!options.build.inputs.empty()) {
        BuiltProgram built = build_program(options.build, folder.emplace().path());
        events.on_build_warnings(built.warnings);
        options.process.program = built.executable;
        options.process.libraries = std::move(built.libraries);
        options.policy.assembled_code = std::move(built.assembled_code);
    }
    options.policy.platform = platform_of(choose_target({&options.process.program, 1}, options.build.target));
    options.policy.prototypes =
        compile_declarations(options.declarations, options.policy.platform.target, options.build);
    options.process.arguments.insert(options.process.arguments.begin(), options.process.program);
    return run_executable(options, events);
}

} // namespace abide
