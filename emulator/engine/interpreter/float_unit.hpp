// Floating-point arithmetic in software, to the letter of the Arm manual: which NaN wins, flushing to zero, tininess
// before rounding, and FPSR's flags. Numbers are given as their bits, and computed exactly before one rounding.
#pragma once

#include "emulator/engine/interpreter/lanes.hpp"

#include <compare>

namespace abide::interpreter {

struct FloatFormat {
    unsigned exponent_bits;
    unsigned fraction_bits;

    static constexpr FloatFormat of(unsigned size, bool is_bfloat = false) {
        if (size == 16) {
            return is_bfloat ? FloatFormat{8, 7} : FloatFormat{5, 10};
        }
        return size == 32 ? FloatFormat{8, 23} : FloatFormat{11, 52};
    }

    [[nodiscard]] constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
    [[nodiscard]] constexpr std::uint64_t sign() const { return std::uint64_t{1} << (exponent_bits + fraction_bits); }
    [[nodiscard]] constexpr std::uint64_t infinity() const { return ones(exponent_bits) << fraction_bits; }
    [[nodiscard]] constexpr std::uint64_t quiet_bit() const { return std::uint64_t{1} << (fraction_bits - 1); }
    [[nodiscard]] constexpr std::uint64_t default_nan() const { return infinity() | quiet_bit(); }
    [[nodiscard]] constexpr std::uint64_t power_of_two(int exponent) const {
        return static_cast<std::uint64_t>(bias() + exponent) << fraction_bits;
    }
    [[nodiscard]] constexpr std::uint64_t magnitude(std::uint64_t bits) const { return bits & (sign() - 1); }
    [[nodiscard]] constexpr bool is_nan(std::uint64_t bits) const { return magnitude(bits) > infinity(); }
    [[nodiscard]] constexpr bool is_signalling(std::uint64_t bits) const {
        return is_nan(bits) && (bits & quiet_bit()) == 0;
    }
    [[nodiscard]] constexpr bool is_infinite(std::uint64_t bits) const { return magnitude(bits) == infinity(); }
    [[nodiscard]] constexpr bool is_zero(std::uint64_t bits) const { return magnitude(bits) == 0; }
};

namespace fpcr {
constexpr std::uint64_t flushes_halves = 1U << 19;
constexpr unsigned rounding_position = 22;
constexpr std::uint64_t flushes = 1U << 24;
constexpr std::uint64_t default_nan = 1U << 25;
} // namespace fpcr

namespace fpsr {
constexpr std::uint64_t invalid = 1U << 0;
constexpr std::uint64_t division_by_zero = 1U << 1;
constexpr std::uint64_t overflow = 1U << 2;
constexpr std::uint64_t underflow = 1U << 3;
constexpr std::uint64_t inexact = 1U << 4;
constexpr std::uint64_t subnormal_input = 1U << 7;
} // namespace fpsr

/// Computes in one format.
class FloatUnit {
public:
    using Bits = std::uint64_t;

    FloatUnit(FloatFormat numbers, std::uint64_t control, std::uint64_t& status,
              Rounding rounding = Rounding::as_fpcr_says);

    Bits add(Bits left, Bits right, bool subtracts = false);
    /// With `is_extended`, infinity times zero is two.
    Bits multiply(Bits left, Bits right, bool is_extended = false);
    Bits multiply_add(Bits addend, Bits left, Bits right);
    /// A step of Newton's method: 2 - left * right, or (3 - left * right) / 2.
    Bits reciprocal_step(Bits left, Bits right, bool is_of_root);
    Bits divide(Bits left, Bits right);
    Bits square_root(Bits value);
    Bits scale(Bits value, std::int64_t exponent);
    Bits extreme(Bits left, Bits right, bool wants_greatest, bool prefers_number);
    std::partial_ordering compare(Bits left, Bits right, bool signals);
    Bits round_to_integer(Bits value, bool signals);
    Bits reciprocal_estimate(Bits value);
    Bits reciprocal_root_estimate(Bits value);
    Bits reciprocal_exponent(Bits value);
    Exact logarithm(Bits value, unsigned size);
    /// Rounds towards zero, and saturates.
    Exact to_integer(Bits value, unsigned size, bool is_signed);
    Bits from_integer(Exact value);
    Bits convert(Bits value, FloatUnit& source);
    /// The same, but a signalling NaN stays one.
    Bits convert_quietly(Bits value, FloatUnit& source);

    const FloatFormat format;
    /// For the products of BFloat16, which round to odd and yet overflow.
    bool overflows_to_infinity = false;

private:
    /// significand * 2^exponent. The lowest bit may stand for any remainder.
    struct Real {
        bool is_negative = false;
        int exponent = 0;
        Unsigned128 significand = 0;

        /// The exponent of its leading bit.
        [[nodiscard]] int magnitude() const;
        /// With its leading bit at that position.
        [[nodiscard]] Real normalized(int position) const;
    };
    struct Rounded {
        Unsigned128 value;
        bool is_inexact;
    };

    Bits flushed(Bits value);
    [[nodiscard]] Real unpack(Bits value) const;
    [[nodiscard]] Bits with_sign(Bits magnitude, bool is_negative) const {
        return magnitude | (is_negative ? format.sign() : 0);
    }
    [[nodiscard]] bool is_negative(Bits value) const { return (value & format.sign()) != 0; }
    std::optional<Bits> winning_nan(std::initializer_list<Bits> operands);
    Bits invalid();
    Bits overflowed(bool is_negative);
    /// To a multiple of 2^exponent, which is then the unit.
    static Rounded in_units(const Real& real, int exponent, Rounding rounding);
    Bits round(const Real& real);
    Bits round_sum(Real left, Real right, int scaling = 0);
    [[nodiscard]] Real product(Bits left, Bits right) const;

    std::uint64_t* status_;
    Rounding rounding_;
    bool is_half_;
    bool flushes_;
    bool gives_default_nan_;
};

} // namespace abide::interpreter
