#pragma once

#include "loader/elf/elf_file.hpp"
#include "loader/go_module_data.hpp"

namespace abide {

/// Null unless Go's linker has made the image, or a part of it.
std::unique_ptr<GoTable> find_go_table(const ElfFile& elf, const LoadPlan& plan);

} // namespace abide
