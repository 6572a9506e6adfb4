// Mach-O files as a CodeView. The relocations are those of Apple's <mach-o/arm64/reloc.h>.
#include "loader/macho/debug_map.hpp"
#include "loader/macho/fixups.hpp"
#include "loader/view/formats.hpp"

#include <algorithm>

namespace abide {
namespace {

bool has_contents(const macho::Section& section) {
    return section.type() != macho::SectionType::zero_fill && section.type() != macho::SectionType::thread_zero_fill &&
           macho::text_of(section.segment_name) != "__DWARF";
}

/// The file lies `slide` above its own addresses. Its table of data in code counts from `base`.
void add_macho_sections(CodeView& view, const macho::MachFile& file, std::uint64_t slide, Address base) {
    struct DataInCode {
        std::uint32_t offset;
        std::uint16_t size;
        std::uint16_t kind;
    };
    const std::string& name = file.reader().file();
    std::vector<UnwindEntry> compact;
    std::vector<UnwindEntry> dwarf;
    for (const macho::Section& section : file.sections()) {
        if (!has_contents(section)) {
            continue;
        }
        const std::string_view kind = macho::text_of(section.name);
        const PlacedBytes placed{Address{section.address} + slide, file.contents(section)};
        if (kind == "__eh_frame") {
            dwarf = read_eh_frame(placed, name);
        } else if (kind == "__unwind_info") {
            compact = read_unwind_info(placed.bytes, base, name);
        } else if (kind == "__compact_unwind") {
            compact = read_compact_unwind(placed.bytes, name);
        } else {
            const bool is_writable = macho::text_of(section.segment_name) == "__DATA" && kind != "__const" &&
                                     kind != "__got" && kind != "__la_symbol_ptr";
            view.regions.push_back(
                {{placed.address, placed.address + section.size}, placed.bytes, section.holds_code(), is_writable});
        }
    }
    // Where both describe a function, the unwinder goes by the compact encoding.
    std::ranges::sort(compact, {}, [](const UnwindEntry& entry) { return entry.range.start; });
    std::erase_if(dwarf,
                  [&](const UnwindEntry& entry) { return unwind_entry_at(compact, entry.range.start) != nullptr; });
    view.unwind_entries.insert(view.unwind_entries.end(), compact.begin(), compact.end());
    view.unwind_entries.insert(view.unwind_entries.end(), dwarf.begin(), dwarf.end());

    const auto extent = file.find<macho::Extent>(macho::Command{0x29}).value_or(macho::Extent{}); // LC_DATA_IN_CODE
    for (const DataInCode data :
         file.reader().read_table<DataInCode>(FileOffset{extent.offset}, extent.size, "the table of data in code")) {
        view.data_in_code.push_back({base + data.offset, base + data.offset + data.size});
    }
}

enum class MachRelocation : std::uint8_t {
    pointer = 0,
    subtractor = 1,
    branch = 2,
    page = 3,
    page_offset = 4,
    slot_page = 5,
    slot_page_offset = 6,
    addend = 10,
};

class MachObject {
public:
    MachObject(ObjectLinker& linker, CodeFile& file, std::span<std::byte> bytes)
        : linker_(&linker), file_(&file), bytes_(bytes), mach_({bytes, file.name}), symbols_(mach_.symbols()) {
        if (mach_.header().type != macho::FileType::object) {
            throw Error(file.name, "not an object file", "name it without the ending .o");
        }
        for (const macho::Section& section : mach_.sections()) {
            size_ = std::max(size_, has_contents(section) ? section.address + mach_.contents(section).size() : 0);
        }
        start_ = linker.allocate(size_, file.name);
        // Compilers always let the linker cut their sections apart at symbols; people rarely do.
        file.is_hand_written = (mach_.header().flags & macho::Header::subsections_via_symbols) == 0;
        for (const auto& [name, entry] : symbols_) {
            define(name, entry);
        }
    }

    void finish() const {
        for (const macho::Section& section : mach_.sections()) {
            if (has_contents(section)) {
                relocate(section);
            }
        }
        add_macho_sections(linker_->view(), mach_, start_.value, start_);
        file_->debug_info = [mach = mach_, placements = placements(),
                             read = std::make_shared<std::optional<DebugInfo>>()]() -> const DebugInfo& {
            if (*read) {
                return **read;
            }
            std::vector<DwarfFile> files{macho::dwarf_in(mach)};
            files.front().placements = placements;
            return read->emplace(std::move(files));
        };
    }

private:
    /// One for the code from each symbol to the next.
    [[nodiscard]] std::vector<Placement> placements() const {
        std::set<Address> starts{{size_}};
        for (const auto& [name, entry] : symbols_) {
            starts.insert({entry.is_in_section() ? std::min(entry.value, size_) : size_});
        }
        std::vector<Placement> all;
        for (auto each = starts.begin(); std::next(each) != starts.end(); ++each) {
            all.push_back({{start_ + each->value, start_ + std::next(each)->value}, *each});
        }
        return all;
    }

