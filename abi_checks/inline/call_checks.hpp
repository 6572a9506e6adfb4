// The common path of the checks at calls and returns, in generated code. No rule is applied here: the code only tests
// that the tracker would have found nothing to report, and otherwise leaves, so that the tracker sees the block itself.
//
// An edge is linked only after the tracker has followed it once, and the code for it repeats what the tracker did then.
// Its guards test whatever that depended on and can change.
#pragma once

#include "abi_checks/inline/frame_record.hpp"
#include "abi_checks/inline/instruction_checks.hpp"
#include "abi_checks/inline/malloc_notices.hpp"
#include "abi_checks/inline/proof.hpp"
#include "abi_checks/inline/proven_accesses.hpp"

namespace abide {

class BlockCache;

class CallTracker;

class CallChecks final : public InlineChecks {
public:
    /// The checker has to hear of each run of a block for which `is_always_told` holds, so no edge to it is linked.
    CallChecks(std::function<bool(const Block&)> is_always_told, CallTracker& tracker, BlockCache& blocks,
               MallocCalls& malloc_calls, RunState& run, Coverage& coverage)
        : is_always_told_(std::move(is_always_told)), tracker_(&tracker), blocks_(&blocks), run_(&run),
          coverage_(&coverage), instructions_(tracker, run), proofs_(blocks), accesses_(run, blocks),
          mallocs_(malloc_calls, blocks) {}

    /// The tracker has just stepped to a block. If that begins a call for which there is a proof, marks its frame.
    void after_step();
    void on_code_changed(AddressRange range);
    [[nodiscard]] const Proofs& proofs() const { return proofs_; }

    void attach(x64::Assembler& assembler, std::byte* stack_top, const std::uint8_t* notify) override;
    [[nodiscard]] std::size_t entry_size() const override { return sizeof(FrameRecord); }

    [[nodiscard]] BlockName current_block() const override;
    [[nodiscard]] Link classify_edge(BlockName from, Link plain, bool is_after_call) const override;
    void emit_edge(BlockName from, const std::uint8_t* refuse) override;
    void emit_entry(const Exit& tell_observer) override;
    [[nodiscard]] bool checks_instructions() const override;
    std::vector<x64::Jump> emit_test_for_short_form() override;
    std::vector<x64::Jump> emit_instruction(std::size_t index, bool is_short_form,
                                            const std::function<void()>& free_flags) override;
    bool emit_return(const std::uint8_t* refuse) override;

    std::size_t before_running(bool is_at_start_of_block) override;
    void catch_up(const std::byte* stack_pointer, const Position& position) override;
    bool on_instruction(const std::byte* stack_pointer, const Position& position) override;
    void on_notice(std::byte* stack_pointer) override;

private:
    /// What a block is translated for. In `own_convention`, `go` and `unobserved`, calls make no records.
    enum Variant : std::uint8_t {
        standard,
        proven, ///< Hand-written code whose values need not be followed: see proof.hpp.
        own_convention,
        go,
        unobserved,
        stub, ///< Plus the number of the block whose call or jump the stub passes on.
    };

    /// Those whose premises hold at a call that is made now.
    enum class UsableProofs : std::uint8_t { none, without_buffers, with_buffers };

    /// What generated code reads and writes besides the records.
    struct Shared {
        // A call needs no look while sp is one of these multiples of 16.
        Address lowest_sp;
        std::uint64_t sp_steps = 0;
        // For the top frame, if it has a convention of its own.
        Address own_return_address;
        Address own_highest_sp;
        Address sp_at_block_start; ///< Only of a block for which `notes_sp_at_start` holds.
        // Masks of the top frame, for code that is checked at every instruction.
        std::uint32_t unsaved = 0;
        std::uint32_t unread = 0;
        std::uint32_t destroyed = 0;
        std::uint32_t destroyed_and_saved = 0;
        UsableProofs usable_proofs = UsableProofs::none;
        std::uint64_t checked_calls = 0;
        std::uint64_t private_calls = 0;
    };

    /// For any other block, sp at its start is worked out from its code. That is slower, and rarely needed.
    static bool notes_sp_at_start(const Block& block) {
        return !block.has_known_sp_steps || (block.origin.checks_instructions && !block.sp_steps.empty());
    }

    // frame_code.cpp
    [[nodiscard]] x64::MemoryOperand field(std::size_t offset, unsigned bits = 32) const;
    void emit_routines();
    void emit_register_uses(const Block& block, const Exit& tell_observer);
    void emit_first_writes(const Block& block);
    void emit_hand_written_entry(const Block& block, const Exit& tell_observer);
    void emit_remembering(const Block& block);
    void emit_comparison(RegisterSet written, const std::uint8_t* refuse);
    void emit_sp_test(const std::uint8_t* refuse);
    void emit_own_convention_guards(const Block& from, const std::uint8_t* refuse);
    void emit_jump_guards(const Block& from, const Block& to, const std::uint8_t* refuse);
    void emit_call(const Block& from, const std::uint8_t* refuse);
    void emit_tail_call(const Block& sender, bool is_through_stub, const std::uint8_t* refuse);
    void emit_activation();

    // call_checks.cpp
    [[nodiscard]] std::uint32_t current_variant() const;
    [[nodiscard]] Link classify_standard_edge(const Block& from, const Block& to) const;
    [[nodiscard]] Link classify_proven_edge(const Block& from, bool is_after_call) const;
    bool on_proven_instruction(const std::byte* stack_pointer, const Position& position);
    void adopt(const FrameRecord& record, Address sp_nearby);
    void adopt_recent_blocks(const FrameRecord& record);
    [[nodiscard]] Address sp_at_start(const Block& block, Address pc) const;
    [[nodiscard]] UsableProofs proofs_for_now() const;
    void share_frame_masks();

    std::function<bool(const Block&)> is_always_told_;
    CallTracker* tracker_;
    BlockCache* blocks_;
    RunState* run_;
    Coverage* coverage_;
    InstructionChecks instructions_;
    Proofs proofs_;
    ProvenAccesses accesses_;
    MallocNotices mallocs_;
    x64::Assembler* as_ = nullptr;
    Shared* shared_ = nullptr;
    FrameRecord* first_ = nullptr;
    Address unmatched_address_; ///< What the first record's return address is where calls make no records.
    Address sp_when_entered_;
    // For a record whose mask is not the one that a block was translated for.
    const std::uint8_t* note_first_writes_ = nullptr;
    const std::uint8_t* compare_written_ = nullptr;
};

} // namespace abide
