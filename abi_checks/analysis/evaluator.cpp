#include "abi_checks/analysis/evaluator.hpp"

namespace abide {
namespace {

using ValueKind = Value::Kind;

constexpr std::uint64_t low_mask(unsigned bits) {
    return bits >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << bits) - 1;
}

constexpr std::uint64_t extended(std::uint64_t value, unsigned bits, bool is_signed) {
    const bool is_negative = is_signed && (value >> (bits - 1) & 1) != 0;
    return is_negative ? value | ~low_mask(bits) : value & low_mask(bits);
}

std::uint8_t capped_alignment(unsigned bits) {
    return static_cast<std::uint8_t>(std::min(bits, 63U));
}

/// The most that the value's low half can be.
std::uint32_t limit_of(const FrameState& state, const Value& value) {
    const bool is_bounded = value.number == state.bounded_number && value.number != 0;
    return std::min(value.is_on_stack() ? Value::no_limit : value.limit, is_bounded ? state.bound : Value::no_limit);
}

/// The second operand of an integer instruction, if it is a constant.
std::optional<std::uint64_t> constant_operand(const FrameState& state, const Instruction& instruction) {
    const Value& value = state[instruction.m];
    if (instruction.immediate || value.kind != ValueKind::constant || instruction.shift != Shift::left) {
        return instruction.immediate;
    }
    const std::uint64_t bits = extended(value.bits(), instruction.source_size, instruction.is_signed)
                               << instruction.amount;
    return (instruction.has(trait::inverts) ? ~bits : bits) & low_mask(instruction.size);
}

unsigned operand_alignment(const FrameState& state, const Instruction& instruction) {
    if (const auto constant = constant_operand(state, instruction)) {
        return static_cast<unsigned>(std::countr_zero(*constant));
    }
    const bool keeps_low_zeros = instruction.shift == Shift::left && !instruction.has(trait::inverts);
    return keeps_low_zeros ? state[instruction.m].low_zero_bits() + instruction.amount : 0;
}

/// Whether a later instruction could get a source's value back out of the result.
bool may_be_undone(const Instruction& instruction) {
    switch (instruction.opcode) {
    case Opcode::bit_xor:
    case Opcode::subtract:
    case Opcode::vector_xor:
        return instruction.n != instruction.m && (instruction.size == 64 || is_vector(instruction.d));
    case Opcode::add:
    case Opcode::bit_and:
    case Opcode::bit_or:
    case Opcode::move_field:
    case Opcode::extract:
    case Opcode::reverse:
    case Opcode::select:
    case Opcode::extract_element:
    case Opcode::duplicate:
    case Opcode::insert_element:
    case Opcode::float_select:
    case Opcode::authenticate:
        return instruction.size == 64;
    case Opcode::vector_or:
    case Opcode::bit_select:
    case Opcode::zip:
    case Opcode::unzip:
    case Opcode::transpose:
    case Opcode::extract_bytes:
    case Opcode::vector_reverse:
        return true;
    default:
        return false;
    }
}

Value unknown_result(const FrameState& state, const Instruction& instruction, Address pc) {
    Value result = made_at(pc, instruction.d);
    if (may_be_undone(instruction)) {
        for (const Register source : {instruction.n, instruction.m, instruction.a}) {
            result.traces |= state[source].all_traces();
            result.code = state[source].is_from_code() ? Value::Code::label : result.code;
            result.is_loaded |= state[source].is_loaded;
        }
    }
    return result;
}

Value logical_result(const FrameState& state, const Instruction& instruction, Address pc) {
    const Value& first = state[instruction.n];
    const std::optional<std::uint64_t> second = constant_operand(state, instruction);
    const bool is_and = instruction.opcode == Opcode::bit_and;
    if (first.kind == ValueKind::constant && second) {
        const std::uint64_t joined =
            instruction.opcode == Opcode::bit_or ? first.bits() | *second : first.bits() ^ *second;
        return Value::of_constant((is_and ? first.bits() & *second : joined) & low_mask(instruction.size));
    }
    Value result = unknown_result(state, instruction, pc);
    const auto [least, most] = std::minmax({first.low_zero_bits(), operand_alignment(state, instruction)});
    result.alignment = capped_alignment(is_and ? most : least);
    if (is_and && second && first.is_on_stack() && instruction.size == 64 && std::has_single_bit(~*second + 1)) {
        // Rounding down, for a frame that needs more than 16 bytes' alignment.
        const bool is_exact = result.alignment <= first.alignment;

        return is_exact ? plus(first, -static_cast<std::int64_t>(first.bits() & ~*second))
                        : Value{.kind = ValueKind::lowered_sp,
                                .alignment = result.alignment,
                                .base = result.base,
                                .limit = first.least_depth()};
    }
    if (is_and && second) {
        result.number = mixed(first.number, *second & low_mask(32));
        result.limit = static_cast<std::uint32_t>(*second);
    } else if (const Value& source = state[instruction.m]; !is_and && instruction.n == Register::none &&
                                                           instruction.amount == 0 &&
                                                           !instruction.has(trait::inverts)) {
        result.number = source.number;
        result.limit = source.is_on_stack() ? Value::no_limit : source.limit;
    }
    return result;
}

/// The register whose low 64 bits a vector instruction leaves in its result, if any.
Register copied_by(const Instruction& instruction) {
    if (instruction.is_sve() && (instruction.governing != Register::none || instruction.shape == Shape::narrowing)) {
        return Register::none;
    }
    const bool fills_upper_half =
        (instruction.shape == Shape::narrowing && instruction.is_upper) ||
        (instruction.opcode == Opcode::insert_element && instruction.result_element * instruction.size >= 64);
    if (fills_upper_half) {
        return instruction.d;
    }
    const bool moves_element = instruction.opcode == Opcode::duplicate ||
                               instruction.opcode == Opcode::extract_element ||
                               instruction.opcode == Opcode::insert_element;
    const bool is_copy =
        moves_element ? instruction.size == 64 && instruction.source_size == 64 && instruction.element.value_or(0) == 0
                      : instruction.opcode == Opcode::vector_or && instruction.n == instruction.m &&
                            !instruction.immediate && !instruction.has(trait::inverts);
    return is_copy ? instruction.n : Register::none;
}

Comparison comparison_of(const FrameState& state, const Instruction& instruction) {
    using enum Comparison::Kind;
    if (instruction.opcode != Opcode::subtract) {
        return {};
    }
    const Value& left = state[instruction.n];
    const auto size = static_cast<std::uint8_t>(instruction.size);
    if (const auto right = constant_operand(state, instruction)) {
        if (left.kind == ValueKind::constant) {
            return {.kind = known_flags, .constant = flags_of_difference(left.bits(), *right, size)};
        }
        return {with_constant, Register::none, size, left.number, identity_of(left), *right};
    }
    // The loop that probes a large frame page by page ends on such a comparison.
    if (instruction.n == Register::sp && instruction.amount == 0 && instruction.source_size == 64) {
        constexpr std::uint64_t somewhere = std::uint64_t{1} << 40;
        const Value& right = state[instruction.m];
        return left.shares_base(right) ? Comparison{.kind = known_flags,
                                                    .constant = flags_of_difference(somewhere + left.bits(),
                                                                                    somewhere + right.bits(), size)}
                                       : Comparison{of_sp, instruction.m};
    }
    return {};
}

/// The hints sign and authenticate only on a core that has the extension, which is the case that can go wrong.
void apply_signing(FrameState& state, const Signing& signing) {
    const Value pointer = state[signing.pointer];
    const Value& modifier = state[signing.modifier];
    if (signing.action != Signing::Action::sign) {
        if (pointer.kind == ValueKind::signed_link) {
            state.set(signing.pointer, Value::on_entry(Register::lr));
        }
    } else if (pointer.equals(Value::on_entry(Register::lr))) {
        const bool is_known = modifier.is_entry_of(Register::sp) || signing.modifier == Register::none;
        state.set(signing.pointer,
                  is_known ? Value{.kind = ValueKind::signed_link, .base = key_of(signing), .offset = modifier.offset}
                           : Value{.traces = {Register::lr}});
    }
}

/// A second write may undo the first in a way that the model cannot follow, such as by clearing the bit again.
void write_fpcr(FrameState& state, const Value& value) {
    const Value entry = Value::on_entry(Register::fpcr);
    const bool is_certain = value.equals(entry) || value.kind == ValueKind::constant;
    const bool is_first = state[Register::fpcr].equals(entry);
    state.set(Register::fpcr, is_certain ? value : Value{.is_loaded = !is_first || value.is_loaded});
}

} // namespace