    void define(std::string_view name, const macho::SymbolEntry& entry) const {
        const macho::Section* section = entry.is_in_section() ? mach_.section_of(entry) : nullptr;
        if (section == nullptr || !has_contents(*section) || name.empty() || name.starts_with("ltmp") ||
            entry.value - section->address >= section->size) {
            return;
        }
        const Visibility linkable = entry.is_private_external() ? Visibility::hidden : Visibility::global;
        const bool is_label = !name.starts_with('_');
        linker_->define({.name = macho::c_name(name),
                         .address = start_ + entry.value,
                         .section_end = start_ + section->address + section->size,
                         .visibility = entry.is_external() ? linkable : Visibility::local,
                         .in_code = section->holds_code(),
                         .typed_function = section->holds_code() && !is_label,
                         .is_bare = is_label});
    }

    /// What is added to the number in the section: a symbol's address, or how far the sections have moved.
    [[nodiscard]] Address value_of(macho::Relocation relocation) const {
        const bool names_symbol = (relocation.kind >> 27 & 1) != 0;
        if (!names_symbol || relocation.symbol() >= symbols_.size()) {
            return start_;
        }
        const auto& [name, entry] = symbols_[relocation.symbol()];
        const macho::Section* section = entry.is_in_section() ? mach_.section_of(entry) : nullptr;
        if (section == nullptr) {
            return linker_->address_of(macho::c_name(name));
        }
        return has_contents(*section) ? start_ + entry.value : ObjectLinker::nowhere;
    }

    void relocate(const macho::Section& section) const {
        // An addend or a subtractor comes just before the relocation that it belongs to.
        std::int64_t addend = 0;
        bool is_difference = false;
        for (const macho::Relocation relocation : mach_.reader().read_table<macho::Relocation>(
                 FileOffset{section.relocations_offset}, section.relocation_count * sizeof(macho::Relocation),
                 "the relocations")) {
            const auto kind = static_cast<MachRelocation>(relocation.kind >> 28);
            const auto offset = static_cast<std::uint32_t>(relocation.offset);
            if (kind == MachRelocation::addend) {
                addend = static_cast<std::int32_t>(relocation.kind << 8) >> 8;
            } else if (kind == MachRelocation::subtractor) {
                addend = Address{}.distance_from(value_of(relocation));
                is_difference = true;
            } else if (offset < section.size) {
                apply(relocation, start_ + section.address + offset,
                      bytes_.subspan(section.file_offset + std::uint64_t{offset}, section.size - offset),
                      value_of(relocation).moved(std::exchange(addend, 0)), std::exchange(is_difference, false));
            }
        }
    }

    void apply(macho::Relocation relocation, Address place, std::span<std::byte> bytes, Address target,
               bool is_difference) const {
        switch (static_cast<MachRelocation>(relocation.kind >> 28)) {
        case MachRelocation::pointer: {
            const std::size_t size = std::min(std::size_t{1} << (relocation.kind >> 25 & 3), bytes.size());
            std::uint64_t stored = 0;
            std::memcpy(&stored, bytes.data(), size);
            return linker_->patch(Patch::pointer, is_difference ? Address{} : place, bytes.first(size),
                                  target + stored);
        }
        case MachRelocation::branch:
            return linker_->patch(Patch::branch, place, bytes, target);
        case MachRelocation::page:
            return linker_->patch(Patch::page, place, bytes, target);
        case MachRelocation::page_offset:
            return linker_->patch(Patch::page_offset, place, bytes, target);
        case MachRelocation::slot_page:
            return linker_->patch(Patch::page, place, bytes, linker_->slot_for(target));
        case MachRelocation::slot_page_offset:
            return linker_->patch(Patch::page_offset, place, bytes, linker_->slot_for(target));
        default:
            return;
        }
    }

    ObjectLinker* linker_;
    CodeFile* file_;
    std::span<std::byte> bytes_;
    macho::MachFile mach_;
    std::vector<macho::NamedEntry> symbols_;
    std::uint64_t size_ = 0;
    Address start_;
};

} // namespace

void add_linked_macho(CodeView& view, const ByteReader& reader) {
    const macho::MachFile file(reader);
    add_macho_sections(view, file, 0, file.base());
    view.function_starts = view.image->function_starts();
    const macho::Fixups fixups = macho::read_fixups(file);
    // A lazy pointer has a rebase too, which leads to dyld's helper.
    std::map<Address, Address> pointers;
    for (const macho::Rebase& rebase : fixups.rebases) {
        pointers[rebase.place] = rebase.target;
    }
    for (const macho::Bind& bind : fixups.binds) {
        pointers[bind.place] = view.add_import({macho::c_name(bind.symbol)});
    }
    for (const auto& [place, target] : pointers) {
        view.pointers.push_back({place, target});
    }
}

ObjectLinker::LastStep add_macho_object(ObjectLinker& linker, CodeFile& file, std::span<std::byte> bytes) {
    return [object = MachObject(linker, file, bytes)] { object.finish(); };
}

} // namespace abide
