#include "harness/routine/compare.hpp"

#include "harness/routine/numbers.hpp"
#include "harness/routine/value_text.hpp"
#include "support/random.hpp"
#include <algorithm>

namespace abide {
namespace {

/// Whether it leads to the program's own heap, data or code.
bool is_own_memory(const Observation& seen, Bits pointer) {
    const auto found = seen.outside_pointers.find({static_cast<std::uint64_t>(pointer)});
    return found != seen.outside_pointers.end() && found->second;
}

PointerText pointers_after(const Input& input, const Observation& seen) {
    return [&](std::uint64_t /*offset*/, Address pointer) -> std::string {
        const auto index = seen.buffer_holding(pointer);
        if (!index) {
            return pointer ? text("{}", pointer) : "null";
        }
        const Buffer& buffer = input.buffers[*index];
        const std::int64_t distance = pointer.distance_from(seen.places[*index].pointer);
        const auto offset = static_cast<std::uint64_t>(std::abs(distance));
        const char sign = distance < 0 ? '-' : '+';
        if (offset % buffer.element->size != 0) {
            return text("(char *){} {} {}", buffer.name, sign, offset);
        }
        return offset == 0 ? buffer.name : text("{} {} {}", buffer.name, sign, offset / buffer.element->size);
    };
}

Real magnitude(Real value) {
    return value < 0 ? -value : value;
}

double usual_tolerance(const Type& type) {
    if (type.is_bfloat) {
        return 8e-2; // It has three bits fewer than a half.
    }
    return std::array{1e-2, 1e-5, 1e-12}.at(std::min<std::size_t>(type.size / 4, 2));
}

/// How many numbers of the type lie between the two, plus one. Both are finite, and the two zeros count as one number.
Bits ulps_between(Bits one, Bits other, const Type& type) {
    const Bits sign = Bits{1} << (8 * type.size - 1);
    const auto [smaller, larger] = std::minmax({one & ~sign, other & ~sign});
    return ((one ^ other) & sign) != 0 ? larger + smaller : larger - smaller;
}

/// -1, 0 or 1.
int sign_of(const Type& type, std::span<const std::byte> value) {
    const Leaf leaf = leaves_of(type).front();
    const Integer number = integer_of(read_leaf(value, leaf), leaf);
    return (number > 0 ? 1 : 0) - (number < 0 ? 1 : 0);
}

/// Replaces each finite floating-point number that the routine is given.
void map_reals(const Prototype& prototype, Input& input, const std::function<Real(Real, const Type&)>& change) {
    const auto map_values = [&](const Type& type, std::span<std::byte> bytes) {
        for (const Leaf& leaf : leaves_of(type)) {
            for (std::uint64_t start = 0; leaf.type->kind == Type::Kind::floating && start < bytes.size();
                 start += type.size) {
                const auto value = bytes.subspan(start, type.size);
                if (const Real old = real_of(read_leaf(value, leaf), *leaf.type); __builtin_isfinite(old) != 0) {
                    write_leaf(value, leaf, bits_of(change(old, *leaf.type), *leaf.type));
                }
            }
        }
    };
    for (std::size_t index = 0; index < input.arguments.size(); ++index) {
        map_values(*prototype.parameters[index].type, input.arguments[index]);
    }
    for (Buffer& buffer : input.buffers) {
        map_values(*buffer.element, buffer.direction != Direction::out ? buffer.bytes : std::span<std::byte>{});
    }
}

class ValueComparison {
public:
    /// Finds one value in what came of a call.
    using Locate = std::function<std::span<const std::byte>(const Observation&)>;

    ValueComparison(const Prototype& prototype, Input input, const Observation& expected,
                    std::optional<double> tolerance)
        : expected_(&expected), tolerance_(tolerance) {
        map_reals(prototype, input, [&](Real value, const Type&) {
            largest_ = std::max(largest_, magnitude(value));
            size_of_terms_ += std::max(magnitude(value), value * value);
            return value;
        });
    }

    /// Padding does not count. With `ulps`, floating-point numbers are judged by that alone.
    [[nodiscard]] bool agree(const Type& type, const Observation& found, const Locate& locate,
                             std::optional<std::uint64_t> ulps) const {
        return std::ranges::all_of(leaves_of(type), [&](const Leaf& leaf) { return agree(leaf, found, locate, ulps); });
    }

private:
    /// The error that cancellation excuses.
    [[nodiscard]] Real slack(const Leaf& leaf, Real expected, const Locate& locate) const {
        constexpr int margin = 8;
        const double tolerance = usual_tolerance(*leaf.type);
        if (expected_->nudged.empty()) {
            return expected == 0 ? tolerance_.value_or(tolerance) * std::min<Real>(largest_, 1e6) : 0;
        }
        Real spread = 0;
        for (const Observation& other : expected_->nudged) {
            const Real value = real_of(read_leaf(locate(other), leaf), *leaf.type);
            spread = __builtin_isfinite(value) != 0 ? std::max(spread, magnitude(value - expected)) : spread;
        }
        // At a step, as floor has, the least nudge makes a difference that no rounding explains.
        return std::min(margin * spread, tolerance * size_of_terms_) * tolerance_.value_or(tolerance) / tolerance;
    }

