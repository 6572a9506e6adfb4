// The Advanced SIMD instructions that compute with integers, and one segment of SVE's.
//
// Each goes through the same stages: its sources are arranged in lanes of one size as its `Shape` says, the operation
// is applied, and the result is accumulated or narrowed. The sources are in xmm1 and xmm2 unless they are pinned, the
// result is made in xmm0, and xmm3-xmm5 are free.
#include "emulator/engine/translator/instruction_writer.hpp"
#include "emulator/engine/translator/lanes.hpp"

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

bool is_vector_translated(const Instruction& in) {
    switch (in.opcode) {
    case Opcode::integer_estimate:
        return false;
    case Opcode::polynomial_multiply:
        return in.size != 128 || __builtin_cpu_supports("pclmul");
    case Opcode::shift_by_vector:
        return !in.has(trait::saturates);
    default:
        return true;
    }
}

class VectorWriter {
public:
    VectorWriter(InstructionWriter& writer, const Instruction& instruction)
        : writer_(writer), as_(writer.as), lanes_(writer.as), context_(writer.context), in_(instruction),
          size_(std::max(in_.size, in_.source_size)), n_(as_.use_vector(in_.n, xmm1)), m_(xmm2) {}

    void write() {
        if (in_.shape == Shape::across_lanes) {
            reduce();
        } else {
            arrange();
            operate();
            accumulate();
        }
        if (in_.shape == Shape::narrowing) {
            narrow();
        }
        lanes_.store_result(in_, xmm0);
    }

private:
    [[nodiscard]] std::uint64_t sign_bit() const { return std::uint64_t{1} << (size_ - 1); }
    [[nodiscard]] Shift rightwards() const { return in_.is_signed ? Shift::signed_right : Shift::right; }
    MemoryOperand each(std::uint64_t value) { return as_.repeated(value, size_); }

    void arrange() {
        m_ = lanes_.use_last_source(in_, in_.opcode == Opcode::dot_product ? 32 : in_.source_size, xmm2);
        if (in_.shape == Shape::pairwise) {
            lanes_.unzip(size_, in_.lanes, false, xmm3, n_, m_);
            lanes_.unzip(size_, in_.lanes, true, xmm2, n_, m_);
            as_.vmovdqa(xmm1, xmm3);
            n_ = xmm1;
            m_ = xmm2;
        }
        if (in_.shape == Shape::widening && size_ != 128) {
            widen(in_.is_upper, xmm1, std::exchange(n_, xmm1));
        }
        if ((in_.shape == Shape::widening || in_.shape == Shape::half_wide) && size_ != 128 &&
            in_.m != Register::none) {
            widen((in_.is_sve() ? in_.is_second_upper : in_.is_upper) && !in_.element, xmm2, std::exchange(m_, xmm2));
        }
    }

    /// Advanced SIMD takes one half of the vector, and SVE one half of each wide lane.
    void widen(bool is_upper, const Xmm& to, const Xmm& from) {
        if (!in_.is_sve()) {
            return lanes_.widen(in_.source_size, in_.is_signed && in_.opcode != Opcode::polynomial_multiply, is_upper,
                                to, from);
        }
        if (!is_upper) {
            lanes_.shift(size_, Shift::left, to, from, in_.source_size);
        }
        lanes_.shift(size_, rightwards(), to, is_upper ? from : to, in_.source_size);
    }

    void operate() {
        switch (in_.opcode) {
        case Opcode::vector_add:
        case Opcode::vector_subtract:
            return sum();
        case Opcode::add_mixed_signs:
            return add_mixed_signs();
        case Opcode::add_pairs_long:
            return add_pairs(size_, in_.is_signed, n_);
        case Opcode::absolute_difference:
            lanes_.extreme(size_, in_.is_signed || size_ == 64, true, xmm0, n_, m_);
            lanes_.extreme(size_, in_.is_signed || size_ == 64, false, xmm3, n_, m_);
            return lanes_.subtract(size_, xmm0, xmm0, xmm3);
        case Opcode::vector_multiply:
            return product();
        case Opcode::doubling_multiply:
            return doubled_product();
        case Opcode::polynomial_multiply:
            return polynomial_product();
        case Opcode::dot_product:
            return dot_product();
        case Opcode::matrix_multiply:
            return matrix_product();
        case Opcode::maximum:
        case Opcode::minimum:
            return lanes_.extreme(size_, in_.is_signed, in_.opcode == Opcode::maximum, xmm0, n_, m_);
        case Opcode::compare_equal:
            return lanes_.equal(size_, xmm0, n_, m_);
        case Opcode::compare_greater:
            if (!in_.has(trait::or_equal)) {
                return lanes_.greater(size_, in_.is_signed, xmm0, n_, m_);
            }
            lanes_.greater(size_, in_.is_signed, xmm0, m_, n_);
            return lanes_.invert(xmm0, xmm0);
        case Opcode::test_bits:
            as_.vpand(xmm0, n_, m_);
            lanes_.equal(size_, xmm0, xmm0, each(0));
            return lanes_.invert(xmm0, xmm0);
        case Opcode::shift_left:
            return shift_left();
        case Opcode::shift_right:
            return shift_right(n_);
        case Opcode::shift_by_vector:
            return shift_by_vector();
        case Opcode::absolute:
        case Opcode::negate:
            return change_sign();
        default:
            return count_bits();
        }
    }

