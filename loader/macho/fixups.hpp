#pragma once

// The pointers in an image that dyld has to set. Older images describe them with four small programs of opcodes. Newer
// ones thread a chain through the pointers themselves: see Apple's <mach-o/fixup-chains.h>.

#include "loader/macho/macho_file.hpp"

namespace abide::macho {

/// A pointer into the image itself, which only needs the slide.
struct Rebase {
    Address place;
    Address target;
};

/// A pointer to a symbol.
struct Bind {
    // What `library` may be besides the number of a library, which counts from 1.
    static constexpr std::int64_t same_image = 0;
    static constexpr std::int64_t executable = -1;
    static constexpr std::int64_t any_image = -2;
    static constexpr std::int64_t weak_definition = -3; ///< The one that wins among all images.

    Address place;
    std::string_view symbol;
    std::int64_t library = same_image;
    std::uint64_t addend = 0;
    bool may_be_absent = false;
};

/// Each place is known to lie in a segment. Later binds of a place replace earlier ones.
struct Fixups {
    std::vector<Rebase> rebases;
    std::vector<Bind> binds;
};

Fixups read_fixups(const MachFile& file);

} // namespace abide::macho