std::uint64_t flags_of_difference(std::uint64_t left, std::uint64_t right, unsigned size) {
    const std::uint64_t mask = low_mask(size);
    const std::uint64_t difference = (left - right) & mask;
    const auto sign = [&](std::uint64_t bits) { return bits >> (size - 1) & 1; };
    return sign(difference) << 3 | (difference == 0 ? 4 : 0) | ((left & mask) >= (right & mask) ? 2 : 0) |
           sign((left ^ right) & (left ^ difference));
}

Value plus(Value value, std::int64_t constant) {
    if (constant == 0) {
        return value;
    }
    const auto bits = static_cast<std::uint64_t>(constant);
    if (value.kind == ValueKind::jump_table || value.kind == ValueKind::signed_link) {
        return {.code = value.code, .traces = value.all_traces()};
    }
    value.kind = value.kind == ValueKind::link ? ValueKind::address : value.kind;
    value.offset = static_cast<std::int64_t>(value.bits() + bits);
    value.number = mixed(value.number, ~(bits & low_mask(32)));
    value.limit = value.kind == ValueKind::lowered_sp ? value.limit : Value::no_limit;
    return value;
}

void Evaluator::step(FrameState& state, const Instruction& instruction, Address pc) {
    const bool changes_flags = instruction.sets_all_flags() || (instruction.reads_flags() && !instruction.condition);
    const Comparison comparison = changes_flags ? comparison_of(state, instruction) : state.comparison;
    if (instruction.signing.action != Signing::Action::none) {
        apply_signing(state, instruction.signing);
    } else if (instruction.memory) {
        access_memory(state, instruction, *instruction.memory, pc);
    } else if (instruction.writes_fpcr()) {
        write_fpcr(state, state[instruction.n]);
    } else if (instruction.writes == RegisterSet{instruction.d}) {
        if (instruction.d != Register::none) {
            state.set(instruction.d, result_of(state, instruction, pc));
        }
    } else if (!instruction.is_call()) {
        for (const Register reg : instruction.writes) {
            state.set(reg, made_at(pc, reg));
        }
    }
    const bool is_outdated =
        comparison.kind == Comparison::Kind::of_sp && instruction.writes.intersects({Register::sp, comparison.reg});
    state.comparison = is_outdated ? Comparison{} : comparison;
}

