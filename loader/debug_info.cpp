// DWARF through elfutils' libdw.
#include "loader/debug_info.hpp"

#include "loader/dwarf_entry.hpp"

#include <algorithm>
#include <charconv>

namespace abide {
namespace {

void add_ranges(Dwarf_Die& unit, std::uint64_t id, const DwarfFile& file, std::vector<UnitRange>& units) {
    const bool assembly = DwarfEntry(unit).number(DW_AT_language) == DW_LANG_Mips_Assembler; // Every assembler says so.
    for (const auto& [linked, in_object] : file.placements) {
        if (linked.start >= linked.end || dwarf_haspc(&unit, in_object.value) <= 0) {
            continue;
        }
        // In assembly each label has a placement of its own, a loop's too.
        if (assembly && !units.empty() && units.back().unit == id && units.back().range.end >= linked.start &&
            units.back().moved_by == linked.start - in_object) {
            units.back().range.end = std::max(units.back().range.end, linked.end);
        } else {
            units.push_back({linked, id, assembly, linked.start - in_object});
        }
    }
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t next = 0;
         file.placements.empty() && (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;) {
        // The linker leaves the code that it discarded at address 0.
        if (start != 0 && start < end) {
            units.push_back({{{start}, {end}}, id, assembly});
        }
    }
}

/// Clang's preprocessor writes the bytes of an accent as \303\251, and its assembler takes that for the name.
std::string unescaped(std::string_view name) {
    std::string plain;
    while (!name.empty()) {
        unsigned byte = 0;
        const bool is_escape = name.size() >= 4 && name.starts_with('\\') &&
                               std::from_chars(&name[1], &name[1] + 3, byte, 8).ptr == &name[1] + 3;
        plain += is_escape ? static_cast<char>(byte) : name.front();
        name.remove_prefix(is_escape ? 4 : 1);
    }
    return plain;
}

} // namespace

DebugInfo::DebugInfo(std::vector<DwarfFile> files) : files_(std::move(files)) {
    elf_version(EV_CURRENT);
    for (const DwarfFile& file : files_) {
        add_units(file);
    }
    std::ranges::sort(units_, {}, [](const UnitRange& piece) { return std::pair(piece.range.start, piece.unit); });
    // Where two files describe the same code, the piece that starts first stays.
    const auto repeats = std::ranges::unique(
        units_, [](const UnitRange& kept, const UnitRange& next) { return next.range.end <= kept.range.end; });
    units_.erase(repeats.begin(), repeats.end());
}

DebugInfo::~DebugInfo() {
    for (const auto& [elf, dwarf] : handles_) {
        dwarf_end(dwarf);
        elf_end(elf);
    }
}

void DebugInfo::add_units(const DwarfFile& file) {
    const std::span<const std::byte> bytes = file.copy.empty() ? file.elf : file.copy;
    // libelf rewrites the headers of compressed sections in place, which a MappedFile allows.
    Elf* elf = elf_memory(const_cast<char*>(reinterpret_cast<const char*>(bytes.data())), bytes.size());
    Dwarf* dwarf = elf != nullptr ? dwarf_begin_elf(elf, DWARF_C_READ, nullptr) : nullptr;
    handles_.emplace_back(elf, dwarf);
    Dwarf_Die unit;
    std::size_t header_size = 0;
    const std::byte* first = nullptr;
    const std::byte* last = nullptr;
    for (Dwarf_Off offset = 0, next = 0;
         dwarf_nextcu(dwarf, offset, &next, &header_size, nullptr, nullptr, nullptr) == 0; offset = next) {
        if (dwarf_offdie(dwarf, offset + header_size, &unit) != nullptr) {
            roots_.push_back({dwarf, offset + header_size});
            first = first != nullptr ? first : static_cast<const std::byte*>(unit.addr);
            last = static_cast<const std::byte*>(unit.addr);
            add_ranges(unit, roots_.size(), file, units_);
            if (const DwarfEntry root(unit); root.number(DW_AT_language) == DW_LANG_Mips_Assembler &&
                                             !root.has(DW_AT_low_pc) && !root.has(DW_AT_ranges)) {
                std::ranges::transform(root.children(), std::back_inserter(stray_labels_),
                                       [](const DwarfEntry& label) { return label.string(DW_AT_name); });
            }
        }
    }
    if (file.mapping != nullptr) {
        mapped_entries_.emplace_back(file.mapping, std::span(first, last));
    }
}

/// For after a pass over a unit or over all of them. Most entries are never read again, and in a large program they
/// would be a good part of abide's memory.
void DebugInfo::release_entries() const {
    for (const auto& [mapping, entries] : mapped_entries_) {
        mapping->release(entries);
    }
}

const UnitRange* DebugInfo::unit_at(Address address) const {
    const auto after =
        std::ranges::upper_bound(units_, address, {}, [](const UnitRange& unit) { return unit.range.start; });
    return after != units_.begin() && std::prev(after)->range.contains(address) ? &*std::prev(after) : nullptr;
}

std::optional<SourceLine> DebugInfo::line_at(Address address) const {
    const UnitRange* piece = unit_at(address);
    Dwarf_Die unit;
    if (piece == nullptr || dwarf_offdie(unit_of(*piece).dwarf, unit_of(*piece).offset, &unit) == nullptr) {
        return std::nullopt;
    }
    Dwarf_Line* row = dwarf_getsrc_die(&unit, (address - piece->moved_by).value);
    const char* file = dwarf_linesrc(row, nullptr, nullptr);
    int line = 0;
    if (file == nullptr || dwarf_lineno(row, &line) != 0 || line <= 0) {
        return std::nullopt;
    }
    Dwarf_Attribute attribute;
    const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
    return SourceLine{Path(folder != nullptr ? folder : "") / unescaped(file), static_cast<std::uint32_t>(line)};
}

std::optional<DwarfEntry> DebugInfo::function_at(Address entry) const {
    const auto note = [](Dwarf_Die* function, void* found) -> int {
        Dwarf_Addr base = 0;
        AddressRange range;
        for (std::ptrdiff_t next = 0;
             (next = dwarf_ranges(function, next, &base, &range.start.value, &range.end.value)) > 0;) {
            static_cast<std::vector<FunctionRange>*>(found)->push_back({range, dwarf_dieoffset(function)});
        }
        return DWARF_CB_OK;
    };
    const UnitRange* piece = unit_at(entry);
    if (piece == nullptr) {
        return std::nullopt;
    }
    const Unit& unit = unit_of(*piece);
    const auto [functions, is_new] = function_ranges_.try_emplace(&unit);
    if (const auto root = is_new ? DwarfEntry::at(unit.dwarf, unit.offset) : std::nullopt) {
        dwarf_getfuncs(root->die(), note, &functions->second, 0);
        release_entries();
    }
    const auto found = std::ranges::find_if(
        functions->second, [&](const FunctionRange& each) { return each.range.contains(entry - piece->moved_by); });
    return found != functions->second.end() ? DwarfEntry::at(unit.dwarf, found->offset) : std::nullopt;
}

bool DebugInfo::has_own_convention(Address entry) const {
    const auto function = function_at(entry);
    return function && function->number(DW_AT_calling_convention) >= DW_CC_lo_user;
}

} // namespace abide
