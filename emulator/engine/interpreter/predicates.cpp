// The instructions that make a predicate from other predicates, or from general registers.
#include "emulator/engine/interpreter/lanes.hpp"

namespace abide::interpreter {
namespace {

Predicate predicate_in(const Interpreter& core, Register reg) {
    return reg != Register::none ? core.state.predicate(reg) : Predicate{};
}

Predicate lanes_below(const Operation& operation, unsigned count) {
    return first_lanes(count * operation.lane_size / 8, operation.lane_size / 8);
}

void set_first_lanes(Interpreter& core, const Operation& operation) {
    const Predicate value = lanes_below(operation, operation.in.amount);
    core.commit(operation, value, value);
}

void combine_predicates(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const Predicate active = core.active_lanes(operation);
    const Predicate n = predicate_in(core, in.n);
    const Predicate m = in.has(trait::inverts) ? without(active, predicate_in(core, in.m)) : predicate_in(core, in.m);
    if (in.opcode == Opcode::predicate_select) {
        return core.commit(operation, either(both(n, active), without(m, active)), active);
    }
    Predicate value = in.opcode == Opcode::predicate_and ? both(n, m) : either(n, m);
    value = in.opcode == Opcode::predicate_xor ? without(value, both(n, m)) : value;
    core.commit(operation, in.has(trait::negates) ? without(active, value) : both(active, value), active);
}

void step_to_active_lane(Interpreter& core, const Operation& operation) {
    const Predicate active = core.active_lanes(operation);
    const Predicate n = both(predicate_in(core, operation.in.n), operation.all_lanes);
    const bool is_first = operation.in.opcode == Opcode::first_active;
    const Predicate candidates = is_first ? active : without(active, first_lanes(past_last_active_byte(n)));
    Predicate value = is_first ? n : Predicate{};
    if (!is_empty(candidates)) {
        activate(value, first_active_byte(candidates));
    }
    core.commit(operation, value, active);
}

void break_at_first(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const Predicate active = core.active_lanes(operation);
    const unsigned end = first_active_byte(both(active, predicate_in(core, in.m))) + (in.has(trait::or_equal) ? 1 : 0);
    const bool goes_on = in.n == Register::none || ends_active(predicate_in(core, in.n), active);
    const Predicate others = without(predicate_in(core, in.has(trait::merges) ? in.d : Register::none), active);
    core.commit(operation, either(both(active, first_lanes(goes_on ? end : 0)), others), active);
}

void propagate_break(Interpreter& core, const Operation& operation) {
    const bool goes_on = ends_active(predicate_in(core, operation.in.n), core.active_lanes(operation));
    core.commit(operation, predicate_in(core, goes_on ? operation.in.d : Register::none), operation.all_lanes);
}

void while_in_order(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const Exact n = exact(core.general(in.n), in.source_size, in.is_signed);
    const Exact m = exact(core.general(in.m), in.source_size, in.is_signed);
    Exact count = in.is_upper ? n - m : m - n;
    if (in.has(trait::or_equal)) {
        // No counter gets past the last number that there is: it wraps round.
        const Exact past = in.is_upper ? m - 1 : m + 1;
        count = saturated(past, in.source_size, in.is_signed) == past ? count + 1 : in.lanes;
    }
    const auto lanes = static_cast<unsigned>(std::clamp<Exact>(count, 0, in.lanes));
    const Predicate value = in.is_upper ? without(operation.all_lanes, lanes_below(operation, in.lanes - lanes))
                                        : lanes_below(operation, lanes);
    core.commit(operation, value, operation.all_lanes);
}

void while_no_conflict(Interpreter& core, const Operation& operation) {
    const Instruction& in = operation.in;
    const std::uint64_t n = core.general(in.n);
    const std::uint64_t m = core.general(in.m);
    const std::uint64_t backwards = in.has(trait::by_magnitude) ? n - m : 0;
    const std::uint64_t distance = (m >= n ? m - n : backwards) / (in.size / 8);
    const unsigned lanes = distance == 0 || distance > in.lanes ? in.lanes : static_cast<unsigned>(distance);
    core.commit(operation, lanes_below(operation, lanes), operation.all_lanes);
}

Routine predicate_routine(Opcode opcode) {
    switch (opcode) {
    case Opcode::predicate_constant:
        return set_first_lanes;
    case Opcode::predicate_and:
    case Opcode::predicate_or:
    case Opcode::predicate_xor:
    case Opcode::predicate_select:
    case Opcode::test_predicate:
        return combine_predicates;
    case Opcode::first_active:
    case Opcode::next_active:
        return step_to_active_lane;
    case Opcode::break_at_first:
        return break_at_first;
    case Opcode::propagate_break:
        return propagate_break;
    case Opcode::while_in_order:
        return while_in_order;
    case Opcode::while_no_conflict:
        return while_no_conflict;
    default:
        return nullptr;
    }
}

} // namespace

bool prepare_predicate(Operation& operation) {
    operation.routine = predicate_routine(operation.in.opcode);
    return operation.routine != nullptr;
}

} // namespace abide::interpreter
