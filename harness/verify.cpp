#include "harness/verify.hpp"

#include "harness/call.hpp"
#include "harness/routine/cut_argument.hpp"
#include "harness/routine/generate.hpp"
#include "harness/routine/setup.hpp"
#include "harness/routine/shrink.hpp"
#include "harness/routine/steering.hpp"
#include "harness/routine/value_text.hpp"
#include "loader/scalable_types.hpp"
#include <algorithm>
#include <map>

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
/// An input on which the reference runs out of its usual limit is tried again at the end, with this many times the
/// routine's usual limit. All such inputs together get `slow_inputs_allowance` times that.
constexpr std::uint64_t slow_input_factor = 10;
constexpr std::uint64_t slow_inputs_allowance = 2;
/// What a call costs beyond its own instructions, when it ends in a report.
constexpr std::uint64_t cost_of_report = 50'000;
/// How many times longer an instruction takes while secrets are followed.
constexpr std::uint64_t cost_of_secrets = 10;
constexpr std::uint64_t most_dropped_for_each = 1000;
/// In bytes. Arm allows only powers of two. After the first, each gets a share of the inputs and of the instructions.
constexpr std::array all_vector_sizes{16U, 32U, 64U, 128U, 256U};
constexpr std::uint64_t shares_of_other_sizes = 4;

struct Trial {
    std::optional<Input> prepared; ///< What the setup function has made of the input.
    bool is_dropped = false;
    Observation seen;
    std::optional<Observation> expected;
    bool is_set_aside = false;
    bool is_too_slow = false; ///< That is why it is set aside.
    /// The verdict, and the rule or the signal. A smaller input has to fail in the same way.
    std::pair<Verdict, int> outcome{Verdict::passed, 0};
};

bool ran_out_of_instructions(const Observation& seen) {
    return !seen.returned && seen.trouble && seen.trouble->ending.kind == Ending::Kind::limit_reached &&
           seen.trouble->ending.limit == Limit::instructions;
}

struct SlowInput {
    Input input;
    std::uint64_t draws = 0;
};

class Verifier {
public:
    /// The routine's types are those for `vector_size`.
    Verifier(const Bench& bench, const RoutineUnderTest& routine, unsigned vector_size, LoadedPrograms& programs,
             RoutineResult& result)
        : bench_(&bench), routine_(&routine), vector_size_(vector_size), programs_(&programs), result_(&result),
          signature_(routine.prototype, bench.platform()), reference_signature_(signature_), domain_(routine.domain()),
          seeds_(bench.options().run.process.seed, Random::Purpose::inputs),
          limit_(bench.options().run.process.limits.instructions.value_or(usual_call_limit)),
          reference_limit_(limit_ / allowance_over_reference + 1000) {
        require_described_pointers(signature_.prototype, domain_);
        reference_signature_.prototype.name = result.reference = routine.reference;
        if (routine.setup) {
            setup_signature_.emplace(*routine.setup, bench.platform());
            setup_session_ = routine.has_setup_in_reference ? bench.load_reference() : bench.load_unwatched(false);
            setup_session_->set_vector_size(vector_size);
        }
        result.secrets.clear();
        std::ranges::copy_if(routine.description.secrets, std::back_inserter(result.secrets),
                             [&](const std::string& name) {
                                 return bench.options().run.policy.enabled &&
                                        find_parameter(signature_.prototype, split_path(name).first);
                             });
        load_missing();
    }

