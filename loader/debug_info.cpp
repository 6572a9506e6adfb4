// DWARF through libdwarf, which is handed the sections in memory and so serves any object format.
// libdwarf frees everything that it allocated when it is closed, which bounds what is not freed one by one here.
#include "loader/debug_info.hpp"

#include <libdwarf/dwarf.h>
#include <libdwarf/libdwarf.h>
#include <zlib.h>

#include <algorithm>
#include <deque>
#include <map>

namespace abide {
namespace {

/// Answers libdwarf's questions about an object file. Section 0 is a placeholder, as in ELF.
class SectionSource {
public:
    explicit SectionSource(std::vector<DebugSection> sections) : sections_(std::move(sections)) {
        sections_.insert(sections_.begin(), DebugSection{});
    }

    static const Dwarf_Obj_Access_Methods* methods() {
        static const Dwarf_Obj_Access_Methods table{
            .get_section_info = describe,
            .get_byte_order = [](void*) { return DW_OBJECT_LSB; },
            .get_length_size = [](void*) -> Dwarf_Small { return 4; },
            .get_pointer_size = [](void*) -> Dwarf_Small { return 8; },
            .get_section_count = [](void* self) -> Dwarf_Unsigned { return from(self).sections_.size(); },
            .load_section = load,
            .relocate_a_section = nullptr};
        return &table;
    }

private:
    static SectionSource& from(void* self) { return *static_cast<SectionSource*>(self); }

    static int describe(void* self, Dwarf_Half index, Dwarf_Obj_Access_Section* answer, int* /*error*/) {
        const DebugSection& section = from(self).sections_.at(index);
        *answer = {};
        answer->name = section.name.c_str();
        answer->size = section.inflated_size != 0 ? section.inflated_size : section.bytes.size();
        return DW_DLV_OK;
    }

    static int load(void* self, Dwarf_Half index, Dwarf_Small** answer, int* /*error*/) {
        constexpr std::uint64_t best_deflate_ratio = 1032;
        const DebugSection& section = from(self).sections_.at(index);
        const auto* stored = reinterpret_cast<const Dwarf_Small*>(section.bytes.data());
        if (section.inflated_size == 0) {
            *answer = const_cast<Dwarf_Small*>(stored); // Only relocation writes, and linked images need none.
            return DW_DLV_OK;
        }
        if (section.inflated_size / best_deflate_ratio > section.bytes.size()) {
            return DW_DLV_ERROR;
        }
        uLongf size = section.inflated_size;
        *answer = from(self).inflated_.emplace_back(size).data();
        return uncompress(*answer, &size, stored, section.bytes.size()) == Z_OK ? DW_DLV_OK : DW_DLV_ERROR;
    }

    std::vector<DebugSection> sections_;
    std::vector<std::vector<Dwarf_Small>> inflated_;
};

struct LineRow {
    Address address;
    const std::string* file = nullptr; ///< Null where a sequence ends.
    std::uint32_t line = 0;
};

} // namespace

class DebugInfo::Reader {
public:
    explicit Reader(std::vector<DebugSection> sections)
        : source_(std::move(sections)), access_{&source_, SectionSource::methods()} {
        if (dwarf_object_init(&access_, nullptr, nullptr, &debug_, &error_) != DW_DLV_OK) {
            debug_ = nullptr;
        }
    }
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() {
        if (debug_ != nullptr) {
            dwarf_object_finish(debug_, &error_);
        }
    }

    std::vector<UnitRange> read_units() {
        std::vector<UnitRange> units;
        Dwarf_Half version = 0;
        Dwarf_Unsigned next = 0;
        Dwarf_Half type = 0;
        while (debug_ != nullptr &&
               dwarf_next_cu_header_d(debug_, 1, nullptr, &version, nullptr, nullptr, nullptr, nullptr, nullptr,
                                      nullptr, &next, &type, &error_) == DW_DLV_OK) {
            Dwarf_Die die = nullptr;
            if (dwarf_siblingof_b(debug_, nullptr, 1, &die, &error_) != DW_DLV_OK) {
                break;
            }
            roots_.push_back(die);
            const bool assembly = number(die, DW_AT_language) == DW_LANG_Mips_Assembler; // Every assembler says so.
            for (const AddressRange range : ranges(die, version)) {
                // The linker leaves the code that it discarded at address 0.
                if (range.start && range.start < range.end) {
                    units.push_back({range, roots_.size(), assembly});
                }
            }
        }
        return units;
    }

