// The floating-point instructions of SVE and SVE2.
#include "emulator/a64/table/sve_formats.hpp"

namespace abide::a64 {
namespace sve {
namespace {

using namespace sizes;
using namespace trait;

/// Bit 5 chooses between two constants, which depend on the operation.
bool with_constant(Word word, Instruction& out) {
    constexpr unsigned half = 0x60;
    constexpr unsigned one = 0x70;
    constexpr unsigned two = 0x00;
    in_place(word, out);
    if (out.size == 8) {
        return false;
    }
    const unsigned larger = out.opcode == Opcode::float_multiply ? two : one;
    const bool is_zero = word.bit(18) && !word.bit(5);
    out.immediate = is_zero ? 0 : in_each_lane(expand_float(word.bit(5) ? larger : half, out.size), out.size);
    return merging(word, out);
}

/// The immediate then takes the place of n.
bool reversed_constant(Word word, Instruction& out) {
    const bool is_valid = with_constant(word, out);
    std::swap(out.n, out.m);
    return is_valid;
}

bool with_addend(Word /*word*/, Instruction& out) {
    out.a = out.d;
    return true;
}

/// `fmla`, `fmad` and their negated forms.
bool fused(Word word, Instruction& out) {
    merging_unary(word, out);
    out.m = word.bit(15) ? std::exchange(out.n, out.d) : v(word.m());
    out.a = word.bit(15) ? v(word.m()) : out.d;
    out.traits |= (word.bit(14) != word.bit(13) ? negates : 0) | (word.bit(14) ? inverts : 0);
    return true;
}

bool against_zero(Word word, Instruction& out) {
    comparison(word, out);
    out.m = Register::none;
    return true;
}

bool rounding_mode(Word word, Instruction& out) {
    const unsigned mode = word.bits(18, 16);
    out.rounding = mode < 5 ? static_cast<Rounding>(mode) : Rounding::as_fpcr_says;
    out.traits |= mode == 6 ? signals : 0;
    return merging_unary(word, out) && mode != 5;
}

/// Each value lies at the bottom of a lane of the larger size. In the "top" forms the smaller lies at its top.
template <unsigned From, unsigned To>
bool converted(Word word, Instruction& out) {
    merging_unary(word, out);
    set_lanes(word, out, std::max(From, To));
    out.source_size = From;
    out.size = To;
    out.is_upper = !word.bit(24);
    return true;
}

bool rounded_to_odd(Word word, Instruction& out) {
    out.rounding = Rounding::to_odd;
    return converted<64, 32>(word, out);
}

/// For `scvtf`, `fcvtzs` and their unsigned forms, four bits give the two sizes.
bool with_integer(Word word, Instruction& out) {
    struct Sizes {
        unsigned floating = 0;
        unsigned integer = 0;
    };
    constexpr std::array<Sizes, 16> by_bits{
        {{}, {}, {}, {}, {}, {16, 16}, {16, 32}, {16, 64}, {}, {}, {32, 32}, {}, {64, 32}, {}, {32, 64}, {64, 64}}};
    const auto [floating, integer] = by_bits.at(word.bits(23, 22) << 2 | word.bits(18, 17));
    if (floating == 0) {
        return false;
    }
    merging_unary(word, out);
    set_lanes(word, out, std::max(floating, integer));
    out.size = word.bit(19) ? integer : floating;
    out.source_size = word.bit(19) ? floating : integer;
    out.is_signed = !word.bit(16);
    return true;
}

bool logarithm_lanes(Word word, Instruction& out) {
    return merging_unary(word, out) && set_lanes(word, out, 8U << word.bits(18, 17));
}

bool quarter_turns(Word word, Instruction& out) {
    out.amount = word.bit(16) ? 3 : 1;
    return merging_binary(word, out);
}

/// Bit 22 tells BFloat16 from half precision, and is no part of the size.
bool halves_to_singles(Word word, Instruction& out) {
    word.value = (word.value & ~(1U << 22)) | 1U << 23;
    out.a = v(word.d());
    return word.bit(15) ? widening(word, out) : indexed_widening(word, out);
}

bool bfloat_pairs(Word word, Instruction& out) {
    binary(word, out);
    set_lanes(word, out, 32);
    out.source_size = 16;
    return word.bit(15) || set_element(word, out, 32);
}

bool whole_matrices(Word word, Instruction& out) {
    return binary(word, out) && out.lanes >= 4;
}

// clang-format off
constexpr auto sve_floating_table = interpreted(Extension::sve, std::to_array<Encoding>({
    {"fabs",                 "00000100 .. 011 100 101 ... ..... .....", Opcode::float_absolute, merging_unary, 0, hsd},
    {"fneg",                 "00000100 .. 011 101 101 ... ..... .....", Opcode::float_negate, merging_unary, 0, hsd},
    {"fexpa",                "00000100 .. 1 00000 101110 ..... .....",  Opcode::exponential, unary, 0, hsd},
    {"ftssel",               "00000100 .. 1 ..... 101100 ..... .....",  Opcode::trigonometric_select, binary, 0, hsd},
    {"fadd",                 "01100101 .. 0 ..... 000 000 ..... .....", Opcode::float_add, binary, 0, hsd},
    {"fsub",                 "01100101 .. 0 ..... 000 001 ..... .....", Opcode::float_subtract, binary, 0, hsd},
    {"fmul",                 "01100101 .. 0 ..... 000 010 ..... .....", Opcode::float_multiply, binary, 0, hsd},
    {"ftsmul",               "01100101 .. 0 ..... 000 011 ..... .....", Opcode::trigonometric_start, binary, 0, hsd},
    {"frecps",               "01100101 .. 0 ..... 000 110 ..... .....", Opcode::reciprocal_step, binary, 0, hsd},
    {"frsqrts",              "01100101 .. 0 ..... 000 111 ..... .....", Opcode::reciprocal_root_step, binary, 0, hsd},
    {"frecpe",               "01100101 .. 001 110 001100 ..... .....",  Opcode::reciprocal_estimate, unary, 0, hsd},
    {"frsqrte",              "01100101 .. 001 111 001100 ..... .....",  Opcode::reciprocal_root_estimate, unary, 0, hsd},
    {"ftmad",                "01100101 .. 010 ... 100000 ..... .....",  Opcode::trigonometric_step, all<destructive, amount_in<18, 16>>, 0, hsd},
    {"faddv",                "01100101 .. 000 000 001 ... ..... .....", Opcode::float_add, reduction, 0, hsd},
    {"fmaxv, fmaxnmv",       "01100101 .. 000 1.0 001 ... ..... .....", Opcode::float_maximum, all<reduction, unless<17, prefers_number>>, 0, hsd},
    {"fminv, fminnmv",       "01100101 .. 000 1.1 001 ... ..... .....", Opcode::float_minimum, all<reduction, unless<17, prefers_number>>, 0, hsd},
    {"fadda",                "01100101 .. 011 000 001 ... ..... .....", Opcode::ordered_sum, all<destructive, governed, shaped<Shape::across_lanes>>, 0, hsd},
    {"fcmge, fcmgt (zero)",  "01100101 .. 010 000 001 ... ..... .....", Opcode::float_greater, all<against_zero, unless<4, or_equal>>, 0, hsd},
    {"fcmlt, fcmle (zero)",  "01100101 .. 010 001 001 ... ..... .....", Opcode::float_greater, all<against_zero, reversed_if<16>, with<4, or_equal>>, 0, hsd},
    {"fcmeq, fcmne (zero)",  "01100101 .. 010 01. 001 ... ..... 0....", Opcode::float_equal, all<against_zero, with<16, inverts>>, 0, hsd},
    {"fcmge, fcmgt",         "01100101 .. 0 ..... 010 ... ..... .....", Opcode::float_greater, all<comparison, unless<4, or_equal>>, 0, hsd},
    {"fcmeq, fcmne",         "01100101 .. 0 ..... 011 ... ..... .....", Opcode::float_equal, all<comparison, with<4, inverts>>, 0, hsd},
    {"fcmuo",                "01100101 .. 0 ..... 110 ... ..... 0....", Opcode::float_unordered, comparison, 0, hsd},
    {"facge, facgt",         "01100101 .. 0 ..... 11. ... ..... 1....", Opcode::float_greater, all<comparison, unless<13, or_equal>>, by_magnitude, hsd},
    {"fadd",                 "01100101 .. 00 0000 100 ... ..... .....", Opcode::float_add, merging_binary, 0, hsd},
    {"fsub, fsubr",          "01100101 .. 00 00.1 100 ... ..... .....", Opcode::float_subtract, all<merging_binary, reversed_if<17>>, 0, hsd},
    {"fmul",                 "01100101 .. 00 0010 100 ... ..... .....", Opcode::float_multiply, merging_binary, 0, hsd},
    {"fmax, fmaxnm",         "01100101 .. 00 01.0 100 ... ..... .....", Opcode::float_maximum, all<merging_binary, unless<17, prefers_number>>, 0, hsd},
    {"fmin, fminnm",         "01100101 .. 00 01.1 100 ... ..... .....", Opcode::float_minimum, all<merging_binary, unless<17, prefers_number>>, 0, hsd},
    {"fabd",                 "01100101 .. 00 1000 100 ... ..... .....", Opcode::float_absolute_difference, merging_binary, 0, hsd},
    {"fscale",               "01100101 .. 00 1001 100 ... ..... .....", Opcode::float_scale, merging_binary, 0, hsd},
    {"fmulx",                "01100101 .. 00 1010 100 ... ..... .....", Opcode::float_multiply_extended, merging_binary, 0, hsd},
    {"fdivr",                "01100101 .. 00 1100 100 ... ..... .....", Opcode::float_divide, all<merging_binary, reversed_if<19>>, 0, hsd},
    {"fdiv",                 "01100101 .. 00 1101 100 ... ..... .....", Opcode::float_divide, merging_binary, 0, hsd},
    {"fadd (immediate)",     "01100101 .. 011 000 100 ... 0000. .....", Opcode::float_add, with_constant},
    {"fsub (immediate)",     "01100101 .. 011 001 100 ... 0000. .....", Opcode::float_subtract, with_constant},
    {"fmul (immediate)",     "01100101 .. 011 010 100 ... 0000. .....", Opcode::float_multiply, with_constant},
    {"fsubr (immediate)",    "01100101 .. 011 011 100 ... 0000. .....", Opcode::float_subtract, reversed_constant},
    {"fmax (immediate)",     "01100101 .. 011 1.0 100 ... 0000. .....", Opcode::float_maximum, all<with_constant, unless<17, prefers_number>>},
    {"fmin (immediate)",     "01100101 .. 011 1.1 100 ... 0000. .....", Opcode::float_minimum, all<with_constant, unless<17, prefers_number>>},
    {"frintn and its kin",   "01100101 .. 000 ... 101 ... ..... .....", Opcode::float_round, rounding_mode, 0, hsd},
    {"frecpx",               "01100101 .. 001 100 101 ... ..... .....", Opcode::reciprocal_exponent, merging_unary, 0, hsd},
    {"fsqrt",                "01100101 .. 001 101 101 ... ..... .....", Opcode::square_root, merging_unary, 0, hsd},
    {"fcvt (s to h)",        "01100101 10 0010 00 101 ... ..... .....", Opcode::change_precision, converted<32, 16>},
    {"fcvt (h to s)",        "01100101 10 0010 01 101 ... ..... .....", Opcode::change_precision, converted<16, 32>},
    {"fcvt (d to h)",        "01100101 11 0010 00 101 ... ..... .....", Opcode::change_precision, converted<64, 16>},
    {"fcvt (h to d)",        "01100101 11 0010 01 101 ... ..... .....", Opcode::change_precision, converted<16, 64>},
    {"fcvt (d to s)",        "01100101 11 0010 10 101 ... ..... .....", Opcode::change_precision, converted<64, 32>},
    {"fcvt (s to d)",        "01100101 11 0010 11 101 ... ..... .....", Opcode::change_precision, converted<32, 64>},
    {"scvtf, ucvtf",         "01100101 .. 010 ... 101 ... ..... .....", Opcode::integer_to_float, with_integer},
    {"fcvtzs, fcvtzu",       "01100101 .. 011 ... 101 ... ..... .....", Opcode::float_to_integer, with_integer},
    {"fmla, fnmsb",          "01100101 .. 1 ..... ... ... ..... .....", Opcode::float_multiply_add, fused, 0, hsd},
    {"fmla, fmls (indexed)", "01100100 .. 1 ..... 00000. ..... .....",  Opcode::float_multiply_add, all<indexed, with_addend, with<10, negates>>},
    {"fmul (indexed)",       "01100100 .. 1 ..... 001000 ..... .....",  Opcode::float_multiply, indexed},
    {"fcadd",                "01100100 .. 00000. 100 ... ..... .....",  Opcode::complex_add, quarter_turns, 0, hsd},
    {"fcmla",                "01100100 .. 0 ..... 0.. ... ..... .....", Opcode::complex_multiply, all<binary, merging, with_addend, amount_in<14, 13>>, 0, hsd},
    {"fcmla (indexed)",      "01100100 1. 1 ..... 0001.. ..... .....",  Opcode::complex_multiply, all<indexed_pair, with_addend>},
    // Those of later extensions.
    {"faddp",                "01100100 .. 010 000 100 ... ..... .....", Opcode::float_add, all<merging_binary, shaped<Shape::pairwise>>, 0, hsd, Extension::sve2},
    {"fmaxp, fmaxnmp",       "01100100 .. 010 1.0 100 ... ..... .....", Opcode::float_maximum, all<merging_binary, shaped<Shape::pairwise>, unless<17, prefers_number>>, 0, hsd, Extension::sve2},
    {"fminp, fminnmp",       "01100100 .. 010 1.1 100 ... ..... .....", Opcode::float_minimum, all<merging_binary, shaped<Shape::pairwise>, unless<17, prefers_number>>, 0, hsd, Extension::sve2},
    {"flogb",                "01100101 00 011 ..0 101 ... ..... .....", Opcode::float_logarithm, logarithm_lanes, 0, hsd, Extension::sve2},
    {"fcvtx, fcvtxnt",       "0110010. 00 0010 10 101 ... ..... .....", Opcode::change_precision, rounded_to_odd, Extension::sve2},
    {"fcvtnt (s to h)",      "01100100 10 0010 00 101 ... ..... .....", Opcode::change_precision, converted<32, 16>, Extension::sve2},
    {"fcvtlt (h to s)",      "01100100 10 0010 01 101 ... ..... .....", Opcode::change_precision, converted<16, 32>, Extension::sve2},
    {"fcvtnt (d to s)",      "01100100 11 0010 10 101 ... ..... .....", Opcode::change_precision, converted<64, 32>, Extension::sve2},
    {"fcvtlt (s to d)",      "01100100 11 0010 11 101 ... ..... .....", Opcode::change_precision, converted<32, 64>, Extension::sve2},
    {"fmlalb, fmlslt",       "01100100 10 1 ..... 10.00. ..... .....",  Opcode::multiply_halves, all<halves_to_singles, with<13, negates>>, Extension::sve2},
    {"fmlalb (indexed)",     "01100100 10 1 ..... 01.0.. ..... .....",  Opcode::multiply_halves, all<halves_to_singles, with<13, negates>>, Extension::sve2},
    {"bfcvt, bfcvtnt",       "0110010. 10 0010 10 101 ... ..... .....", Opcode::change_precision, converted<32, 16>, Extension::bf16, is_bfloat},
    {"bfmlalb, bfmlalt",     "01100100 11 1 ..... 10000. ..... .....",  Opcode::multiply_halves, halves_to_singles, Extension::bf16, is_bfloat},
    {"bfmlalb (indexed)",    "01100100 11 1 ..... 0100.. ..... .....",  Opcode::multiply_halves, halves_to_singles, Extension::bf16, is_bfloat},
    {"bfdot",                "01100100 01 1 ..... 100000 ..... .....",  Opcode::bfloat_dot_product, bfloat_pairs, Extension::bf16, accumulates},
    {"bfdot (indexed)",      "01100100 01 1 ..... 010000 ..... .....",  Opcode::bfloat_dot_product, bfloat_pairs, Extension::bf16, accumulates},
    {"bfmmla",               "01100100 01 1 ..... 111001 ..... .....",  Opcode::float_matrix_multiply, bfloat_pairs, Extension::bf16, accumulates | is_bfloat},
    {"fmmla (single)",       "01100100 10 1 ..... 111001 ..... .....",  Opcode::float_matrix_multiply, whole_matrices, Extension::f32mm, accumulates},
    {"fmmla (double)",       "01100100 11 1 ..... 111001 ..... .....",  Opcode::float_matrix_multiply, whole_matrices, Extension::f64mm, accumulates},
}));
// clang-format on

} // namespace
} // namespace sve

std::span<const Encoding> sve_floating_encodings() {
    return sve::sve_floating_table;
}

} // namespace abide::a64