    /// Any bit that is set in a lane of the result sets FPSR.QC, which SVE leaves alone.
    void note_saturation(const Xmm& lanes) {
        if (in_.is_sve()) {
            return;
        }
        lanes_.keep_low(size_ * in_.lanes, xmm6, lanes);
        as_.vpor(xmm6, xmm6, as_.at(context_.saturated));
        as_.vmovdqa(as_.at(context_.saturated), xmm6);
    }

    /// Puts `limit` in the lanes of xmm0 that `overflowed` marks.
    void saturate(const Xmm& overflowed, const Xbyak::Operand& limit) {
        as_.vpblendvb(xmm0, xmm0, limit, overflowed);
        note_saturation(overflowed);
    }

    /// The largest number in each lane, or the smallest where `value` is negative.
    void signed_limit(const Xmm& to, const Xmm& value) {
        lanes_.shift(size_, Shift::right, to, value, size_ - 1);
        lanes_.add(size_, to, to, each(sign_bit() - 1));
    }

    /// Neither operand may be in xmm0.
    void saturating_sum(bool is_signed, bool subtracts, const Xmm& left, const Xmm& right) {
        subtracts ? lanes_.subtract(size_, xmm0, left, right) : lanes_.add(size_, xmm0, left, right);
        if (!is_signed) {
            lanes_.greater(size_, false, xmm3, right, subtracts ? left : xmm0);
            return saturate(xmm3, each(subtracts ? 0 : low_mask(64)));
        }
        as_.vpxor(xmm3, left, xmm0);
        as_.vpxor(xmm4, right, subtracts ? left : xmm0);
        as_.vpand(xmm3, xmm3, xmm4);
        as_.vpxor(xmm4, xmm4, xmm4);
        lanes_.greater(size_, true, xmm3, xmm4, xmm3);
        signed_limit(xmm4, left);
        saturate(xmm3, xmm4);
    }

    /// Inverting its top bit gives d the other signedness, which is that of n.
    void add_mixed_signs() {
        as_.vpxor(xmm2, as_.use_vector(in_.d, xmm2), each(sign_bit()));
        saturating_sum(!in_.is_signed, false, xmm2, n_);
        as_.vpxor(xmm0, xmm0, each(sign_bit()));
    }

    /// a + b is twice a & b, plus a ^ b.
    void halved_sum(bool subtracts) {
        const bool rounds = in_.has(trait::rounds);
        if (rounds && !in_.is_signed && size_ < 32) {
            return size_ == 8 ? as_.vpavgb(xmm0, n_, m_) : as_.vpavgw(xmm0, n_, m_);
        }
        as_.vpxor(xmm0, n_, m_);
        lanes_.shift(size_, rightwards(), xmm0, xmm0, 1);
        if (subtracts) {
            as_.vpandn(xmm3, n_, m_);
            lanes_.subtract(size_, xmm0, xmm0, xmm3);
        } else if (rounds) {
            as_.vpor(xmm3, n_, m_);
            lanes_.subtract(size_, xmm0, xmm3, xmm0);
        } else {
            as_.vpand(xmm3, n_, m_);
            lanes_.add(size_, xmm0, xmm0, xmm3);
        }
    }

    void sum() {
        const bool subtracts = in_.opcode == Opcode::vector_subtract;
        if (in_.has(trait::saturates)) {
            return saturating_sum(in_.is_signed, subtracts, n_, m_);
        }
        if (in_.has(trait::halves)) {
            return halved_sum(subtracts);
        }
        subtracts ? lanes_.subtract(size_, xmm0, n_, m_) : lanes_.add(size_, xmm0, n_, m_);
        if (in_.shape == Shape::narrowing) {
            shift_right(xmm0);
        }
    }

