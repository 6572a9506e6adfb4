// The inputs that a routine may be given: what its declaration and the NAME=SPEC words of --arg say of each parameter.
//
// A domain has one part for each parameter, and then one for each pointer inside a structure that leads to a buffer.
// A part describes the leaves of its value, or, if it is a buffer, those of each element.
#pragma once

#include "harness/routine/expression.hpp"

#include <map>

namespace abide {

/// A range whose ends may name other arguments.
struct DependentRange {
    Expression low;
    Expression high;
    Integer step = 1;
};

/// The values that a leaf may take, as the bits of its type. Without any of these, all of the type's.
struct ValueSet {
    std::vector<Bits> listed;
    std::optional<std::pair<Bits, Bits>> range;
    Integer step = 1;
    std::vector<DependentRange> dependent; ///< Any of these. `contains` cannot judge them, and accepts everything.

    // For a pointer.
    std::optional<std::size_t> target; ///< The part that describes its buffer.
    std::vector<SymbolPointer> symbols;
    bool is_null = false;

    [[nodiscard]] bool is_everything() const { return listed.empty() && !range && dependent.empty(); }
    [[nodiscard]] bool contains(Bits bits, const Leaf& leaf) const;
};

/// over(NAME, DISTANCES) and maybe_over(...).
struct OverlapShape {
    std::size_t parameter = 0;
    std::vector<DependentRange> distances; ///< In elements.
    bool is_optional = false;
};

/// All its expressions count elements.
struct BufferShape {
    TypeRef element;
    Direction direction = Direction::in;
    /// The count; or the width, the height and the stride. Of a string, the most characters, or nothing.
    std::vector<Expression> sizes;
    bool is_string = false;
    std::uint64_t alignment = 1;
    std::vector<Expression> margins; ///< None; before and after; or left, right, above and below.
    std::vector<Expression> start;   ///< Where the pointer leads: none, a column, or a column and a row.
    std::optional<OverlapShape> overlap;
    std::optional<std::uint64_t> ulps;
    bool is_scratch = false;
    Words size_words; ///< `sizes` as they were written.

    [[nodiscard]] bool is_plain() const { return sizes.size() <= 1 && margins.empty() && start.empty(); }
};

struct PartDomain {
    std::string source; ///< Its word, as an error names it. Empty if it has none.
    std::string name;   ///< The parameter's, or the member's path within its element: ".data".
    std::optional<BufferShape> buffer;
    std::vector<Leaf> leaves;
    std::vector<ValueSet> values; ///< For each leaf.
    bool is_secret = false;
    bool is_open = false; ///< Its word holds a `?`, which the user has yet to fill in.
};

struct Domain {
    std::vector<PartDomain> parts;
    /// The parameters, each after those that its description names.
    std::vector<std::size_t> order;
    ResultRule result;
    std::optional<Expression> result_count;
    TypeRef result_element;
};

/// For the words that come from a file, "file:line".
using WordPlaces = std::map<std::string, std::string>;

/// Takes those of the NAME=SPEC words that name one of its parameters, or `return`. Throws an Error for a bad one.
/// `secrets` are names alone.
Domain parse_domain(const Prototype& prototype, const Words& specifications, const Words& secrets = {},
                    const WordPlaces& places = {});
/// Throws an Error for a word or a secret that names no parameter of any of them.
void require_known_names(std::span<const Prototype> prototypes, const Words& specifications, const Words& secrets = {},
                         const WordPlaces& places = {});
/// Throws an Error if nothing tells how much lies behind a pointer.
void require_described_pointers(const Prototype& prototype, const Domain& domain);

} // namespace abide
