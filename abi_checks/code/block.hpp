// The checker sees the guest one block at a time. A block is decoded once, into a summary of what it does to the
// registers that the convention cares about.
#pragma once

#include "abi_checks/code/provenance.hpp"
#include "abi_checks/code/step.hpp"
#include "abi_checks/platform.hpp"
#include "emulator/memory/code.hpp"

#include <optional>
#include <vector>

namespace abide {

/// Where sp's value at the end of a block comes from.
enum class SpSource : std::uint8_t {
    fixed, ///< Its value at the start, plus a constant.
    frame_pointer,
    computed, ///< sp and something else: alloca, a large frame, or the unwinder.
    replaced, ///< Another register: longjmp, a change of stack, or the end of a variable-length array.
};

/// Which checks a call gets. docs/checks.md has the reasons.
enum class CallClass : std::uint8_t {
    private_call, ///< None at its return; what it changes is charged to its caller.
    doubtful,     ///< All, as warnings: the callee may or may not be public.
    public_call,
};

/// A store of a callee-saved register or x30, as the block found it, at a known place on the stack.
struct SaveSite {
    Address instruction;
    Register reg = Register::none;
    Register base = Register::sp; ///< sp or x29, as it was at the start of the block.
    std::uint8_t size = 0;
    std::int64_t offset = 0;
};

struct SpStep {
    Address instruction;
    std::optional<std::int64_t> level; ///< sp after it, less sp at the start of the block.
};

struct Block {
    Address start;
    std::uint16_t size = 0;
    std::uint32_t number = 0; ///< From 1, in the order in which the blocks first ran.
    Origin origin;

    // How it ends.
    Address branch_target; ///< Of a direct branch or call.
    Address link_by_hand;  ///< The return address, if the block sets x30 itself and then jumps.
    /// Of x16 and x17, the one that it sets for the routine to which it jumps, as a closure's trampoline does.
    RegisterSet passed_by_trampoline;
    /// The last instruction of its object file's code, if that lies in this block and control can go on past it.
    Address last_of_object;
    Flow exit = Flow::next;
    Register exit_register = Register::none;
    bool is_stub = false;        ///< A PLT entry, veneer or thunk, which passes a call on.
    bool may_get_veneer = false; ///< It ends in a branch that the linker may have to extend.
    /// It ends in a branch through a register, or to a local label. No linker puts code in between.
    bool bypasses_linker = false;

    // What it does to sp.
    SpSource sp_source = SpSource::fixed;
    bool has_known_sp_steps = true; ///< Each has a level.
    bool only_raises_sp = false;    ///< And keeps it aligned.
    bool irregular = false;         ///< It moves sp in an unusual way, writes FPCR, or has `last_of_object`.
    std::vector<SpStep> sp_steps;

    // What it does to the callee-saved registers and x30.
    bool watched = false;     ///< It writes or saves something that a return has to answer for.
    bool only_reads = false;  ///< It is watched for no other reason.
    bool only_writes = false; ///< It is compiled code that neither restores a register nor moves sp.
    bool writes_fpcr = false;
    bool saves_through_fp = false;
    RegisterSet writes; ///< In compiled code a save counts as the first write.
    RegisterSet saves;
    RegisterSet reloads; ///< From the frame.
    std::vector<SaveSite> save_sites;
    // Only for hand-written code, to tell a register that is destroyed and ends up with the same value by luck.
    RegisterSet reads_first; ///< Other than to save them.
    RegisterSet loads;
    RegisterSet half_loads; ///< Those whose last write loads less than 64 bits from the stack.

    std::vector<const Step*> steps; ///< For the instructions that are checked.

    // What has happened to it in this run. The rest never changes.
    mutable bool was_called = false;
    mutable bool was_checked = false;
    mutable bool needs_frame_record = false; ///< The call that it ends in has yet to be checked for one.
    mutable Address reserved_use; ///< Its first use of a register that the platform reserves, until that is reported.

    [[nodiscard]] Address end() const { return start + size; }
    [[nodiscard]] Address last_instruction() const { return end() - instruction_size; }
};

/// The registers that get another value. x30 is still the return address when it gains or loses a signature.
inline RegisterSet overwritten_by(const Instruction& instruction) {
    const bool signs_link =
        instruction.flow == Flow::next && instruction.signing.pointer == Register::lr && !instruction.memory;
    return signs_link ? RegisterSet{} : instruction.writes;
}

Block summarize_block(const AddressSpace& memory, AddressRange range, const Policy& policy,
                      const Provenance& provenance, StepTable& steps);

} // namespace abide
