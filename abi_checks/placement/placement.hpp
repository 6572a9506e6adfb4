#pragma once

// Where the arguments and the result of a call go: "Parameter passing rules" in AAPCS64, with Apple's changes.

#include "abi_checks/platform.hpp"
#include "loader/types.hpp"

namespace abide {

/// Some bytes of a value, in the low end of a register or on the stack. Only an SVE vector has more than 16 in a
/// register.
struct Piece {
    Register reg = Register::none;  ///< None on the stack.
    std::uint64_t stack_offset = 0; ///< From sp at the call.
    std::uint64_t offset = 0;       ///< Within the value.
    std::uint64_t size = 0;
    std::uint64_t room = 0; ///< The size of the register or the slot.
};

struct Place {
    std::vector<Piece> pieces;
    bool by_address = false; ///< The one piece is the address of a copy; for a result, of where it is to go.
    /// The sender extends it to 32 bits.
    bool is_extended = false;
    bool is_scalable = false;         ///< It lies in z registers or in predicates.
    std::vector<Register> predicates; ///< An svbool_t in a register has no pieces, but this.
};

struct CallLayout {
    std::vector<Place> arguments;
    Place result;
    std::uint64_t stack_size = 0;
    /// An argument or the result lies in SVE's registers. The callee then has to preserve z8-z23 and p4-p15.
    bool uses_sve_pcs = false;
};

CallLayout lay_out_call(const Prototype& prototype, const Platform& platform);
/// False if an argument's place depends on something that debug information does not show, as whether a structure
/// that holds an __int128 is packed.
bool is_layout_certain(const Prototype& prototype, const Platform& platform);

/// "w1", "d0", "[sp, #8]".
std::string name_of(const Piece& piece);

} // namespace abide
