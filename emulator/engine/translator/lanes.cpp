#include "emulator/engine/translator/lanes.hpp"

#include <bit>

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

using ThreeOperands = void (Assembler::*)(const Xmm&, const Xmm&, const Xbyak::Operand&);
using TwoOperands = void (Assembler::*)(const Xmm&, const Xbyak::Operand&);
using ShiftByConstant = void (Assembler::*)(const Xmm&, const Xbyak::Operand&, std::uint8_t);

/// The choices are for 8, 16, 32 and 64 bits.
template <typename Function>
Function of_size(unsigned size, std::array<Function, 4> choices) {
    return choices.at(static_cast<std::size_t>(std::countr_zero(size / 8)));
}

std::uint64_t sign_bit(unsigned size) {
    return std::uint64_t{1} << (size - 1);
}

} // namespace

void LaneWriter::add(unsigned size, const Xmm& to, const Xmm& left, const Source& right) {
    (as_.*of_size<ThreeOperands>(
              size, {&Assembler::vpaddb, &Assembler::vpaddw, &Assembler::vpaddd, &Assembler::vpaddq}))(to, left, right);
}

void LaneWriter::subtract(unsigned size, const Xmm& to, const Xmm& left, const Source& right) {
    (as_.*of_size<ThreeOperands>(
              size, {&Assembler::vpsubb, &Assembler::vpsubw, &Assembler::vpsubd, &Assembler::vpsubq}))(to, left, right);
}

void LaneWriter::equal(unsigned size, const Xmm& to, const Xmm& left, const Source& right) {
    (as_.*of_size<ThreeOperands>(size, {&Assembler::vpcmpeqb, &Assembler::vpcmpeqw, &Assembler::vpcmpeqd,
                                        &Assembler::vpcmpeqq}))(to, left, right);
}

void LaneWriter::zip(unsigned size, bool is_upper, const Xmm& to, const Xmm& left, const Xmm& right) {
    const auto lower = of_size<ThreeOperands>(
        size, {&Assembler::vpunpcklbw, &Assembler::vpunpcklwd, &Assembler::vpunpckldq, &Assembler::vpunpcklqdq});
    const auto upper = of_size<ThreeOperands>(
        size, {&Assembler::vpunpckhbw, &Assembler::vpunpckhwd, &Assembler::vpunpckhdq, &Assembler::vpunpckhqdq});
    (as_.*(is_upper ? upper : lower))(to, left, right);
}

void LaneWriter::multiply(unsigned size, const Xmm& to, const Xmm& left, const Xmm& right) {
    if (size != 8) {
        return size == 16 ? as_.vpmullw(to, left, right) : as_.vpmulld(to, left, right);
    }
    as_.vpsrlw(xmm6, left, 8);
    as_.vpand(xmm7, right, as_.repeated(0xff00, 16));
    as_.vpmullw(xmm6, xmm6, xmm7);
    as_.vpmullw(to, left, right);
    as_.vpand(to, to, as_.repeated(0x00ff, 16));
    as_.vpor(to, to, xmm6);
}

void LaneWriter::greater(unsigned size, bool is_signed, const Xmm& to, const Xmm& left, const Source& right) {
    const auto compare = of_size<ThreeOperands>(
        size, {&Assembler::vpcmpgtb, &Assembler::vpcmpgtw, &Assembler::vpcmpgtd, &Assembler::vpcmpgtq});
    if (is_signed) {
        return (as_.*compare)(to, left, right);
    }
    as_.vmovdqa(xmm7, as_.repeated(sign_bit(size), size));
    as_.vpxor(xmm6, xmm7, left);
    as_.vpxor(xmm7, xmm7, right);
    (as_.*compare)(to, xmm6, xmm7);
}

