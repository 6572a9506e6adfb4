#pragma once

#include "loader/elf/elf_file.hpp"
#include "loader/object_code.hpp"
#include "loader/symbols.hpp"

namespace abide {

/// In order of address. Code of which the symbol table tells nothing is left out.
/// `unwind_starts` are the functions that have an unwind table, in order.
std::vector<ObjectCode> find_object_code(const ElfFile& elf, const SymbolTable& symbols,
                                         std::span<const Address> unwind_starts);

} // namespace abide
