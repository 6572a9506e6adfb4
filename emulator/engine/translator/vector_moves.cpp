// The Advanced SIMD instructions that move and combine bits without arithmetic. None changes the host's flags.
#include "emulator/engine/translator/instruction_writer.hpp"
#include "emulator/engine/translator/lanes.hpp"

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

/// The result is made in xmm0.
class MoveWriter {
public:
    MoveWriter(Assembler& assembler, const Instruction& instruction)
        : as_(assembler), lanes_(assembler), in_(instruction) {}

    bool write() {
        switch (in_.opcode) {
        case Opcode::vector_constant:
            as_.vmovdqa(xmm0, as_.repeated(in_.immediate.value_or(0), 64));
            break;
        case Opcode::duplicate:
            duplicate();
            return true;
        case Opcode::insert_element:
            insert_element();
            return true;
        case Opcode::extract_element:
            extract_element();
            return true;
        case Opcode::vector_and:
        case Opcode::vector_or:
        case Opcode::vector_xor:
        case Opcode::bit_select:
            bitwise();
            break;
        case Opcode::table_lookup:
            look_up();
            break;
        case Opcode::zip:
        case Opcode::unzip:
        case Opcode::transpose:
        case Opcode::extract_bytes:
            permute();
            break;
        case Opcode::vector_reverse:
            reverse();
            break;
        default:
            return false;
        }
        lanes_.store_result(in_, xmm0);
        return true;
    }

private:
    void duplicate() {
        Xmm source = xmm0;
        if (is_vector(in_.n)) {
            source = as_.use_vector(in_.n, xmm0);
        } else {
            as_.vmovq(xmm0, as_.use(in_.n, rax).cvt64());
        }
        if (in_.lanes == 1 && in_.element.value_or(0) == 0) {
            return lanes_.store_result(in_, source);
        }
        lanes_.broadcast(in_.size, xmm0, source, in_.element.value_or(0));
        lanes_.store_result(in_, xmm0);
    }

    void insert_element() {
        Reg32e value = sized(rax, in_.size);
        if (in_.element) {
            lanes_.extract(in_.size, value, as_.use_vector(in_.n, xmm1), *in_.element);
        } else {
            value = as_.use(in_.n, value);
        }
        lanes_.insert(in_.size, xmm0, as_.use_vector(in_.d, xmm0), value, in_.result_element);
        as_.store_vector(in_.d, xmm0);
    }

    void extract_element() {
        const unsigned size = in_.source_size;
        const Reg32e place = Assembler::place_for(in_.d, sized(rax, in_.size));
        if (size >= 32 && in_.element == 0) {
            as_.load(sized(place, size), in_.n);
        } else {
            lanes_.extract(size, sized(place, size), as_.use_vector(in_.n, xmm0), in_.element.value_or(0));
        }
        if (in_.is_signed) {
            size == 32 ? as_.movsxd(place.cvt64(), place.cvt32())
                       : as_.movsx(place, place.changeBit(static_cast<int>(size)));
        }
        as_.store(in_.d, place);
    }

    void bitwise() {
        const Xmm left = as_.use_vector(in_.n, xmm1);
        Xmm right = xmm2;
        if (in_.immediate) {
            as_.vmovdqa(xmm2, as_.repeated(*in_.immediate, 64));
        } else {
            right = as_.use_vector(in_.m, xmm2);
        }
        if (in_.opcode == Opcode::bit_select) {
            as_.vpxor(xmm0, left, right);
            as_.vpand(xmm0, xmm0, as_.use_vector(in_.a, xmm3));
            as_.vpxor(xmm0, xmm0, right);
        } else if (in_.opcode == Opcode::vector_and) {
            in_.has(trait::inverts) ? as_.vpandn(xmm0, right, left) : as_.vpand(xmm0, right, left);
        } else if (in_.has(trait::inverts)) {
            lanes_.invert(xmm0, right);
            as_.vpor(xmm0, xmm0, left);
        } else {
            in_.opcode == Opcode::vector_or ? as_.vpor(xmm0, left, right) : as_.vpxor(xmm0, left, right);
        }
    }

    /// The host gives zero for an index with its top bit set, and a saturating addition sets it in those above 15.
    void look_up() {
        const Xmm indices = as_.use_vector(in_.m, xmm2);
        for (unsigned table = 0; table < in_.amount; ++table) {
            if (table != 0) {
                as_.vpsubb(xmm3, indices, as_.repeated(16ULL * table, 8));
            }
            as_.vpaddusb(xmm3, table != 0 ? xmm3 : indices, as_.repeated(0x70, 8));
            as_.vpshufb(table == 0 ? xmm0 : xmm3, as_.use_vector(v_register(index_of(in_.n) + table), xmm1), xmm3);
            if (table != 0) {
                as_.vpor(xmm0, xmm0, xmm3);
            }
        }
        if (in_.has(trait::merges)) {
            as_.vpaddusb(xmm3, indices, as_.repeated(0x80 - 16 * in_.amount, 8));
            as_.vpblendvb(xmm0, xmm0, as_.use_vector(in_.d, xmm1), xmm3);
        }
    }

    void permute() {
        const std::array sources{as_.use_vector(in_.n, xmm1), as_.use_vector(in_.m, xmm2)};
        const bool is_whole = in_.size * in_.lanes == 128;
        const unsigned part = in_.is_upper ? 1 : 0;
        const unsigned in_second = 128 / in_.size;
        if (in_.opcode == Opcode::unzip) {
            lanes_.unzip(in_.size, in_.lanes, in_.is_upper, xmm0, sources[0], sources[1]);
        } else if (in_.opcode == Opcode::extract_bytes) {
            if (!is_whole) {
                as_.vpunpcklqdq(xmm1, sources[0], sources[1]);
            }
            as_.vpalignr(xmm0, sources[1], is_whole ? sources[0] : xmm1, static_cast<std::uint8_t>(in_.amount));
        } else if (in_.size == 64 || (in_.opcode == Opcode::zip && (is_whole || !in_.is_upper))) {
            lanes_.zip(in_.size, in_.is_upper, xmm0, sources[0], sources[1]);
        } else {
            lanes_.permute(in_.size, xmm0, sources, [&](unsigned lane) {
                return lane % 2 * in_second +
                       (in_.opcode == Opcode::zip ? in_.lanes / 2 + lane / 2 : lane / 2 * 2 + part);
            });
        }
    }

    void reverse() {
        const Xmm source = as_.use_vector(in_.n, xmm1);
        if (in_.source_size != 1) {
            const unsigned last = in_.amount / in_.size - 1;
            return lanes_.permute(in_.size, xmm0, {&source, 1}, [&](unsigned lane) { return lane ^ last; });
        }
        as_.vmovdqa(xmm3, as_.constant({0x0e06'0a02'0c04'0800, 0x0f07'0b03'0d05'0901})); // Each 4 bits, reversed.
        lanes_.shift(8, Shift::right, xmm0, source, 4);
        as_.vpand(xmm2, source, as_.repeated(0x0f, 8));
        as_.vpshufb(xmm0, xmm3, xmm0);
        as_.vpshufb(xmm2, xmm3, xmm2);
        as_.vpsllw(xmm2, xmm2, 4);
        as_.vpor(xmm0, xmm0, xmm2);
    }

    Assembler& as_;
    LaneWriter lanes_;
    const Instruction& in_;
};

} // namespace

bool write_vector_move(InstructionWriter& writer, const Instruction& in) {
    return MoveWriter(writer.as, in).write();
}

} // namespace abide::x64
