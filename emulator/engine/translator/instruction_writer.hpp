// Turns one guest instruction at a time into host code, within a block.
//
// The guest's flags stay in the host's for as long as no other instruction needs those. They are then saved, unless
// the guest is sure to overwrite them before it reads them. So the flags that a signal handler finds in its context
// may be out of date, but only where the interrupted code has no use for them.
//
// An instruction leaves the guest's registers alone until nothing more can go wrong. So a fault is precise, and for an
// unusual operand, such as a NaN, the whole instruction can be handed to Unicorn.
#pragma once

#include "emulator/a64/instruction.hpp"
#include "emulator/engine/translator/runtime.hpp"

#include <functional>

namespace abide::x64 {

/// What the guest has been seen to do. Each makes the code a little slower, so all code is translated again when one
/// first holds.
struct Habits {
    bool tags_pointers = false;
    bool flushes_to_zero = false;
    bool alters_half_precision = false; ///< By flushing it to zero, or with its other format.
    bool has_budget = false;
    bool has_long_vectors = false; ///< SVE's have more than 128 bits.

    friend bool operator==(const Habits&, const Habits&) = default;
};

class InstructionWriter {
public:
    InstructionWriter(Assembler& assembler, const Runtime& runtime, Habits known, std::uint32_t translation)
        : as(assembler), context(runtime.context), habits(known), runtime_(&runtime), translation_(translation) {}

    /// `are_flags_live` says whether the guest may yet read the flags that it has before the instruction.
    void begin(const Instruction& instruction, Address address, std::size_t index,
               std::function<bool()> are_flags_live);
    /// For an instruction that does not branch. Returns false, having written nothing, if the translator lacks it.
    bool write();
    void hand_to_unicorn();
    void call_interpreter() { runtime_->interpreter_calls.write(*this, *instruction_); }
    void finish();
    [[nodiscard]] Code exit_stub(ExitRecord::Reason reason) const;

    /// Saves the guest's flags if they are live. Uses rax.
    void preserve_flags();
    /// The same, before code that changes the host's flags.
    void clobber_flags();
    /// The host's flags are now the guest's.
    void set_flags(bool is_carry_inverted);
    void store_flags(unsigned nzcv);
    /// The guest's flags have just been stored in the `Context`.
    void note_flags_in_memory() { flags_ = {}; }
    /// Brings the guest's flags into the host's. Uses rax.
    void fetch_flags();
    void orient_carry(bool is_inverted);
    /// The host's condition for one of the guest's other than "always". Uses rax.
    If condition(unsigned code);

    /// The instruction's address in the guest's memory, as an operand for the host. Uses rax and rcx, and keeps only
    /// rax.
    RegExp address_of(const MemoryAccess& access);
    /// Control may arrive here from elsewhere in the block.
    void forget_known_registers() { tested_ = cleared_ = {}; }
    /// Jumps to where Unicorn executes the instruction. The guest's flags must have been clobbered.
    void step_if(If condition);

    Assembler& as;
    Context& context;
    const Habits habits;
    Address pc;

private:
    void test_address(const Reg32e& address);
    void clear_upper_segments();

    struct HostFlags {
        bool are_guests = false;
        bool is_carry_inverted = false;
        bool are_unsaved = false;
    };

    const Runtime* runtime_;
    std::uint32_t translation_;
    const Instruction* instruction_ = nullptr;
    std::uint16_t index_ = 0;
    std::function<bool()> are_flags_live_;
    HostFlags flags_;
    RegisterSet tested_;  ///< Those that are known to point into the guest's memory, or near it.
    RegisterSet cleared_; ///< The vectors that are known to have nothing above their 128 bits.
    Code step_stub_ = nullptr;
    Jump after_step_;
};

/// Computes base + index + offset of the access in rax. Uses rcx, and may change the host's flags.
void compute_address(Assembler& as, const MemoryAccess& access, Address pc);

// One for each group of opcodes. Each returns false, having written nothing, if it lacks the instruction.
bool write_integer(InstructionWriter& writer, const Instruction& in);
bool write_system(InstructionWriter& writer, const Instruction& in);
bool write_memory(InstructionWriter& writer, const Instruction& in);
bool write_atomic(InstructionWriter& writer, const Instruction& in, const MemoryAccess& access);
bool write_vector(InstructionWriter& writer, const Instruction& in);
bool write_vector_move(InstructionWriter& writer, const Instruction& in);
bool write_floating(InstructionWriter& writer, const Instruction& in);
bool write_crypto(InstructionWriter& writer, const Instruction& in);
bool write_signing(InstructionWriter& writer, const Instruction& in);
bool write_block_copy(InstructionWriter& writer, const Instruction& in);
bool write_scalable(InstructionWriter& writer, const Instruction& in);

void write_estimate(InstructionWriter& writer, const Instruction& in);
/// Uses rcx and rdx, and changes the host's flags.
void write_signing_of_rax(InstructionWriter& writer, const Signing& signing);

} // namespace abide::x64
