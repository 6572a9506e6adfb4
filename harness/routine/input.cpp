#include "harness/routine/input.hpp"

#include "support/format.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace abide {

const Buffer* Input::buffer_at(const Site& site) const {
    const auto found = std::ranges::find(buffers, site, &Buffer::site);
    return found != buffers.end() ? &*found : nullptr;
}

const SymbolPointer* Input::symbol_at(const Site& site) const {
    const auto found = std::ranges::find(symbols, site, &SymbolPointer::site);
    return found != symbols.end() ? &*found : nullptr;
}

std::span<std::byte> Input::bytes_at(const Site& site) {
    return std::span(site.is_inside_buffer ? buffers[site.holder].bytes : arguments[site.holder]).subspan(site.offset);
}

std::span<const std::byte> Input::bytes_at(const Site& site) const {
    return std::span(site.is_inside_buffer ? buffers[site.holder].bytes : arguments[site.holder]).subspan(site.offset);
}

std::vector<std::string> paths_of_leaves(const Type& type) {
    if (type.is_scalar()) {
        return {""};
    }
    std::vector<std::string> paths;
    const auto add = [&](const std::string& start, const Type& part) {
        for (const std::string& rest : paths_of_leaves(part)) {
            paths.push_back(start + rest);
        }
    };
    if (type.element && type.element->size != 0) {
        for (std::uint64_t index = 0; index < type.size / type.element->size; ++index) {
            add(text("[{}]", index), *type.element);
        }
    }
    for (const Member& member : type.members) {
        add(member.name.empty() ? "" : "." + member.name, *member.type);
        if (type.kind == Type::Kind::overlay) {
            break;
        }
    }
    return paths;
}

TypeRef element_of(const Type& pointer) {
    if (pointer.element->size != 0) {
        return pointer.element;
    }
    Type byte = *scalar_type(Type::Kind::integer, "unsigned char", 1);
    byte.is_const = pointer.element->is_const;
    return std::make_shared<Type>(byte);
}

Bits read_leaf(std::span<const std::byte> value, const Leaf& leaf) {
    const unsigned shift = leaf.bit_offset % 8;
    Bits bits = 0;
    std::memcpy(&bits, &value[leaf.bit_offset / 8], std::min((shift + leaf.bit_size + 7) / 8, 16U));
    return bits >> shift & low_bits(leaf.bit_size);
}

void write_leaf(std::span<std::byte> value, const Leaf& leaf, Bits bits) {
    const unsigned shift = leaf.bit_offset % 8;
    const std::size_t size = std::min((shift + leaf.bit_size + 7) / 8, 16U);
    const Bits mask = low_bits(leaf.bit_size) << shift;
    Bits whole = 0;
    std::memcpy(&whole, &value[leaf.bit_offset / 8], size);
    whole = (whole & ~mask) | (bits << shift & mask);
    std::memcpy(&value[leaf.bit_offset / 8], &whole, size);
}

Integer integer_of(Bits bits, const Leaf& leaf) {
    const unsigned unused = 128 - leaf.bit_size;
    return leaf.type->is_signed ? static_cast<Integer>(bits << unused) >> unused : static_cast<Integer>(bits);
}

/// An unsigned __int128 is taken for a signed one.
std::pair<Integer, Integer> limits_of(const Leaf& leaf) {
    if (leaf.type->kind == Type::Kind::boolean) {
        return {0, 1};
    }
    const bool is_signed = leaf.type->is_signed || leaf.bit_size == 128;
    const auto highest = static_cast<Integer>(low_bits(leaf.bit_size - (is_signed ? 1 : 0)));
    return {is_signed ? -highest - 1 : 0, highest};
}

__extension__ using Half = _Float16;

Real real_of(Bits bits, const Type& type) {
    if (type.is_bfloat) {
        return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16);
    }
    switch (type.size) {
    case 2:
        return static_cast<float>(std::bit_cast<Half>(static_cast<std::uint16_t>(bits)));
    case 4:
        return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case 8:
        return std::bit_cast<double>(static_cast<std::uint64_t>(bits));
    default:
        return std::bit_cast<Real>(bits);
    }
}

Bits bits_of(Real value, const Type& type) {
    if (type.is_bfloat) {
        // To the nearest. A float that lies halfway may itself have been rounded, and the value then decides.
        const auto single = static_cast<float>(value);
        const auto bits = std::bit_cast<std::uint32_t>(single);
        const bool breaks_tie_up = single == value ? (bits >> 16 & 1) != 0 : (value > single) == (single > 0);
        return __builtin_isnan(single) != 0 ? bits >> 16 : (bits + 0x7fff + (breaks_tie_up ? 1 : 0)) >> 16;
    }
    switch (type.size) {
    case 2:
        return std::bit_cast<std::uint16_t>(static_cast<Half>(static_cast<double>(value)));
    case 4:
        return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case 8:
        return std::bit_cast<std::uint64_t>(static_cast<double>(value));
    default:
        return std::bit_cast<Bits>(value);
    }
}

} // namespace abide
