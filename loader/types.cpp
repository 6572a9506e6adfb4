#include "loader/types.hpp"

#include "support/format.hpp"

#include <algorithm>

namespace abide {
namespace {

void add_leaves(const Type& type, std::uint64_t bit_offset, unsigned bit_size, std::vector<Leaf>& leaves) {
    if (type.is_scalar()) {
        leaves.push_back({&type, bit_offset, bit_size != 0 ? bit_size : static_cast<unsigned>(8 * type.size)});
    } else if (type.element && type.element->size != 0) {
        for (std::uint64_t offset = 0; offset + type.element->size <= type.size; offset += type.element->size) {
            add_leaves(*type.element, bit_offset + 8 * offset, 0, leaves);
        }
    }
    for (const Member& member : type.members) {
        add_leaves(*member.type, bit_offset + member.bit_offset, member.bit_size, leaves);
        if (type.kind == Type::Kind::overlay) {
            break;
        }
    }
}

} // namespace

std::vector<Leaf> leaves_of(const Type& type) {
    std::vector<Leaf> leaves;
    add_leaves(type, 0, 0, leaves);
    return leaves;
}

TypeRef scalar_type(Type::Kind kind, std::string name, std::uint64_t size, bool is_signed) {
    const bool is_character = name == "char";
    return std::make_shared<Type>(
        Type{kind, std::move(name), size, std::max<std::uint64_t>(size, 1), 1, is_signed, is_character});
}

TypeRef bfloat_type(std::string name) {
    return std::make_shared<Type>(
        Type{.kind = Type::Kind::floating, .name = std::move(name), .size = 2, .alignment = 2, .is_bfloat = true});
}

TypeRef pointer_to(TypeRef element) {
    constexpr std::uint64_t size = 8;
    std::string name = element->name + (element->name.ends_with('*') ? "*" : " *");
    return std::make_shared<Type>(Type{.kind = Type::Kind::pointer,
                                       .name = std::move(name),
                                       .size = size,
                                       .alignment = size,
                                       .element = std::move(element)});
}

std::string Prototype::name_of_parameter(std::size_t index) const {
    return parameters[index].name.empty() ? text("argument {}", index + 1) : parameters[index].name;
}

bool Prototype::is_complete() const {
    return result->kind != Type::Kind::opaque && std::ranges::none_of(parameters, [](const Parameter& parameter) {
               return parameter.type->kind == Type::Kind::opaque || parameter.type->kind == Type::Kind::nothing;
           });
}

} // namespace abide
