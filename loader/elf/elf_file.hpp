// An ELF file has two tables of contents: program headers say what to map, and section headers, which running does not
// need, say where symbols and debug information are. See the System V gABI, chapters 4 and 5, and Arm's AAELF64.
#pragma once

#include "loader/byte_reader.hpp"

#include <elf.h>

#include <string_view>
#include <vector>

namespace abide {

struct ElfSymbol {
    std::string_view name;
    Elf64_Sym entry;
};

/// $x and $d mark code and data, and never name anything.
inline bool is_mapping_symbol(std::string_view name) {
    return (name.starts_with("$x") || name.starts_with("$d")) && (name.size() == 2 || name[2] == '.');
}

class ElfFile {
public:
    explicit ElfFile(ByteReader reader);

    [[nodiscard]] const ByteReader& reader() const { return reader_; }
    [[nodiscard]] const Elf64_Ehdr& header() const { return header_; }
    [[nodiscard]] const std::vector<Elf64_Phdr>& program_headers() const { return program_headers_; }
    [[nodiscard]] const std::vector<Elf64_Shdr>& sections() const { return sections_; }

    [[nodiscard]] std::string_view name_of(const Elf64_Shdr& section) const;
    [[nodiscard]] std::span<const std::byte> contents(const Elf64_Shdr& section) const;
    /// Null for an undefined, absolute or common symbol.
    [[nodiscard]] const Elf64_Shdr* section_of(const Elf64_Sym& symbol) const;
    /// That table, or the dynamic one if the file is stripped.
    [[nodiscard]] std::vector<ElfSymbol> symbols(Elf64_Word table_type = SHT_SYMTAB) const;

    template <typename T>
    [[nodiscard]] std::vector<T> table(const Elf64_Shdr& section) const {
        return reader_.read_table<T>(FileOffset{section.sh_offset}, section.sh_size, "a section");
    }

private:
    void read_section_headers();
    [[nodiscard]] std::span<const std::byte> string_table(std::uint64_t index) const;

    ByteReader reader_;
    Elf64_Ehdr header_{};
    std::vector<Elf64_Phdr> program_headers_;
    std::vector<Elf64_Shdr> sections_;
};

} // namespace abide
