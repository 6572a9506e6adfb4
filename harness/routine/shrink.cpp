#include "harness/routine/shrink.hpp"

#include "harness/routine/draw.hpp"
#include "harness/routine/generate.hpp"
#include <algorithm>

namespace abide {
namespace {

class Shrinker {
public:
    Shrinker(const Domain& domain, Input input, const StillFails& still_fails)
        : domain_(&domain), best_(std::move(input)), still_fails_(&still_fails) {}

    Input run() {
        try_smallest_together();
        while (std::exchange(has_improved_, false)) {
            for (std::size_t index = 0; index < best_.arguments.size(); ++index) {
                const PartDomain& parameter = domain_->parts[index];
                for (std::size_t leaf = 0; !parameter.buffer && leaf < parameter.leaves.size(); ++leaf) {
                    shrink_number(parameter.values[leaf], parameter.leaves[leaf],
                                  [index](Input& input) { return std::span(input.arguments[index]); });
                }
            }
            for (std::size_t index = 0; index < best_.buffers.size(); ++index) {
                if (best_.buffers[index].direction != Direction::out) {
                    shrink_buffer(index);
                }
            }
        }
        return best_;
    }

private:
    using Locate = std::function<std::span<std::byte>(Input&)>;

    bool attempt(const std::function<void(Input&)>& change) {
        if (is_spent_) {
            return false;
        }
        Input candidate = best_;
        change(candidate);
        if (!fit_input(*domain_, candidate)) {
            return false;
        }
        if (candidate.arguments == best_.arguments &&
            std::ranges::equal(candidate.buffers, best_.buffers, {}, &Buffer::bytes, &Buffer::bytes)) {
            return false;
        }
        const std::optional<bool> fails = (*still_fails_)(candidate);
        is_spent_ = !fails;
        if (fails.value_or(false)) {
            best_ = std::move(candidate);
            has_improved_ = true;
        }
        return fails.value_or(false);
    }

    /// Lowering one number at a time can get stuck, so the few smallest combinations are all tried, in order.
    void try_smallest_together() {
        constexpr std::array<Integer, 5> distances{0, 1, -1, 2, -2};
        constexpr std::size_t most_numbers = 3;
        std::vector<std::pair<Integer, std::vector<Bytes>>> candidates{{0, best_.arguments}};
        std::size_t numbers = 0;
        for (std::size_t index = 0; index < best_.arguments.size(); ++index) {
            const PartDomain& parameter = domain_->parts[index];
            if (parameter.buffer || parameter.leaves.size() != 1 || !parameter.leaves.front().type->is_whole_number() ||
                ++numbers > most_numbers) {
                continue;
            }
            const Leaf& leaf = parameter.leaves.front();
            const ValueSet& values = parameter.values.front();
            for (const auto& [size, arguments] : std::exchange(candidates, {})) {
                for (const Integer distance : distances) {
                    const Bits bits = (simplest_value(values, leaf) + static_cast<Bits>(distance * values.step)) &
                                      low_bits(leaf.bit_size);
                    if (values.contains(bits, leaf) && (distance >= 0 || leaf.type->is_signed)) {
                        write_leaf(
                            candidates.emplace_back(size + (distance < 0 ? 1 - 4 * distance : 4 * distance), arguments)
                                .second[index],
                            leaf, bits);
                    }
                }
            }
        }
        std::ranges::sort(candidates);
        for (const auto& candidate : candidates) {
            if (candidate.second == best_.arguments ||
                attempt([&](Input& input) { input.arguments = candidate.second; })) {
                return;
            }
        }
    }

    void shrink_number(const ValueSet& values, const Leaf& leaf, const Locate& locate) {
        const auto current = [&] { return read_leaf(locate(best_), leaf); };
        const auto try_bits = [&](Bits bits) {
            bits &= low_bits(leaf.bit_size);
            return values.contains(bits, leaf) && attempt([&](Input& input) { write_leaf(locate(input), leaf, bits); });
        };
        const Bits simplest = simplest_value(values, leaf);
        if (leaf.type->kind == Type::Kind::pointer || current() == simplest || try_bits(simplest)) {
            return;
        }
        if (leaf.type->kind == Type::Kind::floating) {
            for (const double value : {1.0, -1.0, 2.0, -2.0, 0.5, 3.0, 10.0}) {
                if (current() == bits_of(value, *leaf.type) || try_bits(bits_of(value, *leaf.type))) {
                    return;
                }
            }
            return;
        }
        // The nearest few on both sides in turn, so that a small answer is the smallest; then by halves.
        const auto origin = static_cast<Bits>(integer_of(simplest, leaf));
        const auto step = static_cast<Bits>(values.step);
        const bool is_below = integer_of(current(), leaf) < integer_of(simplest, leaf);
        const Bits difference = static_cast<Bits>(integer_of(current(), leaf)) - origin;
        Bits failing = (is_below ? -difference : difference) / step;
        constexpr Bits nearest = 8;
        for (Bits distance = 1; distance <= std::min(nearest, failing); ++distance) {
            if (try_bits(origin + distance * step) || (distance < failing && try_bits(origin - distance * step))) {
                return;
            }
        }
        for (Bits passing = nearest; failing > passing + 1;) {
            const Bits middle = passing + (failing - passing) / 2;
            (try_bits(is_below ? origin - middle * step : origin + middle * step) ? failing : passing) = middle;
        }
    }

    /// Takes elements out of the middle, which also brings those that matter to the front.
    void drop_elements(std::size_t index, std::uint64_t start, std::uint64_t count) {
        attempt([&](Input& input) {
            Buffer& buffer = input.buffers[index];
            const auto first = buffer.bytes.begin() + static_cast<std::ptrdiff_t>(start * buffer.element->size);
            buffer.bytes.erase(first, first + static_cast<std::ptrdiff_t>(count * buffer.element->size));
        });
    }

    void shrink_buffer(std::size_t index) {
        const auto length = [&]() -> std::uint64_t {
            return index < best_.buffers.size()
                       ? best_.buffers[index].count() - (best_.buffers[index].is_string ? 1 : 0)
                       : 0;
        };
        for (std::uint64_t count = length(); count > 0; count /= 2) {
            for (std::uint64_t end = length(); end >= count && !is_spent_; end = std::min(end - count, length())) {
                drop_elements(index, end - count, count);
            }
        }
        if (length() == 0) {
            return;
        }
        const PartDomain& parameter = domain_->parts[best_.buffers[index].part];
        const std::uint64_t size = best_.buffers[index].element->size;
        for (std::uint64_t element = 0; element < length() && !is_spent_; ++element) {
            const Locate locate = [=](Input& input) {
                return std::span(input.buffers[index].bytes).subspan(element * size);
            };
            for (std::size_t leaf = 0; leaf < parameter.leaves.size(); ++leaf) {
                if (!best_.buffers[index].is_string) {
                    shrink_number(parameter.values[leaf], parameter.leaves[leaf], locate);
                } else if (parameter.values[leaf].contains('a', parameter.leaves[leaf])) {
                    attempt([&](Input& input) { locate(input).front() = std::byte{'a'}; });
                }
            }
        }
    }

    const Domain* domain_;
    Input best_;
    const StillFails* still_fails_;
    bool has_improved_ = true;
    bool is_spent_ = false;
};

} // namespace

Input shrink(const Domain& domain, Input input, const StillFails& still_fails) {
    return Shrinker(domain, std::move(input), still_fails).run();
}

} // namespace abide