    /// Makes one of so many shares of the calls.
    void run(std::uint64_t shares) {
        total_ = usual_total / shares;
        // The last quarter of the inputs is steered, for as long as that shows something new.
        const std::uint64_t runs = (routine_->description.runs.value_or(usual_runs) - 1) / shares + 1;
        if (!try_random_inputs(runs - runs / 4) || !try_steered_inputs(runs) || !try_random_inputs(runs)) {
            return;
        }
        if (!retry_slow_inputs()) {
            return;
        }
        if (first_set_aside_ && result_->set_aside > result_->calls) {
            throw Error(
                result_->reference,
                text(
                    "the reference itself crashes or loops on most inputs ({} of {}), such as ({})", result_->set_aside,
                    result_->set_aside + result_->calls,
                    join(result_->smallest_too_slow.value_or(input_text(signature_.prototype, *first_set_aside_)), ", ")
                        .substr(0, 200)),
                "limit the inputs with --arg NAME=LO..HI, check the counts of its buffers, or raise "
                "--max-instructions");
        }
        result_->run = subject().totals();
        note_coverage();
    }

private:
    void load_missing() {
        if (!programs_->subject) {
            programs_->subject = bench_->load_subject();
        }
        if (!programs_->reference && !routine_->reference.empty()) {
            programs_->reference = bench_->load_reference();
        }
        subject().set_read_block(routine_->description.read_block.value_or(1));
        subject().set_vector_size(vector_size_);
        if (programs_->reference) {
            programs_->reference->set_vector_size(vector_size_);
        }
    }

    void load_afresh() {
        *programs_ = {};
        second_reference_.reset();
        load_missing();
    }

    [[nodiscard]] Session& subject() const { return *programs_->subject; }

    void note_coverage() { result_->coverage = subject().coverage(result_->name, bench_->options().lists_reached); }

    [[nodiscard]] bool may_go_on(std::uint64_t runs, std::uint64_t budget) const {
        const bool is_hopeless = tried_ >= least_runs && result_->set_aside > 2 * result_->calls;
        return tried_ < runs && !is_hopeless && (routine_->description.runs || tried_ < least_runs || spent_ < budget);
    }

    /// The result lasts until the next one is drawn.
    const Input& draw() {
        const std::uint64_t seed = seeds_.next() >> 32;
        draw_input(signature_.prototype, domain_, seed, tried_ + dropped_ < tame_runs, drawn_);
        return drawn_;
    }

    // These three return false once the routine has failed.
    bool try_random_inputs(std::uint64_t runs) {
        while (may_go_on(runs, total_)) {
            if (!try_input(draw())) {
                return false;
            }
        }
        return true;
    }

    bool try_steered_inputs(std::uint64_t runs) {
        const std::uint64_t budget = spent_ + total_ / 8;
        if (!may_go_on(runs, budget)) {
            return true;
        }
        Steering steering(domain_, seeds_.next());
        subject().set_hook({Steering::is_comparison, [this, &steering](Address site, const Instruction& instruction) {
                                steering.see(site, instruction, subject().machine().cpu);
                            }});
        while (may_go_on(runs, budget) && steering.has_prospects()) {
            const Input input = steering.next(draw());
            if (!try_input(input)) {
                return false;
            }
            steering.learn(input);
        }
        subject().set_hook({});
        return true;
    }

    bool try_input(const Input& input) {
        const Trial trial = attempt(input);
        if (trial.is_dropped) {
            if (++dropped_ > most_dropped_for_each * (tried_ + 10)) {
                throw Error(routine_->description.setup,
                            text("the setup function drops nearly all inputs ({} of {})", dropped_, dropped_ + tried_),
                            "let it correct an input instead, or limit the inputs with --arg");
            }
            return true;
        }
        ++tried_;
        ++(trial.is_set_aside ? result_->set_aside : result_->calls);
        if (trial.outcome.first != Verdict::passed) {
            report_failure(input, trial);
            return false;
        }
        if (trial.is_set_aside && !first_set_aside_) {
            first_set_aside_ = input;
        }
        if (trial.is_too_slow) {
            note_slow_input(input);
        }
        return true;
    }

    void note_slow_input(const Input& input) {
        const std::string spelling = join(input_text(signature_.prototype, input), ",");
        ++slow_inputs_.try_emplace({spelling.size(), spelling}, input).first->second.draws;
        ++result_->too_slow;
    }

