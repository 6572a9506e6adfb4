// A node of the trie holds the size of its export record, the record if there is one, and then its edges: for each, a
// piece of a name and the offset of the next node.

#include "loader/macho/exports.hpp"

#include "loader/macho/byte_stream.hpp"

namespace abide::macho {
namespace {

Export read_export(const MachFile& file, ByteStream& trie, std::string_view symbol) {
    constexpr std::uint64_t absolute = 0x2;
    constexpr std::uint64_t weak = 0x4;
    constexpr std::uint64_t passed_on = 0x8;
    const std::uint64_t flags = trie.next_number();
    const std::uint64_t value = trie.next_number();
    if ((flags & passed_on) != 0) {
        const std::string_view other_name = trie.next_string();
        return {.library = value, .symbol = other_name.empty() ? symbol : other_name};
    }
    const bool is_absolute = (flags & absolute) != 0;
    return {(is_absolute ? Address{} : file.base()) + value, is_absolute, (flags & weak) != 0};
}

} // namespace

std::optional<Export> find_export(const MachFile& file, std::string_view symbol) {
    ByteStream trie = stream_of(file, file.find<Extent>(Command::exports_trie).value_or(file.dyld_info().exports),
                                "the table of exports");
    for (std::string_view rest = symbol; !trie.at_end();) {
        const std::uint64_t record_size = trie.next_number();
        if (rest.empty()) {
            return record_size != 0 ? std::optional(read_export(file, trie, symbol)) : std::nullopt;
        }
        std::optional<std::uint64_t> child;
        for (auto edges = trie.seek(trie.position() + record_size).next<std::uint8_t>(); edges > 0 && !child; --edges) {
            const std::string_view piece = trie.next_string();
            if (const std::uint64_t offset = trie.next_number(); !piece.empty() && rest.starts_with(piece)) {
                rest.remove_prefix(piece.size());
                child = offset;
            }
        }
        if (!child) {
            break;
        }
        trie.seek(*child);
    }
    return std::nullopt;
}

} // namespace abide::macho
