#pragma once

#include "support/file.hpp"

#include <functional>

namespace abide {

/// A file, a folder or a link in an archive or in a folder.
struct ArchiveEntry {
    enum class Kind : std::uint8_t { file, folder, other };

    std::string path; ///< With / between its parts. It may be anything, such as ../x.
    Kind kind = Kind::file;
    std::uint64_t size = 0; ///< As the archive claims it.
    /// Returns the contents, cut off after that many bytes. It works only during the visit.
    std::function<std::string(std::uint64_t)> read;
};

/// Reads zip or tar in memory. Throws an Error if the archive is damaged.
void for_each_in_archive(const Path& file, const std::function<void(const ArchiveEntry&)>& visit);

struct ZipEntry {
    std::string path;
    std::string contents;
    bool is_executable = false;
};

std::string make_zip(std::span<const ZipEntry> entries);

} // namespace abide
