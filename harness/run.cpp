#include "harness/run.hpp"

#include "abi_checks/dynamic/crash.hpp"
#include "harness/choose_target.hpp"

#include "harness/checked_process.hpp"
#include "harness/family.hpp"
#include "support/temporary_folder.hpp"
#include <algorithm>
#include <memory>
#include <set>
#include <unistd.h>

namespace abide {
namespace {

template <typename Operation>
Coverage combined(const Coverage& left, const Coverage& right, Operation operation) {
    Coverage result;
    for (const auto count : {&Coverage::checked_calls, &Coverage::checked_routines, &Coverage::private_calls,
                             &Coverage::instruction_checked_routines}) {
        result.*count = operation(left.*count, right.*count);
    }
    return result;
}

/// Runs a program and whatever it turns into. After a fork there is one in each host process.
class Runner {
public:
    Runner(RunOptions options, const RunEvents& events) : options_(std::move(options)), events_(&events) {
        ProcessEvents& from_guest = options_.process.events;
        from_guest.before_fork = [this] { family_.before_fork(); };
        from_guest.in_child = [this] { become_child(); };
        from_guest.may_vanish = [this] { return may_vanish(); };
        result_ = {.seed = options_.process.seed, .limits = options_.process.limits};
        result_.coverage = options_.policy.enabled ? std::optional(Coverage{}) : std::nullopt;
    }
    Runner(const Runner&) = delete;
    Runner& operator=(const Runner&) = delete;
    ~Runner() = default;

    RunResult run() {
        for (std::optional<ProcessOptions> next = options_.process; next;) {
            next = run_one(std::move(*next));
            // These describe the first program.
            options_.policy.assembled_code.clear();
        }
        result_.is_of_child = family_.is_child();
        for (const ProgramReport& report : family_.is_child() ? std::vector<ProgramReport>{} : family_.collect()) {
            take(report);
        }
        return result_;
    }

private:
    std::optional<ProcessOptions> run_one(ProcessOptions options) {
        const bool has_checker = options_.policy.enabled || events_->on_trace;
        CheckedProcess process(options_.policy.platform.target, *options.cpu, has_checker ? &options_.policy : nullptr,
                               {events_->on_trace, [this](const Finding& finding) { tell({{finding}}); }},
                               options_.source_folder);
        checker_ = process.checker.get();
        told_ = {};
        try {
            process.start(std::move(options));
            if (events_->on_loaded) {
                events_->on_loaded(process.machine);
            }
            if (!signals_) {
                events_->on_start();
                signals_ = HostSignals::shared();
            }
            Guest& guest = *process.guest;
            result_.ending = guest.run();
            result_.instructions += guest.options.limits.instructions.value_or(0) - guest.instructions_left();
        } catch (const Error& error) {
            if (!signals_) {
                throw;
            }
            result_.failure = error;
        }
        conclude(process);
        checker_ = nullptr;
        return result_.failure ? std::nullopt : process.guest->successor;
    }

    void conclude(CheckedProcess& process) {
        result_.engines = process.machine.cpu.statistics();
        result_.proven_routines = checker_ != nullptr ? checker_->proven_routines() : 0;
        tell_totals(process.guest ? process.guest->unsupported : std::vector<std::string>{});
        if (checker_ != nullptr && events_->on_end) {
            events_->on_end(*checker_, process.locator);
        }
        process.note_fatal_finding(result_);
        const Ending& ending = result_.ending;
        if (result_.failure) {
            return;
        }
        if (ending.kind == Ending::Kind::deadlock) {
            process.guest->for_each_thread([&](const std::string& wait) {
                Story story = process.explain(ending);
                story.message = wait;
                result_.last_moment ? result_.other_threads.emplace_back(story) : result_.last_moment.emplace(story);
            });
        } else if (ending.is_abrupt()) {
            result_.last_moment = process.explain(ending);
        } else if (checker_ != nullptr && ending.kind == Ending::Kind::exited && !ending.is_host_programs) {
            result_.lost_output = explain_lost_output(*process.guest, process.locator);
        }
    }