    /// Takes each lane of `size` bits apart into its halves, each extended to the whole lane.
    void split(unsigned size, bool is_signed, const Xmm& low, const Xmm& high, const Xmm& from) {
        const Shift kind = is_signed ? Shift::signed_right : Shift::right;
        lanes_.shift(size, kind, high, from, size / 2);
        lanes_.shift(size, Shift::left, low, from, size / 2);
        lanes_.shift(size, kind, low, low, size / 2);
    }

    void add_pairs(unsigned size, bool is_signed, const Xmm& from) {
        split(size, is_signed, xmm0, xmm3, from);
        lanes_.add(size, xmm0, xmm0, xmm3);
    }

    void product() {
        if (size_ == 64) {
            in_.is_signed ? as_.vpmuldq(xmm0, n_, m_) : as_.vpmuludq(xmm0, n_, m_);
        } else {
            lanes_.multiply(size_, xmm0, n_, m_);
        }
    }

    /// Only the square of the smallest number overflows, and nothing else gives the smallest number.
    void doubled_product() {
        const bool rounds = in_.has(trait::rounds);
        if (in_.shape == Shape::same && in_.has(trait::accumulates)) {
            // `sqrdmlah` saturates only its sum, and `sqrdmlsh` negates before it rounds.
            writer_.clobber_flags();
            lanes_.equal(size_, xmm3, m_, each(sign_bit()));
            as_.vptest(xmm3, xmm3);
            writer_.step_if(If::not_equal);
            if (in_.has(trait::negates)) {
                lanes_.subtract(size_, xmm2, xmm3, std::exchange(m_, xmm2)); // xmm3 is zero by now.
            }
        }
        if (in_.shape == Shape::widening) {
            product();
            lanes_.add(size_, xmm0, xmm0, xmm0);
        } else if (size_ == 16 && rounds) {
            as_.vpmulhrsw(xmm0, n_, m_);
        } else if (size_ == 16) {
            as_.vpmulhw(xmm0, n_, m_);
            as_.vpmullw(xmm3, n_, m_);
            as_.vpaddw(xmm0, xmm0, xmm0);
            as_.vpsrlw(xmm3, xmm3, 15);
            as_.vpor(xmm0, xmm0, xmm3);
        } else {
            as_.vpsrlq(xmm3, n_, 32);
            as_.vpsrlq(xmm4, m_, 32);
            as_.vpmuldq(xmm0, n_, m_);
            as_.vpmuldq(xmm3, xmm3, xmm4);
            for (const Xmm& half : rounds ? std::vector{xmm0, xmm3} : std::vector<Xmm>{}) {
                as_.vpaddq(half, half, as_.repeated(1U << 30, 64));
            }
            as_.vpsrlq(xmm0, xmm0, 31);
            as_.vpaddq(xmm3, xmm3, xmm3);
            as_.vpblendd(xmm0, xmm0, xmm3, 0b1010);
        }
        lanes_.equal(size_, xmm3, xmm0, each(sign_bit()));
        as_.vpxor(xmm0, xmm0, xmm3);
        note_saturation(xmm3);
    }

    void polynomial_product() {
        if (size_ == 128) {
            return as_.vpclmulqdq(xmm0, n_, m_, in_.is_upper ? 0x11 : 0x00);
        }
        as_.vpxor(xmm0, xmm0, xmm0);
        for (unsigned bit = 0; bit < 8; ++bit) {
            as_.vpand(xmm3, m_, each(1U << bit));
            lanes_.multiply(size_, xmm3, xmm3, n_);
            as_.vpxor(xmm0, xmm0, xmm3);
        }
    }

    void dot_product() {
        split(16, in_.is_signed, xmm0, xmm3, n_);
        split(16, in_.is_second_signed, xmm4, xmm5, m_);
        as_.vpmaddwd(xmm0, xmm0, xmm4);
        as_.vpmaddwd(xmm3, xmm3, xmm5);
        as_.vpaddd(xmm0, xmm0, xmm3);
    }

    /// Each source has two rows of eight bytes.
    void matrix_product() {
        lanes_.widen(8, in_.is_signed, false, xmm0, n_);
        lanes_.widen(8, in_.is_signed, true, xmm3, n_);
        lanes_.widen(8, in_.is_second_signed, false, xmm4, m_);
        lanes_.widen(8, in_.is_second_signed, true, xmm5, m_);
        for (const Xmm& row : {xmm0, xmm3}) {
            as_.vpmaddwd(xmm1, row, xmm5);
            as_.vpmaddwd(row, row, xmm4);
            as_.vphaddd(row, row, xmm1);
        }
        as_.vphaddd(xmm0, xmm0, xmm3);
    }