Value Evaluator::result_of(const FrameState& state, const Instruction& instruction, Address pc) {
    if (const auto& sum = instruction.sum) {
        if (sum->source != Register::pc) {
            const Value result = plus(state[sum->source], sum->constant);
            return sum->constant != 0 && result.is_address() ? placed(result) : result;
        }
        const Value address = Value::of_address(pc.moved(sum->constant));
        return instruction.has(trait::rounds) ? address : placed(address);
    }
    Value result = unknown_result(state, instruction, pc);
    switch (instruction.opcode) {
    case Opcode::move_constant:
        return Value::of_constant(instruction.immediate.value_or(0));
    case Opcode::insert_constant:
        if (const Value& old = state[instruction.d]; old.kind == ValueKind::constant) {
            const std::uint64_t kept = old.bits() & ~(low_mask(16) << instruction.amount) & low_mask(instruction.size);
            return Value::of_constant(kept | instruction.immediate.value_or(0));
        }
        return result;
    case Opcode::add:
    case Opcode::subtract:
        return sum_of(state, instruction, pc);
    case Opcode::bit_and:
    case Opcode::bit_or:
    case Opcode::bit_xor:
        return logical_result(state, instruction, pc);
    case Opcode::move_field:
        return field_of(state, instruction, pc);
    case Opcode::multiply:
        result.alignment =
            capped_alignment(std::min(state[instruction.n].low_zero_bits() + state[instruction.m].low_zero_bits(),
                                      state[instruction.a].low_zero_bits()));
        return result;
    case Opcode::select:
        return instruction.size == 64 && !instruction.has(trait::inverts | trait::increments)
                   ? either(state[instruction.n], state[instruction.m], result.base)
                   : result;
    case Opcode::read_system_register:
        return instruction.system_register == SystemRegister::fpcr ? state[Register::fpcr] : result;
    default:
        break;
    }
    if (const Register source = copied_by(instruction); source != Register::none) {
        Value copy = state[source];
        copy.traces |= source == instruction.d ? result.traces : RegisterSet{};
        return copy;
    }
    return result;
}

