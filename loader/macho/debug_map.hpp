#pragma once

// Apple's linker leaves DWARF in the objects, and lists in the symbol table where each of their functions went: the
// debug map. dsymutil later gathers it all into a .dSYM folder beside the image.

#include "loader/debug_info.hpp"
#include "loader/macho/macho_file.hpp"

namespace abide::macho {

/// The DWARF of the image at `path`: its dSYM's, and that of the objects that still exist unchanged. dsymutil drops
/// the lines of assembly, so only the objects have those.
std::vector<DwarfFile> find_dwarf(const MachFile& image, const Path& path);

/// The DWARF in the file itself.
DwarfFile dwarf_in(const MachFile& file);

} // namespace abide::macho
