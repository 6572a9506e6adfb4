#pragma once

// What a guest sees of libSystem: for each function a stub that traps to the host, and for each variable its memory.

#include "emulator/guest.hpp"

namespace abide::darwin {

struct Export;

struct AbsentSymbol {
    std::string_view name;
    std::string_view library; ///< The part of macOS that has it. Empty for libSystem.

    friend bool operator==(const AbsentSymbol&, const AbsentSymbol&) = default;
};

class Stubs {
public:
    /// Where in a stub lies the code that calls x16, and then traps again.
    static constexpr std::uint64_t callback_offset = 2 * instruction_size;
    /// Where that second trap lies.
    static constexpr std::uint64_t resume_offset = 6 * instruction_size;

    explicit Stubs(Guest& guest) : guest_(&guest) {}

    /// Adds the module. The layout must have been chosen.
    void map();

    /// By the name that C uses. Null if abide's libSystem lacks it.
    [[nodiscard]] Address address_of(std::string_view name) const;
    /// Code that sets sp from x16 and jumps to x30.
    [[nodiscard]] Address non_local_jump() const { return code_.end; }
    [[nodiscard]] bool contains(Address address) const { return code_.contains(address); }
    [[nodiscard]] static Address start_of(Address inside);
    [[nodiscard]] bool makes_callback_at(Address address) const {
        return contains(address) && address - start_of(address) == callback_offset + 2 * instruction_size;
    }
    /// The function whose stub starts there.
    [[nodiscard]] const Export* entered_at(Address address) const;

    /// An address for a symbol that abide lacks. Any use of it faults, and `absent_at` then gives the symbol.
    Address stand_in_for(AbsentSymbol symbol);
    [[nodiscard]] const AbsentSymbol* absent_at(Address address) const;

private:
    Guest* guest_;
    AddressRange code_;
    Address data_;
    std::map<Address, AbsentSymbol> absent_;
};

} // namespace abide::darwin
