#include "harness/routine/generate.hpp"

#include "harness/routine/draw.hpp"
#include "harness/routine/numbers.hpp"
#include "support/error.hpp"

#include <algorithm>

namespace abide {
namespace {

constexpr const char* limiting_advice = "limit the arguments that it names, as in --arg n=1..100";

/// All the dependent ranges of a number are empty, for the values that the other arguments have.
struct EmptyRange : Error {
    using Error::Error;
};

std::uint64_t checked_count(Integer count, std::uint64_t size) {
    constexpr std::uint64_t largest = 64 * mebibyte;
    if (count < 0 || count > largest / std::max<std::uint64_t>(size, 1)) {
        throw BadText(count < 0 ? "its count can be negative" : "it can take more than 64 MiB");
    }
    return static_cast<std::uint64_t>(count);
}

/// For a string, its longest form without the NUL.
Rows rows_for(const PartDomain& part, const BufferShape& shape, const Input& input, const Site& site) try {
    constexpr std::uint64_t longest_string = 300;
    const std::uint64_t size = shape.element->size;
    const auto number = [&](const std::vector<Expression>& list, std::size_t index, Integer otherwise) {
        return index < list.size() ? list[index].evaluate(input, site) : otherwise;
    };
    const auto signed_bytes = [&](Integer count) {
        return static_cast<std::int64_t>(checked_count(count < 0 ? -count : count, size) * size) * (count < 0 ? -1 : 1);
    };
    Rows rows{.width = checked_count(number(shape.sizes, 0, longest_string), size) * size};
    if (shape.is_plain()) {
        return rows;
    }
    rows.height = checked_count(number(shape.sizes, 1, 1), 1);
    rows.stride = signed_bytes(number(shape.sizes, 2, 0));
    rows.left = checked_count(number(shape.margins, 0, 0), size) * size;
    rows.right = checked_count(number(shape.margins, 1, 0), size) * size;
    rows.above = checked_count(number(shape.margins, 2, 0), 1);
    rows.below = checked_count(number(shape.margins, 3, 0), 1);
    checked_count(rows.full_height(), std::max(rows.full_width(), static_cast<std::uint64_t>(std::abs(rows.stride))));
    rows.pointer = signed_bytes(number(shape.start, 0, 0)) +
                   static_cast<std::int64_t>(
                       checked_count(number(shape.start, 1, 0), static_cast<std::uint64_t>(std::abs(rows.stride)))) *
                       rows.stride;
    return rows;
} catch (const BadText& bad) {
    throw Error(part.source, bad.what(), limiting_advice);
}

/// Those that are not empty, within the leaf's type.
std::vector<ValueSet> resolve_ranges(std::span<const DependentRange> ranges, const Leaf& leaf, const PartDomain& part,
                                     const Input& input, const Site& site) try {
    std::vector<ValueSet> sets;
    const auto [lowest, highest] = limits_of(leaf);
    for (const DependentRange& range : ranges) {
        Integer low = range.low.evaluate(input, site);
        low += low < lowest ? (lowest - low + range.step - 1) / range.step * range.step : 0;
        if (const Integer high = std::min(range.high.evaluate(input, site), highest); low <= high) {
            const Bits mask = low_bits(leaf.bit_size);
            sets.push_back({.range = std::pair(static_cast<Bits>(low) & mask, static_cast<Bits>(high) & mask),
                            .step = range.step});
        }
    }
    if (sets.empty()) {
        throw EmptyRange(part.source.empty() ? part.name : part.source,
                         "a range is empty for the other arguments' values", limiting_advice);
    }
    return sets;
} catch (const BadText& bad) {
    throw Error(part.source.empty() ? part.name : part.source, bad.what(), limiting_advice);
}

/// If a result is an index or is rounded to an integer, the order of a sum must not show in it.
bool gives_only_reals(const Prototype& prototype, const Domain& domain) {
    const auto is_real = [](const Leaf& leaf) { return leaf.type->kind == Type::Kind::floating; };
    return (prototype.result->kind == Type::Kind::nothing ||
            std::ranges::all_of(leaves_of(*prototype.result), is_real)) &&
           std::ranges::all_of(domain.parts, [&](const PartDomain& each) {
               return !each.buffer || each.buffer->direction == Direction::in ||
                      std::ranges::all_of(each.leaves, is_real);
           });
}

/// What does not depend on a buffer's contents or size.
void apply_shape(const PartDomain& part, const BufferShape& shape, const Input& input, Buffer& buffer) {
    buffer.alignment = shape.alignment;
    buffer.ulps = shape.ulps;
    buffer.is_scratch = shape.is_scratch;
    buffer.is_secret =
        part.is_secret || (buffer.site.is_inside_buffer ? input.buffers[buffer.site.holder].is_secret : false);
}

void apply_result_and_secrets(const Domain& domain, Input& input) {
    input.result = domain.result;
    if (const auto& count = domain.result_count) {
        try {
            input.result.size =
                checked_count(count->evaluate(input), domain.result_element->size) * domain.result_element->size;
        } catch (const BadText& bad) {
            throw Error("--arg return", bad.what(), limiting_advice);
        }
    }
    input.secret_arguments.clear();
    for (const std::size_t index : domain.order) {
        const PartDomain& part = domain.parts[index];
        const auto is_number = [](const Leaf& leaf) { return leaf.type->kind != Type::Kind::pointer; };
        if (part.is_secret && !part.buffer && std::ranges::any_of(part.leaves, is_number)) {
            input.secret_arguments.push_back(index);
        }
    }
}

/// Makes an input part by part, in the domain's order. It either draws each value, or keeps that of an earlier input
/// as far as the domain allows.
class InputMaker {
public:
    InputMaker(const Domain& domain, Input& input, Random& random, const Prototype& prototype, bool is_tame)
        : domain_(&domain), input_(&input), random_(&random), prototype_(&prototype), is_tame_(is_tame) {}
    InputMaker(const Domain& domain, Input& input, const Input& earlier)
        : domain_(&domain), input_(&input), earlier_(&earlier) {}