    void keep_from_result(std::uint64_t bits) {
        as_.vpand(xmm3, as_.use_vector(in_.d, xmm3), each(bits));
        as_.vpor(xmm0, xmm0, xmm3);
    }

    void shift_left() {
        lanes_.shift(size_, Shift::left, xmm0, n_, in_.amount);
        if (in_.has(trait::merges)) {
            keep_from_result(low_mask(in_.amount));
        }
        if (!in_.has(trait::saturates)) {
            return;
        }
        const bool is_result_signed = in_.is_signed && !in_.has(trait::unsigned_result);
        lanes_.shift(size_, is_result_signed ? Shift::signed_right : Shift::right, xmm3, xmm0, in_.amount);
        lanes_.equal(size_, xmm3, xmm3, n_);
        lanes_.invert(xmm3, xmm3);
        if (is_result_signed) {
            signed_limit(xmm4, n_);
            return saturate(xmm3, xmm4);
        }
        saturate(xmm3, each(low_mask(64)));
        if (in_.is_signed) {
            lanes_.shift(size_, Shift::signed_right, xmm3, n_, size_ - 1);
            saturate(xmm3, each(0));
        }
    }

    /// To round, it stops one bit short, and takes half of that from it. Nothing can overflow that way.
    void shift_right(const Xmm& from) {
        if (in_.has(trait::rounds)) {
            lanes_.shift(size_, rightwards(), xmm3, from, in_.amount - 1);
            lanes_.shift(size_, rightwards(), xmm0, xmm3, 1);
            return lanes_.subtract(size_, xmm0, xmm3, xmm0);
        }
        lanes_.shift(size_, rightwards(), xmm0, from, in_.amount);
        if (in_.has(trait::merges)) {
            keep_from_result(~low_mask(size_ - in_.amount));
        }
    }

    /// In lanes of 32 or 64 bits, with signed amounts. The result replaces `value`; `amounts` and xmm5 are lost.
    void shift_wide_lanes(unsigned size, const Xmm& value, const Xmm& amounts) {
        const bool rounds = in_.has(trait::rounds);
        size == 32 ? as_.vpsllvd(xmm5, value, amounts) : as_.vpsllvq(xmm5, value, amounts);
        lanes_.invert(xmm7, amounts); // One less than the amount to the right.
        if (size == 32) {
            in_.is_signed ? as_.vpsravd(value, value, xmm7) : as_.vpsrlvd(value, value, xmm7);
        } else {
            as_.vpxor(xmm6, xmm6, xmm6);
            if (in_.is_signed) {
                as_.vpcmpgtq(xmm6, xmm6, value);
            }
            as_.vpxor(value, value, xmm6);
            as_.vpsrlvq(value, value, xmm7);
            as_.vpxor(value, value, xmm6);
        }
        lanes_.shift(size, rightwards(), rounds ? xmm7 : value, value, 1);
        if (rounds) {
            lanes_.subtract(size, value, value, xmm7);
        }
        size == 32 ? as_.vblendvps(value, xmm5, value, amounts) : as_.vblendvpd(value, xmm5, value, amounts);
    }

    /// The host has such shifts only for 32 and 64 bits, so narrower lanes take turns in those.
    void shift_by_vector() {
        const unsigned wide = std::max(size_, 32U);
        as_.vpxor(xmm0, xmm0, xmm0);
        for (unsigned start = 0; start < wide; start += size_) {
            lanes_.shift(wide, Shift::left, xmm3, n_, wide - size_ - start);
            lanes_.shift(wide, rightwards(), xmm3, xmm3, wide - size_);
            lanes_.shift(wide, Shift::left, xmm4, m_, wide - 8 - start);
            lanes_.shift(wide, Shift::signed_right, xmm4, xmm4, wide - 8);
            shift_wide_lanes(wide, xmm3, xmm4);
            lanes_.shift(wide, Shift::left, xmm3, xmm3, wide - size_);
            lanes_.shift(wide, Shift::right, xmm3, xmm3, wide - size_ - start);
            as_.vpor(xmm0, xmm0, xmm3);
        }
    }