    const std::vector<LineRow>& lines(std::uint64_t unit) {
        const auto [known, is_new] = lines_.try_emplace(unit);
        if (is_new) {
            known->second = read_lines(roots_.at(unit - 1));
        }
        return known->second;
    }

    bool has_own_convention(std::uint64_t unit, Address entry) {
        return declares_convention(roots_.at(unit - 1), entry, 0);
    }

private:
    Dwarf_Attribute attribute(Dwarf_Die die, Dwarf_Half name) {
        Dwarf_Attribute found = nullptr;
        return dwarf_attr(die, name, &found, &error_) == DW_DLV_OK ? found : nullptr;
    }

    Dwarf_Unsigned number(Dwarf_Die die, Dwarf_Half name) {
        Dwarf_Attribute found = attribute(die, name);
        Dwarf_Unsigned value = 0;
        return found != nullptr && dwarf_formudata(found, &value, &error_) == DW_DLV_OK ? value : 0;
    }

    Address low_pc(Dwarf_Die die) {
        Dwarf_Addr low = 0;
        return {dwarf_lowpc(die, &low, &error_) == DW_DLV_OK ? low : 0};
    }

    std::vector<AddressRange> ranges(Dwarf_Die die, Dwarf_Half version) {
        const Address low = low_pc(die);
        Dwarf_Addr high = 0;
        Dwarf_Half form = 0;
        Dwarf_Form_Class form_class = DW_FORM_CLASS_UNKNOWN;
        if (dwarf_highpc_b(die, &high, &form, &form_class, &error_) == DW_DLV_OK) {
            return {{low, form_class == DW_FORM_CLASS_CONSTANT ? low + high : Address{high}}};
        }
        Dwarf_Attribute list = attribute(die, DW_AT_ranges);
        Dwarf_Unsigned offset = 0;
        if (list == nullptr || dwarf_whatform(list, &form, &error_) != DW_DLV_OK ||
            (form == DW_FORM_rnglistx ? dwarf_formudata(list, &offset, &error_)
                                      : dwarf_global_formref(list, &offset, &error_)) != DW_DLV_OK) {
            return {};
        }
        return version >= 5 ? range_list(list, form, offset) : old_range_list(die, offset, low);
    }

    std::vector<AddressRange> range_list(Dwarf_Attribute list, Dwarf_Half form, Dwarf_Unsigned offset) {
        Dwarf_Rnglists_Head head = nullptr;
        Dwarf_Unsigned count = 0;
        Dwarf_Unsigned unused = 0;
        if (dwarf_rnglists_get_rle_head(list, form, offset, &head, &count, &unused, &error_) != DW_DLV_OK) {
            return {};
        }
        std::vector<AddressRange> found;
        for (Dwarf_Unsigned index = 0; index < count; ++index) {
            unsigned length = 0;
            unsigned kind = 0;
            Dwarf_Bool unavailable = 0;
            Dwarf_Unsigned start = 0;
            Dwarf_Unsigned end = 0;
            if (dwarf_get_rnglists_entry_fields_a(head, index, &length, &kind, &unused, &unused, &unavailable, &start,
                                                  &end, &error_) == DW_DLV_OK &&
                unavailable == 0 && kind != DW_RLE_end_of_list && kind != DW_RLE_base_address &&
                kind != DW_RLE_base_addressx) {
                found.push_back({{start}, {end}});
            }
        }
        dwarf_dealloc_rnglists_head(head);
        return found;
    }

    std::vector<AddressRange> old_range_list(Dwarf_Die die, Dwarf_Unsigned offset, Address base) {
        Dwarf_Ranges* entries = nullptr;
        Dwarf_Signed count = 0;
        if (dwarf_get_ranges_a(debug_, offset, die, &entries, &count, nullptr, &error_) != DW_DLV_OK) {
            return {};
        }
        std::vector<AddressRange> found;
        for (const Dwarf_Ranges& entry : std::span(entries, static_cast<std::size_t>(count))) {
            if (entry.dwr_type == DW_RANGES_ADDRESS_SELECTION) {
                base = {entry.dwr_addr2};
            } else if (entry.dwr_type == DW_RANGES_ENTRY) {
                found.push_back({base + entry.dwr_addr1, base + entry.dwr_addr2});
            }
        }
        dwarf_ranges_dealloc(debug_, entries, count);
        return found;
    }

