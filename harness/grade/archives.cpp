#include "harness/grade/archives.hpp"

#include "support/address.hpp"
#include "support/error.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <clocale>

namespace abide {
namespace {

/// libarchive takes and gives names in the locale's encoding.
class UnicodeLocale {
public:
    UnicodeLocale() { std::setlocale(LC_CTYPE, "C.UTF-8"); }
    UnicodeLocale(const UnicodeLocale&) = delete;
    UnicodeLocale& operator=(const UnicodeLocale&) = delete;
    ~UnicodeLocale() { std::setlocale(LC_CTYPE, "C"); }
};

[[noreturn]] void refuse(const Path& file, archive* reader) {
    const char* cause = archive_error_string(reader);
    throw Error(file.filename(), text("the archive cannot be read: {}", cause != nullptr ? cause : "it is damaged"),
                "pack it again as zip or tar, without a password");
}

ArchiveEntry::Kind kind_of_entry(archive_entry* entry) {
    if (archive_entry_filetype(entry) == AE_IFDIR) {
        return ArchiveEntry::Kind::folder;
    }
    return archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr
               ? ArchiveEntry::Kind::file
               : ArchiveEntry::Kind::other;
}

} // namespace

void for_each_in_archive(const Path& file, const std::function<void(const ArchiveEntry&)>& visit) {
    const MappedFile packed(file);
    const UnicodeLocale locale;
    const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
    for (const auto support :
         {archive_read_support_format_zip, archive_read_support_format_tar, archive_read_support_filter_gzip,
          archive_read_support_filter_bzip2, archive_read_support_filter_xz, archive_read_support_filter_zstd}) {
        support(reader.get());
    }
    const auto read = [&](std::uint64_t most) {
        std::string contents;
        std::array<char, 16 * kibibyte> piece{};
        la_ssize_t size = 0;
        while (contents.size() < most && (size = archive_read_data(reader.get(), piece.data(), piece.size())) > 0) {
            contents.append(piece.data(), static_cast<std::size_t>(size));
        }
        if (size < 0) {
            refuse(file, reader.get());
        }
        return contents.substr(0, most);
    };
    int status = archive_read_open_memory(reader.get(), packed.bytes().data(), packed.bytes().size());
    for (archive_entry* entry = nullptr; status >= ARCHIVE_WARN &&
                                         (status = archive_read_next_header(reader.get(), &entry)) >= ARCHIVE_WARN &&
                                         status != ARCHIVE_EOF;) {
        const char* name = archive_entry_pathname(entry);
        visit({replaced(name != nullptr ? name : "?", "\\", "/"), kind_of_entry(entry),
               static_cast<std::uint64_t>(archive_entry_size(entry)), read});
    }
    if (status != ARCHIVE_EOF) {
        refuse(file, reader.get());
    }
}

std::string make_zip(std::span<const ZipEntry> entries) {
    std::string zip;
    const UnicodeLocale locale;
    const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
    archive_write_set_format_zip(writer.get());
    archive_write_set_bytes_in_last_block(writer.get(), 1);
    archive_write_open(
        writer.get(), &zip, nullptr,
        [](archive*, void* to, const void* bytes, std::size_t size) {
            static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), size);
            return static_cast<la_ssize_t>(size);
        },
        nullptr);
    for (const auto& [path, contents, is_executable] : entries) {
        const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
        archive_entry_set_pathname(entry.get(), path.c_str());
        archive_entry_set_mode(entry.get(), AE_IFREG | (is_executable ? 0755U : 0644U));
        archive_entry_set_size(entry.get(), std::ssize(contents));
        if (archive_write_header(writer.get(), entry.get()) < ARCHIVE_WARN ||
            archive_write_data(writer.get(), contents.data(), contents.size()) < 0) {
            throw ToolFailure(path, "cannot be packed", "free some memory");
        }
    }
    archive_write_close(writer.get());
    return zip;
}

} // namespace abide