    void change_sign() {
        lanes_.subtract(size_, xmm0, m_, n_); // There is no m, so that is zero.
        if (in_.opcode == Opcode::absolute) {
            lanes_.extreme(size_, true, true, xmm0, xmm0, n_);
        }
        if (in_.has(trait::saturates)) {
            lanes_.equal(size_, xmm3, n_, each(sign_bit()));
            saturate(xmm3, each(sign_bit() - 1));
        }
    }

    /// The leading zeros are the zeros that remain once each one has been spread to the bits below it.
    void count_bits() {
        as_.vmovdqa(xmm0, n_);
        if (in_.opcode == Opcode::vector_leading_signs) {
            lanes_.add(size_, xmm3, xmm0, xmm0);
            as_.vpxor(xmm0, xmm0, xmm3);
            as_.vpor(xmm0, xmm0, each(1));
        }
        if (in_.opcode != Opcode::count_ones) {
            for (unsigned distance = 1; distance < size_; distance *= 2) {
                lanes_.shift(size_, Shift::right, xmm3, xmm0, distance);
                as_.vpor(xmm0, xmm0, xmm3);
            }
            lanes_.invert(xmm0, xmm0);
        }
        as_.vmovdqa(xmm4, as_.constant({0x0302'0201'0201'0100, 0x0403'0302'0302'0201})); // The ones in each 4 bits.
        lanes_.shift(8, Shift::right, xmm3, xmm0, 4);
        as_.vpand(xmm0, xmm0, as_.repeated(0x0f, 8));
        as_.vpshufb(xmm3, xmm4, xmm3);
        as_.vpshufb(xmm0, xmm4, xmm0);
        as_.vpaddb(xmm0, xmm0, xmm3);
        for (unsigned size = 16; size <= size_; size *= 2) {
            add_pairs(size, false, xmm0);
        }
    }

    void accumulate() {
        if (!in_.has(trait::accumulates) || in_.opcode == Opcode::add_mixed_signs) {
            return;
        }
        const Xmm before = as_.use_vector(in_.a != Register::none ? in_.a : in_.d, xmm1);
        if (in_.has(trait::saturates)) {
            as_.vmovdqa(xmm2, xmm0);
            saturating_sum(true, in_.has(trait::negates) && in_.shape == Shape::widening, before, xmm2);
        } else if (in_.has(trait::negates)) {
            lanes_.subtract(size_, xmm0, before, xmm0);
        } else {
            lanes_.add(size_, xmm0, before, xmm0);
        }
    }

    void narrow() {
        if (in_.has(trait::saturates)) {
            const bool is_result_signed = in_.is_signed && !in_.has(trait::unsigned_result);
            const std::uint64_t largest = low_mask(is_result_signed ? in_.size - 1 : in_.size);
            lanes_.extreme(size_, in_.is_signed, false, xmm3, xmm0, each(largest));
            if (in_.is_signed) {
                lanes_.extreme(size_, true, true, xmm3, xmm3, each(is_result_signed ? ~largest : 0));
            }
            as_.vpxor(xmm4, xmm0, xmm3);
            note_saturation(xmm4);
        }
        const Xmm& wide = in_.has(trait::saturates) ? xmm3 : xmm0;
        if (!in_.is_sve()) {
            lanes_.permute(in_.size, xmm0, {&wide, 1}, [&](unsigned lane) { return 2 * lane % (128 / in_.size); });
        } else if (in_.is_upper) {
            lanes_.shift(size_, Shift::left, xmm0, wide, in_.size);
            keep_from_result(low_mask(in_.size));
        } else {
            as_.vpand(xmm0, wide, each(low_mask(in_.size)));
        }
    }

    /// Folds the upper half onto the lower until one lane is left.
    void reduce() {
        if (in_.size != in_.source_size) {
            add_pairs(size_, in_.is_signed, n_);
        } else {
            as_.vmovdqa(xmm0, n_);
        }
        n_ = xmm0;
        for (unsigned half = in_.source_size * in_.lanes / 2; half >= size_; half /= 2) {
            as_.vpsrldq(xmm2, xmm0, static_cast<std::uint8_t>(half / 8));
            operate();
        }
    }

    InstructionWriter& writer_;
    Assembler& as_;
    LaneWriter lanes_;
    Context& context_;
    const Instruction& in_;
    unsigned size_; ///< Of the lanes in which the operation is applied.
    Xmm n_;
    Xmm m_;
};

} // namespace

bool write_vector(InstructionWriter& writer, const Instruction& in) {
    if (!is_vector_translated(in)) {
        return false;
    }
    VectorWriter(writer, in).write();
    return true;
}

} // namespace abide::x64