    /// Gives the reference far longer, on the smallest inputs first. Returns false if the routine fails on one.
    bool retry_slow_inputs() {
        const std::uint64_t most = std::min(limit_, std::uint64_t{1} << 56) * slow_input_factor;
        std::uint64_t left = most * slow_inputs_allowance;
        for (const auto& [order, slow] : slow_inputs_) {
            reference_limit_ = std::min(most, left);
            const Trial trial = left > limit_ / allowance_over_reference
                                    ? attempt(slow.input)
                                    : Trial{.is_set_aside = true, .is_too_slow = true};
            // A routine that is checked takes several times as long for each instruction.
            left -= std::min(left, (trial.expected ? trial.expected->instructions : 0) + 4 * trial.seen.instructions);
            if (trial.is_too_slow) {
                result_->smallest_too_slow =
                    result_->smallest_too_slow.value_or(input_text(signature_.prototype, slow.input));
                continue;
            }
            result_->too_slow -= slow.draws;
            result_->set_aside -= trial.is_set_aside ? 0 : slow.draws;
            result_->calls += trial.is_set_aside ? 0 : slow.draws;
            if (trial.outcome.first != Verdict::passed) {
                report_failure(slow.input, trial);
                return false;
            }
        }
        return true;
    }

    static bool was_interrupted(const Observation& seen) { return seen.trouble && seen.trouble->ending.from_outside; }

    bool differs(const Input& input, const Observation& seen, Observation& expected) {
        const auto compare = [&] {
            return compare_calls(signature_.prototype, input, seen, expected, routine_->description.tolerance)
                .has_value();
        };
        if (!compare()) {
            return false;
        }
        expected.nudged = nudge_inputs(signature_.prototype, input, [&](const Input& nudged) {
            second_reference_ = second_reference_ ? std::move(second_reference_) : bench_->load_reference();
            second_reference_->set_vector_size(vector_size_);
            return second_reference_->call(reference_signature_, nudged, reference_limit_);
        });
        return compare();
    }

    Trial attempt(const Input& drawn) {
        if (!setup_signature_) {
            return call_both(drawn);
        }
        Input prepared = drawn;
        if (!run_setup(*setup_session_, *setup_signature_, signature_.prototype, domain_, prepared)) {
            return {.is_dropped = true};
        }
        Trial trial = call_both(prepared);
        trial.prepared = std::move(prepared);
        return trial;
    }

    Trial call_both(const Input& input) {
        if (routine_->reference.empty()) {
            return call_subject(input, std::nullopt);
        }
        Observation expected = programs_->reference->call(reference_signature_, input, reference_limit_);
        spent_ += expected.instructions / 4; // It runs unchecked.
        if (!expected.returned && !was_interrupted(expected)) {
            const bool is_too_slow = ran_out_of_instructions(expected);
            return {.expected = std::move(expected), .is_set_aside = true, .is_too_slow = is_too_slow};
        }
        result_->has_uncompared_memory = result_->has_uncompared_memory || has_uncompared_memory(expected);
        return call_subject(input, std::move(expected));
    }