void LaneWriter::extreme(unsigned size, bool is_signed, bool is_maximum, const Xmm& to, const Xmm& left,
                         const Source& right) {
    if (size == 64) {
        greater(size, is_signed, xmm6, left, right);
        if (is_maximum) {
            invert(xmm6, xmm6);
        }
        return as_.vpblendvb(to, left, right, xmm6);
    }
    const std::array<std::array<ThreeOperands, 4>, 4> all{
        {{&Assembler::vpminub, &Assembler::vpminuw, &Assembler::vpminud},
         {&Assembler::vpmaxub, &Assembler::vpmaxuw, &Assembler::vpmaxud},
         {&Assembler::vpminsb, &Assembler::vpminsw, &Assembler::vpminsd},
         {&Assembler::vpmaxsb, &Assembler::vpmaxsw, &Assembler::vpmaxsd}}};
    (as_.*of_size(size, all.at((is_signed ? 2U : 0U) + (is_maximum ? 1U : 0U))))(to, left, right);
}

void LaneWriter::shift_signed_by_logical(unsigned size, const Xmm& to, const Xmm& from, unsigned amount) {
    const MemoryOperand moved_sign = as_.repeated(sign_bit(size) >> amount, size);
    shift(size, Shift::right, to, from, amount);
    as_.vpxor(to, to, moved_sign);
    subtract(size, to, to, moved_sign);
}

void LaneWriter::shift(unsigned size, Shift kind, const Xmm& to, const Xmm& from, unsigned amount) {
    const auto count = static_cast<std::uint8_t>(amount);
    if (amount == 0) {
        as_.vmovdqa(to, from);
    } else if (kind == Shift::rotate) {
        shift(size, Shift::left, xmm6, from, size - amount);
        shift(size, Shift::right, to, from, amount);
        as_.vpor(to, to, xmm6);
    } else if (kind != Shift::signed_right) {
        const bool is_left = kind == Shift::left;
        const auto left = of_size<ShiftByConstant>(
            size, {&Assembler::vpsllw, &Assembler::vpsllw, &Assembler::vpslld, &Assembler::vpsllq});
        const auto right = of_size<ShiftByConstant>(
            size, {&Assembler::vpsrlw, &Assembler::vpsrlw, &Assembler::vpsrld, &Assembler::vpsrlq});
        (as_.*(is_left ? left : right))(to, from, count);
        if (size == 8) {
            as_.vpand(to, to, as_.repeated(is_left ? low_mask(8) << amount : low_mask(8) >> amount, 8));
        }
    } else if (size == 16 || size == 32) {
        size == 16 ? as_.vpsraw(to, from, count) : as_.vpsrad(to, from, count);
    } else {
        shift_signed_by_logical(size, to, from, std::min(amount, size - 1));
    }
}

void LaneWriter::widen(unsigned size, bool is_signed, bool is_upper, const Xmm& to, const Xmm& from) {
    if (is_upper) {
        as_.vpunpckhqdq(to, from, from);
    }
    const auto with_sign =
        of_size<TwoOperands>(size, {&Assembler::vpmovsxbw, &Assembler::vpmovsxwd, &Assembler::vpmovsxdq});
    const auto with_zeros =
        of_size<TwoOperands>(size, {&Assembler::vpmovzxbw, &Assembler::vpmovzxwd, &Assembler::vpmovzxdq});
    (as_.*(is_signed ? with_sign : with_zeros))(to, is_upper ? to : from);
}

void LaneWriter::broadcast(unsigned size, const Xmm& to, const Xmm& from, unsigned lane) {
    permute(size, to, {&from, 1}, [&](unsigned /*each*/) { return lane; });
}

