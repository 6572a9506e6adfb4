#include "abi_checks/static/frame_checks.hpp"

#include "abi_checks/code/special_routines.hpp"
#include "abi_checks/stories/register_stories.hpp"
#include "abi_checks/stories/stack_stories.hpp"

namespace abide {
namespace {

const char* reason_for(Obstacle obstacle) {
    switch (obstacle) {
    case Obstacle::unknown_instruction:
        return "abide does not know the instruction at {}";
    case Obstacle::unknown_jump:
        return "the targets of the jump at {} are not known";
    case Obstacle::leaves_code:
        return "a path leads out of the code at {}";
    case Obstacle::too_deep:
        return "its helpers are nested too deeply at {}";
    default:
        return "it is too tangled to follow";
    }
}

/// Whether the value is surely something other than the register's entry value.
bool is_surely_not(const Value& value, Register reg) {
    return value.kind != Value::Kind::opaque ? !value.traces.contains(reg) : !value.all_traces().contains(reg);
}

/// The register in which the instruction may leave the address of a routine. `adr` is for labels and tables.
Register pointer_made_by(const Instruction& instruction) {
    if (instruction.memory) {
        return instruction.memory->reads ? instruction.memory->data[0] : Register::none;
    }
    return instruction.opcode == Opcode::add ? instruction.d : Register::none;
}

class FrameChecks {
public:
    FrameChecks(FlowGraph& graph, const Signature* signature)
        : graph_(&graph), routine_(&graph.routine()), convention_(graph.options().convention), signature_(signature),
          policy_(&graph.routines().policy()),
          origin_{.author = routine_->is_hand_written ? Author::person : Author::unknown},
          reserved_(routine_->is_go ? RegisterSet{} : policy_->reserved_in(origin_)) {}

    FrameEvidence check() {
        found_.summary = {.may_return = false, .keeps = RegisterSet::span(Register::x0, v_register(31))};
        for (const std::uint32_t number : graph_->reachable()) {
            number_ = number;
            check_node(graph_->nodes()[number]);
        }
        for (std::vector<Address>* list : {&found_.references.callees, &found_.references.pointed_to}) {
            std::ranges::sort(*list);
            list->erase(std::ranges::unique(*list).begin(), list->end());
        }
        found_.summary.stores_above_frame.assign(stores_above_frame_.begin(), stores_above_frame_.end());
        return std::move(found_);
    }

private:
    void suspect(Suspect suspect) {
        suspect.node = number_;
        found_.suspects.push_back(suspect);
    }

    void check_node(const FlowNode& node) {
        const auto finish = [&](const FrameState& state) { check_ending(node, state); };
        Register written = Register::none;
        const FrameState after =
            graph_->replay(node, [&](Address pc, const Instruction& instruction, const FrameState& state) {
                note_pointer(state[std::exchange(written, pointer_made_by(instruction))], pc);
                check_instruction(node, pc, instruction, state);
                if (instruction.flow != Flow::next) {
                    finish(state);
                }
            });
        if (node.instructions.empty() || node.instructions.back().flow == Flow::next) {
            note_pointer(after[written], node.last);
            finish(after);
        }
    }

    void note_pointer(const Value& value, Address pc) {
        if (value.kind != Value::Kind::address) {
            return;
        }
        const UnwindRows::Table* table = graph_->unwind_rows().table_at(pc);
        const Import* import = graph_->routines().view().import_at(value.address());
        if (value.is_from_code() && (table == nullptr || !table->entry->range.contains(value.address()))) {
            found_.references.pointed_to.push_back(value.address());
        } else if (import != nullptr && import->definition) {
            found_.references.pointed_to.push_back(import->definition);
        }
    }

