#include "harness/routine/domain.hpp"

#include "harness/routine/numbers.hpp"
#include "support/error.hpp"
#include <algorithm>

namespace abide {
namespace {

constexpr const char* forms_advice =
    "write NAME=LO..HI, NAME=LO..HI:STEP, NAME=1,2,4, NAME=string, or NAME=in[COUNT] with in, out or inout";

std::pair<std::string_view, std::optional<std::string_view>> cut(std::string_view whole, std::string_view mark) {
    const auto at = whole.find(mark);
    return {trimmed(whole.substr(0, at)),
            at != std::string_view::npos ? std::optional(trimmed(whole.substr(at + mark.size()))) : std::nullopt};
}

bool is_less(Bits left, Bits right, const Leaf& leaf) {
    return leaf.type->kind == Type::Kind::floating ? !(real_of(left, *leaf.type) >= real_of(right, *leaf.type))
                                                   : integer_of(left, leaf) < integer_of(right, leaf);
}

std::uint64_t positive_count(std::string_view word, std::string_view what) {
    const TypeRef type = scalar_type(Type::Kind::integer, std::string(what), 4);
    const auto count = static_cast<std::uint64_t>(parse_number(word, leaves_of(*type).front()));
    if (count == 0) {
        throw BadText(text("{} cannot be 0", what));
    }
    return count;
}

ValueSet parse_values(std::string_view source, const Leaf& leaf) {
    ValueSet values;
    if (const auto [low, rest] = cut(source, ".."); rest) {
        const auto [high, step] = cut(*rest, ":");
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
    if (source.starts_with('{') && source.ends_with('}')) {
        source = source.substr(1, source.size() - 2);
    }
    for (std::optional<std::string_view> rest = source; rest;) {
        const auto [word, more] = cut(*rest, ",");
        values.listed.push_back(parse_number(word, leaf));
        rest = more;
    }
    return values;
}

/// KIND[COUNT]@ALIGNMENT
BufferShape parse_shape(std::string_view source, const Type& pointer, const Prototype& prototype) {
    BufferShape shape{element_of(pointer)};
    const auto [head, alignment] = cut(source, "@");
    shape.alignment = std::max(alignment ? positive_count(*alignment, "an alignment") : 1, shape.element->alignment);
    if (!std::has_single_bit(shape.alignment) || shape.alignment > page_size) {
        throw BadText("an alignment is a power of two up to 4096");
    }
    const auto [kind, count] = cut(head, "[");
    shape.is_string = kind == "string";
    const bool is_buffer = (kind == "in" || kind == "out" || kind == "inout") && count;
    if (!(shape.is_string || is_buffer) || (count && !count->ends_with(']'))) {
        throw BadText(text("a {} takes string, in[COUNT], out[COUNT], inout[COUNT] or null", pointer.name));
    }
    if (shape.is_string && shape.element->size != 1) {
        throw BadText(text("a string is no array of {}", shape.element->name));
    }
    if (count) {
        shape.count.emplace(count->substr(0, count->size() - 1), prototype);
    }
    const bool is_read_only = kind == "in" || (shape.is_string && shape.element->is_const);
    const Direction if_written = kind == "out" ? Direction::out : Direction::inout;
    shape.direction = is_read_only ? Direction::in : if_written;
    return shape;
}

void apply(ParameterDomain& domain, std::string_view specification, const Type& type, const Prototype& prototype) {
    std::string_view values = specification;
    bool has_values = true;
    if (type.kind == Type::Kind::pointer && specification == "null") {
        domain.leaves.clear();
        has_values = false;
    } else if (type.kind == Type::Kind::pointer) {
        const auto [shape, rest] = cut(specification, "=");
        domain.leaves = leaves_of(*domain.buffer.emplace(parse_shape(shape, type, prototype)).element);
        values = rest.value_or("");
        has_values = rest.has_value();
    } else if (specification.find('[') != std::string_view::npos || specification == "string") {
        throw BadText(text("its type is {}, which is no pointer", type.name));
    }
    domain.values.clear();
    for (const Leaf& leaf : domain.leaves) {
        domain.values.push_back(has_values ? parse_values(values, leaf) : ValueSet{});
        if (domain.buffer && domain.buffer->is_string && has_values && domain.values.back().contains(0, leaf)) {
            throw BadText("a string's characters cannot be 0");
        }
    }
}

/// A number that sizes a buffer cannot be just any.
void limit_counts(Domain& domain) {
    for (std::size_t index = 0; index < domain.size(); ++index) {
        for (const ParameterDomain& other : domain) {
            if (other.buffer && other.buffer->count && other.buffer->count->uses(index) &&
                domain[index].values.front().is_everything()) {
                const Integer most = other.buffer->count->multiplies_arguments() ? 32 : 300;
                domain[index].values.front().range = {0,
                                                      std::min(most, limits_of(domain[index].leaves.front()).second)};
            }
        }
    }
}

} // namespace

bool ValueSet::contains(Bits bits, const Leaf& leaf) const {
    if (range) {
        return !is_less(bits, range->first, leaf) && !is_less(range->second, bits, leaf) &&
               (step == 1 || (integer_of(bits, leaf) - integer_of(range->first, leaf)) % step == 0);
    }
    return listed.empty() ? leaf.type->kind != Type::Kind::boolean || bits <= 1
                          : std::ranges::find(listed, bits) != listed.end();
}

Domain parse_domain(const Prototype& prototype, const Words& specifications) {
    Domain domain;
    for (const Parameter& parameter : prototype.parameters) {
        const std::vector<Leaf> leaves = leaves_of(*parameter.type);
        domain.push_back({.leaves = leaves, .values = std::vector<ValueSet>(leaves.size())});
    }
    for (const std::string& word : specifications) {
        const auto [name, specification] = cut(word, "=");
        if (const auto index = find_parameter(prototype, name)) {
            try {
                apply(domain[*index], specification.value_or(""), *prototype.parameters[*index].type, prototype);
                domain[*index].source = word;
            } catch (const BadText& bad) {
                throw Error("--arg " + word, bad.what(), forms_advice);
            }
        }
    }
    limit_counts(domain);
    return domain;
}

void require_known_names(std::span<const Prototype> prototypes, const Words& specifications) {
    for (const std::string& word : specifications) {
        const auto [name, specification] = cut(word, "=");
        if (!specification) {
            throw Error("--arg " + word, "has no =", forms_advice);
        }
        Words known;
        for (const Prototype& prototype : prototypes) {
            for (std::size_t index = 0; index < prototype.parameters.size(); ++index) {
                const std::string& own = prototype.parameters[index].name;
                if (const std::string each = own.empty() ? std::to_string(index + 1) : own;
                    std::ranges::count(known, each) == 0) {
                    known.push_back(each);
                }
            }
        }
        if (std::ranges::none_of(prototypes, [wanted = name](const Prototype& each) {
                return find_parameter(each, wanted).has_value();
            })) {
            throw Error("--arg " + word, text("there is no parameter \"{}\"", name),
                        known.empty() ? "drop it: there are no parameters" : "use one of " + join(known, ", "));
        }
    }
}

void require_described_pointers(const Prototype& prototype, const Domain& domain) {
    for (std::size_t index = 0; index < domain.size(); ++index) {
        const Parameter& parameter = prototype.parameters[index];
        const std::string name = parameter.name.empty() ? std::to_string(index + 1) : parameter.name;
        if (parameter.type->kind == Type::Kind::pointer && domain[index].source.empty()) {
            throw Error(
                prototype.name,
                text("{} is a pointer, and nothing says how much lies behind it", prototype.name_of_parameter(index)),
                text("add --arg '{0}={1}[COUNT]', where COUNT may name other arguments{2}", name,
                     parameter.type->element->is_const ? "in" : "inout",
                     parameter.type->element->is_character ? text(", or --arg {}=string", name) : ""));
        }
        if (std::ranges::any_of(domain[index].leaves,
                                [](const Leaf& leaf) { return leaf.type->kind == Type::Kind::pointer; })) {
            throw Error(prototype.name,
                        text("{} holds pointers, which abide cannot make up", prototype.name_of_parameter(index)),
                        "give it fixed values with abide call, or verify a wrapper in C that builds it");
        }
    }
}

} // namespace abide
