#pragma once

#include "abi_checks/code/block.hpp"
#include "abi_checks/code/idle_blocks.hpp"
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
    CallTracker(Inquiry& inquiry, IdleBlocks& idle, Coverage& coverage, CallTrace* trace,
                std::optional<StackExtent> memory = {});

    /// Does what `step` does, if that is no more than to note the block. Otherwise does nothing.
    [[gnu::always_inline]] bool try_quick_step(Block& block) {
        if (block.concerns.intersects(alarms_) && !is_plain_jump_to(block)) {
            return proved_calls_.empty() ? in_go_ && block.origin.is_go : try_proved_step(block);
        }
        sp_ = sp_.moved(current_->sp_change);
        current_ = &block;
        alarms_ = frame_alarms_ | block.exit_alarm;
        if (block.watched) {
            frame_->remember(block);
        }
        return true;
    }

    [[gnu::always_inline]] void step(Block& to) {
        Block& from = *current_;
        if (!proved_calls_.empty()) {
            return step_in_proved_code(to);
        }
        if (values_to_collect_ != 0) {
            collect_saved_values();
        }
        if (from.shortcut.target == &to) {
            return call_shortly(from, to);
        }
        if (from.plain_return) {
            return return_shortly(from, to);
        }
        if (from.is_stub) {
            return arrive_shortly(from, to);
        }
        if (from.exit <= Flow::conditional && !from.irregular && from.size != 0) {
            sp_ = sp_.moved(from.sp_change);
            return enter(stack_->top(), to);
        }
        step_generally(to);
    }
    /// Must come before the shadow stack is looked at between two steps.
    void give_proved_calls_frames();

    /// An instruction of the current block is about to run. Returns how many after it need no look.
    [[gnu::always_inline]] std::uint32_t check_instruction(Address address) {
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
        const AddressRange bytes = access ? range_of(step, *access, address) : AddressRange{};
        const bool follows_values = block.origin.tracks_values;
        const Stretch& stretch = access && inquiry_->buffers == nullptr ? step.long_stretch : step.stretch;
        const bool is_calm = follows_values ? values_ && values_->is_calm(stretch, address) && !values_->awaits_result()
                                            : stretch.length != 0;
        if (!is_calm ||
            (access && (access->base == Register::sp || may_reach_stack(stretch) || !is_safe_on_heap(stretch) ||
                        (inquiry_->buffers != nullptr && follows_values && values_->has_to_see(step))))) {
            check_step(step, address, bytes);
            return 0;
        }
        if (access && inquiry_->buffers != nullptr) {
            check_buffer_access(scene(), address, access->writes, bytes);
        }
        if (follows_values) {
            values_->take(stretch, address);
        }
        return stretch.length - 1;
    }
    /// Go's code is not followed from block to block. C code that it calls, or that calls it, is.
    [[nodiscard]] bool is_in_go() const { return in_go_; }
    void enter_go(Block& block);
    /// Comes before the `step` for the block.
    void leave_go(Block& block);

    /// Every value counts as defined from now on.
    void forget_values() {
        values_.reset();
        last_base_ = {};
    }
    /// Another thread or a signal handler runs now.
    void on_interruption();
    /// The same, and the memory below sp is about to be overwritten.
    void on_signal();
    /// The current block ends at the fault.
    void on_handled_fault(const Fault& fault);

    /// As they were before the last instruction that was looked at closely. sp stands for the flags.
    [[nodiscard]] RegisterSet undefined_before_step() const { return undefined_before_step_; }
    /// After the current block, in the top frame.
    [[nodiscard]] RegisterSet unwritten() const { return frame_alarms_; }
    [[nodiscard]] const Block& current_block() const { return *current_; }
    [[nodiscard]] Scene scene() const { return {*inquiry_, *stack_, *current_, sp_}; }

    /// The guest has faulted, in the current block or at the target of its last instruction.
    void on_fault(const Fault& fault);
    /// A signal handler has sent the thread somewhere else than where it was interrupted.
    void continue_elsewhere();

