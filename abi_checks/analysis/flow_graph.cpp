#include "abi_checks/analysis/flow_graph.hpp"

namespace abide {
namespace {

/// sp at the head of a loop that pushes: somewhere below where it was on entry.
Value widened_sp(const Value& sp, Address place) {
    if (!sp.is_on_stack()) {
        return {.alignment = static_cast<std::uint8_t>(std::min(sp.low_zero_bits(), 4U)),
                .is_loaded = sp.is_loaded,
                .base = mixed(place.value, 0),
                .traces = sp.all_traces()};
    }
    return {.kind = Value::Kind::lowered_sp,
            .alignment = static_cast<std::uint8_t>(sp.low_zero_bits() >= 4 ? 4 : 0),
            .base = mixed(place.value, sp.low_zero_bits() >= 4 ? 1 : 2),
            .limit = 0};
}

} // namespace

FlowGraph::FlowGraph(const Routines& routines, const Routine& routine, const FlowOptions& options)
    : routines_(&routines), view_(&routines.view()), routine_(&routine), options_(options), evaluator_(routines),
      unwind_rows_(*view_) {
    if (routine.is_go) {
        // Go keeps the caller's frame pointer just below sp, and a leaf works it out again from that.
        entry_state_.set(Register::fp, plus(entry_state_.sp(), -8));
    }
    arrive(routine.entry, 0, entry_state_);
    explore();
    find_reachable();
}

void FlowGraph::explore() {
    constexpr std::size_t most_nodes = 100'000;
    constexpr std::uint64_t work_for_any_routine = 100'000;
    constexpr std::uint64_t work_for_each_instruction = 100;
    for (std::pair<Address, std::uint32_t> last; !pending_.empty();) {
        if (work_ > work_for_any_routine + work_for_each_instruction * code_size_ || nodes_.size() > most_nodes) {
            nodes_.erase(nodes_.begin() + 1, nodes_.end());
            nodes_.front().edges.clear();
            nodes_.front().ending = FlowNode::Ending::obstacle;
            nodes_.front().obstacle = Obstacle::too_tangled;
            return;
        }
        // In sweeps by address. To go back at each change would run a long loop again for each of its back edges.
        const auto next = pending_.upper_bound(last);
        last = pending_.extract(next != pending_.end() ? next : pending_.begin()).value();
        run(last.second);
    }
}

void FlowGraph::run(std::uint32_t number) {
    FlowNode& node = nodes_[number];
    FrameState state = node.state;
    Address pc = node.start;
    // The edges of a branch or a fork need the state before it.
    for (const Instruction& instruction : node.instructions) {
        if (instruction.flow == Flow::next && !may_fork(instruction)) {
            evaluator_.step(state, instruction, pc);
        }
        pc = pc + instruction_size;
    }
    work_ += node.instructions.size();
    node.edges.clear();
    node.ending = FlowNode::Ending::goes_on;
    node.obstacle = Obstacle::none;
    leave_block(node, state);
}

std::span<const Instruction> FlowGraph::block_at(Address start) {
    const auto [block, is_new] = blocks_.try_emplace(start);
    if (!is_new) {
        return block->second;
    }
    const PlacedBytes code = view_->code_around(start);
    Address end = code.bytes.empty() ? start : code.address + code.bytes.size();
    end = std::next(block) != blocks_.end() ? std::min(end, std::next(block)->first) : end;
    end = options_.end >= start ? std::min(end, options_.end) : end;
    if (const UnwindRows::Table* table = unwind_rows_.table_at(start)) {
        end = std::min(end, table->entry->range.end);
    }

    decoded_.clear();
    for (Address pc = start; pc + instruction_size <= end; pc = pc + instruction_size) {
        std::uint32_t word = 0;
        std::memcpy(&word, &code.bytes[pc - code.address], sizeof word);
        const std::optional<Instruction> instruction = decode_effects(word, pc, options_.vector_size);
        if (!instruction) {
            break;
        }
        decoded_.push_back(*instruction);
        is_scalable_ |= instruction->has(trait::is_scalable);
        if (instruction->flow != Flow::next || instruction->opcode == Opcode::raise_exception ||
            may_fork(*instruction)) {
            break;
        }
    }
    code_size_ += decoded_.size();
    return block->second = decoded_;
}

std::uint64_t FlowGraph::key_of(const FrameState& state) const {
    const auto name_of_value = [](const Value& value) { return mixed(value.base, value.bits()); };
    // In the coarse graph, all the places to which `alloca` may have lowered sp count as one.
    const bool is_lowered = state.sp().kind == Value::Kind::lowered_sp && !options_.is_fine;
    std::uint64_t key = is_lowered ? std::min(state.sp().low_zero_bits(), 4U) : name_of_value(state.sp());
    if (!options_.is_fine) {
        return key;
    }
    const auto add = [&](std::uint64_t place, const Value& value) {
        const RegisterSet held = value.all_traces() & options_.watched;
        if (value.is_address() && value.is_from_code()) {
            key += std::uint64_t{mixed(place, value.bits())} << 16;
        } else if (!held.empty()) {
            key += std::uint64_t{mixed(place, value.kind == Value::Kind::opaque ? held.bits() : name_of_value(value))}
                   << 24;
        }
    };
    for (const Register reg : RegisterSet::span(Register::x0, v_register(31))) {
        add(index_of(reg), state[reg]);
    }
    for (const StackSlot& slot : state.slots()) {
        add(mixed(slot.base, static_cast<std::uint64_t>(slot.offset)), slot.value);
    }
    const Value& fpcr = state[Register::fpcr];
    return key + (state[Register::lr].kind == Value::Kind::link ? 1 : 0) + (fpcr.kind == Value::Kind::entry ? 2 : 0) +
           (fpcr.is_loaded ? 4 : 0);
}

std::uint32_t FlowGraph::arrive(Address start, std::uint32_t context, const FrameState& state, Address branch) {
    constexpr std::uint64_t cost_of_merging = 4;
    work_ += cost_of_merging;
    // A tail call's node belongs to its branch, and not to the callee.
    Variants& variants =
        variants_[{branch ? Address{mixed(branch.value, start.value) * std::uint64_t{2} + 1} : start, context}];
    const auto find = [&](std::uint64_t key) { return std::ranges::find(variants, key, &Variants::value_type::first); };
    std::uint64_t key = key_of(state);
    auto variant = find(key);
    std::optional<FrameState> widened;
    if (variant == variants.end() && variants.size() >= (options_.is_fine ? 48 : 6)) {
        // There are too many. One more node takes all the rest, or one for each sp that the others have.
        const bool has_usual_sp = std::ranges::any_of(
            variants, [&](const auto& each) { return nodes_[each.second].state.sp().equals(state.sp()); });
        widened.emplace(state).set(Register::sp, has_usual_sp ? state.sp() : widened_sp(state.sp(), start));
        key = ~std::uint64_t{mixed(widened->sp().base, widened->sp().bits())};
        variant = find(key);
    }
    const FrameState& arriving = widened ? *widened : state;
    if (variant != variants.end()) {
        if (nodes_[variant->second].state.merge(arriving, mixed(start.value, variant->second))) {
            pending_.emplace(branch ? branch : start, variant->second);
        }
        return variant->second;
    }
    const auto number = static_cast<std::uint32_t>(nodes_.size());
    const auto instructions = branch ? std::span<const Instruction>{} : block_at(start);
    const Address last = start + (std::max<std::size_t>(instructions.size(), 1) - 1) * instruction_size;
    nodes_.emplace_back(start, branch ? branch : last, instructions, context, arriving);
    nodes_.back().is_tail_call = static_cast<bool>(branch);
    variants.emplace_back(key, number);
    pending_.emplace(branch ? branch : start, number);
    return number;
}

void FlowGraph::find_reachable() {
    std::vector<bool> is_reached(nodes_.size());
    is_reached[0] = true;
    reachable_ = {0};
    for (std::size_t next = 0; next < reachable_.size(); ++next) {
        for (const FlowEdge& edge : nodes_[reachable_[next]].edges) {
            if (!is_reached[edge.node]) {
                is_reached[edge.node] = true;
                reachable_.push_back(edge.node);
            }
        }
    }
}

} // namespace abide
