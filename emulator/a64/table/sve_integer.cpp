// SVE's arithmetic on integers, and its counts of lanes.
#include "emulator/a64/table/sve_formats.hpp"

namespace abide::a64 {
namespace sve {
namespace {

using namespace sizes;
using namespace trait;

/// `mad` and `msb` overwrite a factor, and not the addend.
bool overwriting_factor(Word word, Instruction& out) {
    merging_binary(word, out);
    out.a = std::exchange(out.m, v(word.m()));
    return true;
}

bool summed(Word word, Instruction& out) {
    reduction(word, out);
    out.size = 64;
    return !out.is_signed || out.source_size < 64;
}

template <unsigned Low>
bool shift_kind(Word word, Instruction& out) {
    constexpr std::array kinds{Shift::signed_right, Shift::right, Shift::rotate, Shift::left};
    out.shift = kinds.at(word.bits(Low + 1, Low));
    return out.shift != Shift::rotate;
}

bool extension_from(Word word, Instruction& out) {
    merging_unary(word, out);
    out.amount = 8U << word.bits(18, 17);
    return out.amount < out.size;
}

bool with_all_ones(Word word, Instruction& out) {
    out.immediate = ~std::uint64_t{0};
    return merging_unary(word, out);
}

/// Eight bits, which bit 13 moves up by eight.
bool shifted_byte(Word word, Instruction& out) {
    in_place(word, out);
    out.immediate = in_each_lane(word.bits(12, 5) << (word.bit(13) ? 8 : 0), out.size);
    return out.size > 8 || !word.bit(13);
}

bool plain_byte(Word word, Instruction& out) {
    in_place(word, out);
    out.immediate =
        in_each_lane(out.is_signed ? static_cast<std::uint64_t>(word.signed_bits(12, 5)) : word.bits(12, 5), out.size);
    return true;
}

bool bit_mask(Word word, Instruction& out) {
    in_place(word, out);
    out.immediate = expand_bit_mask(word.bits(17, 5), 64);
    return set_lanes(word, out, 64) && out.immediate;
}

bool start_and_step(Word word, Instruction& out) {
    only_result(word, out);
    if (word.bit(10)) {
        out.n = x(word.n());
    } else {
        out.distance = static_cast<std::int32_t>(word.signed_bits(9, 5));
    }
    if (word.bit(11)) {
        out.m = x(word.m());
    } else {
        out.immediate = static_cast<std::uint64_t>(word.signed_bits(20, 16));
    }
    return true;
}

bool scaled_offsets(Word word, Instruction& out) {
    binary(word, out);
    set_lanes(word, out, word.bits(23, 22) == 2 ? 32 : 64);
    out.source_size = word.bit(23) ? out.size : 32;
    out.is_signed = word.bits(23, 22) == 0;
    out.amount = word.bits(11, 10);
    return true;
}

unsigned counted_lanes(Word word) {
    return lanes_in_pattern(word.n(), 8 * word.vector_size / size_field(word)) * (word.bits(19, 16) + 1);
}

bool plus_lanes(Word word, Instruction& out) {
    const std::int64_t count = counted_lanes(word);
    out.d = x(word.d());
    const bool is_step = word.bit(20) && out.d != Register::none;
    return set_scalable_sum(word, out, is_step ? out.d : Register::none, word.bit(10) ? -count : count);
}

bool scalar_by_pattern(Word word, Instruction& out) {
    out.d = out.n = x(word.d());
    out.immediate = counted_lanes(word);
    return set_lanes(word, out, word.bit(20) ? 64 : 32);
}

bool vector_by_pattern(Word word, Instruction& out) {
    out.immediate = counted_lanes(word);
    return in_place(word, out);
}

/// `source_size` is that of the lanes which are counted.
bool scalar_by_predicate(Word word, Instruction& out) {
    set_lanes(word, out, size_field(word));
    out.d = out.n = x(word.d());
    out.m = p(word.bits(8, 5));
    out.size = out.has(saturates) && !word.bit(10) ? 32 : 64;
    return true;
}

bool vector_by_predicate(Word word, Instruction& out) {
    out.m = p(word.bits(8, 5));
    return in_place(word, out);
}

bool active_lanes(Word word, Instruction& out) {
    scalar_by_predicate(word, out);
    out.n = Register::none;
    out.governing = p(word.bits(13, 10));
    return true;
}

// clang-format off
constexpr auto sve_integer_table = interpreted(Extension::sve, std::to_array<Encoding>({
    {"add",                      "00000100 .. 000 000 000 ... ..... .....",  Opcode::vector_add, merging_binary},
    {"sub, subr",                "00000100 .. 000 0.1 000 ... ..... .....",  Opcode::vector_subtract, all<merging_binary, reversed_if<17>>},
    {"smax, umax",               "00000100 .. 001 00. 000 ... ..... .....",  Opcode::maximum, all<merging_binary, unsigned_if<16>>},
    {"smin, umin",               "00000100 .. 001 01. 000 ... ..... .....",  Opcode::minimum, all<merging_binary, unsigned_if<16>>},
    {"sabd, uabd",               "00000100 .. 001 10. 000 ... ..... .....",  Opcode::absolute_difference, all<merging_binary, unsigned_if<16>>},
    {"mul",                      "00000100 .. 010 000 000 ... ..... .....",  Opcode::vector_multiply, merging_binary},
    {"smulh, umulh",             "00000100 .. 010 01. 000 ... ..... .....",  Opcode::vector_multiply, all<merging_binary, unsigned_if<16>>, halves},
    {"sdiv, udivr",              "00000100 1. 010 1.. 000 ... ..... .....",  Opcode::vector_divide, all<merging_binary, unsigned_if<16>, reversed_if<17>>},
    {"orr",                      "00000100 .. 011 000 000 ... ..... .....",  Opcode::vector_or, merging_binary},
    {"eor",                      "00000100 .. 011 001 000 ... ..... .....",  Opcode::vector_xor, merging_binary},
    {"and, bic",                 "00000100 .. 011 01. 000 ... ..... .....",  Opcode::vector_and, all<merging_binary, with<16, inverts>>},
    {"saddv, uaddv",             "00000100 .. 000 00. 001 ... ..... .....",  Opcode::vector_add, all<unsigned_if<16>, summed>},
    {"smaxv, umaxv",             "00000100 .. 001 00. 001 ... ..... .....",  Opcode::maximum, all<reduction, unsigned_if<16>>},
    {"sminv, uminv",             "00000100 .. 001 01. 001 ... ..... .....",  Opcode::minimum, all<reduction, unsigned_if<16>>},
    {"orv",                      "00000100 .. 011 000 001 ... ..... .....",  Opcode::vector_or, reduction},
    {"eorv",                     "00000100 .. 011 001 001 ... ..... .....",  Opcode::vector_xor, reduction},
    {"andv",                     "00000100 .. 011 010 001 ... ..... .....",  Opcode::vector_and, reduction},
    {"mla, mls",                 "00000100 .. 0 ..... 01. ... ..... .....",  Opcode::vector_multiply, all<binary, merging, with<13, negates>>, accumulates},
    {"mad, msb",                 "00000100 .. 0 ..... 11. ... ..... .....",  Opcode::vector_multiply, all<overwriting_factor, with<13, negates>>, accumulates},
    {"asr, lsr (immediate)",     "00000100 .. 00 000. 100 ... ..... .....",  Opcode::shift_right, all<in_place, merging, shift_amount<9, Shift::right>, unsigned_if<16>>},
    {"lsl (immediate)",          "00000100 .. 00 0011 100 ... ..... .....",  Opcode::shift_left, all<in_place, merging, shift_amount<9, Shift::left>>},
    {"asrd",                     "00000100 .. 00 0100 100 ... ..... .....",  Opcode::shift_for_divide, all<in_place, merging, shift_amount<9, Shift::right>, as_signed>},
    {"asr, lslr",                "00000100 .. 010 ... 100 ... ..... .....",  Opcode::shift_lanes, all<merging_binary, shift_kind<16>, reversed_if<18>>},
    {"asr, lsl (wide)",          "00000100 .. 011 0.. 100 ... ..... .....",  Opcode::shift_lanes, all<merging_binary, shift_kind<16>, shaped<Shape::wide_second>>, 0, bhs},
    {"abs",                      "00000100 .. 010 110 101 ... ..... .....",  Opcode::absolute, all<merging_unary, as_signed>},
    {"neg",                      "00000100 .. 010 111 101 ... ..... .....",  Opcode::negate, all<merging_unary, as_signed>},
    {"sxtb, uxtw",               "00000100 .. 010 ... 101 ... ..... .....",  Opcode::extend_lanes, all<extension_from, unsigned_if<16>>},
    {"cls",                      "00000100 .. 011 000 101 ... ..... .....",  Opcode::vector_leading_signs, merging_unary},
    {"clz",                      "00000100 .. 011 001 101 ... ..... .....",  Opcode::vector_leading_zeros, merging_unary},
    {"cnt",                      "00000100 .. 011 010 101 ... ..... .....",  Opcode::count_ones, merging_unary},
    {"cnot",                     "00000100 .. 011 011 101 ... ..... .....",  Opcode::logical_not, merging_unary},
    {"not",                      "00000100 .. 011 110 101 ... ..... .....",  Opcode::vector_xor, with_all_ones},
    // Without a predicate.
    {"add",                      "00000100 .. 1 ..... 000 000 ..... .....",  Opcode::vector_add, binary},
    {"sub",                      "00000100 .. 1 ..... 000 001 ..... .....",  Opcode::vector_subtract, binary},
    {"sqadd, uqadd",             "00000100 .. 1 ..... 000 10. ..... .....",  Opcode::vector_add, all<binary, unsigned_if<10>>, saturates},
    {"sqsub, uqsub",             "00000100 .. 1 ..... 000 11. ..... .....",  Opcode::vector_subtract, all<binary, unsigned_if<10>>, saturates},
    {"and",                      "00000100 00 1 ..... 001100 ..... .....",   Opcode::vector_and, all<binary, lanes_of<64>>},
    {"orr",                      "00000100 01 1 ..... 001100 ..... .....",   Opcode::vector_or, all<binary, lanes_of<64>>},
    {"eor",                      "00000100 10 1 ..... 001100 ..... .....",   Opcode::vector_xor, all<binary, lanes_of<64>>},
    {"bic",                      "00000100 11 1 ..... 001100 ..... .....",   Opcode::vector_and, binary, inverts},
    {"index",                    "00000100 .. 1 ..... 0100.. ..... .....",   Opcode::index_lanes, start_and_step},
    {"asr, lsl (wide)",          "00000100 .. 1 ..... 1000.. ..... .....",   Opcode::shift_lanes, all<binary, shift_kind<10>, shaped<Shape::wide_second>>, 0, bhs},
    {"asr, lsr (immediate)",     "00000100 .. 1 ..... 10010. ..... .....",   Opcode::shift_right, all<unary, shift_amount<20, Shift::right>, unsigned_if<10>>},
    {"lsl (immediate)",          "00000100 .. 1 ..... 100111 ..... .....",   Opcode::shift_left, all<unary, shift_amount<20, Shift::left>>},
    {"adr",                      "00000100 .. 1 ..... 1010.. ..... .....",   Opcode::address_lanes, scaled_offsets},
    {"sdot, udot",               "01000100 1. 0 ..... 00000. ..... .....",   Opcode::dot_product, all<binary, quartered, unsigned_if<10>>, accumulates},
    {"sdot (indexed)",           "01000100 1. 1 ..... 00000. ..... .....",   Opcode::dot_product, all<indexed, quartered, unsigned_if<10>>, accumulates},
    {"orr (immediate)",          "00000101 00 0000 ............. .....",     Opcode::vector_or, bit_mask},
    {"eor (immediate)",          "00000101 01 0000 ............. .....",     Opcode::vector_xor, bit_mask},
    {"and (immediate)",          "00000101 10 0000 ............. .....",     Opcode::vector_and, bit_mask},
    {"add (immediate)",          "00100101 .. 100 000 11 ......... .....",   Opcode::vector_add, shifted_byte},
    {"sub (immediate)",          "00100101 .. 100 001 11 ......... .....",   Opcode::vector_subtract, shifted_byte},
    {"subr (immediate)",         "00100101 .. 100 011 11 ......... .....",   Opcode::vector_subtract, all<shifted_byte, reversed_if<17>>},
    {"sqadd, sqsub (immediate)", "00100101 .. 100 1.0 11 ......... .....",   Opcode::add_mixed_signs, all<shifted_byte, as_signed, with<17, negates>>, saturates},
    {"uqadd (immediate)",        "00100101 .. 100 101 11 ......... .....",   Opcode::vector_add, shifted_byte, saturates},
    {"uqsub (immediate)",        "00100101 .. 100 111 11 ......... .....",   Opcode::vector_subtract, shifted_byte, saturates},
    {"smax, umax (immediate)",   "00100101 .. 101 00. 110 ........ .....",   Opcode::maximum, all<unsigned_if<16>, plain_byte>},
    {"smin, umin (immediate)",   "00100101 .. 101 01. 110 ........ .....",   Opcode::minimum, all<unsigned_if<16>, plain_byte>},
    {"mul (immediate)",          "00100101 .. 110 000 110 ........ .....",   Opcode::vector_multiply, all<as_signed, plain_byte>},
    // Counts.
    {"addvl, addpl",             "00000100 0. 1 ..... 01010 ...... .....",   Opcode::add, plus_vector_lengths},
    {"rdvl",                     "00000100 10 1 11111 01010 ...... .....",   Opcode::move_constant, plus_vector_lengths},
    {"cntb",                     "00000100 .. 10 .... 111000 ..... .....",   Opcode::move_constant, plus_lanes},
    {"incb, decb",               "00000100 .. 11 .... 11100. ..... .....",   Opcode::add, plus_lanes},
    {"sqincb, uqdecb",           "00000100 .. 1. .... 1111.. ..... .....",   Opcode::add_count, all<scalar_by_pattern, unsigned_if<10>, with<11, negates>>, saturates},
    {"inch, dech (vector)",      "00000100 .. 11 .... 11000. ..... .....",   Opcode::add_count, all<vector_by_pattern, with<10, negates>>, 0, hsd},
    {"sqinch, uqdech (vector)",  "00000100 .. 10 .... 1100.. ..... .....",   Opcode::add_count, all<vector_by_pattern, unsigned_if<10>, with<11, negates>>, saturates, hsd},
    {"cntp",                     "00100101 .. 100 000 10 .... 0 .... .....", Opcode::add_count, active_lanes},
    {"incp, decp",               "00100101 .. 10110 . 10001 00 .... .....",  Opcode::add_count, all<scalar_by_predicate, with<16, negates>>},
    {"incp, decp (vector)",      "00100101 .. 10110 . 10000 00 .... .....",  Opcode::add_count, all<vector_by_predicate, with<16, negates>>, 0, hsd},
    {"sqincp, uqdecp",           "00100101 .. 1010 .. 10001 .0 .... .....",  Opcode::add_count, all<scalar_by_predicate, unsigned_if<16>, with<17, negates>>, saturates},
    {"sqincp, uqdecp (vector)",  "00100101 .. 1010 .. 10000 00 .... .....",  Opcode::add_count, all<vector_by_predicate, unsigned_if<16>, with<17, negates>>, saturates, hsd},
}));
// clang-format on

} // namespace
} // namespace sve

std::span<const Encoding> sve_integer_encodings() {
    return sve::sve_integer_table;
}

} // namespace abide::a64