    void check_instruction(const FlowNode& node, Address pc, const Instruction& instruction, const FrameState& state) {
        if (instruction.extension != Extension::none) {
            found_.references.extensions.try_emplace(instruction.extension, pc);
        }
        if (const RegisterSet used = (instruction.reads | instruction.writes) & reserved_;
            !used.empty() && instruction.opcode != Opcode::supervisor_call) {
            suspect({.rule = Rule::platform_register, .reg = *used.begin(), .instruction = pc});
        }
        if (const auto& access = instruction.memory; access && access->base <= Register::sp) {
            check_access(pc, instruction, *access, state);
        }
        if (instruction.signing.action != Signing::Action::none) {
            check_signing(pc, instruction.signing, state);
        }
        if (node.context == 0) {
            check_unwind_table(node, pc, instruction, state);
        }
    }

    void check_alignment(Rule rule, Address pc, const Value& sp, bool is_sure = true) {
        constexpr unsigned bits = 4;
        if (sp.low_zero_bits() < bits) {
            suspect({.rule = rule,
                     .reg = Register::sp,
                     .instruction = pc,
                     .is_sure = is_sure && sp.alignment >= bits && sp.is_on_stack(),
                     .amount = sp.offset & 15});
        }
    }

    void check_access(Address pc, const Instruction& instruction, const MemoryAccess& access, const FrameState& state) {
        const bool is_through_sp = access.base == Register::sp;
        if (is_through_sp) {
            check_alignment(Rule::sp_aligned_access, pc, state.sp());
        }
        // A compiler may leave an access out of bounds on a path that it knows to be impossible.
        if (!state[access.base].is_on_stack() || (!is_through_sp && !routine_->is_hand_written)) {
            return;
        }
        const Value address = graph_->evaluator().address_of(state, access, pc);
        if (access.writes && address.is_entry_of(Register::sp) && address.offset + access.size > 0) {
            check_store_above_frame(pc, access, address, state);
        }
        if (!address.shares_base(state.sp())) {
            return;
        }
        const bool lowers_sp_first = is_through_sp && instruction.sum && access.offset < 0;
        const std::int64_t distance = lowers_sp_first ? 0 : state.sp().address().distance_from(address.address());
        const bool may_read_block = !access.writes && !is_through_sp && access.base != Register::fp &&
                                    std::cmp_less(distance, widest_block_read);
        // Go's prologue stores below sp.
        if (std::cmp_greater(distance, policy_->platform.red_zone) && !routine_->is_go && !is_stack_probe(access) &&
            !may_read_block) {
            suspect({.rule = access.writes ? Rule::below_sp_write : Rule::below_sp_read,
                     .instruction = pc,
                     .amount = distance});
        } else if (access.reads && distance > 0 && !routine_->is_go &&
                   std::ranges::any_of(state.slots_within(address, access.size), &StackSlot::is_stale)) {
            suspect({.rule = Rule::red_zone_across_call, .instruction = pc, .amount = address.offset});
        }
    }

    void check_store_above_frame(Address pc, const MemoryAccess& access, const Value& address,
                                 const FrameState& state) {
        constexpr std::size_t most_kept = 16;
        if (routine_->is_hand_written && !routine_->is_go && stores_above_frame_.size() < most_kept) {
            stores_above_frame_.insert({address.offset, access.size, pc});
        }
        const bool is_save = std::ranges::any_of(access.data, [&](Register reg) {
            return (convention_->callee_saved.contains(reg) || reg == Register::lr) && state[reg].is_entry_of(reg);
        });
        const auto room = static_cast<std::int64_t>(
            signature_ != nullptr ? Address{signature_->layout.stack_size}.rounded_up(8).value : 0);
        const bool is_declared = signature_ != nullptr && !signature_->prototype.is_variadic;
        if (const std::int64_t excess = address.offset + access.size - room; excess > 0 && (is_declared || is_save)) {
            suspect({.rule = Rule::caller_frame_write, .instruction = pc, .is_sure = is_declared, .amount = excess});
        }
    }

