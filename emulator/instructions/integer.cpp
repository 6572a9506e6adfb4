// "Data Processing -- Immediate" and "Data Processing -- Register".
#include "emulator/instructions/encoding.hpp"

namespace abide::a64 {
namespace {

bool sets_flags(Word word) {
    return word.bit(29);
}

bool is_64_bit(Word word) {
    return word.bit(31);
}

Instruction pc_relative(Word word) {
    std::int64_t distance = word.signed_bits(23, 5) * 4 + word.bits(30, 29);
    if (word.bit(31)) {
        distance = word.pc.rounded_down(page_size).distance_from(word.pc) + distance * std::int64_t{page_size};
    }
    return {.writes = {x(word.d())}, .sum = Sum{x(word.d()), Register::pc, distance}};
}

Instruction add_immediate(Word word) {
    const Register result = sets_flags(word) ? x(word.d()) : x_or_sp(word.d());
    Instruction instruction{.writes = {result}, .reads = {x_or_sp(word.n())}};
    if (is_64_bit(word)) {
        const std::int64_t amount = std::int64_t{word.bits(21, 10)} << (word.bit(22) ? 12 : 0);
        instruction.sum = Sum{result, x_or_sp(word.n()), word.bit(30) ? -amount : amount};
    }
    return instruction;
}

Instruction logical_immediate(Word word) {
    const bool is_ands = word.bits(30, 29) == 0b11;
    return {.writes = {is_ands ? x(word.d()) : x_or_sp(word.d())}, .reads = {x(word.n())}};
}

Instruction add_extended(Word word) {
    return {.writes = {sets_flags(word) ? x(word.d()) : x_or_sp(word.d())}, .reads = {x_or_sp(word.n()), x(word.m())}};
}

Instruction move(Word word) {
    Instruction instruction{.writes = {x(word.d())}, .reads = {x(word.m())}};
    if (x(word.m()) != Register::none) {
        instruction.sum = Sum{x(word.d()), x(word.m()), 0};
    }
    return instruction;
}

Instruction no_source(Word word) {
    return {.writes = {x(word.d())}};
}
Instruction one_source(Word word) {
    return {.writes = {x(word.d())}, .reads = {x(word.n())}};
}
Instruction two_sources(Word word) {
    return {.writes = {x(word.d())}, .reads = {x(word.n()), x(word.m())}};
}
Instruction three_sources(Word word) {
    return {.writes = {x(word.d())}, .reads = {x(word.n()), x(word.m()), x(word.a())}};
}
Instruction keeps_part(Word word) {
    return {.writes = {x(word.d())}, .reads = {x(word.d())}};
}
Instruction merges_source(Word word) {
    return {.writes = {x(word.d())}, .reads = {x(word.d()), x_or_sp(word.n())}};
}
Instruction flags_from_one(Word word) {
    return {.reads = {x(word.n())}};
}
Instruction flags_from_two(Word word) {
    return {.reads = {x(word.n()), x(word.m())}};
}

// clang-format off
constexpr auto integer_table = std::to_array<Encoding>({
    {"Add/subtract (immediate)",          "... 100010 . ...... ...... ..... .....", add_immediate},
    {"MOV (register)",                    "101 01010 000 ..... 000000 11111 .....", move},
    {"PC-rel. addressing",                "... 10000 ... ..... ...... ..... .....", pc_relative},
    {"MOVK",                              ".11 100101 .. ..... ...... ..... .....", keeps_part},
    {"Move wide (immediate)",             "... 100101 .. ..... ...... ..... .....", no_source},
    {"Logical (shifted register)",        "... 01010 ... ..... ...... ..... .....", two_sources},
    {"Add/subtract (shifted register)",   "... 01011 ..0 ..... ...... ..... .....", two_sources},
    {"Add/subtract (extended register)",  "... 01011 ..1 ..... ...... ..... .....", add_extended},
    {"Logical (immediate)",               "... 100100 . ...... ...... ..... .....", logical_immediate},
    {"BFM",                               ".01 100110 . ...... ...... ..... .....", merges_source},
    {"Bitfield",                          "... 100110 . ...... ...... ..... .....", one_source},
    {"Extract",                           "... 100111 .. ..... ...... ..... .....", two_sources},
    {"Add/subtract (with carry)",         "... 11010 000 ..... 000000 ..... .....", two_sources},
    {"Rotate right or evaluate into flags", "... 11010 000 ..... ...... ..... .....", flags_from_one},
    {"Conditional compare (register)",    "... 11010 010 ..... ....0. ..... .....", flags_from_two},
    {"Conditional compare (immediate)",   "... 11010 010 ..... ....1. ..... .....", flags_from_one},
    {"Conditional select",                "... 11010 100 ..... ...... ..... .....", two_sources},
    {"Data-processing (2 source)",        ".0. 11010 110 ..... ...... ..... .....", two_sources},
    {"Pointer authentication",            "110 11010 110 00001 ...... ..... .....", merges_source},
    {"Data-processing (1 source)",        ".1. 11010 110 ..... ...... ..... .....", one_source},
    {"Data-processing (3 source)",        "... 11011 ... ..... ...... ..... .....", three_sources},
});
// clang-format on

} // namespace

std::span<const Encoding> integer_encodings() {
    return integer_table;
}

} // namespace abide::a64
