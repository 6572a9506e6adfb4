// How to get from a function's registers to its caller's.
//
// __unwind_info has a word for each function, which covers the usual prologues: see Apple's
// <mach-o/compact_unwind_encoding.h>. For any other the word points into __eh_frame, to a DWARF program. Both are
// turned into one `UnwindRule` here. All addresses are the linker's.
#pragma once

#include "loader/macho/macho_file.hpp"

#include <map>

namespace abide::macho {

/// Registers have DWARF's numbers: 0-30 for x0-x30, 31 for sp, and 64-95 for the vector registers.
struct UnwindRule {
    Address function;
    Address personality_slot; ///< Holds a pointer to the language's routine, if it has one.
    Address language_data;
    /// The caller's sp is this register plus this offset.
    std::uint64_t base = 31;
    std::uint64_t offset = 0;
    std::map<std::uint64_t, std::uint64_t> saves;  ///< Where the caller's registers lie, counted from the caller's sp.
    std::map<std::uint64_t, std::uint64_t> copies; ///< Those that lie in another register instead.
    bool is_outermost = false;
};

/// For the instruction at `pc`. Nothing if the tables lack it, are damaged, or need a DWARF expression.
std::optional<UnwindRule> find_unwind_rule(const MachFile& file, Address pc);

} // namespace abide::macho
