// A run of the user's own code, step by step, as plain values from which a page can show any moment.
#pragma once

#include "abi_checks/finding.hpp"

#include <deque>

namespace abide {

struct Replay {
    /// Memory other than the stack that the code has touched or pointed at: a variable, a heap block or a buffer.
    struct Region {
        std::string name;
        AddressRange range;
    };
    struct Call {
        std::string routine;
        Address entry_sp;
    };
    /// An instruction that is about to run, with all that has changed since the one before.
    struct Step {
        std::optional<std::uint32_t> place; ///< Absent for the state after the last instruction.
        RegisterSet undefined;              ///< sp stands for the flags.
        std::vector<std::pair<Register, VectorValue>> registers;
        std::vector<std::pair<Address, std::uint64_t>> words;
        std::vector<Region> regions;
        std::uint32_t returns = 0; ///< So many calls have ended,
        std::vector<Call> calls;   ///< and then these have begun.
        std::string output;
    };
    /// A finding, a crash or a limit.
    struct Event {
        std::string title;
        bool is_error = true;
        Story story;
        std::optional<std::size_t> cause; ///< The last step before it at which the blamed instruction ran.
        std::size_t step = 0;             ///< At which it was noticed.
    };

    std::string title;
    std::vector<Location> places;
    std::map<Path, std::string> sources;
    std::deque<Step> steps;         ///< The first holds the whole state.
    std::uint64_t steps_before = 0; ///< So many were left out, before those and after them.
    std::uint64_t steps_after = 0;
    std::vector<Event> events;
};

} // namespace abide
