#pragma once

#include "loader/byte_reader.hpp"

namespace abide {

/// Returns if the file is a little-endian 64-bit ELF file for AArch64. Otherwise throws an Error that says what it is.
void require_aarch64_elf(const ByteReader& file);

bool is_archive(const ByteReader& file);

} // namespace abide