    std::vector<LineRow> read_lines(Dwarf_Die root) {
        Dwarf_Unsigned version = 0;
        Dwarf_Small tables = 0;
        Dwarf_Line_Context context = nullptr;
        if (dwarf_srclines_b(root, &version, &tables, &context, &error_) != DW_DLV_OK) {
            return {};
        }
        const std::vector<std::string>& files = files_.emplace_back(read_files(root, version));
        std::vector<LineRow> rows;
        Dwarf_Line* entries = nullptr;
        Dwarf_Signed count = 0;
        if (dwarf_srclines_from_linecontext(context, &entries, &count, &error_) == DW_DLV_OK) {
            for (Dwarf_Line entry : std::span(entries, static_cast<std::size_t>(count))) {
                rows.push_back(read_row(files, entry));
            }
        }
        dwarf_srclines_dealloc_b(context);
        // Where one sequence ends and the next begins, the beginning must win.
        std::ranges::stable_sort(rows, {},
                                 [](const LineRow& row) { return std::pair(row.address, row.file != nullptr); });
        return rows;
    }

    /// By the number that rows use, which starts at 1 before DWARF 5. dwarf_linesrc is one off for DWARF 5.
    std::vector<std::string> read_files(Dwarf_Die root, Dwarf_Unsigned version) {
        std::vector<std::string> files(version < 5 ? 1 : 0);
        char** names = nullptr;
        if (Dwarf_Signed count = 0; dwarf_srcfiles(root, &names, &count, &error_) == DW_DLV_OK) {
            files.insert(files.end(), names, names + count);
        }
        return files;
    }

    LineRow read_row(const std::vector<std::string>& files, Dwarf_Line entry) {
        Dwarf_Addr address = 0;
        Dwarf_Unsigned line = 0;
        Dwarf_Unsigned file = 0;
        Dwarf_Bool ends = 0;
        dwarf_lineaddr(entry, &address, &error_);
        dwarf_lineno(entry, &line, &error_);
        dwarf_line_srcfileno(entry, &file, &error_);
        dwarf_lineendsequence(entry, &ends, &error_);
        return {{address}, ends == 0 && file < files.size() ? &files[file] : nullptr, static_cast<std::uint32_t>(line)};
    }

    bool declares_convention(Dwarf_Die parent, Address entry, unsigned depth) {
        constexpr unsigned deepest_namespace = 32;
        Dwarf_Die die = nullptr;
        for (int status = dwarf_child(parent, &die, &error_); status == DW_DLV_OK;
             status = dwarf_siblingof_b(debug_, die, 1, &die, &error_)) {
            Dwarf_Half tag = 0;
            dwarf_tag(die, &tag, &error_);
            if (tag == DW_TAG_subprogram && low_pc(die) == entry) {
                return number(die, DW_AT_calling_convention) >= DW_CC_lo_user;
            }
            if (tag == DW_TAG_namespace && depth < deepest_namespace && declares_convention(die, entry, depth + 1)) {
                return true;
            }
        }
        return false;
    }

    SectionSource source_;
    Dwarf_Obj_Access_Interface access_;
    Dwarf_Debug debug_ = nullptr;
    Dwarf_Error error_ = nullptr; // Without somewhere to put an error, libdwarf aborts.
    std::vector<Dwarf_Die> roots_;
    std::map<std::uint64_t, std::vector<LineRow>> lines_;
    std::deque<std::vector<std::string>> files_;
};

DebugInfo::DebugInfo(std::vector<DebugSection> sections) {
    if (!sections.empty()) {
        reader_ = std::make_unique<Reader>(std::move(sections));
        units_ = reader_->read_units();
        std::ranges::sort(units_, {}, [](const UnitRange& unit) { return unit.range.start; });
    }
}

DebugInfo::~DebugInfo() = default;

const UnitRange* DebugInfo::unit_at(Address address) const {
    const auto after =
        std::ranges::upper_bound(units_, address, {}, [](const UnitRange& unit) { return unit.range.start; });
    return after != units_.begin() && std::prev(after)->range.contains(address) ? &*std::prev(after) : nullptr;
}

std::optional<SourceLine> DebugInfo::line_at(Address address) const {
    const UnitRange* unit = unit_at(address);
    if (unit == nullptr) {
        return std::nullopt;
    }
    const auto& rows = reader_->lines(unit->unit);
    const auto after = std::ranges::upper_bound(rows, address, {}, &LineRow::address);
    if (after == rows.begin()) {
        return std::nullopt;
    }
    const LineRow& row = *std::prev(after);
    if (row.file == nullptr || row.file->empty() || row.line == 0) {
        return std::nullopt;
    }
    return SourceLine{*row.file, row.line};
}

bool DebugInfo::has_own_convention(Address entry) const {
    const UnitRange* unit = unit_at(entry);
    return unit != nullptr && reader_->has_own_convention(unit->unit, entry);
}

} // namespace abide