Value Evaluator::sum_of(const FrameState& state, const Instruction& instruction, Address pc) {
    const bool is_subtracted = instruction.opcode == Opcode::subtract;
    const Value& first = state[instruction.n];
    Value result = unknown_result(state, instruction, pc);
    result.alignment = capped_alignment(std::min(first.low_zero_bits(), operand_alignment(state, instruction)));
    if (const auto constant = constant_operand(state, instruction)) {
        const Value moved = plus(first, static_cast<std::int64_t>(is_subtracted ? 0 - *constant : *constant));
        if (instruction.size == 64) {
            return moved.is_address() ? placed(moved) : moved;
        }
        result.number = moved.number;
        return moved.kind == ValueKind::constant ? Value::of_constant(moved.bits() & low_mask(32)) : result;
    }
    const bool is_whole = instruction.size == 64 && instruction.shift == Shift::left;
    return is_whole ? sum_of_registers(state, instruction, pc).value_or(result) : result;
}

std::optional<Value> Evaluator::sum_of_registers(const FrameState& state, const Instruction& instruction, Address pc) {
    const bool is_subtracted = instruction.opcode == Opcode::subtract;
    const Value& first = state[instruction.n];
    const Value& second = state[instruction.m];
    const unsigned sign_bits = instruction.is_signed ? instruction.source_size : 0;
    if (first.is_address()) {
        return indexed(state, first.address(), second, instruction.amount, sign_bits, is_subtracted);
    }
    const bool is_plain = instruction.amount == 0 && instruction.source_size == 64;
    if (is_plain && !is_subtracted && first.kind == ValueKind::constant) {
        return second.is_address() ? placed(plus(second, first.offset)) : plus(second, first.offset);
    }
    if (is_plain && !is_subtracted && second.is_address()) {
        return indexed(state, second.address(), first, 0, 0, false);
    }
    if (is_plain && is_subtracted && first.shares_base(second) && first.is_on_stack() && !first.is_loaded &&
        !second.is_loaded) {
        return Value::of_constant(first.bits() - second.bits());
    }
    if (first.is_on_stack()) {
        Value amount = is_plain ? second : Value{.base = mixed(second.base, second.bits() << 8 | instruction.amount)};
        amount.alignment = is_plain ? amount.alignment : capped_alignment(operand_alignment(state, instruction));
        return moved_sp(first, amount, is_subtracted, pc);
    }
    return std::nullopt;
}

std::optional<Value> Evaluator::moved_sp(const Value& from, const Value& amount, bool is_subtracted, Address pc) {
    if (!is_subtracted) {
        const auto lowering = from.kind == ValueKind::lowered_sp ? lowerings_.find(from.base) : lowerings_.end();
        const bool undoes = lowering != lowerings_.end() && lowering->second.amount.equals(amount);
        return undoes ? std::optional(plus(lowering->second.from, from.offset)) : std::nullopt;
    }
    if (amount.is_on_stack()) {
        return std::nullopt; // The distance between two places on the stack.
    }
    // The amount is part of the name, so that a name always stands for one lowering.
    const std::uint32_t name = mixed(mixed(pc.value, mixed(from.base, from.bits())), mixed(amount.base, amount.bits()));
    lowerings_[name] = {from, amount};

    return Value{.kind = ValueKind::lowered_sp,
                 .alignment = capped_alignment(std::min(from.low_zero_bits(), amount.low_zero_bits())),
                 .base = name,
                 .limit = from.least_depth()};
}

Value Evaluator::field_of(const FrameState& state, const Instruction& instruction, Address pc) {
    const Value& source = state[instruction.n];
    const auto [from, to, width] = instruction.field;
    Value result = unknown_result(state, instruction, pc);
    if (instruction.has(trait::merges)) {
        return result;
    }
    if (source.kind == ValueKind::constant) {
        return Value::of_constant(extended(source.bits() >> from, width, instruction.is_signed) << to &
                                  low_mask(instruction.size));
    }
    if (source.kind == ValueKind::jump_table && from == 0) {
        if (JumpTable table = table_of(source); !table.origin && table.shift == 0 && width >= 8 * table.entry_size) {
            table.is_signed |= instruction.is_signed && width == 8 * table.entry_size;
            table.shift = to;
            return as_value(table);
        }
    }
    result.alignment = capped_alignment(to + std::max(source.low_zero_bits(), unsigned{from}) - from);
    if (from == 0 && to == 0) {
        result.number = width >= 32 ? source.number : mixed(source.number, low_mask(width));
    }
    const std::uint64_t most = limit_of(state, source);
    const std::uint64_t field = std::min(most == Value::no_limit ? ~std::uint64_t{0} : most >> from, low_mask(width));
    if (field < Value::no_limit && to < 32 && from + width <= 32 + (most != Value::no_limit ? 32 : 0) &&
        (!instruction.is_signed || field < low_mask(width))) {
        result.limit = static_cast<std::uint32_t>(std::min<std::uint64_t>(field << to, Value::no_limit));
    }
    return result;
}

