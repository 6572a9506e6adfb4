#include "harness/routine/draw.hpp"

#include "loader/scalable_types.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace abide {
namespace {

Bits wide_random(Random& random) {
    return Bits{random.next()} << 64 | random.next();
}

Bits draw_integer_in_range(Random& random, const ValueSet& values, const Leaf& leaf, std::pair<Bits, Bits> range) {
    const bool at_edge = random.below(4) == 0;
    const auto low = static_cast<Bits>(integer_of(range.first, leaf));
    const auto step = static_cast<Bits>(values.step);
    const Bits last = (static_cast<Bits>(integer_of(range.second, leaf)) - low) / step;
    const Bits middle = (static_cast<Bits>(integer_of(simplest_value(values, leaf), leaf)) - low) / step;
    Bits index = last == ~Bits{0} ? wide_random(random) : wide_random(random) % (last + 1);
    if (at_edge) {
        index = pick(random, std::array{Bits{0}, Bits{1}, last - 1, last, middle - 1, middle, middle + 1});
    } else if (random.below(3) == 0) {
        index = middle + random.below(40) - (middle != 0 ? 20 : 0); // A wide range has its small numbers tried too.
    }
    return (low + std::min(index, last) * step) & low_bits(leaf.bit_size);
}

Bits draw_integer(Random& random, const Leaf& leaf) {
    const Bits sign = Bits{1} << (leaf.bit_size - 1);
    const Bits power = Bits{1} << random.below(leaf.bit_size);
    Bits bits = 0;
    switch (random.below(8)) {
    case 0:
    case 1:
        return pick(random, std::array{Bits{0}, Bits{1}, Bits{2}, ~Bits{0}, ~Bits{1}, sign, sign - 1, sign + 1, power,
                                       power - 1}) &
               low_bits(leaf.bit_size);
    case 2:
    case 3:
    case 4:
        bits = random.below(13);
        break;
    case 5:
        bits = random.below(300);
        break;
    case 6:
        bits = wide_random(random) & (power - 1);
        break;
    default:
        bits = wide_random(random);
    }
    return (leaf.type->is_signed && random.below(3) == 0 ? -bits : bits) & low_bits(leaf.bit_size);
}

/// Sums and products of these are exact, so the order in which a routine adds up an array does not show.
Bits draw_round_real(Random& random, const Type& type) {
    const std::uint64_t most = type.size == 2 ? 4 : 128;
    return bits_of(
        (static_cast<double>(random.below(2 * most + 1)) - static_cast<double>(most)) / (type.size == 2 ? 1 : 8), type);
}

Bits draw_real(Random& random, const Type& type) {
    const Bits sign = Bits{1} << (8 * type.size - 1);
    const Bits infinity = bits_of(HUGE_VAL, type);
    switch (random.below(8)) {
    case 0:
        return pick(random, std::array{Bits{0}, bits_of(1, type), bits_of(0.5, type), Bits{1}, infinity & -infinity,
                                       infinity - 1, infinity, bits_of(NAN, type)}) |
               (random.below(2) * sign);
    case 1:
    case 2:
    case 3:
        return draw_round_real(random, type);
    default:
        return bits_of(
            std::ldexp(static_cast<double>(static_cast<std::int64_t>(random.next())),
                       static_cast<int>(random.below(type.size == 2 ? 12 : 40)) - (type.size == 2 ? 68 : 80)),
            type);
    }
}

/// An even spread would never hit the numbers at which rounding, comparing and converting go wrong.
Bits draw_real_in_range(Random& random, const ValueSet& values, const Leaf& leaf, std::pair<Bits, Bits> range) {
    constexpr std::uint64_t steps = std::uint64_t{1} << 53;
    constexpr double largest_with_fraction = 0x1p52;
    const Type& type = *leaf.type;
    const Real low = std::max<Real>(real_of(range.first, type), -DBL_MAX);
    const Real high = std::min<Real>(real_of(range.second, type), DBL_MAX);
    const Real anywhere = low + (high - low) * random.below(steps) / steps;
    const double whole =
        std::floor(std::clamp(static_cast<double>(anywhere), -largest_with_fraction, largest_with_fraction));
    Bits bits = 0;
    switch (random.below(8)) {
    case 0:
        bits = pick(random, std::array{range.first, range.second, simplest_value(values, leaf)});
        break;
    case 1:
        bits = bits_of(whole + pick(random, std::array{0.0, 0.5, 0.5, 1.0}), type);
        break;
    case 2:
        bits = bits_of(std::copysign(std::ldexp(1, std::ilogb(static_cast<double>(anywhere) + DBL_MIN)), whole), type);
        break;
    case 3:
        bits = draw_real(random, type);
        break;
    default:
        return bits_of(anywhere, type);
    }
    // The numbers next to an edge are edges too.
    bits = (bits + pick(random, std::array{Bits{0}, Bits{0}, Bits{0}, Bits{0}, Bits{1}, ~Bits{0}})) &
           low_bits(leaf.bit_size);
    const Real value = real_of(bits, type);
    const bool is_in_range = real_of(range.first, type) <= value && value <= real_of(range.second, type);
    // A range that starts at 0 is not meant to hold a negative zero.
    const bool is_other_zero = value == 0 && bits != 0 && low >= 0 && bits != range.first;
    return is_in_range && !is_other_zero ? bits : bits_of(anywhere, type);
}

void fill_string(Random& random, const PartDomain& domain, Bytes& bytes) {
    const auto [first, count] = pick(
        random, std::to_array<std::pair<unsigned, unsigned>>({{'a', 3}, {'a', 26}, {' ', 95}, {' ', 95}, {1, 255}}));
    for (std::byte& byte : std::span(bytes).first(bytes.size() - 1)) {
        byte = static_cast<std::byte>(domain.values.front().is_everything()
                                          ? first + random.below(count)
                                          : draw_number(random, domain.values.front(), domain.leaves.front(), true));
    }
    bytes.back() = std::byte{0};
}

/// Multiples of 1/8 would hide a loss of precision.
void add_fractions(Random& random, const PartDomain& domain, Buffer& buffer) {
    constexpr std::uint64_t steps = std::uint64_t{1} << 50;
    const Leaf& leaf = domain.leaves.front();
    for (std::uint64_t offset = 0; offset < buffer.bytes.size(); offset += buffer.element->size) {
        const auto value = std::span(buffer.bytes).subspan(offset, buffer.element->size);
        const double fraction = static_cast<double>(random.below(steps)) / steps / 8;
        write_leaf(value, leaf, bits_of(real_of(read_leaf(value, leaf), *leaf.type) + fraction, *leaf.type));
    }
}

/// Whether the elements are integers of one type, or arrays of them, which all have one range or none.
bool holds_plain_integers(const PartDomain& domain) {
    if (domain.leaves.empty() || !domain.buffer) {
        return false;
    }
    const Leaf& first = domain.leaves.front();
    const ValueSet& values = domain.values.front();
    return first.type->kind == Type::Kind::integer && first.type->size <= sizeof(std::uint64_t) &&
           !domain.buffer->element->is_record() &&
           domain.leaves.size() * first.type->size == domain.buffer->element->size &&
           std::ranges::all_of(domain.leaves, [&](const Leaf& each) { return each.type == first.type; }) &&
           std::ranges::all_of(domain.values, [&](const ValueSet& each) {
               return each.listed.empty() && each.range == values.range && each.step == values.step;
           });
}

/// Noise alone would never overflow a sum, pass a filter's threshold, or leave most coefficients zero.
enum class Pattern : std::uint8_t { noise, extremes, smooth, sparse };

void fill_with_pattern(Random& random, const PartDomain& domain, Bytes& bytes) {
    using enum Pattern;
    const Leaf& leaf = domain.leaves.front();
    const ValueSet& values = domain.values.front();
    const Pattern pattern = pick(random, std::array{noise, noise, noise, extremes, smooth, smooth, sparse, sparse});
    if (pattern == noise && !values.range) {
        return random.fill(bytes);
    }
    // The members of the range are numbered from 0 to `last`.
    const auto [low, high] =
        values.range ? std::pair(integer_of(values.range->first, leaf), integer_of(values.range->second, leaf))
                     : limits_of(leaf);
    const Integer last = (high - low) / values.step;
    const Integer zero = (integer_of(simplest_value(values, leaf), leaf) - low) / values.step;
    const auto scaled = [](std::uint64_t bits, Integer count) {
        return static_cast<Integer>(bits * static_cast<Bits>(count) >> 64);
    };
    const Integer level = scaled(random.next(), last + 1);
    const Integer spread = pick(random, std::array{0, 1, 1, 2, 4, 8, 24});
    const std::uint64_t rarity = (std::uint64_t{1} << random.below(6)) - 1; // One in so many, less one, stands out.
    const bool is_flipped = random.below(2) == 0;
    const std::uint64_t size = leaf.type->size;
    for (std::uint64_t offset = 0; offset < bytes.size(); offset += size) {
        const std::uint64_t bits = random.next();
        const bool stands_out = (bits & rarity) == 0;
        Integer number = 0;
        if (pattern == extremes) {
            number = stands_out != is_flipped ? last : 0;
        } else if (pattern == sparse && !stands_out) {
            number = zero;
        } else if (pattern == noise || (pattern == sparse && spread == 0)) {
            number = scaled(bits, last + 1);
        } else {
            number = (pattern == smooth ? level : zero) + scaled(bits, 2 * spread + 1) - spread;
        }
        const auto value =
            static_cast<std::uint64_t>(low) +
            static_cast<std::uint64_t>(std::clamp<Integer>(number, 0, last)) * static_cast<std::uint64_t>(values.step);
        for (std::uint64_t byte = 0; byte < size; ++byte) {
            bytes[offset + byte] = static_cast<std::byte>(value >> (8 * byte));
        }
    }
}

void fill_elements(Random& random, const PartDomain& domain, Buffer& buffer) {
    const std::uint64_t size = buffer.element->size;
    const std::uint64_t style = random.below(8);
    // Drawing each element by itself is slow, and in a long array adds little.
    if (const bool is_long = buffer.bytes.size() > 32 * size; (style < 6 || is_long) && holds_plain_integers(domain)) {
        return fill_with_pattern(random, domain, buffer.bytes);
    }
    for (std::uint64_t offset = 0; offset < buffer.bytes.size(); offset += size) {
        if (const bool repeats = style == 7 && offset != 0; repeats) {
            std::copy_n(buffer.bytes.begin(), size, &buffer.bytes[offset]);
        } else {
            draw_value(random, domain, std::span(buffer.bytes).subspan(offset, size));
        }
    }
}

/// Half of them as `ptrue` and `whilelo` make them, since random bits would seldom leave every lane active.
void draw_predicate(Random& random, const PartDomain& domain, std::span<std::byte> value) {
    const std::uint64_t style = random.below(4);
    const std::uint64_t end = style == 1 ? random.below(domain.leaves.size() + 1) : domain.leaves.size();
    for (std::size_t lane = 0; lane < domain.leaves.size(); ++lane) {
        const bool is_active = lane < end && (style < 2 || random.below(2) == 0);
        write_leaf(value, domain.leaves[lane], is_active ? 1 : 0);
    }
}

} // namespace

