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
        const std::uint64_t offset = pointer - seen.places[*index].start;
        if (offset % buffer.element->size != 0) {
            return text("(char *){} + {}", buffer.name, offset);
        }
        return offset == 0 ? buffer.name : text("{} + {}", buffer.name, offset / buffer.element->size);
    };
}

Real magnitude(Real value) {
    return value < 0 ? -value : value;
}

double usual_tolerance(const Type& type) {
    return std::array{1e-2, 1e-5, 1e-12}.at(std::min<std::size_t>(type.size / 4, 2));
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

class Comparison {
public:
    /// Finds one value in what came of a call.
    using Locate = std::function<std::span<const std::byte>(const Observation&)>;

    Comparison(const Prototype& prototype, Input input, const Observation& expected, std::optional<double> tolerance)
        : expected_(&expected), tolerance_(tolerance) {
        map_reals(prototype, input, [&](Real value, const Type&) {
            largest_ = std::max(largest_, magnitude(value));
            size_of_terms_ += std::max(magnitude(value), value * value);
            return value;
        });
    }

    /// Padding does not count.
    [[nodiscard]] bool agree(const Type& type, const Observation& found, const Locate& locate) const {
        return std::ranges::all_of(leaves_of(type), [&](const Leaf& leaf) { return agree(leaf, found, locate); });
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

    [[nodiscard]] bool agree(const Leaf& leaf, const Observation& seen, const Locate& locate) const {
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
        const Real error = magnitude(one - other);
        return error <= tolerance_.value_or(usual_tolerance(type)) * std::max(magnitude(one), magnitude(other)) ||
               error <= slack(leaf, other, locate);
    }

    const Observation* expected_;
    std::optional<double> tolerance_;
    Real largest_ = 0;
    Real size_of_terms_ = 0; ///< Of a sum of the inputs, or of their products.
};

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
        if (Observation seen = has_reals ? call_reference(nudged) : Observation{}; seen.returned) {
            all.push_back(std::move(seen));
        }
    }
    return all;
}

std::optional<Difference> compare_calls(const Prototype& prototype, const Input& input, const Observation& found,
                                        const Observation& expected, std::optional<double> tolerance) {
    if (found.result == expected.result && found.buffers == expected.buffers &&
        found.result_string == expected.result_string && found.outside_pointers == expected.outside_pointers) {
        return std::nullopt;
    }
    const Comparison comparison(prototype, input, expected, tolerance);
    for (std::size_t index = 0; index < input.buffers.size(); ++index) {
        const Buffer& buffer = input.buffers[index];
        const std::uint64_t size = buffer.element->size;
        for (std::uint64_t element = 0; element < buffer.count() && found.buffers[index] != expected.buffers[index];
             ++element) {
            const auto locate = [&](const Observation& seen) {
                return std::span(seen.buffers[index]).subspan(element * size, size);
            };
            if (!comparison.agree(*buffer.element, found, locate)) {
                return Difference{text("{}[{}]", buffer.name, element),
                                  value_text(*buffer.element, locate(found), pointers_after(input, found)),
                                  value_text(*buffer.element, locate(expected), pointers_after(input, expected))};
            }
        }
    }
    if (!comparison.agree(*prototype.result, found, [](const Observation& seen) { return std::span(seen.result); }) ||
        found.result_string != expected.result_string) {
        const bool has_wild_pointer =
            has_uncompared_memory(expected) &&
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
    if (expected.result_string) {
        std::memcpy(&result, expected.result.data(), sizeof result);
    }
    return own > (is_own_memory(expected, result.value) ? 1 : 0);
}

std::string result_text(const Prototype& prototype, const Input& input, const Observation& seen) {
    if (prototype.result->kind == Type::Kind::nothing) {
        return {};
    }
    std::string shown = value_text(*prototype.result, seen.result, pointers_after(input, seen));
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
            if (const Buffer& each = input.buffers[inner]; each.is_inside_buffer && each.holder == index) {
                std::memcpy(&before[each.offset], &seen.places[inner].start, sizeof(Address));
            }
        }
        if (buffer.direction == Direction::out || seen.buffers[index] != before) {
            changed.emplace_back(buffer.name, buffer_text(buffer, seen.buffers[index], pointers_after(input, seen)));
        }
    }
    return changed;
}

} // namespace abide
