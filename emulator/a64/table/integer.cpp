// "Data Processing -- Immediate" and "Data Processing -- Register".
#include "emulator/a64/table/encoding.hpp"

#include <algorithm>

namespace abide::a64 {
namespace {

using namespace trait;

bool one_source(Word word, Instruction& out) {
    out.size = out.source_size = word.bit(31) ? 64 : 32;
    out.d = x(word.d());
    out.n = x(word.n());
    return true;
}

bool two_sources(Word word, Instruction& out) {
    out.m = x(word.m());
    return one_source(word, out);
}

/// A result goes to sp only if the flags are not set.
void allow_sp_as_result(Word word, Instruction& out) {
    out.d = out.has(sets_flags) ? x(word.d()) : x_or_sp(word.d());
}

bool arithmetic(Word word, Instruction& out) {
    out.traits |= word.bit(29) ? sets_flags : 0;
    return two_sources(word, out);
}

bool arithmetic_immediate(Word word, Instruction& out) {
    arithmetic(word, out);
    allow_sp_as_result(word, out);
    out.n = x_or_sp(word.n());
    out.m = Register::none;
    out.immediate = word.bits(21, 10) << (word.bit(22) ? 12 : 0);
    return true;
}

bool shifted(Word word, Instruction& out) {
    out.traits |= word.bit(21) ? inverts : 0;
    out.shift = static_cast<Shift>(word.bits(23, 22));
    out.amount = word.bits(15, 10);
    return two_sources(word, out) && out.amount < out.size;
}

bool arithmetic_shifted(Word word, Instruction& out) {
    return arithmetic(word, out) && shifted(word, out) && out.shift != Shift::rotate;
}

bool arithmetic_extended(Word word, Instruction& out) {
    arithmetic(word, out);
    allow_sp_as_result(word, out);
    out.n = x_or_sp(word.n());
    out.source_size = std::min(8U << word.bits(14, 13), out.size);
    out.is_signed = word.bit(15);
    out.amount = word.bits(12, 10);
    return out.amount <= 4;
}

bool logical_immediate(Word word, Instruction& out) {
    one_source(word, out);
    allow_sp_as_result(word, out);
    out.immediate = expand_bit_mask(word.bits(22, 10), out.size);
    return out.immediate.has_value();
}

bool pc_relative(Word word, Instruction& out) {
    std::int64_t distance = word.signed_bits(23, 5) * 4 + word.bits(30, 29);
    if (word.bit(31)) {
        out.traits = rounds;
        distance = word.pc.rounded_down(page_size).distance_from(word.pc) + distance * std::int64_t{page_size};
    }
    out.d = x(word.d());
    out.size = 64;
    out.immediate = static_cast<std::uint64_t>(distance);
    return true;
}

bool wide_immediate(Word word, Instruction& out) {
    one_source(word, out);
    out.n = Register::none;
    out.amount = 16 * word.bits(22, 21);
    const std::uint64_t value = std::uint64_t{word.bits(20, 5)} << out.amount;
    const bool is_inverted = !word.bit(30);
    out.immediate = is_inverted ? ~value << (64 - out.size) >> (64 - out.size) : value;
    return out.amount < out.size;
}

bool bitfield(Word word, Instruction& out) {
    one_source(word, out);
    const unsigned rotation = word.bits(21, 16);
    const unsigned top = word.bits(15, 10);
    out.field = top >= rotation ? BitField{byte(rotation), 0, byte(top - rotation + 1)}
                                : BitField{0, byte(out.size - rotation), byte(top + 1)};
    out.is_signed = word.bits(30, 29) == 0;
    return word.bit(31) == word.bit(22) && rotation < out.size && top < out.size;
}

bool extraction(Word word, Instruction& out) {
    out.amount = word.bits(15, 10);
    return two_sources(word, out) && word.bit(31) == word.bit(22) && out.amount < out.size;
}

bool selection(Word word, Instruction& out) {
    out.traits |= (word.bit(30) ? inverts : 0) | (word.bit(10) ? increments : 0);
    out.condition = byte(word.bits(15, 12));
    return two_sources(word, out);
}

bool comparison(Word word, Instruction& out) {
    two_sources(word, out);
    out.d = Register::none;
    out.condition = byte(word.bits(15, 12));
    out.other_flags = byte(word.bits(3, 0));
    if (word.bit(11)) {
        out.m = Register::none;
        out.immediate = word.m();
    }
    return true;
}

bool variable_shift(Word word, Instruction& out) {
    out.shift = static_cast<Shift>(word.bits(11, 10));
    return two_sources(word, out);
}

bool division(Word word, Instruction& out) {
    out.is_signed = word.bit(10);
    return two_sources(word, out);
}

bool checksum(Word word, Instruction& out) {
    two_sources(word, out);
    out.size = 32;
    out.source_size = 8U << word.bits(11, 10);
    return word.bit(31) == (out.source_size == 64);
}

bool reversal(Word word, Instruction& out) {
    one_source(word, out);
    const bool reverses_bits = word.bits(11, 10) == 0;
    out.source_size = reverses_bits ? 1 : 8;
    out.amount = reverses_bits ? out.size : 8U << word.bits(11, 10);
    return out.amount <= out.size;
}

bool product(Word word, Instruction& out) {
    two_sources(word, out);
    out.a = out.opcode == Opcode::multiply ? x(word.a()) : Register::none;
    out.traits |= word.bit(15) ? negates : 0;
    out.source_size = word.bit(21) ? 32 : out.size;
    out.is_signed = !word.bit(23);
    return true;
}

/// `other_flags` says which flags `rmif` sets.
bool into_flags(Word word, Instruction& out) {
    out.n = x(word.n());
    out.amount = word.bits(20, 15);
    out.other_flags = byte(word.bits(3, 0));
    out.source_size = word.bit(14) ? 16 : 8;
    return true;
}

// clang-format off
constexpr auto integer_table = std::to_array<Encoding>({
    {"add (immediate)",  ".0. 100010 . ...... ...... ..... .....", Opcode::add, arithmetic_immediate},
    {"sub (immediate)",  ".1. 100010 . ...... ...... ..... .....", Opcode::subtract, arithmetic_immediate},
    {"add (shifted)",    ".0. 01011 ..0 ..... ...... ..... .....", Opcode::add, arithmetic_shifted},
    {"sub (shifted)",    ".1. 01011 ..0 ..... ...... ..... .....", Opcode::subtract, arithmetic_shifted},
    {"add (extended)",   ".0. 01011 001 ..... ...... ..... .....", Opcode::add, arithmetic_extended},
    {"sub (extended)",   ".1. 01011 001 ..... ...... ..... .....", Opcode::subtract, arithmetic_extended},
    {"adc",              ".0. 11010 000 ..... 000000 ..... .....", Opcode::add_with_carry, arithmetic},
    {"sbc",              ".1. 11010 000 ..... 000000 ..... .....", Opcode::subtract_with_carry, arithmetic},
    {"and (immediate)",  ".00 100100 . ...... ...... ..... .....", Opcode::bit_and, logical_immediate},
    {"orr (immediate)",  ".01 100100 . ...... ...... ..... .....", Opcode::bit_or, logical_immediate},
    {"eor (immediate)",  ".10 100100 . ...... ...... ..... .....", Opcode::bit_xor, logical_immediate},
    {"ands (immediate)", ".11 100100 . ...... ...... ..... .....", Opcode::bit_and, logical_immediate, sets_flags},
    {"and, bic",         ".00 01010 ... ..... ...... ..... .....", Opcode::bit_and, shifted},
    {"orr, orn",         ".01 01010 ... ..... ...... ..... .....", Opcode::bit_or, shifted},
    {"eor, eon",         ".10 01010 ... ..... ...... ..... .....", Opcode::bit_xor, shifted},
    {"ands, bics",       ".11 01010 ... ..... ...... ..... .....", Opcode::bit_and, shifted, sets_flags},
    {"adr, adrp",        "... 10000 ... ..... ...... ..... .....", Opcode::move_address, pc_relative},
    {"movn, movz",       "..0 100101 .. ..... ...... ..... .....", Opcode::move_constant, wide_immediate},
    {"movk",             ".11 100101 .. ..... ...... ..... .....", Opcode::insert_constant, wide_immediate, merges},
    {"sbfm, ubfm",       "..0 100110 . ...... ...... ..... .....", Opcode::move_field, bitfield},
    {"bfm",              ".01 100110 . ...... ...... ..... .....", Opcode::move_field, bitfield, merges},
    {"extr",             ".00 100111 .0 ..... ...... ..... .....", Opcode::extract, extraction},
    {"ccmn",             ".01 11010 010 ..... .....0 ..... 0....", Opcode::conditional_add, comparison, sets_flags},
    {"ccmp",             ".11 11010 010 ..... .....0 ..... 0....", Opcode::conditional_subtract, comparison, sets_flags},
    {"csel and its kin", "..0 11010 100 ..... ....0. ..... .....", Opcode::select, selection},
    {"udiv, sdiv",       ".00 11010 110 ..... 00001. ..... .....", Opcode::divide, division},
    {"lslv and its kin", ".00 11010 110 ..... 0010.. ..... .....", Opcode::shift, variable_shift},
    {"crc32",            ".00 11010 110 ..... 0100.. ..... .....", Opcode::crc32, checksum, Extension::crc32},
    {"crc32c",           ".00 11010 110 ..... 0101.. ..... .....", Opcode::crc32c, checksum, Extension::crc32},
    {"rbit, rev",        ".10 11010 110 00000 0000.. ..... .....", Opcode::reverse, reversal},
    {"clz",              ".10 11010 110 00000 000100 ..... .....", Opcode::count_leading_zeros, one_source},
    {"cls",              ".10 11010 110 00000 000101 ..... .....", Opcode::count_leading_signs, one_source},
    {"madd, msub",       ".00 11011 000 ..... ...... ..... .....", Opcode::multiply, product},
    {"smaddl, umaddl",   "100 11011 .01 ..... ...... ..... .....", Opcode::multiply, product},
    {"smulh, umulh",     "100 11011 .10 ..... 0..... ..... .....", Opcode::multiply_high, product},
    {"rmif",             "101 11010 000 ..... .00001 ..... 0....", Opcode::rotate_into_flags, into_flags, Extension::flagm},
    {"setf8, setf16",    "001 11010 000 00000 0.0010 ..... 01101", Opcode::evaluate_into_flags, into_flags, Extension::flagm},
});
// clang-format on

} // namespace

/// DecodeBitMasks: a run of ones, rotated within an element that is then repeated.
std::optional<std::uint64_t> expand_bit_mask(unsigned immediate, unsigned size) {
    const unsigned length = immediate & 0x3f;
    const unsigned element_size = std::bit_floor((immediate >> 12) << 6 | (~length & 0x3f));
    if (element_size < 2 || element_size > size || length % element_size == element_size - 1) {
        return std::nullopt;
    }
    std::uint64_t mask = (std::uint64_t{2} << length % element_size) - 1;
    for (unsigned filled = element_size; filled < 64; filled *= 2) {
        mask |= mask << filled;
    }
    return std::rotr(mask, static_cast<int>(immediate >> 6 & 0x3f)) >> (64 - size);
}

std::span<const Encoding> integer_encodings() {
    return integer_table;
}

} // namespace abide::a64