    void check_signing(Address pc, const Signing& signing, const FrameState& state) {
        const Value& pointer = state[signing.pointer];
        const bool is_signed = pointer.kind == Value::Kind::signed_link;
        if (signing.action == Signing::Action::strip || !pointer.all_traces().contains(Register::lr)) {
            return;
        }
        const Value& modifier = state[signing.modifier];
        const bool is_same = is_signed && pointer.base == key_of(signing) && pointer.offset == modifier.offset &&
                             (modifier.is_entry_of(Register::sp) || signing.modifier == Register::none);
        if (signing.action == Signing::Action::sign ? pointer.kind != Value::Kind::entry : !is_same) {
            const bool is_known = pointer.kind != Value::Kind::opaque && modifier.kind != Value::Kind::opaque;
            suspect({.rule = Rule::pac_balanced, .reg = Register::lr, .instruction = pc, .is_sure = is_known});
        }
    }

    void check_unwind_table(const FlowNode& node, Address pc, const Instruction& instruction, const FrameState& state) {
        const bool is_call = instruction.is_call() && node.ending == FlowNode::Ending::call;
        if (routine_->is_go) {
            return check_go_frame_size(pc, state);
        }
        const UnwindRows::Table* table = graph_->unwind_rows().table_at(pc);
        if (table == nullptr) {
            const bool comes_back = is_call && node.callee.is_public && !node.edges.empty();
            found_.references.first_call =
                comes_back && !found_.references.first_call ? pc : found_.references.first_call;
            return;
        }
        const UnwindRow& row = row_at(table->rows, pc);
        std::optional<UnwindMismatch> mismatch;
        const Routine* callee = node.callee.routine;
        // An outlined fragment or a bare helper calls nothing that could unwind, and x30 may wait in any register
        // meanwhile.
        const bool may_unwind =
            node.callee.is_public || (callee != nullptr && callee->has_unwind_entry && !callee->is_special);
        const bool starts_row = row.start == pc && &row != table->rows.data();
        if (may_unwind && (is_call || (instruction.is_call() && callee != nullptr))) {
            mismatch = compare_at_call(state, row);
        } else if (table->describes_an_epilogue && (is_call || instruction.flow == Flow::ret)) {
            mismatch = compare_with_row(state, row);
        } else if (starts_row) {
            mismatch = compare_with_row(state, row, std::prev(&row));
            mismatch =
                mismatch && !table->describes_an_epilogue && mismatch->kind != UnwindMismatch::Kind::frame_address
                    ? std::nullopt
                    : mismatch;
        }
        if (mismatch &&
            (mismatch->kind != UnwindMismatch::Kind::place_of_register || is_anywhere(state, mismatch->reg))) {
            suspect({.rule = Rule::unwind_info,
                     .reg = mismatch->reg,
                     .instruction = pc,
                     .is_sure = mismatch->is_sure,
                     .mismatch = mismatch->kind});
        }
    }

    /// No table can describe a value that is lost. That is a break of another rule, unless the routine never returns.
    static bool is_anywhere(const FrameState& state, Register reg) {
        return is_saved_in_frame(state, reg) || state[reg].all_traces().contains(reg) || state.escaped.contains(reg);
    }

    void check_go_frame_size(Address pc, const FrameState& state) {
        const GoTable* table = graph_->routines().go_table_for(pc);
        const auto size = table != nullptr ? table->frame_size_at(pc) : std::nullopt;
        if (size && state.sp().is_entry_of(Register::sp) && state.sp().offset != -std::int64_t{*size}) {
            suspect({.rule = Rule::unwind_info, .reg = Register::sp, .instruction = pc, .amount = *size});
        }
    }

    void check_ending(const FlowNode& node, const FrameState& state) {
        using enum FlowNode::Ending;
        const Address callee = node.callee.definition != nullptr ? node.callee.definition->entry : node.callee.address;
        if (callee && graph_->routines().view().import_at(callee) == nullptr) {
            found_.references.callees.push_back(callee);
        }
        if (node.obstacle != Obstacle::none) {
            const bool is_of_branch = !node.instructions.empty();
            found_.doubt =
                found_.doubt.value_or(Doubt{reason_for(node.obstacle), is_of_branch ? node.last : node.start});
            found_.summary = {.may_return = true};
        } else if (node.ending == runs_off) {
            suspect({.rule = Rule::return_address, .reg = Register::pc, .instruction = node.last});
        } else if (node.is_exit()) {
            check_exit(node, state);
        } else if (node.ending == call || node.ending == tail_call) {
            check_call(node, state);
        } else if (!node.instructions.empty() && node.instructions.back().flow == Flow::indirect_jump) {
            check_jump_targets(node);
        }
    }

