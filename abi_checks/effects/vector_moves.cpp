// The Advanced SIMD classes that move bits without arithmetic, and the shifts by an immediate.
#include "abi_checks/effects/vector_shape.hpp"

namespace abide::a64 {
namespace {

/// The lowest set bit of imm5 gives the size, and those above it the index.
Lanes named_element(Word word) {
    const auto scale = static_cast<unsigned>(std::countr_zero(word.m() | 8));
    return {8U << scale, 1, (word.m() >> (scale + 1)) * (8U << scale)};
}

Transfer duplicate(Word word) {
    const bool from_general = word.bit(11);
    const Lanes element = named_element(word);
    const Lanes lanes = lanes_of(word, element.size);
    return into_vector(word).copy(from_general ? x(word.n()) : v(word.n()),
                                  lanes.element(from_general ? 0 : element.start / element.size), lanes);
}

Transfer insert_element(Word word) {
    const bool from_vector = word.bit(29);
    const Lanes element = named_element(word);
    const unsigned end = element.start + element.size;
    return into_vector(word)
        .copy(v(word.d()), {element.start})
        .copy(v(word.d()), {128 - end, 1, end})
        .copy(from_vector ? v(word.n()) : x(word.n()),
              element.at(from_vector ? word.bits(14, 11) * 8 / element.size * element.size : 0), element);
}

Transfer element_to_general(Word word) {
    return Builder(x(word.d())).extend(v(word.n()), named_element(word), {vector_width(word) / 2}, !word.bit(12));
}

Transfer look_up(Word word) {
    const Lanes all{vector_width(word)};
    return Builder(v(word.d()), all.size)
        .copy(v(word.m()), all)
        .operand(1)
        .copy(word.bit(12) ? v(word.d()) : Register::none, all)
        .combine(Combine::table)
        .set(&Transfer::table, v(word.n()))
        .set(&Transfer::table_size, static_cast<std::uint8_t>(word.bits(14, 13) + 1));
}

Transfer permute(Word word) {
    const Lanes lanes = lanes_of(word, integer_size(word));
    const unsigned part = word.bits(14, 14);
    const bool unzips = word.bits(13, 12) == 1;
    const Lanes from = word.bits(13, 12) == 3 ? lanes.half(part) : lanes.alternate(part);
    return into_vector(word)
        .copy(v(word.n()), from, unzips ? lanes.half(0) : lanes.alternate(0))
        .copy(v(word.m()), from, unzips ? lanes.half(1) : lanes.alternate(1));
}

Transfer extract_bytes(Word word) {
    const Lanes all{vector_width(word)};
    const unsigned amount = 8 * word.bits(14, 11) % all.size;
    return into_vector(word)
        .shift(v(word.n()), all, Shift::right, amount)
        .shift(v(word.m()), all, Shift::left, all.size - amount);
}

Transfer bitwise(Word word) {
    const Lanes all{vector_width(word)};
    const unsigned kind = word.bits(23, 22);
    Builder builder(v(word.d()), all.size);
    const auto from = [&](unsigned first, unsigned second) -> Builder& {
        return builder.copy(v(first), all).operand(1).copy(v(second), all);
    };
    if (!is_unsigned(word) || kind == 0) {
        const bool inverts = kind % 2 != 0;
        if (word.n() == word.m() && (inverts || is_unsigned(word))) {
            return builder;
        }
        const Combine how = kind < 2 ? Combine::bit_and : Combine::bit_or;
        // `mov` is an `orr` of a register with itself.
        return from(word.n(), word.m())
            .combine(is_unsigned(word) || word.n() == word.m() ? Combine::merge : how)
            .set(&Transfer::inverts_second, inverts);
    }
    const std::array<std::array<unsigned, 3>, 3> roles{
        {{word.n(), word.m(), word.d()}, {word.n(), word.d(), word.m()}, {word.d(), word.n(), word.m()}}};
    const auto [if_set, if_clear, mask] = roles.at(kind - 1);
    return from(if_set, if_clear).operand(2).copy(v(mask), all).combine(Combine::bit_select);
}

Transfer bitwise_immediate(Word word) {
    const bool has_short_lanes = word.bit(15);
    const std::uint64_t element = std::uint64_t{word.bits(18, 16) << 5 | word.n()} << (8 * word.bits(14, 13));
    return Builder(v(word.d()), vector_width(word))
        .copy(v(word.d()), {vector_width(word)})
        .combine(word.bit(29) ? Combine::bit_and : Combine::bit_or)
        .set(&Transfer::constant, element * (has_short_lanes ? 0x1'0001'0001'0001 : 0x1'0000'0001))
        .set(&Transfer::inverts_second, word.bit(29));
}

Transfer vector_constant(Word word) {
    return into_vector(word);
}

/// The highest set bit of immh gives the size, and those below it with immb the amount.
unsigned shifted_size(Word word) {
    return std::bit_floor(word.bits(22, 16) | 8);
}

unsigned left_amount(Word word) {
    return word.bits(22, 16) % shifted_size(word);
}

unsigned right_amount(Word word) {
    return shifted_size(word) - left_amount(word);
}

Transfer shift_right(Word word) {
    const Lanes lanes = lanes_of(word, shifted_size(word));
    const bool accumulates = word.bit(12);
    const bool rounds = word.bit(13);
    return into_vector(word)
        .shift(v(word.n()), lanes, is_unsigned(word) ? Shift::right : Shift::signed_right, right_amount(word))
        .copy(rounds ? v(word.n()) : Register::none, lanes.part(right_amount(word) - 1, 1), lanes.part(0, 1))
        .copy(accumulates ? v(word.d()) : Register::none, lanes)
        .carry(accumulates || rounds ? lanes.size : 0);
}

Transfer shift_right_and_insert(Word word) {
    const Lanes lanes = lanes_of(word, shifted_size(word));
    return into_vector(word)
        .copy(v(word.d()), lanes.part(left_amount(word), right_amount(word)))
        .shift(v(word.n()), lanes, Shift::right, right_amount(word));
}

Transfer shift_left(Word word) {
    const Lanes lanes = lanes_of(word, shifted_size(word));
    const bool inserts = word.bit(29);
    return into_vector(word)
        .copy(inserts ? v(word.d()) : Register::none, lanes.part(0, left_amount(word)))
        .shift(v(word.n()), lanes, Shift::left, left_amount(word));
}

Transfer shift_right_narrowing(Word word) {
    const unsigned size = shifted_size(word);
    const Lanes to = narrow_lanes(word, size);
    const unsigned lowest = right_amount(word) - word.bits(11, 11);
    if (const bool saturates = word.bit(12) || word.bit(29); saturates || word.bit(11)) {
        return into_narrow(word).mix(v(word.n()),
                                     wide_lanes(word, size).part(lowest, saturates ? 2 * size - lowest : size + 1), to);
    }
    return into_narrow(word).copy(v(word.n()), wide_lanes(word, size).part(lowest, size), to);
}

Transfer shift_left_widening(Word word) {
    const unsigned size = shifted_size(word);
    return into_vector(word).extend(v(word.n()), narrow_lanes(word, size),
                                    wide_lanes(word, size).part(left_amount(word), 2 * size - left_amount(word)),
                                    !is_unsigned(word));
}

Transfer saturate_or_convert(Word word) {
    return into_vector(word).mix(v(word.n()), lanes_of(word, shifted_size(word)));
}

// clang-format off
constexpr auto vector_move_rows = std::to_array<TransferRow>({
    {"DUP",                                 "0.0. 1110 00 0 ..... 0000.1 ..... .....", duplicate},
    {"INS (general)",                       "0100 1110 00 0 ..... 000111 ..... .....", insert_element},
    {"INS (element)",                       "0110 1110 00 0 ..... 0....1 ..... .....", insert_element},
    {"SMOV, UMOV",                          "0.00 1110 00 0 ..... 001.11 ..... .....", element_to_general},
    {"Advanced SIMD table lookup",          "0.00 1110 00 0 ..... 0...00 ..... .....", look_up},
    {"Advanced SIMD permute",               "0.00 1110 .. 0 ..... 0...10 ..... .....", permute},
    {"Advanced SIMD extract",               "0.10 1110 00 0 ..... 0....0 ..... .....", extract_bytes},
    {"Logical (vector)",                    "0..0 1110 .. 1 ..... 000111 ..... .....", bitwise},
    {"ORR, BIC (vector, 32-bit immediate)", "0..0 1111 00 0 00... 0..101 ..... .....", bitwise_immediate},
    {"ORR, BIC (vector, 16-bit immediate)", "0..0 1111 00 0 00... 10.101 ..... .....", bitwise_immediate},
    {"Advanced SIMD modified immediate",    "0..0 1111 00 0 00... .....1 ..... .....", vector_constant},
    {"SSHR, SSRA, SRSHR, SRSRA",            "0... 1111 0. . ..... 00..01 ..... .....", shift_right},
    {"SRI",                                 "0.1. 1111 0. . ..... 010001 ..... .....", shift_right_and_insert},
    {"SHL, SLI",                            "0... 1111 0. . ..... 010101 ..... .....", shift_left},
    {"SHRN, SQSHRN, SQSHRUN",               "0... 1111 00 . ..... 100..1 ..... .....", shift_right_narrowing},
    {"SSHLL",                               "0..0 1111 00 . ..... 101001 ..... .....", shift_left_widening},
    {"SQSHL, SQSHLU, SCVTF, FCVTZS",        "0... 1111 0. . ..... .11..1 ..... .....", saturate_or_convert},
});
// clang-format on

} // namespace

std::span<const TransferRow> vector_move_transfers() {
    return vector_move_rows;
}

} // namespace abide::a64
