// Floating point.
//
// For ordinary numbers the host gives the same results and exceptions as Arm, in every rounding mode. The two differ
// in:
//
// | Case                                 | Difference                                                 |
// |--------------------------------------|------------------------------------------------------------|
// | A NaN                                | Which one comes out                                        |
// | A result of the smallest normal size | Arm detects underflow before rounding, and the host after  |
// | A conversion that overflows          | Arm saturates                                              |
// | Flushing to zero                     | Which exceptions are raised                                |
//
// Each of those is tested for, and Unicorn then executes the instruction. The exceptions that the host has raised by
// then are among those that Arm raises. A lane that the instruction does not use must raise none.
//
// Half precision is worked out in single, four lanes at a time. That has bits enough for the second rounding to do no
// harm, except after a multiply-add.
#include "emulator/engine/translator/instruction_writer.hpp"
#include "emulator/engine/translator/lanes.hpp"

#include <bit>
#include <cmath>

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

/// The predicates of `cmpps`.
enum class Predicate : std::uint8_t {
    equal = 0x00,
    unordered = 0x03,
    equal_or_unordered = 0x08,
    signalling_at_least = 0x0d,
    signalling_greater = 0x0e,
    not_less = 0x15,
};

/// The ends of the host's opcodes for arithmetic. A prefix chooses the size, and scalar or vector.
enum class Operation : std::uint8_t {
    square_root = 0x51,
    add = 0x58,
    multiply = 0x59,
    subtract = 0x5c,
    minimum = 0x5d,
    divide = 0x5e,
    maximum = 0x5f,
};

bool is_half_precision_translated(const Instruction& in) {
    constexpr std::array translated{
        Opcode::float_add,      Opcode::float_subtract,     Opcode::float_multiply,
        Opcode::float_divide,   Opcode::float_multiply_add, Opcode::float_absolute_difference,
        Opcode::float_maximum,  Opcode::float_minimum,      Opcode::square_root,
        Opcode::float_absolute, Opcode::float_negate,       Opcode::float_compare,
        Opcode::float_select};
    if (in.opcode == Opcode::change_precision) {
        return std::max(in.size, in.source_size) == 32;
    }
    return in.shape == Shape::same && std::ranges::count(translated, in.opcode) != 0;
}

