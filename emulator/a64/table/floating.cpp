// Scalar floating point.
#include "emulator/a64/table/encoding.hpp"

namespace abide::a64 {
namespace {

using namespace trait;

/// 0 if the type is reserved.
unsigned size_of_type(unsigned type) {
    return std::array{32U, 64U, 0U, 16U}.at(type);
}

bool one_number(Word word, Instruction& out) {
    out.size = out.source_size = size_of_type(word.bits(23, 22));
    out.extension = out.size == 16 ? Extension::fp16 : out.extension;
    out.d = v(word.d());
    out.n = v(word.n());
    return out.size != 0;
}

bool two_numbers(Word word, Instruction& out) {
    out.m = v(word.m());
    return one_number(word, out);
}

bool three_numbers(Word word, Instruction& out) {
    out.a = v(word.a());
    out.traits |= (word.bit(21) ? inverts : 0) | (word.bit(21) != word.bit(15) ? negates : 0);
    return two_numbers(word, out);
}

bool copied_number(Word word, Instruction& out) {
    out.element = 0;
    return one_number(word, out);
}

bool constant_number(Word word, Instruction& out) {
    const bool is_valid = one_number(word, out);
    out.n = Register::none;
    out.immediate = is_valid ? expand_float(word.bits(20, 13), out.size) : 0;
    return is_valid;
}

bool rounded_number(Word word, Instruction& out) {
    const unsigned mode = word.bits(17, 15);
    out.rounding = mode < 6 ? static_cast<Rounding>(mode) : Rounding::as_fpcr_says;
    out.traits |= mode == 6 ? signals : 0;
    return one_number(word, out) && mode != 5;
}

bool wide_number(Word word, Instruction& out) {
    return one_number(word, out) && out.size != 16;
}

bool other_precision(Word word, Instruction& out) {
    one_number(word, out);
    out.extension = Extension::none;
    out.size = size_of_type(word.bits(16, 15));
    return out.size != 0 && out.source_size != 0 && out.size != out.source_size;
}

bool chosen_number(Word word, Instruction& out) {
    out.condition = byte(word.bits(15, 12));
    return two_numbers(word, out);
}

bool compared_numbers(Word word, Instruction& out) {
    const bool is_valid = two_numbers(word, out);
    out.d = Register::none;
    out.traits |= word.bit(4) ? signals : 0;
    if (const bool is_conditional = word.bit(10); is_conditional) {
        out.condition = byte(word.bits(15, 12));
        out.other_flags = byte(word.bits(3, 0));
    } else if (word.bit(3)) {
        out.m = Register::none;
    }
    return is_valid;
}

/// Between a general register and a number, in the direction that the opcode says.
bool between_files(Word word, Instruction& out) {
    const bool is_valid = one_number(word, out);
    const unsigned width = word.bit(31) ? 64 : 32;
    if (out.opcode == Opcode::integer_to_float) {
        out.n = x(word.n());
        out.source_size = width;
    } else {
        out.d = x(word.d());
        out.size = width;
        out.rounding = word.bits(18, 17) == 0b10 ? Rounding::nearest_away : static_cast<Rounding>(word.bits(20, 19));
    }
    out.is_signed = !word.bit(16);
    const bool is_fixed_point = !word.bit(21);
    out.amount = is_fixed_point ? 64 - word.bits(15, 10) : 0;
    return is_valid && out.amount <= width;
}

bool moved_bits(Word word, Instruction& out) {
    one_number(word, out);
    const bool is_upper_half = word.bit(19);
    out.size = out.source_size = is_upper_half ? 64 : out.size;
    if (word.bit(16)) {
        out.n = x(word.n());
        out.result_element = is_upper_half ? 1 : 0;
    } else {
        out.d = x(word.d());
        out.element = is_upper_half ? 1 : 0;
    }
    return out.size == 16 || out.size == (word.bit(31) ? 64 : 32);
}

// clang-format off
constexpr auto floating_table = std::to_array<Encoding>({
    {"fmul",            "000 11110 .. 1 ..... 000010 ..... .....", Opcode::float_multiply, two_numbers},
    {"fdiv",            "000 11110 .. 1 ..... 000110 ..... .....", Opcode::float_divide, two_numbers},
    {"fadd",            "000 11110 .. 1 ..... 001010 ..... .....", Opcode::float_add, two_numbers},
    {"fsub",            "000 11110 .. 1 ..... 001110 ..... .....", Opcode::float_subtract, two_numbers},
    {"fmax",            "000 11110 .. 1 ..... 010010 ..... .....", Opcode::float_maximum, two_numbers},
    {"fmin",            "000 11110 .. 1 ..... 010110 ..... .....", Opcode::float_minimum, two_numbers},
    {"fmaxnm",          "000 11110 .. 1 ..... 011010 ..... .....", Opcode::float_maximum, two_numbers, prefers_number},
    {"fminnm",          "000 11110 .. 1 ..... 011110 ..... .....", Opcode::float_minimum, two_numbers, prefers_number},
    {"fnmul",           "000 11110 .. 1 ..... 100010 ..... .....", Opcode::float_multiply, two_numbers, negates},
    {"fmadd and kin",   "000 11111 .. . ..... ...... ..... .....", Opcode::float_multiply_add, three_numbers},
    {"fmov",            "000 11110 .. 1 00000 010000 ..... .....", Opcode::duplicate, copied_number},
    {"fabs",            "000 11110 .. 1 00000 110000 ..... .....", Opcode::float_absolute, one_number},
    {"fneg",            "000 11110 .. 1 00001 010000 ..... .....", Opcode::float_negate, one_number},
    {"fsqrt",           "000 11110 .. 1 00001 110000 ..... .....", Opcode::square_root, one_number},
    {"fcvt",            "000 11110 .. 1 0001. .10000 ..... .....", Opcode::change_precision, other_precision},
    {"frintn and kin",  "000 11110 .. 1 001.. .10000 ..... .....", Opcode::float_round, rounded_number},
    {"frint32z and kin","000 11110 .. 1 0100. .10000 ..... .....", Opcode::round_into_range, wide_number, Extension::frintts},
    {"fmov (immediate)","000 11110 .. 1 ..... ...100 00000 .....", Opcode::vector_constant, constant_number},
    {"fcmp, fcmpe",     "000 11110 .. 1 ..... 001000 ..... ..000", Opcode::float_compare, compared_numbers, sets_flags},
    {"fccmp, fccmpe",   "000 11110 .. 1 ..... ....01 ..... .....", Opcode::float_compare, compared_numbers, sets_flags},
    {"fcsel",           "000 11110 .. 1 ..... ....11 ..... .....", Opcode::float_select, chosen_number},
    {"scvtf (fixed)",   ".00 11110 .. 0 0001. ...... ..... .....", Opcode::integer_to_float, between_files},
    {"fcvtzs (fixed)",  ".00 11110 .. 0 1100. ...... ..... .....", Opcode::float_to_integer, between_files},
    {"scvtf, ucvtf",    ".00 11110 .. 1 0001. 000000 ..... .....", Opcode::integer_to_float, between_files},
    {"fcvtzs and kin",  ".00 11110 .. 1 ..00. 000000 ..... .....", Opcode::float_to_integer, between_files},
    {"fcvtas, fcvtau",  ".00 11110 .. 1 0010. 000000 ..... .....", Opcode::float_to_integer, between_files},
    {"fjcvtzs",         "000 11110 01 1 11110 000000 ..... .....", Opcode::convert_for_javascript, between_files, Extension::jscvt, sets_flags},
    {"fmov (to Xd)",    ".00 11110 .. 1 00110 000000 ..... .....", Opcode::extract_element, moved_bits},
    {"fmov (from Xn)",  ".00 11110 .. 1 00111 000000 ..... .....", Opcode::duplicate, moved_bits},
    {"fmov (from top)", "100 11110 10 1 01110 000000 ..... .....", Opcode::extract_element, moved_bits},
    {"fmov (to top)",   "100 11110 10 1 01111 000000 ..... .....", Opcode::insert_element, moved_bits, merges},
});
// clang-format on

} // namespace

std::uint64_t expand_float(unsigned immediate, unsigned size) {
    const unsigned exponent_size = std::array{5U, 8U, 11U}.at(size / 32);
    const std::uint64_t top_of_exponent = std::uint64_t{1} << (exponent_size - 1);
    const std::uint64_t exponent =
        ((immediate & 0x40) != 0 ? top_of_exponent - 4 : top_of_exponent) | (immediate >> 4 & 3);
    const std::uint64_t sign = immediate >> 7;
    return ((sign << exponent_size | exponent) << 4 | (immediate & 0xf)) << (size - exponent_size - 5);
}

std::span<const Encoding> floating_encodings() {
    return floating_table;
}

} // namespace abide::a64
