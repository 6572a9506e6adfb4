// The ordinary events: blocks, calls, tail calls and returns. non_local.cpp has the rest.
#include "abi_checks/stack/call_tracker.hpp"

#include "abi_checks/code/call_class.hpp"
#include "abi_checks/rules/rules.hpp"

namespace abide {

CallTracker::CallTracker(RunState& run, Coverage& coverage, CallTrace* trace, std::optional<StackExtent> memory)
    : cpu_(&run.machine.cpu), run_(&run), coverage_(&coverage), trace_(trace), memory_(memory) {
    stacks_ = std::make_unique<StackSet>(AddressRange{}, *before_start_);
    stack_ = &stacks_->current();
}

ValueFlow& CallTracker::make_values() {
    values_ = std::make_unique<ValueFlow>(*run_);
    return *values_;
}

void CallTracker::step(const Block& to) {
    const Block& from = *std::exchange(current_, &to);
    const Address sp_at_start = std::exchange(sp_, cpu_->read_address(Register::sp));
    last_step_ = {.written_before_exit = stack_->top().written};
    if (from.irregular) {
        follow_irregular(from, sp_at_start);
    }
    if (from.last_of_object &&
        (from.last_of_object < from.last_instruction() || (from.exit <= Flow::conditional && to.start == from.end()))) {
        report_running_off(from);
    }
    if (&from == &unrelated) {
        sp_before_replacement_ = sp_at_start;
    }
    leave(from, to);
    last_step_.written_before_entry = stack_->top().written;
    if (to.watched) {
        if (!to.only_reads) {
            stack_->top().remember(to);
        }
        record_first_uses(to, sp_, [&](Register reg) { return cpu_->read(reg); });
    }
}

void CallTracker::open_frame(const Block& call_site, const Block& entry, CallClass call_class, Address sp) {
    Frame& frame = stack_->push(call_site.end(), sp, call_site, entry);
    frame.call_class = call_class;
    if (call_class != CallClass::private_call) {
        frame.public_depth = frame.depth;
    }
}

void CallTracker::record_hand_written(Frame& frame, const Block& block) {
    frame.read |= block.reads_first - frame.written;
    // A routine that began in other code may have read a register there, unseen.
    if (block.origin.author == Author::person && frame.entry->origin.author == Author::person) {
        frame.destroyed |= block.writes - frame.written - frame.read - frame.saved - RegisterSet{Register::lr};
    }
    frame.destroyed = (frame.destroyed - block.loads - (block.writes & frame.saved)) | (block.half_loads & frame.saved);
    if (block.writes_fpcr && !frame.wrote_fpcr) {
        stack_->writes.push(cpu_->read(Register::fpcr), &block, Register::fpcr);
        frame.wrote_fpcr = true;
    }
}

void CallTracker::leave(const Block& from, const Block& to) {
    switch (from.exit) {
    case Flow::indirect_call:
        // libjpeg-turbo returns with `blr x30`.
        if (from.exit_register == Register::lr && to.start == stack_->top().return_address) {
            return finish_call(from);
        }
        [[fallthrough]];
    case Flow::call:
        // A `bl` to the next instruction reads the pc, or stands for a call to an undefined weak symbol.
        if (to.start != from.end() || to.origin.entry == Entry::linkable) {
            call(from, to, from.end());
        } else {
            last_step_.edge = EdgeKind::within_routine;
        }
        break;
    case Flow::ret:
        if (const Frame& frame = stack_->top();
            to.start == frame.return_address && (sp_ == frame.entry_sp || !(frame.sp_replaced || frame.sp_computed))) {
            finish_call(from);
        } else {
            unmatched_return(from, to);
        }
        break;
    case Flow::jump:
    case Flow::indirect_jump:
        jump(from, to);
        break;
    default:
        if (&from == before_start_.get()) {
            start(to);
        } else if (&from == &unrelated) {
            land_from_elsewhere(to);
        } else {
            last_step_.edge = EdgeKind::within_routine;
        }
    }
}

void CallTracker::start(const Block& entry) {
    stacks_ = std::make_unique<StackSet>(memory_ ? memory_->range : run_->machine.stack, entry);
    stack_ = &stacks_->current();
    stack_->has_exact_bounds = !memory_ || memory_->is_exact;
    note_routine(entry);
    // Before it jumps to the entry point, the dynamic linker may call a library's constructor or an IFUNC resolver.
    const Address link = cpu_->read_address(Register::lr);
    const Module& program = run_->machine.modules.executable();
    if (link && !memory_ && entry.start != program.slid(program.image->plan().entry)) {
        *before_start_ = {.start = link - instruction_size, .size = instruction_size, .origin = {.trusted = true}};
        stack_->push(link, sp_, *before_start_, entry);
        begin_activation(*before_start_, entry, CallClass::public_call, TraceEvent::Kind::call);
    }
}

void CallTracker::follow_irregular(const Block& from, Address sp_at_start) {
    Frame& frame = stack_->top();
    if (from.sp_source != SpSource::fixed) {
        frame.sp_computed = frame.sp_computed || from.sp_source == SpSource::computed;
        if (from.sp_source == SpSource::replaced || is_on_other_memory()) {
            frame.sp_replaced = true;
            sp_before_replacement_ = sp_at_start;
            for (const SpStep& step : from.sp_steps) {
                sp_before_replacement_ = step.level ? sp_at_start.moved(*step.level) : sp_before_replacement_;
            }
        }
    }
    if (from.writes_fpcr) {
        users_fpcr_ = cpu_->read(Register::fpcr);
    }
    if (from.origin.trusted) {
        return;
    }
    stack_->misalignment = trace_misalignment({*run_, *stack_, from, sp_at_start}, from.end(), sp_);
    for (const SpStep& step : from.sp_steps) {
        if (step.level || from.sp_source != SpSource::replaced) {
            stack_->release_slots_below(step.level ? sp_at_start.moved(*step.level) : sp_, &from, step.instruction);
        }
    }
}

CallClass CallTracker::classify(const Block& from, const Block& to) const {
    const CallClass found = classify_call(
        from.origin, to.origin, from.exit_register == Register::none ? Reached::directly : Reached::through_pointer);
    if (found == CallClass::doubtful && to.start == main_) {
        return CallClass::public_call;
    }
    const bool is_users_label =
        !to.origin.trusted && to.origin.module != nullptr && to.origin.entry != Entry::own_convention;
    return run_->policy.strict && is_users_label && !to.is_stub ? CallClass::public_call : found;
}

void CallTracker::call(const Block& from, const Block& to, Address return_address) {
    if (is_call_within_own_convention(stack_->top(), from, to)) {
        last_step_.edge = EdgeKind::call_within_own_convention;
        return;
    }
    if (stack_->depth() == 0 && !main_) {
        main_ = cpu_->read_address(Register::x0);
    }
    const CallClass call_class =
        to.is_stub && to.origin.entry != Entry::linkable ? CallClass::private_call : classify(from, to);
    last_step_.edge = EdgeKind::call;
    if (!stack_->bounds.contains(sp_ - 1) || (stack_->top().sp_replaced && sp_ > stack_->top().entry_sp)) {
        call_outside_stack(from);
    }
    if (!from.origin.trusted) {
        stack_->top().written.add(Register::lr);
        stack_->top().last_call = &from;
    }
    Frame& frame = stack_->push(return_address, sp_, from, to);
    frame.linked_by_hand = return_address == from.link_by_hand;
    if (frame.depth % ShadowStack::stackless_limit == 0) {
        check_memory_limit();
    }
    if (to.is_stub) {
        frame.sender = &from;
    }
    if (!to.is_stub || call_class != CallClass::private_call) {
        begin_activation(from, to, call_class, TraceEvent::Kind::call);
    }
}

void CallTracker::check_memory_limit() const {
    run_->charge_memory(stack_->bytes_in_use() + (values_ ? values_->bytes_in_use() : 0));
}

void CallTracker::begin_activation(const Block& from, const Block& to, CallClass call_class, TraceEvent::Kind kind) {
    Frame& frame = stack_->top();
    frame.entry = &to;
    frame.call_class = call_class;
    if (!to.was_called) {
        note_routine(to);
    }
    if (trace_ != nullptr && !(from.origin.trusted && to.origin.trusted)) {
        trace_->on_call(*stack_, from, kind);
    }
    if (call_class != CallClass::private_call) {
        frame.public_depth = static_cast<std::uint32_t>(stack_->depth());
    }
    if (from.origin.checks_instructions || to.origin.checks_instructions) {
        run_->last_library_call = to.origin.trusted ? from.last_instruction() : run_->last_library_call;
        frame.concerns_values = values().on_call(scene(), from, kind == TraceEvent::Kind::tail_call);
    }
    if (call_class != CallClass::private_call || !to.origin.trusted) {
        last_step_.counter =
            call_class == CallClass::private_call ? &Coverage::private_calls : &Coverage::checked_calls;
        ++(coverage_->*last_step_.counter);
    }
    if (call_class == CallClass::private_call) {
        return;
    }
    coverage_->checked_routines += std::exchange(to.was_checked, true) ? 0U : 1U;
    if ((sp_.value & (run_->policy.platform.stack_alignment - 1)) != 0) {
        report_misaligned_call(scene(), from);
    }
    if (from.needs_frame_record) {
        check_platform_call(from, kind);
    }
}

void CallTracker::check_platform_call(const Block& from, TraceEvent::Kind kind) const {
    if (kind == TraceEvent::Kind::call) {
        check_frame_record(scene(), from);
        note_call_over_red_zone(scene(), from);
    }
    // Compiled code that has its record at a call once has it there every time.
    from.needs_frame_record = from.origin.checks_instructions;
}

void CallTracker::on_interruption() {
    if (values_) {
        values_->on_interruption();
    }
}

void CallTracker::check_instruction(Address address, Values with) {
    if (in_go_) {
        return go_flow_->step(address);
    }
    const std::uint64_t index = (address - current_->start) / instruction_size;
    if (index >= current_->steps.size() || run_->fatal_finding || stack_->top().has_own_convention) {
        return;
    }
    const Scene now = scene();
    const Step& step = *current_->steps[index];
    if (const auto& access = step.instruction.memory; !access) {
        follow_values(now, step, address, {}, with);
    } else if (access->is_plain()) {
        const TouchedBytes whole{access->range(*cpu_, address), access->writes};
        check_access(now, step, address, {&whole, 1}, with);
    } else {
        check_access(now, step, address, touched_bytes(*access, *cpu_, address), with);
    }
}

void CallTracker::check_access(const Scene& now, const Step& step, Address address,
                               std::span<const TouchedBytes> touched, Values with) {
    const MemoryAccess& access = step.instruction.memory.value(); // NOLINT(bugprone-unchecked-optional-access)
    const Address sp = cpu_->read_address(Register::sp);
    for (const TouchedBytes& each : touched) {
        if (each.are_written != access.writes && stack_->bounds.contains(each.bytes.start)) {
            check_stack_access(now, address, {.reads = true, .base = access.source}, each.bytes,
                               sp); // A copy's source.
        } else if (access.base == Register::sp || stack_->bounds.contains(each.bytes.start)) {
            check_stack_access(now, address, access, each.bytes, sp);
        }
    }
    const std::uint64_t undefined_uses = run_->undefined_uses;
    follow_values(now, step, address, access.is_plain() ? touched.front().bytes : access.range(*cpu_, address), with);
    for (const TouchedBytes& each : touched) {
        if (access.base != Register::sp && run_->undefined_uses == undefined_uses) {
            check_heap_access(now, address, each.are_written, each.bytes);
        }
        if (run_->buffers != nullptr) {
            check_buffer_access(now, address, each.are_written, each.bytes);
        }
    }
}

void CallTracker::follow_values(const Scene& now, const Step& step, Address address, AddressRange bytes, Values with) {
    if (now.block.origin.tracks_values && with == Values::followed) {
        undefined_before_step_ = values().undefined_at(address);
        values().step(now, step, address, bytes);
    }
}

void CallTracker::check_ahead(Address address, Address sp, AddressRange bytes) {
    const Scene now = scene();
    const Step& step = *current_->steps[(address - current_->start) / instruction_size];
    if (const auto& access = step.instruction.memory) {
        check_stack_access(now, address, *access, bytes, sp);
    }
    follow_values(now, step, address, bytes, Values::followed);
}

void CallTracker::note_routine(const Block& entry) {
    entry.was_called = true;
    run_->note_call_target(entry.start);
    coverage_->instruction_checked_routines += entry.origin.checks_instructions ? 1 : 0;
}

/// Returns whether the `br` is a return or a non-local exit, and if so follows it.
bool CallTracker::leave_by_jump(const Block& from, const Block& to) {
    const Frame& frame = stack_->top();
    // __builtin_longjmp and GCC's non-local goto. Their label often follows the call, and is no return for all that.
    if (from.sp_source == SpSource::replaced && !from.writes.contains(Register::lr) &&
        from.exit_register != Register::lr && from.origin.author != Author::person && stack_->find(sp_) != 0 &&
        !starts_function(to)) {
        abandon_calls(to);
        return true;
    }
    // Without the test of sp, a jump table in a recursive function could pass for a return.
    const bool is_through_link = from.exit_register == Register::lr && !frame.sp_replaced;
    if (to.start == frame.return_address && (sp_ == frame.entry_sp || is_through_link)) {
        finish_call(from);
        return true;
    }
    if (is_through_link && frame.last_call != nullptr && to.start == frame.last_call->end() &&
        from.origin.author == Author::person) {
        unmatched_return(from, to);
        return true;
    }
    return (frame.sp_replaced || sp_ > frame.entry_sp) &&
           (return_to_outer_frame(from, to) || follow_moved_sp(from, to));
}

void CallTracker::jump(const Block& from, const Block& to) {
    const Frame& frame = stack_->top();
    if (frame.has_own_convention && is_jump_within_own_convention(from, to)) {
        last_step_.edge = EdgeKind::within_routine;
        return;
    }
    if (from.link_by_hand && from.link_by_hand != frame.return_address) {
        return call(from, to, from.link_by_hand);
    }
    if (from.exit == Flow::indirect_jump && leave_by_jump(from, to)) {
        return;
    }
    const bool ends_stub = frame.sender != nullptr && from.exit == Flow::indirect_jump;
    if (ends_stub || may_arrive(from, to)) {
        arrive(from, to);
    } else {
        last_step_.edge = EdgeKind::within_routine;
    }
}

/// For a tail call. Returns false if the frame stays, so that what it has done so far is judged at its return.
bool CallTracker::renew_frame(const Block& sender, const Block& to, CallClass call_class) {
    if (call_class == CallClass::private_call) {
        last_step_.edge = sender.origin.trusted ? EdgeKind::within_routine : EdgeKind::other;
        return false;
    }
    const Changes changes = compare_registers();
    const Frame old = stack_->top();
    if (changes.any() && old.call_class != CallClass::private_call) {
        return false;
    }
    stack_->pop_into_caller(changes.registers, changes.fpcr, sp_);
    Frame& renewed = stack_->push(old.return_address, sp_, *old.call_site, to);
    renewed.left_by = old.left_by;
    renewed.trace_depth = old.trace_depth;
    renewed.concerns_values = old.concerns_values;
    return true;
}

/// A jump that may be a tail call, or the last step of a call through a stub.
void CallTracker::arrive(const Block& from, const Block& to) {
    Frame& frame = stack_->top();
    const bool through_stub = frame.sender != nullptr;
    const Block& sender = through_stub ? *frame.sender : from;
    const bool is_tail_call = &sender != frame.call_site;
    if (to.is_stub) {
        frame.sender = &sender;
        last_step_.edge = EdgeKind::into_stub;
        return;
    }
    if (through_stub && !is_tail_call && is_call_within_own_convention(stack_->frames()[frame.depth - 1], sender, to)) {
        return stack_->pop();
    }
    const bool by_pointer =
        from.exit == Flow::indirect_jump && (to.origin.entry != Entry::none || sender.exit_register != Register::none);
    const CallClass call_class =
        classify_call(sender.origin, to.origin, by_pointer ? Reached::through_pointer : Reached::directly);
    if (!through_stub && (call_class == CallClass::private_call || &to == frame.entry)) {
        last_step_.edge = call_class == CallClass::private_call ? EdgeKind::within_routine : EdgeKind::back_to_entry;
        return;
    }
    if (is_tail_call && !sender.origin.trusted && &to != frame.entry) {
        frame.left_by = &sender;
    }
    // Anything else is the lazy resolver at work, or a jump into a tail that two routines share.
    if (frame.is_root() || sp_ != frame.entry_sp ||
        (is_tail_call && cpu_->read_address(Register::lr) != frame.return_address)) {
        return;
    }
    frame.sender = nullptr;
    if (is_tail_call && !renew_frame(sender, to, call_class)) {
        return;
    }
    begin_activation(sender, to, std::max(call_class, stack_->top().call_class),
                     is_tail_call ? TraceEvent::Kind::tail_call : TraceEvent::Kind::call);
    if (values_) {
        values_->on_trampoline(from.passed_by_trampoline);
    }
    last_step_.edge = is_tail_call ? EdgeKind::tail_call : EdgeKind::arrival;
}

Changes CallTracker::compare_registers() const {
    Changes changes{.registers = stack_->top().has_own_convention ? RegisterSet{} : stack_->top().destroyed};
    for (const FirstWrite& write : stack_->top_writes()) {
        const std::uint64_t value = cpu_->read(write.reg);
        if (value != write.entry_value) {
            changes.registers.add(write.reg);
            // If the user's code did not write this value, a function of <fenv.h> did.
            changes.fpcr = changes.fpcr || (write.reg == Register::fpcr && value == users_fpcr_);
        }
    }
    return changes;
}

void CallTracker::finish_call(const Block& from) {
    const Frame& frame = stack_->top();
    if (frame.trace_depth != 0) {
        trace_->on_return(*stack_);
    }
    if (frame.concerns_values) {
        values().on_return(scene());
    }
    const Block& call_site = *frame.call_site;
    const Changes changes = compare_registers();
    const bool helps_assembly =
        frame.call_class == CallClass::private_call && frame.entry->origin.author == Author::person;
    if (changes.any() || sp_ != frame.entry_sp || !frame.damaged.empty() || helps_assembly) {
        finish_call_with_changes(from, changes);
    } else {
        stack_->pop();
    }
    if (call_site.last_of_object + instruction_size == current_->start) {
        report_running_off(call_site);
    }
}

void CallTracker::finish_call_with_changes(const Block& from, Changes changes) {
    Frame& frame = stack_->top();
    // What the routine saved and has put back is whole again, whatever its callees did.
    frame.damaged = frame.damaged - (frame.written - changes.registers) -
                    RegisterSet{sp_ == frame.entry_sp ? Register::sp : Register::none};
    if (frame.call_class == CallClass::private_call || !check_preservation(scene(), from, changes) ||
        frame.call_class == CallClass::doubtful) {
        const Block* unbalanced = frame.unbalanced_return != nullptr ? frame.unbalanced_return : &from;
        const bool moved_sp = sp_ != frame.entry_sp;
        stack_->pop_into_caller(changes.registers, changes.fpcr, sp_);
        if (moved_sp) {
            // A second one is likely to be the other half of a pair that builds and removes the caller's frame.
            const Block*& noted = stack_->top().unbalanced_return;
            noted = noted == nullptr || noted == unbalanced ? unbalanced : nullptr;
        }
        return;
    }
    const RegisterSet damage =
        frame.damaged | changes.registers | RegisterSet{sp_ != frame.entry_sp ? Register::sp : Register::none};
    stack_->pop();
    stack_->top().damaged |= damage;
    if (changes.fpcr) {
        users_fpcr_ = ~users_fpcr_; // The callers are not to answer for this value too.
    }
}

} // namespace abide
