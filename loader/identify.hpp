#pragma once

#include "loader/byte_reader.hpp"
#include "loader/target.hpp"
#include "support/file.hpp"

#include <optional>

namespace abide {

/// Returns if the file is a little-endian 64-bit ELF file for AArch64. Otherwise throws an Error that says what it is.
void require_aarch64_elf(const ByteReader& file);

/// Linux for an ELF file and macOS for a Mach-O one, by the magic number alone.
std::optional<Target> target_of(const ByteReader& file);

/// Whether the file is an AArch64 executable or shared library, whatever its name.
bool is_linked_image(const Path& path);

} // namespace abide
