#include "loader/archive.hpp"

#include <ar.h>

#include <charconv>

namespace abide {

bool is_archive(const ByteReader& file) {
    return as_characters(file.bytes()).starts_with(ARMAG);
}

bool is_thin_archive(const ByteReader& file) {
    return as_characters(file.bytes()).starts_with("!<thin>\n");
}

std::vector<ArchiveMember> archive_members(const ByteReader& archive) {
    const auto number = [&](std::string_view digits) {
        std::uint64_t value = 0;
        if (std::from_chars(digits.begin(), digits.end(), value).ec != std::errc{}) {
            archive.fail("a member has no size");
        }
        return value;
    };
    std::vector<ArchiveMember> members;
    std::string_view long_names;
    for (std::uint64_t position = SARMAG; position < archive.bytes().size();) {
        const auto header = as_characters(archive.slice(FileOffset{position}, sizeof(ar_hdr), "a member's header"));
        const std::string_view name = trimmed(header.substr(0, sizeof(ar_hdr::ar_name)));
        const bool lies_outside = is_thin_archive(archive) && name != "/" && name != "//" && name != "/SYM64/";
        const std::uint64_t size =
            lies_outside ? 0 : number(header.substr(offsetof(ar_hdr, ar_size), sizeof(ar_hdr::ar_size)));
        ArchiveMember member{name, archive.slice(FileOffset{position + sizeof(ar_hdr)}, size, "a member")};
        // BSD puts a name of this length before the contents.
        if (constexpr std::string_view mark = "#1/"; member.name.starts_with(mark)) {
            const std::uint64_t length = std::min(number(member.name.substr(mark.size())), size);
            member = {string_at(member.bytes.first(length), 0), member.bytes.subspan(length)};
        } else if (member.name == "//") {
            long_names = as_characters(member.bytes);
            member.name = "/";
        } else if (member.name.starts_with('/') && member.name.find_first_of("0123456789") == 1) {
            // GNU gives the offset of a long name in that table.
            const std::string_view rest = long_names.substr(std::min(number(member.name.substr(1)), long_names.size()));
            member.name = rest.substr(0, rest.find("/\n"));
        } else if (member.name.ends_with('/')) {
            member.name.remove_suffix(1);
        }
        members.push_back(member);
        position += sizeof(ar_hdr) + size + size % 2;
    }
    return members;
}

} // namespace abide
