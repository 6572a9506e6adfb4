// Where control goes from the end of a block.
//
// Most of the care goes into calls that do not return. A compiler puts unrelated code straight after a call of abort()
// or of a library's own fatal(), and following that would show a break that cannot happen. So a call counts as not
// returning if its callee is known not to, if the routine ends with it, or if the unwind table shows that the next
// instruction belongs to another path.
#include "abi_checks/analysis/flow_graph.hpp"
#include "abi_checks/placement/libc.hpp"

namespace abide {
namespace {

using NodeEnding = FlowNode::Ending;

void give_up(FlowNode& node, Obstacle obstacle) {
    node.ending = NodeEnding::obstacle;
    node.obstacle = obstacle;
}

bool is_known_to_return(const Callee& callee) {
    return callee.returns == Callee::Returns::surely || library_function(callee.name).has_value();
}

} // namespace

void FlowGraph::leave_block(FlowNode& node, FrameState& state) {
    if (node.is_tail_call) {
        node.callee = routines_->callee(node.last, node.start);
        return tail_call(node, state);
    }
    if (node.instructions.empty()) {
        const std::optional<std::uint64_t> word = view_->number_at(node.start, instruction_size);
        if (node.start == options_.end) {
            node.ending = NodeEnding::leaves;
        } else if (view_->code_around(node.start).bytes.empty()) {
            give_up(node, Obstacle::leaves_code);
        } else if (constexpr std::uint64_t last_udf = 0xffff; word <= last_udf) {
            node.ending = NodeEnding::stops;
        } else {
            give_up(node, Obstacle::unknown_instruction);
        }
        return;
    }
    const Instruction& last = node.instructions.back();
    switch (last.flow) {
    case Flow::next:
        if (last.opcode == Opcode::raise_exception) {
            node.ending = NodeEnding::stops;
            return;
        }
        return may_fork(last) ? fork(node, state) : fall_through(node, state);
    case Flow::trap:
        return system_call(node, state);
    case Flow::conditional: {
        const std::optional<bool> is_taken = Evaluator::decide(state, last);
        if (is_taken != false) {
            FrameState taken = state;
            Evaluator::assume(taken, last, true);
            jump(node, target_of(node.last, last), taken, {.kind = FlowEdge::Kind::taken});
        }
        Evaluator::assume(state, last, false);
        return is_taken == true ? void() : fall_through(node, state, {.kind = FlowEdge::Kind::not_taken});
    }
    case Flow::jump:
        return jump(node, target_of(node.last, last), state);
    case Flow::call:
    case Flow::indirect_call:
        return call(node, state);
    default:
        return jump_through_register(node, state);
    }
}

void FlowGraph::fork(FlowNode& node, FrameState& state) {
    const Instruction& choice = node.instructions.back();
    const std::array values{state[choice.n], state[choice.m]};
    if (!std::ranges::all_of(values, [](const Value& value) { return value.is_address() && value.is_from_code(); })) {
        evaluator_.step(state, choice, node.last);
        return fall_through(node, state);
    }
    for (const Value& value : values) {
        state.set(choice.d, value);
        fall_through(node, state);
    }
}

void FlowGraph::system_call(FlowNode& node, FrameState& state) {
    const bool is_linux = view_->target == Target::linux_os;
    const Value number = state[is_linux ? Register::x8 : Register::x16];
    const auto is_any = [&](std::initializer_list<std::int64_t> numbers) {
        return number.kind == Value::Kind::constant && std::ranges::count(numbers, number.offset) != 0;
    };
    if (is_linux ? is_any({93, 94, 139}) : is_any({1})) { // exit, exit_group and rt_sigreturn.
        node.ending = NodeEnding::stops;
        return;
    }
    for (const Register reg : routines_->policy().platform.set_by_system_call - RegisterSet{Register::sp}) {
        state.set(reg, made_at(node.last, reg));
    }
    state.comparison = {};
    // The child of clone or clone3 goes on from here with another stack.
    fall_through(node, state, {.is_guess = is_linux && is_any({220, 435})});
}

Address FlowGraph::target_of(Address pc, const Instruction& branch) const {
    return view_->named_target(pc).value_or(pc.moved(branch.distance));
}

void FlowGraph::add_edge(FlowNode& node, Address target, const FrameState& state, FlowEdge edge) {
    // A compiler lets a path that it knows to be impossible end wherever it likes. Its table then describes another
    // path.
    edge.is_guess |= options_.is_fine && node.context == 0 && !routine_->is_hand_written &&
                     unwind_rows_.contradicts(state, target) && !unwind_rows_.contradicts(state, node.last);
    edge.node = arrive(target, node.context, state);
    node.edges.push_back(edge);
}

void FlowGraph::fall_through(FlowNode& node, const FrameState& state, FlowEdge edge) {
    const Address next = node.last + instruction_size;
    const UnwindRows::Table* table = unwind_rows_.table_at(node.last);
    const bool ends_entry = table != nullptr && table->entry->range.end == next;
    if (next != options_.end && view_->code_around(next).bytes.empty()) {
        const Region* region = view_->region_at(node.last);
        // A linker joins the pieces of .init and .fini, and the end of a linked file's section is no routine's own.
        const bool is_sure =
            routine_->is_hand_written && edge.kind == FlowEdge::Kind::onward && region->range.end == next;
        return is_sure ? void(node.ending = NodeEnding::runs_off) : give_up(node, Obstacle::leaves_code);
    }
    edge.is_guess |= ends_entry && !routine_->is_hand_written;
    add_edge(node, next, state, edge);
}

void FlowGraph::jump(FlowNode& node, Address target, const FrameState& state, FlowEdge edge) {
    const UnwindRows::Table* table = unwind_rows_.table_at(node.last);
    const bool stays_in_function =
        table != nullptr && table->entry->compact_encoding == 0 && table->entry->range.contains(target);
    if (stays_in_function || target == routine_->entry) {
        return add_edge(node, target, state, edge);
    }
    const bool leaves_section = view_->region_at(target) != view_->region_at(node.last);
    const Address reached = leaves_section ? routines_->behind_stubs(target) : target;
    const Callee callee = routines_->callee(node.last, reached);
    bool is_tail_call = view_->import_at(reached) != nullptr ||
                        (routines_->go_table_for(reached) != nullptr && routines_->is_declared_entry(reached));
    if (callee.routine != nullptr && !follows(node, callee)) {
        // A jump that leaves a frame open goes to a shared tail, unless the target is known to work by itself.
        const bool is_balanced = state.sp().equals(entry_state_.sp()) || node.context != 0;
        const Summary::Conduct conduct = callee.routine->summary.conduct;
        is_tail_call = is_balanced || (conduct == Summary::Conduct::conforms && callee.is_public);
    }
    if (!is_tail_call) {
        node.callee.definition = callee.routine != nullptr ? callee.routine : node.callee.definition;
        return add_edge(node, target, state, edge);
    }
    edge.node = arrive(reached, node.context, state, node.last);
    node.edges.push_back(edge);
}

bool FlowGraph::return_from_helper(FlowNode& node, const Value& link, const FrameState& state) {
    for (std::uint32_t open = node.context; open != 0 && link.is_address(); open = contexts_[open].outer) {
        if (contexts_[open].return_address == link.address()) {
            node.edges.push_back({arrive(link.address(), contexts_[open].outer, state)});
            return true;
        }
    }
    return false;
}

void FlowGraph::jump_through_register(FlowNode& node, const FrameState& state) {
    const Instruction& branch = node.instructions.back();
    const Value& target = state[branch.target];
    if (return_from_helper(node, target, state)) {
        return;
    }
    if (target.kind == Value::Kind::address) {
        return jump(node, target.address(), state);
    }
    if (target.kind == Value::Kind::jump_table && jump_through_table(node, evaluator_.table_of(target), state)) {
        return;
    }
    const bool is_link = target.all_traces().contains(Register::lr) && target.kind != Value::Kind::opaque;
    if (is_link || (branch.flow == Flow::ret && !target.is_from_code() && node.context == 0) ||
        (target.kind == Value::Kind::link && branch.flow == Flow::ret)) {
        node.ending = NodeEnding::leaves;
        return;
    }
    // With its frame still open, this is more likely a computed goto than a tail call.
    const bool is_balanced = state.sp().equals(entry_state_.sp()) || node.context != 0;
    if (target.code == Value::Code::label || branch.flow == Flow::ret || !is_balanced ||
        target.traces.contains(Register::lr)) {
        return give_up(node, Obstacle::unknown_jump);
    }
    node.callee = routines_->callee(node.last, {});
    FrameState after = state;
    tail_call(node, after);
}

AddressRange FlowGraph::extent_at(Address pc) {
    const UnwindRows::Table* table = unwind_rows_.table_at(pc);
    return table != nullptr && table->entry->compact_encoding == 0 ? table->entry->range
                                                                   : routines_->between_entries(pc);
}

bool FlowGraph::jump_through_table(FlowNode& node, const JumpTable& table, const FrameState& state) {
    // An interpreter has hundreds of jumps through one table. In the coarse graph they share a state and their edges.
    const auto [known, is_new] =
        dispatches_.try_emplace({table, node.context, key_of(state), options_.is_fine ? &node : nullptr});
    Dispatch& dispatch = known->second;
    if (is_new) {
        const bool fits_table =
            node.context == 0 && !routine_->is_hand_written && !unwind_rows_.contradicts(state, node.last);
        dispatch.targets =
            read_targets(*routines_, table, extent_at(node.last), routine_->is_hand_written,
                         [&](Address target) { return !fits_table || !unwind_rows_.contradicts(state, target); });
        dispatch.state = state;
    }
    if (is_new || dispatch.state.merge(state, mixed(table.start.value, 0))) {
        for (const auto& [target, is_sure] : dispatch.targets) {
            jump(node, target, dispatch.state, {.kind = FlowEdge::Kind::table, .is_guess = !is_sure});
        }
        dispatch.edges = node.edges;
    }
    node.edges = dispatch.edges;
    return !dispatch.targets.empty();
}

bool FlowGraph::follows(const FlowNode& node, const Callee& callee) const {
    if (callee.is_public || !callee.address) {
        return false;
    }
    for (std::uint32_t open = node.context; open != 0; open = contexts_[open].outer) {
        if (contexts_[open].entry == callee.address) {
            return false; // A recursion.
        }
    }
    const Routine* routine = callee.routine;
    if (routine == nullptr || routine == routine_) {
        return routine == nullptr && options_.follows_helpers;
    }
    const Summary::Conduct conduct = routine->summary.conduct;
    const bool may_be_assembly = routine->is_hand_written || !routine->has_unwind_entry;
    return routine->is_special || conduct == Summary::Conduct::deviates ||
           (may_be_assembly && options_.follows_helpers);
}

void FlowGraph::clobber(FrameState& state, const FlowNode& node, bool may_be_helper) const {
    const Routine* routine = node.callee.routine;
    const RegisterSet kept = options_.convention->callee_saved | routines_->policy().platform.reserved |
                             RegisterSet{Register::sp, Register::lr} |
                             (routine != nullptr ? routine->summary.keeps : RegisterSet{});
    for (const Register reg : RegisterSet::span(Register::x0, v_register(31)) - kept) {
        // Only a result needs a name. Without one the others look the same on all paths, and cost nothing to merge.
        Value value = reg <= Register::x1 ? made_at(node.last, reg) : Value{};
        if (may_be_helper) {
            value.traces =
                state[reg].all_traces() & (options_.convention->callee_saved | RegisterSet{Register::sp, Register::lr});
        }
        state.set(reg, value);
    }
    state.comparison = {};
    state.mark_slots_below_sp();
}

void FlowGraph::tail_call(FlowNode& node, FrameState& state) {
    node.ending = NodeEnding::tail_call;
    const Value link = state[Register::lr];
    if (node.callee.returns == Callee::Returns::never || link.is_entry_of(Register::lr)) {
        return;
    }
    clobber(state, node, !node.callee.is_public);
    if (return_from_helper(node, link, state)) {
        return;
    }
    if (link.kind == Value::Kind::address) {
        add_edge(node, link.address(), state); // `adr x30` and a jump make a call.
    } else if (node.context != 0) {
        give_up(node, Obstacle::unknown_jump);
    }
}

void FlowGraph::enter_helper(FlowNode& node, const FrameState& state) {
    constexpr unsigned most_open_helpers = 12;
    const Context helper{node.context, node.callee.address, node.last + instruction_size,
                         contexts_[node.context].depth + 1};
    if (helper.depth > most_open_helpers) {
        return give_up(node, Obstacle::too_deep);
    }
    const auto [inner, is_new] =
        context_numbers_.try_emplace({helper.outer, helper.entry, helper.return_address}, contexts_.size());
    if (is_new) {
        contexts_.push_back(helper);
    }
    node.edges.push_back({arrive(helper.entry, inner->second, state), FlowEdge::Kind::helper});
}

void FlowGraph::call(FlowNode& node, FrameState& state) {
    const Instruction& branch = node.instructions.back();
    const Address next = node.last + instruction_size;
    const Value pointer = state[branch.target];
    Address target = pointer.is_address() ? pointer.address() : Address{};
    target = branch.flow == Flow::call ? target_of(node.last, branch) : target;
    if (target == next && !routines_->is_declared_entry(next)) {
        state.set(Register::lr, Value::of_address(next)); // It only reads the pc.
        return add_edge(node, next, state);
    }
    node.callee = routines_->callee(node.last, target ? routines_->behind_stubs(target) : target);
    const Value link = Value::of_address(next, Value::Kind::link);
    if (follows(node, node.callee)) {
        state.set(Register::lr, link);
        return enter_helper(node, state);
    }
    node.ending = NodeEnding::call;
    const UnwindRows::Table* table = unwind_rows_.table_at(node.last);
    const bool is_end_of_path = table != nullptr && !routine_->is_hand_written && node.context == 0 &&
                                row_at(table->rows, next).start == next && unwind_rows_.contradicts(state, next) &&
                                !unwind_rows_.contradicts(state, node.last);
    // A pointer that assembly has worked out from its labels may lead to one of its own helpers.
    if (!target && pointer.is_from_code() && (routine_->is_hand_written || !routine_->has_unwind_entry)) {
        node.callee.is_public = false;
        node.obstacle = Obstacle::unknown_jump;
    }
    clobber(state, node,
            !node.callee.is_public || node.callee.convention->is_variant() || (!target && !routine_->is_hand_written));
    state.set(Register::lr, link);
    if (table != nullptr) {
        const auto above = std::ranges::upper_bound(table->landing_pads, node.last, {},
                                                    [](const LandingPadRange& each) { return each.range.start; });
        // A range may span calls that cannot throw, and whose frames do not fit the pad.
        if (above != table->landing_pads.begin() && std::prev(above)->range.contains(node.last) &&
            !unwind_rows_.contradicts(state, std::prev(above)->pad)) {
            add_edge(node, std::prev(above)->pad, state, {.kind = FlowEdge::Kind::exception});
        }
    }
    if (node.callee.returns == Callee::Returns::never || is_end_of_path) {
        return;
    }
    const bool surely_returns = routine_->is_hand_written && is_known_to_return(node.callee);
    if (surely_returns || !is_last_of_routine(node.last)) {
        fall_through(node, state, {.kind = surely_returns ? FlowEdge::Kind::onward : FlowEdge::Kind::after_call});
    }
}

bool FlowGraph::is_last_of_routine(Address call) {
    Address next = call + instruction_size;
    const UnwindRows::Table* table = unwind_rows_.table_at(call);
    if (next == options_.end) {
        return false;
    }
    if (table != nullptr && table->entry->compact_encoding == 0 && !routine_->is_hand_written) {
        return next >= table->entry->range.end;
    }
    while (!routines_->is_declared_entry(next) && is_padding(instruction_at(*view_, next))) {
        next = next + instruction_size;
    }
    return routines_->is_declared_entry(next) || view_->code_around(next).bytes.empty() ||
           (!routine_->is_hand_written && routines_->at(next) != nullptr);
}

} // namespace abide
