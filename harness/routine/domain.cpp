#include "harness/routine/domain.hpp"

#include "harness/routine/notation.hpp"
#include "harness/routine/numbers.hpp"
#include "harness/routine/value_text.hpp"
#include "support/error.hpp"
#include <algorithm>
#include <set>

namespace abide {
namespace {

constexpr const char* forms_advice =
    "write NAME=LO..HI, NAME=LO..HI:STEP, NAME=1,2,4, NAME=string, or NAME=in[COUNT] with in, out or inout";

/// How an error names a word of `option`.
std::string source_of_word(std::string_view option, const std::string& word, const WordPlaces& places) {
    const auto place = places.find(word);
    return place != places.end() ? text("{}: {}", place->second, word) : text("{} {}", option, word);
}

bool is_pointer(const Leaf& leaf) {
    return leaf.type->kind == Type::Kind::pointer;
}

std::string without_indices(std::string_view path) {
    std::string plain;
    for (bool is_inside = false; const char letter : path) {
        is_inside = is_inside || letter == '[';
        plain.append(is_inside ? 0 : 1, letter);
        is_inside = is_inside && letter != ']';
    }
    return plain;
}

/// What is left of `path` after `start`, if it begins with all of that member.
std::optional<std::string_view> after_member(std::string_view path, std::string_view start) {
    const bool matches = path.starts_with(start) &&
                         (path.size() == start.size() || path[start.size()] == '.' || path[start.size()] == '[');
    return matches ? std::optional(path.substr(start.size())) : std::nullopt;
}

/// All the expressions that describe a part.
std::vector<const Expression*> expressions_in(const PartDomain& part) {
    std::vector<const Expression*> all;
    for (const ValueSet& values : part.values) {
        for (const DependentRange& range : values.dependent) {
            all.insert(all.end(), {&range.low, &range.high});
        }
    }
    if (const auto& shape = part.buffer) {
        for (const auto* list : {&shape->sizes, &shape->margins, &shape->start}) {
            std::ranges::transform(*list, std::back_inserter(all), [](const Expression& each) { return &each; });
        }
    }
    return all;
}

class DomainMaker {
public:
    explicit DomainMaker(const Prototype& prototype) : prototype_(&prototype) {
        for (std::size_t index = 0; index < prototype.parameters.size(); ++index) {
            const Parameter& parameter = prototype.parameters[index];
            add_part(prototype.name_of_parameter(index), *parameter.type);
            try {
                if (!parameter.declared_buffer.empty()) {
                    describe_parameter(index, parameter.declared_buffer);
                    domain_.parts[index].source = "the declaration of " + prototype.name_of_parameter(index);
                }
            } catch (const BadText&) {
                domain_.parts[index].buffer.reset(); // Its bound is more than an Expression can say.
            }
        }
    }

    void describe(std::string_view name, std::string_view specification, const std::string& source) {
        const auto [parameter, path] = split_path(name);
        const auto index = find_parameter(*prototype_, parameter);
        source_ = source;
        if (name == "return") {
            parse_result(specification, *prototype_, domain_);
        } else if (index && specification.find('?') != std::string_view::npos && !specification.ends_with('\'')) {
            domain_.parts[*index].is_open = true;
            domain_.parts[*index].source = source;
        } else if (index && path.empty()) {
            describe_parameter(*index, specification);
            domain_.parts[*index].source = source;
            domain_.parts[*index].is_open = false;
        } else if (index && !domain_.parts[*index].is_open) {
            for (const auto& [part, leaf] : leaves_at(*index, path)) {
                describe_leaf(part, leaf, specification);
            }
        }
    }

    void make_secret(std::string_view name) {
        const auto [parameter, path] = split_path(name);
        const auto index = find_parameter(*prototype_, parameter);
        if (index && path.empty()) {
            PartDomain& part = domain_.parts[*index];
            if (part.values.size() == 1 && !part.values.front().symbols.empty()) {
                throw BadText("what a symbol holds cannot be secret; describe the argument as a buffer");
            }
            part.is_secret = true;
        } else if (index) {
            for (const auto& [part, leaf] : leaves_at(*index, path)) {
                const auto target = domain_.parts[part].values[leaf].target;
                if (!target) {
                    throw BadText("a member can be secret only if it points to a buffer");
                }
                domain_.parts[*target].is_secret = true;
            }
        }
    }

    Domain finish() {
        limit_strides();
        limit_counts();
        check_overlaps();
        order_parameters();
        return std::move(domain_);
    }

private:
    using LeafPlace = std::pair<std::size_t, std::size_t>; ///< A part, and one of its leaves.

    std::size_t add_part(std::string name, const Type& type) {
        const std::vector<Leaf> leaves = leaves_of(type);
        domain_.parts.push_back(
            {.name = std::move(name), .leaves = leaves, .values = std::vector<ValueSet>(leaves.size())});
        return domain_.parts.size() - 1;
    }

