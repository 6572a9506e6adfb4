// AES, SHA-1, SHA-2 and SHA-3. None changes the host's flags. The names of the functions are those of FIPS 180-4.
#include "emulator/engine/translator/instruction_writer.hpp"
#include "emulator/engine/translator/lanes.hpp"

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

bool is_crypto_translated(const Instruction& in) {
    if (in.opcode <= Opcode::aes_unmix) {
        return __builtin_cpu_supports("aes");
    }
    if (in.opcode >= Opcode::sha256_hash && in.opcode <= Opcode::sha256_schedule_1) {
        return __builtin_cpu_supports("sha");
    }
    return in.opcode < Opcode::sm3_rotation;
}

/// The sources are in xmm1-xmm3 unless they are pinned. The result is made in xmm0.
class CryptoWriter {
public:
    CryptoWriter(Assembler& assembler, const Instruction& instruction)
        : as_(assembler), lanes_(assembler), in_(instruction), n_(as_.use_vector(in_.n, xmm1)),
          m_(as_.use_vector(in_.m, xmm2)), d_(as_.use_vector(in_.has(trait::merges) ? in_.d : in_.a, xmm3)) {}

    void write() {
        if (in_.opcode <= Opcode::aes_unmix) {
            aes();
        } else if (in_.opcode <= Opcode::sha1_majority) {
            sha1_rounds();
        } else if (in_.opcode <= Opcode::sha1_schedule_1) {
            sha1_schedule();
        } else if (in_.opcode <= Opcode::sha256_schedule_1) {
            sha256();
        } else if (in_.opcode <= Opcode::sha512_hash_2) {
            in_.opcode == Opcode::sha512_hash ? sha512_first_part() : sha512_second_part();
        } else if (in_.opcode <= Opcode::sha512_schedule_1) {
            sha512_schedule();
        } else {
            sha3();
        }
        as_.store_vector(in_.d, xmm0);
    }

private:
    /// The host adds its key last. There is no m, so that is a key of zeros.
    void aes() {
        if (in_.opcode == Opcode::aes_unmix) {
            as_.vaesimc(xmm0, n_);
        } else if (in_.opcode == Opcode::aes_mix) {
            as_.vaesdeclast(xmm0, n_, m_);
            as_.vaesenc(xmm0, xmm0, m_);
        } else {
            as_.vpxor(xmm0, d_, n_);
            in_.opcode == Opcode::aes_encrypt ? as_.vaesenclast(xmm0, xmm0, m_) : as_.vaesdeclast(xmm0, xmm0, m_);
        }
    }

    /// `to` must be none of the others.
    void choose(const Xmm& to, const Xmm& x, const Xmm& y, const Xmm& z) {
        as_.vpxor(to, y, z);
        as_.vpand(to, to, x);
        as_.vpxor(to, to, z);
    }

    void majority(const Xmm& to, const Xmm& x, const Xmm& y, const Xmm& z) {
        as_.vpxor(xmm7, x, y);
        choose(to, xmm7, z, y);
    }

    /// xmm0 holds a, b, c and d, and the low lane of xmm1 holds e.
    void sha1_rounds() {
        as_.vmovdqa(xmm1, n_);
        as_.vmovdqa(xmm0, d_);
        for (std::uint8_t round = 0; round < 4; ++round) {
            as_.vpshufd(xmm3, m_, round);
            as_.vpaddd(xmm1, xmm1, xmm3);
            lanes_.shift(32, Shift::rotate, xmm3, xmm0, 27);
            as_.vpaddd(xmm1, xmm1, xmm3);
            as_.vpshufd(xmm3, xmm0, 1);
            as_.vpshufd(xmm4, xmm0, 2);
            as_.vpshufd(xmm5, xmm0, 3);
            if (in_.opcode == Opcode::sha1_choose) {
                choose(xmm6, xmm3, xmm4, xmm5);
            } else if (in_.opcode == Opcode::sha1_majority) {
                majority(xmm6, xmm3, xmm4, xmm5);
            } else {
                as_.vpxor(xmm6, xmm3, xmm4);
                as_.vpxor(xmm6, xmm6, xmm5);
            }
            as_.vpaddd(xmm1, xmm1, xmm6);
            as_.vpslldq(xmm0, xmm0, 4);
            lanes_.shift(32, Shift::rotate, xmm3, xmm0, 2);
            as_.vpblendd(xmm0, xmm0, xmm3, 0b0100);
            as_.vpblendd(xmm0, xmm0, xmm1, 0b0001);
            as_.vmovdqa(xmm1, xmm5);
        }
    }

    void sha1_schedule() {
        if (in_.opcode == Opcode::sha1_rotate) {
            lanes_.shift(32, Shift::rotate, xmm0, n_, 2);
            lanes_.keep_low(32, xmm0, xmm0);
        } else if (in_.opcode == Opcode::sha1_schedule_0) {
            as_.vpalignr(xmm0, n_, d_, 8);
            as_.vpxor(xmm0, xmm0, d_);
            as_.vpxor(xmm0, xmm0, m_);
        } else {
            as_.vpsrldq(xmm0, n_, 4);
            as_.vpxor(xmm0, xmm0, d_);
            lanes_.shift(32, Shift::rotate, xmm0, xmm0, 31);
            as_.vpslldq(xmm4, xmm0, 12);
            lanes_.shift(32, Shift::rotate, xmm4, xmm4, 31);
            as_.vpxor(xmm0, xmm0, xmm4);
        }
    }

