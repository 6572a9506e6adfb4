// The formats of Advanced SIMD. In all of them bit 30 chooses 128 bits and not 64, bit 29 is mostly "unsigned", and
// bit 28 marks the scalar form, which has one lane.
#pragma once

#include "emulator/a64/table/encoding.hpp"

namespace abide::a64::simd {

inline bool is_scalar(Word word) {
    return word.bit(28);
}
inline unsigned integer_size(Word word) {
    return 8U << word.bits(23, 22);
}
inline unsigned floating_size(Word word) {
    return word.bit(22) ? 64 : 32;
}

/// Sets d, n and their lanes. `size` is that of the narrower lanes.
inline bool set_lanes(Word word, Instruction& out, unsigned size, Shape shape = Shape::same) {
    const bool widens = shape == Shape::widening || shape == Shape::half_wide;
    const bool has_halves = widens || shape == Shape::narrowing;
    out.d = v(word.d());
    out.n = v(word.n());
    out.shape = shape;
    out.size = widens ? 2 * size : size;
    out.source_size = shape == Shape::narrowing ? 2 * size : size;
    out.is_signed = !word.bit(29) || out.has(trait::unsigned_result);
    out.is_upper = has_halves && word.bit(30) && !is_scalar(word);
    if (!is_scalar(word)) {
        out.lanes = (word.bit(30) && !has_halves ? 128 : 64) / size;
    }
    return true;
}

inline bool set_float_lanes(Word word, Instruction& out, unsigned size, Shape shape = Shape::same) {
    out.extension = size == 16 && out.extension == Extension::none ? Extension::fp16 : out.extension;
    return set_lanes(word, out, size, shape);
}

/// An element of 16 bits leaves only four for the register's number.
inline void set_element(Word word, Instruction& out, unsigned size) {
    out.m = v(size == 16 ? word.bits(19, 16) : word.m());
    out.element = byte((word.bits(11, 11) << 2 | word.bits(21, 20)) * 16 / size);
}

/// m is a vector, or in the classes "by element" one element of it.
inline bool set_second_source(Word word, Instruction& out, unsigned element_size) {
    out.m = v(word.m());
    if (word.bit(24)) {
        set_element(word, out, element_size);
    }
    return true;
}

template <Shape Arrangement = Shape::same>
bool unary(Word word, Instruction& out) {
    return set_lanes(word, out, integer_size(word), Arrangement);
}

template <Shape Arrangement = Shape::same>
bool binary(Word word, Instruction& out) {
    return unary<Arrangement>(word, out) && set_second_source(word, out, integer_size(word));
}

/// `addhn` and `subhn` keep the upper half of each lane.
inline bool high_half(Word word, Instruction& out) {
    out.traits |= word.bit(29) ? trait::rounds : 0;
    out.amount = integer_size(word);
    return binary<Shape::narrowing>(word, out);
}

inline bool signed_binary(Word word, Instruction& out) {
    binary(word, out);
    return out.is_signed = true;
}

/// "Less than zero" is "zero is greater".
template <Format Operands, bool IsSwapped>
bool against_zero(Word word, Instruction& out) {
    const bool is_valid = Operands(word, out);
    out.is_signed = true;
    if (IsSwapped) {
        std::swap(out.n, out.m);
    }
    return is_valid;
}

inline bool pairs_long(Word word, Instruction& out) {
    set_lanes(word, out, 2 * integer_size(word));
    out.source_size = integer_size(word);
    return true;
}

inline bool by_whole_size(Word word, Instruction& out) {
    out.amount = integer_size(word);
    return unary<Shape::widening>(word, out);
}

/// The scalar form combines one pair.
inline bool set_across(Word word, Instruction& out) {
    out.lanes = is_scalar(word) ? 2 : out.lanes;
    return true;
}

inline bool across(Word word, Instruction& out) {
    unary<Shape::across_lanes>(word, out);
    const bool widens = word.bits(16, 12) == 3;
    out.size *= widens ? 2 : 1;
    return set_across(word, out);
}

inline bool dot_operands(Word word, Instruction& out) {
    set_lanes(word, out, 32);
    out.source_size = 8;
    out.is_second_signed = out.is_signed;
    return set_second_source(word, out, 32);
}

inline bool reversed(Word word, Instruction& out) {
    unary(word, out);
    out.amount = 64U >> (word.bits(12, 12) * 2 + word.bits(29, 29));
    return out.size < out.amount;
}

inline bool bytes(Word word, Instruction& out) {
    out.m = v(word.m());
    return set_lanes(word, out, 8);
}

inline bool reversed_bits(Word word, Instruction& out) {
    set_lanes(word, out, 8);
    out.source_size = 1;
    out.amount = 8;
    return true;
}

inline bool inverted(Word word, Instruction& out) {
    set_lanes(word, out, 8);
    std::swap(out.n, out.m);
    return true;
}

/// `bsl`, `bit` and `bif` differ only in the roles of their registers.
inline bool selected_bits(Word word, Instruction& out) {
    bytes(word, out);
    if (word.bits(23, 22) == 1) {
        out.a = out.d;
        return true;
    }
    out.a = std::exchange(out.m, out.d);
    if (word.bit(22)) {
        std::swap(out.n, out.m);
    }
    return true;
}

inline bool permuted(Word word, Instruction& out) {
    binary(word, out);
    out.is_upper = word.bit(14);
    return true;
}

inline bool byte_offset(Word word, Instruction& out) {
    out.amount = word.bits(14, 11);
    return bytes(word, out) && out.amount < out.lanes;
}

inline bool table(Word word, Instruction& out) {
    out.amount = word.bits(14, 13) + 1;
    out.traits |= word.bit(12) ? trait::merges : 0;
    return bytes(word, out);
}

/// The lowest set bit of imm5 gives the size, and those above it the index.
inline bool named_element(Word word, Instruction& out) {
    const auto scale = static_cast<unsigned>(std::countr_zero(word.m() | 16));
    out.element = byte(word.m() >> (scale + 1));
    return set_lanes(word, out, 8U << scale) && scale < 4;
}

inline bool from_general(Word word, Instruction& out) {
    const bool is_valid = named_element(word, out);
    out.n = x(word.n());
    out.result_element = std::exchange(out.element, std::nullopt).value_or(0);
    return is_valid;
}

inline bool between_elements(Word word, Instruction& out) {
    const bool is_valid = named_element(word, out);
    out.result_element = std::exchange(out.element, byte(word.bits(14, 11) * 8 / out.size)).value_or(0);
    return is_valid;
}

inline bool to_general(Word word, Instruction& out) {
    const bool is_valid = named_element(word, out);
    out.d = x(word.d());
    out.size = word.bit(30) ? 64 : 32;
    out.lanes = 1;
    out.is_signed = !word.bit(12);
    return is_valid && (out.is_signed ? out.source_size < out.size : word.bit(30) == (out.source_size == 64));
}

/// AdvSIMDExpandImm.
inline bool modified_immediate(Word word, Instruction& out) {
    const unsigned bits = word.bits(18, 16) << 5 | word.n();
    const unsigned mode = word.bits(15, 12);
    unsigned size = mode >= 8 && mode < 12 ? 16 : 32;
    std::uint64_t value = std::uint64_t{bits} << (8 * word.bits(14, 13));
    if (mode == 12 || mode == 13) {
        value = (std::uint64_t{bits + 1} << (mode == 12 ? 8 : 16)) - 1;
    } else if (mode == 14) {
        size = word.bit(29) ? 64 : 8;
        value = word.bit(29) ? 0 : bits;
        for (unsigned index = 0; word.bit(29) && index < 8; ++index) {
            value |= std::uint64_t{bits >> index & 1} * 0xff << (8 * index);
        }
    } else if (mode == 15) {
        size = word.bit(11) ? 16 : 32U << word.bits(29, 29);
        value = expand_float(bits, size);
        out.extension = size == 16 ? Extension::fp16 : Extension::none;
    }
    for (unsigned filled = size; filled < 64; filled *= 2) {
        value |= value << filled;
    }
    set_lanes(word, out, 64);
    out.n = out.opcode == Opcode::vector_constant ? Register::none : out.d;
    out.immediate = word.bit(29) && mode < 14 ? ~value : value;
    return mode != 15 || !word.bit(29) || word.bit(30);
}

/// The highest set bit of immh gives the size, and those below it with immb the amount.
template <Shape Arrangement = Shape::same>
bool shift_amount(Word word, Instruction& out) {
    const unsigned size = std::bit_floor(word.bits(22, 16) | 1);
    const unsigned left = word.bits(22, 16) - size;
    out.amount = out.opcode == Opcode::shift_left ? left : size - left;
    return size >= 8 && set_lanes(word, out, size, Arrangement);
}

inline bool fixed_point(Word word, Instruction& out) {
    out.rounding = out.opcode == Opcode::float_to_integer ? Rounding::to_zero : Rounding::as_fpcr_says;
    return shift_amount(word, out) && set_float_lanes(word, out, out.size);
}

/// Half precision has classes of its own, which differ in a few bits from those of the other sizes.
template <Shape Arrangement = Shape::same>
bool float_binary(Word word, Instruction& out) {
    out.m = v(word.m());
    out.a = out.opcode == Opcode::float_multiply_add ? v(word.d()) : Register::none;
    const bool is_half = word.bits(22, 21) == 0b10 && word.bits(15, 14) == 0;
    return (is_half || (word.bit(21) && word.bits(15, 14) == 0b11)) &&
           set_float_lanes(word, out, is_half ? 16 : floating_size(word), Arrangement);
}

template <Rounding Mode = Rounding::as_fpcr_says>
bool float_unary(Word word, Instruction& out) {
    out.rounding = Mode;
    const bool is_half = word.bit(22) && word.bits(20, 19) == 0b11;
    return (is_half || word.bits(20, 19) == 0) && set_float_lanes(word, out, is_half ? 16 : floating_size(word));
}

inline bool float_by_element(Word word, Instruction& out) {
    const unsigned size = word.bit(23) ? floating_size(word) : 16;
    out.a = out.opcode == Opcode::float_multiply_add ? v(word.d()) : Register::none;
    set_element(word, out, size);
    return set_float_lanes(word, out, size) && word.bits(23, 22) != 0b01 && (size != 64 || !word.bit(21));
}

inline bool float_across(Word word, Instruction& out) {
    return (word.bit(29) || !word.bit(22)) &&
           set_float_lanes(word, out, word.bit(29) ? floating_size(word) : 16, Shape::across_lanes) &&
           set_across(word, out);
}

template <Shape Arrangement>
bool precisions(Word word, Instruction& out) {
    out.rounding = word.bit(29) ? Rounding::to_odd : Rounding::as_fpcr_says;
    return set_lanes(word, out, floating_size(word) / 2, Arrangement);
}

/// `fmlal` takes the first half of its sources' halves, and `fmlal2` the second.
inline bool halves_into_singles(Word word, Instruction& out) {
    set_lanes(word, out, 32);
    out.source_size = 16;
    out.is_upper = word.bit(29);
    out.traits |= word.bit(word.bit(24) ? 14 : 23) ? trait::negates : 0;
    return set_second_source(word, out, 16);
}

/// The element is a pair of lanes.
inline bool complex_operands(Word word, Instruction& out) {
    const unsigned size = integer_size(word);
    set_lanes(word, out, size);
    out.m = v(word.m());
    if (!word.bit(24)) {
        out.amount = out.opcode == Opcode::complex_add ? word.bits(12, 12) * 2 + 1 : word.bits(12, 11);
        return true;
    }
    out.amount = word.bits(14, 13);
    const unsigned index = (word.bits(11, 11) << 1 | word.bits(21, 21)) * 16 / size;
    out.element = byte(index);
    return 2 * index < out.lanes && (size == 16 || (word.bit(30) && !word.bit(21)));
}

} // namespace abide::a64::simd
