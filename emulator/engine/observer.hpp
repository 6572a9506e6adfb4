#pragma once

#include "support/address.hpp"

#include <cstdint>
#include <vector>

namespace abide {

class InlineChecks;
struct Fault;
struct Module;
struct StaleInstruction;

using ThreadNumber = std::uint64_t;

/// The memory of a thread's or a signal handler's stack.
struct StackExtent {
    AddressRange range;
    bool is_exact = true; ///< If not, other data may lie in its lower part.
};

/// Is told what the guest does, just before it does it. It may read the machine and ask it to halt, and changes
/// nothing.
class Observer {
public:
    Observer() = default;
    Observer(const Observer&) = delete;
    Observer& operator=(const Observer&) = delete;
    virtual ~Observer() = default;

    /// A block is about to start: see `is_last_of_block`.
    virtual void on_block(Address start, std::uint32_t size) = 0;
    /// Only in the ranges given to Cpu::watch_instructions.
    virtual void on_instruction(Address address) = 0;
    /// What lets the translator leave out most of those two calls. Null if the observer has to hear of every one.
    virtual InlineChecks* inline_checks() = 0;
    /// None of its code has run yet.
    virtual void on_module_loaded(const Module& module) = 0;
    /// What was learnt about the code in the range no longer holds.
    virtual void on_code_changed(AddressRange range) = 0;
    /// The next block holds an instruction that was rewritten and not flushed.
    virtual void on_stale_code(const StaleInstruction& /*stale*/) {}
    /// Another thread runs from now on. The first is number 0, and one that is new starts with an empty `stack`.
    virtual void on_thread_switch(ThreadNumber next, StackExtent stack) = 0;
    /// The thread that has just been left will not run again.
    virtual void on_thread_end(ThreadNumber ended) = 0;
    /// A signal's frame is about to be written at the end of `stack`, and its handler to run below that.
    virtual void on_signal_entry(StackExtent stack) = 0;
    /// The handler with that frame is done, and the registers are those with which the thread goes on.
    virtual void on_signal_return(Address frame, bool where_it_was) = 0;
    /// The rest of the block does not run, and a signal handler is about to.
    virtual void on_handled_fault(const Fault& fault) = 0;
    /// A debugger has changed registers, before the instruction at `pc`. With `moves`, pc or sp is among them.
    virtual void on_debuggers_change(Address pc, bool moves) = 0;
    /// These two are for a malloc that abide itself carries out. `room` is all that belongs to the block.
    virtual void on_allocation(AddressRange bytes, AddressRange room) = 0;
    virtual void on_release(Address block) = 0;
    /// The system call that has just been made has failed with EFAULT.
    virtual void on_bad_pointer() = 0;
    /// The fault is about to end the program.
    virtual void on_fatal_fault(const Fault& fault) = 0;
};

} // namespace abide
