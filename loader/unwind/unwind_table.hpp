// An unwind table tells a debugger, a profiler or a C++ exception how to get from an instruction to the caller's state.
// For each instruction it has a row, which says how to compute the canonical frame address (CFA), that is sp at the
// call, and where each of the caller's registers lies:
//
//     stp x29, x30, [sp, #-32]!      CFA = sp
//     mov x29, sp                    CFA = sp + 32, x29 at CFA - 32, x30 at CFA - 24
//
// ELF files encode the rows as DWARF's call frame information, in .eh_frame. Mach-O files have one word for each
// function instead, Apple's compact unwind encoding, and fall back on DWARF. Both are read into the same rows here.
#pragma once

#include "loader/byte_reader.hpp"
#include "support/address.hpp"

#include <array>

namespace abide {

/// Registers are numbered as in DWARF for the Arm 64-bit Architecture: x0-x30, sp, and v0-v31 from 64.
struct UnwindRow {
    struct Place {
        enum class Kind : std::uint8_t { unchanged, undefined, on_stack, in_register, expression };

        Kind kind = Kind::unchanged;
        std::int32_t where = 0; ///< The offset from the CFA, or the register.

        friend bool operator==(Place, Place) = default;
    };

    static constexpr unsigned frame_pointer = 29;
    static constexpr unsigned link = 30;
    static constexpr unsigned sp = 31;
    static constexpr unsigned first_vector = 64;

    Address start;
    unsigned cfa_register = sp;
    std::int64_t cfa_offset = 0;
    bool cfa_is_expression = false;
    bool is_link_signed = false;
    std::array<Place, 32> general{}; ///< The return address is x30's, whichever column the table gives it.
    std::array<Place, 16> vectors{};
};

/// The part of a table that describes one piece of code.
struct UnwindEntry {
    AddressRange range;
    Address landing_pad_table; ///< The "language-specific data area", if there is one.
    Address personality_slot;  ///< In a linked Mach-O file, where the pointer to the routine that reads it lies.

    std::uint32_t compact_encoding = 0; ///< Zero for DWARF. A compact encoding holds only at calls.
    std::span<const std::byte> common_program;
    std::span<const std::byte> program;
    std::uint32_t code_factor = 1;
    std::int32_t data_factor = 1;
    std::uint32_t return_column = UnwindRow::link;
    bool is_signal_frame = false;
};

/// Where an exception goes that is thrown by a call in `range`.
struct LandingPadRange {
    AddressRange range;
    Address pad;
};

/// A section's bytes, and where they lie.
struct PlacedBytes {
    Address address;
    std::span<const std::byte> bytes;
};

// These throw an Error that names `file` if the table is damaged.

std::vector<UnwindEntry> read_eh_frame(PlacedBytes section, const std::string& file);
/// Of a linked Mach-O file's __unwind_info. `base` is the address of the file's header.
std::vector<UnwindEntry> read_unwind_info(std::span<const std::byte> section, Address base, const std::string& file);
/// Of a Mach-O object's __compact_unwind, once it is relocated.
std::vector<UnwindEntry> read_compact_unwind(std::span<const std::byte> section, const std::string& file);

/// In order of address. The first starts where the entry does.
std::vector<UnwindRow> rows_of(const UnwindEntry& entry, const std::string& file);
UnwindRow compact_row(const UnwindEntry& entry);
/// `table` runs from the entry's `landing_pad_table` to the end of that section.
std::vector<LandingPadRange> read_landing_pads(const UnwindEntry& entry, PlacedBytes table, const std::string& file);

/// The entry that holds the address, among entries that are in order of address.
const UnwindEntry* unwind_entry_at(std::span<const UnwindEntry> entries, Address address);
/// The row that holds at the address, which must lie in the rows' entry.
const UnwindRow& row_at(std::span<const UnwindRow> rows, Address address);

} // namespace abide
