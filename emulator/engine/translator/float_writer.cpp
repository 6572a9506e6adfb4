// What the floating-point instructions share: their operands, and the tests for what Unicorn has to execute.
#include "emulator/engine/translator/float_writer.hpp"

#include <bit>
#include <cmath>

namespace abide::x64 {

using namespace Xbyak::util;

MemoryOperand FloatWriter::number(double value) {
    return as_.repeated(is_double() ? std::bit_cast<std::uint64_t>(value)
                                    : std::bit_cast<std::uint32_t>(static_cast<float>(value)),
                        size_);
}

void FloatWriter::apply(Operation operation, const Xmm& to, const Xmm& left, const Xbyak::Operand& right) {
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

void FloatWriter::compare_lanes(Predicate predicate, const Xmm& to, const Xmm& left, const Xbyak::Operand& right) {
    const auto code = static_cast<std::uint8_t>(predicate);
    if (is_scalar_) {
        is_double() ? as_.vcmpsd(to, left, right, code) : as_.vcmpss(to, left, right, code);
    } else {
        is_double() ? as_.vcmppd(to, left, right, code) : as_.vcmpps(to, left, right, code);
    }
}

void FloatWriter::step_if_any(const Xmm& lanes) {
    is_scalar_ ? as_.vptest(lanes, as_.constant({sign_bit(), 0})) : as_.vptest(lanes, as_.repeated(sign_bit(), size_));
    writer_.step_if(If::not_equal);
}

void FloatWriter::step_if(Predicate predicate, const Xmm& left, const Xbyak::Operand& right) {
    if (is_scalar_ && predicate != Predicate::not_less) {
        is_double() ? as_.vucomisd(left, right) : as_.vucomiss(left, right);
        return writer_.step_if(predicate == Predicate::unordered ? If::unordered : If::equal);
    }
    compare_lanes(predicate, xmm5, left, right);
    step_if_any(xmm5);
}

void FloatWriter::check_rounded_result() {
    magnitude(xmm4, xmm0);
    step_if(Predicate::equal_or_unordered, xmm4,
            number(is_double() ? std::numeric_limits<double>::min() : double{std::numeric_limits<float>::min()}));
}

void FloatWriter::check_for_flushing(const Xmm& operand, bool is_divisor) {
    const bool narrows = in_.size < in_.source_size && in_.opcode == Opcode::change_precision;
    const int exponent = is_double() && !narrows ? 450 : 40;
    if (is_divisor) {
        magnitude(xmm4, operand);
        lanes_.greater(size_, true, xmm5, xmm4, number(std::ldexp(1, exponent)));
        step_if_any(xmm5);
    }
    step_if_tiny(operand, -exponent);
}

void FloatWriter::step_if_tiny(const Xmm& value, int exponent) {
    magnitude(xmm4, value);
    as_.vmovdqa(xmm5, number(std::ldexp(1, exponent)));
    lanes_.greater(size_, true, xmm5, xmm5, xmm4);
    lanes_.equal(size_, xmm4, xmm4, number(0));
    as_.vpandn(xmm5, xmm4, xmm5);
    step_if_any(xmm5);
}

Xmm FloatWriter::prepared(Xmm value, const Xmm& scratch, bool is_divisor) {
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

Xmm FloatWriter::second() {
    return prepared(lanes_.use_last_source(in_, in_.source_size, xmm2), xmm2, in_.opcode == Opcode::float_divide);
}

void FloatWriter::step_unless_below(const Xmm& value, double limit) {
    magnitude(xmm4, value);
    step_if(Predicate::not_less, xmm4, number(limit));
}

} // namespace abide::x64
