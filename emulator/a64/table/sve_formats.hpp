// The formats that SVE's tables share. Most rows join a few of them with `all`: one names the registers, and the others
// each read a bit. Bits 23 and 22 mostly give the size of the lanes, and bits 12 to 10 the governing predicate.
#pragma once

#include "emulator/a64/table/encoding.hpp"

namespace abide::a64::sve {

constexpr Register p(unsigned number) {
    return p_register(number % 16);
}
inline unsigned size_field(Word word) {
    return 8U << word.bits(23, 22);
}
template <Format... Parts>
bool all(Word word, Instruction& out) {
    return (Parts(word, out) && ...);
}
template <unsigned Bit, unsigned Traits>
bool with(Word word, Instruction& out) {
    out.traits |= word.bit(Bit) ? Traits : 0;
    return true;
}
template <unsigned Bit, unsigned Traits>
bool unless(Word word, Instruction& out) {
    out.traits |= word.bit(Bit) ? 0 : Traits;
    return true;
}
template <unsigned Bit>
bool unsigned_if(Word word, Instruction& out) {
    out.is_signed = out.is_second_signed = !word.bit(Bit);
    return true;
}
inline bool as_signed(Word /*word*/, Instruction& out) {
    return out.is_signed = out.is_second_signed = true;
}
template <unsigned Bit>
bool reversed_if(Word word, Instruction& out) {
    if (word.bit(Bit)) {
        std::swap(out.n, out.m);
    }
    return true;
}
template <unsigned Bit>
bool top_if(Word word, Instruction& out) {
    out.is_upper = out.is_second_upper = word.bit(Bit);
    return true;
}
template <unsigned High, unsigned Low>
bool amount_in(Word word, Instruction& out) {
    out.amount = word.bits(High, Low);
    return true;
}
template <Shape Arrangement>
bool shaped(Word /*word*/, Instruction& out) {
    out.shape = Arrangement;
    return true;
}

inline bool set_lanes(Word word, Instruction& out, unsigned size) {
    out.vector_size = word.vector_size;
    out.size = out.source_size = size;
    out.lanes = 8 * word.vector_size / size;
    return true;
}
template <unsigned Size>
bool lanes_of(Word word, Instruction& out) {
    return set_lanes(word, out, Size);
}

inline bool only_result(Word word, Instruction& out) {
    out.d = v(word.d());
    return set_lanes(word, out, size_field(word));
}
inline bool unary(Word word, Instruction& out) {
    out.n = v(word.n());
    return only_result(word, out);
}
inline bool binary(Word word, Instruction& out) {
    out.m = v(word.m());
    return unary(word, out);
}
/// The result is also the first source. The second lies where n usually does.
inline bool destructive(Word word, Instruction& out) {
    out.n = v(word.d());
    out.m = v(word.n());
    return only_result(word, out);
}
/// The same, with an immediate for the second.
inline bool in_place(Word word, Instruction& out) {
    out.n = v(word.d());
    return only_result(word, out);
}
inline bool governed(Word word, Instruction& out) {
    out.governing = p(word.bits(12, 10));
    return true;
}
inline bool merging(Word word, Instruction& out) {
    out.traits |= trait::merges;
    return governed(word, out);
}
constexpr Format merging_unary = all<unary, merging>;
constexpr Format merging_binary = all<destructive, merging>;
constexpr Format reduction = all<unary, governed, shaped<Shape::across_lanes>>;

/// The result is a predicate.
inline bool comparison(Word word, Instruction& out) {
    binary(word, out);
    out.d = p(word.bits(3, 0));
    return governed(word, out);
}

/// The size field is that of the wider lanes.
template <Shape Arrangement>
bool two_sizes(Word word, Instruction& out) {
    binary(word, out);
    out.shape = Arrangement;
    (Arrangement == Shape::narrowing ? out.size : out.source_size) /= 2;
    return true;
}
constexpr Format widening = all<two_sizes<Shape::widening>, top_if<10>>;

/// Four narrow lanes go into each wide one.
inline bool quartered(Word /*word*/, Instruction& out) {
    out.source_size = out.size / 4;
    return true;
}

/// m and the index of its element share bits 20 to 16. The element has `size` bits.
inline bool set_element(Word word, Instruction& out, unsigned size) {
    out.m = v(word.bits(size == 64 ? 19 : 18, 16));
    out.element = byte(size == 64 ? word.bits(20, 20) : (size == 16 ? word.bits(22, 22) << 2 : 0) | word.bits(20, 19));
    return true;
}
inline bool indexed(Word word, Instruction& out) {
    unary(word, out);
    return set_lanes(word, out, std::max(size_field(word), 16U)) && set_element(word, out, out.size);
}
/// The element is narrow, so its index has one more bit.
inline bool indexed_widening(Word word, Instruction& out) {
    widening(word, out);
    set_element(word, out, out.size);
    out.element = byte(out.element.value_or(0) * 2U + word.bits(11, 11));
    return true;
}
/// The element is a complex number, that is two lanes.
inline bool indexed_pair(Word word, Instruction& out) {
    indexed(word, out);
    out.amount = word.bits(11, 10);
    return set_lanes(word, out, out.size / 2);
}

/// Seven bits give both the lanes' size, by the highest that is set, and the amount. Five of them end at bit `High`.
template <unsigned High, Shift Direction>
bool shift_amount(Word word, Instruction& out) {
    const unsigned bits = word.bits(23, 22) << 5 | word.bits(High, High - 4);
    const unsigned size = std::bit_floor(bits);
    out.shift = Direction;
    out.amount = Direction == Shift::left ? bits - size : 2 * size - bits;
    return size >= 8 && set_lanes(word, out, size);
}

/// The lanes that a pattern such as VL7 or POW2 selects.
inline unsigned lanes_in_pattern(unsigned pattern, unsigned lanes) {
    constexpr unsigned last_fixed = 13;
    constexpr unsigned multiple_of_four = 29;
    if (pattern == 0) {
        return std::bit_floor(lanes);
    }
    if (pattern <= last_fixed) {
        const unsigned wanted = pattern <= 8 ? pattern : 16U << (pattern - 9);
        return wanted <= lanes ? wanted : 0;
    }
    return pattern < multiple_of_four ? 0 : lanes - lanes % std::array{4U, 3U, 1U}.at(pattern - multiple_of_four);
}

/// Once the size of a vector is known, `addvl`, `cntb` and their kin are ordinary sums and constants.
inline bool set_scalable_sum(Word word, Instruction& out, Register source, std::int64_t constant) {
    const bool is_subtracted = source != Register::none && constant < 0;
    const Opcode sum = is_subtracted ? Opcode::subtract : Opcode::add;
    out.opcode = source == Register::none ? Opcode::move_constant : sum;
    out.traits |= trait::is_scalable;
    out.vector_size = word.vector_size;
    out.size = out.source_size = 64;
    out.n = source;
    out.immediate = static_cast<std::uint64_t>(is_subtracted ? -constant : constant);
    return true;
}
inline bool plus_vector_lengths(Word word, Instruction& out) {
    const bool is_read = word.bit(23);
    out.d = is_read ? x(word.d()) : x_or_sp(word.d());
    return set_scalable_sum(word, out, is_read ? Register::none : x_or_sp(word.m()),
                            word.signed_bits(10, 5) * (word.bit(22) ? word.vector_size / 8 : word.vector_size));
}

} // namespace abide::a64::sve
