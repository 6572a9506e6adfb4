// "Data Processing -- Scalar Floating-Point and Advanced SIMD". All but a few classes write Vd and nothing else.
#include "emulator/instructions/encoding.hpp"

namespace abide::a64 {
namespace {

Instruction constant(Word word) {
    return {.writes = {v(word.d())}};
}
Instruction unary(Word word) {
    return {.writes = {v(word.d())}, .reads = {v(word.n())}};
}
Instruction binary(Word word) {
    return {.writes = {v(word.d())}, .reads = {v(word.n()), v(word.m())}};
}
Instruction ternary(Word word) {
    return {.writes = {v(word.d())}, .reads = {v(word.n()), v(word.m()), v(word.a())}};
}
Instruction modifies(Word word) {
    return {.writes = {v(word.d())}, .reads = {v(word.d())}};
}
/// For the classes with members that accumulate or keep lanes. An element's register number may have only four bits.
Instruction any_sources(Word word) {
    return {.writes = {v(word.d())}, .reads = {v(word.d()), v(word.n()), v(word.m()), v(word.m() % 16), v(word.a())}};
}
Instruction compares(Word word) {
    return {.reads = {v(word.n()), v(word.m())}};
}
Instruction to_general(Word word) {
    return {.writes = {x(word.d())}, .reads = {v(word.n())}};
}
Instruction from_general(Word word) {
    return {.writes = {v(word.d())}, .reads = {x(word.n())}};
}
Instruction lane_from_general(Word word) {
    return {.writes = {v(word.d())}, .reads = {v(word.d()), x(word.n())}};
}
Instruction table_lookup(Word word) {
    Instruction instruction{.writes = {v(word.d())},
                            .reads = {v(word.m()), word.bit(12) ? v(word.d()) : Register::none}};
    for (unsigned index = 0; index <= word.bits(14, 13); ++index) {
        instruction.reads.add(v(word.n() + index));
    }
    return instruction;
}

// clang-format off
constexpr auto vector_table = std::to_array<Encoding>({
    {"SCVTF, UCVTF (fixed-point)",          ".0. 11110 .. 0 ..01. ...... ..... .....", from_general},
    {"Floating-point to fixed-point",       ".0. 11110 .. 0 ..... ...... ..... .....", to_general},
    {"SCVTF, UCVTF (integer)",              ".0. 11110 .. 1 ..01. 000000 ..... .....", from_general},
    {"FMOV (general to upper half)",        ".0. 11110 .. 1 01111 000000 ..... .....", lane_from_general},
    {"FMOV (from general)",                 ".0. 11110 .. 1 ..111 000000 ..... .....", from_general},
    {"Floating-point to integer",           ".0. 11110 .. 1 ..... 000000 ..... .....", to_general},
    {"Floating-point (1 source)",           ".0. 11110 .. 1 ..... .10000 ..... .....", unary},
    {"Floating-point compare",              ".0. 11110 .. 1 ..... ..1000 ..... .....", compares},
    {"Floating-point immediate",            ".0. 11110 .. 1 ..... ...100 ..... .....", constant},
    {"Floating-point conditional compare",  ".0. 11110 .. 1 ..... ....01 ..... .....", compares},
    {"Floating-point (2 source), select",   ".0. 11110 .. 1 ..... ....1. ..... .....", binary},
    {"Floating-point (3 source)",           ".0. 11111 .. . ..... ...... ..... .....", ternary},
    {"DUP (element)",                       "0.0 01110 00 0 ..... 000001 ..... .....", unary},
    {"DUP (general)",                       "0.0 01110 00 0 ..... 000011 ..... .....", from_general},
    {"INS (general)",                       "0.0 01110 00 0 ..... 000111 ..... .....", lane_from_general},
    {"SMOV, UMOV",                          "0.0 01110 00 0 ..... 001.11 ..... .....", to_general},
    {"Advanced SIMD table lookup",          "0.0 01110 .. 0 ..... 0...00 ..... .....", table_lookup},
    {"Advanced SIMD permute",               "0.0 01110 .. 0 ..... 0...10 ..... .....", binary},
    {"ORR, BIC (vector, 32-bit immediate)", "0.. 01111 00 0 00... 0..1.1 ..... .....", modifies},
    {"ORR, BIC (vector, 16-bit immediate)", "0.. 01111 00 0 00... 10.1.1 ..... .....", modifies},
    {"Advanced SIMD modified immediate",    "0.. 01111 00 0 00... .....1 ..... .....", constant},
    {"AND, BIC, ORR, ORN (vector)",         "0.0 01110 .. 1 ..... 000111 ..... .....", binary},
    {"ADD, SUB (vector)",                   "0.. 01110 .. 1 ..... 100001 ..... .....", binary},
    {"Other Advanced SIMD, cryptography",   "... .111. .. . ..... ...... ..... .....", any_sources},
});
// clang-format on

} // namespace

std::span<const Encoding> vector_encodings() {
    return vector_table;
}

} // namespace abide::a64