    void check_jump_targets(const FlowNode& node) {
        const Register through = node.instructions.back().target;
        for (const FlowEdge& edge : node.edges) {
            const FlowNode& target = graph_->nodes()[edge.node];
            const CodeFile* file = graph_->routines().view().file_at(target.start);
            if (file == nullptr || !file->has_landing_pads || target.instructions.empty()) {
                continue;
            }
            const Instruction& first = target.instructions.front();
            const bool is_like_call = through == Register::x16 || through == Register::x17;
            if (first.landing_pad < LandingPad::jumps && !(is_like_call && accepts_call(first))) {
                suspect({.rule = Rule::bti_landing_pad,
                         .instruction = node.last,
                         .is_sure = !edge.is_guess,
                         .other = target.start});
            }
        }
    }

    void check_call(const FlowNode& node, const FrameState& state) {
        check_alignment(Rule::sp_aligned_call, node.last, state.sp(), node.callee.is_public);
        if (const Routine* callee = node.callee.routine) {
            const Summary::Conduct conduct = callee->summary.conduct;
            const bool is_unlisted = conduct == Summary::Conduct::deviates ||
                                     (conduct == Summary::Conduct::unknown && callee->is_hand_written);
            if (!node.callee.is_public && callee != routine_ && is_unlisted && !found_.doubt) {
                found_.doubt = {"the helper that it calls at {} cannot be followed", node.last};
            }
            for (const StoreAboveFrame& store : callee->summary.stores_above_frame) {
                for (const StackSlot& slot : state.slots_within(plus(state.sp(), store.offset), store.size)) {
                    const RegisterSet saved =
                        slot.value.all_traces() & (convention_->callee_saved | RegisterSet{Register::lr});
                    if (slot.value.kind != Value::Kind::opaque && !saved.empty()) {
                        suspect({.rule = Rule::saved_slot_overwrite,
                                 .reg = *saved.begin(),
                                 .instruction = node.last,
                                 .other = store.instruction});
                    }
                }
            }
        }
        if (node.callee.is_public && !routine_->is_go && policy_->wants_frame_record_in(origin_)) {
            check_frame_record(node, state);
        }
    }

    void check_frame_record(const FlowNode& node, const FrameState& state) {
        const Value& fp = state[Register::fp];
        const StackSlot* caller = state.slot_at(fp);
        const StackSlot* link = state.slot_at(plus(fp, 8));
        const bool is_record = caller != nullptr && link != nullptr && link->value.kind != Value::Kind::opaque &&
                               (node.context != 0 || (caller->value.is_entry_of(Register::fp) &&
                                                      link->value.all_traces().contains(Register::lr)));
        if (!is_record && !fp.is_entry_of(Register::fp) && !fp.equals(Value::of_constant(0))) {
            suspect({.rule = Rule::frame_record,
                     .reg = Register::fp,
                     .instruction = node.last,
                     .is_sure = fp.kind != Value::Kind::opaque || !fp.traces.intersects({Register::sp, Register::fp})});
        }
    }

