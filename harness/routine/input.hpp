#pragma once

// The values of one call, as the bytes that the guest will see.

#include "abi_checks/buffers.hpp"

namespace abide {

using Bytes = std::vector<std::byte>;
__extension__ using Integer = __int128;
/// Holds every floating-point type of AArch64 exactly.
__extension__ using Real = __float128;

enum class Direction : std::uint8_t { in, out, inout };

/// A place in an argument or in a buffer.
struct Site {
    bool is_inside_buffer = false;
    std::size_t holder = 0; ///< The argument, or the buffer.
    std::uint64_t offset = 0;

    friend bool operator==(const Site&, const Site&) = default;
};

/// Says that a buffer shares memory with another, which itself has no `Overlap`.
struct Overlap {
    std::size_t other = 0;
    std::int64_t distance = 0; ///< In bytes, from the other's pointer to this one's.

    friend bool operator==(const Overlap&, const Overlap&) = default;
};

/// What a pointer points to.
struct Buffer {
    std::string name;
    TypeRef element;
    /// Row after row, with the margins and without the gaps. Of an `out` buffer only the size counts: it starts as
    /// junk.
    Bytes bytes;
    Direction direction = Direction::inout;
    std::uint64_t alignment = 1; ///< Of the pointer.
    bool is_string = false;
    Site site; ///< Where the pointer is.

    std::size_t part = 0;     ///< Its description in the Domain, if it was drawn.
    std::optional<Rows> rows; ///< Absent for a plain array.
    std::optional<Overlap> overlap;
    std::optional<std::uint64_t> ulps; ///< By how many its floating-point numbers may differ from the reference's.
    bool is_secret = false;
    bool is_scratch = false; ///< What the call leaves in it is of no account.

    [[nodiscard]] std::uint64_t count() const { return bytes.size() / element->size; }
    [[nodiscard]] Rows layout() const { return rows.value_or(Rows{bytes.size()}); }
};

/// A pointer to a global or a function of the program's own. Each program has those at other addresses.
struct SymbolPointer {
    std::string name;
    std::int64_t index = 0; ///< In elements, from the symbol.
    TypeRef element;
    Site site;
};

/// How the result is compared with the reference's.
struct ResultRule {
    enum class Kind : std::uint8_t { by_value, by_sign, by_truth };

    Kind kind = Kind::by_value;
    std::optional<std::uint64_t> ulps;
    std::optional<std::uint64_t> size; ///< The bytes that a returned pointer points to.
};

struct Input {
    std::vector<Bytes> arguments;
    std::vector<Buffer> buffers; ///< Each comes after the one that holds its pointer.
    std::uint64_t seed = 0;      ///< Of the junk, and of where the buffers lie.
    std::vector<SymbolPointer> symbols;
    std::vector<std::size_t> secret_arguments;
    ResultRule result;

    // What the pointer at the site points to, if anything.
    [[nodiscard]] const Buffer* buffer_at(const Site& site) const;
    [[nodiscard]] const SymbolPointer* symbol_at(const Site& site) const;

    [[nodiscard]] std::size_t index_of(const Buffer& buffer) const {
        return static_cast<std::size_t>(&buffer - buffers.data());
    }
    /// From the site to the end of its holder.
    [[nodiscard]] std::span<std::byte> bytes_at(const Site& site);
    [[nodiscard]] std::span<const std::byte> bytes_at(const Site& site) const;
};

/// What a buffer behind this pointer holds: bytes, if it points to void.
TypeRef element_of(const Type& pointer);

/// How C reaches each of the type's leaves from a value of it: ".size", ".taps[2]", or nothing for a scalar.
std::vector<std::string> paths_of_leaves(const Type& type);

Bits read_leaf(std::span<const std::byte> value, const Leaf& leaf);
void write_leaf(std::span<std::byte> value, const Leaf& leaf, Bits bits);

Integer integer_of(Bits bits, const Leaf& leaf);
std::pair<Integer, Integer> limits_of(const Leaf& leaf);
Real real_of(Bits bits, const Type& type);
Bits bits_of(Real value, const Type& type);

} // namespace abide
