// A register that does not come back as it went in: x19-x29, d8-d15, the return address and FPCR. And x18.
#pragma once

#include "abi_checks/stories/namer.hpp"

namespace abide {

/// Why a register does not hold its value from the call.
enum class Mistake : std::uint8_t {
    never_saved,
    not_restored, ///< Saved, and not loaded again on this path.
    written_after_restore,
    saved_too_late,
    half_saved,
    half_restored,
    slot_overwritten,
    wrong_slot,
};

/// What a routine did with one register. An address is null where there was no such instruction, or none is known.
struct RegisterHistory {
    Mistake mistake = Mistake::never_saved;
    Address culprit;
    Address first_write;
    Address last_write;
    Address save;
    Address restore;
    Address overwrite;
    bool overwritten_by_callee = false; ///< By a public one.
    AddressRange slot;
};

constexpr const char* wrong_slot_fix =
    "load from the address of the save: check the order of the registers and of the pops, the offset, and where sp is";

struct LostRegister {
    Register reg = Register::none;
    RegisterSet registers; ///< All that the same mistake loses.
    RegisterHistory history;
    Address routine; ///< That answers for it.
    Address owner;   ///< Of the frame.
    Address exit;
    std::optional<std::uint64_t> entry_value; ///< Only a run knows it.
    Register mistaken_for = Register::none;   ///< The register whose saved value it gets.
    bool makes_calls = false;
};

Rule rule_for_preserving(Register reg);
Story tell_lost_register(const Namer& namer, const LostRegister& loss);

// These are about x30, and have no location yet.

/// A call overwrites it.
Story tell_lost_link(const Namer& namer, Address routine, const RegisterHistory& history);
/// It is loaded from the stack, and is not the return address.
Story tell_misloaded_link(const Namer& namer, Address routine, const RegisterHistory& history);
Story tell_overwritten_link(const Namer& namer, Address routine, std::optional<std::uint64_t> entry_value);
/// The routine leaves through a register that never held the return address.
Story tell_wrong_way_back(const Namer& namer, Address routine, Register target);

Story tell_missing_return(const Namer& namer, Address last_instruction);
/// `part` says what in FPCR changes, if that is known.
Story tell_changed_fpcr(const Namer& namer, Address routine, Address write, std::string_view part,
                        std::optional<std::uint64_t> entry_value);
Story tell_reserved_register(const Namer& namer, Address instruction, Register reg, bool is_written);

} // namespace abide
