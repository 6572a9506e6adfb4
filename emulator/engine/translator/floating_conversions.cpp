// Rounding, and conversions between floating-point numbers and integers, or between precisions.
#include "emulator/engine/translator/float_writer.hpp"

#include <cmath>

namespace abide::x64 {

using namespace Xbyak::util;

void FloatWriter::round_with(unsigned mode, const Xmm& to, const Xmm& from) {
    const auto code = static_cast<std::uint8_t>(mode);
    if (is_scalar_) {
        is_double() ? as_.vroundsd(to, from, from, code) : as_.vroundss(to, from, from, code);
    } else {
        is_double() ? as_.vroundpd(to, from, code) : as_.vroundps(to, from, code);
    }
}

void FloatWriter::round(const Xmm& value, bool signals_inexact) {
    constexpr unsigned quietly = 8;
    constexpr unsigned to_zero = 3;
    constexpr std::array<unsigned, 7> host_modes{0, 2, 1, to_zero, to_zero, 0, 4};
    round_with(host_modes.at(static_cast<std::size_t>(in_.rounding)) | (signals_inexact ? 0 : quietly), xmm0, value);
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

void FloatWriter::to_integer() {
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

void FloatWriter::store_integer(const Xmm& value) {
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

void FloatWriter::from_rax(const Xmm& to) {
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

void FloatWriter::from_integer() {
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

void FloatWriter::change_precision() {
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

} // namespace abide::x64
