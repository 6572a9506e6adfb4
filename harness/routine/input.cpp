#include "harness/routine/input.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace abide {

const Buffer* Input::buffer_at(bool is_inside_buffer, std::size_t holder, std::uint64_t offset) const {
    const auto found = std::ranges::find_if(buffers, [&](const Buffer& buffer) {
        return buffer.is_inside_buffer == is_inside_buffer && buffer.holder == holder && buffer.offset == offset;
    });
    return found != buffers.end() ? &*found : nullptr;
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
