#pragma once

#include "loader/types.hpp"
#include "support/address.hpp"
#include "support/file.hpp"

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

struct Dwarf;
struct Elf;

namespace abide {

class DwarfEntry;

struct SourceLine {
    Path file;
    std::uint32_t line = 0;
};

/// Where the linker put a piece of an object's code.
struct Placement {
    AddressRange linked;
    Address in_object;
};

/// An ELF file that holds DWARF.
struct DwarfFile {
    std::span<const std::byte> elf;
    std::vector<std::byte> copy;         ///< Stands in for `elf`, if the file exists only in memory.
    std::vector<Placement> placements;   ///< In order. None if its addresses are the image's.
    const MappedFile* mapping = nullptr; ///< That `elf` lies in, if its pages may be released after reading.
};

/// One contiguous piece of the code of a compilation unit.
struct UnitRange {
    AddressRange range;
    std::uint64_t unit = 0; ///< The same for all pieces of a unit, and never 0.
    bool assembly = false;
    std::uint64_t moved_by = 0; ///< From the address that the DWARF gives.
};

/// The types that have been read, so that prototypes share them. Only a few levels of pointers are followed, so the key
/// has a type's entry, and behind how many pointers that lay. With each type goes the count of its parts.
using KnownTypes = std::map<std::pair<const void*, unsigned>, std::pair<TypeRef, unsigned>>;

/// An image's DWARF. Whatever is missing or damaged reads as absent.
class DebugInfo {
public:
    explicit DebugInfo(std::vector<DwarfFile> files);
    DebugInfo(const DebugInfo&) = delete;
    DebugInfo& operator=(const DebugInfo&) = delete;
    ~DebugInfo();

    /// In order of address.
    [[nodiscard]] std::span<const UnitRange> units() const { return units_; }
    [[nodiscard]] const UnitRange* unit_at(Address address) const;
    [[nodiscard]] std::optional<SourceLine> line_at(Address address) const;
    /// Whether the function at `entry` is declared with another calling convention, such as preserve_none.
    [[nodiscard]] bool has_own_convention(Address entry) const;

    /// The labels of assembly units that no longer say where their code is, as dsymutil leaves them.
    [[nodiscard]] const std::vector<std::string_view>& stray_labels() const { return stray_labels_; }
    /// The declaration or definition of a function with external linkage. `user` is in the unit to ask first.
    [[nodiscard]] std::optional<Prototype> prototype_named(std::string_view name, Address user) const;
    /// Of the function that begins there, whatever its linkage. Nothing for a copy that the compiler has specialised.
    [[nodiscard]] std::optional<Prototype> prototype_at(Address entry, std::string_view name) const;
    /// The functions that have code, and for each global pointer to a function its type under the pointer's name.
    [[nodiscard]] std::vector<Prototype> defined_prototypes() const;

private:
    [[nodiscard]] std::optional<DwarfEntry> function_at(Address entry) const;

    struct Unit {
        Dwarf* dwarf;
        std::uint64_t offset;
    };
    struct FunctionRange {
        AddressRange range;
        std::uint64_t offset; ///< Of the function's entry in the debug information.
    };

    void add_units(const DwarfFile& file);
    void index_functions() const;
    void release_entries() const;
    [[nodiscard]] const Unit& unit_of(const UnitRange& piece) const { return roots_[piece.unit - 1]; }

    std::vector<DwarfFile> files_;
    std::vector<std::pair<Elf*, Dwarf*>> handles_;
    std::vector<Unit> roots_;
    std::vector<std::pair<const MappedFile*, std::span<const std::byte>>> mapped_entries_; ///< Of .debug_info.
    std::vector<std::string_view> stray_labels_;
    mutable bool are_functions_indexed_ = false;
    mutable std::unordered_multimap<std::string_view, std::pair<const Unit*, std::uint64_t>> functions_;
    mutable KnownTypes types_;
    mutable std::unordered_map<const Unit*, std::vector<FunctionRange>> function_ranges_; ///< Of the units asked about.
    std::vector<UnitRange> units_;
};

} // namespace abide
