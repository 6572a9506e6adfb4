#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <optional>
#include <string_view>
#include <vector>

namespace abide {

/// A node of DWARF's tree. What is missing or damaged reads as absent.
class DwarfEntry {
public:
    explicit DwarfEntry(Dwarf_Die die) : die_(die) {}
    static std::optional<DwarfEntry> at(Dwarf* dwarf, Dwarf_Off offset) {
        Dwarf_Die die;
        return dwarf_offdie(dwarf, offset, &die) != nullptr ? std::optional(DwarfEntry(die)) : std::nullopt;
    }

    [[nodiscard]] Dwarf_Die* die() const { return &die_; }
    [[nodiscard]] int tag() const { return dwarf_tag(&die_); }
    [[nodiscard]] bool has(unsigned name) const { return dwarf_hasattr_integrate(&die_, name) != 0; }

    [[nodiscard]] Dwarf_Word number(unsigned name) const {
        Dwarf_Attribute attribute;
        Dwarf_Word value = 0;
        return dwarf_formudata(dwarf_attr_integrate(&die_, name, &attribute), &value) == 0 ? value : 0;
    }
    [[nodiscard]] std::string_view string(unsigned name) const {
        Dwarf_Attribute attribute;
        const char* value = dwarf_formstring(dwarf_attr_integrate(&die_, name, &attribute));
        return value != nullptr ? value : "";
    }
    [[nodiscard]] std::optional<DwarfEntry> reference(unsigned name) const {
        Dwarf_Attribute attribute;
        Dwarf_Die die;
        return dwarf_formref_die(dwarf_attr_integrate(&die_, name, &attribute), &die) != nullptr
                   ? std::optional(DwarfEntry(die))
                   : std::nullopt;
    }
    [[nodiscard]] std::vector<DwarfEntry> children() const {
        std::vector<DwarfEntry> all;
        Dwarf_Die child;
        for (int missing = dwarf_child(&die_, &child); missing == 0; missing = dwarf_siblingof(&child, &child)) {
            all.emplace_back(child);
        }
        return all;
    }

private:
    mutable Dwarf_Die die_; ///< libdw keeps a cache in it.
};

} // namespace abide