    /// The host does two rounds at a time, and keeps the state as ABEF and CDGH.
    void sha256() {
        if (in_.opcode == Opcode::sha256_schedule_0) {
            as_.vmovdqa(xmm0, d_);
            return as_.sha256msg1(xmm0, n_);
        }
        if (in_.opcode == Opcode::sha256_schedule_1) {
            as_.vpalignr(xmm0, m_, n_, 4);
            as_.vpaddd(xmm0, xmm0, d_);
            return as_.sha256msg2(xmm0, m_);
        }
        const bool gives_abcd = in_.opcode == Opcode::sha256_hash;
        const Xmm& abcd = gives_abcd ? d_ : n_;
        const Xmm& efgh = gives_abcd ? n_ : d_;
        as_.vshufps(xmm4, efgh, abcd, 0x11);
        as_.vshufps(xmm5, efgh, abcd, 0xbb);
        as_.vmovdqa(xmm0, m_);
        as_.sha256rnds2(xmm5, xmm4);
        as_.vpunpckhqdq(xmm0, xmm0, xmm0);
        as_.sha256rnds2(xmm4, xmm5);
        as_.vshufps(xmm0, xmm4, xmm5, gives_abcd ? 0xbb : 0x11);
    }

    /// Adds to xmm0 the exclusive or of three rotations of `x`. The last may be a shift instead. Uses xmm5 and xmm7.
    void add_sigma(const Xmm& x, std::array<unsigned, 3> amounts, Shift last = Shift::rotate) {
        lanes_.shift(64, last, xmm5, x, amounts[2]);
        for (const unsigned amount : {amounts[0], amounts[1]}) {
            lanes_.shift(64, Shift::rotate, xmm7, x, amount);
            as_.vpxor(xmm5, xmm5, xmm7);
        }
        as_.vpaddq(xmm0, xmm0, xmm5);
    }

    /// The upper lane is worked out first, and the lower needs it. So the sum is made twice, the second time with that.
    void sha512_first_part() {
        as_.vmovdqa(xmm4, m_);
        for (const bool is_second : {false, true}) {
            if (is_second) {
                as_.vpunpckhqdq(xmm0, xmm0, xmm0);
                as_.vpaddq(xmm0, xmm0, m_);
                as_.vpblendd(xmm4, m_, xmm0, 0b0011);
            }
            as_.vpalignr(xmm5, n_, m_, 8);
            choose(xmm0, xmm4, xmm5, n_);
            as_.vpaddq(xmm0, xmm0, d_);
            add_sigma(xmm4, {14, 18, 41});
        }
    }

    void sha512_second_part() {
        as_.vpunpcklqdq(xmm4, m_, m_);
        for (const bool is_second : {false, true}) {
            if (is_second) {
                as_.vpalignr(xmm4, m_, xmm0, 8);
            }
            as_.vpunpcklqdq(xmm5, m_, n_);
            as_.vpunpckhqdq(xmm6, m_, m_);
            majority(xmm0, xmm4, xmm5, xmm6);
            as_.vpaddq(xmm0, xmm0, d_);
            add_sigma(xmm4, {28, 34, 39});
        }
    }

    void sha512_schedule() {
        as_.vpaddq(xmm0, d_, m_);
        if (in_.opcode == Opcode::sha512_schedule_1) {
            return add_sigma(n_, {19, 61, 6}, Shift::right);
        }
        as_.vpalignr(xmm4, n_, d_, 8);
        add_sigma(xmm4, {1, 8, 7}, Shift::right);
    }

    /// `d_` holds the operand a here.
    void sha3() {
        if (in_.opcode == Opcode::xor_and_rotate) {
            as_.vpxor(xmm0, n_, m_);
            return lanes_.shift(64, Shift::rotate, xmm0, xmm0, in_.amount);
        }
        if (in_.opcode == Opcode::rotate_and_xor) {
            lanes_.shift(64, Shift::rotate, xmm0, m_, 63);
        } else {
            in_.opcode == Opcode::three_way_xor ? as_.vpxor(xmm0, d_, m_) : as_.vpandn(xmm0, d_, m_);
        }
        as_.vpxor(xmm0, xmm0, n_);
    }

    Assembler& as_;
    LaneWriter lanes_;
    const Instruction& in_;
    Xmm n_;
    Xmm m_;
    Xmm d_;
};

} // namespace

bool write_crypto(InstructionWriter& writer, const Instruction& in) {
    if (!is_crypto_translated(in)) {
        return false;
    }
    CryptoWriter(writer.as, in).write();
    return true;
}

} // namespace abide::x64
