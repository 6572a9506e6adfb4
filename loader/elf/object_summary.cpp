#include "loader/object_summary.hpp"

#include "loader/elf/elf_file.hpp"

#include <algorithm>
#include <set>

namespace abide {
namespace {

/// An `add w0, w0, :lo12:name` cuts the address that it finishes to 32 bits.
bool is_short_address(const Elf64_Rela& relocation, std::span<const std::byte> section) {
    const auto type = ELF64_R_TYPE(relocation.r_info);
    if (type == R_AARCH64_ADD_ABS_LO12_NC) {
        const std::uint64_t top_byte = relocation.r_offset + 3;
        return top_byte < section.size() && (section[top_byte] & std::byte{0x80}) == std::byte{};
    }
    return type == R_AARCH64_ABS32 || type == R_AARCH64_ABS16 ||
           (type >= R_AARCH64_MOVW_UABS_G0 && type <= R_AARCH64_MOVW_SABS_G2);
}

bool has_short_addresses(const ElfFile& elf) {
    const auto& sections = elf.sections();
    return std::ranges::any_of(sections, [&](const Elf64_Shdr& section) {
        return section.sh_type == SHT_RELA && section.sh_info < sections.size() &&
               (sections[section.sh_info].sh_flags & SHF_ALLOC) != 0 &&
               std::ranges::any_of(
                   elf.table<Elf64_Rela>(section),
                   [&](const Elf64_Rela& relocation) {
                       return is_short_address(relocation, elf.contents(sections[section.sh_info]));
                   });
    });
}

void add_relocations(CodeSection& code, const ElfFile& elf, std::span<const ElfSymbol> symbols,
                     std::uint64_t section_index) {
    std::vector<std::uint64_t>& offsets = code.relocated.emplace();
    for (const Elf64_Shdr& section : elf.sections()) {
        if (section.sh_type != SHT_RELA || section.sh_info != section_index) {
            continue;
        }
        for (const Elf64_Rela& relocation : elf.table<Elf64_Rela>(section)) {
            offsets.push_back(relocation.r_offset);
            const auto type = ELF64_R_TYPE(relocation.r_info);
            const auto symbol = ELF64_R_SYM(relocation.r_info);
            if (type != R_AARCH64_CALL26 && type != R_AARCH64_JUMP26 && symbol < symbols.size() &&
                ELF64_ST_BIND(symbols[symbol].entry.st_info) != STB_LOCAL) {
                code.addressed_symbols.emplace_back(symbols[symbol].name);
            }
        }
    }
    std::ranges::sort(offsets);
    std::ranges::sort(code.addressed_symbols);
}

/// A compiler names itself in .comment, and its source in a file symbol, but `strip` may have removed both.
bool may_be_compiled(const ElfFile& elf, std::span<const ElfSymbol> symbols) {
    const auto section_named = [&](std::string_view name) -> const Elf64_Shdr* {
        const auto found =
            std::ranges::find_if(elf.sections(), [&](const Elf64_Shdr& each) { return elf.name_of(each) == name; });
        return found != elf.sections().end() ? &*found : nullptr;
    };
    if (section_named(".comment") != nullptr || section_named(".llvm_addrsig") != nullptr) {
        return true;
    }
    if (const auto file = std::ranges::find(symbols, STT_FILE,
                                            [](const ElfSymbol& each) { return ELF64_ST_TYPE(each.entry.st_info); });
        file != symbols.end()) {
        return !file->name.ends_with(".s") && !file->name.ends_with(".S");
    }
    // GCC always writes this note. GNU as always adds .bss, and gives the note a symbol, which `strip` removes.
    const Elf64_Shdr* note = section_named(".note.GNU-stack");
    return note != nullptr && section_named(".bss") != nullptr &&
           std::ranges::none_of(symbols, [&](const ElfSymbol& each) { return elf.section_of(each.entry) == note; });
}

} // namespace

ObjectSummary summarize_elf(const ByteReader& object) {
    const ElfFile elf(object);
    const std::vector<ElfSymbol> symbols = elf.symbols();
    ObjectSummary summary{.has_short_addresses = has_short_addresses(elf),
                          .may_be_compiled = may_be_compiled(elf, symbols)};
    std::set<const Elf64_Shdr*> anchored;
    for (const auto& [name, entry] : symbols) {
        const Elf64_Shdr* section = elf.section_of(entry);
        if (ELF64_ST_TYPE(entry.st_info) == STT_FILE) {
            continue;
        }
        if (entry.st_shndx == SHN_UNDEF && !name.empty()) {
            summary.undefined_symbols.emplace_back(name);
        } else if (ELF64_ST_BIND(entry.st_info) == STB_LOCAL) {
            summary.local_symbols.emplace_back(name);
        } else {
            summary.global_symbols.emplace_back(name);
            if (ELF64_ST_BIND(entry.st_info) != STB_GLOBAL || entry.st_shndx == SHN_COMMON) {
                summary.weak_symbols.emplace_back(name);
            }
            if (section != nullptr && (section->sh_flags & SHF_ALLOC) == 0 &&
                !elf.name_of(*section).starts_with(".gnu") && !elf.name_of(*section).starts_with(".debug")) {
                summary.unloaded.emplace_back(name, elf.name_of(*section));
            }
            // A weak symbol may lose to another object's, and would then lead to the wrong code.
            if (section != nullptr && (section->sh_flags & SHF_EXECINSTR) != 0 &&
                ELF64_ST_BIND(entry.st_info) == STB_GLOBAL && anchored.insert(section).second) {
                summary.code.push_back({std::string(name), entry.st_value, section->sh_size});
                add_relocations(summary.code.back(), elf, symbols, entry.st_shndx);
            }
        }
    }
    return summary;
}

} // namespace abide
