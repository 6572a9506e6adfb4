#pragma once

#include "abi_checks/state/rule_context.hpp"
#include "abi_checks/state/shadow_stack.hpp"
#include "abi_checks/stories/namer.hpp"
#include "emulator/memory/code.hpp"

namespace abide {

/// The moment at which a rule is applied.
struct Scene {
    RuleContext& context;
    ShadowStack& stack;
    const Block& block;
    Address sp; ///< At the start of the block.

    [[nodiscard]] const Cpu& cpu() const { return context.machine.cpu; }
    [[nodiscard]] const AddressSpace& memory() const { return context.machine.memory; }
    [[nodiscard]] Frame& frame() const { return stack.top(); }
    [[nodiscard]] Instruction decode(Address address) const { return decode_at(memory(), address); }
    /// Without its signature. Null if it cannot be read.
    [[nodiscard]] Address saved_link_at(Address slot) const {
        return stripped(memory().try_read<Address>(slot).value_or(Address{}));
    }
    [[nodiscard]] Location locate(Address address) const { return context.locator.locate(address); }
    [[nodiscard]] std::string place(Address address) const { return locate(address).brief(); }
    [[nodiscard]] std::string routine(Address address) const { return locate(address).routine(); }
    /// The entry of the routine that holds the instruction, as far as symbols and the open calls tell.
    [[nodiscard]] Address entry_of(Address instruction) const;
    [[nodiscard]] Namer namer() const {
        return {[this](Address address) { return locate(address); },
                [this](Address address) { return entry_of(address); }, &context.policy.platform};
    }
    /// One mistake at `place`, such as a routine's missing frame, can show at many instructions. It is told at the
    /// first.
    [[nodiscard]] bool is_first_at(Rule rule, Address place, Address instruction) const {
        return context.first_instructions.try_emplace({rule, place}, instruction).first->second == instruction;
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
