#pragma once

#include "abi_checks/effects/transfer.hpp"

#include <limits>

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
    // Of its accesses, which all have the same base.
    std::int64_t least_offset = std::numeric_limits<std::int64_t>::max();
    std::int64_t most_offset = std::numeric_limits<std::int64_t>::min();
    std::int64_t end_offset = std::numeric_limits<std::int64_t>::min(); ///< Just past the last byte.
};

/// An instruction that is checked each time that it runs.
struct Step {
    Stretch stretch;
    Stretch long_stretch; ///< For an access: it goes on through those that share its base.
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
void find_shared_bases(std::span<Step> steps);
/// Must come after `find_shared_bases`.
void find_stretches(std::span<Step> steps);

} // namespace abide
