// The tracker's short ways through the commonest calls and returns. Each leaves just what the general way would, and is
// taken only along an edge on which the general way has found nothing to do but keep its books.

#include "abi_checks/code/proof.hpp"
#include "abi_checks/stack/call_tracker.hpp"

namespace abide {

void CallTracker::note_shortcut(const Block& from, Block& to, Shortcut& shortcut) {
    const CallClass call_class = stack_->top().call_class;
    if (inquiry_->policy.takes_shortcuts && trace_ == nullptr && !from.irregular && !from.needs_frame_record &&
        !from.origin.checks_instructions && !to.origin.checks_instructions && from.exit_register != Register::lr &&
        to.start != from.end()) {
        shortcut = {.target = &to,
                    .call_class = call_class,
                    .is_checked = call_class != CallClass::private_call,
                    .is_users_private = call_class == CallClass::private_call && !to.origin.trusted && !to.is_stub};
    }
}

[[gnu::noinline]] void CallTracker::call_shortly(Block& from, Block& to) {
    const Address sp = sp_.moved(from.sp_change);
    Frame& caller = stack_->top();
    if (!stack_->bounds.contains(sp - 1) || !sp.aligned_to(inquiry_->policy.platform.stack_alignment) ||
        caller.sp_replaced || !stack_->can_push_plainly()) [[unlikely]] {
        return step_generally(to);
    }
    if (to.calls_before_proof != 0) [[unlikely]] {
        if (--to.calls_before_proof == 0) {
            return attempt_proof(to);
        }
    }
    sp_ = sp;
    count(from.shortcut);
    if (!from.origin.trusted) {
        caller.written.add(Register::lr);
        caller.last_call = &from;
    }
    if (to.proof > (cpu_->has_budget() ? Proof::while_alone : Proof::none)) {
        frame_ = &unkept_frame;
        frame_alarms_ = {};
        proved_calls_.push(&from, &to, sp, from.end());
        current_ = &to;
        alarms_ = to.exit_alarm;
        return;
    }
    Frame& frame = stack_->push_plainly(from.end(), sp, from, to);
    frame.sender = to.is_stub ? &from : nullptr;
    frame.call_class = from.shortcut.call_class;
    frame.public_depth = from.shortcut.is_checked ? frame.depth : frame.public_depth;
    enter(frame, to);
}

[[gnu::noinline]] void CallTracker::arrive_shortly(const Block& from, Block& to) {
    Frame& frame = stack_->top();
    const Block* sender = frame.sender;
    if (sender == nullptr || sender != frame.call_site || sender->shortcut_past_stub.target != &to ||
        frame.entry != &from || from.irregular || sp_.moved(from.sp_change) != frame.entry_sp || frame.linked_by_hand ||
        !frame.entry_sp.aligned_to(inquiry_->policy.platform.stack_alignment)) [[unlikely]] {
        return step_generally(to);
    }
    const Shortcut& shortcut = sender->shortcut_past_stub;
    sp_ = frame.entry_sp;
    count(shortcut);
    frame.sender = nullptr;
    frame.entry = &to;
    frame.call_class = shortcut.call_class;
    frame.public_depth = shortcut.is_checked ? frame.depth : frame.public_depth;
    enter(frame, to);
}

[[gnu::noinline]] void CallTracker::return_shortly(const Block& from, Block& to) {
    const Frame& frame = stack_->top();
    if (to.start != frame.return_address || sp_.moved(from.sp_change) != frame.entry_sp || frame.trace_depth != 0 ||
        frame.concerns_values || !(frame.damaged | frame.destroyed).empty() ||
        frame.entry->origin.author == Author::person || frame.call_site->last_of_object) [[unlikely]] {
        return step_generally(to);
    }
    const Mirror& mirror = from.final_values;
    for (const FirstWrite& write : stack_->top_writes()) {
        const std::uint64_t value = mirror.registers().contains(write.reg)
                                        ? peek(sp_.moved(mirror.offset_of(write.reg)))
                                        : cpu_->read(write.reg);
        if (value != write.entry_value) [[unlikely]] {
            return step_generally(to);
        }
    }
    sp_ = frame.entry_sp;
    stack_->pop();
    enter(stack_->top(), to);
}

[[gnu::noinline]] void CallTracker::attempt_proof(Block& entry) {
    const Machine& machine = inquiry_->machine;
    entry.proof = prove_right(entry.start, machine.memory, inquiry_->policy, inquiry_->provenance);
    step_generally(entry);
}

void CallTracker::step_in_proved_code(Block& to) {
    if (const ProvedCall& call = proved_calls_.top();
        current_->exit == Flow::ret && proved_calls_.size() == 1 && to.start == call.return_address) {
        sp_ = call.sp;
        proved_calls_.pop();
        return enter(stack_->top(), to);
    }
    proved_calls_.make_room();
    if (!try_proved_step(to)) {
        step_generally(to);
    }
}

void CallTracker::give_proved_calls_frames() {
    for (const ProvedCall& call : proved_calls_.from(0)) {
        Frame& frame = stack_->push(call.return_address, call.sp, *call.site, *call.entry);
        frame.call_class = call.site->shortcut.call_class;
        frame.public_depth = call.site->shortcut.is_checked ? frame.depth : frame.public_depth;
        // With no first writes on record, the proof stands for the comparison.
        frame.written = inquiry_->policy.platform.callee_saved | RegisterSet{Register::lr};
        frame.remember(*call.entry);
        alarms_ = any_block;
    }
    proved_calls_.shrink_to(0);
}

} // namespace abide