    void make() {
        for (std::size_t index = 0; index < domain_->order.size(); ++index) {
            if (domain_->parts[index].buffer) {
                add_buffer(index, domain_->parts[index].name, {false, index, 0});
            }
        }
        for (const std::size_t index : domain_->order) {
            const Site site{false, index, 0};
            if (const Buffer* buffer = input_->buffer_at(site)) {
                make_buffer(input_->index_of(*buffer), earlier_ != nullptr ? earlier_->buffer_at(site) : nullptr);
                continue;
            }
            if (random_ != nullptr) {
                draw_value(*random_, domain_->parts[index], input_->arguments[index], is_tame_);
            }
            if (const PartDomain& part = domain_->parts[index]; std::ranges::any_of(part.values, needs_completing)) {
                complete_value(part, site, site);
            }
        }
        for (Buffer& buffer : input_->buffers) {
            place_over_other(buffer);
        }
        apply_result_and_secrets(*domain_, *input_);
    }

private:
    [[nodiscard]] const BufferShape& shape_of(std::size_t part) const {
        return domain_->parts[part].buffer.value(); // NOLINT(bugprone-unchecked-optional-access)
    }

    std::size_t add_buffer(std::size_t part, std::string name, const Site& site) {
        const BufferShape& shape = shape_of(part);
        Buffer buffer{.name = std::move(name),
                      .element = shape.element,
                      .direction = shape.direction,
                      .is_string = shape.is_string,
                      .site = site,
                      .part = part};
        apply_shape(domain_->parts[part], shape, *input_, buffer);
        input_->buffers.push_back(std::move(buffer));
        return input_->buffers.size() - 1;
    }

