// DWARF through elfutils' libdw.
#include "loader/debug_info.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>

namespace abide {
namespace {

Dwarf_Word number(Dwarf_Die& die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    return dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &value) == 0 ? value : 0;
}

void add_ranges(Dwarf_Die& unit, std::vector<UnitRange>& units) {
    const bool assembly = number(unit, DW_AT_language) == DW_LANG_Mips_Assembler; // Every assembler says so.
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;) {
        // The linker leaves the code that it discarded at address 0.
        if (start != 0 && start < end) {
            units.push_back({{{start}, {end}}, dwarf_dieoffset(&unit), assembly});
        }
    }
}

} // namespace

DebugInfo::DebugInfo(std::span<const std::byte> elf_file) {
    elf_version(EV_CURRENT);
    // libelf rewrites the headers of compressed sections in place, which a MappedFile allows.
    elf_ = elf_memory(const_cast<char*>(reinterpret_cast<const char*>(elf_file.data())), elf_file.size());
    dwarf_ = elf_ != nullptr ? dwarf_begin_elf(elf_, DWARF_C_READ, nullptr) : nullptr;
    Dwarf_Die unit;
    std::size_t header_size = 0;
    for (Dwarf_Off offset = 0, next = 0;
         dwarf_nextcu(dwarf_, offset, &next, &header_size, nullptr, nullptr, nullptr) == 0; offset = next) {
        if (dwarf_offdie(dwarf_, offset + header_size, &unit) != nullptr) {
            add_ranges(unit, units_);
        }
    }
    std::ranges::sort(units_, {}, [](const UnitRange& piece) { return piece.range.start; });
}

DebugInfo::~DebugInfo() {
    dwarf_end(dwarf_);
    elf_end(elf_);
}

const UnitRange* DebugInfo::unit_at(Address address) const {
    const auto after =
        std::ranges::upper_bound(units_, address, {}, [](const UnitRange& unit) { return unit.range.start; });
    return after != units_.begin() && std::prev(after)->range.contains(address) ? &*std::prev(after) : nullptr;
}

std::optional<SourceLine> DebugInfo::line_at(Address address) const {
    const UnitRange* piece = unit_at(address);
    Dwarf_Die unit;
    if (piece == nullptr || dwarf_offdie(dwarf_, piece->unit, &unit) == nullptr) {
        return std::nullopt;
    }
    Dwarf_Line* row = dwarf_getsrc_die(&unit, address.value);
    const char* file = dwarf_linesrc(row, nullptr, nullptr);
    int line = 0;
    if (file == nullptr || dwarf_lineno(row, &line) != 0 || line <= 0) {
        return std::nullopt;
    }
    Dwarf_Attribute attribute;
    const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
    return SourceLine{Path(folder != nullptr ? folder : "") / file, static_cast<std::uint32_t>(line)};
}

bool DebugInfo::has_own_convention(Address entry) const {
    struct Search {
        Address entry;
        bool found = false;
    } search{entry};
    const auto visit = [](Dwarf_Die* function, void* context) -> int {
        Search& wanted = *static_cast<Search*>(context);
        if (dwarf_haspc(function, wanted.entry.value) <= 0) {
            return DWARF_CB_OK;
        }
        wanted.found = number(*function, DW_AT_calling_convention) >= DW_CC_lo_user;
        return DWARF_CB_ABORT;
    };
    const UnitRange* piece = unit_at(entry);
    if (Dwarf_Die unit; piece != nullptr && dwarf_offdie(dwarf_, piece->unit, &unit) != nullptr) {
        dwarf_getfuncs(&unit, visit, &search, 0);
    }
    return search.found;
}

} // namespace abide
