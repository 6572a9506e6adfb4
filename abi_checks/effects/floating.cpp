// Scalar floating point.
#include "abi_checks/effects/builder.hpp"

namespace abide::a64 {
namespace {

Lanes number_of_type(unsigned type) {
    return {std::array{32U, 64U, 64U, 16U}.at(type)};
}

Lanes number(Word word) {
    return number_of_type(word.bits(23, 22));
}

Lanes general(Word word) {
    return {word.bit(31) ? 64U : 32U};
}

Transfer convert_from_general(Word word) {
    return Builder(v(word.d())).mix(x(word.n()), general(word), number(word));
}

Transfer convert_to_general(Word word) {
    return Builder(x(word.d())).mix(v(word.n()), number(word), general(word));
}

Transfer convert_for_javascript(Word word) {
    return Builder(x(word.d())).mix(v(word.n()), {64}, {32}).set(&Transfer::flags, FlagEffect::any);
}

Transfer move_between_files(Word word) {
    const bool is_upper_half = word.bit(19);
    const Lanes lane = number(word).at(is_upper_half ? 64 : 0);
    if (!word.bit(16)) {
        return Builder(x(word.d())).copy(v(word.n()), lane, lane.at(0));
    }
    return Builder(v(word.d())).copy(v(word.d()), {lane.start}).copy(x(word.n()), lane.at(0), lane);
}

Transfer floating_one_source(Word word) {
    const unsigned opcode = word.bits(20, 15);
    if (const bool only_moves = opcode < 3; only_moves) {
        return Builder(v(word.d())).copy(v(word.n()), {number(word).size - (opcode == 1 ? 1 : 0)});
    }
    return Builder(v(word.d()))
        .mix(v(word.n()), number(word), opcode / 4 == 1 ? number_of_type(opcode % 4) : number(word));
}

Builder& with_two_numbers(Builder&& builder, Word word) {
    return builder.mix(v(word.n()), number(word)).mix(v(word.m()), number(word));
}

Transfer floating_compare(Word word) {
    const bool with_zero = word.bit(3);
    return Builder(Register::none)
        .mix(v(word.n()), number(word))
        .mix(with_zero ? Register::none : v(word.m()), number(word))
        .set(&Transfer::flags, FlagEffect::any);
}

Transfer floating_conditional_compare(Word word) {
    return with_two_numbers(Builder(Register::none, 64), word)
        .set(&Transfer::flags, FlagEffect::any)
        .when(word.bits(15, 12));
}

Transfer floating_constant(Word word) {
    return Builder(v(word.d()));
}

Transfer floating_select(Word word) {
    return Builder(v(word.d()), number(word).size)
        .copy(v(word.n()), number(word))
        .operand(1)
        .copy(v(word.m()), number(word))
        .combine(Combine::select)
        .when(word.bits(15, 12));
}

Transfer floating_two_sources(Word word) {
    return with_two_numbers(Builder(v(word.d())), word);
}

Transfer floating_three_sources(Word word) {
    return with_two_numbers(Builder(v(word.d())), word).mix(v(word.a()), number(word));
}

// clang-format off
constexpr auto floating_transfer_rows = std::to_array<TransferRow>({
    {"SCVTF, UCVTF (fixed-point)",         ".00 11110 .. 0 0001. ...... ..... .....", convert_from_general},
    {"Floating-point to fixed-point",      ".00 11110 .. 0 1100. ...... ..... .....", convert_to_general},
    {"SCVTF, UCVTF (integer)",             ".00 11110 .. 1 0001. 000000 ..... .....", convert_from_general},
    {"FJCVTZS",                            "000 11110 01 1 11110 000000 ..... .....", convert_for_javascript},
    {"FMOV (general)",                     ".00 11110 .. 1 0.11. 000000 ..... .....", move_between_files},
    {"Floating-point to integer",          ".00 11110 .. 1 ...0. 000000 ..... .....", convert_to_general},
    {"Floating-point (1 source)",          "000 11110 .. 1 0.... .10000 ..... .....", floating_one_source},
    {"Floating-point compare",             "000 11110 .. 1 ..... 001000 ..... .....", floating_compare},
    {"Floating-point immediate",           "000 11110 .. 1 ..... ...100 ..... .....", floating_constant},
    {"Floating-point conditional compare", "000 11110 .. 1 ..... ....01 ..... .....", floating_conditional_compare},
    {"Floating-point (2 source)",          "000 11110 .. 1 ..... ....10 ..... .....", floating_two_sources},
    {"Floating-point conditional select",  "000 11110 .. 1 ..... ....11 ..... .....", floating_select},
    {"Floating-point (3 source)",          "000 11111 .. . ..... ...... ..... .....", floating_three_sources},
});
// clang-format on

} // namespace

std::span<const TransferRow> floating_transfers() {
    return floating_transfer_rows;
}

} // namespace abide::a64
