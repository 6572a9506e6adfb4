// Half precision is worked out in single, four lanes at a time. That has bits enough for the second rounding to do no
// harm, except after a multiply-add.
#include "emulator/engine/translator/float_writer.hpp"

namespace abide::x64 {

using namespace Xbyak::util;

bool FloatWriter::translates_halves(const Instruction& in) {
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

void FloatWriter::round_to_halves() {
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

void FloatWriter::compute_halves() {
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

} // namespace abide::x64