Bits draw_number(Random& random, const ValueSet& values, const Leaf& leaf, bool in_buffer) {
    if (const auto& range = values.range) {
        return leaf.type->kind == Type::Kind::floating ? draw_real_in_range(random, values, leaf, *range)
                                                       : draw_integer_in_range(random, values, leaf, *range);
    }
    if (!values.listed.empty()) {
        return pick(random, values.listed);
    }
    if (leaf.type->kind == Type::Kind::floating) {
        return in_buffer ? draw_round_real(random, *leaf.type) : draw_real(random, *leaf.type);
    }
    return leaf.type->kind == Type::Kind::boolean ? random.below(2) : draw_integer(random, leaf);
}

void draw_value(Random& random, const PartDomain& domain, std::span<std::byte> value, bool is_tame) {
    if (!domain.leaves.empty() && is_lane_of_predicate(domain.leaves.front()) &&
        std::ranges::all_of(domain.values, &ValueSet::is_everything)) {
        return draw_predicate(random, domain, value);
    }
    for (std::size_t index = 0; index < domain.leaves.size(); ++index) {
        const Leaf& leaf = domain.leaves[index];
        if (leaf.type->kind == Type::Kind::pointer) {
            continue;
        }
        const bool is_small = is_tame && leaf.type->kind == Type::Kind::integer && domain.values[index].is_everything();
        write_leaf(value, leaf,
                   is_small ? random.below(10)
                            : draw_number(random, domain.values[index], leaf, domain.buffer.has_value()));
    }
}