bool is_floating_translated(const Instruction& in, Habits habits) {
    if (in.size == 16 || in.source_size == 16) {
        return !habits.alters_half_precision && is_half_precision_translated(in);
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

/// The sources are in xmm1-xmm3 unless they are pinned. The result is made in xmm0.
class FloatWriter {
public:
    FloatWriter(InstructionWriter& writer, const Instruction& instruction)
        : writer_(writer), as_(writer.as), lanes_(writer.as), in_(instruction),
          size_(std::max(in_.opcode == Opcode::integer_to_float ? in_.size : in_.source_size, 32U)),
          takes_upper_half_(in_.is_upper), is_scalar_(in_.lanes == 1) {}

    void write() {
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

private:
    [[nodiscard]] bool is_double() const { return size_ == 64; }
    [[nodiscard]] std::uint64_t sign_bit() const { return std::uint64_t{1} << (size_ - 1); }
    MemoryOperand number(double value) {
        return as_.repeated(is_double() ? std::bit_cast<std::uint64_t>(value)
                                        : std::bit_cast<std::uint32_t>(static_cast<float>(value)),
                            size_);
    }

    /// Xbyak has a function for each operation and form. All are encoded like the addition, but for the opcode.
    void apply(Operation operation, const Xmm& to, const Xmm& left, const Xbyak::Operand& right) {
        Code start = as_.here();
        if (operation == Operation::square_root && !is_scalar_) {
            is_double() ? as_.vsqrtpd(to, right) : as_.vsqrtps(to, right);
        } else if (is_scalar_) {
            is_double() ? as_.vaddsd(to, left, right) : as_.vaddss(to, left, right);
        } else {
            is_double() ? as_.vaddpd(to, left, right) : as_.vaddps(to, left, right);
        }
        constexpr std::uint8_t short_prefix = 0xc5;
        start[start[0] == short_prefix ? 2 : 3] = static_cast<std::uint8_t>(operation);
    }

    void compare_lanes(Predicate predicate, const Xmm& to, const Xmm& left, const Xbyak::Operand& right) {
        const auto code = static_cast<std::uint8_t>(predicate);
        if (is_scalar_) {
            is_double() ? as_.vcmpsd(to, left, right, code) : as_.vcmpss(to, left, right, code);
        } else {
            is_double() ? as_.vcmppd(to, left, right, code) : as_.vcmpps(to, left, right, code);
        }
    }

    void step_if_any(const Xmm& lanes) {
        is_scalar_ ? as_.vptest(lanes, as_.constant({sign_bit(), 0}))
                   : as_.vptest(lanes, as_.repeated(sign_bit(), size_));
        writer_.step_if(If::not_equal);
    }

    void step_if(Predicate predicate, const Xmm& left, const Xbyak::Operand& right) {
        if (is_scalar_ && predicate != Predicate::not_less) {
            is_double() ? as_.vucomisd(left, right) : as_.vucomiss(left, right);
            return writer_.step_if(predicate == Predicate::unordered ? If::unordered : If::equal);
        }
        compare_lanes(predicate, xmm5, left, right);
        step_if_any(xmm5);
    }

    void magnitude(const Xmm& to, const Xmm& from) { as_.vpand(to, from, as_.repeated(sign_bit() - 1, size_)); }

    void check_rounded_result() {
        magnitude(xmm4, xmm0);
        step_if(Predicate::equal_or_unordered, xmm4,
                number(is_double() ? std::numeric_limits<double>::min() : double{std::numeric_limits<float>::min()}));
    }

    /// If no operand is this small, but for zero, then no result is subnormal either.
    void check_for_flushing(const Xmm& operand, bool is_divisor) {
        const bool narrows = in_.size < in_.source_size && in_.opcode == Opcode::change_precision;
        const int exponent = is_double() && !narrows ? 450 : 40;
        if (is_divisor) {
            magnitude(xmm4, operand);
            lanes_.greater(size_, true, xmm5, xmm4, number(std::ldexp(1, exponent)));
            step_if_any(xmm5);
        }
        step_if_tiny(operand, -exponent);
    }

    /// If a lane is not zero, and is below that power of two.
    void step_if_tiny(const Xmm& value, int exponent) {
        magnitude(xmm4, value);
        as_.vmovdqa(xmm5, number(std::ldexp(1, exponent)));
        lanes_.greater(size_, true, xmm5, xmm5, xmm4);
        lanes_.equal(size_, xmm4, xmm4, number(0));
        as_.vpandn(xmm5, xmm4, xmm5);
        step_if_any(xmm5);
    }

    /// Two singles are repeated in the upper half, where they raise no other exceptions.
    Xmm prepared(Xmm value, const Xmm& scratch, bool is_divisor = false) {
        if (in_.source_size == 16) {
            lanes_.permute(16, scratch, {&value, 1},
                           [&](unsigned lane) { return is_scalar_ ? 0 : lane % 4 + (takes_upper_half_ ? 4 : 0); });
            as_.vcvtph2ps(scratch, scratch);
            value = scratch;
        } else if (!is_scalar_ && size_ * in_.lanes == 64) {
            takes_upper_half_ ? as_.vpunpckhqdq(scratch, value, value) : as_.vmovddup(scratch, value);
            value = scratch;
        }
        if (writer_.habits.flushes_to_zero) {
            check_for_flushing(value, is_divisor);
        }
        return value;
    }
    Xmm first() { return prepared(as_.use_vector(in_.n, xmm1), xmm1); }
    Xmm second() {
        return prepared(lanes_.use_last_source(in_, in_.source_size, xmm2), xmm2, in_.opcode == Opcode::float_divide);
    }

    void change_sign(bool clears, const Xmm& from) {
        clears ? magnitude(xmm0, from) : as_.vpxor(xmm0, from, as_.repeated(sign_bit(), size_));
    }

    void select() {
        as_.vmovdqa(xmm0, as_.use_vector(in_.n, xmm0));
        if (const unsigned condition = in_.condition.value_or(0); condition < 14) {
            const Jump holds = as_.jump(writer_.condition(condition));
            as_.vmovdqa(xmm0, as_.use_vector(in_.m, xmm0));
            as_.land(holds);
        }
    }

    void compare() {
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

    /// For zeros of both signs the host gives its second operand, so both orders are combined.
    void extreme(const Xmm& left, const Xmm& right) {
        const bool is_maximum = in_.opcode == Opcode::float_maximum;
        step_if(Predicate::unordered, left, right);
        apply(is_maximum ? Operation::maximum : Operation::minimum, xmm4, left, right);
        apply(is_maximum ? Operation::maximum : Operation::minimum, xmm0, right, left);
        is_maximum ? as_.vpand(xmm0, xmm0, xmm4) : as_.vpor(xmm0, xmm0, xmm4);
    }

    void multiply_add(const Xmm& left, const Xmm& right) {
        as_.vmovdqa(xmm0, prepared(as_.use_vector(in_.a, xmm0), xmm0));
        add_product(left, right, in_.has(trait::inverts), in_.has(trait::negates));
    }

    /// 2 - n * m, or half of 3 - n * m. Nothing overflows on the way if the operands are not huge.
    void newton_step(const Xmm& left, const Xmm& right) {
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

    void add_product(const Xmm& left, const Xmm& right, bool negates_addend, bool negates_product) {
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

    void compare_into_lanes(Xmm left, Xmm right) {
        if (in_.has(trait::by_magnitude)) {
            magnitude(xmm1, std::exchange(left, xmm1));
            magnitude(xmm2, std::exchange(right, xmm2));
        }
        const Predicate ordering =
            in_.has(trait::or_equal) ? Predicate::signalling_at_least : Predicate::signalling_greater;
        compare_lanes(in_.opcode == Opcode::float_equal ? Predicate::equal : ordering, xmm0, left, right);
    }

    void binary(const Xmm& left, const Xmm& right) {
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

    void combine_pairs(const Xmm& left, const Xmm& right) {
        lanes_.unzip(size_, in_.lanes, false, xmm3, left, right);
        lanes_.unzip(size_, in_.lanes, true, xmm2, left, right);
        const Xmm evens = prepared(xmm3, xmm3);
        binary(evens, prepared(xmm2, xmm2));
    }

    void round_with(unsigned mode, const Xmm& to, const Xmm& from) {
        const auto code = static_cast<std::uint8_t>(mode);
        if (is_scalar_) {
            is_double() ? as_.vroundsd(to, from, from, code) : as_.vroundss(to, from, from, code);
        } else {
            is_double() ? as_.vroundpd(to, from, code) : as_.vroundps(to, from, code);
        }
    }

    /// To an integral number, in xmm0. The host cannot round a tie away from zero, so that is done in exact steps.
    void round(const Xmm& value, bool signals_inexact) {
        constexpr unsigned quietly = 8;
        constexpr unsigned to_zero = 3;
        constexpr std::array<unsigned, 7> host_modes{0, 2, 1, to_zero, to_zero, 0, 4};
        round_with(host_modes.at(static_cast<std::size_t>(in_.rounding)) | (signals_inexact ? 0 : quietly), xmm0,
                   value);
        if (in_.rounding == Rounding::nearest_away) {
            apply(Operation::subtract, xmm4, value, xmm0);
            apply(Operation::add, xmm4, xmm4, xmm4);
            round_with(to_zero | quietly, xmm4, xmm4);
            apply(Operation::add, xmm0, xmm0, xmm4);
            magnitude(xmm0, xmm0);
            as_.vpand(xmm4, value, as_.repeated(sign_bit(), size_));
            as_.vpor(xmm0, xmm0, xmm4);
        }
    }

    void step_unless_below(const Xmm& value, double limit) {
        magnitude(xmm4, value);
        step_if(Predicate::not_less, xmm4, number(limit));
    }

    void to_integer() {
        Xmm value = first();
        const auto scale = static_cast<int>(in_.amount);
        const bool has_32_unsigned_bits = !in_.is_signed && in_.size == 32 && is_scalar_;
        step_unless_below(
            value, std::ldexp(std::ldexp(1, has_32_unsigned_bits ? 32 : static_cast<int>(in_.size) - 1) - 1, -scale));
        if (!in_.is_signed) {
            step_if_any(value);
        }
        if (scale != 0) {
            apply(Operation::multiply, xmm1, std::exchange(value, xmm1), number(std::ldexp(1, scale)));
        }
        if (in_.rounding != Rounding::to_zero) {
            round(std::exchange(value, xmm0), true);
        }
        if (!is_scalar_ && !is_double()) {
            as_.vcvttps2dq(xmm0, value);
            return lanes_.store_result(in_, xmm0);
        }
        is_double() ? as_.vcvttsd2si(rax, value) : as_.vcvttss2si(rax, value);
        if (!is_vector(in_.d)) {
            return store_integer(value);
        }
        if (!is_scalar_) {
            as_.vpunpckhqdq(xmm4, value, value);
            as_.vcvttsd2si(rcx, xmm4);
        }
        as_.vmovq(xmm0, rax);
        as_.vpinsrq(xmm0, xmm0, rcx, 1);
        lanes_.store_result(in_, xmm0);
    }

    /// From rax. `fjcvtzs` sets Z if the integer is the very same number.
    void store_integer(const Xmm& value) {
        const bool sets_flags = in_.has(trait::sets_flags);
        if (sets_flags) {
            as_.vcvtsi2sd(xmm4, value, rax);
            as_.vpcmpeqq(xmm4, xmm4, value);
            as_.vmovd(edx, xmm4);
            as_.and_(edx, host_flags_of(0b0100) ^ host_flags_of(0));
            as_.or_(edx, host_flags_of(0));
            as_.mov(as_.at(writer_.context.flags), dx);
        }
        if (in_.size == 32) {
            as_.mov(eax, eax);
        }
        as_.store(in_.d, rax);
    }

    /// Converts rax. The host takes only signed integers, so a larger one is halved, keeping its last bit for the
    /// rounding.
    void from_rax(const Xmm& to) {
        const auto convert = [&](const Reg32e& from) {
            is_double() ? as_.vcvtsi2sd(to, to, from) : as_.vcvtsi2ss(to, to, from);
        };
        as_.vpxor(to, to, to);
        if (in_.is_signed || in_.source_size == 32) {
            return convert(sized(rax, in_.is_signed ? in_.source_size : 64));
        }
        as_.mov(ecx, eax);
        as_.and_(ecx, 1);
        as_.mov(rdx, rax);
        as_.shr(rdx, 1);
        as_.or_(rcx, rdx);
        as_.test(rax, rax);
        as_.cmovns(rcx, rax);
        convert(rcx);
        as_.vmovq(xmm5, rax);
        as_.vpsrad(xmm5, xmm5, 31);
        as_.vpshufd(xmm5, xmm5, 0b0101);
        is_double() ? as_.vaddsd(xmm4, to, to) : as_.vaddss(xmm4, to, to);
        as_.vpblendvb(to, to, xmm4, xmm5);
    }

    void from_integer() {
        if (!is_scalar_ && !is_double()) {
            lanes_.keep_low(size_ * in_.lanes, xmm1, as_.use_vector(in_.n, xmm1));
            if (!in_.is_signed) {
                step_if_any(xmm1);
            }
            as_.vcvtdq2ps(xmm0, xmm1);
        } else {
            as_.load(sized(rax, in_.source_size), in_.n);
            from_rax(xmm0);
        }
        if (!is_scalar_ && is_double()) {
            as_.vpextrq(rax, as_.use_vector(in_.n, xmm1), 1);
            from_rax(xmm1);
            as_.vpunpcklqdq(xmm0, xmm0, xmm1);
        }
        if (in_.amount != 0) {
            apply(Operation::multiply, xmm0, xmm0, number(std::ldexp(1, -static_cast<int>(in_.amount))));
        }
    }

    void change_precision() {
        const Xmm value = first();
        if (in_.size == 16 || in_.source_size == 16) {
            as_.vmovdqa(xmm0, value);
            return step_if(Predicate::unordered, xmm0, xmm0);
        }
        if (is_scalar_) {
            is_double() ? as_.vcvtsd2ss(xmm0, value, value) : as_.vcvtss2sd(xmm0, value, value);
        } else {
            is_double() ? as_.vcvtpd2ps(xmm0, value) : as_.vcvtps2pd(xmm0, value);
        }
        size_ = in_.size;
        check_rounded_result();
    }

    /// From the singles in xmm0 to its low half.
    void round_to_halves() {
        constexpr std::uint64_t smallest_normal = 0x0400;
        constexpr std::uint8_t as_mxcsr_says = 4;
        if (is_scalar_) {
            as_.vpshufd(xmm0, xmm0, 0);
        }
        if (in_.opcode == Opcode::float_multiply_add) {
            // The first rounding may have made a tie, and for a subnormal result the tie lies elsewhere.
            as_.vpand(xmm4, xmm0, as_.repeated(0x1fff, 32));
            as_.vpcmpeqd(xmm5, xmm4, as_.repeated(0x1000, 32));
            step_if_any(xmm5);
            step_if_tiny(xmm0, -14);
        }
        as_.vcvtps2ph(xmm0, xmm0, as_mxcsr_says);
        as_.vpand(xmm4, xmm0, as_.repeated(0x7fff, 16));
        as_.vpcmpeqw(xmm4, xmm4, as_.repeated(smallest_normal, 16));
        as_.vptest(xmm4, xmm4);
        writer_.step_if(If::not_equal);
    }

    void compute_halves() {
        compute();
        round_to_halves();
        if (in_.lanes == 8) {
            as_.vmovdqa(xmm7, xmm0);
            takes_upper_half_ = true;
            compute();
            round_to_halves();
            as_.vpunpcklqdq(xmm0, xmm7, xmm0);
        }
    }

    void compute() {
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

    InstructionWriter& writer_;
    Assembler& as_;
    LaneWriter lanes_;
    const Instruction& in_;
    unsigned size_;         ///< Of the numbers that are worked on.
    bool takes_upper_half_; ///< Of sources whose lanes are narrower than that.
    bool is_scalar_;
};

} // namespace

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
