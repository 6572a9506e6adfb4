#include "harness/call.hpp"

#include "harness/routine/cut_argument.hpp"
#include "harness/routine/generate.hpp"
#include "harness/routine/value_text.hpp"
#include <algorithm>

namespace abide {
namespace {

constexpr std::uint64_t usual_instruction_limit = 200'000'000;

} // namespace

void require_callable(const Prototype& prototype) {
    if (!prototype.is_complete()) {
        throw Error(prototype.name, "passes or returns a type whose place abide cannot work out",
                    "define each struct that is passed by value; _BitInt, vectors of less than 8 bytes, and "
                    "types of more than 40 levels or 20,000 parts are not supported");
    }
}

RoutineResult call_routine(const Bench& bench, const Words& values) {
    if (bench.routines().size() != 1) {
        Words names;
        std::ranges::transform(bench.routines(), std::back_inserter(names),
                               [](const RoutineUnderTest& each) { return each.prototype.name; });
        throw Error("call", "several routines are declared and defined: " + join(names, ", "),
                    "choose one with --routine NAME");
    }
    const RoutineOptions& options = bench.options();
    if (const auto& obstacle = bench.routines().front().obstacle) {
        throw Error(*obstacle);
    }
    const RoutineUnderTest routine = bench.routines().front().for_vector_size(bench.cpu().first_vector_size());
    Prototype prototype = routine.prototype;
    require_callable(prototype);
    const Domain domain = routine.domain();
    Input input = parse_input(prototype, values);
    input.seed = options.run.process.seed;
    apply_domain(domain, input);

    RoutineResult result{.name = prototype.name, .reference = routine.reference, .calls = 1};
    const Signature signature(prototype, bench.platform());
    const std::uint64_t limit = options.run.process.limits.instructions.value_or(usual_instruction_limit);
    std::optional<Observation> expected;
    if (const auto reference = routine.reference.empty() ? nullptr : bench.load_reference()) {
        const Silence silence;
        Signature theirs = signature;
        theirs.prototype.name = routine.reference;
        expected = reference->call(theirs, input, limit);
        if (!expected->returned) {
            throw Error(result.reference, "the reference itself does not return for these values",
                        "choose others, or drop --reference");
        }
        expected->nudged =
            nudge_inputs(prototype, input, [&](const Input& nudged) { return reference->call(theirs, nudged, limit); });
    }
    const auto subject = bench.load_subject(&prototype);
    subject->set_read_block(routine.description.read_block.value_or(1));
    const Observation seen = subject->call(signature, input, limit);
    result.run = subject->totals();
    if (options.lists_reached) {
        result.coverage = subject->coverage(prototype.name, true);
    }
    if (seen.returned) {
        subject->flush();
    }
    judge(result, prototype, input, seen, expected ? &*expected : nullptr, routine.description.tolerance);
    blame_cut_argument(bench, signature, input, limit, bench.cpu().first_vector_size(), result.run);
    return result;
}

} // namespace abide