    void check_exit(const FlowNode& node, const FrameState& state) {
        const FrameState& entry = graph_->entry_state();
        Summary& summary = found_.summary;
        summary.may_return = found_.references.has_exit = true;
        for (const Register reg :
             routine_->is_hand_written ? RegisterSet::span(Register::x0, x_register(7)) : RegisterSet{}) {
            summary.updates |=
                !state[reg].equals(entry[reg]) ? state[reg].all_traces() & RegisterSet{reg} : RegisterSet{};
        }
        for (const Register reg : summary.keeps) {
            if (!state[reg].equals(entry[reg])) {
                summary.keeps.remove(reg);
            }
        }
        if (node.ending == FlowNode::Ending::tail_call) {
            const Routine* callee = node.callee.routine;
            summary.keeps = summary.keeps &
                            (convention_->callee_saved | (callee != nullptr ? callee->summary.keeps : RegisterSet{}));
        }
        // With sp or the return address wrong, what else is wrong follows from that.
        const std::optional<Suspect> of_link = suspect_link(node, state);
        const bool may_be_jump = of_link && !of_link->is_sure;
        if (!may_be_jump && !check_sp_at_exit(node, state)) {
            return;
        }
        if (of_link) {
            suspect(*of_link);
        }
        if (may_be_jump) {
            return;
        }
        for (const Register reg : convention_->callee_saved) {
            if (!state[reg].equals(entry[reg])) {
                suspect({.rule = rule_for_preserving(reg),
                         .reg = reg,
                         .instruction = node.last,
                         .is_sure = is_surely_not(state[reg], reg)});
            }
        }
        const Value& fpcr = state[Register::fpcr];
        if (!fpcr.is_entry_of(Register::fpcr) &&
            (routine_->symbol == nullptr || !is_fpcr_setter(routine_->symbol->name))) {
            // A compiled function that writes FPCR may have no other purpose.
            suspect({.rule = Rule::fpcr_preserved,
                     .reg = Register::fpcr,
                     .instruction = node.last,
                     .is_sure = routine_->is_hand_written && fpcr.traces.empty() && !fpcr.is_loaded});
        }
    }

    bool check_sp_at_exit(const FlowNode& node, const FrameState& state) {
        const Value& sp = state.sp();
        if (sp.equals(graph_->entry_state().sp())) {
            return true;
        }
        const bool is_lowered = sp.kind == Value::Kind::lowered_sp && sp.limit > sp.offset;
        suspect({.rule = Rule::sp_restored,
                 .reg = Register::sp,
                 .instruction = node.last,
                 .is_sure = sp.is_entry_of(Register::sp) || sp.is_entry_of(Register::fp) || is_lowered,
                 .amount = sp.is_entry_of(Register::sp) ? sp.offset : 0});
        return false;
    }

    [[nodiscard]] std::optional<Suspect> suspect_link(const FlowNode& node, const FrameState& state) const {
        const bool is_return = node.ending == FlowNode::Ending::leaves && !node.instructions.empty();
        const Register through = is_return ? node.instructions.back().target : Register::lr;
        const Value& link = state[through];
        if (link.kind == Value::Kind::signed_link &&
            (!is_return || node.instructions.back().signing.action == Signing::Action::none)) {
            return Suspect{.rule = Rule::pac_balanced, .reg = Register::lr, .instruction = node.last};
        }
        if (link.kind == Value::Kind::signed_link || link.equals(Value::on_entry(Register::lr))) {
            return std::nullopt;
        }
        // An argument, a constant or a value from the heap is more likely meant as the target of a jump.
        const bool is_swapped =
            link.kind == Value::Kind::entry && convention_->callee_saved.contains(static_cast<Register>(link.base));
        const bool is_junk = link.kind == Value::Kind::opaque && !link.is_loaded && !link.traces.contains(Register::lr);
        const bool is_scratch = link.kind == Value::Kind::constant && link.offset != 0;
        const bool is_sure = link.kind == Value::Kind::link || ((is_swapped || is_junk || is_scratch) &&
                                                                (through == Register::lr || routine_->is_hand_written));
        return Suspect{.rule = Rule::return_address, .reg = through, .instruction = node.last, .is_sure = is_sure};
    }

    FlowGraph* graph_;
    const Routine* routine_;
    const Convention* convention_;
    const Signature* signature_;
    const Policy* policy_;
    Origin origin_;
    RegisterSet reserved_;
    std::uint32_t number_ = 0; ///< Of the node that is being checked.
    std::set<StoreAboveFrame> stores_above_frame_;
    FrameEvidence found_;
};

} // namespace

bool accepts_call(const Instruction& instruction) {
    return instruction.landing_pad == LandingPad::calls || instruction.landing_pad == LandingPad::both ||
           instruction.opcode == Opcode::raise_exception;
}

FrameEvidence check_frame(FlowGraph& graph, const Signature* signature) {
    return FrameChecks(graph, signature).check();
}

} // namespace abide
