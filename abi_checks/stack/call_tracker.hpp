#pragma once

#include "abi_checks/code/block.hpp"
#include "abi_checks/rules/scene.hpp"
#include "abi_checks/stack/call_trace.hpp"
#include "abi_checks/stack/stack_set.hpp"
#include "abi_checks/values/value_flow.hpp"

namespace abide {

/// Follows one thread from block to block: tells calls, returns, tail calls, non-local exits and changes of stack
/// apart, keeps the shadow stacks, and calls the rules at the moments when they apply.
class CallTracker {
public:
    /// Without `memory` it is the first thread's.
    CallTracker(Inquiry& inquiry, Coverage& coverage, CallTrace* trace, std::optional<StackExtent> memory = {});

    /// Does what `step` does, if that is no more than to note the block. Otherwise does nothing.
    bool try_quick_step(Block& block) {
        if (block.concerns.intersects(alarms_) && !is_plain_jump_to(block)) {
            return in_go_ && block.origin.is_go;
        }
        sp_ = sp_.moved(current_->sp_change);
        current_ = &block;
        alarms_ = frame_alarms_ | block.exit_alarm;
        if (block.watched) {
            frame_->remember(block);
        }
        return true;
    }

    void step(Block& block);

    /// An instruction of the current block is about to run. Returns how many after it need no look.
    std::uint32_t check_instruction(Address address) {
        const Block& block = *current_;
        const std::uint64_t offset = address - block.start;
        if (offset >= block.size || !block.origin.checks_instructions) {
            if (in_go_) {
                go_flow_->step(address);
            }
            return 0;
        }
        const Step& step = block.steps[offset / instruction_size];
        const auto& access = step.instruction.memory;
        const AddressRange bytes = access ? access->range(*cpu_, address) : AddressRange{};
        const bool follows_values = block.origin.tracks_values;
        const bool is_calm = follows_values
                                 ? values_ && values_->is_calm(step.stretch, address) && !values_->awaits_result()
                                 : step.stretch.length != 0;
        if (!is_calm || (access && (access->base == Register::sp || stack_->bounds.contains(bytes.start)))) {
            check_step(step, address, bytes);
            return 0;
        }
        if (access && inquiry_->buffers != nullptr) {
            check_buffer_access(scene(), address, access->writes, bytes);
        }
        if (follows_values) {
            values_->take(step.stretch, address);
        }
        return step.stretch.length - 1;
    }
    /// Go's code is not followed from block to block. C code that it calls, or that calls it, is.
    [[nodiscard]] bool is_in_go() const { return in_go_; }
    void enter_go(Block& block);
    /// Comes before the `step` for the block.
    void leave_go(Block& block);

    /// Every value counts as defined from now on.
    void forget_values() { values_.reset(); }
    /// Another thread or a signal handler runs now.
    void on_interruption();
    /// The same, and the memory below sp is about to be overwritten.
    void on_signal();
    /// The current block ends at the fault.
    void on_handled_fault(const Fault& fault);

    [[nodiscard]] const Block& current_block() const { return *current_; }
    [[nodiscard]] Scene scene() const { return {*inquiry_, *stack_, *current_, sp_}; }

    /// The guest has faulted, in the current block or at the target of its last instruction.
    void on_fault(const Fault& fault);
    /// A signal handler has sent the thread somewhere else than where it was interrupted.
    void continue_elsewhere();

private:
    [[nodiscard]] bool is_plain_jump_to(const Block& block) const {
        return current_->plain_jump && !block.is_landmark && frame_is_ordinary_ &&
               block.origin.module == current_->origin.module && !block.concerns.intersects(frame_alarms_);
    }
    void record_hand_written(Frame& frame, const Block& block);
    void collect_saved_values();
    /// Only for memory that the block which has just run has accessed.
    [[nodiscard]] std::uint64_t peek(Address address) const {
        std::uint64_t value = 0;
        std::memcpy(&value, window_ + untagged(address).value, sizeof value);
        return value;
    }
    void record_first_uses(Frame& frame, const Block& block);
    void start(Block& entry);
    void leave(Block& from, Block& to);
    void follow_irregular(const Block& from);

    void call(Block& from, Block& to, Address return_address);
    [[nodiscard]] CallClass classify(const Block& from, const Block& to) const;
    void begin_activation(const Block& from, Block& to, CallClass call_class, TraceEvent::Kind kind);
    void check_platform_call(const Block& from, TraceEvent::Kind kind) const;
    void check_step(const Step& step, Address address, AddressRange bytes);
    ValueFlow& values();
    void note_routine(Block& entry);
    bool is_on_other_memory();
    void call_outside_stack(const Block& from);

    void jump(Block& from, Block& to);
    void arrive(const Block& from, Block& to);

    void finish_call(const Block& from);
    void finish_call_with_changes(const Block& from, Changes changes);
    /// `last` has just run.
    [[nodiscard]] Changes compare_registers(const Block& last) const;
    void unmatched_return(const Block& from, Block& to);
    bool return_to_outer_frame(const Block& from, const Block& to);
    bool follow_moved_sp(const Block& from, Block& to);
    bool resume_other_stack();
    void land(const Block& from, const Block& to);
    void land_from_elsewhere(const Block& to);
    void abandon_calls(const Block& to);
    void take_values_from_slots();
    void start_stack(const Block& entry);
    void check_faulting_jump(const Fault& fault);
    [[nodiscard]] bool follows_call(const Block& block) const;

    /// Stands for the last block when that has nothing to do with the next.
    static inline Block unrelated{.exit_alarm = any_block};
    /// Stands for it when the next goes on from its middle.
    static inline Block seam{};

    std::unique_ptr<Block> before_start_ = std::make_unique<Block>(unrelated);
    Block* current_ = before_start_.get();
    Address sp_; ///< At the start of the current block. Worked out from the blocks, and read only when it cannot be.
    // What `step` leaves for try_quick_step: the top frame, and the concerns that a block may not have.
    Frame* frame_ = nullptr;
    RegisterSet frame_alarms_;
    RegisterSet alarms_ = any_block;
    bool frame_is_ordinary_ = false;
    ShadowStack* stack_ = nullptr;
    std::size_t values_to_collect_ = 0; ///< So many of the last writes hold a slot's address in place of a value.
    const Cpu* cpu_;
    const std::byte* window_;
    Inquiry* inquiry_;
    Coverage* coverage_;
    CallTrace* trace_;
    std::optional<StackExtent> memory_;
    std::unique_ptr<StackSet> stacks_;
    std::unique_ptr<ValueFlow> values_; ///< Made when it is first needed.
    Address main_; ///< What _start passes to its first call. In a stripped static program nothing else marks main.
    Address sp_before_replacement_;
    bool saw_other_stack_ = false;
    std::uint64_t users_fpcr_ = 0; ///< What the user's own code last wrote.

    /// C code that waits for a call to Go.
    struct GoCallback {
        Address return_address;
        Address sp;
        std::unique_ptr<StackSet> stacks;
        std::unique_ptr<ValueFlow> values;
    };
    bool in_go_ = false;
    std::unique_ptr<GoFlow> go_flow_;
    std::vector<GoCallback> go_callbacks_;
};

} // namespace abide
