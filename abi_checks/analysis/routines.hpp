// The routines of a CodeView, and what a caller may assume of each.
//
// Each routine is analysed by itself, on the assumption that its callees keep the convention. Where a local callee
// turns out not to, it is a helper with a convention of its own, and its callers are analysed again with its code
// followed as if it were theirs.
#pragma once

#include "abi_checks/code/go_code.hpp"
#include "abi_checks/code/provenance.hpp"
#include "emulator/a64/instruction.hpp"
#include "loader/view/code_view.hpp"

namespace abide {

/// No instruction at all, if nothing lies there.
inline Instruction instruction_at(const CodeView& view, Address pc) {
    return decode(static_cast<std::uint32_t>(view.number_at(pc, instruction_size).value_or(0)), pc);
}

inline bool is_padding(const Instruction& instruction) {
    return instruction.opcode == Opcode::hint && instruction.landing_pad == LandingPad::none &&
           instruction.signing.action == Signing::Action::none && instruction.n == Register::none;
}

/// A store above a routine's frame: to its stack arguments, or by mistake to its caller's frame.
struct StoreAboveFrame {
    std::int64_t offset = 0; ///< From sp on entry.
    std::int64_t size = 0;
    Address instruction;

    friend auto operator<=>(const StoreAboveFrame&, const StoreAboveFrame&) = default;
};

/// What the analysis of a routine tells its callers.
struct Summary {
    enum class Conduct : std::uint8_t { not_analysed, conforms, unknown, deviates };

    Conduct conduct = Conduct::not_analysed;
    bool may_return = true;
    RegisterSet keeps;   ///< They come back unchanged on every path, scratch registers too.
    RegisterSet updates; ///< Arguments whose new value may come from the old, such as a pointer that it steps on.
    std::vector<StoreAboveFrame> stores_above_frame;

    friend bool operator==(const Summary&, const Summary&) = default;
};

struct Routine {
    Address entry;
    const Symbol* symbol = nullptr;
    Visibility visibility = Visibility::local;
    bool is_hand_written = false;
    bool has_unwind_entry = false;
    bool is_special = false; ///< A helper that a compiler calls by rules of its own.
    bool is_go = false;
    Summary summary;
};

/// What a call or a tail call reaches.
struct Callee {
    enum class Returns : std::uint8_t { perhaps, surely, never };

    Address address;                     ///< Behind any stub. Null for a pointer that is not known.
    std::string_view name;               ///< Empty if it has none.
    const Routine* routine = nullptr;    ///< If it is in the view, and the linker cannot put another in its place.
    const Routine* definition = nullptr; ///< If it is in the view at all.
    Returns returns = Returns::perhaps;
    bool is_public = true;
    /// `.variant_pcs` may stand for SVE's or SME's too, which ask at least as much as the vector PCS does.
    const Convention* convention = &standard_pcs;
};

class Routines {
public:
    /// Starts with those that symbols and unwind tables show.
    Routines(const CodeView& view, const Policy& policy);

    [[nodiscard]] const CodeView& view() const { return *view_; }
    [[nodiscard]] const Policy& policy() const { return *policy_; }
    [[nodiscard]] std::deque<Routine>& all() { return routines_; }
    [[nodiscard]] const Routine* at(Address entry) const;
    /// For one that only a call or a pointer shows. Returns null if it is known already, or is no code.
    Routine* add(Address entry);
    /// From the last entry at or below the address to the next one.
    [[nodiscard]] AddressRange between_entries(Address address) const;
    /// Whether a symbol or an unwind table says that a routine starts there.
    [[nodiscard]] bool is_declared_entry(Address address) const;

    [[nodiscard]] bool is_hand_written(Address address) const;
    /// Null for other than Go's code.
    [[nodiscard]] const GoTable* go_table_for(Address address) const;
    /// Where a PLT entry, a stub or a veneer leads; any other address unchanged.
    [[nodiscard]] Address behind_stubs(Address target) const;
    /// `target` is behind any stub.
    [[nodiscard]] Callee callee(Address branch, Address target) const;

private:
    void add_declared_entries();
    [[nodiscard]] bool is_public_call(Address branch, const Routine& routine) const;

    const CodeView* view_;
    const Policy* policy_;
    Modules modules_;
    std::optional<Provenance> provenance_; ///< For a linked file.
    std::deque<Routine> routines_;
    std::map<Address, const Routine*> by_entry_;
    std::vector<Address> declared_entries_;
};

} // namespace abide
