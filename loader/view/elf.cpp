// ELF files as a CodeView. The relocations are those of Arm's AAELF64, and the properties those of its SYSVABI64.
#include "loader/byte_stream.hpp"
#include "loader/elf/elf_file.hpp"
#include "loader/elf/properties.hpp"
#include "loader/object_summary.hpp"
#include "loader/view/formats.hpp"

#include <algorithm>

namespace abide {
namespace {

bool holds_code(const Elf64_Shdr& section) {
    return (section.sh_flags & SHF_EXECINSTR) != 0;
}

bool is_loaded(const Elf64_Shdr& section) {
    return (section.sh_flags & SHF_ALLOC) != 0 && (section.sh_flags & SHF_TLS) == 0;
}

/// What objects and linked files have in common. `addresses` has the start of each section, or null.
class ElfSections {
public:
    ElfSections(ElfFile elf, std::vector<Address> addresses) : elf_(std::move(elf)), addresses_(std::move(addresses)) {}

    [[nodiscard]] const ElfFile& elf() const { return elf_; }
    [[nodiscard]] Address start_of(const Elf64_Shdr& section) const {
        return addresses_[static_cast<std::size_t>(&section - elf_.sections().data())];
    }
    /// In an object a symbol's value counts from its section, whose own address is zero.
    [[nodiscard]] Address address_of(const Elf64_Sym& symbol, const Elf64_Shdr& section) const {
        return start_of(section) + (symbol.st_value - section.sh_addr);
    }

    void add_to(CodeView& view, CodeFile& file, std::span<const ElfSymbol> symbols) const {
        for (const Elf64_Shdr& section : elf_.sections()) {
            const std::string_view name = elf_.name_of(section);
            const PlacedBytes placed{start_of(section), elf_.contents(section)};
            file.has_stack_note |= name == ".note.GNU-stack";
            file.names_compiler |= name == ".comment";
            if (name == ".note.gnu.property") {
                const BranchProtection protection = read_branch_protection(placed.bytes, file.name);
                file.has_landing_pads = protection.has_landing_pads;
                file.signs_return_addresses = protection.signs_return_addresses;
            } else if (name == ".eh_frame") {
                std::ranges::copy(read_eh_frame(placed, file.name), std::back_inserter(view.unwind_entries));
            } else if (is_loaded(section)) {
                // Only the dynamic linker writes to the sections with these names.
                const bool is_writable = (section.sh_flags & SHF_WRITE) != 0 && !name.starts_with(".got") &&
                                         !name.starts_with(".data.rel.ro");
                view.regions.push_back({{placed.address, placed.address + placed.bytes.size()},
                                        placed.bytes,
                                        holds_code(section),
                                        is_writable});
            }
        }
        add_data_in_code(view, symbols);
        for (const auto& [name, entry] : symbols) {
            if ((entry.st_other & STO_AARCH64_VARIANT_PCS) != 0) {
                view.variant_routines.insert(name.substr(0, name.find('@')));
            }
        }
    }

private:
    void add_data_in_code(CodeView& view, std::span<const ElfSymbol> symbols) const {
        std::vector<std::tuple<Address, bool, Address>> marks; // Where, whether code begins, and the section's end.
        for (const auto& [name, entry] : symbols) {
            if (const Elf64_Shdr* section = elf_.section_of(entry);
                section != nullptr && holds_code(*section) && is_mapping_symbol(name)) {
                marks.emplace_back(address_of(entry, *section), name[1] == 'x', start_of(*section) + section->sh_size);
            }
        }
        std::ranges::sort(marks);
        for (std::size_t index = 0; index < marks.size(); ++index) {
            const auto [start, is_code, section_end] = marks[index];
            const Address next = index + 1 < marks.size() ? std::get<0>(marks[index + 1]) : section_end;
            const AddressRange data{start, std::min(next, section_end)};
            if (!is_code && data.start < data.end) {
                view.data_in_code.push_back(data);
            }
        }
    }

