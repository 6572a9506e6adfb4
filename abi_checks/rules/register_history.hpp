#pragma once

#include "abi_checks/rules/scene.hpp"

#include <optional>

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

/// What the top frame did with one register. An address is null where there was no such instruction, or none is known.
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

/// Reconstructs it from the frame's records and the code. `entry_value` is what the register held at the call.
RegisterHistory history_of(const Scene& scene, Register reg, std::uint64_t entry_value);

/// The latest write of the register that is known of, in the frame at `depth`, which must have written it.
Address last_write_in(const Scene& scene, std::size_t depth, Register reg);

/// The instructions that moved sp in the top frame, as far as they are known, as a sentence; or nothing.
std::string describe_sp_moves(const Scene& scene);

/// For a slot that no watched store has hit: `notes`, and the call that is likely to have done it.
std::vector<std::string> with_suspect(const Scene& scene, const RegisterHistory& history,
                                      std::vector<std::string> notes);

/// `last` is the block with which a private routine returned.
std::string describe_unbalanced(const Scene& scene, const Block& last);

constexpr const char* wrong_slot_fix =
    "load from the address of the save: check the order of the registers and of the pops, the offset, and where sp is";

/// "32 bytes lower", "16 bytes higher".
std::string describe_distance(Address address, Address reference);

} // namespace abide