void LaneWriter::permute(unsigned size, const Xmm& to, std::span<const Xmm> sources, const Choice& choose) {
    constexpr std::uint8_t zero = 0x80;
    using Control = std::array<std::uint8_t, 16>;
    Control unused{};
    unused.fill(zero);
    std::vector<Control> controls(sources.size(), unused);
    const unsigned bytes = size / 8;
    for (unsigned byte = 0; byte < unused.size(); ++byte) {
        if (const auto lane = choose(byte / bytes)) {
            const unsigned source_byte = *lane * bytes + byte % bytes;
            controls.at(source_byte / 16).at(byte) = static_cast<std::uint8_t>(source_byte % 16);
        }
    }
    const auto used = std::ranges::count_if(controls, [&](const Control& each) { return each != unused; });
    std::ptrdiff_t done = 0;
    for (std::size_t index = 0; index < sources.size(); ++index) {
        if (controls[index] == unused) {
            continue;
        }
        const Xmm& sum = done + 1 == used ? to : xmm6;
        as_.vpshufb(done == 0 ? sum : xmm7, sources[index], as_.constant(std::bit_cast<VectorValue>(controls[index])));
        if (done++ != 0) {
            as_.vpor(sum, xmm6, xmm7);
        }
    }
}

void LaneWriter::unzip(unsigned size, unsigned lanes, bool takes_odd, const Xmm& to, const Xmm& left,
                       const Xmm& right) {
    if (size == 64) {
        return zip(size, takes_odd, to, left, right);
    }
    if (size == 32 && lanes == 4) {
        return as_.vshufps(to, left, right, takes_odd ? 0xdd : 0x88);
    }
    permute(size, to, std::array{left, right}, [&](unsigned lane) {
        const unsigned joined = 2 * (lane % lanes) + (takes_odd ? 1 : 0);
        return joined / lanes * (128 / size) + joined % lanes;
    });
}

void LaneWriter::keep_low(unsigned bits, const Xmm& to, const Xmm& from) {
    if (bits == 64) {
        as_.vmovq(to, from);
    } else if (bits < 64) {
        as_.vpand(to, from, as_.constant({low_mask(bits), 0}));
    } else if (to.getIdx() != from.getIdx()) {
        as_.vmovdqa(to, from);
    }
}

void LaneWriter::store_low(Register reg, unsigned bits, const Xmm& value) {
    const Xmm place = Assembler::pinned_vector(reg).value_or(bits < 128 ? xmm6 : value);
    keep_low(bits, place, value);
    as_.store_vector(reg, place);
}

void LaneWriter::store_result(const Instruction& in, const Xmm& value) {
    if (in.is_sve()) {
        as_.store_vector(in.d, value);
    } else if (in.shape == Shape::narrowing && in.is_upper) {
        as_.vpunpcklqdq(xmm6, as_.use_vector(in.d, xmm6), value);
        as_.store_vector(in.d, xmm6);
    } else {
        store_low(in.d, in.shape == Shape::across_lanes ? in.size : in.size * in.lanes, value);
    }
}

Xmm LaneWriter::use_last_source(const Instruction& in, unsigned element_size, const Xmm& scratch) {
    if (in.is_sve() && in.immediate) {
        as_.vmovdqa(scratch, as_.repeated(*in.immediate, 64));
        return scratch;
    }
    const Xmm whole = as_.use_vector(in.m, scratch);
    if (!in.element) {
        return whole;
    }
    broadcast(element_size, scratch, whole, *in.element);
    return scratch;
}

void LaneWriter::insert(unsigned size, const Xmm& to, const Xmm& from, const Source& value, unsigned lane) {
    using Insert = void (Assembler::*)(const Xmm&, const Xmm&, const Source&, std::uint8_t);
    (as_.*of_size<Insert>(size, {&Assembler::vpinsrb, &Assembler::vpinsrw, &Assembler::vpinsrd, &Assembler::vpinsrq}))(
        to, from, value, static_cast<std::uint8_t>(lane));
}

void LaneWriter::extract(unsigned size, const Source& to, const Xmm& from, unsigned lane) {
    using Extract = void (Assembler::*)(const Source&, const Xmm&, std::uint8_t);
    (as_.*of_size<Extract>(size, {&Assembler::vpextrb, &Assembler::vpextrw, &Assembler::vpextrd, &Assembler::vpextrq}))(
        to, from, static_cast<std::uint8_t>(lane));
}

} // namespace abide::x64
