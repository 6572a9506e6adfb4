#pragma once

#include "support/address.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace abide {

/// From the narrowest to the widest. A hidden symbol is visible to the other objects of its image.
enum class Visibility : std::uint8_t { local, hidden, global };

struct Symbol {
    std::string_view name; ///< Points into the image's file.
    Address address;
    std::uint64_t size = 0; ///< 0 if the source gave none.
    Address section_end;
    Visibility visibility = Visibility::local;
    bool in_code = false;
    bool typed_function = false;
    bool is_bare = false;        ///< No compiler would write it so: in ELF, it lacks a type or a size.
    bool is_variant_pcs = false; ///< It is marked as keeping more registers than the base convention asks.

    [[nodiscard]] bool may_cover(Address other) const {
        return address <= other && other < (size != 0 ? address + size : section_end);
    }
};

class SymbolTable {
public:
    SymbolTable() = default;
    explicit SymbolTable(std::vector<Symbol> symbols);

    /// In order of address; of several at one address, the best name comes last.
    [[nodiscard]] std::span<const Symbol> all() const { return symbols_; }
    /// The symbols at or below `address`.
    [[nodiscard]] std::span<const Symbol> up_to(Address address) const;
    [[nodiscard]] const Symbol* at(Address address) const;
    [[nodiscard]] std::span<const Symbol> all_at(Address address) const;
    [[nodiscard]] std::span<const Symbol> within(AddressRange range) const;
    /// The nearest symbol at or below `address`, if it may reach that far.
    [[nodiscard]] const Symbol* covering(Address address) const;

private:
    std::vector<Symbol> symbols_;
};

/// A C++ name as its source spells it; any other name unchanged.
std::string demangled(std::string_view name);

} // namespace abide