    /// Returns false unless the word is null or a list of symbols.
    static bool describe_pointer(ValueSet& values, const Type& pointer, std::string_view specification) {
        values = {.is_null = specification == "null"};
        for (const std::string& item : specification.starts_with('&') ? split_list(specification) : Words{}) {
            if (!item.starts_with('&')) {
                throw BadText("write & before each symbol");
            }
            values.symbols.push_back(parse_symbol(item, pointer));
        }
        if (pointer.element->function && !values.is_null && values.symbols.empty()) {
            throw BadText("a pointer to a function takes null, or &NAME for a function in the files");
        }
        return values.is_null || !values.symbols.empty();
    }

    void describe_buffer(PartDomain& part, const Type& pointer, std::string_view specification) const {
        const auto [shape, values] = cut_at(specification, "=");
        part.buffer = parse_shape(shape, pointer, *prototype_);
        part.leaves = leaves_of(*part.buffer->element);
        part.values.assign(part.leaves.size(), {});
        if (values) {
            describe_numbers(part, *values);
        }
        if (part.buffer->is_string && values && part.values.front().contains(0, part.leaves.front())) {
            throw BadText("a string's characters cannot be 0, and take a list or one range of constants");
        }
    }

    void describe_numbers(PartDomain& part, std::string_view values) const {
        for (std::size_t leaf = 0; leaf < part.leaves.size(); ++leaf) {
            if (!is_pointer(part.leaves[leaf])) {
                part.values[leaf] = parse_values(values, part.leaves[leaf], *prototype_);
            }
        }
    }

    void describe_parameter(std::size_t index, std::string_view specification) {
        const Parameter& parameter = prototype_->parameters[index];
        const Type& type = *parameter.type;
        PartDomain& part = domain_.parts[index];
        if (type.kind != Type::Kind::pointer) {
            if (names_buffer(specification)) {
                throw BadText(text("its type is {}, which is no pointer", type.name));
            }
            return describe_numbers(part, specification);
        }
        if (ValueSet values; describe_pointer(values, type, specification)) {
            part.buffer.reset();
            part.leaves = leaves_of(type);
            part.values = {values};
        } else if (!parameter.declared_buffer.empty() && !names_buffer(specification)) {
            // The declaration has the size, and the word adds to that.
            const bool is_modifier =
                std::ranges::any_of(std::array{"@", "margin(", "at(", "over(", "maybe_over(", "ulp(", "scratch"},
                                    [&](const char* start) { return specification.starts_with(start); });
            describe_buffer(part, type,
                            text("{}{}{}", parameter.declared_buffer, is_modifier ? " " : "=", specification));
        } else {
            describe_buffer(part, type, specification);
        }
    }

    static bool names_buffer(std::string_view specification) {
        const std::string_view kind = trimmed(specification.substr(0, specification.find_first_of("[@= ")));
        return kind == "in" || kind == "out" || kind == "inout" || kind == "string";
    }

    void describe_leaf(std::size_t part, std::size_t index, std::string_view specification) {
        const Leaf leaf = domain_.parts[part].leaves[index];
        ValueSet values;
        if (!is_pointer(leaf)) {
            values = parse_values(specification, leaf, *prototype_);
        } else if (!describe_pointer(values, *leaf.type, specification)) {
            PartDomain target{source_, paths_of_leaves(type_of_part(part))[index]};
            describe_buffer(target, *leaf.type, specification);
            if (target.buffer && target.buffer->overlap) {
                throw BadText("only a parameter's buffer can lie over another");
            }
            values.target = domain_.parts.size();
            domain_.parts.push_back(std::move(target));
        }
        domain_.parts[part].values[index] = std::move(values);
    }

    [[nodiscard]] const Type& type_of_part(std::size_t part) const {
        const auto& shape = domain_.parts[part].buffer;
        return shape ? *shape->element : *prototype_->parameters[part].type;
    }

    /// A path without an index stands for all the elements of an array, and one to a structure for all its members.
    void add_leaves_at(std::size_t index, std::string_view path, std::vector<LeafPlace>& found) const {
        const PartDomain& part = domain_.parts[index];
        if (!part.buffer && type_of_part(index).kind == Type::Kind::pointer) {
            throw BadText(text("say first how much lies behind {0}, as in {0}=inout[1]", part.name));
        }
        path.remove_prefix(part.buffer && path.starts_with("[]") ? 2 : 0);
        const Words paths = paths_of_leaves(type_of_part(index));
        for (std::size_t leaf = 0; leaf < paths.size(); ++leaf) {
            const std::string plain = without_indices(paths[leaf]);
            const auto exact_rest = after_member(path, paths[leaf]);
            const auto rest = exact_rest ? exact_rest : after_member(path, plain);
            if (after_member(paths[leaf], path) || after_member(plain, path)) {
                found.emplace_back(index, leaf);
            } else if (const auto target = part.values[leaf].target; rest && target) {
                add_leaves_at(*target, *rest, found);
            }
        }
    }

