// SVE2's instructions on integers, its cryptography, and SVE's forms of I8MM.
#include "emulator/a64/table/sve_formats.hpp"

namespace abide::a64 {
namespace sve {
namespace {

using namespace sizes;
using namespace trait;

/// The selector, or the third source, lies where n usually does.
bool ternary(Word word, Instruction& out) {
    destructive(word, out);
    out.a = std::exchange(out.m, v(word.m()));
    return set_lanes(word, out, 64);
}

/// n gives its bottom lanes and m its top ones, or the reverse if the bit is set.
template <unsigned Bit>
bool crosswise(Word word, Instruction& out) {
    out.is_upper = word.bit(Bit);
    out.is_second_upper = !out.is_upper;
    return true;
}

bool pairs_into_wider(Word word, Instruction& out) {
    merging_unary(word, out);
    out.source_size /= 2;
    return true;
}

bool widening_shift(Word word, Instruction& out) {
    unary(word, out);
    const bool is_valid = shift_amount<20, Shift::left>(word, out) && set_lanes(word, out, 2 * out.size);
    out.source_size /= 2;
    out.shape = Shape::widening;
    return is_valid;
}

bool narrowing_shift(Word word, Instruction& out) {
    unary(word, out);
    const bool is_valid = shift_amount<20, Shift::right>(word, out) && set_lanes(word, out, 2 * out.size);
    out.size /= 2;
    out.shape = Shape::narrowing;
    out.is_upper = word.bit(10);
    return is_valid;
}

bool narrowed(Word word, Instruction& out) {
    const bool is_valid = narrowing_shift(word, out);
    return is_valid && std::exchange(out.amount, 0) == out.size;
}

bool upper_halves(Word word, Instruction& out) {
    two_sizes<Shape::narrowing>(word, out);
    out.amount = out.size;
    out.is_upper = word.bit(10);
    return true;
}

bool long_polynomials(Word word, Instruction& out) {
    widening(word, out);
    set_lanes(word, out, 128);
    out.source_size = 64;
    return true;
}

bool carried(Word word, Instruction& out) {
    binary(word, out);
    return set_lanes(word, out, word.bit(22) ? 64 : 32);
}

bool turned(Word word, Instruction& out) {
    out.amount = word.bit(10) ? 3 : 1;
    return destructive(word, out);
}

/// For the mixed forms of I8MM: the bit says which of the two sources is the signed one.
template <unsigned Bit>
bool first_signed_if(Word word, Instruction& out) {
    out.is_signed = word.bit(Bit);
    out.is_second_signed = !out.is_signed;
    return true;
}

bool byte_matrices(Word word, Instruction& out) {
    binary(word, out);
    set_lanes(word, out, 32);
    out.is_signed = !word.bit(23);
    out.is_second_signed = !word.bit(22);
    return quartered(word, out) && word.bits(23, 22) != 1;
}

// clang-format off
constexpr auto sve2_table = interpreted(Extension::sve2, std::to_array<Encoding>({
    {"eor3",                     "00000100 00 1 ..... 001110 ..... .....",  Opcode::three_way_xor, ternary},
    {"bcax",                     "00000100 01 1 ..... 001110 ..... .....",  Opcode::clear_and_xor, ternary},
    {"bsl, bsl1n",               "00000100 0. 1 ..... 001111 ..... .....",  Opcode::bit_select, all<ternary, with<22, inverts_first>>},
    {"bsl2n",                    "00000100 10 1 ..... 001111 ..... .....",  Opcode::bit_select, ternary, inverts},
    {"nbsl",                     "00000100 11 1 ..... 001111 ..... .....",  Opcode::bit_select, ternary, negates},
    {"xar",                      "00000100 .. 1 ..... 001101 ..... .....",  Opcode::xor_and_rotate, all<destructive, shift_amount<20, Shift::right>>},
    {"mul",                      "00000100 .. 1 ..... 011000 ..... .....",  Opcode::vector_multiply, binary},
    {"pmul",                     "00000100 00 1 ..... 011001 ..... .....",  Opcode::polynomial_multiply, binary},
    {"smulh, umulh",             "00000100 .. 1 ..... 01101. ..... .....",  Opcode::vector_multiply, all<binary, unsigned_if<10>>, halves},
    {"sqdmulh, sqrdmulh",        "00000100 .. 1 ..... 01110. ..... .....",  Opcode::doubling_multiply, all<binary, as_signed, with<10, rounds>>, saturates},
    {"sqshl, uqshl (immediate)", "00000100 .. 00 011. 100 ... ..... .....", Opcode::shift_left, all<in_place, merging, shift_amount<9, Shift::left>, unsigned_if<16>>, saturates},
    {"srshr, urshr",             "00000100 .. 00 110. 100 ... ..... .....", Opcode::shift_right, all<in_place, merging, shift_amount<9, Shift::right>, unsigned_if<16>>, rounds},
    {"sqshlu",                   "00000100 .. 00 1111 100 ... ..... .....", Opcode::shift_left, all<in_place, merging, shift_amount<9, Shift::left>, as_signed>, saturates | unsigned_result},
    {"srshl, urshlr",            "01000100 .. 00 0.1. 100 ... ..... .....", Opcode::shift_by_vector, all<merging_binary, unsigned_if<16>, reversed_if<18>>, rounds},
    {"sqshl, uqrshlr",           "01000100 .. 00 1... 100 ... ..... .....", Opcode::shift_by_vector, all<merging_binary, unsigned_if<16>, with<17, rounds>, reversed_if<18>>, saturates},
    {"shadd, urhadd",            "01000100 .. 010 .0. 100 ... ..... .....", Opcode::vector_add, all<merging_binary, unsigned_if<16>, with<18, rounds>>, halves},
    {"shsub, uhsubr",            "01000100 .. 010 .1. 100 ... ..... .....", Opcode::vector_subtract, all<merging_binary, unsigned_if<16>, reversed_if<18>>, halves},
    {"sqadd, uqadd",             "01000100 .. 011 00. 100 ... ..... .....", Opcode::vector_add, all<merging_binary, unsigned_if<16>>, saturates},
    {"sqsub, uqsubr",            "01000100 .. 011 .1. 100 ... ..... .....", Opcode::vector_subtract, all<merging_binary, unsigned_if<16>, reversed_if<18>>, saturates},
    {"suqadd, usqadd",           "01000100 .. 011 10. 100 ... ..... .....", Opcode::add_mixed_signs, all<merging_binary, unsigned_if<16>>, saturates},
    {"urecpe, ursqrte",          "01000100 10 000 00. 101 ... ..... .....", Opcode::integer_estimate, all<merging_unary, amount_in<16, 16>>},
    {"sadalp, uadalp",           "01000100 .. 000 10. 101 ... ..... .....", Opcode::add_pairs_long, all<pairs_into_wider, unsigned_if<16>>, accumulates, bhs},
    {"sqabs",                    "01000100 .. 001 000 101 ... ..... .....", Opcode::absolute, all<merging_unary, as_signed>, saturates},
    {"sqneg",                    "01000100 .. 001 001 101 ... ..... .....", Opcode::negate, all<merging_unary, as_signed>, saturates},
    {"addp",                     "01000100 .. 010 001 101 ... ..... .....", Opcode::vector_add, all<merging_binary, shaped<Shape::pairwise>>},
    {"smaxp, umaxp",             "01000100 .. 010 10. 101 ... ..... .....", Opcode::maximum, all<merging_binary, shaped<Shape::pairwise>, unsigned_if<16>>},
    {"sminp, uminp",             "01000100 .. 010 11. 101 ... ..... .....", Opcode::minimum, all<merging_binary, shaped<Shape::pairwise>, unsigned_if<16>>},
    {"sqdmlalbt, sqdmlslbt",     "01000100 .. 0 ..... 00001. ..... .....",  Opcode::doubling_multiply, all<widening, crosswise<21>, as_signed, with<10, negates>>, saturates | accumulates, bhs},
    {"cdot",                     "01000100 1. 0 ..... 0001.. ..... .....",  Opcode::complex_dot_product, all<binary, quartered, amount_in<11, 10>>, accumulates},
    {"cmla, sqrdcmlah",          "01000100 .. 0 ..... 001... ..... .....",  Opcode::integer_complex_multiply, all<binary, amount_in<11, 10>, with<12, saturates>>, accumulates},
    {"smlalb, umlslt",           "01000100 .. 0 ..... 010... ..... .....",  Opcode::vector_multiply, all<widening, unsigned_if<11>, with<12, negates>>, accumulates, bhs},
    {"sqdmlalb, sqdmlslt",       "01000100 .. 0 ..... 0110.. ..... .....",  Opcode::doubling_multiply, all<widening, as_signed, with<11, negates>>, saturates | accumulates, bhs},
    {"sqrdmlah, sqrdmlsh",       "01000100 .. 0 ..... 01110. ..... .....",  Opcode::doubling_multiply, all<binary, as_signed, with<10, negates>>, saturates | rounds | accumulates},
    // By an element.
    {"mla, mls",                 "01000100 .. 1 ..... 00001. ..... .....",  Opcode::vector_multiply, all<indexed, with<10, negates>>, accumulates},
    {"sqrdmlah, sqrdmlsh",       "01000100 .. 1 ..... 00010. ..... .....",  Opcode::doubling_multiply, all<indexed, as_signed, with<10, negates>>, saturates | rounds | accumulates},
    {"sqdmlalb, sqdmlslt",       "01000100 1. 1 ..... 001... ..... .....",  Opcode::doubling_multiply, all<indexed_widening, as_signed, with<12, negates>>, saturates | accumulates},
    {"cdot",                     "01000100 1. 1 ..... 0100.. ..... .....",  Opcode::complex_dot_product, all<indexed, quartered, amount_in<11, 10>>, accumulates},
    {"cmla, sqrdcmlah",          "01000100 1. 1 ..... 011... ..... .....",  Opcode::integer_complex_multiply, all<indexed_pair, with<12, saturates>>, accumulates},
    {"smlalb, umlslt",           "01000100 1. 1 ..... 10.... ..... .....",  Opcode::vector_multiply, all<indexed_widening, unsigned_if<12>, with<13, negates>>, accumulates},
    {"smullb, umullt",           "01000100 1. 1 ..... 110... ..... .....",  Opcode::vector_multiply, all<indexed_widening, unsigned_if<12>>},
    {"sqdmullb, sqdmullt",       "01000100 1. 1 ..... 1110.. ..... .....",  Opcode::doubling_multiply, all<indexed_widening, as_signed>, saturates},
    {"sqdmulh, sqrdmulh",        "01000100 .. 1 ..... 11110. ..... .....",  Opcode::doubling_multiply, all<indexed, as_signed, with<10, rounds>>, saturates},
    {"mul",                      "01000100 .. 1 ..... 111110 ..... .....",  Opcode::vector_multiply, indexed},
    // Widening, accumulating and narrowing.
    {"saddlb, uaddlt",           "01000101 .. 0 ..... 0000.. ..... .....",  Opcode::vector_add, all<widening, unsigned_if<11>>, 0, bhs},
    {"ssublb, usublt",           "01000101 .. 0 ..... 0001.. ..... .....",  Opcode::vector_subtract, all<widening, unsigned_if<11>>, 0, bhs},
    {"sabdlb, uabdlt",           "01000101 .. 0 ..... 0011.. ..... .....",  Opcode::absolute_difference, all<widening, unsigned_if<11>>, 0, bhs},
    {"saddwb, uaddwt",           "01000101 .. 0 ..... 0100.. ..... .....",  Opcode::vector_add, all<widening, shaped<Shape::half_wide>, unsigned_if<11>>, 0, bhs},
    {"ssubwb, usubwt",           "01000101 .. 0 ..... 0101.. ..... .....",  Opcode::vector_subtract, all<widening, shaped<Shape::half_wide>, unsigned_if<11>>, 0, bhs},
    {"sqdmullb, sqdmullt",       "01000101 .. 0 ..... 01100. ..... .....",  Opcode::doubling_multiply, all<widening, as_signed>, saturates, bhs},
    {"pmullb, pmullt",           "01000101 .1 0 ..... 01101. ..... .....",  Opcode::polynomial_multiply, widening},
    {"pmullb (128 bits)",        "01000101 00 0 ..... 01101. ..... .....",  Opcode::polynomial_multiply, long_polynomials, Extension::sve_pmull},
    {"smullb, umullt",           "01000101 .. 0 ..... 0111.. ..... .....",  Opcode::vector_multiply, all<widening, unsigned_if<11>>, 0, bhs},
    {"saddlbt",                  "01000101 .. 0 ..... 100000 ..... .....",  Opcode::vector_add, all<widening, crosswise<10>, as_signed>, 0, bhs},
    {"ssublbt, ssubltb",         "01000101 .. 0 ..... 10001. ..... .....",  Opcode::vector_subtract, all<widening, crosswise<10>, as_signed>, 0, bhs},
    {"eorbt, eortb",             "01000101 .. 0 ..... 10010. ..... .....",  Opcode::interleaving_xor, all<binary, crosswise<10>>, merges},
    {"sshllb, ushllt",           "01000101 0. 0 ..... 1010.. ..... .....",  Opcode::shift_left, all<widening_shift, unsigned_if<11>, top_if<10>>},
    {"sabalb, uabalt",           "01000101 .. 0 ..... 1100.. ..... .....",  Opcode::absolute_difference, all<widening, unsigned_if<11>>, accumulates, bhs},
    {"adclb, sbclt",             "01000101 .. 0 ..... 11010. ..... .....",  Opcode::add_long_with_carry, all<carried, top_if<10>, with<23, inverts>>, accumulates},
    {"cadd, sqcadd",             "01000101 .. 0 0000. 11011. ..... .....",  Opcode::integer_complex_add, all<turned, with<16, saturates>>},
    {"ssra, ursra",              "01000101 .. 0 ..... 1110.. ..... .....",  Opcode::shift_right, all<unary, shift_amount<20, Shift::right>, unsigned_if<10>, with<11, rounds>>, accumulates},
    {"sri",                      "01000101 .. 0 ..... 111100 ..... .....",  Opcode::shift_right, all<unary, shift_amount<20, Shift::right>>, merges},
    {"sli",                      "01000101 .. 0 ..... 111101 ..... .....",  Opcode::shift_left, all<unary, shift_amount<20, Shift::left>>, merges},
    {"saba, uaba",               "01000101 .. 0 ..... 11111. ..... .....",  Opcode::absolute_difference, all<binary, unsigned_if<10>>, accumulates},
    {"sqshrunb, sqrshrunt",      "01000101 0. 1 ..... 0000.. ..... .....",  Opcode::shift_right, all<narrowing_shift, as_signed, with<11, rounds>>, saturates | unsigned_result},
    {"shrnb, rshrnt",            "01000101 0. 1 ..... 0001.. ..... .....",  Opcode::shift_right, all<narrowing_shift, with<11, rounds>>},
    {"sqshrnb, uqrshrnt",        "01000101 0. 1 ..... 001... ..... .....",  Opcode::shift_right, all<narrowing_shift, unsigned_if<12>, with<11, rounds>>, saturates},
    {"sqxtnb, uqxtnt",           "01000101 0. 1 ..000 0100.. ..... .....",  Opcode::shift_right, all<narrowed, unsigned_if<11>>, saturates},
    {"sqxtunb, sqxtunt",         "01000101 0. 1 ..000 01010. ..... .....",  Opcode::shift_right, all<narrowed, as_signed>, saturates | unsigned_result},
    {"addhnb, raddhnt",          "01000101 .. 1 ..... 0110.. ..... .....",  Opcode::vector_add, all<upper_halves, with<11, rounds>>, 0, bhs},
    {"subhnb, rsubhnt",          "01000101 .. 1 ..... 0111.. ..... .....",  Opcode::vector_subtract, all<upper_halves, with<11, rounds>>, 0, bhs},
    {"histseg",                  "01000101 00 1 ..... 101000 ..... .....",  Opcode::count_matches_in_segment, binary},
    {"histcnt",                  "01000101 1. 1 ..... 110 ... ..... .....", Opcode::count_matches, all<binary, governed>},
    // Optional parts.
    {"bext",                     "01000101 .. 0 ..... 101100 ..... .....",  Opcode::gather_bits, binary, Extension::sve_bitperm},
    {"bdep",                     "01000101 .. 0 ..... 101101 ..... .....",  Opcode::scatter_bits, binary, Extension::sve_bitperm},
    {"bgrp",                     "01000101 .. 0 ..... 101110 ..... .....",  Opcode::group_bits, binary, Extension::sve_bitperm},
    {"aesmc",                    "01000101 00 1 00000 111000 00000 .....",  Opcode::aes_mix, in_place, Extension::sve_aes},
    {"aesimc",                   "01000101 00 1 00000 111001 00000 .....",  Opcode::aes_unmix, in_place, Extension::sve_aes},
    {"aese",                     "01000101 00 1 00010 111000 ..... .....",  Opcode::aes_encrypt, destructive, Extension::sve_aes},
    {"aesd",                     "01000101 00 1 00010 111001 ..... .....",  Opcode::aes_decrypt, destructive, Extension::sve_aes},
    {"sm4e",                     "01000101 00 1 00011 111000 ..... .....",  Opcode::sm4_encrypt, destructive, Extension::sve_sm4},
    {"sm4ekey",                  "01000101 00 1 ..... 111100 ..... .....",  Opcode::sm4_key, binary, Extension::sve_sm4},
    {"rax1",                     "01000101 00 1 ..... 111101 ..... .....",  Opcode::rotate_and_xor, all<binary, lanes_of<64>>, Extension::sve_sha3},
    {"usdot",                    "01000100 10 0 ..... 011110 ..... .....",  Opcode::dot_product, all<binary, quartered, first_signed_if<10>>, Extension::i8mm, accumulates},
    {"usdot, sudot (indexed)",   "01000100 10 1 ..... 00011. ..... .....",  Opcode::dot_product, all<indexed, quartered, first_signed_if<10>>, Extension::i8mm, accumulates},
    {"smmla, ummla",             "01000101 .. 0 ..... 100110 ..... .....",  Opcode::matrix_multiply, byte_matrices, Extension::i8mm, accumulates},
}));
// clang-format on

} // namespace
} // namespace sve

std::span<const Encoding> sve2_encodings() {
    return sve::sve2_table;
}

} // namespace abide::a64