    void become_child() {
        family_.become_child();
        result_.findings.clear();
        told_ = totals();
        events_->in_child();
    }

    bool may_vanish() {
        tell_totals({});
        return family_.is_child() || (!options_.needs_result && options_.build.inputs.empty() &&
                                      !result_.limits.seconds && !family_.has_forked() && result_.findings.empty());
    }

    [[nodiscard]] ProgramReport totals() const {
        return checker_ != nullptr
                   ? ProgramReport{.coverage = checker_->coverage(), .allowed = checker_->log().allowed()}
                   : ProgramReport{};
    }

    /// Tells what has been added since the last time.
    void tell_totals(std::vector<std::string> unsupported) {
        if (checker_ != nullptr) {
            checker_->finish();
        }
        ProgramReport added = totals();
        const ProgramReport before = std::exchange(told_, added);
        added.coverage = combined(added.coverage, before.coverage, std::minus{});
        for (std::size_t index = 0; index < before.allowed.size(); ++index) {
            added.allowed[index].findings -= before.allowed[index].findings;
        }
        added.unsupported = std::move(unsupported);
        tell(added);
    }

    void tell(ProgramReport report) {
        for (Finding& finding : family_.is_child() ? std::span(report.findings) : std::span<Finding>{}) {
            finding.story.notes.push_back(text("in the child process {}", getpid()));
        }
        if (!family_.is_child() || !family_.send(report)) {
            take(report);
        }
    }

    void take(const ProgramReport& report) {
        for (const Finding& finding : report.findings) {
            const Location& place = finding.story.location;
            if (places_.emplace(finding.rule, finding.severity, place.image, place.unslid).second) {
                events_->on_finding(result_.findings.emplace_back(finding));
            }
        }
        if (result_.coverage) {
            result_.coverage = combined(*result_.coverage, report.coverage, std::plus{});
            result_.allowed.resize(std::max(result_.allowed.size(), report.allowed.size()));
            for (std::size_t index = 0; index < report.allowed.size(); ++index) {
                result_.allowed[index] = {report.allowed[index].allowance,
                                          result_.allowed[index].findings + report.allowed[index].findings};
            }
        }
        for (const std::string& what : report.unsupported) {
            if (std::ranges::count(result_.unsupported, what) == 0) {
                result_.unsupported.push_back(what);
            }
        }
    }

    RunOptions options_;
    const RunEvents* events_;

    Family family_;
    std::shared_ptr<HostSignals> signals_; ///< From the first program's start on, so that timers outlive an execve.
    Checker* checker_ = nullptr;           ///< Of the program that is running.
    ProgramReport told_;
    std::set<std::tuple<Rule, Severity, std::string, Address>> places_;
    RunResult result_;
};

} // namespace

RunResult run_program(RunOptions options, const RunEvents& events) {
    const Path named = options.build.inputs.empty() ? options.process.program : options.build.inputs.front();
    std::optional<TemporaryFolder> folder;
    std::vector<Prototype> declared_by_callers;
    if (!options.build.inputs.empty()) {
        BuiltProgram built = build_program(options.build, folder.emplace().path());
        events.on_build_warnings(built.warnings);
        declared_by_callers = options.policy.enabled ? callers_declarations(options.build, built) : declared_by_callers;
        options.process.program = built.executable;
        options.process.libraries = std::move(built.libraries);
        options.policy.assembled_code = std::move(built.assembled_code);
    }
    options.policy.platform = platform_of(choose_target({&options.process.program, 1}, options.build.target));
    std::ranges::copy(compile_declarations(options.declarations, options.policy.platform.target, options.build),
                      std::back_inserter(options.policy.prototypes));
    std::ranges::copy(declared_by_callers, std::back_inserter(options.policy.prototypes));
    const Words arguments = options.process.arguments;
    options.process.arguments.insert(options.process.arguments.begin(),
                                     options.argument_zero.value_or(options.process.program));
    RunResult result = Runner(std::move(options), events).run();
    result.program = named;
    result.arguments = arguments;
    if (events.before_clean_up) {
        events.before_clean_up();
    }
    return result;
}

} // namespace abide
