// A C linker may merge the section that holds Go's table into another, and stripping removes its symbol. So it is found
// through the runtime's moduledata, which begins with a pointer to it and one to the names just after its header.
#pragma once

#include "loader/go_table.hpp"
#include "loader/image.hpp"

namespace abide {

/// `words` are those of a section that may hold moduledata, with its pointers filled in. Null if it does not.
std::unique_ptr<GoTable> find_go_table_in(std::span<const std::uint64_t> words, const ByteReader& file,
                                          const LoadPlan& plan);

} // namespace abide
