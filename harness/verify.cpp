#include "harness/verify.hpp"

#include "harness/call.hpp"
#include "harness/routine/generate.hpp"
#include "harness/routine/shrink.hpp"
#include "harness/routine/value_text.hpp"
#include <algorithm>

namespace abide {
namespace {

// All the budgets count instructions, so that a verdict does not depend on the machine.
constexpr std::uint64_t usual_runs = 10'000;
constexpr std::uint64_t least_runs = 200;
/// These come first, so that a routine shows its other faults before it loops on a huge number.
constexpr std::uint64_t tame_runs = 30;
constexpr std::uint64_t usual_total = 150'000'000;
constexpr std::uint64_t usual_call_limit = 20'000'000;
/// A routine may take this many times as long as its reference may.
constexpr std::uint64_t allowance_over_reference = 40;
/// What a call costs beyond its own instructions, when it ends in a report.
constexpr std::uint64_t cost_of_report = 50'000;

struct Trial {
    Observation seen;
    std::optional<Observation> expected;
    bool is_set_aside = false;
    /// The verdict, and the rule or the signal. A smaller input has to fail in the same way.
    std::pair<Verdict, int> outcome{Verdict::passed, 0};
};

class Verifier {
public:
    Verifier(const Bench& bench, std::size_t routine, RoutineResult& result)
        : bench_(&bench), routine_(routine), result_(&result), signature_(bench.routines()[routine], bench.platform()),
          domain_(parse_domain(signature_.prototype, bench.options().specifications)),
          limit_(bench.options().run.process.limits.instructions.value_or(usual_call_limit)) {
        require_described_pointers(signature_.prototype, domain_);
        result.reference = bench.reference_of(routine);
        load();
    }

    void run(std::optional<std::uint64_t> runs) {
        Random seeds(bench_->options().run.process.seed, Random::Purpose::inputs);
        for (std::uint64_t count = 0;
             count < runs.value_or(usual_runs) && (runs || count < least_runs || spent_ < usual_total); ++count) {
            const Input input = draw_input(signature_.prototype, domain_, seeds.next() >> 32, count < tame_runs);
            const Trial trial = attempt(input);
            ++(trial.is_set_aside ? result_->set_aside : result_->calls);
            if (trial.outcome.first != Verdict::passed) {
                return report_failure(input, trial);
            }
            if (trial.is_set_aside && !first_set_aside_) {
                first_set_aside_ = input;
            }
            if (count + 1 >= least_runs && result_->set_aside > 2 * result_->calls) {
                break;
            }
        }
        if (first_set_aside_ && result_->set_aside > result_->calls) {
            throw Error(result_->reference,
                        text("the reference itself crashes or loops on most inputs ({} of {}), such as ({})",
                             result_->set_aside, result_->set_aside + result_->calls,
                             join(input_text(signature_.prototype, *first_set_aside_), ", ").substr(0, 200)),
                        "limit the inputs with --arg NAME=LO..HI, check the counts of its buffers, or raise "
                        "--max-instructions");
        }
        result_->run = subject_->totals();
        std::tie(result_->unreached, result_->instructions) = subject_->unreached(routine_);
    }

private:
    void load() {
        subject_.reset();
        reference_.reset();
        second_reference_.reset();
        subject_ = bench_->load_subject(signature_.prototype);
        reference_ = bench_->load_reference();
    }

    static bool was_interrupted(const Observation& seen) { return seen.trouble && seen.trouble->ending.from_outside; }

    bool differs(const Input& input, const Observation& seen, Observation& expected) {
        const auto compare = [&] {
            return compare_calls(signature_.prototype, input, seen, expected, bench_->options().tolerance).has_value();
        };
        if (!compare()) {
            return false;
        }
        expected.nudged = nudge_inputs(signature_.prototype, input, [&](const Input& nudged) {
            second_reference_ = second_reference_ ? std::move(second_reference_) : bench_->load_reference();
            return second_reference_->call(routine_, signature_, nudged, limit_ / allowance_over_reference + 1000);
        });
        return compare();
    }

