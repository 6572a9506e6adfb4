#include "abi_checks/static/path_history.hpp"

namespace abide {
namespace {

bool holds_entry_value(const Value& value, Register reg) {
    return value.equals(Value::on_entry(reg)) || (reg == Register::lr && value.kind == Value::Kind::signed_link);
}

/// Follows one register's entry value along a path.
class LossTracer {
public:
    LossTracer(Evaluator& evaluator, Register reg) : evaluator_(&evaluator), reg_(reg) {}

    void see(Address pc, const Instruction& instruction, const FrameState& before, const FrameState& after) {
        loss_.makes_calls |= instruction.is_call();
        is_used_ |= instruction.reads.contains(reg_);
        const auto& access = instruction.memory;
        const Value address = access ? evaluator_->address_of(before, *access, pc) : Value{};
        if (access && access->writes && address.is_on_stack()) {
            see_store(pc, *access, address, before, after);
        } else if (!history().save && instruction.d != reg_ && holds_entry_value(after[instruction.d], reg_)) {
            history().save = pc; // In another register.
        }
        if (instruction.writes.contains(reg_) && instruction.signing.action == Signing::Action::none) {
            see_write(pc, instruction, address, before, after);
        }
    }

    PathHistory::Loss conclude() {
        RegisterHistory& found = history();
        const bool ends_with_load = found.last_write == last_load_ && last_load_;
        const bool is_meant_as_restore =
            ends_with_load && (!is_used_ || reg_ == Register::lr || loss_.mistaken_for != Register::none);
        const auto blame = [&](Mistake mistake, Address culprit) {
            found.mistake = mistake;
            found.culprit = culprit;
        };
        if (found.save && found.slot.size() != 0 && found.slot.size() < 8) {
            blame(Mistake::half_saved, found.save);
        } else if (!found.save && late_save_ && ends_with_load) {
            found.save = late_save_;
            blame(Mistake::saved_too_late, found.first_write);
        } else if (!found.save) {
            blame(Mistake::never_saved, found.first_write);
        } else if (found.overwrite && ends_with_load && is_load_from_slot_) {
            blame(Mistake::slot_overwritten, found.overwrite);
        } else if (ends_with_load && is_load_from_slot_) {
            blame(Mistake::half_restored, last_load_);
        } else if (write_after_restore_) {
            blame(Mistake::written_after_restore, write_after_restore_);
        } else {
            blame(is_meant_as_restore ? Mistake::wrong_slot : Mistake::not_restored,
                  is_meant_as_restore ? last_load_ : found.first_write);
        }
        found.overwrite = found.mistake == Mistake::slot_overwritten ? found.overwrite : Address{};
        found.restore = is_meant_as_restore ? last_load_ : found.restore;
        return loss_;
    }

private:
    RegisterHistory& history() { return loss_.history; }

    [[nodiscard]] static Value place_of(Register reg, const MemoryAccess& access, const Value& address) {
        return plus(address, (std::ranges::find(access.data, reg) - access.data.begin()) * access.data_size);
    }

    void see_store(Address pc, const MemoryAccess& access, const Value& address, const FrameState& before,
                   const FrameState& after) {
        const auto* saved =
            std::ranges::find_if(access.data, [&](Register each) { return holds_entry_value(before[each], reg_); });
        const auto is_in_slot = [&](const FrameState& state) {
            const StackSlot* slot = state.slot_at(slot_);
            return slot != nullptr && holds_entry_value(slot->value, reg_);
        };
        if (is_in_slot(before) && !is_in_slot(after)) {
            history().overwrite = pc;
        } else if (saved != access.data.end() && !is_in_slot(before)) {
            slot_ = place_of(*saved, access, address);
            history().save = pc;
            history().overwrite = {};
            history().slot = {slot_.address(), slot_.address() + access.data_size};
        } else if (!late_save_ && std::ranges::count(access.data, reg_) != 0) {
            late_save_ = pc;
        }
    }

