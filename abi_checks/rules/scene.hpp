#pragma once

#include "abi_checks/buffers.hpp"
#include "abi_checks/finding_log.hpp"
#include "abi_checks/state/event.hpp"
#include "abi_checks/state/shadow_stack.hpp"
#include "emulator/location.hpp"
#include "emulator/machine.hpp"

#include "abi_checks/code/own_convention.hpp"
#include "abi_checks/code/provenance.hpp"
#include "abi_checks/state/go_call.hpp"
#include "abi_checks/state/heap_blocks.hpp"
#include "abi_checks/stories/namer.hpp"
#include "emulator/memory/code.hpp"
#include <unordered_map>

namespace abide {

namespace interpreter {
class Trials;
}

struct SlotOverwrite {
    Address instruction;
    bool by_public_callee = false;
};

/// What the rules share for the length of a run.
struct Inquiry {
    Machine& machine;
    const Policy& policy;
    Locator& locator;
    FindingLog& log;
    const Provenance& provenance;
    /// For a save slot's address, the hand-written store that last hit it.
    std::unordered_map<std::uint64_t, SlotOverwrite> slot_overwrites;
    std::map<std::pair<Rule, Address>, Address> first_instructions;
    std::unordered_map<const Block*, bool> has_own_convention;
    /// Checking begins with the first block outside the runtime libraries, which spares the dynamic linker's start-up.
    bool has_begun = false;
    std::optional<Finding> fatal_finding; ///< The error after which the guest could not go on.
    OwnConventions own_conventions{machine, provenance};
    Signatures signatures{policy, machine.memory};
    Events events;
    std::uint64_t undefined_uses = 0; ///< Repeats too.

    GoCode go_code;
    WaitingGoCalls waiting_go_calls;
    HeapBlocks heap;
    const GivenBuffers* buffers = nullptr;
    std::uint64_t buffer_changes = 0;
    Address last_library_call; ///< From watched code.
    /// The last place on the stack that hand-written code gave the C library to write to.
    struct {
        Address call;
        Address start;
    } last_stack_buffer;
    std::shared_ptr<interpreter::Trials> trials_if_made;

    interpreter::Trials& trials();

    /// The guest has crashed, or is in an endless loop, through the error that it made last.
    void end_run() {
        fatal_finding = log.last_error();
        machine.cpu.halt();
    }
};

/// The moment at which a rule is applied.
struct Scene {
    Inquiry& inquiry;
    ShadowStack& stack;
    const Block& block;
    Address sp; ///< At the start of the block.

    [[nodiscard]] const Cpu& cpu() const { return inquiry.machine.cpu; }
    [[nodiscard]] const AddressSpace& memory() const { return inquiry.machine.memory; }
    [[nodiscard]] Frame& frame() const { return stack.top(); }
    [[nodiscard]] Instruction decode(Address address) const { return decode_at(memory(), address); }
    /// Without its signature. Null if it cannot be read.
    [[nodiscard]] Address saved_link_at(Address slot) const {
        return stripped(memory().try_read<Address>(slot).value_or(Address{}));
    }
    [[nodiscard]] Location locate(Address address) const { return inquiry.locator.locate(address); }
    [[nodiscard]] std::string place(Address address) const { return locate(address).brief(); }
    [[nodiscard]] std::string routine(Address address) const { return locate(address).routine(); }
    /// The entry of the routine that holds the instruction, as far as symbols and the open calls tell.
    [[nodiscard]] Address entry_of(Address instruction) const;
    [[nodiscard]] Namer namer() const {
        return {[this](Address address) { return locate(address); },
                [this](Address address) { return entry_of(address); }, &inquiry.policy.platform};
    }
    /// One mistake at `place`, such as a routine's missing frame, can show at many instructions. It is told at the
    /// first.
    [[nodiscard]] bool is_first_at(Rule rule, Address place, Address instruction) const {
        return inquiry.first_instructions.try_emplace({rule, place}, instruction).first->second == instruction;
    }
    /// Whether the top frame's routine has been reported for a store outside its frame. Then its epilogue is wrong too.
    [[nodiscard]] bool has_misplaced_frame() const;
    /// Whether the routine works with a wrong sp or frame, through a fault that is reported. Then its values are wrong
    /// too.
    [[nodiscard]] bool has_lost_its_frame(Address routine) const;
    /// The instruction itself, or if it is a runtime library's, the user's call that led to it.
    [[nodiscard]] Address users_instruction(Address instruction) const;
    /// Where the top frame's routine gave up control, given the block that returns: there, or at an earlier tail call.
    [[nodiscard]] Address exit_of(const Block& last) const;
    /// The value that a callee-saved register, or FPCR, had when the frame at `depth` was called.
    [[nodiscard]] std::uint64_t entry_value(std::size_t depth, Register reg) const;
    /// The callers of the frame at `depth`.
    [[nodiscard]] CallStack callers(std::size_t depth) const;
    [[nodiscard]] CallStack callers() const { return callers(stack.depth()); }
};

/// What differs at a return from what it was at the call.
struct Changes {
    RegisterSet registers;
    bool fpcr = false;

    [[nodiscard]] bool any() const { return !registers.empty() || fpcr; }
};

/// Makes a call stack from the call sites, innermost first: joins a recursion's and leaves out the start-up code's.
CallStack describe_calls(const Locator& locator, Address innermost_entry, std::span<const Address> sites);

} // namespace abide
