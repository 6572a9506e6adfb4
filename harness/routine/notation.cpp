#include "harness/routine/notation.hpp"

#include "harness/routine/numbers.hpp"
#include "support/format.hpp"
#include <algorithm>

namespace abide {
namespace {

bool is_less(Bits left, Bits right, const Leaf& leaf) {
    return leaf.type->kind == Type::Kind::floating ? !(real_of(left, *leaf.type) >= real_of(right, *leaf.type))
                                                   : integer_of(left, leaf) < integer_of(right, leaf);
}

std::uint64_t parse_count(std::string_view word, std::string_view what) {
    const TypeRef type = scalar_type(Type::Kind::integer, std::string(what), 4);
    return static_cast<std::uint64_t>(parse_number(word, leaves_of(*type).front()));
}

std::uint64_t positive_count(std::string_view word, std::string_view what) {
    const std::uint64_t count = parse_count(word, what);
    if (count == 0) {
        throw BadText(text("{} cannot be 0", what));
    }
    return count;
}

/// One range, or a list of numbers.
ValueSet parse_constants(std::string_view source, const Leaf& leaf) {
    ValueSet values;
    if (const auto [low, rest] = cut_at(source, ".."); rest) {
        const auto [high, step] = cut_at(*rest, ":");
        values.range = {parse_number(low, leaf), parse_number(high, leaf)};
        values.step = step ? positive_count(*step, "a step") : 1;
        if (is_less(values.range->second, values.range->first, leaf)) {
            throw BadText(text("the range {} is empty", source));
        }
        if (step && leaf.type->kind == Type::Kind::floating) {
            throw BadText("only a range of whole numbers has a step");
        }
        return values;
    }
    for (std::optional<std::string_view> rest = source; rest;) {
        const auto [word, more] = cut_at(*rest, ",");
        values.listed.push_back(parse_number(word, leaf));
        rest = more;
    }
    return values;
}

std::vector<DependentRange> parse_ranges(std::span<const std::string> items, const Prototype& prototype) {
    std::vector<DependentRange> ranges;
    for (const std::string& item : items) {
        const auto [low, rest] = cut_at(item, "..");
        const auto [high, step] = cut_at(rest.value_or(low), ":");
        ranges.push_back({{low, prototype}, {high, prototype}, step ? positive_count(*step, "a step") : 1});
    }
    return ranges;
}

/// Whether the word is meant as one number, even if it is a bad one.
bool looks_like_number(std::string_view word) {
    word.remove_prefix(word.starts_with('-') || word.starts_with('+') ? 1 : 0);
    return word.empty() || word == "true" || word == "false" || word.starts_with('\'') ||
           (std::isdigit(static_cast<unsigned char>(word.front())) != 0 &&
            word.find_first_of("+-*/%()<>&") == std::string_view::npos);
}

bool needs_expressions(const Words& items) {
    return std::ranges::any_of(items, [&](const std::string& item) {
        const auto [low, rest] = cut_at(item, "..");
        return !looks_like_number(low) || (rest && (items.size() > 1 || !looks_like_number(cut_at(*rest, ":").first)));
    });
}

/// Takes "word(a, b)" or "word[a, b]" from the front. Without brackets the list is empty.
std::pair<std::string_view, Words> take_term(std::string_view& rest) {
    rest = trimmed(rest);
    const std::string_view word = rest.substr(0, rest.find_first_of("([@ \t", 1));
    rest = trimmed(rest.substr(word.size()));
    if (rest.find_first_of("([") != 0) {
        return {word, {}};
    }
    int depth = 0;
    for (std::size_t index = 0; index < rest.size(); ++index) {
        depth +=
            (rest[index] == '(' || rest[index] == '[' ? 1 : 0) - (rest[index] == ')' || rest[index] == ']' ? 1 : 0);
        if (depth == 0) {
            return {word, split_list(std::exchange(rest, trimmed(rest.substr(index + 1))).substr(1, index - 1))};
        }
    }
    throw BadText("a bracket is not closed");
}

std::vector<Expression> expressions_of(const Words& items, const Prototype& prototype) {
    std::vector<Expression> all;
    for (const std::string& item : items) {
        all.emplace_back(item, prototype);
    }
    return all;
}

std::uint64_t parse_ulps(const Words& items, const Type& type) {
    if (std::ranges::none_of(leaves_of(type),
                             [](const Leaf& leaf) { return leaf.type->kind == Type::Kind::floating; })) {
        throw BadText(text("ulp is for floating-point numbers, and {} holds none", type.name));
    }
    return parse_count(join(items, ","), "a number of ULP");
}

OverlapShape parse_overlap(const Words& items, bool is_optional, const Prototype& prototype) {
    const auto other = find_parameter(prototype, items.front());
    if (!other || prototype.parameters[*other].type->kind != Type::Kind::pointer) {
        throw BadText(text("{} has no pointer parameter \"{}\"", prototype.name, items.front()));
    }
    const Words distances = items.size() > 1 ? Words(items.begin() + 1, items.end()) : Words{"0"};
    return {*other, parse_ranges(distances, prototype), is_optional};
}

void add_modifier(BufferShape& shape, std::string_view word, const Words& items, const Prototype& prototype) {
    const bool has_rows = shape.sizes.size() > 1;
    if (word.starts_with('@') && items.empty()) {
        shape.alignment = std::max(positive_count(word.substr(1), "an alignment"), shape.alignment);
        if (!std::has_single_bit(shape.alignment) || shape.alignment > page_size) {
            throw BadText("an alignment is a power of two up to 4096");
        }
    } else if (word == "margin" && !shape.is_string && (items.size() == 2 || (has_rows && items.size() == 4))) {
        shape.margins = expressions_of(items, prototype);
    } else if (word == "at" && !shape.is_string && (items.size() == 1 || (has_rows && items.size() == 2))) {
        shape.start = expressions_of(items, prototype);
    } else if ((word == "over" || word == "maybe_over") && !items.empty()) {
        shape.overlap = parse_overlap(items, word != "over", prototype);
    } else if (word == "scratch" && items.empty()) {
        shape.is_scratch = true;
    } else if (word == "ulp") {
        shape.ulps = parse_ulps(items, *shape.element);
    } else if (word == "margin" || word == "at") {
        throw BadText("an array takes margin(BEFORE, AFTER) and at(INDEX), and rows take margin(LEFT, RIGHT, ABOVE, "
                      "BELOW) and at(COLUMN, ROW) too");
    } else {
        throw BadText(
            text("\"{}\" is none of @ALIGNMENT, margin(), at(), over(), maybe_over(), ulp() and scratch", word));
    }
}

} // namespace

std::pair<std::string_view, std::optional<std::string_view>> cut_at(std::string_view whole, std::string_view mark) {
    const auto at = whole.find(mark);
    return {trimmed(whole.substr(0, at)),
            at != std::string_view::npos ? std::optional(trimmed(whole.substr(at + mark.size()))) : std::nullopt};
}

bool ValueSet::contains(Bits bits, const Leaf& leaf) const {
    if (range) {
        return !is_less(bits, range->first, leaf) && !is_less(range->second, bits, leaf) &&
               (step == 1 || (integer_of(bits, leaf) - integer_of(range->first, leaf)) % step == 0);
    }
    return listed.empty() ? leaf.type->kind != Type::Kind::boolean || bits <= 1
                          : std::ranges::find(listed, bits) != listed.end();
}

ValueSet parse_values(std::string_view source, const Leaf& leaf, const Prototype& prototype) {
    if (source.starts_with('{') && source.ends_with('}')) {
        source = source.substr(1, source.size() - 2);
    }
    if (const Words items = split_list(source); leaf.type->is_whole_number() && needs_expressions(items)) {
        return {.dependent = parse_ranges(items, prototype)};
    }
    return parse_constants(source, leaf);
}

BufferShape parse_shape(std::string_view source, const Type& pointer, const Prototype& prototype) {
    const std::string unspaced = replaced(std::string(source), "@ ", "@");
    std::string_view rest = unspaced;
    BufferShape shape{element_of(pointer)};
    const auto [kind, sizes] = take_term(rest);
    shape.is_string = kind == "string";
    const bool is_buffer = (kind == "in" || kind == "out" || kind == "inout") && !sizes.empty();
    if (!shape.is_string && !is_buffer) {
        throw BadText(text("a {} takes string, in[COUNT], out[COUNT], inout[COUNT], &SYMBOL or null", pointer.name));
    }
    if (sizes.size() > 1 && (shape.is_string || sizes.size() != 3)) {
        throw BadText("write one count, or for rows [WIDTH, HEIGHT, STRIDE]");
    }
    if (shape.is_string && shape.element->size != 1) {
        throw BadText(text("a string is no array of {}", shape.element->name));
    }
    shape.sizes = expressions_of(sizes, prototype);
    shape.size_words = sizes;
    shape.alignment = shape.element->alignment;
    const bool is_read_only = kind == "in" || (shape.is_string && shape.element->is_const);
    const Direction if_written = kind == "out" ? Direction::out : Direction::inout;
    shape.direction = is_read_only ? Direction::in : if_written;
    while (!rest.empty()) {
        const auto [word, items] = take_term(rest);
        add_modifier(shape, word, items, prototype);
    }
    return shape;
}

void parse_result(std::string_view source, const Prototype& prototype, Domain& domain) {
    const Type& type = *prototype.result;
    domain.result = {};
    domain.result_count.reset();
    do {
        const auto [word, items] = take_term(source);
        if ((word == "sign" || word == "truth") && type.is_whole_number() && items.empty()) {
            domain.result.kind = word == "sign" ? ResultRule::Kind::by_sign : ResultRule::Kind::by_truth;
        } else if (word == "out" && type.kind == Type::Kind::pointer && items.size() == 1) {
            domain.result_count.emplace(items.front(), prototype);
            domain.result_element = element_of(type);
        } else if (word == "ulp") {
            domain.result.ulps = parse_ulps(items, domain.result_count ? *domain.result_element : type);
        } else {
            throw BadText(text("{} returns {}: an integer takes sign or truth, a floating-point number ulp(N), and a "
                               "pointer out[COUNT]",
                               prototype.name, type.name));
        }
    } while (!source.empty());
}

} // namespace abide