    Trial call_subject(const Input& input, std::optional<Observation>&& expected) {
        const std::uint64_t fair_limit = expected ? expected->instructions * allowance_over_reference : 0;
        const std::uint64_t limit = std::max(limit_, std::min(fair_limit, reference_limit_));
        Trial trial{.seen = expected && was_interrupted(*expected) ? Observation(*expected)
                                                                   : subject().call(signature_, input, limit),
                    .expected = std::move(expected)};
        result_->has_lost_secrets = result_->has_lost_secrets || trial.seen.has_lost_secrets;
        spent_ += trial.seen.instructions * (result_->secrets.empty() ? 1 : cost_of_secrets) +
                  (trial.seen.trouble ? cost_of_report : 0);
        if (const auto& trouble = trial.seen.trouble) {
            const auto error = std::ranges::find(trouble->findings, Severity::error, &Finding::severity);
            if (error != trouble->findings.end()) {
                trial.outcome = {Verdict::finding, static_cast<int>(error->rule)};
            } else if (ran_out_of_instructions(trial.seen) && limit > limit_ && limit < fair_limit) {
                trial.is_set_aside = trial.is_too_slow = true; // It may only be slower than its reference.
                return trial;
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
        note_coverage();
        subject().set_hook({});
        const auto tell = [&](const Input& drawn, const Trial& trial) {
            const Input& shown = trial.prepared ? *trial.prepared : drawn;
            result_->run = subject().totals();
            judge(*result_, signature_.prototype, shown, trial.seen, trial.expected ? &*trial.expected : nullptr,
                  routine_->description.tolerance);
            blame_cut_argument(*bench_, signature_, shown, limit_, vector_size_, result_->run);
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
            load_afresh();
            if (const Trial trial = attempt(*candidate); trial.outcome == first.outcome) {
                return tell(*candidate, trial);
            }
        }
        tell(input, first);
        result_->depends_on_earlier_calls = true;
    }

    const Bench* bench_;
    const RoutineUnderTest* routine_;
    unsigned vector_size_;
    LoadedPrograms* programs_;
    RoutineResult* result_;
    Signature signature_;
    Signature reference_signature_;
    Domain domain_;
    Random seeds_;
    std::uint64_t limit_;
    std::uint64_t reference_limit_;
    std::map<std::pair<std::size_t, std::string>, SlowInput> slow_inputs_; ///< The shortest to spell comes first.
    std::optional<Signature> setup_signature_;
    std::unique_ptr<Session> setup_session_;
    std::unique_ptr<Session>
        second_reference_; ///< For further calls, which would disturb a reference that has a state.
    Input drawn_;
    std::uint64_t total_ = usual_total;
    std::uint64_t spent_ = 0;
    std::uint64_t tried_ = 0;
    std::uint64_t dropped_ = 0; ///< By the setup function. These do not count as tried.
    std::optional<Input> first_set_aside_;
};

void verify_at_each_vector_size(const Bench& bench, const RoutineUnderTest& routine, LoadedPrograms& programs,
                                RoutineResult& result) {
    const CpuModel& cpu = bench.cpu();
    const auto verify_at = [&](unsigned bytes, std::uint64_t shares) {
        const RoutineUnderTest sized = routine.for_vector_size(bytes);
        Verifier(bench, sized, bytes, programs, result).run(shares);
    };
    const unsigned first = cpu.first_vector_size();
    verify_at(first, 1);
    if (!has_scalable_types(routine.prototype) && !programs.subject->uses_sve(result.name)) {
        return;
    }
    result.vector_lengths = {8 * first};
    for (const unsigned bytes : all_vector_sizes) {
        if (cpu.has_any_vector_size && bytes != first && result.verdict == Verdict::passed) {
            result.vector_lengths.push_back(8 * bytes);
            result.cpu = text("{},sve-default-vector-length={}", cpu.name, bytes);
            verify_at(bytes, shares_of_other_sizes);
        }
    }
}

} // namespace

RoutineResult verify_routine(const Bench& bench, const RoutineUnderTest& routine, LoadedPrograms& programs) {
    RoutineResult result{.name = routine.prototype.name, .is_skipped = routine.is_skipped};
    result.run.failure = routine.obstacle;
    try {
        if (!routine.obstacle) {
            const Silence silence;
            require_callable(routine.prototype);
            verify_at_each_vector_size(bench, routine, programs, result);
        }
    } catch (const Error& error) {
        result.run.failure = error;
    }
    if (result.run.failure) {
        result.verdict = Verdict::not_tested;
        if (programs.subject && bench.options().lists_reached) {
            result.coverage = programs.subject->coverage(result.name, true);
        }
    }
    result.run.seed = bench.options().run.process.seed;
    return result;
}

} // namespace abide
