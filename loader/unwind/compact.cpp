// Apple's compact unwind encoding: see <mach-o/compact_unwind_encoding.h>. One word gives the kind of a function's
// frame, and the pairs of registers that it saves. An object lists a word for each function. The linker packs them into
// pages, in which neighbours with the same word share an entry.
#include "loader/byte_stream.hpp"
#include "loader/unwind/unwind_table.hpp"

#include <map>

namespace abide {
namespace {

enum class FrameKind : std::uint8_t { without_record = 2, dwarf = 3, with_record = 4 };

FrameKind frame_kind(std::uint32_t encoding) {
    return static_cast<FrameKind>(encoding >> 24 & 0xf);
}

bool describes_frame(std::uint32_t encoding) {
    return frame_kind(encoding) == FrameKind::without_record || frame_kind(encoding) == FrameKind::with_record;
}

struct UnwindInfoHeader {
    std::uint32_t version;
    std::uint32_t common_encodings;
    std::uint32_t common_count;
    std::uint32_t personalities;
    std::uint32_t personality_count;
    std::uint32_t index;
    std::uint32_t index_count; ///< The last entry only marks the end.
};

struct PageIndexEntry {
    std::uint32_t function;
    std::uint32_t page;
    std::uint32_t pad_tables;
};

struct PageHeader {
    static constexpr std::uint32_t compressed = 3;

    std::uint32_t kind;
    std::uint16_t entries;
    std::uint16_t count;
    std::uint16_t encodings; ///< Only in a compressed page.
};

/// For the offset of each function, a word.
using ByFunction = std::map<std::uint32_t, std::uint32_t>;

void read_page(ByteStream stream, const UnwindInfoHeader& header, const PageIndexEntry& index, ByFunction& encodings) {
    const auto word_at = [&](std::uint64_t table, std::uint64_t number) {
        return stream.seek(table + 4 * number).next<std::uint32_t>();
    };
    const std::uint64_t start = index.page;
    const auto page = stream.seek(start).next<PageHeader>();
    for (std::uint64_t number = 0; number < page.count; ++number) {
        if (page.kind != PageHeader::compressed) {
            encodings[word_at(start + page.entries, 2 * number)] = word_at(start + page.entries, 2 * number + 1);
            continue;
        }
        const std::uint32_t entry = word_at(start + page.entries, number);
        const std::uint32_t choice = entry >> 24;
        encodings[index.function + (entry & 0xff'ffff)] =
            choice < header.common_count ? word_at(header.common_encodings, choice)
                                         : word_at(start + page.encodings, choice - header.common_count);
    }
}

} // namespace

std::vector<UnwindEntry> read_unwind_info(std::span<const std::byte> section, Address base, const std::string& file) {
    ByteStream stream(section, file, "the unwind table");
    const auto header = stream.next<UnwindInfoHeader>();
    const auto index_entry = [&](std::uint64_t number) {
        return stream.seek(header.index + number * sizeof(PageIndexEntry)).next<PageIndexEntry>();
    };
    if (header.index_count == 0) {
        return {};
    }
    const PageIndexEntry last = index_entry(header.index_count - 1);
    ByFunction encodings{{last.function, 0}};
    for (std::uint32_t number = 0, previous = 0; number + 1 < header.index_count; ++number) {
        const PageIndexEntry index = index_entry(number);
        if (index.page <= std::exchange(previous, index.page)) {
            stream.fail("has its pages out of order");
        }
        read_page(stream, header, index, encodings);
    }
    ByFunction pad_tables;
    for (stream.seek(index_entry(0).pad_tables); stream.position() < last.pad_tables;) {
        const auto [function, table] = stream.next<std::array<std::uint32_t, 2>>();
        pad_tables[function] = table;
    }
    const auto personality_slot = [&](std::uint32_t encoding) {
        const std::uint64_t number = encoding >> 28 & 3;
        return number != 0 ? base + stream.seek(header.personalities + 4 * (number - 1)).next<std::uint32_t>()
                           : Address{};
    };
    std::vector<UnwindEntry> entries;
    for (auto each = encodings.begin(); std::next(each) != encodings.end(); ++each) {
        if (const auto [function, encoding] = *each; describes_frame(encoding)) {
            entries.push_back(
                {.range = {base + function, base + std::next(each)->first},
                 .landing_pad_table = pad_tables.contains(function) ? base + pad_tables[function] : Address{},
                 .personality_slot = personality_slot(encoding),
                 .compact_encoding = encoding});
        }
    }
    return entries;
}

std::vector<UnwindEntry> read_compact_unwind(std::span<const std::byte> section, const std::string& file) {
    struct Record {
        Address start;
        std::uint32_t size;
        std::uint32_t encoding;
        Address personality;
        Address pad_table;
    };
    std::vector<UnwindEntry> entries;
    for (ByteStream stream(section, file, "the unwind table"); !stream.at_end();) {
        if (const auto record = stream.next<Record>(); describes_frame(record.encoding)) {
            entries.push_back({.range = {record.start, record.start + record.size},
                               .landing_pad_table = record.pad_table,
                               .compact_encoding = record.encoding});
        }
    }
    return entries;
}

UnwindRow compact_row(const UnwindEntry& entry) {
    const std::uint32_t encoding = entry.compact_encoding;
    UnwindRow row{.start = entry.range.start, .cfa_offset = std::int64_t{encoding >> 12 & 0xfff} * 16};
    std::int32_t offset = 0;
    const auto push = [&](UnwindRow::Place& first, UnwindRow::Place& second) {
        first = {UnwindRow::Place::Kind::on_stack, offset -= 8};
        second = {UnwindRow::Place::Kind::on_stack, offset -= 8};
    };
    if (frame_kind(encoding) == FrameKind::with_record) {
        row.cfa_register = UnwindRow::frame_pointer;
        row.cfa_offset = 16;
        push(row.general[UnwindRow::link], row.general[UnwindRow::frame_pointer]);
    }
    for (std::size_t pair = 0; pair < 5; ++pair) {
        if ((encoding >> pair & 1) != 0) {
            push(row.general.at(19 + 2 * pair), row.general.at(20 + 2 * pair));
        }
    }
    for (std::size_t pair = 0; pair < 4; ++pair) {
        if ((encoding >> (8 + pair) & 1) != 0) {
            push(row.vectors.at(8 + 2 * pair), row.vectors.at(9 + 2 * pair));
        }
    }
    return row;
}

} // namespace abide