std::optional<Value> Evaluator::indexed(const FrameState& state, Address origin, const Value& index, unsigned shift,
                                        unsigned sign_bits, bool is_subtracted) {
    if (index.kind == ValueKind::jump_table) {
        JumpTable table = table_of(index);
        if (table.origin || !table.start) {
            return std::nullopt;
        }
        table.is_signed |= sign_bits == 8U * table.entry_size;
        table.origin = origin;
        table.shift = static_cast<std::uint8_t>((table.shift + shift) % 64);
        table.is_subtracted = is_subtracted;
        return as_value(table);
    }
    return element_of(state, origin, index, shift, is_subtracted);
}

std::optional<Value> Evaluator::element_of(const FrameState& state, Address origin, const Value& index, unsigned shift,
                                           bool is_subtracted) {
    if (index.is_address() || index.is_on_stack()) {
        return std::nullopt;
    }
    const std::uint32_t most = limit_of(state, index);
    const unsigned low_zeros = std::min(index.low_zero_bits(), 12U);
    return as_value({.step = 1U << std::min(shift + low_zeros, 20U),
                     .count = most == Value::no_limit ? 0 : (most >> low_zeros) + 1,
                     .origin = origin,
                     .is_subtracted = is_subtracted});
}

Value Evaluator::as_value(const JumpTable& table) {
    const auto [known, is_new] = table_numbers_.try_emplace(table, tables_.size());
    if (is_new) {
        tables_.push_back(&known->first);
    }
    const Region* region = view_->region_at(table.origin);
    const bool leads_to_code = (region != nullptr && region->is_code) || (table.start && table.origin);
    const bool is_small_entry =
        table.start && !table.origin && table.shift == 0 && table.entry_size < 4 && !table.is_signed;
    return {.kind = ValueKind::jump_table,
            .code = leads_to_code ? Value::Code::label : Value::Code::none,
            .base = known->second,
            .number = mixed(known->second, 0),
            .limit = is_small_entry ? (1U << 8 * table.entry_size) - 1 : Value::no_limit};
}

Value Evaluator::placed(Value address) const {
    const Region* region = view_->region_at(address.address());
    address.code = Value::Code::none;
    if (region != nullptr && region->is_code) {
        address.code = routines_->is_declared_entry(address.address()) ? Value::Code::routine : Value::Code::label;
    }
    address.number = 0;
    return address;
}

std::optional<bool> Evaluator::decide(const FrameState& state, const Instruction& branch) {
    if (branch.condition) {
        constexpr unsigned always = 14;
        const bool is_known = state.comparison.kind == Comparison::Kind::known_flags || *branch.condition >= always;
        return is_known
                   ? std::optional(condition_holds(*branch.condition, static_cast<unsigned>(state.comparison.constant)))
                   : std::nullopt;
    }
    const Value& value = state[branch.n];
    if (value.kind != ValueKind::constant) {
        return std::nullopt;
    }
    const std::uint64_t tested =
        branch.opcode == Opcode::branch_on_bit ? std::uint64_t{1} << branch.amount : low_mask(branch.size);
    return ((value.bits() & tested) == 0) != branch.has(trait::inverts);
}

void Evaluator::assume(FrameState& state, const Instruction& branch, bool is_taken) {
    constexpr unsigned equal = 0;
    constexpr unsigned lower = 3;
    constexpr unsigned lower_or_same = 9;
    if (!branch.condition) {
        return;
    }
    const Comparison& comparison = state.comparison;
    const unsigned holding = *branch.condition ^ (is_taken ? 0U : 1U);
    if (comparison.kind == Comparison::Kind::of_sp && holding == equal && state[comparison.reg].is_on_stack()) {
        state.set(Register::sp, state[comparison.reg]);
    }
    const std::uint64_t most = comparison.constant - (holding == lower ? 1 : 0);
    if (comparison.kind != Comparison::Kind::with_constant || (holding != lower && holding != lower_or_same) ||
        most >= Value::no_limit || comparison.number == 0) {
        return;
    }
    state.bounded_number = comparison.number;
    state.bound = static_cast<std::uint32_t>(most);
    for (const Register reg : RegisterSet::span(Register::x0, Register::lr)) {
        if (Value value = state[reg]; value.number == comparison.number && !value.is_on_stack()) {
            value.limit = std::min(value.limit, state.bound);
            state.set(reg, value);
        }
    }
}

} // namespace abide
