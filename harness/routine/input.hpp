#pragma once

// The values of one call, as the bytes that the guest will see.

#include "emulator/a64/dependencies/transfer.hpp"
#include "loader/types.hpp"

namespace abide {

using Bytes = std::vector<std::byte>;
__extension__ using Integer = __int128;
/// Holds every floating-point type of AArch64 exactly.
__extension__ using Real = __float128;

enum class Direction : std::uint8_t { in, out, inout };

/// What a pointer points to.
struct Buffer {
    std::string name;
    TypeRef element;
    Bytes bytes; ///< Of an `out` buffer only the size counts: it starts as junk.
    Direction direction = Direction::inout;
    std::uint64_t alignment = 1;
    bool is_string = false;

    // Where the pointer is.
    bool is_inside_buffer = false;
    std::size_t holder = 0; ///< The argument, or the other buffer.
    std::uint64_t offset = 0;

    [[nodiscard]] std::uint64_t count() const { return bytes.size() / element->size; }
};

struct Input {
    std::vector<Bytes> arguments;
    std::vector<Buffer> buffers;
    std::uint64_t seed = 0; ///< Of the junk, and of where the buffers lie.

    /// The one that the pointer at this place points to, if any.
    [[nodiscard]] const Buffer* buffer_at(bool is_inside_buffer, std::size_t holder, std::uint64_t offset) const;
};

/// What a buffer behind this pointer holds: bytes, if it points to void.
TypeRef element_of(const Type& pointer);

Bits read_leaf(std::span<const std::byte> value, const Leaf& leaf);
void write_leaf(std::span<std::byte> value, const Leaf& leaf, Bits bits);

Integer integer_of(Bits bits, const Leaf& leaf);
std::pair<Integer, Integer> limits_of(const Leaf& leaf);
Real real_of(Bits bits, const Type& type);
Bits bits_of(Real value, const Type& type);

} // namespace abide
