// Floating-point arithmetic and comparisons.
#include "emulator/engine/translator/float_writer.hpp"

#include <cmath>

namespace abide::x64 {

using namespace Xbyak::util;

namespace {

bool is_floating_translated(const Instruction& in, Habits habits) {
    if (in.size == 16 || in.source_size == 16) {
        return !habits.alters_half_precision && FloatWriter::translates_halves(in);
    }
    switch (in.opcode) {
    case Opcode::reciprocal_estimate:
    case Opcode::reciprocal_root_estimate:
        return in.size == 32;
    case Opcode::float_multiply_extended:
    case Opcode::round_into_range:
    case Opcode::reciprocal_exponent:
    case Opcode::complex_multiply:
    case Opcode::complex_add:
        return false;
    default:
        return in.rounding != Rounding::to_odd;
    }
}

} // namespace

void FloatWriter::write() {
    switch (in_.opcode) {
    case Opcode::float_absolute:
    case Opcode::float_negate:
        size_ = in_.size;
        change_sign(in_.opcode == Opcode::float_absolute, as_.use_vector(in_.n, xmm0));
        break;
    case Opcode::float_select:
        select();
        break;
    case Opcode::float_compare:
        return compare();
    case Opcode::float_to_integer:
    case Opcode::convert_for_javascript:
        writer_.clobber_flags();
        return to_integer();
    default:
        writer_.clobber_flags();
        in_.size == 16 ? compute_halves() : compute();
    }
    // It is the rounded result whose sign changes.
    if (in_.opcode == Opcode::float_absolute_difference ||
        (in_.opcode == Opcode::float_multiply && in_.has(trait::negates))) {
        size_ = in_.size;
        change_sign(!in_.has(trait::negates), xmm0);
    }
    lanes_.store_result(in_, xmm0);
}

void FloatWriter::change_sign(bool clears, const Xmm& from) {
    clears ? magnitude(xmm0, from) : as_.vpxor(xmm0, from, as_.repeated(sign_bit(), size_));
}

void FloatWriter::select() {
    as_.vmovdqa(xmm0, as_.use_vector(in_.n, xmm0));
    if (const unsigned condition = in_.condition.value_or(0); condition < 14) {
        const Jump holds = as_.jump(writer_.condition(condition));
        as_.vmovdqa(xmm0, as_.use_vector(in_.m, xmm0));
        as_.land(holds);
    }
}

void FloatWriter::compare() {
    std::optional<Jump> fails;
    if (const unsigned condition = in_.condition.value_or(14); condition < 14) {
        writer_.preserve_flags();
        Jump back;
        const std::uint8_t* other_flags = as_.cold([&] {
            writer_.store_flags(in_.other_flags);
            back = as_.jump();
        });
        as_.jump(!writer_.condition(condition), other_flags);
        fails = back;
    }
    writer_.clobber_flags();
    const Xmm left = first();
    const Xmm right = second();
    if (in_.has(trait::signals)) {
        is_double() ? as_.vcomisd(left, right) : as_.vcomiss(left, right);
    } else {
        is_double() ? as_.vucomisd(left, right) : as_.vucomiss(left, right);
    }
    as_.lahf();
    as_.movzx(eax, ah);
    as_.and_(eax, 0x41);
    as_.lea(rcx, as_.at(writer_.context.flags_of_comparison, 0));
    as_.movzx(eax, word[rcx + rax * 2]);
    as_.mov(as_.at(writer_.context.flags), ax);
    if (fails) {
        as_.land(*fails);
    }
}

void FloatWriter::extreme(const Xmm& left, const Xmm& right) {
    const bool is_maximum = in_.opcode == Opcode::float_maximum;
    step_if(Predicate::unordered, left, right);
    apply(is_maximum ? Operation::maximum : Operation::minimum, xmm4, left, right);
    apply(is_maximum ? Operation::maximum : Operation::minimum, xmm0, right, left);
    is_maximum ? as_.vpand(xmm0, xmm0, xmm4) : as_.vpor(xmm0, xmm0, xmm4);
}

void FloatWriter::multiply_add(const Xmm& left, const Xmm& right) {
    as_.vmovdqa(xmm0, prepared(as_.use_vector(in_.a, xmm0), xmm0));
    add_product(left, right, in_.has(trait::inverts), in_.has(trait::negates));
}

void FloatWriter::newton_step(const Xmm& left, const Xmm& right) {
    const bool is_for_root = in_.opcode == Opcode::reciprocal_root_step;
    for (const Xmm& operand : {left, right}) {
        step_unless_below(operand, std::ldexp(1, is_double() ? 500 : 60));
    }
    as_.vmovdqa(xmm0, number(is_for_root ? 3 : 2));
    add_product(left, right, false, true);
    if (is_for_root) {
        apply(Operation::multiply, xmm0, xmm0, number(0.5));
    }
}

void FloatWriter::add_product(const Xmm& left, const Xmm& right, bool negates_addend, bool negates_product) {
    Code start = as_.here();
    if (is_scalar_) {
        is_double() ? as_.vfmadd231sd(xmm0, left, right) : as_.vfmadd231ss(xmm0, left, right);
    } else {
        is_double() ? as_.vfmadd231pd(xmm0, left, right) : as_.vfmadd231ps(xmm0, left, right);
    }
    // Two bits of the opcode negate the addend and the product.
    start[3] |= static_cast<std::uint8_t>((negates_addend ? 2 : 0) | (negates_product ? 4 : 0));
    check_rounded_result();
}

void FloatWriter::compare_into_lanes(Xmm left, Xmm right) {
    if (in_.has(trait::by_magnitude)) {
        magnitude(xmm1, std::exchange(left, xmm1));
        magnitude(xmm2, std::exchange(right, xmm2));
    }
    const Predicate ordering =
        in_.has(trait::or_equal) ? Predicate::signalling_at_least : Predicate::signalling_greater;
    compare_lanes(in_.opcode == Opcode::float_equal ? Predicate::equal : ordering, xmm0, left, right);
}

void FloatWriter::binary(const Xmm& left, const Xmm& right) {
    switch (in_.opcode) {
    case Opcode::float_maximum:
    case Opcode::float_minimum:
        return extreme(left, right);
    case Opcode::float_multiply_add:
        return multiply_add(left, right);
    case Opcode::reciprocal_step:
    case Opcode::reciprocal_root_step:
        return newton_step(left, right);
    case Opcode::float_equal:
    case Opcode::float_greater:
        return compare_into_lanes(left, right);
    case Opcode::float_multiply:
    case Opcode::float_divide:
        apply(in_.opcode == Opcode::float_divide ? Operation::divide : Operation::multiply, xmm0, left, right);
        check_rounded_result();
        break;
    default:
        apply(in_.opcode == Opcode::float_add ? Operation::add : Operation::subtract, xmm0, left, right);
        step_if(Predicate::unordered, xmm0, xmm0);
    }
}

void FloatWriter::combine_pairs(const Xmm& left, const Xmm& right) {
    lanes_.unzip(size_, in_.lanes, false, xmm3, left, right);
    lanes_.unzip(size_, in_.lanes, true, xmm2, left, right);
    const Xmm evens = prepared(xmm3, xmm3);
    binary(evens, prepared(xmm2, xmm2));
}

void FloatWriter::compute() {
    if (in_.opcode == Opcode::integer_to_float) {
        from_integer();
    } else if (in_.opcode == Opcode::change_precision) {
        change_precision();
    } else if (in_.opcode == Opcode::square_root) {
        const Xmm value = first();
        apply(Operation::square_root, xmm0, value, value);
        step_if(Predicate::unordered, xmm0, xmm0);
    } else if (in_.opcode == Opcode::float_round) {
        const Xmm value = first();
        step_unless_below(value, std::numeric_limits<double>::infinity());
        round(value, in_.has(trait::signals));
    } else if (in_.shape == Shape::pairwise) {
        const Xmm left = as_.use_vector(in_.n, xmm1);
        combine_pairs(left, as_.use_vector(in_.m, xmm2));
    } else if (in_.shape == Shape::across_lanes) {
        as_.vmovdqa(xmm0, as_.use_vector(in_.n, xmm0));
        for (unsigned left = in_.lanes; left > 1; left /= 2) {
            combine_pairs(xmm0, xmm0);
        }
    } else {
        const Xmm left = first();
        binary(left, second());
    }
}

bool write_floating(InstructionWriter& writer, const Instruction& in) {
    if (!is_floating_translated(in, writer.habits)) {
        return false;
    }
    if (in.opcode == Opcode::reciprocal_estimate || in.opcode == Opcode::reciprocal_root_estimate) {
        write_estimate(writer, in);
    } else {
        FloatWriter(writer, in).write();
    }
    return true;
}

} // namespace abide::x64