    [[nodiscard]] std::vector<LeafPlace> leaves_at(std::size_t parameter, std::string_view path) const {
        std::vector<LeafPlace> found;
        add_leaves_at(parameter, path, found);
        if (found.empty()) {
            throw BadText(text("{} has no member {}, or it lies behind a pointer that is not described",
                               domain_.parts[parameter].name, path));
        }
        return found;
    }

    /// Null if the operand lies behind a pointer that leads to no buffer.
    ValueSet* values_of(const Expression::Operand& operand) {
        PartDomain* part = &domain_.parts[operand.parameter];
        const auto at = [&](std::uint64_t bit_offset) -> ValueSet* {
            const auto leaf = std::ranges::find(part->leaves, bit_offset, &Leaf::bit_offset);
            return leaf != part->leaves.end() ? &part->values[static_cast<std::size_t>(leaf - part->leaves.begin())]
                                              : nullptr;
        };
        // A pointer parameter has the part of its buffer.
        for (const std::uint64_t offset :
             std::span(operand.pointers).subspan(part->buffer && !operand.pointers.empty() ? 1 : 0)) {
            const ValueSet* pointer = at(8 * offset);
            if (pointer == nullptr || !pointer->target) {
                return nullptr;
            }
            part = &domain_.parts[*pointer->target];
        }
        return operand.leaf.type->is_whole_number() ? at(operand.leaf.bit_offset) : nullptr;
    }

    /// A stride with no range goes from the widest of its rows to 64 elements more.
    void limit_strides() {
        std::map<std::size_t, std::string> widths;
        for (const PartDomain& part : domain_.parts) {
            const Words words = part.buffer ? part.buffer->size_words : Words{};
            const auto stride =
                words.size() == 3 ? find_parameter(*prototype_, replaced(words[2], "$", "")) : std::nullopt;
            if (stride && std::isdigit(static_cast<unsigned char>(words[2].front())) == 0 &&
                domain_.parts[*stride].values.front().is_everything()) {
                std::string& widest = widths[*stride];
                widest = widest.empty() ? words[0] : text("max({}, {})", widest, words[0]);
            }
        }
        for (const auto& [stride, width] : widths) {
            domain_.parts[stride].values.front().dependent = {
                {{width, *prototype_}, {text("({}) + 64", width), *prototype_}}};
        }
    }

    /// A number that sizes a buffer cannot be just any.
    void limit_counts() {
        const auto limit = [&](const Expression& count, Integer most) {
            for (const Expression::Operand& operand : count.operands()) {
                if (ValueSet* values = values_of(operand); values != nullptr && values->is_everything()) {
                    values->range = {0, std::min(most, limits_of(operand.leaf).second)};
                }
            }
        };
        for (const PartDomain& part : domain_.parts) {
            if (const auto& shape = part.buffer) {
                for (const Expression& size : shape->sizes) {
                    limit(size, size.multiplies_arguments() || shape->sizes.size() > 1 ? 32 : 300);
                }
            }
        }
        if (domain_.result_count) {
            limit(*domain_.result_count, 300);
        }
    }

    void check_overlaps() const {
        for (const PartDomain& part : domain_.parts) {
            if (!part.buffer || !part.buffer->overlap) {
                continue;
            }
            const PartDomain& other = domain_.parts[part.buffer->overlap->parameter];
            if (other.buffer ? other.buffer->overlap.has_value() : !other.source.empty() && !other.is_open) {
                throw Error(part.source, text("{} is no buffer, or lies over one itself", other.name),
                            "describe one buffer plainly, and let the others lie over that one");
            }
        }
    }

    void add_named_parameters(const PartDomain& part, std::set<std::size_t>& named) const {
        for (const Expression* expression : expressions_in(part)) {
            for (const Expression::Operand& operand : expression->operands()) {
                named.insert(operand.parameter);
            }
        }
        for (const ValueSet& values : part.values) {
            if (values.target) {
                add_named_parameters(domain_.parts[*values.target], named);
            }
        }
    }

    /// As far as their descriptions allow, numbers come first, then strings, and then the other buffers.
    void order_parameters() {
        std::vector<std::size_t> waiting;
        for (const int rank : {0, 1, 2}) {
            for (std::size_t index = 0; index < prototype_->parameters.size(); ++index) {
                if (const auto& shape = domain_.parts[index].buffer; (shape ? 2 - int{shape->is_string} : 0) == rank) {
                    waiting.push_back(index);
                }
            }
        }
        while (!waiting.empty()) {
            const auto ready = std::ranges::find_if(waiting, [&](std::size_t index) {
                std::set<std::size_t> named;
                add_named_parameters(domain_.parts[index], named);
                return std::ranges::none_of(waiting,
                                            [&](std::size_t other) { return other != index && named.contains(other); });
            });
            if (ready == waiting.end()) {
                const PartDomain& part = domain_.parts[waiting.front()];
                throw Error(part.source.empty() ? part.name : part.source,
                            "it depends on arguments that name each other", "give one of them a range of constants");
            }
            domain_.order.push_back(*ready);
            waiting.erase(ready);
        }
    }

