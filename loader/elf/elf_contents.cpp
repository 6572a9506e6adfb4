#include "loader/contents.hpp"
#include "loader/elf/elf_file.hpp"
#include "loader/elf/relocation_names.hpp"

#include <algorithm>
#include <map>

namespace abide {
namespace {

// Contents leaves out the null section.
std::optional<std::size_t> section_index(const ElfFile& elf, const Elf64_Sym& symbol) {
    return elf.section_of(symbol) != nullptr ? std::optional<std::size_t>(symbol.st_shndx - 1) : std::nullopt;
}

void list_regions(const ElfFile& elf, Contents& contents) {
    for (const Elf64_Phdr& part : elf.program_headers()) {
        if (part.p_type == PT_LOAD) {
            contents.segments.push_back(
                {"LOAD",
                 {part.p_vaddr},
                 part.p_memsz,
                 part.p_filesz,
                 {(part.p_flags & PF_R) != 0, (part.p_flags & PF_W) != 0, (part.p_flags & PF_X) != 0}});
        } else if (part.p_type == PT_INTERP) {
            contents.interpreter =
                string_at(elf.reader().slice(FileOffset{part.p_offset}, part.p_filesz, "the interpreter's name"), 0);
        }
    }
    for (const Elf64_Shdr& section : std::span(elf.sections()).subspan(elf.sections().empty() ? 0 : 1)) {
        const auto has = [&](std::uint64_t flag) { return (section.sh_flags & flag) != 0; };
        contents.sections.push_back({std::string(elf.name_of(section)),
                                     {section.sh_addr},
                                     section.sh_size,
                                     elf.contents(section).size(),
                                     {has(SHF_ALLOC), has(SHF_WRITE), has(SHF_EXECINSTR)},
                                     has(SHF_EXECINSTR) ? elf.contents(section) : std::span<const std::byte>{}});
        contents.has_debug_information = contents.has_debug_information || elf.name_of(section) == ".debug_line";
    }
}

std::string_view binding_of(const Elf64_Sym& entry) {
    if (ELF64_ST_BIND(entry.st_info) == STB_LOCAL) {
        return "local";
    }
    if (ELF64_ST_BIND(entry.st_info) == STB_WEAK) {
        return "weak";
    }
    return ELF64_ST_VISIBILITY(entry.st_other) == STV_HIDDEN ? "hidden" : "global";
}

void list_symbols(const ElfFile& elf, Contents& contents) {
    std::map<std::pair<std::size_t, Address>, bool> starts_data;
    for (const auto& [name, entry] : elf.symbols()) {
        const auto section = section_index(elf, entry);
        const auto type = ELF64_ST_TYPE(entry.st_info);
        if (section && is_mapping_symbol(name)) {
            starts_data[{*section, {entry.st_value}}] = name[1] == 'd';
        } else if (entry.st_shndx != SHN_UNDEF && type != STT_SECTION && type != STT_FILE) {
            contents.symbols.push_back({name, {entry.st_value}, entry.st_size, section, binding_of(entry)});
        }
    }
    for (auto mark = starts_data.begin(); mark != starts_data.end(); ++mark) {
        const auto [section, start] = mark->first;
        if (const auto next = std::next(mark); mark->second) {
            contents.data_in_code.emplace_back(
                section,
                AddressRange{start, next != starts_data.end() && next->first.first == section ? next->first.second
                                                                                              : Address{~0ULL}});
        }
    }
    for (const auto& [name, entry] : elf.symbols(contents.kind == "object" ? SHT_SYMTAB : SHT_DYNSYM)) {
        if (entry.st_shndx == SHN_UNDEF && !name.empty()) {
            contents.imports.push_back({name, "", ELF64_ST_BIND(entry.st_info) == STB_WEAK});
        }
    }
}

void list_relocations(const ElfFile& elf, Contents& contents) {
    const auto& sections = elf.sections();
    std::map<Elf64_Word, std::vector<ElfSymbol>> tables;
    for (const Elf64_Shdr& section : sections) {
        if (section.sh_type != SHT_RELA) {
            continue;
        }
        const Elf64_Word kind = section.sh_link < sections.size() && sections[section.sh_link].sh_type == SHT_SYMTAB
                                    ? SHT_SYMTAB
                                    : SHT_DYNSYM;
        const std::vector<ElfSymbol>& symbols = tables.contains(kind) ? tables[kind] : tables[kind] = elf.symbols(kind);
        const bool names_section =
            contents.kind == "object" && section.sh_info != 0 && section.sh_info < sections.size();
        for (const Elf64_Rela& entry : elf.table<Elf64_Rela>(section)) {
            const ElfSymbol symbol =
                ELF64_R_SYM(entry.r_info) < symbols.size() ? symbols[ELF64_R_SYM(entry.r_info)] : ElfSymbol{};
            const Elf64_Shdr* named = symbol.name.empty() ? elf.section_of(symbol.entry) : nullptr;
            contents.relocations.push_back(
                {{entry.r_offset},
                 names_section ? std::optional<std::size_t>(section.sh_info - 1) : std::nullopt,
                 relocation_name(ELF64_R_TYPE(entry.r_info)),
                 std::string(named != nullptr ? elf.name_of(*named) : symbol.name),
                 entry.r_addend});
        }
    }
}

void list_libraries(const ElfFile& elf, Contents& contents) {
    for (const Elf64_Shdr& section : elf.sections()) {
        if (section.sh_type != SHT_DYNAMIC || section.sh_link >= elf.sections().size()) {
            continue;
        }
        for (const Elf64_Dyn& entry : elf.table<Elf64_Dyn>(section)) {
            const std::string name(string_at(elf.contents(elf.sections()[section.sh_link]), entry.d_un.d_val));
            if (entry.d_tag == DT_NEEDED) {
                contents.libraries.push_back({name});
            } else if (entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH) {
                contents.run_paths.push_back(name);
            } else if (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE) != 0) {
                contents.kind = "executable";
            }
        }
    }
}

} // namespace

Contents elf_contents(const ByteReader& file) {
    const ElfFile elf(file);
    const Elf64_Ehdr& header = elf.header();
    Contents contents{.name = file.file(),
                      .kind = std::array{"other", "object", "executable", "shared library", "other"}.at(
                          std::min<std::size_t>(header.e_type, ET_CORE)),
                      .is_position_independent = header.e_type == ET_DYN};
    contents.entry = header.e_entry != 0 ? std::optional(Address{header.e_entry}) : std::nullopt;
    list_regions(elf, contents);
    list_libraries(elf, contents);
    list_symbols(elf, contents);
    list_relocations(elf, contents);
    return contents;
}

} // namespace abide
