// The Advanced SIMD classes that compute.
#include "abi_checks/effects/vector_shape.hpp"

namespace abide::a64 {
namespace {

/// The second factor: a vector, or for the classes "by element" one element of it.
struct Factor {
    Register reg;
    Lanes lanes;
};

/// `lanes` are the first factor's. An element of 16 bits leaves only four for the register's number.
Factor second_factor(Word word, Lanes lanes) {
    if (const bool by_element = word.bit(24); !by_element) {
        return {v(word.m()), lanes};
    }
    const unsigned index = word.bits(11, 11) << 2 | word.bits(21, 20);
    return {v(lanes.size == 16 ? word.bits(19, 16) : word.m()), lanes.element(index * 16 / lanes.size)};
}

Builder lanewise(Word word, Lanes lanes, bool accumulates) {
    const auto [reg, factor] = second_factor(word, lanes);
    return into_vector(word)
        .mix(accumulates ? v(word.d()) : Register::none, lanes)
        .mix(v(word.n()), lanes)
        .mix(reg, factor, lanes);
}

Transfer pairwise(Word word, unsigned size) {
    const Lanes lanes = lanes_of(word, size);
    const Lanes pairs{2 * size, lanes.count / 2};
    return into_vector(word).mix(v(word.n()), pairs, lanes.half(0)).mix(v(word.m()), pairs, lanes.half(1));
}

/// In a lane that wraps, only the lower bits affect the higher.
Transfer integer_product(Word word, Lanes from, Lanes to, bool accumulates, bool wraps) {
    const auto [reg, factor] = second_factor(word, from);
    Builder builder = into_vector(word);
    if (wraps && from.size == to.size) {
        builder.copy(v(word.n()), from).operand(1).copy(reg, factor, to);
    } else {
        builder.mix(v(word.n()), from, to).operand(1).mix(reg, factor, to);
    }
    const Register sum = accumulates ? v(word.d()) : Register::none;
    return (wraps ? builder.operand(2).copy(sum, to) : builder.operand(2).mix(sum, to)).product(to.size).carry(to.size);
}

Transfer same_size_product(Word word, bool accumulates, bool wraps) {
    const Lanes lanes = lanes_of(word, integer_size(word));
    return integer_product(word, lanes, lanes, accumulates, wraps);
}

Transfer multiply_vector(Word word) {
    return same_size_product(word, false, true);
}

Transfer multiply_accumulate(Word word) {
    return same_size_product(word, true, true);
}

Transfer multiply_doubling(Word word) {
    return same_size_product(word, false, false);
}

Transfer multiply_doubling_accumulate(Word word) {
    return same_size_product(word, true, false);
}

/// Bit 12 marks the saturating forms, in both classes.
template <bool Accumulates>
Transfer multiply_long(Word word) {
    const unsigned size = integer_size(word);
    return integer_product(word, narrow_lanes(word, size), wide_lanes(word, size), Accumulates, !word.bit(12));
}

Transfer dot_product(Word word) {
    const Lanes lanes = lanes_of(word, 32);
    const auto [reg, factor] = second_factor(word, lanes);
    return into_vector(word)
        .copy(v(word.n()), lanes)
        .operand(1)
        .copy(reg, factor, lanes)
        .operand(2)
        .copy(v(word.d()), lanes)
        .product(8)
        .carry(32);
}

Transfer add_vector(Word word) {
    const Lanes lanes = lanes_of(word, integer_size(word));
    const bool cancels = word.bit(29) && word.n() == word.m();
    return cancels ? into_vector(word)
                   : into_vector(word).copy(v(word.n()), lanes).copy(v(word.m()), lanes).carry(lanes.size);
}

/// For the comparisons and differences, whose result is constant if both sources are one register.
Transfer compare_vector(Word word) {
    return word.n() == word.m() ? into_vector(word) : lanewise(word, lanes_of(word, integer_size(word)), false);
}

Transfer shift_by_vector(Word word) {
    const Lanes lanes = lanes_of(word, integer_size(word));
    return into_vector(word).mix(v(word.n()), lanes).mix(v(word.m()), lanes.part(0, 8), lanes);
}

template <bool Accumulates>
Transfer integer_lanes(Word word) {
    return lanewise(word, lanes_of(word, integer_size(word)), Accumulates);
}

Transfer integer_pairs(Word word) {
    return pairwise(word, integer_size(word));
}

/// FMLAL takes half of a vector of halves, and FMLAL2 the other half.
Transfer multiply_halves(Word word) {
    const Lanes to = lanes_of(word, 32);
    const Lanes from{16, to.count, word.bit(29) ? 16 * to.count : 0};
    const auto [reg, factor] = second_factor(word, from);
    return into_vector(word).mix(v(word.d()), to).mix(v(word.n()), from, to).mix(reg, factor, to);
}

/// Half precision has a class of its own, without bit 21, and the same last three bits of the opcode.
Transfer floating_lanes(Word word) {
    const unsigned size = word.bit(21) ? floating_size(word) : 16;
    const unsigned opcode = word.bits(13, 11);
    if (opcode == (is_unsigned(word) ? 1 : 5)) {
        return multiply_halves(word);
    }
    if (is_unsigned(word) && (opcode == 0 || opcode == 6 || (opcode == 2 && !word.bit(23)))) {
        return pairwise(word, size);
    }
    return lanewise(word, lanes_of(word, size), opcode == 1);
}

template <bool Accumulates>
Transfer floating_by_element(Word word) {
    return lanewise(word, lanes_of(word, word.bit(23) ? floating_size(word) : 16), Accumulates);
}

/// Lanes go in pairs, the real part first. `swaps` crosses the second source's parts.
Builder& with_complex_factor(Builder& builder, Word word, bool swaps) {
    const unsigned size = integer_size(word);
    const Lanes pairs = lanes_of(word, 2 * size);
    const Lanes factor = word.bit(24) ? pairs.element((word.bits(11, 11) << 1 | word.bits(21, 21)) * 16 / size) : pairs;
    return builder.mix(v(word.m()), factor.part(swaps ? size : 0, size), pairs.part(0, size))
        .mix(v(word.m()), factor.part(swaps ? 0 : size, size), pairs.part(size, size));
}

Transfer complex_multiply(Word word) {
    const unsigned size = integer_size(word);
    const Lanes pairs = lanes_of(word, 2 * size);
    const bool is_quarter_turn = word.bit(word.bit(24) ? 13 : 11);
    return with_complex_factor(into_vector(word)
                                   .mix(v(word.d()), lanes_of(word, size))
                                   .mix(v(word.n()), pairs.part(is_quarter_turn ? size : 0, size), pairs),
                               word, is_quarter_turn);
}

Transfer complex_add(Word word) {
    return with_complex_factor(into_vector(word).mix(v(word.n()), lanes_of(word, integer_size(word))), word, true);
}

Transfer add_long(Word word) {
    const unsigned size = integer_size(word);
    const Lanes wide = wide_lanes(word, size);
    const bool first_is_wide = word.bit(12);
    return into_vector(word)
        .copy(v(word.n()), first_is_wide ? wide : narrow_lanes(word, size), wide)
        .copy(v(word.m()), narrow_lanes(word, size), wide)
        .carry(wide.size);
}

Transfer add_narrowing(Word word) {
    const unsigned size = integer_size(word);
    return into_narrow(word)
        .mix(v(word.n()), wide_lanes(word, size), narrow_lanes(word, size))
        .mix(v(word.m()), wide_lanes(word, size), narrow_lanes(word, size));
}

Transfer difference_long(Word word) {
    const unsigned size = integer_size(word);
    const Lanes wide = wide_lanes(word, size);
    return into_vector(word)
        .copy(word.bit(13) ? Register::none : v(word.d()), wide)
        .mix(v(word.n()), narrow_lanes(word, size), wide)
        .mix(v(word.m()), narrow_lanes(word, size), wide)
        .carry(wide.size);
}

Transfer reverse_elements(Word word) {
    return into_vector(word).reverse(v(word.n()), lanes_of(word, 64U >> (word.bits(12, 12) * 2 + word.bits(29, 29))),
                                     integer_size(word));
}

Transfer invert_or_reverse_bits(Word word) {
    return into_vector(word).reverse(v(word.n()), lanes_of(word, 8), word.bit(22) ? 1 : 8);
}

Transfer add_pairs_long(Word word) {
    const Lanes wide = lanes_of(word, 2 * integer_size(word));
    return into_vector(word)
        .copy(word.bit(14) ? v(word.d()) : Register::none, wide)
        .mix(v(word.n()), wide)
        .carry(wide.size);
}

template <bool Accumulates>
Transfer integer_unary(Word word) {
    const Lanes lanes = lanes_of(word, integer_size(word));
    return into_vector(word).mix(Accumulates ? v(word.d()) : Register::none, lanes).mix(v(word.n()), lanes);
}

Transfer negate_vector(Word word) {
    const Lanes lanes = lanes_of(word, integer_size(word));
    return into_vector(word).copy(v(word.n()), lanes).carry(lanes.size);
}

Transfer truncate_lanes(Word word) {
    const unsigned size = integer_size(word);
    return into_narrow(word).copy(v(word.n()), wide_lanes(word, size).part(0, size), narrow_lanes(word, size));
}

/// The floating-point ones, with bit 13, count their size from 16.
Transfer narrow_unary(Word word) {
    const unsigned size = word.bit(13) && word.bit(14) ? floating_size(word) / 2 : integer_size(word);
    return into_narrow(word).mix(v(word.n()), wide_lanes(word, size), narrow_lanes(word, size));
}

Transfer shift_by_size(Word word) {
    const unsigned size = integer_size(word);
    return into_vector(word).copy(v(word.n()), narrow_lanes(word, size), wide_lanes(word, size).part(size, size));
}

Transfer convert_wider(Word word) {
    const unsigned size = floating_size(word) / 2;
    return into_vector(word).mix(v(word.n()), narrow_lanes(word, size), wide_lanes(word, size));
}

Transfer floating_unary(Word word) {
    return into_vector(word).mix(v(word.n()), lanes_of(word, word.bit(20) ? 16 : floating_size(word)));
}

/// A scalar one adds up one pair.
Transfer across_lanes(Word word) {
    const bool is_floating = word.bits(16, 14) == 3;
    const unsigned floating = is_unsigned(word) ? floating_size(word) : 16;
    const unsigned size = is_floating ? floating : integer_size(word);
    return into_vector(word).mix(v(word.n()), {is_scalar(word) ? 2 * size : vector_width(word)},
                                 {word.bits(16, 12) == 3 ? 2 * size : size});
}

/// UMIN and UMAX in their three forms. Scans for a byte end in one.
template <Transfer (*Form)(Word), unsigned LeastBit>
Transfer unsigned_extreme(Word word) {
    Transfer transfer = Form(word);
    transfer.combine = word.bit(LeastBit) ? Combine::least : Combine::greatest;
    transfer.settling_lane = static_cast<std::uint8_t>(integer_size(word));
    return transfer;
}

Transfer add_pairs(Word word) {
    const Lanes lanes = lanes_of(word, integer_size(word));
    Builder builder = into_vector(word);
    for (const unsigned first : {0U, 1U}) {
        builder.copy(v(word.n()), lanes.alternate(first), lanes.half(0))
            .copy(v(word.m()), lanes.alternate(first), lanes.half(1));
    }
    return builder.carry(lanes.size);
}

Transfer add_across(Word word) {
    const Lanes lanes = lanes_of(word, integer_size(word));
    return into_vector(word).copy(v(word.n()), lanes, lanes.element(0)).carry(lanes.size);
}

// clang-format off
constexpr auto vector_arithmetic_rows = std::to_array<TransferRow>({
    // Three same
    {"Floating-point three same",       "0... 1110 .. 1 ..... 11...1 ..... .....", floating_lanes},
    {"Half-precision three same",       "0... 1110 .1 0 ..... 00...1 ..... .....", floating_lanes},
    {"ADD, SUB",                        "0... 1110 .. 1 ..... 100001 ..... .....", add_vector},
    {"CMEQ",                            "0.1. 1110 .. 1 ..... 100011 ..... .....", compare_vector},
    {"SHSUB, SQSUB, CMGT, CMGE",        "0... 1110 .. 1 ..... 001..1 ..... .....", compare_vector},
    {"SSHL, SQSHL, SRSHL, SQRSHL",      "0... 1110 .. 1 ..... 010..1 ..... .....", shift_by_vector},
    {"SABA",                            "0..0 1110 .. 1 ..... 011111 ..... .....", integer_lanes<true>},
    {"MLA, MLS",                        "0..0 1110 .. 1 ..... 100101 ..... .....", multiply_accumulate},
    {"MUL, PMUL",                       "0..0 1110 .. 1 ..... 100111 ..... .....", multiply_vector},
    {"SQDMULH",                         "0... 1110 .. 1 ..... 101101 ..... .....", multiply_doubling},
    {"UMAX, UMIN",                      "0.10 1110 .. 1 ..... 0110.1 ..... .....", unsigned_extreme<integer_lanes<false>, 11>},
    {"UMAXP, UMINP",                    "0.10 1110 .. 1 ..... 1010.1 ..... .....", unsigned_extreme<integer_pairs, 11>},
    {"SMAXP, SMINP",                    "0.00 1110 .. 1 ..... 1010.1 ..... .....", integer_pairs},
    {"ADDP",                            "0.00 1110 .. 1 ..... 101111 ..... .....", add_pairs},
    {"Other three same",                "0... 1110 .. 1 ..... .....1 ..... .....", integer_lanes<false>},
    {"SQRDMLAH, SQRDMLSH",              "0.1. 1110 .. 0 ..... 1000.1 ..... .....", multiply_doubling_accumulate},
    {"SDOT",                            "0..0 1110 10 0 ..... 100101 ..... .....", dot_product},
    {"FCMLA",                           "0.10 1110 .. 0 ..... 110..1 ..... .....", complex_multiply},
    {"FCADD",                           "0.10 1110 .. 0 ..... 111.01 ..... .....", complex_add},
    // Three different
    {"SADDL, SADDW, SSUBL, SSUBW",      "0..0 1110 .. 1 ..... 00..00 ..... .....", add_long},
    {"ADDHN, SUBHN",                    "0..0 1110 .. 1 ..... 01.000 ..... .....", add_narrowing},
    {"SABAL, SABDL",                    "0..0 1110 .. 1 ..... 01.100 ..... .....", difference_long},
    {"SMLAL, SQDMLAL",                  "0... 1110 .. 1 ..... 10..00 ..... .....", multiply_long<true>},
    {"SMULL, SQDMULL, PMULL",           "0... 1110 .. 1 ..... 11..00 ..... .....", multiply_long<false>},
    // Two-register miscellaneous
    {"REV64, REV32, REV16",             "0..0 1110 .. 1 00000 000.10 ..... .....", reverse_elements},
    {"SADDLP, SADALP",                  "0..0 1110 .. 1 00000 0.1010 ..... .....", add_pairs_long},
    {"SUQADD",                          "0... 1110 .. 1 00000 001110 ..... .....", integer_unary<true>},
    {"NOT, RBIT",                       "0.10 1110 0. 1 00000 010110 ..... .....", invert_or_reverse_bits},
    {"NEG",                             "0.1. 1110 .. 1 00000 101110 ..... .....", negate_vector},
    {"Floating-point compare, sign",    "0... 1110 .. 1 00000 11..10 ..... .....", floating_unary},
    {"Other integer two-register",      "0... 1110 .. 1 00000 ....10 ..... .....", integer_unary<false>},
    {"XTN",                             "0.00 1110 .. 1 00001 001010 ..... .....", truncate_lanes},
    {"SHLL",                            "0.10 1110 .. 1 00001 001110 ..... .....", shift_by_size},
    {"FCVTL",                           "0.00 1110 0. 1 00001 011110 ..... .....", convert_wider},
    {"SQXTN, SQXTUN, FCVTN",            "0... 1110 .. 1 00001 0..010 ..... .....", narrow_unary},
    {"Floating-point two-register",     "0... 1110 .. 1 00001 1...10 ..... .....", floating_unary},
    {"Half-precision two-register",     "0... 1110 .1 1 1100. ....10 ..... .....", floating_unary},
    {"UMAXV, UMINV",                    "0.10 1110 .. 1 1000. 101010 ..... .....", unsigned_extreme<across_lanes, 16>},
    {"ADDV",                            "0.00 1110 .. 1 10001 101110 ..... .....", add_across},
    {"Across lanes, scalar pairwise",   "0... 1110 .. 1 1000. ....10 ..... .....", across_lanes},
    // By element
    {"FCMLA (by element)",              "0.10 1111 .. . ..... 0..1.0 ..... .....", complex_multiply},
    {"FMLA, FMLS (by element)",         "0.0. 1111 .. . ..... 0.01.0 ..... .....", floating_by_element<true>},
    {"FMUL, FMULX (by element)",        "0... 1111 .. . ..... 1001.0 ..... .....", floating_by_element<false>},
    {"FMLAL (by element)",              "0.00 1111 10 . ..... 0.00.0 ..... .....", multiply_halves},
    {"FMLAL2 (by element)",             "0.10 1111 10 . ..... 1.00.0 ..... .....", multiply_halves},
    {"MLA, MLS (by element)",           "0.10 1111 .. . ..... 0.00.0 ..... .....", multiply_accumulate},
    {"MUL (by element)",                "0.00 1111 .. . ..... 1000.0 ..... .....", multiply_vector},
    {"SMLAL, SQDMLAL (by element)",     "0... 1111 .. . ..... 0.1..0 ..... .....", multiply_long<true>},
    {"SMULL, SQDMULL (by element)",     "0... 1111 .. . ..... 101..0 ..... .....", multiply_long<false>},
    {"SQDMULH (by element)",            "0.0. 1111 .. . ..... 110..0 ..... .....", multiply_doubling},
    {"SQRDMLAH (by element)",           "0.1. 1111 .. . ..... 11.1.0 ..... .....", multiply_doubling_accumulate},
    {"SDOT (by element)",               "0..0 1111 10 . ..... 1110.0 ..... .....", dot_product},
});
// clang-format on

} // namespace

std::span<const TransferRow> vector_arithmetic_transfers() {
    return vector_arithmetic_rows;
}

} // namespace abide::a64
