// Transfers that do not pair with the last call: longjmp, C++ unwinding, coroutines, and broken returns.
//
// The legal ones all set sp from another register first. Where such a transfer cannot be placed it starts a new shadow
// stack, whose root may return anywhere: a wrong guess then costs some checks, and not a false alarm.
#include "abi_checks/stack/call_tracker.hpp"

#include "abi_checks/rules/rules.hpp"

#include <algorithm>

namespace abide {

bool CallTracker::follows_call(const Block& block) const {
    return !starts_function(block) && decode_at(run_->machine.memory, block.start - instruction_size).is_call();
}

/// Then it is no place for longjmp or an exception to land, and a jump to it with another sp starts a coroutine.
bool CallTracker::starts_function(const Block& block) const {
    // Mach-O lists every label of assembly as the start of a function.
    const bool trusts_table = run_->policy.platform.target == Target::linux_os || block.origin.author != Author::person;
    return block.origin.entry == Entry::linkable || (trusts_table && run_->provenance.starts_unwind_table(block.start));
}

void CallTracker::unmatched_return(const Block& from, const Block& to) {
    if (is_jump_within_own_convention(from, to)) {
        last_step_.edge = EdgeKind::within_routine;
        return;
    }
    Frame& frame = stack_->top();
    if (to.start == frame.return_address) {
        // sp is wrong. Either that is the fault, or the same code runs in an outer frame or in another coroutine.
        const bool may_be_unwinder = from.origin.author != Author::person && stack_->find(sp_) != 0;
        if (may_be_unwinder || (frame.sp_replaced && resume_other_stack())) {
            land(from, to);
        } else if (!saw_other_stack_ || !follow_moved_sp(from, to)) {
            finish_call(from);
        }
        return;
    }
    const bool into_own_body =
        returns_into_own_body(scene(), to.start) &&
        (!frame.sp_replaced || sp_ == frame.entry_sp || from.sp_source == SpSource::frame_pointer);
    // After a variable-length array sp counts as replaced, but this is no longjmp.
    const bool is_epilogue = from.sp_source == SpSource::frame_pointer && sp_ == frame.entry_sp && !frame.is_root();
    if (!into_own_body && (return_to_outer_frame(from, to) || (!is_epilogue && follow_moved_sp(from, to)))) {
        return;
    }
    const Address target = to.start;
    if (frame.went_astray) {
        return follow_stray_return(from, target);
    }
    if (sp_ == stack_->resumed_sp && sp_ != frame.entry_sp) {
        return finish_second_return();
    }
    if (frame.is_root() || frame.lenient) {
        return;
    }
    // In a private routine a `ret` may be a jump. Going back to the same finished call twice is the loop of a lost x30.
    const bool strayed_before = frame.strayed;
    frame.strayed = into_own_body;
    if (frame.call_class == CallClass::public_call || (into_own_body && strayed_before)) {
        report_stray_return(from, target);
    }
}

/// longjmp has come back into a routine that had already returned, such as musl's sigsetjmp, and that now returns
/// again. It had no frame meanwhile, and its caller is not to answer for the registers that it put back.
void CallTracker::finish_second_return() {
    if (Frame& frame = stack_->top(); frame.depth == at_landing_.depth && at_landing_.writes >= frame.first_write &&
                                      at_landing_.writes <= stack_->writes.size() && !frame.wrote_fpcr) {
        stack_->writes.shrink_to(at_landing_.writes);
        frame.written = frame.written & at_landing_.written;
        frame.destroyed = {};
    }
}

/// A return that skips calls which are still open.
bool CallTracker::return_to_outer_frame(const Block& from, const Block& to) {
    const std::size_t depth = stack_->find(sp_, to.start);
    if (depth == 0) {
        return false;
    }
    const auto skipped = stack_->frames().subspan(depth + 1);
    const bool non_local = sp_ == stack_->resumed_sp || std::ranges::any_of(skipped, [](const Frame& frame) {
                               return frame.sp_replaced || frame.sp_computed || frame.lenient;
                           });
    while (stack_->depth() > depth) {
        const Frame& frame = stack_->top();
        if (non_local && !frame.lenient) {
            stack_->pop();
        } else {
            if (!non_local && frame.call_class == CallClass::public_call &&
                report_bad_return(scene(), from, to.start)) {
                stop_judging_open_calls();
            }
            const Changes changes = compare_registers();
            stack_->pop_into_caller(changes.registers, changes.fpcr, sp_);
        }
    }
    finish_call(from);
    return true;
}

bool CallTracker::follow_moved_sp(const Block& from, const Block& to) {
    const Frame& frame = stack_->top();
    const bool unwound = sp_ > frame.entry_sp && (frame.sp_replaced || frame.sp_computed);
    const bool like_return = from.exit == Flow::ret || from.exit_register == Register::lr;
    if (unwound && land_in_own_convention(to)) {
        return true;
    }
    // A coroutine's stack that is a local array may end just where its owner's frame does.
    if (unwound && stack_->find(sp_) != 0 && !starts_function(to)) {
        land(from, to);
        return true;
    }
    if (!frame.sp_replaced && !frame.is_root()) {
        return false;
    }
    if (sp_ != frame.entry_sp && resume_other_stack()) {
        land(from, to);
        return true;
    }
    if (!frame.sp_replaced) {
        return false;
    }
    const bool same_memory = stack_->bounds.contains(sp_ - 1);
    if (same_memory && sp_ >= frame.entry_sp && like_return && follows_call(to)) {
        land(from, to); // longjmp, to a routine that has grown its frame since setjmp or that called longjmp itself.
        return true;
    }
    // What is left of the harmless cases is a jump table or a tail call after alloca.
    const bool stays = from.exit != Flow::ret && same_memory && sp_ < frame.entry_sp &&
                       (to.is_stub || from.is_stub ||
                        (to.origin.module == from.origin.module &&
                         run_->locator.routine_at(to.start) == run_->locator.routine_at(from.start)));
    if (stays || sp_ == frame.entry_sp) {
        return false;
    }
    start_stack(to);
    // makecontext enters a function by a jump, with the address that it is to return to in x30.
    if (const Address link = cpu_->read_address(Register::lr); link && link != to.start) {
        stack_->push(link, sp_, from, to);
        begin_activation(from, to, to.origin.entry == Entry::linkable ? CallClass::doubtful : CallClass::private_call,
                         TraceEvent::Kind::call);
        stack_->top().lenient = true;
    }
    return true;
}

bool CallTracker::resume_other_stack() {
    if (!stacks_->resume(sp_, sp_before_replacement_)) {
        return false;
    }
    stack_ = &stacks_->current();
    if (trace_ != nullptr) {
        trace_->on_transfer(*stack_, TraceEvent::Kind::stack_switch, current_->start);
    }
    return true;
}

/// Goes on in the current stack at sp: by a return from one of its calls, if that is what `to` means.
void CallTracker::land(const Block& from, const Block& to) {
    const std::size_t returning = stack_->find(sp_, to.start);
    if (returning == 0) {
        return abandon_calls(to);
    }
    while (stack_->depth() > returning) {
        stack_->pop();
    }
    stack_->top().destroyed = {};
    finish_call(from);
}

void CallTracker::continue_elsewhere() {
    if (in_go_) {
        go_flow_->abandon();
    } else if (current_ != before_start_.get()) {
        current_ = &unrelated;
    }
}

void CallTracker::land_from_elsewhere(const Block& to) {

    if (!stack_->bounds.contains(sp_ - 1) && !resume_other_stack()) {
        start_stack(to);
    }
    abandon_calls(to);
}

/// Drops the calls that sp has left behind.
void CallTracker::abandon_calls(const Block& to) {
    while (stack_->depth() > 0 && stack_->top().entry_sp <= sp_) {
        stack_->pop();
    }
    stack_->top().destroyed = {};
    take_values_from_slots();
    stack_->resumed_sp = sp_;
    at_landing_ = {stack_->top().depth, stack_->writes.size(), stack_->top().written};
    if (trace_ != nullptr) {
        trace_->on_transfer(*stack_, TraceEvent::Kind::non_local_exit, to.start);
    }
}

/// __builtin_longjmp restores nothing, so a register that the routine has saved and not yet written may have changed.
void CallTracker::take_values_from_slots() {
    Frame& frame = stack_->top();
    for (const SaveRecord& record : stack_->saves_of(stack_->depth())) {
        for (const SaveSite& site : record.block->save_sites) {
            const auto value = run_->machine.memory.try_read<std::uint64_t>(record.slot(site).start);
            if (value && site.size == sizeof *value && site.reg != Register::lr &&
                (record.live - frame.written).contains(site.reg)) {
                stack_->writes.push(*value, record.block, site.reg);
                frame.written.add(site.reg);
            }
        }
    }
}

void CallTracker::start_stack(const Block& entry) {
    saw_other_stack_ = true;
    const Mapping* mapping = run_->machine.memory.find(sp_ - 1);
    stacks_->start(mapping != nullptr ? mapping->range : AddressRange{}, entry, sp_before_replacement_);
    stack_ = &stacks_->current();
    if (trace_ != nullptr) {
        trace_->on_transfer(*stack_, TraceEvent::Kind::stack_switch, entry.start);
    }
}

/// Whether sp has gone from the current stack's memory to other memory that could be a stack.
bool CallTracker::is_on_other_memory() {
    if (stack_->bounds.contains(sp_ - 1)) {
        return false;
    }
    const Mapping* mapping = run_->machine.memory.find(sp_ - 1);
    if (mapping != nullptr && mapping->range.overlaps(stack_->bounds)) {
        stack_->bounds = mapping->range; // It has grown.
        return false;
    }
    return mapping != nullptr && mapping->permissions.write;
}

void CallTracker::call_outside_stack(const Block& from) {
    const bool elsewhere = is_on_other_memory();
    const Frame& frame = stack_->top();
    if (frame.has_own_convention && elsewhere) {
        // Such code changes stacks by rules of its own, and its one frame stays where it is.
        stack_->bounds = run_->machine.memory.find(sp_ - 1)->range;
        stack_->has_exact_bounds = false;
    } else if (frame.sp_replaced && (elsewhere || (stack_->bounds.contains(sp_ - 1) && sp_ > frame.entry_sp))) {
        if (!resume_other_stack()) {
            start_stack(from);
        }
        while (stack_->depth() > 0 && stack_->top().entry_sp < sp_) {
            stack_->pop();
        }
    } else if (const Mapping* mapping = run_->machine.memory.find(sp_ - 1); elsewhere) {
        stack_->bounds = mapping->range; // A stack in .bss can straddle two mappings.
    } else if (!stack_->bounds.contains(sp_ - 1) && sp_ != stack_->bounds.start &&
               !stack_->frames().front().went_astray &&
               report_sp_out_of_bounds(scene(), from.last_instruction(), sp_)) {
        stop_judging_open_calls();
    }
}

void CallTracker::on_handled_fault(const Fault& fault) {
    const Block& block = *current_;
    if (fault.access == Access::execute || fault.kind == Fault::Kind::misaligned_pc) {
        return check_faulting_jump(fault);
    }
    if (!AddressRange{block.start, block.end()}.contains(fault.pc)) {
        return;
    }
    stack_->top().destroyed = stack_->top().destroyed - block.writes;
    stack_->top().sp_replaced = stack_->top().sp_replaced || block.sp_source == SpSource::replaced;
    sp_ = cpu_->read_address(Register::sp);
    current_ = &seam;
}

} // namespace abide
