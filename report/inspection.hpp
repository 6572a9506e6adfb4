#pragma once

#include "harness/inspect/inspect.hpp"

namespace abide {

constexpr std::array<std::string_view, 7> inspection_parts{"segments", "sections",    "libraries", "imports",
                                                           "symbols",  "relocations", "code"};

struct InspectionView {
    Words parts;          ///< All, if it is empty.
    std::string function; ///< If set, only its code.

    [[nodiscard]] bool shows(std::string_view part) const;
};

using TextSink = std::function<void(std::string_view)>;

// A library's listing is long, so these hand it over in pieces.
void write_inspection(const Inspection& inspection, const InspectionView& view, const TextSink& write);
/// The format is in docs/inspecting.md. Either of the first two may be absent.
void write_inspection_json(const Inspection* inspection, std::span<const Placements> routines,
                           const InspectionView& view, const TextSink& write);

std::string placements_text(const Placements& placements);
/// "x0", "d0, d1", "address in x8".
std::string place_text(const Place& place);
/// "r-x".
std::string permissions_text(Permissions permissions);

} // namespace abide
