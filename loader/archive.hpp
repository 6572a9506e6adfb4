#pragma once

#include "loader/byte_reader.hpp"

namespace abide {

struct ArchiveMember {
    std::string_view name;
    std::span<const std::byte> bytes;
};

bool is_archive(const ByteReader& file);
/// Such an archive, which Meson makes by default, holds only the paths of its members, from its own folder.
bool is_thin_archive(const ByteReader& file);
/// Of GNU's variant or BSD's, which Apple's tools write. The symbol index is a member too. The objects of a thin
/// archive have no bytes.
std::vector<ArchiveMember> archive_members(const ByteReader& archive);

} // namespace abide
