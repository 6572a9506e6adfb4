#pragma once

#include "abi_checks/buffers.hpp"
#include "abi_checks/code/block.hpp"
#include "abi_checks/finding_log.hpp"
#include "abi_checks/state/heap_blocks.hpp"

#include <unordered_map>

namespace abide {

struct SlotOverwrite {
    Address instruction;
    bool by_public_callee = false;
};

/// All that the rules know of a run, besides one thread's calls. They can read the guest, but not change or stop it.
struct RuleContext {
    const Machine& machine;
    const Policy& policy;
    const Locator& locator;
    const Provenance& provenance;
    FindingLog& log;

    HeapBlocks heap;
    const GivenBuffers* buffers = nullptr;
    std::uint64_t buffer_changes = 0;
    Address last_library_call; ///< From watched code.

    // What the rules remember, so that one cause gives one finding at the right instruction.
    /// For a save slot's address, the hand-written store that last hit it.
    std::unordered_map<std::uint64_t, SlotOverwrite> slot_overwrites;
    std::map<std::pair<Rule, Address>, Address> first_instructions;
    std::unordered_map<const Block*, bool> has_own_convention;
    std::uint64_t undefined_uses = 0; ///< Repeats too.
    /// The last place on the stack that hand-written code gave the C library to write to.
    struct {
        Address call;
        Address start;
    } last_stack_buffer;
};

} // namespace abide
