#include "abi_checks/inline/worst_case.hpp"

#include <algorithm>

namespace abide {
namespace {

/// Of all values, ones let the most undefined bits through a product.
class AllOnes final : public Operands {
public:
    explicit AllOnes(const WorstCase& undefined) : undefined_(&undefined) {}

    [[nodiscard]] Bits undefined(Register reg) const override { return undefined_->of(reg); }
    [[nodiscard]] Bits value(Register /*reg*/) const override { return ~Bits{0}; }

private:
    const WorstCase* undefined_;
};

/// The bits of all three operands together, as if no value could settle any.
Bits merged_operands(const Transfer& transfer, const Operands& operands) {
    return evaluate({.terms = transfer.terms, .carry_lane = transfer.carry_lane}, operands).result;
}

/// Whether `evaluate` looks at no value of a register for the result, or finds the worst in ones.
bool is_worst_with_ones(const Transfer& transfer) {
    switch (transfer.combine) {
    case Combine::merge:
        return true;
    case Combine::bit_and:
    case Combine::bit_or:
        return std::ranges::all_of(transfer.terms, [](const Term& term) { return term.operand == 0; });
    case Combine::product:
        return !transfer.inverts_second;
    default:
        return false;
    }
}

/// Whether an undefined bit of an operand stays in its place, but for carries.
bool keeps_places(Combine combine) {
    return combine == Combine::bit_and || combine == Combine::bit_or || combine == Combine::bit_select ||
           combine == Combine::select || combine == Combine::least || combine == Combine::greatest;
}

} // namespace

void WorstCase::set(Register reg, Bits bits) {
    if (const Register member = set_member(reg); member < Register::fpcr) {
        bits_.at(index_of(member)) = bits;
        bits != 0 ? registers_.add(member) : registers_.remove(member);
    }
}

void WorstCase::define(RegisterSet registers) {
    for (const Register reg : registers& registers_) {
        set(reg, 0);
    }
}

bool WorstCase::join(const WorstCase& other) {
    bool has_grown = false;
    for (const Register reg : other.registers_) {
        has_grown = has_grown || (other.of(reg) & ~of(reg)) != 0;
        set(reg, of(reg) | other.of(reg));
    }
    return has_grown;
}

Outcome worst_outcome(const Transfer& transfer, const WorstCase& undefined) {
    const AllOnes operands(undefined);
    if (transfer.combine == Combine::merge && transfer.flags == FlagEffect::none) {
        const Outcome exact = evaluate(transfer, operands);
        return {exact.result, exact.flags};
    }
    const Bits merged = merged_operands(transfer, operands);
    bool is_choice_open = transfer.condition && undefined.of(Register::nzcv) != 0;
    for (unsigned index = 0; index < transfer.table_size; ++index) {
        is_choice_open = is_choice_open || undefined.of(v_register(index_of(transfer.table) + index)) != 0;
    }
    if (merged == 0 && !is_choice_open) {
        return {};
    }
    const Bits flags = transfer.writes_flags() ? all_flags : 0;
    const Bits all = transfer.result == Register::nzcv ? 0 : low_bits(transfer.width);
    if (is_worst_with_ones(transfer)) {
        return {evaluate(transfer, operands).result, flags};
    }
    return {keeps_places(transfer.combine) && !is_choice_open ? merged & all : all, flags};
}

} // namespace abide
