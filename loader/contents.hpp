// What a file holds, in the same terms for ELF and Mach-O. It is for showing, and keeps all that the file says.
#pragma once

#include "loader/byte_reader.hpp"
#include "loader/image.hpp"
#include "loader/target.hpp"

namespace abide {

struct Contents {
    struct Region {
        std::string name;
        Address address;
        std::uint64_t size = 0;
        std::uint64_t file_size = 0;
        Permissions permissions;         ///< None if it is not loaded.
        std::span<const std::byte> code; ///< Of a section that holds instructions.
    };
    struct Name {
        std::string_view name;
        Address address;
        std::uint64_t size = 0;
        std::optional<std::size_t> section; ///< Absent if it is absolute or common.
        std::string_view binding;           ///< local, hidden, weak or global.
    };
    struct Import {
        std::string_view name;
        std::string library; ///< Empty if it is not known.
        bool is_weak = false;
        bool is_missing = false;
    };
    struct Library {
        std::string name;
        std::string found_at; ///< Empty if it is missing.
    };
    struct Relocation {
        Address place;
        std::optional<std::size_t> section; ///< In an object, where addresses alone do not tell.
        std::string type;
        std::string symbol;
        std::int64_t addend = 0;
    };

    std::string name;
    Target target = Target::linux_os;
    std::string_view kind; ///< object, executable, shared library or other.
    bool is_position_independent = false;
    bool has_debug_information = false;
    std::optional<Address> entry;
    std::string interpreter;
    std::vector<std::string> run_paths;
    std::vector<Region> segments;
    std::vector<Region> sections;
    std::vector<Name> symbols;
    std::vector<Library> libraries;
    std::vector<Import> imports;
    std::vector<Relocation> relocations;

    std::vector<std::pair<std::size_t, AddressRange>> data_in_code; ///< By section.
};

// These throw an Error that says what the file is, if it is not for AArch64.
Contents elf_contents(const ByteReader& file);
Contents macho_contents(const ByteReader& file);

} // namespace abide
