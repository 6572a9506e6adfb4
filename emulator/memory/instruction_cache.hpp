// What a core's instruction cache might still hold.
//
// An Arm core fetches instructions through a cache that stores do not update. A program that rewrites code has to
// flush it before it runs again, or the core may run the old words. The engines always run the new ones, and this
// record is what lets them tell that hardware might not. It has only code that the guest may have written itself.
#pragma once

#include "support/address.hpp"

#include <array>
#include <map>
#include <optional>
#include <set>
#include <span>

namespace abide {

/// An instruction that has been replaced since it last ran, with no flush.
struct StaleInstruction {
    Address place;
    std::uint32_t old_word = 0;
};

class InstructionCache {
public:
    static constexpr std::uint64_t line_size = 64;

    /// Records that the code is about to run, and returns its first instruction that is stale.
    std::optional<StaleInstruction> fetch(Address start, std::span<const std::byte> code);
    /// Returns whether it held anything of the range.
    bool forget(AddressRange range);

    /// A thread may lose its turn between a store and its flush. Another that runs the code then is not at fault, so
    /// whatever the thread may have been writing is forgotten at the end of its turn.
    void note_writing(AddressRange range);
    void end_turn();

private:
    /// 0, which is no instruction, stands for a word that has not run.
    std::map<Address, std::array<std::uint32_t, line_size / instruction_size>> lines_;
    std::set<std::pair<Address, Address>> written_in_turn_;
};

} // namespace abide
