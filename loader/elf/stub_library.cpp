#include "loader/elf/stub_library.hpp"

namespace abide {
namespace {

/// The positions in the table of the symbols that a stub keeps. The linker moves a variable's aliases with it.
std::vector<std::size_t> choose_symbols(std::span<const ElfSymbol> symbols, const std::set<std::string_view>& names) {
    std::set<Elf64_Addr> variables;
    for (const auto& [name, entry] : symbols) {
        if (ELF64_ST_TYPE(entry.st_info) == STT_OBJECT && names.contains(name)) {
            variables.insert(entry.st_value);
        }
    }
    std::vector<std::size_t> chosen;
    for (std::size_t index = 0; index < symbols.size(); ++index) {
        if (const auto& [name, entry] = symbols[index];
            ELF64_ST_BIND(entry.st_info) == STB_LOCAL || names.contains(name) || variables.contains(entry.st_value)) {
            chosen.push_back(index);
        }
    }
    return chosen;
}

/// What the stub keeps of a section. It has all of the library's, so that their numbers stay right.
std::string contents_in_stub(const ElfFile& elf, const Elf64_Shdr& section, std::span<const std::size_t> chosen) {
    std::string kept;
    switch (section.sh_type) {
    case SHT_DYNSYM:
    case SHT_GNU_versym:
        for (const std::size_t index : chosen) {
            kept += as_characters(elf.contents(section)).substr(index * section.sh_entsize, section.sh_entsize);
        }
        return kept;
    case SHT_DYNAMIC:
        // Without DT_NEEDED the linker does not open the libraries that this one needs.
        for (const Elf64_Dyn& entry : elf.table<Elf64_Dyn>(section)) {
            if (entry.d_tag == DT_SONAME || entry.d_tag == DT_NULL) {
                kept += as_characters(std::as_bytes(std::span(&entry, 1)));
            }
        }
        return kept;
    case SHT_STRTAB:
    case SHT_GNU_verdef:
    case SHT_GNU_verneed:
    case SHT_NOTE:
        return std::string(as_characters(elf.contents(section)));
    default:
        return kept;
    }
}

} // namespace

StubLibrary::StubLibrary(const Path& library)
    : file_(library), elf_({file_.bytes(), library}), symbols_(elf_.symbols(SHT_DYNSYM)) {}

std::string StubLibrary::with_only(const std::set<std::string_view>& names) const {
    constexpr std::size_t alignment = 8;
    const std::vector<std::size_t> chosen = choose_symbols(symbols_, names);
    std::vector<Elf64_Shdr> sections = elf_.sections();
    std::string body;
    for (Elf64_Shdr& section : sections) {
        const std::string contents = contents_in_stub(elf_, section, chosen);
        section.sh_offset = section.sh_type != SHT_NULL ? sizeof(Elf64_Ehdr) + body.size() : 0;
        section.sh_size = contents.size();
        body.append(contents).append(-contents.size() % alignment, '\0');
    }
    Elf64_Ehdr header = elf_.header();
    header.e_phoff = header.e_phnum = 0;
    header.e_shoff = sizeof header + body.size();
    return text("{}{}{}", as_characters(std::as_bytes(std::span(&header, 1))), body,
                as_characters(std::as_bytes(std::span(sections))));
}

} // namespace abide