    ElfFile elf_;
    std::vector<Address> addresses_;
};

void add_dynamic_relocations(CodeView& view, const ElfFile& elf, const Elf64_Shdr& section) {
    const std::vector<ElfSymbol> symbols = elf.symbols(SHT_DYNSYM);
    for (const Elf64_Rela& relocation : elf.table<Elf64_Rela>(section)) {
        const auto type = ELF64_R_TYPE(relocation.r_info);
        const auto index = ELF64_R_SYM(relocation.r_info);
        const Address place{relocation.r_offset};
        if (type == R_AARCH64_RELATIVE) {
            view.pointers.push_back({place, Address{}.moved(relocation.r_addend)});
        } else if (type == R_AARCH64_IRELATIVE) {
            view.pointers.push_back({place, view.add_import({})});
        } else if ((type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64) &&
                   index < symbols.size()) {
            const auto& [name, entry] = symbols[index];
            const bool is_own = elf.section_of(entry) != nullptr && ELF64_ST_TYPE(entry.st_info) != STT_GNU_IFUNC;
            view.pointers.push_back(
                {place,
                 view.add_import({name, is_own ? Address{entry.st_value}.moved(relocation.r_addend) : Address{}})});
        }
    }
}

/// A packed table has the address of a pointer, then bitmaps of the 63 words that follow.
void add_packed_relocations(CodeView& view, const ElfFile& elf, const Elf64_Shdr& section) {
    Address next;
    for (const auto entry : elf.table<std::uint64_t>(section)) {
        const bool is_bitmap = entry % 2 != 0;
        const Address first = is_bitmap ? next : Address{entry};
        const std::uint64_t bits = is_bitmap ? entry >> 1 : 1;
        for (std::uint64_t index = 0; index < 63; ++index) {
            if (const Address place = first + 8 * index; (bits >> index & 1) != 0) {
                view.pointers.push_back({place, {view.number_at(place, 8).value_or(0)}});
            }
        }
        next = first + (is_bitmap ? 63 * 8 : 8);
    }
}

std::optional<Patch> patch_for(std::uint64_t type) {
    switch (type) {
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26:
    case R_AARCH64_CONDBR19:
    case R_AARCH64_TSTBR14:
        return Patch::branch;
    case R_AARCH64_ADR_PREL_PG_HI21:
    case R_AARCH64_ADR_PREL_PG_HI21_NC:
    case R_AARCH64_ADR_GOT_PAGE:
        return Patch::page;
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC:
    case R_AARCH64_LDST16_ABS_LO12_NC:
    case R_AARCH64_LDST32_ABS_LO12_NC:
    case R_AARCH64_LDST64_ABS_LO12_NC:
    case R_AARCH64_LDST128_ABS_LO12_NC:
    case R_AARCH64_LD64_GOT_LO12_NC:
        return Patch::page_offset;
    case R_AARCH64_ADR_PREL_LO21:
    case R_AARCH64_LD_PREL_LO19:
        return Patch::near_address;
    case R_AARCH64_ABS64:
        return Patch::pointer;
    case R_AARCH64_ABS32:
        return Patch::absolute_32;
    case R_AARCH64_PREL16:
        return Patch::relative_16;
    case R_AARCH64_PREL32:
        return Patch::relative_32;
    case R_AARCH64_PREL64:
        return Patch::relative_64;
    default:
        return std::nullopt;
    }
}

class ElfObject {
public:
    ElfObject(ObjectLinker& linker, CodeFile& file, std::span<std::byte> bytes)
        : linker_(&linker), file_(&file), bytes_(bytes), sections_(place_sections()),
          symbols_(sections_.elf().symbols()) {
        if (std::ranges::count(symbols_, "__gnu_lto_slim", &ElfSymbol::name) != 0) {
            throw Error(file.name, "holds no machine code, since it was built with -flto",
                        "check the linked library, or add -ffat-lto-objects");
        }
        file.is_hand_written = !summarize_elf(sections_.elf().reader()).may_be_compiled;
        for (const ElfSymbol& symbol : symbols_) {
            define(symbol);
        }
    }

    void finish() const {
        const auto& sections = sections_.elf().sections();
        for (const Elf64_Shdr& table : sections) {
            if (table.sh_type == SHT_RELA && table.sh_info < sections.size() &&
                (sections[table.sh_info].sh_flags & SHF_COMPRESSED) == 0) {
                relocate(sections[table.sh_info], table);
            }
        }
        sections_.add_to(linker_->view(), *file_, symbols_);
        file_->debug_info = [bytes = bytes_,
                             read = std::make_shared<std::optional<DebugInfo>>()]() -> const DebugInfo& {
            return *read ? **read : read->emplace(std::vector{DwarfFile{.elf = bytes}});
        };
    }

private:
    [[nodiscard]] ElfSections place_sections() const {
        ElfFile elf({bytes_, file_->name});
        if (elf.header().e_type != ET_REL) {
            throw Error(file_->name, "not an object file", "name it without the ending .o");
        }
        std::vector<Address> addresses;
        for (const Elf64_Shdr& section : elf.sections()) {
            const bool has_bytes = is_loaded(section) && section.sh_type != SHT_NOBITS;
            const Address other = (section.sh_flags & SHF_ALLOC) != 0 ? ObjectLinker::nowhere : Address{};
            addresses.push_back(has_bytes ? linker_->allocate(elf.contents(section).size(), file_->name) : other);
        }
        return {std::move(elf), std::move(addresses)};
    }

