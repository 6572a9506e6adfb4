#pragma once

#include <cstdint>

namespace abide {

struct Module;

enum class Author : std::uint8_t { unknown, compiler, person };

/// What begins at an address.
enum class Entry : std::uint8_t {
    none,
    local,
    linkable,       ///< Global, weak or hidden.
    own_convention, ///< A helper that a compiler calls by rules of its own.
};

/// Where a piece of code comes from.
struct Origin {
    const Module* module = nullptr; ///< Null for generated code.
    std::uint64_t unit = 0;         ///< Tells the object files of a module apart. 0 if nothing does.
    Author author = Author::unknown;
    Entry entry = Entry::none;
    bool may_be_compiled = false; ///< It is taken for hand-written on evidence that a stripped object could give too.
    bool trusted = false;         ///< In one of the toolchain's runtime libraries, and those are not being checked.
    bool is_go = false;           ///< Go has its own convention: see go/.
    bool checks_instructions = false;
    bool tracks_values = false;
    bool is_global = false;      ///< It starts at a symbol that any object or image can call.
    bool is_variant_pcs = false; ///< It starts at a symbol that is marked `.variant_pcs`.
};

} // namespace abide
