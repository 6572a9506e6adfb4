#include "loader/object_summary.hpp"

#include "loader/archive.hpp"
#include "loader/identify.hpp"
#include "loader/macho/macho_file.hpp"

namespace abide {

std::vector<ObjectSummary> summarize_objects(const Path& path) {
    const MappedFile file(path);
    const ByteReader reader = macho::arm64_slice({file.bytes(), path});
    const auto summarize = [](const ByteReader& object) {
        return target_of(object) == Target::macos ? summarize_macho(object) : summarize_elf(object);
    };
    if (!is_archive(reader)) {
        return {summarize(reader)};
    }
    std::vector<ObjectSummary> members;
    for (const ArchiveMember& member : archive_members(reader)) {
        if (const ByteReader object(member.bytes, path); target_of(object)) {
            members.push_back(summarize(object));
        }
    }
    return members;
}

} // namespace abide
