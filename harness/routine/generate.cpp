#include "harness/routine/generate.hpp"

#include "harness/routine/numbers.hpp"
#include "support/error.hpp"
#include "support/random.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace abide {
namespace {

template <typename List>
auto pick(Random& random, const List& list) {
    return list[random.below(list.size())];
}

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

Bits draw_number(Random& random, const ValueSet& values, const Leaf& leaf, bool in_buffer) {
    if (const auto& range = values.range) {
        return leaf.type->kind == Type::Kind::floating ? draw_real_in_range(random, values, leaf, *range)
                                                       : draw_integer_in_range(random, values, leaf, *range);
    }
    if (!values.is_everything()) {
        return pick(random, values.listed);
    }
    if (leaf.type->kind == Type::Kind::floating) {
        return in_buffer ? draw_round_real(random, *leaf.type) : draw_real(random, *leaf.type);
    }
    return leaf.type->kind == Type::Kind::boolean ? random.below(2) : draw_integer(random, leaf);
}

void draw_value(Random& random, const ParameterDomain& domain, std::span<std::byte> value, bool is_tame = false) {
    for (std::size_t index = 0; index < domain.leaves.size(); ++index) {
        const Leaf& leaf = domain.leaves[index];
        const bool is_small = is_tame && leaf.type->kind == Type::Kind::integer && domain.values[index].is_everything();
        write_leaf(value, leaf,
                   is_small ? random.below(10)
                            : draw_number(random, domain.values[index], leaf, domain.buffer.has_value()));
    }
}

void fill_string(Random& random, const ParameterDomain& domain, Bytes& bytes) {
    const auto [first, count] = pick(
        random, std::to_array<std::pair<unsigned, unsigned>>({{'a', 3}, {'a', 26}, {' ', 95}, {' ', 95}, {1, 255}}));
    for (std::byte& byte : std::span(bytes).first(bytes.size() - 1)) {
        byte = static_cast<std::byte>(domain.values.front().is_everything()
                                          ? first + random.below(count)
                                          : draw_number(random, domain.values.front(), domain.leaves.front(), true));
    }
    bytes.back() = std::byte{0};
}

/// If a result is an index or is rounded to an integer, the order of a sum must not show in it.
bool gives_only_reals(const Prototype& prototype, const Domain& domain) {
    const auto is_real = [](const Leaf& leaf) { return leaf.type->kind == Type::Kind::floating; };
    return (prototype.result->kind == Type::Kind::nothing ||
            std::ranges::all_of(leaves_of(*prototype.result), is_real)) &&
           std::ranges::all_of(domain, [&](const ParameterDomain& each) {
               return !each.buffer || each.buffer->direction == Direction::in ||
                      std::ranges::all_of(each.leaves, is_real);
           });
}

/// Multiples of 1/8 would hide a loss of precision.
void add_fractions(Random& random, const ParameterDomain& domain, Buffer& buffer) {
    constexpr std::uint64_t steps = std::uint64_t{1} << 50;
    const Leaf& leaf = domain.leaves.front();
    for (std::uint64_t offset = 0; offset < buffer.bytes.size(); offset += buffer.element->size) {
        const auto value = std::span(buffer.bytes).subspan(offset, buffer.element->size);
        const double fraction = static_cast<double>(random.below(steps)) / steps / 8;
        write_leaf(value, leaf, bits_of(real_of(read_leaf(value, leaf), *leaf.type) + fraction, *leaf.type));
    }
}

void fill_elements(Random& random, const ParameterDomain& domain, Buffer& buffer) {
    const std::uint64_t size = buffer.element->size;
    const std::uint64_t style = random.below(8);
    if (style < 4 && buffer.element->kind == Type::Kind::integer && domain.values.front().is_everything()) {
        return random.fill(buffer.bytes);
    }
    for (std::uint64_t offset = 0; offset < buffer.bytes.size(); offset += size) {
        if (const bool repeats = style == 7 && offset != 0; repeats) {
            std::copy_n(buffer.bytes.begin(), size, &buffer.bytes[offset]);
        } else {
            draw_value(random, domain, std::span(buffer.bytes).subspan(offset, size));
        }
    }
}

void fill_buffer(Random& random, const ParameterDomain& domain, Buffer& buffer, bool may_have_fractions) {
    buffer.is_string ? fill_string(random, domain, buffer.bytes) : fill_elements(random, domain, buffer);
    if (may_have_fractions && buffer.element->kind == Type::Kind::floating && domain.values.front().is_everything() &&
        random.below(4) == 0) {
        add_fractions(random, domain, buffer);
    }
}

/// Routines that compare need inputs that agree for a while.
void copy_start_of_earlier(Random& random, const Domain& domain, Input& input, Buffer& buffer) {
    const Buffer& earlier = input.buffers.front();
    if (&earlier != &buffer && earlier.direction != Direction::out && earlier.is_string == buffer.is_string &&
        earlier.element->name == buffer.element->name &&
        std::ranges::all_of(domain[buffer.holder].values, &ValueSet::is_everything) && random.below(4) == 0) {
        const std::uint64_t common = std::min(earlier.count(), buffer.count()) - (buffer.is_string ? 1 : 0);
        std::copy_n(earlier.bytes.begin(),
                    (random.below(2) == 0 ? common : random.below(common + 1)) * buffer.element->size,
                    buffer.bytes.begin());
    }
}

std::uint64_t count_for(const ParameterDomain& parameter, const BufferShape& shape, const Input& input) {
    constexpr std::uint64_t largest = 64 * mebibyte;
    constexpr std::uint64_t longest_string = 300;
    try {
        const Integer count = shape.count ? shape.count->evaluate(input) : longest_string;
        if (count < 0 || count > largest / shape.element->size) {
            throw BadText(count < 0 ? "its count can be negative" : "it can take more than 64 MiB");
        }
        return static_cast<std::uint64_t>(count);
    } catch (const BadText& bad) {
        throw Error("--arg " + parameter.source, bad.what(), "limit the arguments that it names, as in --arg n=1..100");
    }
}

} // namespace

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

