#include "harness/call.hpp"

#include "harness/routine/domain.hpp"
#include "harness/routine/value_text.hpp"
#include <algorithm>

namespace abide {
namespace {

constexpr std::uint64_t usual_instruction_limit = 200'000'000;

/// An --arg adds what a value cannot say: whether the buffer may change, and its alignment.
void apply_shapes(const Domain& domain, Input& input) {
    for (Buffer& buffer : input.buffers) {
        if (const auto& shape = !buffer.is_inside_buffer && buffer.holder < domain.size() ? domain[buffer.holder].buffer
                                                                                          : std::nullopt) {
            buffer.alignment = shape->alignment;
            buffer.direction = buffer.direction == Direction::out || shape->direction == Direction::out
                                   ? buffer.direction
                                   : shape->direction;
        }
    }
}

} // namespace

void require_callable(const Prototype& prototype) {
    if (!prototype.is_complete()) {
        throw Error(prototype.name, "passes or returns a type whose place abide cannot work out",
                    "define each struct that is passed by value; _BitInt, __bf16, vectors of less than 8 bytes, and "
                    "types of more than 40 levels or 20,000 parts are not supported");
    }
}

RoutineResult call_routine(const Bench& bench, const Words& values) {
    if (bench.routines().size() != 1) {
        Words names;
        std::ranges::transform(bench.routines(), std::back_inserter(names), &Prototype::name);
        throw Error("call", "several routines are declared and defined: " + join(names, ", "),
                    "choose one with --routine NAME");
    }
    const RoutineOptions& options = bench.options();
    Prototype prototype = bench.routines().front();
    require_callable(prototype);
    const Domain domain = parse_domain(prototype, options.specifications);
    Input input = parse_input(prototype, values);
    input.seed = options.run.process.seed;
    apply_shapes(domain, input);

    RoutineResult result{.name = prototype.name, .reference = bench.reference_of(0), .calls = 1};
    const Signature signature(prototype, bench.platform());
    const std::uint64_t limit = options.run.process.limits.instructions.value_or(usual_instruction_limit);
    std::optional<Observation> expected;
    if (const auto reference = bench.load_reference()) {
        const Silence silence;
        expected = reference->call(0, signature, input, limit);
        if (!expected->returned) {
            throw Error(result.reference, "the reference itself does not return for these values",
                        "choose others, or drop --reference");
        }
        expected->nudged = nudge_inputs(
            prototype, input, [&](const Input& nudged) { return reference->call(0, signature, nudged, limit); });
    }
    const auto subject = bench.load_subject(prototype);
    const Observation seen = subject->call(0, signature, input, limit);
    result.run = subject->totals();
    if (seen.returned) {
        subject->flush();
    }
    judge(result, prototype, input, seen, expected ? &*expected : nullptr, options.tolerance);
    return result;
}

} // namespace abide