private:
    [[nodiscard]] bool is_plain_jump_to(const Block& block) const {
        return current_->plain_jump && !block.is_landmark && frame_is_ordinary_ &&
               block.module_number == current_->module_number && !block.concerns.intersects(frame_alarms_);
    }
    AddressRange range_of(const Step& step, const MemoryAccess& access, Address pc) {
        if (!step.shares_base || !last_base_) {
            last_base_ = access.base_address(*cpu_, pc);
        }
        return access.range_from(last_base_);
    }
    [[nodiscard]] bool may_reach_stack(const Stretch& stretch) const {
        return untagged(last_base_.moved(stretch.least_offset)) < stack_->bounds.end &&
               untagged(last_base_.moved(stretch.most_offset)) >= stack_->bounds.start;
    }
    [[nodiscard]] bool is_safe_on_heap(const Stretch& stretch) const {
        return inquiry_->heap.is_safe(
            {untagged(last_base_.moved(stretch.least_offset)), untagged(last_base_.moved(stretch.end_offset))});
    }
    void record_hand_written(Frame& frame, const Block& block);
    void collect_saved_values() {
        for (FirstWrite& write : stack_->writes.last(std::exchange(values_to_collect_, 0))) {
            write.entry_value = peek({write.entry_value});
        }
    }
    /// The way out of the last block has been dealt with.
    [[gnu::always_inline]] void enter(Frame& frame, Block& block) {
        current_ = &block;
        if (block.watched && !block.only_reads) {
            frame.remember(block);
        }
        frame_ = &frame;
        frame_is_ordinary_ =
            !frame.sp_replaced && !frame.sp_computed && frame.sender == nullptr && !frame.linked_by_hand;
        frame_alarms_ = every_concern - frame.written;
        alarms_ = frame_alarms_ | block.exit_alarm;
        if (block.concerns.intersects(frame_alarms_)) {
            attend_concerns(frame, block);
        }
    }
    void step_generally(Block& block);
    /// Only for memory that the block which has just run has accessed.
    [[nodiscard]] std::uint64_t peek(Address address) const {
        std::uint64_t value = 0;
        std::memcpy(&value, window_ + untagged(address).value, sizeof value);
        return value;
    }
    void attend_concerns(Frame& frame, Block& block);
    void record_first_uses(Frame& frame, Block& block);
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
    void check_memory_limit() const;

    void jump(Block& from, Block& to);
    bool leave_by_jump(const Block& from, Block& to);
    void arrive(const Block& from, Block& to);

    void finish_call(const Block& from);
    void finish_call_with_changes(const Block& from, Changes changes);
    /// `last` has just run.
    [[nodiscard]] Changes compare_registers(const Block& last) const;
    // shortcuts.cpp
    void note_shortcut(const Block& from, Block& to, Shortcut& shortcut);
    void count(const Shortcut& shortcut) const {
        coverage_->checked_calls += shortcut.is_checked ? 1 : 0;
        coverage_->private_calls += shortcut.is_users_private ? 1 : 0;
    }
    void call_shortly(Block& from, Block& to);
    void arrive_shortly(const Block& from, Block& to);
    void return_shortly(const Block& from, Block& to);
    void attempt_proof(Block& entry);
    bool try_proved_step(Block& to) {
        const Block& from = *current_;
        const Address sp = sp_.moved(from.sp_change);
        if (from.exit == Flow::call) {
            if (from.shortcut.target != &to || sp <= stack_->bounds.start || !proved_calls_.has_room()) [[unlikely]] {
                return false;
            }
            count(from.shortcut);
            proved_calls_.push_into_room(&from, &to, sp, from.end());
        } else if (from.exit == Flow::ret) {
            if (proved_calls_.size() == 1 || to.start != proved_calls_.top().return_address) {
                return false;
            }
            proved_calls_.pop();
        }
        sp_ = sp;
        current_ = &to;
        alarms_ = to.exit_alarm;
        return true;
    }
    void step_in_proved_code(Block& to);

    // own_convention_calls.cpp
    bool is_call_within_own_convention(Frame& caller, const Block& from, const Block& to);
    bool is_jump_within_own_convention(const Block& from, const Block& to);
    bool land_in_own_convention(const Block& to);

    // astray.cpp
    void report_stray_return(const Block& from, Address target);
    void follow_stray_return(const Block& from, Address target);
    void report_running_off(const Block& from);
    void check_faulting_jump(const Fault& fault);
    void stop_judging_open_calls();

    // non_local.cpp
    void unmatched_return(const Block& from, Block& to);
    bool return_to_outer_frame(const Block& from, const Block& to);
    bool follow_moved_sp(const Block& from, Block& to);
    bool resume_other_stack();
    void land(const Block& from, const Block& to);
    void land_from_elsewhere(const Block& to);
    void abandon_calls(const Block& to);
    void take_values_from_slots();
    void start_stack(const Block& entry);
    void finish_second_return();
    [[nodiscard]] bool follows_call(const Block& block) const;
    [[nodiscard]] bool starts_function(const Block& block) const;

    static constexpr RegisterSet every_concern = RegisterSet::span(Register::x1, v_register(31));
    /// Takes what is noted for the top frame while that is a proved call.
    static inline Frame unkept_frame{{}, {}, nullptr, nullptr};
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
    /// An open call to a routine that is proved right. These lie above the shadow stack, and need no frames.
    struct ProvedCall {
        const Block* site;
        const Block* entry;
        Address sp;
        Address return_address;
    };
    Pile<ProvedCall> proved_calls_;
    std::size_t values_to_collect_ = 0; ///< So many of the last writes hold a slot's address in place of a value.
    const Cpu* cpu_;
    const std::byte* window_;
    Inquiry* inquiry_;
    IdleBlocks* idle_;
    Coverage* coverage_;
    CallTrace* trace_;
    std::optional<StackExtent> memory_;
    std::unique_ptr<StackSet> stacks_;
    std::unique_ptr<ValueFlow> values_; ///< Made when it is first needed.
    Address main_; ///< What _start passes to its first call. In a stripped static program nothing else marks main.
    Address sp_before_replacement_;
    RegisterSet undefined_before_step_;
    Address last_base_; ///< Of the last access that was checked.
    bool saw_other_stack_ = false;
    /// What the top frame had on record when a non-local exit last came back to it.
    struct {
        std::uint32_t depth = 0;
        std::size_t writes = 0;
        RegisterSet written;
    } at_landing_;
    /// The last return that went astray, and how often it has done so in a row.
    struct {
        Address from;
        Address to;
        std::uint64_t count = 0;
    } stray_return_;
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
