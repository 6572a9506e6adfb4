#pragma once

#include "support/address.hpp"
#include "support/file.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

struct Dwarf;
struct Elf;

namespace abide {

struct SourceLine {
    Path file;
    std::uint32_t line = 0;
};

/// One contiguous piece of the code of a compilation unit.
struct UnitRange {
    AddressRange range;
    std::uint64_t unit = 0; ///< The same for all pieces of a unit, and never 0.
    bool assembly = false;
};

/// An image's DWARF. Whatever is missing or damaged reads as absent.
class DebugInfo {
public:
    explicit DebugInfo(std::span<const std::byte> elf_file);
    DebugInfo(const DebugInfo&) = delete;
    DebugInfo& operator=(const DebugInfo&) = delete;
    ~DebugInfo();

    /// In order of address.
    [[nodiscard]] std::span<const UnitRange> units() const { return units_; }
    [[nodiscard]] const UnitRange* unit_at(Address address) const;
    [[nodiscard]] std::optional<SourceLine> line_at(Address address) const;
    /// Whether the function at `entry` is declared with another calling convention, such as preserve_none.
    [[nodiscard]] bool has_own_convention(Address entry) const;

private:
    Elf* elf_ = nullptr;
    Dwarf* dwarf_ = nullptr;
    std::vector<UnitRange> units_;
};

} // namespace abide
