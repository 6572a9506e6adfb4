#include "emulator/engine/interpreter/float_unit.hpp"

#include "emulator/engine/interpreter/estimates.hpp"

namespace abide::interpreter {

FloatUnit::FloatUnit(FloatFormat numbers, std::uint64_t control, std::uint64_t& status, Rounding rounding)
    : format(numbers), status_(&status),
      rounding_(rounding == Rounding::as_fpcr_says ? static_cast<Rounding>(control >> fpcr::rounding_position & 3)
                                                   : rounding),
      is_half_(numbers.exponent_bits == FloatFormat::of(16).exponent_bits),
      flushes_((control & (is_half_ ? fpcr::flushes_halves : fpcr::flushes)) != 0),
      gives_default_nan_((control & fpcr::default_nan) != 0) {}

int FloatUnit::Real::magnitude() const {
    const auto high = static_cast<std::uint64_t>(significand >> 64);
    return exponent +
           (high != 0 ? 127 - std::countl_zero(high) : 63 - std::countl_zero(static_cast<std::uint64_t>(significand)));
}

FloatUnit::Real FloatUnit::Real::normalized(int position) const {
    const int shift = position - (magnitude() - exponent);
    return {is_negative, exponent - shift, shift >= 0 ? significand << shift : significand >> -shift};
}

FloatUnit::Bits FloatUnit::flushed(Bits value) {
    if (!flushes_ || (value & format.infinity()) != 0 || format.is_zero(value)) {
        return value;
    }
    *status_ |= is_half_ ? 0 : fpsr::subnormal_input;
    return value & format.sign();
}

FloatUnit::Real FloatUnit::unpack(Bits value) const {
    const auto biased = static_cast<int>(format.magnitude(value) >> format.fraction_bits);
    const Bits leading_one = biased != 0 ? Bits{1} << format.fraction_bits : 0;
    return {is_negative(value), std::max(biased, 1) - format.bias() - static_cast<int>(format.fraction_bits),
            leading_one | (value & ones(format.fraction_bits))};
}

// Inlined, since nearly every lane comes here only to find no NaN.
[[gnu::always_inline]] inline std::optional<FloatUnit::Bits>
FloatUnit::winning_nan(std::initializer_list<Bits> operands) {
    const auto* winner = std::ranges::find_if(operands, [&](Bits each) { return format.is_nan(each); });
    if (winner == operands.end()) {
        return std::nullopt;
    }
    if (const auto* signalling = std::ranges::find_if(operands, [&](Bits each) { return format.is_signalling(each); });
        signalling != operands.end()) {
        *status_ |= fpsr::invalid;
        winner = signalling;
    }
    return gives_default_nan_ ? format.default_nan() : *winner | format.quiet_bit();
}

FloatUnit::Bits FloatUnit::invalid() {
    *status_ |= fpsr::invalid;
    return format.default_nan();
}

FloatUnit::Bits FloatUnit::overflowed(bool is_negative) {
    *status_ |= fpsr::overflow | fpsr::inexact;
    const bool is_infinite = overflows_to_infinity || rounding_ == Rounding::nearest_even ||
                             rounding_ == (is_negative ? Rounding::down : Rounding::up);
    return with_sign(format.infinity() - (is_infinite ? 0 : 1), is_negative);
}

FloatUnit::Rounded FloatUnit::in_units(const Real& real, int exponent, Rounding rounding) {
    if (exponent <= real.exponent) {
        return {real.significand << (real.exponent - exponent), false};
    }
    // No significand reaches bit 127, so at a larger distance it is less than half a unit.
    const int shift = exponent - real.exponent;
    const Unsigned128 whole = shift < 128 ? real.significand >> shift : 0;
    const Unsigned128 rest = shift < 128 ? real.significand - (whole << shift) : real.significand;
    const Unsigned128 half = Unsigned128{1} << std::min(shift - 1, 127);
    bool goes_up = false;
    switch (rounding) {
    case Rounding::nearest_even:
        goes_up = rest > half || (rest == half && whole % 2 != 0);
        break;
    case Rounding::nearest_away:
        goes_up = rest >= half;
        break;
    case Rounding::to_odd:
        goes_up = rest != 0 && whole % 2 == 0;
        break;
    default:
        goes_up = rest != 0 && rounding == (real.is_negative ? Rounding::down : Rounding::up);
    }
    return {whole + (goes_up ? 1 : 0), rest != 0};
}

FloatUnit::Bits FloatUnit::round(const Real& real) {
    if (real.significand == 0) {
        return with_sign(0, real.is_negative);
    }
    const int least = 1 - format.bias();
    const int magnitude = real.magnitude();
    if (magnitude > format.bias()) {
        return overflowed(real.is_negative);
    }
    if (magnitude < least && flushes_) {
        *status_ |= fpsr::underflow;
        return with_sign(0, real.is_negative);
    }
    const int exponent = std::max(magnitude, least);
    const auto [units, is_inexact] = in_units(real, exponent - static_cast<int>(format.fraction_bits), rounding_);
    if (is_inexact) {
        *status_ |= fpsr::inexact | (magnitude < least ? fpsr::underflow : 0);
    }
    // The leading one adds itself to the exponent, and so does a carry out of the fraction.
    const Bits bits = (static_cast<Bits>(exponent - least) << format.fraction_bits) + static_cast<Bits>(units);
    return bits >= format.infinity() ? overflowed(real.is_negative) : with_sign(bits, real.is_negative);
}

FloatUnit::Bits FloatUnit::round_sum(Real left, Real right, int scaling) {
    constexpr int leading_bit = 125;
    const bool is_zero_negative =
        left.is_negative == right.is_negative ? left.is_negative : rounding_ == Rounding::down;
    if (left.significand == 0) {
        left = right;
    } else if (right.significand != 0) {
        left = left.normalized(leading_bit);
        right = right.normalized(leading_bit);
        if (std::pair(left.exponent, left.significand) < std::pair(right.exponent, right.significand)) {
            std::swap(left, right);
        }
        const int shift = std::min(left.exponent - right.exponent, 127);
        Unsigned128 aligned = right.significand >> shift;
        aligned |= aligned << shift != right.significand ? 1 : 0;
        left.significand =
            left.is_negative == right.is_negative ? left.significand + aligned : left.significand - aligned;
    }
    left.exponent += scaling;
    return left.significand == 0 ? with_sign(0, is_zero_negative) : round(left);
}

FloatUnit::Real FloatUnit::product(Bits left, Bits right) const {
    const Real first = unpack(left);
    const Real second = unpack(right);
    return {first.is_negative != second.is_negative, first.exponent + second.exponent,
            first.significand * second.significand};
}

FloatUnit::Bits FloatUnit::add(Bits left, Bits right, bool subtracts) {
    left = flushed(left);
    right = flushed(right);
    if (const auto nan = winning_nan({left, right})) {
        return *nan;
    }
    right ^= with_sign(0, subtracts);
    if (format.is_infinite(left)) {
        return right == (left ^ format.sign()) ? invalid() : left;
    }
    return format.is_infinite(right) ? right : round_sum(unpack(left), unpack(right));
}

FloatUnit::Bits FloatUnit::multiply(Bits left, Bits right, bool is_extended) {
    left = flushed(left);
    right = flushed(right);
    if (const auto nan = winning_nan({left, right})) {
        return *nan;
    }
    if (!format.is_infinite(left) && !format.is_infinite(right)) {
        return round(product(left, right));
    }
    if (format.is_zero(left) || format.is_zero(right)) {
        return is_extended ? with_sign(format.power_of_two(1), is_negative(left ^ right)) : invalid();
    }
    return with_sign(format.infinity(), is_negative(left ^ right));
}

FloatUnit::Bits FloatUnit::multiply_add(Bits addend, Bits left, Bits right) {
    addend = flushed(addend);
    left = flushed(left);
    right = flushed(right);
    const bool has_infinite_factor = format.is_infinite(left) || format.is_infinite(right);
    if (has_infinite_factor && (format.is_zero(left) || format.is_zero(right)) && !format.is_signalling(addend)) {
        return invalid();
    }
    if (const auto nan = winning_nan({addend, left, right})) {
        return *nan;
    }
    if (has_infinite_factor) {
        return add(addend, with_sign(format.infinity(), is_negative(left ^ right)));
    }
    return format.is_infinite(addend) ? addend : round_sum(unpack(addend), product(left, right));
}

FloatUnit::Bits FloatUnit::reciprocal_step(Bits left, Bits right, bool is_of_root) {
    left = flushed(left ^ format.sign());
    right = flushed(right);
    if (const auto nan = winning_nan({left, right})) {
        return *nan;
    }
    const Real constant{.significand = is_of_root ? 3U : 2U};
    const int scaling = is_of_root ? -1 : 0;
    if (!format.is_infinite(left) && !format.is_infinite(right)) {
        return round_sum(constant, product(left, right), scaling);
    }
    return format.is_zero(left) || format.is_zero(right) ? round_sum(constant, {}, scaling)
                                                         : with_sign(format.infinity(), is_negative(left ^ right));
}

FloatUnit::Bits FloatUnit::divide(Bits left, Bits right) {
    left = flushed(left);
    right = flushed(right);
    if (const auto nan = winning_nan({left, right})) {
        return *nan;
    }
    const bool is_below_zero = is_negative(left ^ right);
    if (format.magnitude(left) == format.magnitude(right) && (format.is_infinite(left) || format.is_zero(left))) {
        return invalid();
    }
    if (format.is_infinite(left) || format.is_zero(right)) {
        *status_ |= format.is_infinite(left) ? 0 : fpsr::division_by_zero;
        return with_sign(format.infinity(), is_below_zero);
    }
    if (format.is_zero(left) || format.is_infinite(right)) {
        return with_sign(0, is_below_zero);
    }
    const Real dividend = unpack(left).normalized(125);
    const Real divisor = unpack(right);
    const Unsigned128 quotient = dividend.significand / divisor.significand;
    return round({is_below_zero, dividend.exponent - divisor.exponent,
                  quotient | (quotient * divisor.significand != dividend.significand ? 1 : 0)});
}

FloatUnit::Bits FloatUnit::square_root(Bits value) {
    value = flushed(value);
    if (const auto nan = winning_nan({value})) {
        return *nan;
    }
    if (format.is_zero(value) || value == format.infinity()) {
        return value;
    }
    if (is_negative(value)) {
        return invalid();
    }
    Real square = unpack(value).normalized(120);
    square = square.normalized(square.exponent % 2 == 0 ? 120 : 121);
    std::uint64_t root = 0;
    for (std::uint64_t bit = std::uint64_t{1} << 60; bit != 0; bit /= 2) {
        root |= Unsigned128{root | bit} * (root | bit) <= square.significand ? bit : 0;
    }
    return round({false, square.exponent / 2, root | (Unsigned128{root} * root != square.significand ? 1U : 0U)});
}

FloatUnit::Bits FloatUnit::scale(Bits value, std::int64_t exponent) {
    constexpr std::int64_t far_enough = 5000;
    value = flushed(value);
    if (format.magnitude(value) >= format.infinity()) {
        return winning_nan({value}).value_or(value);
    }
    Real real = unpack(value);
    real.exponent += static_cast<int>(std::clamp(exponent, -far_enough, far_enough));
    return round(real);
}

FloatUnit::Bits FloatUnit::extreme(Bits left, Bits right, bool wants_greatest, bool prefers_number) {
    left = flushed(left);
    right = flushed(right);
    if (prefers_number && format.is_nan(left) != format.is_nan(right) && !format.is_signalling(left) &&
        !format.is_signalling(right)) {
        return format.is_nan(left) ? right : left;
    }
    if (const auto nan = winning_nan({left, right})) {
        return *nan;
    }
    const auto rank = [&](Bits value) {
        return is_negative(value) ? format.sign() - 1 - format.magnitude(value) : value | format.sign();
    };
    return (rank(left) > rank(right)) == wants_greatest ? left : right;
}

std::partial_ordering FloatUnit::compare(Bits left, Bits right, bool signals) {
    left = flushed(left);
    right = flushed(right);
    if (winning_nan({left, right})) {
        *status_ |= signals ? fpsr::invalid : 0;
        return std::partial_ordering::unordered;
    }
    const auto rank = [&](Bits value) {
        return static_cast<std::int64_t>(format.magnitude(value)) * (is_negative(value) ? -1 : 1);
    };
    return rank(left) <=> rank(right);
}

FloatUnit::Bits FloatUnit::round_to_integer(Bits value, bool signals) {
    value = flushed(value);
    const Real real = unpack(value);
    if (real.exponent >= 0) {
        return winning_nan({value}).value_or(value);
    }
    const auto [whole, is_inexact] = in_units(real, 0, rounding_);
    *status_ |= is_inexact && signals ? fpsr::inexact : 0;
    return round({real.is_negative, 0, whole});
}

FloatUnit::Bits FloatUnit::reciprocal_estimate(Bits value) {
    value = flushed(value);
    if (format.magnitude(value) >= format.infinity() || format.is_zero(value)) {
        return divide(format.power_of_two(0), value);
    }
    const Real real = unpack(value).normalized(8);
    if (real.magnitude() < -format.bias() - 1) {
        return overflowed(real.is_negative);
    }
    // The estimate has so few bits that it fits even a subnormal.
    return round(
        {real.is_negative, -real.magnitude() - 9, abide::reciprocal_estimate(static_cast<unsigned>(real.significand))});
}

FloatUnit::Bits FloatUnit::reciprocal_root_estimate(Bits value) {
    value = flushed(value);
    if (value >= format.infinity() || value == 0) {
        return divide(format.power_of_two(0), square_root(value));
    }
    const int magnitude = unpack(value).magnitude();
    const Real real = unpack(value).normalized(magnitude % 2 != 0 ? 8 : 7);
    return round({false, -(magnitude >> 1) - 9, reciprocal_root_estimates.at(static_cast<unsigned>(real.significand))});
}

FloatUnit::Bits FloatUnit::reciprocal_exponent(Bits value) {
    value = flushed(value);
    const Bits largest = format.power_of_two(format.bias());
    return winning_nan({value}).value_or(with_sign(std::min(~value & format.infinity(), largest), is_negative(value)));
}

Exact FloatUnit::logarithm(Bits value, unsigned size) {
    value = flushed(value);
    if (format.is_nan(value) || format.is_zero(value)) {
        *status_ |= fpsr::invalid;
        return Exact{1} << (size - 1);
    }
    return format.is_infinite(value) ? Exact{ones(size - 1)} : unpack(value).magnitude();
}

Exact FloatUnit::to_integer(Bits value, unsigned size, bool is_signed) {
    const Real real = unpack(flushed(value));
    const bool is_huge = format.magnitude(value) >= format.infinity() || real.exponent > 64;
    const auto [whole, is_inexact] =
        is_huge ? Rounded{Unsigned128{1} << 65, false} : in_units(real, 0, Rounding::to_zero);
    const Exact integer = real.is_negative ? -static_cast<Exact>(whole) : static_cast<Exact>(whole);
    const Exact limited = saturated(integer, size, is_signed);
    if (limited != integer) {
        *status_ |= fpsr::invalid;
    } else if (is_inexact) {
        *status_ |= fpsr::inexact;
    }
    return format.is_nan(value) ? 0 : limited;
}

FloatUnit::Bits FloatUnit::from_integer(Exact value) {
    return round({value < 0, 0, static_cast<Unsigned128>(value < 0 ? -value : value)});
}

FloatUnit::Bits FloatUnit::convert_quietly(Bits value, FloatUnit& source) {
    value = source.flushed(value);
    if (source.format.magnitude(value) < source.format.infinity()) {
        return round(source.unpack(value));
    }
    const Bits payload = value << (64 - source.format.fraction_bits) >> (64 - format.fraction_bits);
    return with_sign(format.infinity() | payload, source.is_negative(value));
}

FloatUnit::Bits FloatUnit::convert(Bits value, FloatUnit& source) {
    return convert_quietly(source.winning_nan({value}).value_or(value), source);
}

} // namespace abide::interpreter
