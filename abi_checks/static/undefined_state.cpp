#include "abi_checks/static/undefined_state.hpp"

#include "abi_checks/code/step.hpp"

namespace abide {
namespace {

constexpr RegisterSet only_flags{set_member(Register::nzcv)};

/// With the constants that the frame's model knows, and zero for any other value.
class KnownOperands final : public Operands {
public:
    KnownOperands(const UndefinedState& state, const FrameState& frame) : state_(&state), frame_(&frame) {}

    [[nodiscard]] Bits undefined(Register reg) const override { return state_->get(reg).bits; }
    [[nodiscard]] Bits value(Register reg) const override { return is_known(reg) ? (*frame_)[reg].bits() : 0; }
    [[nodiscard]] bool is_known(Register reg) const {
        return reg < Register::sp && (*frame_)[reg].kind == Value::Kind::constant;
    }

private:
    const UndefinedState* state_;
    const FrameState* frame_;
};

MaybeUndefined passed_on(MaybeUndefined value, Address pc, bool only_moves) {
    Address& first = only_moves ? value.taint.first_copy : value.taint.first_reader;
    first = first ? first : pc;
    value.taint.has_moved = true;
    return value;
}

bool merge_into(MaybeUndefined& own, const MaybeUndefined& other) {
    const bool has_changed = (other.bits & ~own.bits) != 0 || (other.bits != 0 && other.set_at && !own.set_at);
    const Bits bits = own.bits | other.bits;
    own = has_changed && (own.bits == 0 || (other.set_at && !own.set_at)) ? other : own;
    own.bits = bits;
    return has_changed;
}

} // namespace

MaybeUndefined UndefinedState::get(Register reg, Bits wanted) const {
    MaybeUndefined value;
    if (reg != Register::sp && undefined_.contains(set_member(reg))) {
        value = registers_.at(index_of(set_member(reg)));
        value.bits &= wanted;
    }
    return value;
}

void UndefinedState::set(Register reg, const MaybeUndefined& value) {
    if (reg == Register::sp || (reg > v_register(31) && reg != Register::nzcv)) {
        return;
    }
    registers_.at(index_of(set_member(reg))) = value.bits != 0 ? value : MaybeUndefined{};
    value.bits != 0 ? undefined_.add(set_member(reg)) : undefined_.remove(set_member(reg));
}

void UndefinedState::replace(Register reg, const MaybeUndefined& value) {
    set(reg, value);
    last_writes_.at(index_of(set_member(reg))) = {};
}

void UndefinedState::set_stack(std::int64_t offset, unsigned size, const MaybeUndefined& value) {
    for (unsigned index = 0; index < size; ++index) {
        MaybeUndefined byte = value;
        byte.bits = value.bits >> 8 * index & 0xff;
        byte.bits != 0 ? void(stack_[offset + index] = byte) : void(stack_.erase(offset + index));
    }
}

MaybeUndefined UndefinedState::get_stack(std::int64_t offset, unsigned size) const {
    MaybeUndefined value;
    for (auto byte = stack_.lower_bound(offset); byte != stack_.end() && byte->first < offset + size; ++byte) {
        MaybeUndefined placed = byte->second;
        placed.bits <<= 8 * (byte->first - offset);
        merge_into(value, placed);
    }
    return value;
}

std::pair<MaybeUndefined, Bits> UndefinedState::outcome_of(Transfer transfer, const FrameState& frame) const {
    const KnownOperands operands(*this, frame);
    const RegisterSet sources = transfer.sources();
    const bool has_open_condition = transfer.reads_flags() && undefined_.intersects(only_flags);
    const bool has_one_variable = std::count_if(transfer.terms.begin(), transfer.terms.end(),
                                                [&](const Term& term) { return !operands.is_known(term.source); }) <= 1;
    const Combine combine = transfer.combine;
    const bool is_mask = combine == Combine::bit_and || combine == Combine::bit_or;
    const bool is_exact = combine == Combine::merge || combine == Combine::is_zero || combine == Combine::condition ||
                          (is_mask && has_one_variable);
    const bool is_sure = has_open_condition || ((is_exact || combine == Combine::product) && !transfer.condition);
    const bool spreads = combine == Combine::shift || combine == Combine::table || combine == Combine::leading_zeros ||
                         (combine == Combine::select && has_open_condition);
    transfer.combine = is_exact ? combine : Combine::merge;
    transfer.condition = combine == Combine::condition ? transfer.condition : std::nullopt;
    const FlagEffect flags = std::exchange(transfer.flags, FlagEffect::none);
    const Outcome outcome = evaluate(transfer, operands);

    Register blame = has_open_condition ? Register::nzcv : outcome.blame;
    for (const Register reg : blame == Register::none && spreads ? sources & undefined_ : RegisterSet{}) {
        blame = reg;
    }
    MaybeUndefined value = get(blame);
    const bool is_any = outcome.result != 0 || has_open_condition || (spreads && value.bits != 0);
    value.bits = spreads && is_any ? low_bits(transfer.width) : outcome.result;
    value.is_sure = value.is_sure && is_sure;
    return {value, flags != FlagEffect::none && is_any ? all_flags : outcome.flags};
}

MaybeUndefined UndefinedState::condition_of(const Instruction& branch, const FrameState& frame) const {
    if (branch.condition) {
        return get(Register::nzcv);
    }
    return undefined_.contains(branch.n) ? outcome_of(transfer_of(branch), frame).first : MaybeUndefined{};
}

void UndefinedState::step(const Instruction& instruction, Address pc, const FrameState& frame, const Value& address) {
    const RegisterSet read =
        (instruction.reads - only_flags) | (instruction.reads_flags() ? only_flags : RegisterSet{});
    const RegisterSet written =
        (instruction.writes - only_flags) | (instruction.sets_all_flags() ? only_flags : RegisterSet{});
    if (instruction.memory) {
        move_bytes(instruction, *instruction.memory, pc, address);
    } else if (instruction.flow != Flow::next || !instruction.is_known() || !read.intersects(undefined_)) {
        undefined_ = undefined_ - written;
    } else {
        const Step facts = make_step(instruction);
        auto [value, flags] =
            facts.transfer.known ? outcome_of(facts.transfer, frame) : std::pair<MaybeUndefined, Bits>{};
        value = passed_on(value, pc, facts.only_moves);
        undefined_ = undefined_ - written;
        if (facts.transfer.result != Register::nzcv) {
            set(facts.transfer.result, value);
        }
        if (facts.transfer.writes_flags()) {
            value.bits = flags;
            set(Register::nzcv, value);
        }
    }
    for (const Register reg : written) {
        last_writes_.at(index_of(reg)) = pc;
    }
}

void UndefinedState::move_bytes(const Instruction& instruction, const MemoryAccess& access, Address pc,
                                const Value& address) {
    const bool is_on_stack = address.is_entry_of(Register::sp);
    if (!access.elements.keeps_other_lanes || access.writes) {
        undefined_ = undefined_ - (instruction.writes - only_flags);
    }
    if (!is_on_stack && (access.writes || !access.elements.keeps_other_lanes)) {
        // A store at an offset that is not known may have set any part of the frame.
        if (access.writes && address.all_traces().contains(Register::sp)) {
            stack_.clear();
        }
        return;
    }
    if (access.writes) {
        stack_.erase(stack_.lower_bound(address.offset), stack_.lower_bound(address.offset + access.size));
    }
    for (const ByteMove& move : byte_moves(access)) {
        const Bits part = low_bits(8U * move.size) << 8 * move.in_register;
        if (access.writes) {
            MaybeUndefined value = get(move.reg, part);
            value.bits >>= 8 * move.in_register;
            set_stack(address.offset + move.in_memory, move.size, passed_on(value, pc, true));
            continue;
        }
        MaybeUndefined value = get(move.reg, ~part);
        MaybeUndefined loaded = is_on_stack ? get_stack(address.offset + move.in_memory, move.size) : MaybeUndefined{};
        loaded.bits <<= 8 * move.in_register;
        loaded.taint.first_copy = loaded.taint.first_copy ? loaded.taint.first_copy : pc;
        merge_into(value, loaded);
        set(move.reg, value);
    }
}

bool UndefinedState::merge(const UndefinedState& other) {
    bool has_changed = false;
    for (const Register reg : other.undefined_) {
        MaybeUndefined& own = registers_.at(index_of(reg));
        own = undefined_.contains(reg) ? own : MaybeUndefined{};
        has_changed |= merge_into(own, other.registers_.at(index_of(reg)));
    }
    undefined_ |= other.undefined_;
    for (std::size_t index = 0; index < last_writes_.size(); ++index) {
        if (!last_writes_.at(index) && other.last_writes_.at(index)) {
            last_writes_.at(index) = other.last_writes_.at(index);
            has_changed = true;
        }
    }
    for (const auto& [offset, byte] : other.stack_) {
        has_changed |= merge_into(stack_[offset], byte);
    }
    return has_changed;
}

std::uint64_t UndefinedState::key_for(const Taint& origin) const {
    std::uint64_t key = 0;
    const auto add = [&](std::uint64_t place, const MaybeUndefined& value) {
        const auto bits = static_cast<std::uint64_t>(value.bits) ^ static_cast<std::uint64_t>(value.bits >> 64);
        key += value.taint.event == origin.event && value.taint.reg == origin.reg
                   ? mixed(place, bits + (value.set_at ? 2 : 0))
                   : 0;
    };
    for (const Register reg : undefined_) {
        add(index_of(reg), registers_.at(index_of(reg)));
    }
    for (const auto& [offset, byte] : stack_) {
        add(static_cast<std::uint64_t>(offset) << 8, byte);
    }
    return key;
}

} // namespace abide
