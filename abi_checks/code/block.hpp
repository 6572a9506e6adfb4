// The checker sees the guest one block at a time. A block is decoded once, into a summary that says which few registers
// have to be read when it runs: reading one from the engine is slow.
#pragma once

#include "abi_checks/code/provenance.hpp"
#include "abi_checks/platform.hpp"
#include "abi_checks/values/step.hpp"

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

/// Registers whose values can be taken from the stack once a block has run, which is cheaper than asking the engine.
class Mirror {
public:
    [[nodiscard]] RegisterSet registers() const { return registers_; }
    /// From sp at the start of the block.
    [[nodiscard]] std::int64_t offset_of(Register reg) const { return offsets_[index_of(reg) % offsets_.size()]; }

    void add(Register reg, std::int64_t offset);
    void remove(RegisterSet registers) { registers_ = registers_ - registers; }
    /// Drops those that a store of `size` bytes hits.
    void overwrite(std::int64_t offset, std::int64_t size);

private:
    RegisterSet registers_;
    std::array<std::int16_t, 32> offsets_{}; ///< The callee-saved registers differ modulo 32.
};

/// Stand-ins for `Block::concerns`, in the places of registers that no return answers for.
constexpr RegisterSet any_block{Register::x0};
constexpr RegisterSet full_record{Register::x1};

/// Whether a routine is shown to need no watching: see proof.hpp.
enum class Proof : std::uint8_t {
    none,
    while_alone, ///< It has save slots, which a signal handler or another thread could overwrite.
    always,
};

struct Block;

/// A call that has been found to need no more than bookkeeping.
struct Shortcut {
    const Block* target = nullptr;
    CallClass call_class = CallClass::private_call;
    bool is_checked = false;
    bool is_users_private = false;
};

struct alignas(64) Block {
    // What every run of the block looks at comes first, in one cache line.
    Address start;
    std::uint16_t size = 0;
    static constexpr std::uint16_t lap = 4096;
    std::uint16_t runs_left = lap;
    Flow exit = Flow::next;
    bool watched = false;     ///< It writes or saves something that a return has to answer for.
    bool plain_jump = false;  ///< It ends in a `br`, and has nothing else to be looked at, as a jump table has not.
    bool is_landmark = false; ///< A jump to it may be a call or a return.
    /// `own_concerns` and `assumed_written`.
    RegisterSet concerns = any_block;
    /// any_block if the way out of it needs a look: it may call, return or leave, is irregular, or has saved values.
    RegisterSet exit_alarm;
    std::int64_t sp_change = 0; ///< 0 unless `sp_source` is fixed.
    Shortcut shortcut;
    bool plain_return = false;            ///< It ends in a `ret`, and is not irregular.
    bool only_reads = false;              ///< It is watched for no other reason.
    bool irregular = false;               ///< It moves sp in an unusual way, writes FPCR, or has `last_of_object`.
    bool is_stub = false;                 ///< A PLT entry, veneer or thunk, which passes a call on.
    Proof proof = Proof::none;            ///< Of the routine that begins here.
    std::uint8_t calls_before_proof = 20; ///< A proof pays only for a routine that is called often.
    std::uint16_t module_number = 0;
    Origin origin;

    RegisterSet writes; ///< The callee-saved registers and x30.
    RegisterSet saves;
    /// What it writes and saves if it is watched; any_block; and full_record if it needs that each time.
    RegisterSet own_concerns = any_block;
    RegisterSet assumed_written; ///< On record after each of its runs so far. Idle blocks after it may rely on that.
    RegisterSet reloads;         ///< From the frame.
    mutable Shortcut shortcut_past_stub;
    const Block* last_callee = nullptr;
    CallClass last_callee_class = CallClass::private_call;
    SpSource sp_source = SpSource::fixed;
    Register exit_register = Register::none;
    bool writes_fpcr = false;
    bool saves_through_fp = false;
    bool has_run = false;
    bool was_called = false;
    bool was_checked = false;
    bool may_be_idle = false;                ///< As far as its own instructions tell: see IdleBlocks.
    bool had_first_use = false;              ///< It has been the first in a frame to write or save a register.
    Address branch_target;                   ///< Of a direct branch or call.
    mutable bool needs_frame_record = false; ///< At the call that it ends in.
    Address reserved_use; ///< Its first use of a register that the platform reserves, until that is reported.
    Mirror saved_values;  ///< What the registers that it saves and then writes held at its start.
    Mirror final_values;  ///< What the registers that it restores hold at its end.

    /// Only for hand-written code, to tell a register that is destroyed and ends up with the same value by luck.
    RegisterSet reads_first; ///< Other than to save them.
    RegisterSet loads;
    RegisterSet half_loads; ///< Those whose last write loads less than 64 bits from the stack.

    Address link_by_hand; ///< The return address, if the block sets x30 itself and then jumps.
    std::vector<SaveSite> save_sites;
    std::vector<SpStep> sp_steps;
    std::vector<Step> steps;     ///< If its instructions are checked.
    bool may_get_veneer = false; ///< It ends in a branch that the linker may have to extend.
    /// It ends in a branch through a register, or to a local label. No linker puts code in between.
    bool bypasses_linker = false;
    /// Of x16 and x17, the one that it sets for the routine to which it jumps, as a closure's trampoline does.
    RegisterSet passed_by_trampoline;
    /// The last instruction of its object file's code, if that lies in this block and control can go on past it.
    Address last_of_object;

    [[nodiscard]] Address end() const { return start + size; }
    [[nodiscard]] Address last_instruction() const { return end() - instruction_size; }
};

Block summarize_block(const AddressSpace& memory, AddressRange range, const Policy& policy,
                      const Provenance& provenance);

} // namespace abide
