// The records of .eh_frame (Linux Standard Base, 10.6), and the tables of landing pads that they point to. libdw reads
// the records too, but only from an ELF file, and it does not tell whether the return address is signed.
#include "loader/byte_stream.hpp"
#include "loader/unwind/unwind_table.hpp"

#include <dwarf.h>

#include <algorithm>
#include <map>

namespace abide {
namespace {

/// Reads a pointer in one of the DW_EH_PE encodings. `base` is the address of the stream's first byte.
Address next_pointer(ByteStream& stream, std::uint8_t encoding, Address base) {
    const Address place = base + stream.position();
    std::uint64_t value = 0;
    switch (encoding & 0xf) {
    case DW_EH_PE_uleb128:
    case DW_EH_PE_sleb128:
        value = stream.next_number((encoding & DW_EH_PE_signed) != 0);
        break;
    case DW_EH_PE_udata2:
        value = stream.next<std::uint16_t>();
        break;
    case DW_EH_PE_udata4:
        value = stream.next<std::uint32_t>();
        break;
    case DW_EH_PE_sdata2:
        value = static_cast<std::uint64_t>(stream.next<std::int16_t>());
        break;
    case DW_EH_PE_sdata4:
        value = static_cast<std::uint64_t>(stream.next<std::int32_t>());
        break;
    default:
        value = stream.next<std::uint64_t>();
    }
    return (encoding & 0x70) == DW_EH_PE_pcrel && value != 0 ? place + value : Address{value};
}

/// A "common information entry": what several functions share.
struct CommonEntry {
    UnwindEntry shared;
    bool has_extra_data = false;
    std::uint8_t pointer_encoding = DW_EH_PE_absptr;
    std::uint8_t pad_table_encoding = DW_EH_PE_omit;
};

CommonEntry read_common_entry(ByteStream& record, Address base) {
    CommonEntry common;
    const auto version = record.next<std::uint8_t>();
    const std::string_view letters = record.next_string();
    if (version >= 4) {
        record.next_bytes(2); // The sizes of an address and of a segment selector.
    }
    common.shared.code_factor = static_cast<std::uint32_t>(record.next_number());
    common.shared.data_factor = static_cast<std::int32_t>(record.next_number(true));
    common.shared.return_column =
        version == 1 ? record.next<std::uint8_t>() : static_cast<std::uint32_t>(record.next_number());
    common.has_extra_data = letters.starts_with('z');
    if (!common.has_extra_data) {
        return common;
    }
    const std::uint64_t size = record.next_number();
    const std::uint64_t start = record.position();
    for (const char letter : letters) {
        if (letter == 'R') {
            common.pointer_encoding = record.next<std::uint8_t>();
        } else if (letter == 'L') {
            common.pad_table_encoding = record.next<std::uint8_t>();
        } else if (letter == 'P') {
            const auto encoding = record.next<std::uint8_t>();
            common.shared.personality_slot = next_pointer(record, encoding, base);
        }
        common.shared.is_signal_frame |= letter == 'S';
    }
    record.seek(start).next_bytes(size);
    return common;
}

UnwindEntry read_function_entry(ByteStream& record, Address base, const CommonEntry& common) {
    UnwindEntry entry = common.shared;
    const Address start = next_pointer(record, common.pointer_encoding, base);
    entry.range = {start, start + next_pointer(record, common.pointer_encoding & 0xf, base).value};
    if (common.has_extra_data) {
        const std::uint64_t size = record.next_number();
        const std::uint64_t data = record.position();
        if (common.pad_table_encoding != DW_EH_PE_omit && size != 0) {
            entry.landing_pad_table = next_pointer(record, common.pad_table_encoding, base);
        }
        record.seek(data).next_bytes(size);
    }
    return entry;
}

} // namespace

std::vector<UnwindEntry> read_eh_frame(PlacedBytes section, const std::string& file) {
    constexpr std::string_view part = "the unwind table";
    std::vector<UnwindEntry> entries;
    std::map<std::uint64_t, CommonEntry> common_entries;
    for (ByteStream stream(section.bytes, file, part); !stream.at_end();) {
        const std::uint64_t offset = stream.position();
        const auto bytes = stream.next_bytes(stream.next<std::uint32_t>());
        if (bytes.empty()) {
            continue; // An end mark, which a linker may leave between two objects' records.
        }
        ByteStream record(bytes, file, part);
        const std::uint64_t body = offset + sizeof(std::uint32_t);
        if (const auto back = record.next<std::uint32_t>(); back == 0) {
            CommonEntry& common = common_entries[offset] = read_common_entry(record, section.address + body);
            common.shared.common_program = record.next_bytes(bytes.size() - record.position());
        } else if (const auto common = common_entries.find(body - back); common == common_entries.end()) {
            stream.fail("has an entry that belongs to no common entry");
        } else if (UnwindEntry entry = read_function_entry(record, section.address + body, common->second);
                   entry.range.start && entry.range.start < entry.range.end) {
            entry.program = bytes.subspan(record.position());
            entries.push_back(entry);
        }
    }
    return entries;
}

std::vector<LandingPadRange> read_landing_pads(const UnwindEntry& entry, PlacedBytes table, const std::string& file) {
    ByteStream stream(table.bytes, file, "a table of landing pads");
    const Address start = entry.range.start;
    const auto base_encoding = stream.next<std::uint8_t>();
    const Address base = base_encoding == DW_EH_PE_omit ? start : next_pointer(stream, base_encoding, table.address);
    if (const bool has_types = stream.next<std::uint8_t>() != DW_EH_PE_omit; has_types) {
        stream.next_number();
    }
    const auto encoding = stream.next<std::uint8_t>();
    std::vector<LandingPadRange> pads;
    for (ByteStream sites(stream.next_bytes(stream.next_number()), file, "a table of landing pads"); !sites.at_end();) {
        const Address first = start + next_pointer(sites, encoding, {}).value;
        const Address end = first + next_pointer(sites, encoding, {}).value;
        if (const Address pad = next_pointer(sites, encoding, {})) {
            pads.push_back({{first, end}, base + pad.value});
        }
        sites.next_number(); // The action.
    }
    return pads;
}

const UnwindEntry* unwind_entry_at(std::span<const UnwindEntry> entries, Address address) {
    const auto above =
        std::ranges::upper_bound(entries, address, {}, [](const UnwindEntry& entry) { return entry.range.start; });
    return above != entries.begin() && std::prev(above)->range.contains(address) ? &*std::prev(above) : nullptr;
}

} // namespace abide
