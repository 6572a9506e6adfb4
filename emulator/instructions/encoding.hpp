// The parts that the decoder's tables are made of.
#pragma once

#include "emulator/instructions/instruction.hpp"

#include <span>
#include <string_view>

namespace abide::a64 {

/// An instruction word. Rd and Rt lie in bits 0-4, Rn in 5-9, Ra and Rt2 in 10-14, Rm and Rs in 16-20.
struct Word {
    std::uint32_t value;
    Address pc;

    [[nodiscard]] constexpr unsigned bits(unsigned high, unsigned low) const {
        return (value >> low) & ((2U << (high - low)) - 1);
    }
    [[nodiscard]] constexpr bool bit(unsigned index) const { return bits(index, index) != 0; }
    [[nodiscard]] constexpr std::int64_t signed_bits(unsigned high, unsigned low) const {
        return static_cast<std::int32_t>(value << (31 - high)) >> (31 - high + low);
    }
    [[nodiscard]] constexpr unsigned d() const { return bits(4, 0); }
    [[nodiscard]] constexpr unsigned n() const { return bits(9, 5); }
    [[nodiscard]] constexpr unsigned a() const { return bits(14, 10); }
    [[nodiscard]] constexpr unsigned m() const { return bits(20, 16); }
};

/// Register 31 is the zero register in most fields, and sp in some.
constexpr Register x(unsigned number) {
    return number == 31 ? Register::none : x_register(number);
}
constexpr Register x_or_sp(unsigned number) {
    return x_register(number);
}
constexpr Register v(unsigned number) {
    return v_register(number);
}

/// A class of encodings, and the function that describes a member of it.
template <typename Description>
struct Row {
    using Effects = Description (*)(Word);

    /// The pattern runs from bit 31 down: 0, 1, or a dot for any. Spaces are for the reader.
    consteval Row(const char* class_name, std::string_view pattern, Effects function)
        : name(class_name), effects(function) {
        unsigned length = 0;
        for (const char symbol : pattern) {
            if (symbol != ' ') {
                mask = mask << 1 | (symbol != '.' ? 1 : 0);
                match = match << 1 | (symbol == '1' ? 1 : 0);
                ++length;
            }
        }
        if (length != 32) {
            throw std::length_error("a pattern has 32 bits");
        }
    }

    const char* name;
    Effects effects;
    std::uint32_t mask = 0;
    std::uint32_t match = 0;
};

using Encoding = Row<Instruction>;

/// In each table the first match wins.
std::span<const Encoding> integer_encodings();
std::span<const Encoding> branch_encodings();
std::span<const Encoding> memory_encodings();
std::span<const Encoding> vector_encodings();

} // namespace abide::a64
