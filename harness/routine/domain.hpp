#pragma once

// What --arg says of each parameter.

#include "harness/routine/expression.hpp"
#include "harness/toolchain.hpp"

namespace abide {

/// The values that a number may take, as the bits of its type. Without any of these, all of the type's.
struct ValueSet {
    std::vector<Bits> listed;
    std::optional<std::pair<Bits, Bits>> range;
    Integer step = 1;

    [[nodiscard]] bool is_everything() const { return listed.empty() && !range; }
    [[nodiscard]] bool contains(Bits bits, const Leaf& leaf) const;
};

struct BufferShape {
    TypeRef element;
    Direction direction = Direction::in;
    std::optional<Expression> count; ///< Of a string, the most characters.
    bool is_string = false;
    std::uint64_t alignment = 1;
};

struct ParameterDomain {
    std::string source; ///< The --arg, if there is one.
    std::optional<BufferShape> buffer;
    std::vector<Leaf> leaves;     ///< Of the value, or of one element of the buffer.
    std::vector<ValueSet> values; ///< For each leaf.
};

using Domain = std::vector<ParameterDomain>;

/// Takes those of the NAME=SPEC words that name one of its parameters. Throws an Error for a bad one.
Domain parse_domain(const Prototype& prototype, const Words& specifications);
/// Throws an Error for a word that names no parameter of any of them.
void require_known_names(std::span<const Prototype> prototypes, const Words& specifications);
/// Throws an Error if a pointer has no --arg: nothing else tells how much lies behind it.
void require_described_pointers(const Prototype& prototype, const Domain& domain);

} // namespace abide
