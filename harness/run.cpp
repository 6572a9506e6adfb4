#include "harness/run.hpp"

#include "abi_checks/checker.hpp"
#include "abi_checks/crash.hpp"
#include "harness/choose_target.hpp"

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
    std::optional<ProcessOptions> run_one(ProcessOptions process) {
        Machine machine(cpu_for(options_.policy.platform.target, *process.cpu));
        Locator locator(machine, options_.source_folder);
        checker_.reset();
        told_ = {};
        if (options_.policy.enabled || events_->on_trace) {
            checker_ = std::make_unique<Checker>(
                machine, locator, options_.policy, [this](const Finding& finding) { tell({{finding}}); },
                events_->on_trace);
        }
        std::unique_ptr<Guest> guest;
        try {
            guest = start_guest(machine, options_.policy.platform.target, std::move(process));
            if (events_->on_loaded) {
                events_->on_loaded(machine);
            }
            if (!signals_) {
                events_->on_start();
                signals_ = HostSignals::shared();
            }
            result_.ending = guest->run();
            result_.instructions += guest->options.limits.instructions.value_or(0) - guest->instructions_left();
        } catch (const Error& error) {
            if (!signals_) {
                throw;
            }
            result_.failure = error;
        }
        result_.engines = machine.cpu.statistics();
        result_.proven_routines = checker_ ? checker_->proven_routines() : 0;
        tell_totals(guest ? guest->unsupported : std::vector<std::string>{});
        if (checker_ && events_->on_end) {
            events_->on_end(*checker_, locator);
        }
        if (checker_ && checker_->fatal_finding()) {
            result_.fatal_finding = checker_->fatal_finding();
            result_.ending = {.kind = Ending::Kind::halted_by_observer};
        } else if (!result_.failure && result_.ending.is_abrupt()) {
            explain(*guest, locator);
        } else if (!result_.failure && checker_ && result_.ending.kind == Ending::Kind::exited &&
                   !result_.ending.is_host_programs) {
            result_.lost_output = explain_lost_output(*guest, locator);
        }
        return guest && !result_.failure ? guest->successor : std::nullopt;
    }

    void explain(Guest& guest, const Locator& locator) {
        const auto story = [&] {
            return explain_ending(guest.machine, locator, checker_ ? std::optional(checker_->scene()) : std::nullopt,
                                  result_.ending);
        };
        if (result_.ending.kind != Ending::Kind::deadlock) {
            result_.last_moment = story();
            return;
        }
        guest.for_each_thread([&](const std::string& wait) {
            (result_.last_moment ? result_.other_threads.emplace_back(story()) : result_.last_moment.emplace(story()))
                .message = wait;
        });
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
        return checker_ ? ProgramReport{.coverage = checker_->coverage(), .allowed = checker_->log().allowed()}
                        : ProgramReport{};
    }

    /// Tells what has been added since the last time.
    void tell_totals(std::vector<std::string> unsupported) {
        if (checker_) {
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
    std::unique_ptr<Checker> checker_;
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
