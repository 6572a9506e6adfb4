#pragma once

#include "abi_checks/effects/transfer.hpp"

namespace abide {

/// An instruction with those after it that only compute, and a conditional branch if one follows. Where no undefined
/// value is involved they are all taken at once.
struct Stretch {
    RegisterSet reads; ///< Before it writes them.
    RegisterSet writes;
    RegisterSet passes_pointer;
    std::uint32_t length = 0;  ///< 0 if the first instruction always needs a closer look.
    std::int32_t distance = 0; ///< From the first instruction to the branch's target, or to the end.
    std::vector<std::pair<Register, std::uint16_t>> last_writers; ///< With their places in the stretch.
};

/// An instruction that is checked each time that it runs.
struct Step {
    Stretch stretch;
    // The flags are in these sets too: see `set_member`.
    RegisterSet reads;
    RegisterSet writes;
    RegisterSet passes_pointer; ///< Its result points where one of these does.
    bool only_moves = false;
    bool shares_base = false; ///< With the block's access before it, so that no register has to be read.

    Instruction instruction;
    Transfer transfer;
    std::vector<ByteMove> moves;
};

Step make_step(std::uint32_t word, const Instruction& instruction);
/// For the steps of one block.
void find_stretches(std::span<Step> steps);
void find_shared_bases(std::span<Step> steps);

} // namespace abide