    [[nodiscard]] bool agree(const Leaf& leaf, const Observation& seen, const Locate& locate,
                             std::optional<std::uint64_t> ulps) const {
        const Type& type = *leaf.type;
        const Bits found = read_leaf(locate(seen), leaf);
        const Bits expected = read_leaf(locate(*expected_), leaf);
        if (type.kind == Type::Kind::pointer && is_own_memory(*expected_, expected)) {
            return is_own_memory(seen, found); // Two programs have their heaps and data at different addresses.
        }
        if (type.kind != Type::Kind::floating || found == expected) {
            return found == expected;
        }
        const Real one = real_of(found, type);
        const Real other = real_of(expected, type);
        if (__builtin_isfinite(one) == 0 || __builtin_isfinite(other) == 0) {
            return __builtin_isnan(one) != 0 && __builtin_isnan(other) != 0;
        }
        if (ulps) {
            return ulps_between(found, expected, type) <= *ulps;
        }
        const Real error = magnitude(one - other);
        return error <= tolerance_.value_or(usual_tolerance(type)) * std::max(magnitude(one), magnitude(other)) ||
               error <= slack(leaf, other, locate);
    }

    const Observation* expected_;
    std::optional<double> tolerance_;
    Real largest_ = 0;
    Real size_of_terms_ = 0; ///< Of a sum of the inputs, or of their products.
};

/// `all` finds the elements. `name_of` takes an offset into them.
std::optional<Difference> compare_elements(const ValueComparison& comparison, const Input& input, const Type& element,
                                           std::optional<std::uint64_t> ulps, const Observation& found,
                                           const Observation& expected, const ValueComparison::Locate& all,
                                           const std::function<std::string(std::uint64_t)>& name_of) {
    const bool has_pointers = !expected.outside_pointers.empty();
    for (std::uint64_t offset = 0; offset < all(expected).size(); offset += element.size) {
        const auto locate = [&](const Observation& seen) { return all(seen).subspan(offset, element.size); };
        if ((has_pointers || !std::ranges::equal(locate(found), locate(expected))) &&
            !comparison.agree(element, found, locate, ulps)) {
            return Difference{name_of(offset), value_text(element, locate(found), pointers_after(input, found)),
                              value_text(element, locate(expected), pointers_after(input, expected))};
        }
    }
    return std::nullopt;
}

bool results_agree(const ValueComparison& comparison, const Type& type, const ResultRule& rule,
                   const Observation& found, const Observation& expected) {
    switch (rule.kind) {
    case ResultRule::Kind::by_sign:
        return sign_of(type, found.result) == sign_of(type, expected.result);
    case ResultRule::Kind::by_truth:
        return (sign_of(type, found.result) == 0) == (sign_of(type, expected.result) == 0);
    default:
        return comparison.agree(
                   type, found, [](const Observation& seen) { return std::span(seen.result); }, rule.ulps) &&
               found.result_string == expected.result_string;
    }
}

} // namespace

std::vector<Observation> nudge_inputs(const Prototype& prototype, const Input& input,
                                      const std::function<Observation(const Input&)>& call_reference) {
    constexpr int rounds = 4;
    constexpr std::uint64_t steps = 1024;
    Random random(input.seed, Random::Purpose::inputs);
    std::vector<Observation> all;
    for (int round = 0; round < rounds; ++round) {
        Input nudged = input;
        bool has_reals = false;
        map_reals(prototype, nudged, [&](Real value, const Type& type) {
            has_reals = true;
            return value +
                   value * usual_tolerance(type) * (static_cast<double>(random.below(2 * steps + 1)) / steps - 1);
        });
        if (Observation seen = has_reals ? call_reference(nudged) : Observation{};
            seen.returned && (!input.result.size || seen.result_memory.size() == *input.result.size)) {
            all.push_back(std::move(seen));
        }
    }
    return all;
}

std::optional<Difference> compare_calls(const Prototype& prototype, const Input& input, const Observation& found,
                                        const Observation& expected, std::optional<double> tolerance) {
    if (found.result == expected.result && found.buffers == expected.buffers &&
        found.result_string == expected.result_string && found.result_memory == expected.result_memory &&
        found.outside_pointers == expected.outside_pointers) {
        return std::nullopt;
    }
    const ValueComparison comparison(prototype, input, expected, tolerance);
    for (std::size_t index = 0; index < input.buffers.size(); ++index) {
        const Buffer& buffer = input.buffers[index];
        // What changes in such a one is compared as part of the buffer that was written, by that one's rule.
        const bool is_under_other = buffer.direction == Direction::in &&
                                    (buffer.overlap || std::ranges::any_of(input.buffers, [&](const Buffer& each) {
                                         return each.overlap && each.overlap->other == index;
                                     }));
        const bool is_unchanged_input = buffer.direction == Direction::in && found.buffers[index] == buffer.bytes;
        if (is_under_other || is_unchanged_input || buffer.is_scratch ||
            found.buffers[index] == expected.buffers[index]) {
            continue;
        }
        if (auto difference = compare_elements(
                comparison, input, *buffer.element, buffer.ulps, found, expected,
                [&](const Observation& seen) { return std::span(seen.buffers[index]); },
                [&](std::uint64_t offset) {
                    return buffer.name + buffer.layout().subscript(offset, buffer.element->size);
                })) {
            return difference;
        }
    }
    const bool has_same_size = found.result_memory.size() == expected.result_memory.size();
    if (has_same_size && !expected.result_memory.empty()) {
        const TypeRef element = element_of(*prototype.result);
        if (auto difference = compare_elements(
                comparison, input, *element, input.result.ulps, found, expected,
                [](const Observation& seen) { return std::span(seen.result_memory); },
                [&](std::uint64_t offset) { return text("element {} of the result", offset / element->size); })) {
            return difference;
        }
    }
    if (!has_same_size || !results_agree(comparison, *prototype.result, input.result, found, expected)) {
        const bool has_wild_pointer =
            (has_uncompared_memory(expected) || !has_same_size) &&
            std::ranges::any_of(found.outside_pointers, [](const auto& each) { return !each.second; });
        return Difference{"the result",
                          result_text(prototype, input, found) + (has_wild_pointer ? " (not a valid pointer)" : ""),
                          result_text(prototype, input, expected)};
    }
    return std::nullopt;
}

bool are_close(Bits one, Bits other, const Type& type, std::optional<double> tolerance) {
    const Real first = real_of(one, type);
    const Real second = real_of(other, type);
    if (__builtin_isfinite(first) == 0 || __builtin_isfinite(second) == 0) {
        return __builtin_isnan(first) != 0 && __builtin_isnan(second) != 0;
    }
    return magnitude(first - second) <=
           tolerance.value_or(usual_tolerance(type)) * std::max(magnitude(first), magnitude(second));
}

bool has_uncompared_memory(const Observation& expected) {
    const auto own = std::ranges::count_if(expected.outside_pointers, [](const auto& each) { return each.second; });
    Address result;
    if (expected.result_string || !expected.result_memory.empty()) {
        std::memcpy(&result, expected.result.data(), sizeof result);
    }
    return own > (is_own_memory(expected, result.value) ? 1 : 0);
}

std::string result_text(const Prototype& prototype, const Input& input, const Observation& seen) {
    if (prototype.result->kind == Type::Kind::nothing) {
        return {};
    }
    std::string shown = value_text(*prototype.result, seen.result, pointers_after(input, seen));
    if (!seen.result_memory.empty()) {
        const Buffer pointee{.element = element_of(*prototype.result)};
        const std::string contents = buffer_text(pointee, seen.result_memory, pointers_after(input, seen));
        return shown.starts_with("0x") ? contents : text("{} ({})", contents, shown);
    }
    if (seen.result_string) {
        return shown.starts_with("0x") ? quoted_string(*seen.result_string)
                                       : text("{} ({})", quoted_string(*seen.result_string), shown);
    }
    return shown;
}

std::vector<std::pair<std::string, std::string>> changed_buffers(const Input& input, const Observation& seen) {
    std::vector<std::pair<std::string, std::string>> changed;
    for (std::size_t index = 0; index < seen.buffers.size(); ++index) {
        const Buffer& buffer = input.buffers[index];
        Bytes before = buffer.bytes;
        for (std::size_t inner = 0; inner < input.buffers.size(); ++inner) {
            if (const Buffer& each = input.buffers[inner]; each.site.is_inside_buffer && each.site.holder == index) {
                std::memcpy(&before[each.site.offset], &seen.places[inner].pointer, sizeof(Address));
            }
        }
        if (buffer.direction == Direction::out ||
            (buffer.direction != Direction::in && seen.buffers[index] != before)) {
            changed.emplace_back(buffer.name, buffer_text(buffer, seen.buffers[index], pointers_after(input, seen)));
        }
    }
    return changed;
}

} // namespace abide
