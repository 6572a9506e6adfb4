#pragma once

#include "abi_checks/code/block.hpp"
#include "abi_checks/rules/scene.hpp"
#include "abi_checks/stack/call_trace.hpp"
#include "abi_checks/stack/stack_set.hpp"

namespace abide {

/// Follows one thread from block to block: tells calls, returns, tail calls, non-local exits and changes of stack
/// apart, keeps the shadow stacks, and calls the rules at the moments when they apply.
class CallTracker {
public:
    CallTracker(Inquiry& inquiry, Coverage& coverage, CallTrace* trace);

    void step(Block& block) {
        Block& previous = *current_;
        current_ = &block;
        sp_ = sp_.moved(previous.sp_change);
        if (previous.eventful_exit) {
            leave(previous, block);
        }
        if (block.watched) {
            record(block);
        }
    }

    [[nodiscard]] const Block& current_block() const { return *current_; }
    [[nodiscard]] Scene scene() const { return {*inquiry_, *stack_, *current_, sp_}; }

    /// The guest has faulted, in the current block or at the target of its last instruction.
    void on_fault(const Fault& fault);

private:
    void record(const Block& block);
    void record_first_uses(Frame& frame, const Block& block);
    void leave(Block& from, Block& to);
    void follow_irregular(const Block& from);

    void call(Block& from, Block& to, Address return_address);
    CallClass classify(const Block& from, const Block& to) const;
    void begin_activation(const Block& from, Block& to, CallClass call_class, TraceEvent::Kind kind);
    void note_routine(Block& entry);
    void call_outside_stack(const Block& from);

    void jump(Block& from, Block& to);
    void arrive(const Block& from, Block& to);

    void finish_call(const Block& from);
    void finish_call_with_changes(const Block& from, Changes changes);
    [[nodiscard]] Changes compare_registers() const;
    void unmatched_return(const Block& from, Block& to);
    bool return_to_outer_frame(const Block& from, const Block& to);
    bool follow_moved_sp(const Block& from, Block& to);
    bool resume_other_stack();
    void land(const Block& from, const Block& to);
    void start_stack(const Block& entry);
    [[nodiscard]] bool follows_call(const Block& block) const;

    Block* current_ = &before_start_;
    Address sp_; ///< At the start of the current block. Worked out from the blocks, and read only when it cannot be.
    ShadowStack* stack_ = nullptr;
    const Cpu* cpu_;
    Inquiry* inquiry_;
    Coverage* coverage_;
    CallTrace* trace_;
    std::optional<StackSet> stacks_;
    Address sp_before_replacement_;
    bool saw_non_local_transfer_ = false;
    std::uint64_t users_fpcr_ = 0; ///< What the user's own code last wrote.
    Block before_start_{.eventful_exit = true};
};

} // namespace abide
