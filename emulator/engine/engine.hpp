// An engine runs a `CpuState` until a `Stop`. There are two. Unicorn is the reference, and the translator
// is an accelerator in front of it. Both call the interpreter for the instructions that Unicorn lacks. A run gives the
// same results and findings on either.
#pragma once

#include "emulator/engine/core.hpp"
#include "emulator/engine/stop.hpp"

namespace abide {

/// The fault that BTI raises where the branch at that address arrives, if any.
std::optional<Fault> landing_fault(const AddressSpace& memory, Address branch, Address target);

/// Every loop has such a branch, so it is enough to look at the budget there.
constexpr bool may_close_loop(Flow flow, Address branch, Address target) {
    return flow == Flow::indirect_jump || flow == Flow::indirect_call || flow == Flow::ret || target <= branch;
}

class Engine {
public:
    Engine() = default;
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    virtual ~Engine() = default;

    virtual Stop run() = 0;
    /// Makes `run` look at `Core::is_halted` soon. Safe in a signal handler.
    virtual void interrupt() = 0;
    /// The code in the range is about to change.
    virtual void forget_code(AddressRange range) = 0;
    /// The next store-exclusive fails, as it does after a change of threads.
    virtual void clear_exclusive() = 0;
};

} // namespace abide
