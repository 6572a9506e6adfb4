// The parts of making a CodeView that depend on the file's format.
#pragma once

#include "loader/view/object_linker.hpp"

namespace abide {

/// The view already has the image, its symbols and its one file.
void add_linked_elf(CodeView& view, const ByteReader& reader);
void add_linked_macho(CodeView& view, const ByteReader& reader);

/// Places the object's sections and defines its symbols. `bytes` is a copy, which the returned step relocates in place.
ObjectLinker::LastStep add_elf_object(ObjectLinker& linker, CodeFile& file, std::span<std::byte> bytes);
ObjectLinker::LastStep add_macho_object(ObjectLinker& linker, CodeFile& file, std::span<std::byte> bytes);

} // namespace abide