    void make_buffer(std::size_t index, const Buffer* earlier) {
        Buffer& buffer = input_->buffers[index];
        const PartDomain& part = domain_->parts[buffer.part];
        const Rows rows = rows_for(part, shape_of(buffer.part), *input_, buffer.site);
        if (!shape_of(buffer.part).is_plain()) {
            buffer.rows = rows;
        }
        const std::uint64_t size = rows.full_width() * rows.full_height();
        random_ != nullptr ? draw_contents(part, buffer, size) : keep_contents(part, buffer, size, earlier);
        if (buffer.direction == Direction::out || std::ranges::none_of(part.values, needs_completing)) {
            return;
        }
        const std::uint64_t step = buffer.element->size;
        // It adds buffers, which moves this one.
        for (std::uint64_t offset = 0; offset < size; offset += step) {
            complete_value(part, {true, index, offset},
                           {true, earlier != nullptr ? earlier_->index_of(*earlier) : ~std::size_t{0}, offset});
        }
    }

    void draw_contents(const PartDomain& part, Buffer& buffer, std::uint64_t size) {
        Random& random = *random_;
        buffer.bytes.resize(buffer.is_string
                                ? random.below(std::min(size, pick(random, std::array{3UL, 20UL, 70UL, size})) + 1) + 1
                                : size);
        if (buffer.direction != Direction::out) {
            const bool is_real = buffer.element->kind == Type::Kind::floating;
            fill_buffer(random, part, buffer, is_real && !is_tame_ && gives_only_reals(*prototype_, *domain_));
            copy_start_of_first(part, buffer);
        }
    }

    /// Routines that compare need inputs that agree for a while.
    void copy_start_of_first(const PartDomain& part, Buffer& buffer) {
        Random& random = *random_;
        const Buffer& first = input_->buffers.front();
        if (&first != &buffer && first.direction != Direction::out && first.is_string == buffer.is_string &&
            !first.bytes.empty() && first.element->size == buffer.element->size &&
            first.element->name == buffer.element->name && std::ranges::all_of(part.values, &ValueSet::is_everything) &&
            random.below(4) == 0) {
            const std::uint64_t common = std::min(first.count(), buffer.count()) - (buffer.is_string ? 1 : 0);
            std::copy_n(first.bytes.begin(),
                        (random.below(2) == 0 ? common : random.below(common + 1)) * buffer.element->size,
                        buffer.bytes.begin());
        }
    }

    static void keep_contents(const PartDomain& part, Buffer& buffer, std::uint64_t size, const Buffer* earlier) {
        if (earlier != nullptr) {
            buffer.bytes = earlier->bytes;
        }
        if (buffer.is_string) {
            buffer.bytes.resize(std::clamp<std::uint64_t>(buffer.count(), 1, size + 1));
            buffer.bytes.back() = std::byte{0};
            return;
        }
        const std::uint64_t old_size = buffer.bytes.size();
        buffer.bytes.resize(size);
        for (std::size_t leaf = 0; leaf < part.leaves.size() && old_size < size; ++leaf) {
            const Bits simplest = simplest_value(part.values[leaf], part.leaves[leaf]);
            for (std::uint64_t offset = old_size; offset < size; offset += buffer.element->size) {
                write_leaf(std::span(buffer.bytes).subspan(offset), part.leaves[leaf], simplest);
            }
        }
    }

    static bool needs_completing(const ValueSet& values) {
        return !values.dependent.empty() || values.target || !values.symbols.empty();
    }

    /// Gives a value its dependent numbers, and then its pointers. `earlier_site` is the value's in the earlier input.
    void complete_value(const PartDomain& part, const Site& site, const Site& earlier_site) {
        // A member may name one that comes after it, so the numbers are then fitted until they all hold.
        bool has_changed = settle_numbers(part, site, random_ != nullptr);
        for (std::size_t round = 1; has_changed && round < part.leaves.size(); ++round) {
            has_changed = settle_numbers(part, site, false);
        }
        for (std::size_t leaf = 0; leaf < part.leaves.size(); ++leaf) {
            const std::uint64_t offset = part.leaves[leaf].bit_offset / 8;
            if (part.leaves[leaf].type->kind == Type::Kind::pointer) {
                add_pointer(part, part.values[leaf], {site.is_inside_buffer, site.holder, site.offset + offset},
                            {earlier_site.is_inside_buffer, earlier_site.holder, earlier_site.offset + offset});
            }
        }
    }