    void see_write(Address pc, const Instruction& instruction, const Value& address, const FrameState& before,
                   const FrameState& after) {
        RegisterHistory& found = history();
        const Value& value = after[reg_];
        if (holds_entry_value(value, reg_) && !instruction.is_call()) {
            found.restore = pc;
            write_after_restore_ = {};
            return;
        }
        found.first_write = found.first_write ? found.first_write : pc;
        found.last_write = pc;
        loss_.is_by_call = instruction.is_call();
        is_used_ = false;
        if (found.restore && holds_entry_value(before[reg_], reg_)) {
            write_after_restore_ = pc;
        }
        if (const auto& access = instruction.memory; access && instruction.loads(reg_) && address.is_on_stack()) {
            last_load_ = pc;
            is_load_from_slot_ = place_of(reg_, *access, address).equals(slot_);
            const bool is_other = value.kind == Value::Kind::entry && value.offset == 0 &&
                                  value.base > index_of(Register::x17) && !value.is_on_stack();
            loss_.mistaken_for = is_other ? static_cast<Register>(value.base) : Register::none;
        }
    }

    Evaluator* evaluator_;
    Register reg_;
    PathHistory::Loss loss_;
    Value slot_;
    Address late_save_;
    Address last_load_;
    Address write_after_restore_;
    bool is_load_from_slot_ = false;
    bool is_used_ = false; ///< Since its last write.
};

} // namespace

void PathHistory::walk(const Visit& visit) const {
    for (std::size_t index = 0; index < witness_->vertices.size(); ++index) {
        const FlowNode& node = graph_->nodes()[witness_->vertices[index]];
        const bool is_last = index + 1 == witness_->vertices.size();
        graph_->replay(node, [&](Address pc, const Instruction& instruction, const FrameState& before) {
            if (!is_last || pc < end_) {
                FrameState after = before;
                graph_->evaluator().step(after, instruction, pc);
                visit(pc, instruction, before, after);
            }
        });
    }
}

PathHistory::Loss PathHistory::loss_of(Register reg) const {
    LossTracer tracer(graph_->evaluator(), reg);
    walk([&](auto&&... seen) { tracer.see(seen...); });
    return tracer.conclude();
}

std::vector<std::pair<Address, Instruction>> PathHistory::writes_of(Register reg) const {
    std::vector<std::pair<Address, Instruction>> writes;
    std::set<Address> seen;
    walk([&](Address pc, const Instruction& instruction, const FrameState&, const FrameState&) {
        if ((reg == Register::fpcr ? instruction.writes_fpcr() : instruction.writes.contains(reg)) &&
            seen.insert(pc).second) {
            writes.emplace_back(pc, instruction);
        }
    });
    return writes;
}

std::pair<Address, Instruction> PathHistory::misalignment() const {
    std::pair<Address, Instruction> cause{end_, {}};
    walk([&](Address pc, const Instruction& instruction, const FrameState& before, const FrameState& after) {
        if (before.sp().low_zero_bits() >= 4 && after.sp().low_zero_bits() < 4) {
            cause = {pc, instruction};
        }
    });
    return cause;
}

Address PathHistory::last(const std::function<bool(Address, const Instruction&, const FrameState&)>& is_wanted) const {
    Address found;
    walk([&](Address pc, const Instruction& instruction, const FrameState& before, const FrameState&) {
        found = is_wanted(pc, instruction, before) ? pc : found;
    });
    return found;
}

std::pair<FrameState, Instruction> PathHistory::at_end() const {
    const FlowNode& node = graph_->nodes()[witness_->vertices.back()];
    std::pair<FrameState, Instruction> found{node.state, {}};
    graph_->replay(node, [&](Address pc, const Instruction& instruction, const FrameState& state) {
        if (pc == end_) {
            found = {state, instruction};
        }
    });
    return found;
}

} // namespace abide