    Trial attempt(const Input& input) {
        Trial trial;
        if (reference_) {
            trial.expected = reference_->call(routine_, signature_, input, limit_ / allowance_over_reference + 1000);
            spent_ += trial.expected->instructions / 4; // It runs unchecked.
            trial.is_set_aside = !trial.expected->returned && !was_interrupted(*trial.expected);
            if (trial.is_set_aside) {
                return trial;
            }
        }
        const bool is_interrupted = trial.expected && was_interrupted(*trial.expected);
        trial.seen = is_interrupted ? *trial.expected : subject_->call(routine_, signature_, input, limit_);
        spent_ += trial.seen.instructions + (trial.seen.trouble ? cost_of_report : 0);
        if (const auto& trouble = trial.seen.trouble) {
            const auto error = std::ranges::find(trouble->findings, Severity::error, &Finding::severity);
            if (error != trouble->findings.end()) {
                trial.outcome = {Verdict::finding, static_cast<int>(error->rule)};
            } else if (!trial.seen.returned) {
                trial.outcome = {Verdict::did_not_return,
                                 trouble->ending.kind == Ending::Kind::signalled ? trouble->ending.code : 0};
            }
        }
        if (trial.outcome.first == Verdict::passed && trial.expected && differs(input, trial.seen, *trial.expected)) {
            trial.outcome.first = Verdict::wrong_result;
        }
        return trial;
    }

    void report_failure(const Input& input, const Trial& first) {
        const auto tell = [&](const Input& shown, const Trial& trial) {
            result_->run = subject_->totals();
            judge(*result_, signature_.prototype, shown, trial.seen, trial.expected ? &*trial.expected : nullptr,
                  bench_->options().tolerance);
        };
        // Each call that runs out of time would take that long again.
        if (const auto& trouble = first.seen.trouble;
            trouble && (was_interrupted(first.seen) || (trouble->ending.kind == Ending::Kind::limit_reached &&
                                                        trouble->ending.limit == Limit::time))) {
            return tell(input, first);
        }
        std::uint64_t attempts_left = 3000;
        const std::uint64_t budget = spent_ + usual_total;
        bool is_interrupted = false;
        const Input smallest = shrink(domain_, input, [&](const Input& candidate) -> std::optional<bool> {
            if (attempts_left-- == 0 || spent_ > budget || is_interrupted) {
                return std::nullopt;
            }
            const Trial trial = attempt(candidate);
            is_interrupted = was_interrupted(trial.seen);
            return trial.outcome == first.outcome;
        });
        // Only what fails in a program that has just started can be repeated by `abide call`.
        for (const Input* candidate : {&smallest, &input}) {
            load();
            if (const Trial trial = attempt(*candidate); trial.outcome == first.outcome) {
                return tell(*candidate, trial);
            }
        }
        tell(input, first);
        result_->depends_on_earlier_calls = true;
    }

    const Bench* bench_;
    std::size_t routine_;
    RoutineResult* result_;
    Signature signature_;
    Domain domain_;
    std::uint64_t limit_;
    std::unique_ptr<Session> subject_;
    std::unique_ptr<Session> reference_;
    std::unique_ptr<Session>
        second_reference_; ///< For further calls, which would disturb a reference that has a state.
    std::uint64_t spent_ = 0;
    std::optional<Input> first_set_aside_;
};

} // namespace

RoutineResult verify_routine(const Bench& bench, std::size_t routine, std::optional<std::uint64_t> runs) {
    RoutineResult result{.name = bench.routines()[routine].name};
    const Silence silence;
    try {
        require_callable(bench.routines()[routine]);
        Verifier(bench, routine, result).run(runs);
    } catch (const Error& error) {
        result.verdict = Verdict::not_tested;
        result.run.failure = error;
    }
    result.run.seed = bench.options().run.process.seed;
    return result;
}

} // namespace abide