    /// Returns whether it has written any.
    bool settle_numbers(const PartDomain& part, const Site& site, bool draws) {
        bool has_changed = false;
        for (std::size_t index = 0; index < part.leaves.size(); ++index) {
            if (const auto& ranges = part.values[index].dependent; !ranges.empty()) {
                const Leaf& leaf = part.leaves[index];
                const Bits old = read_leaf(input_->bytes_at(site), leaf);
                const Bits bits = choose_number(resolve_ranges(ranges, leaf, part, *input_, site), leaf, old, draws);
                write_leaf(input_->bytes_at(site), leaf, bits);
                has_changed = has_changed || bits != old;
            }
        }
        return has_changed;
    }

    Bits choose_number(const std::vector<ValueSet>& sets, const Leaf& leaf, Bits old, bool draws) {
        if (draws) {
            return draw_number(*random_, sets[random_->below(sets.size())], leaf, false);
        }
        if (std::ranges::any_of(sets, [&](const ValueSet& each) { return each.contains(old, leaf); })) {
            return old;
        }
        ValueSet simplest;
        for (const ValueSet& each : sets) {
            simplest.listed.push_back(simplest_value(each, leaf));
        }
        return simplest_value(simplest, leaf);
    }

    void add_pointer(const PartDomain& part, const ValueSet& values, const Site& site, const Site& earlier_site) {
        if (!values.symbols.empty()) {
            const SymbolPointer* kept = earlier_ != nullptr ? earlier_->symbol_at(earlier_site) : nullptr;
            const SymbolPointer& drawn = values.symbols[random_ != nullptr ? random_->below(values.symbols.size()) : 0];
            input_->symbols.emplace_back(kept != nullptr ? *kept : drawn).site = site;
        }
        if (!values.target) {
            return;
        }
        std::string name = part.name;
        if (site.is_inside_buffer) {
            const Buffer& holder = input_->buffers[site.holder];
            const bool needs_index = holder.count() > 1 || domain_->parts[*values.target].name.empty();
            name = needs_index ? text("{}[{}]", holder.name, site.offset / holder.element->size) : holder.name;
        }
        const std::size_t index = add_buffer(*values.target, name + domain_->parts[*values.target].name, site);
        input_->buffers[index].is_secret = input_->buffers[index].is_secret || part.is_secret;
        make_buffer(index, earlier_ != nullptr ? earlier_->buffer_at(earlier_site) : nullptr);
    }

    void place_over_other(Buffer& buffer) {
        const std::optional<OverlapShape>& shape = shape_of(buffer.part).overlap;
        if (!shape) {
            return;
        }
        const Buffer* earlier = earlier_ != nullptr ? earlier_->buffer_at(buffer.site) : nullptr;
        const Overlap* old = earlier != nullptr && earlier->overlap ? &*earlier->overlap : nullptr;
        if (shape->is_optional && (random_ != nullptr ? random_->below(2) == 0 : old == nullptr)) {
            return;
        }
        static const TypeRef type = scalar_type(Type::Kind::integer, "a distance", 4, true);
        const Leaf leaf{type.get(), 0, 24}; // Far enough for any buffer, and within the arena's regions.
        const auto size = static_cast<std::int64_t>(buffer.element->size);
        const Bits bits = choose_number(
            resolve_ranges(shape->distances, leaf, domain_->parts[buffer.part], *input_, buffer.site), leaf,
            static_cast<Bits>(old != nullptr ? old->distance / size : 0) & low_bits(leaf.bit_size), random_ != nullptr);
        buffer.overlap = {input_->index_of(*input_->buffer_at({false, shape->parameter, 0})),
                          static_cast<std::int64_t>(integer_of(bits, leaf)) * size};
    }

