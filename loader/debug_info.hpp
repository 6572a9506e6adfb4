#pragma once

#include "support/address.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace abide {

struct DebugSection {
    std::string name; ///< As ELF spells it: ".debug_info".
    std::span<const std::byte> bytes;
    std::uint64_t inflated_size = 0; ///< Not 0 if `bytes` is a zlib stream.
};

struct SourceLine {
    std::string file;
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
    explicit DebugInfo(std::vector<DebugSection> sections);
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
    class Reader;
    std::unique_ptr<Reader> reader_;
    std::vector<UnitRange> units_;
};

} // namespace abide
