#pragma once

#include "abi_checks/code/block.hpp"
#include "abi_checks/go/go_flow.hpp"
#include "abi_checks/rules/scene.hpp"
#include "abi_checks/stack/call_trace.hpp"
#include "abi_checks/state/stack_set.hpp"
#include "abi_checks/values/value_flow.hpp"
#include "emulator/a64/touched_bytes.hpp"

namespace abide {

/// What the way from one block to the next has turned out to be.
enum class EdgeKind : std::uint8_t {
    within_routine,
    back_to_entry, ///< A loop that begins with the routine's first instruction.
    call,
    call_within_own_convention,
    into_stub, ///< By a jump.
    arrival,   ///< Of a call, from the stub that has passed it on.
    tail_call,
    other,
};

/// Follows one thread from block to block: tells calls, returns, tail calls, non-local exits and changes of stack
/// apart, keeps the shadow stacks, and calls the rules at the moments when they apply.
class CallTracker {
public:
    /// Without `memory` it is the first thread's.
    CallTracker(RunState& run, Coverage& coverage, CallTrace* trace, std::optional<StackExtent> memory = {});

    /// The block is about to run.
    void step(const Block& to);
    enum class Values : std::uint8_t { followed, left_out };
    /// So is an instruction of the current block.
    void check_instruction(Address address, Values with = Values::followed);
    /// The same for an instruction that is further on, and accesses no memory but these bytes of the stack. sp will
    /// then have that value. No other register is up to date, so the caller has to know that no rule will read one.
    void check_ahead(Address address, Address sp, AddressRange bytes);

    /// What the last `step` has done.
    struct LastStep {
        EdgeKind edge = EdgeKind::other;
        // In the top frame, before the edge and after it.
        RegisterSet written_before_exit;
        RegisterSet written_before_entry;
        std::uint64_t Coverage::* counter = nullptr; ///< The count of calls that it has raised.
    };
    [[nodiscard]] const LastStep& last_step() const { return last_step_; }
    /// Whether a jump between the two may be a tail call, or part of a call through a stub.
    [[nodiscard]] static bool may_arrive(const Block& from, const Block& to) {
        return to.is_stub || to.origin.entry != Entry::none || to.origin.module != from.origin.module;
    }

    // These four tell the tracker what generated code has followed in its place, and has found nothing wrong with.
    void open_frame(const Block& call_site, const Block& entry, CallClass call_class, Address sp);
    /// `value_of` gives what a register held at the start of the block, as `sp` does.
    template <typename ValueOf>
    void record_first_uses(const Block& block, Address sp, ValueOf value_of) {
        Frame& frame = stack_->top();
        if (const RegisterSet saved = block.saves - frame.saved - frame.written; !saved.empty()) {
            stack_->saves.push(&block, sp, Address{block.saves_through_fp ? value_of(Register::fp) : 0}, saved, saved);
            frame.saved |= saved;
        }
        if (block.origin.author == Author::person || block.writes_fpcr) {
            record_hand_written(frame, block);
        }
        for (const Register reg : block.writes - frame.written - RegisterSet{Register::lr}) {
            stack_->writes.push(value_of(reg), &block, reg);
        }
        frame.written |= block.writes;
    }
    void resume_in(const Block& block, Address sp_at_start) {
        current_ = &block;
        sp_ = sp_at_start;
    }
    /// The edge to the next block has been followed.
    void resume_between_blocks() { current_ = &seam; }

    /// Go's code is not followed from block to block. C code that it calls, or that calls it, is.
    [[nodiscard]] bool is_in_go() const { return in_go_; }
    [[nodiscard]] Address go_block() const { return go_block_; }
    void enter_go(const Block& block);
    /// Comes before the `step` for the block.
    void leave_go(const Block& block);

    /// Every value counts as defined from now on.
    void forget_values() { values_.reset(); }
    [[nodiscard]] bool are_values_idle() const { return !values_ || values_->is_idle(); }
    ValueFlow& values() { return values_ ? *values_ : make_values(); }
    /// Another thread or a signal handler runs now.
    void on_interruption();
    /// The current block ends at the fault.
    void on_handled_fault(const Fault& fault);