    const Prototype* prototype_;
    Domain domain_;
    std::string source_; ///< Of the word that is being read.
};

void require_described_members(const Prototype& prototype, const Domain& domain, const PartDomain& part,
                               const Type& type, const std::string& name) {
    for (std::size_t leaf = 0; leaf < part.leaves.size(); ++leaf) {
        const ValueSet& values = part.values[leaf];
        if (!is_pointer(part.leaves[leaf]) || values.is_null || !values.symbols.empty()) {
            continue;
        }
        const std::string path = without_indices(paths_of_leaves(type)[leaf]);
        const std::string member = name + (path.empty() && part.buffer ? "[]" : path);
        if (!values.target) {
            throw Error(prototype.name, text("{} holds pointers, and nothing says what {} points to", name, member),
                        text("add --arg '{0}=inout[COUNT]', {0}=&SYMBOL or {0}=null", member));
        }
        const PartDomain& target = domain.parts[*values.target];
        require_described_members(prototype, domain, target, *element_of(*part.leaves[leaf].type), member);
    }
}

} // namespace

Domain parse_domain(const Prototype& prototype, const Words& specifications, const Words& secrets,
                    const WordPlaces& places) {
    DomainMaker maker(prototype);
    // A pointer is described before the members behind it.
    std::multimap<std::ptrdiff_t, std::string> by_depth;
    for (const std::string& word : specifications) {
        const std::string path = split_path(cut_at(word, "=").first).second;
        by_depth.emplace(std::ranges::count(path, '.') + std::ranges::count(path, '['), word);
    }
    std::string source;
    try {
        for (const auto& [depth, word] : by_depth) {
            const auto [name, specification] = cut_at(word, "=");
            maker.describe(name, specification.value_or(""), source = source_of_word("--arg", word, places));
        }
        for (const std::string& name : secrets) {
            source = source_of_word("--secret", name, places);
            maker.make_secret(name);
        }
    } catch (const BadText& bad) {
        throw Error(source, bad.what(), forms_advice);
    }
    return maker.finish();
}

void require_known_names(std::span<const Prototype> prototypes, const Words& specifications, const Words& secrets,
                         const WordPlaces& places) {
    const auto require = [&](std::string_view path, const std::string& source) {
        const std::string name = split_path(path).first;
        if (std::ranges::any_of(prototypes,
                                [&](const Prototype& each) { return find_parameter(each, name).has_value(); })) {
            return;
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
        throw Error(source, text("there is no parameter \"{}\"", name),
                    known.empty() ? "drop it: there are no parameters" : "use one of " + join(known, ", "));
    };
    for (const std::string& word : specifications) {
        const auto [name, specification] = cut_at(word, "=");
        if (!specification) {
            throw Error(source_of_word("--arg", word, places), "has no =", forms_advice);
        }
        if (name != "return") {
            require(name, source_of_word("--arg", word, places));
        }
    }
    for (const std::string& name : secrets) {
        require(name, source_of_word("--secret", name, places));
    }
}

void require_described_pointers(const Prototype& prototype, const Domain& domain) {
    for (std::size_t index = 0; index < prototype.parameters.size(); ++index) {
        const Parameter& parameter = prototype.parameters[index];
        const PartDomain& part = domain.parts[index];
        const std::string name = parameter.name.empty() ? std::to_string(index + 1) : parameter.name;
        if (part.is_open) {
            throw Error(part.source, "its ? has yet to be filled in",
                        "write a count of elements there, or a function's name after &");
        }
        const bool is_bare = parameter.type->kind == Type::Kind::pointer && part.source.empty();
        if (is_bare && parameter.type->element->function) {
            throw Error(prototype.name, text("{} points to a function, and nothing says to which", part.name),
                        text("write one in C, add its file, and add --arg '{}=&NAME'", name));
        }
        if (is_bare) {
            throw Error(prototype.name, text("{} is a pointer, and nothing says how much lies behind it", part.name),
                        text("add --arg '{0}={1}[COUNT]', where COUNT may name other arguments{2}", name,
                             parameter.type->element->is_const ? "in" : "inout",
                             parameter.type->element->is_character ? text(", or --arg {}=string", name) : ""));
        }
        require_described_members(prototype, domain, part, part.buffer ? *part.buffer->element : *parameter.type, name);
    }
}

} // namespace abide
