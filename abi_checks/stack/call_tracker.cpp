// The ordinary events: blocks, calls, tail calls and returns. non_local.cpp has the rest.
#include "abi_checks/stack/call_tracker.hpp"

#include "abi_checks/code/call_class.hpp"
#include "abi_checks/rules/rules.hpp"

namespace abide {

CallTracker::CallTracker(Inquiry& inquiry, IdleBlocks& idle, Coverage& coverage, CallTrace* trace,
                         std::optional<StackExtent> memory)
    : cpu_(&inquiry.machine.cpu), window_(inquiry.machine.memory.window()), inquiry_(&inquiry), idle_(&idle),
      coverage_(&coverage), trace_(trace), memory_(memory) {
    stacks_ = std::make_unique<StackSet>(AddressRange{}, *before_start_);
    stack_ = &stacks_->current();
}

void CallTracker::step_generally(Block& block) {
    give_proved_calls_frames();
    Block& previous = *current_;
    current_ = &block;
    sp_ = sp_.moved(previous.sp_change);
    if (!previous.exit_alarm.empty()) {
        leave(previous, block);
    }
    enter(stack_->top(), block);
}

[[gnu::always_inline]] inline void CallTracker::record_first_uses(Frame& frame, Block& block) {
    block.had_first_use = true;
    if (const RegisterSet saved = block.saves - frame.saved - frame.written; !saved.empty()) {
        stack_->saves.push(&block, sp_, block.saves_through_fp ? cpu_->read_address(Register::fp) : Address{}, saved,
                           saved);
        frame.saved |= saved;
    }
    if (block.concerns.intersects(full_record)) {
        record_hand_written(frame, block);
    }
    const RegisterSet written = block.writes - frame.written - RegisterSet{Register::lr};
    frame.written |= block.writes;
    for (const Register reg : written - block.saved_values.registers()) {
        stack_->writes.push(cpu_->read(reg), &block, reg);
    }
    const Address sp = sp_;
    const Mirror& mirror = block.saved_values;
    values_to_collect_ = stack_->writes.push_each(written & mirror.registers(), [&](Register reg) {
        return FirstWrite{sp.moved(mirror.offset_of(reg)).value, &block, reg};
    });
    frame_alarms_ = every_concern - frame.written;
    alarms_ = frame_alarms_ | block.exit_alarm;
}

void CallTracker::attend_concerns(Frame& frame, Block& block) {
    if (block.own_concerns.intersects(frame_alarms_)) [[likely]] {
        record_first_uses(frame, block);
    }
    if (block.assumed_written.intersects(frame_alarms_)) [[unlikely]] {
        idle_->note_new_way(block, frame_alarms_);
    }
}

[[gnu::noinline]] void CallTracker::record_hand_written(Frame& frame, const Block& block) {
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

[[gnu::always_inline]] inline void CallTracker::leave(Block& from, Block& to) {
    if (values_to_collect_ != 0) {
        collect_saved_values();
    }
    if (from.irregular) {
        follow_irregular(from);
        if (from.last_of_object && (from.last_of_object < from.last_instruction() ||
                                    (from.exit <= Flow::conditional && to.start == from.end()))) {
            report_running_off(from);
        }
    }
    switch (from.exit) {
    case Flow::indirect_call:
        // libjpeg-turbo returns with `blr x30`.
        if (from.exit_register == Register::lr && to.start == stack_->top().return_address) [[unlikely]] {
            return finish_call(from);
        }
        [[fallthrough]];
    case Flow::call:
        // A `bl` to the next instruction reads the pc, or stands for a call to an undefined weak symbol.
        if (to.start != from.end() || to.origin.entry == Entry::linkable) {
            call(from, to, from.end());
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
        if (&from == before_start_.get()) [[unlikely]] {
            start(to);
        } else if (&from == &unrelated) [[unlikely]] {
            land_from_elsewhere(to);
        }
    }
}

[[gnu::noinline]] void CallTracker::start(Block& entry) {
    sp_ = cpu_->read_address(Register::sp);
    stacks_ = std::make_unique<StackSet>(memory_ ? memory_->range : inquiry_->machine.stack, entry);
    stack_ = &stacks_->current();
    stack_->has_exact_bounds = !memory_ || memory_->is_exact;
    note_routine(entry);
    // Before it jumps to the entry point, the dynamic linker may call a library's constructor or an IFUNC resolver.
    const Address link = cpu_->read_address(Register::lr);
    const Module& program = inquiry_->machine.modules.executable();
    if (link && !memory_ && entry.start != program.slid(program.image->plan().entry)) {
        *before_start_ = {.start = link - instruction_size, .size = instruction_size, .origin = {.trusted = true}};
        stack_->push(link, sp_, *before_start_, entry);
        begin_activation(*before_start_, entry, CallClass::public_call, TraceEvent::Kind::call);
    }
}

[[gnu::noinline]] void CallTracker::follow_irregular(const Block& from) {
    const Address sp_at_start = sp_.moved(-from.sp_change);
    Frame& frame = stack_->top();
    if (from.sp_source != SpSource::fixed) {
        sp_ = cpu_->read_address(Register::sp);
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
    stack_->misalignment = trace_misalignment({*inquiry_, *stack_, from, sp_at_start}, from.end(), sp_);
    for (const SpStep& step : from.sp_steps) {
        if (step.level || from.sp_source != SpSource::replaced) {
            stack_->release_slots_below(step.level ? sp_at_start.moved(*step.level) : sp_, &from, step.instruction);
        }
    }
}

[[gnu::noinline]] CallClass CallTracker::classify(const Block& from, const Block& to) const {
    const CallClass found = classify_call(
        from.origin, to.origin, from.exit_register == Register::none ? Reached::directly : Reached::through_pointer);
    if (found == CallClass::doubtful && to.start == main_) {
        return CallClass::public_call;
    }
    const bool is_users_label =
        !to.origin.trusted && to.origin.module != nullptr && to.origin.entry != Entry::own_convention;
    return inquiry_->policy.strict && is_users_label && !to.is_stub ? CallClass::public_call : found;
}

void CallTracker::call(Block& from, Block& to, Address return_address) {
    if (is_call_within_own_convention(stack_->top(), from, to)) [[unlikely]] {
        return;
    }
    if (from.last_callee != &to) [[unlikely]] {
        from.last_callee = &to;
        if (stack_->depth() == 0 && !main_) {
            main_ = cpu_->read_address(Register::x0);
        }
        from.last_callee_class =
            to.is_stub && to.origin.entry != Entry::linkable ? CallClass::private_call : classify(from, to);
    }
    if (!stack_->bounds.contains(sp_ - 1) || (stack_->top().sp_replaced && sp_ > stack_->top().entry_sp)) [[unlikely]] {
        call_outside_stack(from);
    }
    if (!from.origin.trusted) {
        stack_->top().written.add(Register::lr);
        stack_->top().last_call = &from;
    }
    Frame& frame = stack_->push(return_address, sp_, from, to);
    frame.linked_by_hand = return_address == from.link_by_hand;
    if (frame.depth % ShadowStack::stackless_limit == 0) [[unlikely]] {
        check_memory_limit();
    }
    if (to.is_stub) {
        frame.sender = &from;
    }
    if (!to.is_stub || from.last_callee_class != CallClass::private_call) {
        begin_activation(from, to, from.last_callee_class, TraceEvent::Kind::call);
    }
    if (from.exit == Flow::call || from.exit == Flow::indirect_call) {
        note_shortcut(from, to, from.shortcut);
    }
}

void CallTracker::check_memory_limit() const {
    inquiry_->machine.charge_observers_memory(stack_->bytes_in_use() + (values_ ? values_->bytes_in_use() : 0));
}

void CallTracker::begin_activation(const Block& from, Block& to, CallClass call_class, TraceEvent::Kind kind) {
    Frame& frame = stack_->top();
    frame.entry = &to;
    frame.call_class = call_class;
    if (!to.was_called) [[unlikely]] {
        note_routine(to);
    }
    if (trace_ != nullptr && !(from.origin.trusted && to.origin.trusted)) [[unlikely]] {
        trace_->on_call(*stack_, from, kind);
    }
    if (call_class != CallClass::private_call) {
        frame.public_depth = static_cast<std::uint32_t>(stack_->depth());
    }
    if (from.origin.checks_instructions || to.origin.checks_instructions) [[unlikely]] {
        inquiry_->last_library_call = to.origin.trusted ? from.last_instruction() : inquiry_->last_library_call;
        frame.concerns_values = values().on_call(scene(), from, kind == TraceEvent::Kind::tail_call);
    }
    if (call_class == CallClass::private_call) {
        coverage_->private_calls += to.origin.trusted ? 0 : 1;
        return;
    }
    ++coverage_->checked_calls;
    coverage_->checked_routines += std::exchange(to.was_checked, true) ? 0U : 1U;
    if ((sp_.value & (inquiry_->policy.platform.stack_alignment - 1)) != 0) [[unlikely]] {
        report_misaligned_call(scene(), from);
    }
    if (from.needs_frame_record) [[unlikely]] {
        check_platform_call(from, kind);
    }
}

[[gnu::noinline]] void CallTracker::check_platform_call(const Block& from, TraceEvent::Kind kind) const {
    if (kind == TraceEvent::Kind::call) {
        check_frame_record(scene(), from);
        note_call_over_red_zone(scene(), from);
    }
    // Compiled code that has its record at a call once has it there every time.
    from.needs_frame_record = from.origin.checks_instructions;
}

ValueFlow& CallTracker::values() {
    if (!values_) {
        values_ = std::make_unique<ValueFlow>(*inquiry_, *coverage_);
    }
    return *values_;
}

void CallTracker::on_interruption() {
    if (values_) {
        values_->on_interruption();
    }
}

void CallTracker::on_signal() {
    on_interruption();
    collect_saved_values();
    current_->final_values = {};
}

void CallTracker::check_step(const Step& step, Address address, AddressRange bytes) {
    if (inquiry_->fatal_finding || stack_->top().has_own_convention) {
        return;
    }
    const Scene now = scene();
    const auto& access = step.instruction.memory;
    if (access && (access->base == Register::sp || stack_->bounds.contains(bytes.start))) {
        check_stack_access(now, address, *access, bytes);
    }
    const std::uint64_t undefined_uses = inquiry_->undefined_uses;
    if (now.block.origin.tracks_values) {
        undefined_before_step_ = values().undefined_at(address);
        values().step(now, step, address, bytes);
    }
    if (access && access->base != Register::sp && inquiry_->undefined_uses == undefined_uses) {
        check_heap_access(now, address, access->writes, bytes);
    }
    if (access && inquiry_->buffers != nullptr) {
        check_buffer_access(now, address, access->writes, bytes);
    }
}

[[gnu::noinline]] void CallTracker::note_routine(Block& entry) {
    entry.was_called = true;
    inquiry_->locator.note_call_target(entry.start);
    coverage_->instruction_checked_routines += entry.origin.checks_instructions ? 1 : 0;
}

/// Returns whether the `br` is a return or a non-local exit, and if so follows it.
[[gnu::always_inline]] inline bool CallTracker::leave_by_jump(const Block& from, Block& to) {
    const Frame& frame = stack_->top();
    // __builtin_longjmp and GCC's non-local goto. Their label often follows the call, and is no return for all that.
    if (from.sp_source == SpSource::replaced && !from.writes.contains(Register::lr) &&
        from.exit_register != Register::lr && from.origin.author != Author::person && stack_->find(sp_) != 0 &&
        !starts_function(to)) [[unlikely]] {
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

[[gnu::always_inline]] inline void CallTracker::jump(Block& from, Block& to) {
    const Frame& frame = stack_->top();
    if (frame.has_own_convention && is_jump_within_own_convention(from, to)) [[unlikely]] {
        return;
    }
    if (from.link_by_hand && from.link_by_hand != frame.return_address) [[unlikely]] {
        return call(from, to, from.link_by_hand);
    }
    if (from.exit == Flow::indirect_jump && leave_by_jump(from, to)) {
        return;
    }
    const bool ends_stub = frame.sender != nullptr && from.exit == Flow::indirect_jump;
    if (to.is_stub || ends_stub || to.origin.entry != Entry::none || to.origin.module != from.origin.module) {
        arrive(from, to);
    } else if (from.exit == Flow::jump && !from.irregular && from.saved_values.registers().empty() &&
               !from.link_by_hand) {
        from.exit_alarm = {}; // A `b` always goes to the same place, so there is no need to look again.
    }
}

/// A jump that may be a tail call, or the last step of a call through a stub.
[[gnu::noinline]] void CallTracker::arrive(const Block& from, Block& to) {
    Frame& frame = stack_->top();
    const bool through_stub = frame.sender != nullptr;
    const Block& sender = through_stub ? *frame.sender : from;
    const bool is_tail_call = &sender != frame.call_site;
    if (to.is_stub) {
        frame.sender = &sender;
        return;
    }
    if (through_stub && !is_tail_call && is_call_within_own_convention(stack_->frames()[frame.depth - 1], sender, to)) {
        return stack_->pop();
    }
    const bool by_pointer =
        from.exit == Flow::indirect_jump && (to.origin.entry != Entry::none || sender.exit_register != Register::none);
    const CallClass call_class =
        classify_call(sender.origin, to.origin, by_pointer ? Reached::through_pointer : Reached::directly);
    if (call_class == CallClass::private_call && !through_stub) {
        return;
    }
    if (is_tail_call && !sender.origin.trusted && &to != frame.entry) {
        frame.left_by = &sender;
    }
    // Anything else is the lazy resolver at work, a loop, or a jump into a tail that two routines share.
    if (frame.is_root() || sp_ != frame.entry_sp || (&to == frame.entry && !through_stub) ||
        (is_tail_call && cpu_->read_address(Register::lr) != frame.return_address)) {
        return;
    }
    frame.sender = nullptr;
    if (is_tail_call) {
        const Changes changes = compare_registers(from);
        if (call_class == CallClass::private_call || (changes.any() && frame.call_class != CallClass::private_call)) {
            return; // What the frame has done so far is judged at its return.
        }
        const Frame old = frame;
        stack_->pop_into_caller(changes.registers, changes.fpcr, sp_);
        Frame& renewed = stack_->push(old.return_address, sp_, *old.call_site, to);
        renewed.left_by = old.left_by;
        renewed.trace_depth = old.trace_depth;
        renewed.concerns_values = old.concerns_values;
    }
    begin_activation(sender, to, std::max(call_class, stack_->top().call_class),
                     is_tail_call ? TraceEvent::Kind::tail_call : TraceEvent::Kind::call);
    if (values_) {
        values_->on_trampoline(from.passed_by_trampoline);
    }
    if (!is_tail_call) {
        note_shortcut(sender, to, sender.shortcut_past_stub);
    }
}

Changes CallTracker::compare_registers(const Block& last) const {
    const Address sp_at_start = sp_.moved(-last.sp_change);
    const Mirror& mirror = last.final_values;
    Changes changes{.registers = stack_->top().has_own_convention ? RegisterSet{} : stack_->top().destroyed};
    for (const FirstWrite& write : stack_->top_writes()) {
        const std::uint64_t value = mirror.registers().contains(write.reg)
                                        ? peek(sp_at_start.moved(mirror.offset_of(write.reg)))
                                        : cpu_->read(write.reg);
        if (value != write.entry_value) [[unlikely]] {
            changes.registers.add(write.reg);
            // If the user's code did not write this value, a function of <fenv.h> did.
            changes.fpcr = changes.fpcr || (write.reg == Register::fpcr && value == users_fpcr_);
        }
    }
    return changes;
}

void CallTracker::finish_call(const Block& from) {
    const Frame& frame = stack_->top();
    if (frame.trace_depth != 0) [[unlikely]] {
        trace_->on_return(*stack_);
    }
    if (frame.concerns_values) [[unlikely]] {
        values().on_return(scene());
    }
    const Block& call_site = *frame.call_site;
    const Changes changes = compare_registers(from);
    const bool helps_assembly =
        frame.call_class == CallClass::private_call && frame.entry->origin.author == Author::person;
    if (changes.any() || sp_ != frame.entry_sp || !frame.damaged.empty() || helps_assembly) [[unlikely]] {
        finish_call_with_changes(from, changes);
    } else {
        stack_->pop();
    }
    if (call_site.last_of_object + instruction_size == current_->start) [[unlikely]] {
        report_running_off(call_site);
    }
}

[[gnu::noinline]] void CallTracker::finish_call_with_changes(const Block& from, Changes changes) {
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
