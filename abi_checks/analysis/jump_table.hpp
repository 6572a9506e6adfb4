// A `switch` or a hand-written dispatch becomes a jump through a table:
//
//     cmp  w0, #4                  // The bounds check, which gives the number of entries. It may be absent.
//     b.hi default
//     adr  x1, table
//     ldrb w0, [x1, w0, uxtw]      // An entry.
//     adr  x1, first_case
//     add  x1, x1, w0, sxtb #2     // A target.
//     br   x1
//
// A `JumpTable` describes such a value at any of these stages.
#pragma once

#include "abi_checks/analysis/routines.hpp"

namespace abide {

/// The value is `origin + (entry << shift)`, or minus, for one of the entries.
struct JumpTable {
    Address start;           ///< Null if there is no table, and the index itself is the entry.
    std::uint32_t step = 1;  ///< From one entry to the next.
    std::uint32_t count = 0; ///< The most entries that the index can reach, or 0 if that is not known.
    std::uint8_t entry_size = 0;
    bool is_signed = false;
    Address origin;
    std::uint8_t shift = 0;
    bool is_subtracted = false;

    friend auto operator<=>(const JumpTable&, const JumpTable&) = default;

    /// Nothing if the entry lies outside the file.
    [[nodiscard]] std::optional<Address> target(const CodeView& view, std::uint64_t index) const;
};

/// Where a jump through the table can go, each target with whether that is certain. Without a bounds check the table is
/// taken to end at the first entry that leads out of `routine`, or to a place of which `fits` does not hold.
std::map<Address, bool> read_targets(const Routines& routines, const JumpTable& table, AddressRange routine,
                                     bool is_hand_written, const std::function<bool(Address)>& fits);

} // namespace abide
