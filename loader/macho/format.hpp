#pragma once

// A Mach-O file is a header and a list of load commands. These describe the segments, and point into the last one,
// __LINKEDIT, for symbols and fixups. The layouts are those of Apple's <mach-o/loader.h>, <mach-o/nlist.h> and
// <mach-o/fat.h>.

#include <array>
#include <cstdint>

namespace abide::macho {

// NOLINTNEXTLINE(performance-enum-size): the size in the file
enum class FileType : std::uint32_t {
    object = 1,
    executable = 2,
    dylib = 6,
    bundle = 8,
    dsym = 10
}; // NOLINT(performance-enum-size)

struct Header {
    static constexpr std::uint32_t subsections_via_symbols = 0x2000;
    static constexpr std::uint32_t position_independent = 0x20'0000;

    std::uint32_t magic;
    std::uint32_t cpu_type;
    std::uint32_t cpu_subtype;
    FileType type;
    std::uint32_t command_count;
    std::uint32_t commands_size;
    std::uint32_t flags;
    std::uint32_t reserved;
};

enum class Command : std::uint32_t {
    symtab = 0x2,
    unix_thread = 0x5,
    dysymtab = 0xb,
    load_dylib = 0xc,
    id_dylib = 0xd,
    segment = 0x19,
    uuid = 0x1b,
    dyld_info = 0x22,
    function_starts = 0x26,
    encryption_info = 0x2c,
    load_weak_dylib = 0x8000'0018,
    rpath = 0x8000'001c,
    reexport_dylib = 0x8000'001f,
    dyld_info_only = 0x8000'0022,
    load_upward_dylib = 0x8000'0023,
    main = 0x8000'0028,
    exports_trie = 0x8000'0033,
    chained_fixups = 0x8000'0034,
};

struct CommandHeader {
    Command command;
    std::uint32_t size;
};

// The commands' bodies follow, without that header.

using Name = std::array<char, 16>;

struct SegmentCommand {
    static constexpr std::uint32_t read_only_after_fixups = 0x10;

    Name name;
    std::uint64_t address;
    std::uint64_t size;
    std::uint64_t file_offset;
    std::uint64_t file_size;
    std::uint32_t most_protection;
    std::uint32_t protection;
    std::uint32_t section_count;
    std::uint32_t flags;
};

enum class SectionType : std::uint8_t {
    zero_fill = 0x1,
    initializer_pointers = 0x9,
    terminator_pointers = 0xa,
    thread_data = 0x11,
    thread_zero_fill = 0x12,
    initializer_offsets = 0x16,
};

struct Section {
    Name name;
    Name segment_name;
    std::uint64_t address;
    std::uint64_t size;
    std::uint32_t file_offset;
    std::uint32_t alignment; ///< As a power of two.
    std::uint32_t relocations_offset;
    std::uint32_t relocation_count;
    std::uint32_t flags;
    std::array<std::uint32_t, 3> reserved;

    [[nodiscard]] SectionType type() const { return static_cast<SectionType>(flags); }
    [[nodiscard]] bool holds_code() const {
        constexpr std::uint32_t pure_or_some_instructions = 0x8000'0400;
        return (flags & pure_or_some_instructions) != 0;
    }
};

/// A part of __LINKEDIT.
struct Extent {
    std::uint32_t offset;
    std::uint32_t size;
};

struct DyldInfo {
    Extent rebases;
    Extent binds;
    Extent weak_binds;
    Extent lazy_binds;
    Extent exports;
};

struct SymtabCommand {
    std::uint32_t symbols_offset;
    std::uint32_t symbol_count;
    Extent names;
};

struct DysymtabCommand {
    std::array<std::uint32_t, 16> other_tables;
    std::uint32_t local_relocations_offset;
    std::uint32_t local_relocation_count;
};

struct MainCommand {
    std::uint64_t entry_offset;
    std::uint64_t stack_size;
};

struct ThreadCommand {
    std::uint32_t flavor;
    std::uint32_t count;
    std::array<std::uint64_t, 32> x_and_sp;
    std::uint64_t pc;
};

struct EncryptionInfo {
    Extent encrypted;
    std::uint32_t method; ///< 0 if there is none.
};

struct Relocation {
    std::int32_t offset;
    std::uint32_t kind;

    [[nodiscard]] std::uint32_t symbol() const { return kind & 0xff'ffff; }
    /// An external ARM64_RELOC_PAGE21.
    [[nodiscard]] bool is_page_of_symbol() const { return kind >> 27 == 0b00111; }
    /// An external ARM64_RELOC_BRANCH26.
    [[nodiscard]] bool is_branch_to_symbol() const { return kind >> 27 == 0b00101; }
};

/// The entries of the symbol table that make up the debug map.
enum class Stab : std::uint8_t { function = 0x24, object_file = 0x66 };

struct SymbolEntry {
    std::uint32_t name;
    std::uint8_t type;
    std::uint8_t section; ///< From 1.
    std::uint16_t description;
    std::uint64_t value;

    [[nodiscard]] bool is_stab() const { return (type & 0xe0) != 0; }
    [[nodiscard]] bool is(Stab stab) const { return type == static_cast<std::uint8_t>(stab); }
    [[nodiscard]] bool is_external() const { return (type & 0x01) != 0; }
    [[nodiscard]] bool is_private_external() const { return (type & 0x10) != 0; }
    [[nodiscard]] bool is_undefined() const { return !is_stab() && (type & 0x0e) == 0 && value == 0; }
    [[nodiscard]] bool is_in_section() const { return !is_stab() && (type & 0x0e) == 0x0e; }
    [[nodiscard]] bool is_weak_definition() const { return (description & 0x80) != 0; }
};

} // namespace abide::macho