void fill_buffer(Random& random, const PartDomain& domain, Buffer& buffer, bool may_have_fractions) {
    buffer.is_string ? fill_string(random, domain, buffer.bytes) : fill_elements(random, domain, buffer);
    if (may_have_fractions && buffer.element->kind == Type::Kind::floating && domain.values.front().is_everything() &&
        random.below(4) == 0) {
        add_fractions(random, domain, buffer);
    }
}

Bits simplest_value(const ValueSet& values, const Leaf& leaf) {
    const bool is_real = leaf.type->kind == Type::Kind::floating;
    const auto size_of = [&](Bits bits) {
        const Real value = is_real ? real_of(bits, *leaf.type) : static_cast<Real>(integer_of(bits, leaf));
        return value < 0 ? -value : value;
    };
    if (!values.range) {
        return values.listed.empty() ? 0 : std::ranges::min(values.listed, {}, size_of);
    }
    const Integer low = integer_of(values.range->first, leaf);
    const Bits near_zero = is_real ? 0 : static_cast<Bits>((low % values.step + values.step) % values.step);
    if (values.contains(near_zero, leaf)) {
        return near_zero;
    }
    return values.step != 1 ? values.range->first
                            : std::ranges::min({values.range->first, values.range->second}, {}, size_of);
}

} // namespace abide
