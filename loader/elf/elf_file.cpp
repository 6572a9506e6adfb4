#include "loader/elf/elf_file.hpp"

#include "loader/identify.hpp"

#include <algorithm>

namespace abide {

ElfFile::ElfFile(ByteReader reader) : reader_(std::move(reader)) {
    require_aarch64_elf(reader_);
    header_ = reader_.read<Elf64_Ehdr>(FileOffset{0}, "the ELF header");
    if (header_.e_phnum != 0 && header_.e_phentsize != sizeof(Elf64_Phdr)) {
        reader_.fail("its program headers have the wrong size");
    }
    program_headers_ = reader_.read_table<Elf64_Phdr>(FileOffset{header_.e_phoff}, header_.e_phnum * sizeof(Elf64_Phdr),
                                                      "the program header table");
    read_section_headers();
}

void ElfFile::read_section_headers() {
    if (header_.e_shoff == 0 || header_.e_shentsize != sizeof(Elf64_Shdr)) {
        return;
    }
    constexpr std::string_view part = "the section header table";
    const FileOffset start{header_.e_shoff};
    // A count that does not fit the header is kept in the first entry.
    const std::uint32_t count = header_.e_shnum != 0
                                    ? header_.e_shnum
                                    : static_cast<std::uint32_t>(reader_.read<Elf64_Shdr>(start, part).sh_size);
    sections_ = reader_.read_table<Elf64_Shdr>(start, count * sizeof(Elf64_Shdr), part);
    for (const Elf64_Shdr& section : sections_) {
        static_cast<void>(contents(section)); // Refuse a cut file now, and not in the middle of a run.
    }
}

std::span<const std::byte> ElfFile::contents(const Elf64_Shdr& section) const {
    if (section.sh_type == SHT_NOBITS || section.sh_type == SHT_NULL) {
        return {};
    }
    return reader_.slice(FileOffset{section.sh_offset}, section.sh_size, "a section");
}

std::span<const std::byte> ElfFile::string_table(std::uint64_t index) const {
    return index < sections_.size() ? contents(sections_[index]) : std::span<const std::byte>{};
}

std::string_view ElfFile::name_of(const Elf64_Shdr& section) const {
    const std::uint64_t names = header_.e_shstrndx == SHN_XINDEX ? sections_.front().sh_link : header_.e_shstrndx;
    return string_at(string_table(names), section.sh_name);
}

const Elf64_Shdr* ElfFile::section_of(const Elf64_Sym& symbol) const {
    const bool in_section = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE;
    return in_section && symbol.st_shndx < sections_.size() ? &sections_[symbol.st_shndx] : nullptr;
}

std::vector<ElfSymbol> ElfFile::symbols(Elf64_Word table_type) const {
    auto section = std::ranges::find(sections_, table_type, &Elf64_Shdr::sh_type);
    if (section == sections_.end()) {
        section = std::ranges::find(sections_, Elf64_Word{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
    }
    if (section == sections_.end()) {
        return {};
    }
    const auto names = string_table(section->sh_link);
    const auto entries = table<Elf64_Sym>(*section);
    std::vector<ElfSymbol> found;
    found.reserve(entries.size());
    for (const Elf64_Sym& entry : entries) {
        found.push_back({string_at(names, entry.st_name), entry});
    }
    return found;
}

} // namespace abide