    void define(const ElfSymbol& symbol) const {
        const Elf64_Sym& entry = symbol.entry;
        const Elf64_Shdr* section = sections_.elf().section_of(entry);
        const auto type = ELF64_ST_TYPE(entry.st_info);
        if (section == nullptr || !is_loaded(*section) || symbol.name.empty() || type == STT_SECTION ||
            type == STT_GNU_IFUNC || is_mapping_symbol(symbol.name) ||
            entry.st_value >= sections_.elf().contents(*section).size()) {
            return;
        }
        const bool is_hidden =
            ELF64_ST_VISIBILITY(entry.st_other) == STV_HIDDEN || ELF64_ST_VISIBILITY(entry.st_other) == STV_INTERNAL;
        const Visibility linkable = is_hidden ? Visibility::hidden : Visibility::global;
        linker_->define({.name = symbol.name,
                         .address = sections_.address_of(entry, *section),
                         .size = entry.st_size,
                         .section_end = sections_.start_of(*section) + section->sh_size,
                         .visibility = ELF64_ST_BIND(entry.st_info) == STB_LOCAL ? Visibility::local : linkable,
                         .in_code = holds_code(*section) && type != STT_OBJECT,
                         .typed_function = type == STT_FUNC,
                         .is_bare = type != STT_FUNC || entry.st_size == 0});
    }

    /// A call of an indirect function goes to whatever its resolver picks, so that counts as an import.
    [[nodiscard]] Address value_of(const ElfSymbol& symbol) const {
        const Elf64_Shdr* section = sections_.elf().section_of(symbol.entry);
        return section != nullptr && ELF64_ST_TYPE(symbol.entry.st_info) != STT_GNU_IFUNC
                   ? sections_.address_of(symbol.entry, *section)
                   : linker_->address_of(symbol.name);
    }

    void relocate(const Elf64_Shdr& section, const Elf64_Shdr& table) const {
        const std::uint64_t size = sections_.elf().contents(section).size();
        const Address start = sections_.start_of(section);
        for (const Elf64_Rela& relocation : sections_.elf().table<Elf64_Rela>(table)) {
            const auto type = ELF64_R_TYPE(relocation.r_info);
            const auto kind = patch_for(type);
            if (!kind || relocation.r_offset >= size || ELF64_R_SYM(relocation.r_info) >= symbols_.size()) {
                continue;
            }
            const ElfSymbol& symbol = symbols_[ELF64_R_SYM(relocation.r_info)];
            Address target = value_of(symbol).moved(relocation.r_addend);
            if (file_->is_hand_written && kind != Patch::branch && ELF64_ST_BIND(symbol.entry.st_info) != STB_LOCAL) {
                file_->addressed_globals.insert(target);
            }
            if (type == R_AARCH64_ADR_GOT_PAGE || type == R_AARCH64_LD64_GOT_LO12_NC) {
                target = linker_->slot_for(target);
            }
            linker_->patch(*kind, start ? start + relocation.r_offset : Address{},
                           bytes_.subspan(section.sh_offset + relocation.r_offset, size - relocation.r_offset), target);
        }
    }

    ObjectLinker* linker_;
    CodeFile* file_;
    std::span<std::byte> bytes_;
    ElfSections sections_;
    std::vector<ElfSymbol> symbols_;
};

} // namespace

void add_linked_elf(CodeView& view, const ByteReader& reader) {
    const ElfFile file(reader);
    if (file.sections().empty()) {
        throw Error(reader.file(), "has no section headers, which tell its code from its data",
                    "check it as it was before sstrip or a packer removed them");
    }
    std::vector<Address> addresses;
    std::ranges::transform(file.sections(), std::back_inserter(addresses),
                           [](const Elf64_Shdr& section) { return Address{section.sh_addr}; });
    ElfSections(file, addresses).add_to(view, view.files.front(), file.symbols());
    view.sort();
    for (const Elf64_Shdr& section : file.sections()) {
        if (section.sh_type == SHT_RELA && is_loaded(section)) {
            add_dynamic_relocations(view, file, section);
        } else if (constexpr Elf64_Word packed_relocations = 19; section.sh_type == packed_relocations) {
            add_packed_relocations(view, file, section);
        }
    }
}

ObjectLinker::LastStep add_elf_object(ObjectLinker& linker, CodeFile& file, std::span<std::byte> bytes) {
    return [object = ElfObject(linker, file, bytes)] { object.finish(); };
}

} // namespace abide
