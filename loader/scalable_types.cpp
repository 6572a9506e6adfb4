#include "loader/scalable_types.hpp"

#include "support/format.hpp"

#include <algorithm>
#include <map>

namespace abide {
namespace {

constexpr unsigned shortest_vector = 16;

/// By what stands between "sv" and "_t".
const std::map<std::string, TypeRef, std::less<>>& lane_types() {
    static const auto types = [] {
        std::map<std::string, TypeRef, std::less<>> all{{"bfloat16", bfloat_type("bfloat16_t")},
                                                        {"bool", scalar_type(Type::Kind::boolean, "bool", 1)}};
        for (const unsigned size : {1U, 2U, 4U, 8U}) {
            for (const std::string_view family : {"int", "uint", "float"}) {
                const bool is_real = family == "float";
                const std::string name = text("{}{}", family, 8 * size);
                if (!is_real || size > 1) {
                    all[name] = scalar_type(is_real ? Type::Kind::floating : Type::Kind::integer, name + "_t", size,
                                            family == "int");
                }
            }
        }
        return all;
    }();
    return types;
}

Type resized(Type type, unsigned bytes) {
    if (type.is_predicate()) {
        type.size = bytes / 8;
        type.members.clear();
        for (unsigned lane = 0; lane < bytes; ++lane) {
            type.members.push_back({text("lane{}", lane), lane_types().at("bool"), lane, 1});
        }
    } else if (type.kind == Type::Kind::vector) {
        type.size = bytes;
    } else {
        const std::uint64_t count = type.size / type.element->size;
        type.element = std::make_shared<Type>(resized(*type.element, bytes));
        type.size = count * type.element->size;
    }
    return type;
}

bool depends_on_vector_size(const Type& type) {
    return type.is_scalable || (type.kind == Type::Kind::pointer && depends_on_vector_size(*type.element));
}

TypeRef at_vector_size(const TypeRef& type, unsigned bytes) {
    if (!depends_on_vector_size(*type)) {
        return type;
    }
    Type changed = type->is_scalable ? resized(*type, bytes) : *type;
    if (!type->is_scalable) {
        changed.element = at_vector_size(type->element, bytes);
    }
    return std::make_shared<Type>(std::move(changed));
}

} // namespace

std::optional<Type> scalable_type_named(std::string_view name) {
    if (!name.starts_with("sv") || !name.ends_with("_t")) {
        return std::nullopt;
    }
    const std::string_view middle = name.substr(2, name.size() - 4);
    const bool is_tuple = middle.ends_with("x2") || middle.ends_with("x3") || middle.ends_with("x4");
    const auto lane = lane_types().find(middle.substr(0, middle.size() - (is_tuple ? 2 : 0)));
    if (lane == lane_types().end()) {
        return std::nullopt;
    }
    const bool is_predicate = lane->first == "bool";
    Type one = resized({.kind = is_predicate ? Type::Kind::structure : Type::Kind::vector,
                        .name = text("sv{}_t", lane->first),
                        .alignment = is_predicate ? 2U : shortest_vector,
                        .is_scalable = true,
                        .element = is_predicate ? nullptr : lane->second},
                       shortest_vector);
    if (!is_tuple) {
        return one;
    }
    return Type{.kind = Type::Kind::array,
                .name = std::string(name),
                .size = one.size * static_cast<unsigned>(middle.back() - '0'),
                .alignment = one.alignment,
                .is_scalable = true,
                .element = std::make_shared<Type>(one)};
}

std::optional<Type> built_in_scalable_type(std::string_view name) {
    constexpr std::string_view clangs_prefix = "__clang_";
    if (name.starts_with("__SV")) {
        std::string lower(name.substr(2));
        std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
        return scalable_type_named(lower);
    }
    return name.starts_with(clangs_prefix) ? scalable_type_named(name.substr(clangs_prefix.size())) : std::nullopt;
}

bool is_lane_of_predicate(const Leaf& leaf) {
    return leaf.bit_size == 1 && leaf.type == lane_types().at("bool").get();
}

bool mentions_scalable_type(std::string_view source) {
    for (std::size_t start = source.find("sv"); start != std::string_view::npos; start = source.find("sv", start + 1)) {
        constexpr std::size_t longest_name = 14;
        const std::string_view word = source.substr(start, longest_name);
        if (const std::size_t end = word.find("_t");
            end != std::string_view::npos && scalable_type_named(word.substr(0, end + 2))) {
            return true;
        }
    }
    return false;
}

bool has_scalable_types(const Prototype& prototype) {
    return depends_on_vector_size(*prototype.result) ||
           std::ranges::any_of(prototype.parameters,
                               [](const Parameter& parameter) { return depends_on_vector_size(*parameter.type); });
}

Prototype with_vector_size(Prototype prototype, unsigned bytes) {
    prototype.result = at_vector_size(prototype.result, bytes);
    for (Parameter& parameter : prototype.parameters) {
        parameter.type = at_vector_size(parameter.type, bytes);
    }
    return prototype;
}

} // namespace abide
