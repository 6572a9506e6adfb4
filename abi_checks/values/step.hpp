#pragma once

#include "abi_checks/effects/transfer.hpp"

namespace abide {

/// An instruction that is checked each time that it runs.
struct Step {
    // The flags are in these sets too: see `set_member`.
    RegisterSet reads;
    RegisterSet writes;
    RegisterSet passes_pointer; ///< Its result points where one of these does.
    bool is_plain = false;      ///< It touches no memory, leaves sp alone and does not branch.
    bool only_moves = false;

    Instruction instruction;
    Transfer transfer;
    std::vector<ByteMove> moves;
};

Step make_step(std::uint32_t word, const Instruction& instruction);

} // namespace abide
