// "Data Processing -- Immediate" and "Data Processing -- Register".
#include "abi_checks/effects/builder.hpp"

namespace abide::a64 {
namespace {

unsigned width_of(Word word) {
    return word.bit(31) ? 64 : 32;
}

Lanes whole(Word word) {
    return {width_of(word)};
}

/// sp is never undefined, so register 31 is no register here, whichever it means.
Builder into_general(Word word) {
    return Builder(x(word.d()), width_of(word));
}

Transfer from_nothing(Word word) {
    return into_general(word);
}

Builder& as_arithmetic(Builder& builder, Word word) {
    const FlagEffect flags = word.bit(30) ? FlagEffect::difference : FlagEffect::sum;
    return builder.carry(width_of(word)).set(&Transfer::flags, word.bit(29) ? flags : FlagEffect::none);
}

Transfer arithmetic_immediate(Word word) {
    return as_arithmetic(into_general(word).copy(x(word.n()), whole(word)), word)
        .set(&Transfer::constant, word.bits(21, 10) << (word.bit(22) ? 12 : 0));
}

Builder& with_shifted_sources(Builder&& builder, Word word) {
    return builder.copy(x(word.n()), whole(word))
        .operand(1)
        .shift(x(word.m()), whole(word), static_cast<Shift>(word.bits(23, 22)), word.bits(15, 10) % width_of(word));
}

bool has_same_sources(Word word) {
    return word.n() == word.m() && word.bits(15, 10) == 0;
}

Transfer arithmetic_shifted(Word word) {
    if (word.bit(30) && has_same_sources(word)) {
        return as_arithmetic(into_general(word).operand(0), word);
    }
    return as_arithmetic(with_shifted_sources(into_general(word), word), word);
}

Transfer arithmetic_extended(Word word) {
    const unsigned amount = word.bits(12, 10);
    const unsigned room = width_of(word) - amount;
    Builder builder = into_general(word);
    builder.copy(x(word.n()), whole(word))
        .operand(1)
        .extend(x(word.m()), {std::min(8U << word.bits(14, 13), room)}, {room, 1, amount}, word.bit(15));
    // sp's value is not among the terms, so nothing can be concluded from it.
    return as_arithmetic(builder, word)
        .set(&Transfer::flags, word.bit(29) && word.n() == 31 ? FlagEffect::any : Transfer(builder).flags);
}

Transfer arithmetic_with_carry(Word word) {
    Builder builder = into_general(word);
    if (!word.bit(30) || word.n() != word.m()) {
        builder.copy(x(word.n()), whole(word)).copy(x(word.m()), whole(word));
    }
    return builder.copy(Register::nzcv, {1, 1, 29}, {1})
        .carry(width_of(word))
        .set(&Transfer::flags, word.bit(29) ? FlagEffect::any : FlagEffect::none);
}

Builder& as_logical(Builder& builder, Word word) {
    constexpr std::array kinds{Combine::bit_and, Combine::bit_or, Combine::merge, Combine::bit_and};
    return builder.combine(kinds.at(word.bits(30, 29)))
        .set(&Transfer::flags, word.bits(30, 29) == 3 ? FlagEffect::logical : FlagEffect::none);
}

/// DecodeBitMasks: a run of ones, rotated within an element that is then repeated.
std::uint64_t bit_mask(Word word) {
    const unsigned size = std::bit_floor(std::max(word.bits(22, 22) << 6 | (~word.bits(15, 10) & 0x3f), 2U));
    const Bits ones = low_bits(word.bits(15, 10) % size + 1);
    const Bits element = (ones << size | ones) >> (word.bits(21, 16) % size) & low_bits(size);
    return static_cast<std::uint64_t>(element * (low_bits(64) / low_bits(size)));
}

Transfer logical_with_immediate(Word word) {
    return as_logical(into_general(word).copy(x(word.n()), whole(word)), word).set(&Transfer::constant, bit_mask(word));
}

Transfer logical_shifted(Word word) {
    if (has_same_sources(word) && (word.bit(21) || word.bits(30, 29) == 2)) {
        return as_logical(into_general(word).operand(0), word);
    }
    return as_logical(with_shifted_sources(into_general(word), word), word)
        .set(&Transfer::inverts_second, word.bit(21));
}

Builder& keeping_around(Builder& builder, Word word, Lanes field) {
    const unsigned end = field.start + field.size;
    return builder.copy(x(word.d()), {field.start}).copy(x(word.d()), {width_of(word) - end, 1, end});
}

Transfer move_keeping(Word word) {
    return keeping_around(into_general(word).operand(0), word, {16, 1, 16 * word.bits(22, 21) % width_of(word)});
}

Transfer bitfield(Word word) {
    const unsigned width = width_of(word);
    const unsigned rotation = word.bits(21, 16) % width;
    const unsigned top = word.bits(15, 10) % width;
    const Lanes from = top >= rotation ? Lanes{top - rotation + 1, 1, rotation} : Lanes{top + 1};
    const Lanes to = from.at(top >= rotation ? 0 : width - rotation);
    Builder builder = into_general(word);
    if (const bool inserts = word.bit(29); inserts) {
        keeping_around(builder, word, to);
    }
    return builder.extend(x(word.n()), from, {width - to.start, 1, to.start}, word.bits(30, 29) == 0);
}

Transfer extract(Word word) {
    const unsigned amount = word.bits(15, 10) % width_of(word);
    return into_general(word)
        .shift(x(word.m()), whole(word), Shift::right, amount)
        .shift(x(word.n()), whole(word), Shift::left, width_of(word) - amount);
}

Transfer conditional_compare(Word word) {
    const bool is_immediate = word.bit(11);
    Builder builder(Register::none, width_of(word));
    builder.copy(x(word.n()), whole(word)).operand(1).copy(is_immediate ? Register::none : x(word.m()), whole(word));
    return as_arithmetic(builder, word)
        .when(word.bits(15, 12))
        .set(&Transfer::constant, is_immediate ? word.m() : 0)
        .set(&Transfer::other_flags, static_cast<std::uint8_t>(word.bits(3, 0)));
}

Transfer conditional_select(Word word) {
    const bool increments = word.bit(10);
    // cset gives only one bit.
    const bool is_cset = increments && !word.bit(30) && word.n() == 31 && word.m() == 31;
    return Builder(x(word.d()), is_cset ? 1 : width_of(word))
        .copy(x(word.n()), whole(word))
        .operand(1)
        .copy(x(word.m()), whole(word))
        .combine(Combine::select)
        .when(word.bits(15, 12))
        .carry(increments ? width_of(word) : 0);
}

Transfer rotate_into_flags(Word word) {
    Builder builder(Register::nzcv);
    for (unsigned flag = 0; flag < 4; ++flag) {
        const Lanes place{1, 1, flag_bits.start + flag};
        word.bit(flag) ? builder.copy(x(word.n()), {1, 1, (word.bits(20, 15) + flag) % 64}, place)
                       : builder.copy(Register::nzcv, place);
    }
    return builder;
}

Transfer evaluate_into_flags(Word word) {
    const unsigned size = word.bit(14) ? 16 : 8;
    return Builder(Register::nzcv)
        .mix(x(word.n()), {2, 1, size - 1}, {1, 1, 28})
        .copy(Register::nzcv, {1, 1, 29})
        .mix(x(word.n()), {size}, {1, 1, 30})
        .copy(x(word.n()), {1, 1, size - 1}, {1, 1, 31});
}

Transfer shift_by_register(Word word) {
    return into_general(word)
        .copy(x(word.n()), whole(word))
        .operand(1)
        .copy(x(word.m()), {word.bit(31) ? 6U : 5U})
        .combine(Combine::shift)
        .set(&Transfer::shift, static_cast<Shift>(word.bits(11, 10)));
}

Transfer checksum(Word word) {
    return into_general(word).mix(x(word.n()), {32}).mix(x(word.m()), {8U << word.bits(11, 10)}, {32});
}

Transfer divide(Word word) {
    return into_general(word).mix(x(word.n()), whole(word)).mix(x(word.m()), whole(word));
}

Transfer with_one_source(Word word) {
    const unsigned width = width_of(word);
    switch (const unsigned opcode = word.bits(12, 10)) {
    case 0:
        return into_general(word).reverse(x(word.n()), whole(word), 1);
    case 4:
        return into_general(word).copy(x(word.n()), whole(word)).combine(Combine::leading_zeros);
    case 5:
        return into_general(word).mix(x(word.n()), whole(word), {word.bit(31) ? 6U : 5U});
    default:
        return into_general(word).reverse(x(word.n()), {8U << opcode, width / (8U << opcode)}, 8);
    }
}

/// Pointer authentication is off in the engine, so these leave their register as it is.
Transfer unchanged(Word word) {
    return into_general(word).copy(x(word.d()), whole(word));
}

Transfer multiply(Word word) {
    const Lanes factor{word.bit(21) ? 32 : width_of(word)};
    return into_general(word)
        .extend(x(word.n()), factor, whole(word), !word.bit(23))
        .operand(1)
        .extend(x(word.m()), factor, whole(word), !word.bit(23))
        .operand(2)
        .copy(x(word.a()), whole(word))
        .product(width_of(word))
        .carry(width_of(word));
}

Transfer multiply_high(Word word) {
    return into_general(word).mix(x(word.n()), whole(word)).operand(1).mix(x(word.m()), whole(word)).product(64);
}

// clang-format off
constexpr auto integer_transfer_rows = std::to_array<TransferRow>({
    {"Add/subtract (immediate)",         "... 100010 . ...... ...... ..... .....", arithmetic_immediate},
    {"PC-rel. addressing",               "... 10000 ... ..... ...... ..... .....", from_nothing},
    {"MOVK",                             ".11 100101 .. ..... ...... ..... .....", move_keeping},
    {"Move wide (immediate)",            "... 100101 .. ..... ...... ..... .....", from_nothing},
    {"Logical (shifted register)",       "... 01010 ... ..... ...... ..... .....", logical_shifted},
    {"Add/subtract (shifted register)",  "... 01011 ..0 ..... ...... ..... .....", arithmetic_shifted},
    {"Add/subtract (extended register)", "... 01011 ..1 ..... ...... ..... .....", arithmetic_extended},
    {"Logical (immediate)",              "... 100100 . ...... ...... ..... .....", logical_with_immediate},
    {"Bitfield",                         "... 100110 . ...... ...... ..... .....", bitfield},
    {"Extract",                          "... 100111 .. ..... ...... ..... .....", extract},
    {"Add/subtract (with carry)",        "... 11010 000 ..... 000000 ..... .....", arithmetic_with_carry},
    {"RMIF",                             "101 11010 000 ..... .00001 ..... 0....", rotate_into_flags},
    {"SETF8, SETF16",                    "001 11010 000 00000 0.0010 ..... 01101", evaluate_into_flags},
    {"Conditional compare",              "..1 11010 010 ..... ...... ..... .....", conditional_compare},
    {"Conditional select",               "... 11010 100 ..... ...... ..... .....", conditional_select},
    {"UDIV, SDIV",                       ".00 11010 110 ..... 00001. ..... .....", divide},
    {"LSLV, LSRV, ASRV, RORV",           ".00 11010 110 ..... 0010.. ..... .....", shift_by_register},
    {"CRC32",                            ".00 11010 110 ..... 010... ..... .....", checksum},
    {"Pointer authentication",           "110 11010 110 00001 ...... ..... .....", unchanged},
    {"Data-processing (1 source)",       ".10 11010 110 00000 000... ..... .....", with_one_source},
    {"SMULH, UMULH",                     "100 11011 .10 ..... 0..... ..... .....", multiply_high},
    {"Data-processing (3 source)",       ".00 11011 .0. ..... ...... ..... .....", multiply},
});
// clang-format on

} // namespace

std::span<const TransferRow> integer_transfers() {
    return integer_transfer_rows;
}

} // namespace abide::a64
