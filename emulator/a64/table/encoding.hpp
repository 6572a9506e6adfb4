// The parts that the table of encodings is made of. It follows the index in chapter C4 of the Arm Architecture
// Reference Manual, with a file for each group.
//
// A row has a pattern of bits, an opcode, and a format: the function that reads the operands from the word. The first
// row wins whose pattern matches and whose format accepts the word.
#pragma once

#include "emulator/a64/instruction.hpp"

#include <span>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace abide::a64 {

/// An instruction word. Rd and Rt lie in bits 0-4, Rn in 5-9, Ra and Rt2 in 10-14, Rm and Rs in 16-20.
struct Word {
    std::uint32_t value;
    unsigned vector_size = segment_size; ///< Of an SVE register, in bytes.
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
constexpr std::uint8_t byte(unsigned value) {
    return static_cast<std::uint8_t>(value);
}

/// Fills in the operands. Returns false if the word has a reserved value in one of its fields.
using Format = bool (*)(Word, Instruction&);

/// The sizes of lane that an Advanced SIMD or SVE instruction allows, as a vector and as a scalar. It is the narrower
/// size that counts.
namespace sizes {
constexpr unsigned b = 1;
constexpr unsigned h = 2;
constexpr unsigned s = 4;
constexpr unsigned d = 8;
constexpr unsigned hs = h | s;
constexpr unsigned sd = s | d;
constexpr unsigned bhs = b | hs;
constexpr unsigned hsd = hs | d;
constexpr unsigned bhsd = bhs | d;
constexpr unsigned scalar(unsigned which) {
    return which << 4;
}
constexpr unsigned both(unsigned which) {
    return which | scalar(which);
}
} // namespace sizes

struct Encoding {
    /// The pattern runs from bit 31 down: 0, 1, or a dot for any. Spaces are for the reader.
    consteval Encoding(const char* mnemonics, std::string_view pattern, Opcode operation, Format operands,
                       unsigned steps = 0, unsigned allowed_sizes = 0, Extension part = Extension::none)
        : name(mnemonics), format(operands), traits(steps), sizes(allowed_sizes), opcode(operation), extension(part) {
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
    consteval Encoding(const char* mnemonics, std::string_view pattern, Opcode operation, Format operands,
                       Extension part, unsigned steps = 0)
        : Encoding(mnemonics, pattern, operation, operands, steps, 0, part) {}
    /// For instructions that abide cannot execute. Without a format, not even their effects are known.
    consteval Encoding(const char* mnemonics, std::string_view pattern, Extension part, Format effects = nullptr)
        : Encoding(mnemonics, pattern, Opcode::unknown, effects, part) {}

    std::uint32_t mask = 0;
    std::uint32_t match = 0;
    const char* name;
    Format format;
    unsigned traits;
    unsigned sizes;
    Opcode opcode;
    Extension extension;
    bool is_interpreted = false;
};

/// Marks the rows as the interpreter's. Those that name no extension get `usual`.
template <std::size_t Count>
consteval std::array<Encoding, Count> interpreted(Extension usual, std::array<Encoding, Count> rows) {
    for (Encoding& row : rows) {
        row.is_interpreted = true;
        row.extension = row.extension == Extension::none ? usual : row.extension;
    }
    return rows;
}

std::span<const Encoding> integer_encodings();
std::span<const Encoding> branch_encodings();
std::span<const Encoding> memory_encodings();
std::span<const Encoding> floating_encodings();
std::span<const Encoding> vector_encodings();
std::span<const Encoding> crypto_encodings();
std::span<const Encoding> authentication_encodings();
std::span<const Encoding> recent_encodings();
std::span<const Encoding> sve_integer_encodings();
std::span<const Encoding> sve_move_encodings();
std::span<const Encoding> sve_predicate_encodings();
std::span<const Encoding> sve_floating_encodings();
std::span<const Encoding> sve_memory_encodings();
std::span<const Encoding> sve2_encodings();
std::span<const Encoding> unsupported_encodings();

/// Those that Unicorn executes.
inline std::array<std::span<const Encoding>, 6> unicorns_encodings() {
    return {integer_encodings(),  branch_encodings(), memory_encodings(),
            floating_encodings(), vector_encodings(), crypto_encodings()};
}
/// Those that the interpreter executes. They come first.
inline std::array<std::span<const Encoding>, 8> interpreted_encodings() {
    return {authentication_encodings(), recent_encodings(),       sve_integer_encodings(), sve_move_encodings(),
            sve_predicate_encodings(),  sve_floating_encodings(), sve_memory_encodings(),  sve2_encodings()};
}

/// The value of a logical immediate, given as its 13 bits N:immr:imms. Nothing if they are reserved.
std::optional<std::uint64_t> expand_bit_mask(unsigned immediate, unsigned size);

/// The value that an 8-bit floating-point immediate stands for.
std::uint64_t expand_float(unsigned immediate, unsigned size);

} // namespace abide::a64
