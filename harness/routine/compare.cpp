#include "harness/routine/compare.hpp"

#include "harness/routine/numbers.hpp"
#include "harness/routine/value_text.hpp"
#include <algorithm>

namespace abide {
namespace {

/// A pointer just past a buffer's end counts as its own.
std::optional<std::size_t> buffer_holding(const Observation& seen, Address pointer) {
    const auto found = std::ranges::find_if(
        seen.places, [&](AddressRange place) { return place.start <= pointer && pointer <= place.end; });
    return found != seen.places.end() ? std::optional(static_cast<std::size_t>(found - seen.places.begin()))
                                      : std::nullopt;
}

PointerText pointers_after(const Input& input, const Observation& seen) {
    return [&](std::uint64_t /*offset*/, Address pointer) -> std::string {
        const auto index = buffer_holding(seen, pointer);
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

class Comparison {
public:
    Comparison(const Prototype& prototype, const Input& input, const Observation& expected,
               std::optional<double> tolerance)
        : expected_(&expected), tolerance_(tolerance) {
        for (std::size_t index = 0; index < input.arguments.size(); ++index) {
            for (const Leaf& leaf : leaves_of(*prototype.parameters[index].type)) {
                const Real value = leaf.type->kind == Type::Kind::floating
                                       ? magnitude(real_of(read_leaf(input.arguments[index], leaf), *leaf.type))
                                       : 0;
                scale_ = __builtin_isfinite(value) != 0 ? std::max(scale_, value) : scale_;
            }
        }
    }

    /// Padding does not count.
    [[nodiscard]] bool agree(const Type& type, std::span<const std::byte> found,
                             std::span<const std::byte> expected) const {
        return std::ranges::all_of(leaves_of(type), [&](const Leaf& leaf) {
            return agree(*leaf.type, read_leaf(found, leaf), read_leaf(expected, leaf));
        });
    }

private:
    [[nodiscard]] bool agree(const Type& type, Bits found, Bits expected) const {
        if (type.kind == Type::Kind::pointer && found != 0 && expected != 0) {
            // Two programs have their own heaps and data at different addresses.
            return found == expected || (!buffer_holding(*expected_, {static_cast<std::uint64_t>(expected)}) &&
                                         !buffer_holding(*expected_, {static_cast<std::uint64_t>(found)}));
        }
        if (type.kind != Type::Kind::floating || found == expected) {
            return found == expected;
        }
        const Real one = real_of(found, type);
        const Real other = real_of(expected, type);
        if (__builtin_isfinite(one) == 0 || __builtin_isfinite(other) == 0) {
            return __builtin_isnan(one) != 0 && __builtin_isnan(other) != 0;
        }
        const double by_default = std::array{1e-2, 1e-5, 1e-12}.at(std::min<std::size_t>(type.size / 4, 2));
        return magnitude(one - other) <= tolerance_.value_or(by_default) *
                                             std::max({magnitude(one), magnitude(other), std::min<Real>(scale_, 1e6)});
    }

    const Observation* expected_;
    std::optional<double> tolerance_;
    Real scale_ = 0;
};

} // namespace

std::optional<Difference> compare_calls(const Prototype& prototype, const Input& input, const Observation& found,
                                        const Observation& expected, std::optional<double> tolerance) {
    if (found.result == expected.result && found.buffers == expected.buffers &&
        found.result_string == expected.result_string) {
        return std::nullopt;
    }
    const Comparison comparison(prototype, input, expected, tolerance);
    for (std::size_t index = 0; index < input.buffers.size(); ++index) {
        const Buffer& buffer = input.buffers[index];
        const std::uint64_t size = buffer.element->size;
        for (std::uint64_t element = 0; element < buffer.count() && found.buffers[index] != expected.buffers[index];
             ++element) {
            const auto one = std::span(found.buffers[index]).subspan(element * size, size);
            const auto other = std::span(expected.buffers[index]).subspan(element * size, size);
            if (!comparison.agree(*buffer.element, one, other)) {
                return Difference{text("{}[{}]", buffer.name, element),
                                  value_text(*buffer.element, one, pointers_after(input, found)),
                                  value_text(*buffer.element, other, pointers_after(input, expected))};
            }
        }
    }
    if (!comparison.agree(*prototype.result, found.result, expected.result) ||
        found.result_string != expected.result_string) {
        return Difference{"the result", result_text(prototype, input, found), result_text(prototype, input, expected)};
    }
    return std::nullopt;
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