    /// As they were before the last instruction that was looked at closely. sp stands for the flags.
    [[nodiscard]] RegisterSet undefined_before_step() const { return undefined_before_step_; }
    [[nodiscard]] Frame& top_frame() const { return stack_->top(); }
    [[nodiscard]] const Block& current_block() const { return *current_; }
    [[nodiscard]] Scene scene() const { return {*run_, *stack_, *current_, sp_}; }

    /// The guest has faulted, in the current block or at the target of its last instruction.
    void on_fault(const Fault& fault);
    /// A signal handler has sent the thread somewhere else than where it was interrupted.
    void continue_elsewhere();

private:
    ValueFlow& make_values();
    void check_access(const Scene& now, const Step& step, Address address, std::span<const TouchedBytes> touched,
                      Values with);
    void follow_values(const Scene& now, const Step& step, Address address, AddressRange bytes, Values with);
    void record_hand_written(Frame& frame, const Block& block);
    void start(const Block& entry);
    void leave(const Block& from, const Block& to);
    void follow_irregular(const Block& from, Address sp_at_start);

    void call(const Block& from, const Block& to, Address return_address);
    [[nodiscard]] CallClass classify(const Block& from, const Block& to) const;
    void begin_activation(const Block& from, const Block& to, CallClass call_class, TraceEvent::Kind kind);
    void check_platform_call(const Block& from, TraceEvent::Kind kind) const;

    void note_routine(const Block& entry);
    bool is_on_other_memory();
    void call_outside_stack(const Block& from);
    void check_memory_limit() const;

    void jump(const Block& from, const Block& to);
    bool leave_by_jump(const Block& from, const Block& to);
    void arrive(const Block& from, const Block& to);
    bool renew_frame(const Block& sender, const Block& to, CallClass call_class);

    void finish_call(const Block& from);
    void finish_call_with_changes(const Block& from, Changes changes);
    [[nodiscard]] Changes compare_registers() const;
    // own_convention_calls.cpp
    bool is_call_within_own_convention(Frame& caller, const Block& from, const Block& to);
    bool is_jump_within_own_convention(const Block& from, const Block& to);
    bool land_in_own_convention(const Block& to);

    // astray.cpp
    void report_stray_return(const Block& from, Address target);
    void follow_stray_return(const Block& from, Address target);
    void report_running_off(const Block& from);
    void check_faulting_jump(const Fault& fault);
    void check_signed_link(const Fault& fault);
    void stop_judging_open_calls();

    // non_local.cpp
    void unmatched_return(const Block& from, const Block& to);
    bool return_to_outer_frame(const Block& from, const Block& to);
    bool follow_moved_sp(const Block& from, const Block& to);
    bool resume_other_stack();
    void land(const Block& from, const Block& to);
    void land_from_elsewhere(const Block& to);
    void abandon_calls(const Block& to);
    void take_values_from_slots();
    void start_stack(const Block& entry);
    void finish_second_return();
    [[nodiscard]] bool follows_call(const Block& block) const;
    [[nodiscard]] bool starts_function(const Block& block) const;

    /// Stands for the last block when that has nothing to do with the next.
    static inline const Block unrelated{};
    /// Stands for the last block when the next one only goes on with the routine.
    static inline const Block seam{};

    std::unique_ptr<Block> before_start_ = std::make_unique<Block>();
    const Block* current_ = before_start_.get();
    Address sp_; ///< At the start of the current block.
    LastStep last_step_;
    ShadowStack* stack_ = nullptr;
    const Cpu* cpu_;

    RunState* run_;

    Coverage* coverage_;
    CallTrace* trace_;
    std::optional<StackExtent> memory_;
    std::unique_ptr<StackSet> stacks_;
    std::unique_ptr<ValueFlow> values_; ///< Made when it is first needed.
    Address main_; ///< What _start passes to its first call. In a stripped static program nothing else marks main.
    Address sp_before_replacement_;
    RegisterSet undefined_before_step_;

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
    Address go_block_; ///< The start of the last one that the tracker has heard of.
    std::unique_ptr<GoFlow> go_flow_;
    std::vector<GoCallback> go_callbacks_;
};

} // namespace abide