Input draw_input(const Prototype& prototype, const Domain& domain, std::uint64_t seed, bool is_tame) {
    Random random(seed, Random::Purpose::inputs);
    Input input{.seed = seed};
    input.arguments.reserve(domain.size());
    for (std::size_t index = 0; index < domain.size(); ++index) {
        Bytes& value = input.arguments.emplace_back(prototype.parameters[index].type->size);
        if (const auto& shape = domain[index].buffer) {
            input.buffers.push_back({prototype.name_of_parameter(index),
                                     shape->element,
                                     {},
                                     shape->direction,
                                     shape->alignment,
                                     shape->is_string,
                                     false,
                                     index});
        } else {
            draw_value(random, domain[index], value, is_tame);
        }
    }
    // The strings come first, since the other counts may depend on them.
    for (const bool strings : {true, false}) {
        for (Buffer& buffer : input.buffers) {
            const ParameterDomain& parameter = domain[buffer.holder];
            if (!parameter.buffer || buffer.is_string != strings) {
                continue;
            }
            const std::uint64_t count = count_for(parameter, *parameter.buffer, input);
            buffer.bytes.resize(
                strings ? random.below(std::min(count, pick(random, std::array{3UL, 20UL, 70UL, count})) + 1) + 1
                        : count * buffer.element->size);
            if (buffer.direction != Direction::out) {
                fill_buffer(random, parameter, buffer, !is_tame && gives_only_reals(prototype, domain));
                copy_start_of_earlier(random, domain, input, buffer);
            }
        }
    }
    return input;
}

void fit_buffers(const Domain& domain, Input& input) {
    for (Buffer& buffer : input.buffers) {
        const ParameterDomain& parameter = domain[buffer.holder];
        const std::uint64_t count = parameter.buffer ? count_for(parameter, *parameter.buffer, input) : 0;
        if (buffer.is_string) {
            buffer.bytes.resize(std::min(buffer.count(), count + 1));
            buffer.bytes.back() = std::byte{0};
            continue;
        }
        const std::uint64_t old_size = buffer.bytes.size();
        buffer.bytes.resize(count * buffer.element->size);
        for (std::uint64_t offset = old_size; offset < buffer.bytes.size(); offset += buffer.element->size) {
            for (std::size_t index = 0; index < parameter.leaves.size(); ++index) {
                write_leaf(std::span(buffer.bytes).subspan(offset), parameter.leaves[index],
                           simplest_value(parameter.values[index], parameter.leaves[index]));
            }
        }
    }
}

} // namespace abide