    const Domain* domain_;
    Input* input_;
    const Input* earlier_ = nullptr;
    Random* random_ = nullptr;
    const Prototype* prototype_ = nullptr;
    bool is_tame_ = false;
};

/// The part that describes a buffer which the user has typed. Those before it have theirs in `parts`.
std::optional<std::size_t> part_for(const Domain& domain, const Input& input, const Site& site,
                                    std::span<const std::optional<std::size_t>> parts) {
    if (!site.is_inside_buffer && site.holder >= domain.order.size()) {
        return std::nullopt; // A variadic argument.
    }
    const std::optional<std::size_t> holder = site.is_inside_buffer ? parts[site.holder] : site.holder;
    if (!holder || (!site.is_inside_buffer && domain.parts[*holder].buffer)) {
        return holder;
    }
    const PartDomain& part = domain.parts[*holder];
    const std::uint64_t offset =
        site.is_inside_buffer ? site.offset % input.buffers[site.holder].element->size : site.offset;
    const auto leaf = std::ranges::find(part.leaves, 8 * offset, &Leaf::bit_offset);
    return leaf != part.leaves.end() ? part.values[static_cast<std::size_t>(leaf - part.leaves.begin())].target
                                     : std::nullopt;
}

} // namespace

void draw_input(const Prototype& prototype, const Domain& domain, std::uint64_t seed, bool is_tame, Input& input) {
    constexpr int most_attempts = 200;
    Random random(seed, Random::Purpose::inputs);
    for (int attempt = 1;; ++attempt) {
        input.seed = seed;
        input.buffers.clear();
        input.symbols.clear();
        input.arguments.resize(prototype.parameters.size());
        for (std::size_t index = 0; index < input.arguments.size(); ++index) {
            input.arguments[index].assign(prototype.parameters[index].type->size, std::byte{0});
        }
        try {
            return InputMaker(domain, input, random, prototype, is_tame).make();
        } catch (const EmptyRange&) {
            if (attempt == most_attempts) {
                throw;
            }
        }
    }
}

bool fit_input(const Domain& domain, Input& input) try {
    Input fitted{.arguments = input.arguments, .seed = input.seed};
    InputMaker(domain, fitted, input).make();
    input = std::move(fitted);
    return true;
} catch (const Error&) {
    return false;
}

void apply_domain(const Domain& domain, Input& input) {
    std::vector<std::optional<std::size_t>> parts;
    for (Buffer& buffer : input.buffers) {
        const std::optional<std::size_t> index = part_for(domain, input, buffer.site, parts);
        parts.push_back(index);
        const Site& site = buffer.site;
        const bool has_secret_holder = site.is_inside_buffer
                                           ? input.buffers[site.holder].is_secret
                                           : site.holder < domain.order.size() && domain.parts[site.holder].is_secret;
        if (const PartDomain* part = index ? &domain.parts[*index] : nullptr; part != nullptr && part->buffer) {
            const BufferShape& shape = *part->buffer;
            apply_shape(*part, shape, input, buffer);
            if (buffer.direction != Direction::out && shape.direction != Direction::out) {
                buffer.direction = shape.direction;
            }
            if (!shape.is_plain()) {
                const Rows& rows = buffer.rows.emplace(rows_for(*part, shape, input, site));
                if (const std::uint64_t size = rows.full_width() * rows.full_height(); size != buffer.bytes.size()) {
                    throw Error(part->source,
                                text("takes {}, and {} are given", counted(size / shape.element->size, "element"),
                                     buffer.count()),
                                "give the rows one after another, with their margins and without the gaps");
                }
            }
        }
        buffer.is_secret = buffer.is_secret || has_secret_holder;
    }
    apply_result_and_secrets(domain, input);
}

} // namespace abide
