// Which edges are linked, and how the records become frames. frame_code.cpp writes the code.
#include "abi_checks/inline/call_checks.hpp"

#include "abi_checks/stack/call_tracker.hpp"

#include <algorithm>
#include <bit>

namespace abide {

void CallChecks::attach(x64::Assembler& assembler, std::byte* stack_top, const std::uint8_t* notify) {
    blocks_->trust_writable_code();
    as_ = &assembler;
    shared_ = &assembler.allocate<Shared>();
    first_ = reinterpret_cast<FrameRecord*>(stack_top) - 1;
    unmatched_address_ = first_->call.return_address;
    instructions_.attach(assembler);
    accesses_.attach(assembler);
    mallocs_.attach(assembler, notify);
    emit_routines();
}

void CallChecks::after_step() {
    const Scene scene = tracker_->scene();
    if (as_ == nullptr || !scene.block.origin.checks_instructions) {
        return;
    }
    Frame& routine = scene.stack.frames()[scene.frame().public_depth];
    if (routine.is_proven) {
        // Only a signal handler, or a change of the code, can lead out of a proof.
        routine.is_proven = proofs_.covers(scene.block.start);
        return;
    }
    const EdgeKind kind = tracker_->last_step().edge;
    if ((kind != EdgeKind::call && kind != EdgeKind::arrival && kind != EdgeKind::tail_call) ||
        scene.block.origin.author != Author::person || !scene.stack.red_zone.empty() ||
        !scene.stack.bounds.contains(scene.sp - 1) || !scene.sp.aligned_to(run_->policy.platform.stack_alignment)) {
        return;
    }
    ValueFlow& values = tracker_->values();
    if (const auto entrance = values.sole_entrance(scene); entrance && proofs_.prove(scene, *entrance)) {
        routine.is_proven = true;
        values.expect({}, {});
    }
}

void CallChecks::on_code_changed(AddressRange range) {
    if (proofs_.forget(range)) {
        run_->forget_inline_checks();
    }
}

std::uint32_t CallChecks::current_variant() const {
    if (!run_->has_begun) {
        return unobserved;
    }
    if (tracker_->is_in_go()) {
        return go;
    }
    const Frame& frame = tracker_->top_frame();
    if (frame.has_own_convention) {
        return own_convention;
    }
    if (const Scene scene = tracker_->scene();
        scene.block.origin.checks_instructions && scene.stack.frames()[frame.public_depth].is_proven) {
        return proven;
    }
    return frame.sender != nullptr && tracker_->current_block().is_stub ? stub + frame.sender->number
                                                                        : std::uint32_t{standard};
}

InlineChecks::BlockName CallChecks::current_block() const {
    return {tracker_->current_block().number, current_variant()};
}

InlineChecks::Link CallChecks::classify_edge(BlockName from, Link plain, bool is_after_call) const {
    const std::uint32_t variant = current_variant();
    const Block& to = tracker_->current_block();
    if (from.variant == unobserved || from.variant == go || variant == unobserved || variant == go) {
        return variant == from.variant ? plain : Link::refused;
    }
    const Block& source = blocks_->numbered(from.block);
    if ((from.variant == own_convention) != (variant == own_convention) || is_always_told_(to) ||
        (variant != standard && mallocs_.is_entry(to)) || to.writes_fpcr || source.writes_fpcr ||
        source.last_of_object || source.link_by_hand) {
        return Link::refused;
    }
    if (from.variant == proven) {
        return variant == proven ? classify_proven_edge(source, is_after_call) : Link::refused;
    }
    if (is_after_call) {
        return variant == own_convention || !to.origin.checks_instructions ? Link::jump : Link::refused;
    }
    if (variant != own_convention) {
        return from.variant >= stub && blocks_->numbered(from.variant - stub).origin.checks_instructions
                   ? Link::refused
                   : classify_standard_edge(source, to);
    }
    switch (tracker_->last_step().edge) {
    case EdgeKind::within_routine:
        return Link::jump;
    case EdgeKind::call_within_own_convention:
        return Link::plain_call;
    default:
        return Link::refused;
    }
}

InlineChecks::Link CallChecks::classify_proven_edge(const Block& from, bool is_after_call) const {
    const EdgeKind kind = tracker_->last_step().edge;
    if (is_after_call ||
        (from.exit < Flow::call && (kind == EdgeKind::within_routine || kind == EdgeKind::back_to_entry))) {
        return Link::jump;
    }
    return kind == EdgeKind::call ? Link::checked_call : Link::refused;
}

InlineChecks::Link CallChecks::classify_standard_edge(const Block& from, const Block& to) const {
    const EdgeKind kind = tracker_->last_step().edge;
    if (from.exit == Flow::ret || (from.exit_register == Register::lr && kind != EdgeKind::call)) {
        return Link::refused;
    }
    if (current_variant() == proven) {
        const bool is_entry = kind == EdgeKind::call || kind == EdgeKind::arrival || kind == EdgeKind::tail_call;
        if (!is_entry || from.origin.checks_instructions) {
            return Link::refused;
        }
    } else if (from.origin.checks_instructions || to.origin.checks_instructions) {
        const bool is_alike = from.origin.checks_instructions == to.origin.checks_instructions &&
                              from.origin.tracks_values == to.origin.tracks_values &&
                              from.steps.size() * instruction_size == from.size;
        const bool is_jump = kind == EdgeKind::within_routine || kind == EdgeKind::back_to_entry;
        return is_alike && is_jump && !from.irregular && from.exit < Flow::call ? Link::jump : Link::refused;
    }
    // The one unusual move of sp that is common is the epilogue before a tail call.
    const bool frees_frame =
        from.only_raises_sp && tracker_->scene().sp == tracker_->top_frame().entry_sp && kind != EdgeKind::call;
    if (from.irregular && !frees_frame) {
        return Link::refused;
    }
    switch (kind) {
    case EdgeKind::call:
        return Link::checked_call;
    case EdgeKind::call_within_own_convention:
    case EdgeKind::other:
        return Link::refused;
    default:
        return Link::jump;
    }
}

bool CallChecks::checks_instructions() const {
    const std::uint32_t variant = current_variant();
    const Block& block = tracker_->current_block();
    if (variant == go) {
        return run_->go_code.routine_at(tracker_->go_block()) != nullptr;
    }
    return variant != unobserved && variant != own_convention && block.origin.checks_instructions;
}

std::vector<x64::Jump> CallChecks::emit_test_for_short_form() {
    return current_variant() == proven ? std::vector<x64::Jump>{}
                                       : instructions_.emit_test_for_short_form(tracker_->current_block());
}

std::vector<x64::Jump> CallChecks::emit_instruction(std::size_t index, bool is_short_form,
                                                    const std::function<void()>& free_flags) {
    if (tracker_->is_in_go()) {
        free_flags();
        return {as_->jump()};
    }
    const Block& block = tracker_->current_block();
    if (current_variant() != proven) {
        return instructions_.emit(block, index, is_short_form, free_flags);
    }
    const Instruction& instruction = block.steps.at(index)->instruction;
    if (run_->policy.hook.takes(instruction)) {
        free_flags();
        return {as_->jump()};
    }
    // The proof has seen to the loads of stack arguments.
    if (!instruction.memory || instruction.memory->base == Register::sp) {
        return {};
    }
    free_flags();
    return accesses_.emit_test(*instruction.memory, block.start + index * instruction_size);
}

CallChecks::UsableProofs CallChecks::proofs_for_now() const {
    return run_->buffers != nullptr ? UsableProofs::with_buffers : UsableProofs::without_buffers;
}

void CallChecks::share_frame_masks() {
    const Frame& frame = tracker_->top_frame();
    shared_->unsaved = ~mask_of(frame.saved | frame.written);
    shared_->unread = ~mask_of(frame.read | frame.written);
    shared_->destroyed = mask_of(frame.destroyed);
    shared_->destroyed_and_saved = mask_of(frame.destroyed & frame.saved);
}

std::size_t CallChecks::before_running(bool is_at_start_of_block) {
    first_->call.return_address = unmatched_address_;
    mallocs_.forget_returns();
    if (!proofs_.empty()) {
        accesses_.revise(tracker_->scene().stack);
    }
    const std::uint32_t variant = current_variant();
    if (variant == unobserved || variant == go) {
        return ShadowStack::stackless_limit;
    }
    const Scene scene = tracker_->scene();
    const Frame& frame = scene.frame();
    sp_when_entered_ = shared_->sp_at_block_start = scene.sp;
    first_->entry_sp = frame.entry_sp;
    first_->unwritten = mask_of(FrameRecord::tracked - frame.written) | FrameRecord::is_first |
                        (frame.sp_replaced || frame.sender != nullptr ? FrameRecord::is_unusual : 0) |
                        (frame.sp_computed ? FrameRecord::has_computed_sp : 0) |
                        (frame.sp_replaced ? FrameRecord::has_replaced_sp : 0);
    first_->recent_count = first_->last_writer = first_->last_call = first_->left_by = first_->unwritten_when_freed = 0;
    first_->activation = FrameRecord::activation_of(*frame.entry, frame.call_class);

    constexpr std::uint64_t alignment = 16;
    const AddressRange bounds = scene.stack.bounds;
    const Address lowest = (bounds.start + 1).rounded_up(alignment);
    const Address highest =
        frame.sp_replaced && variant != own_convention ? std::min(bounds.end, frame.entry_sp) : bounds.end;
    shared_->lowest_sp = lowest <= highest ? lowest : unmatched_address_;
    shared_->sp_steps = lowest <= highest ? (highest - lowest) / alignment : 0;
    if (variant == own_convention) {
        shared_->own_return_address = frame.return_address;
        shared_->own_highest_sp =
            bounds.contains(frame.entry_sp - 1) || !bounds.contains(scene.sp - 1) ? frame.entry_sp : bounds.end;
        return ShadowStack::stackless_limit;
    }
    first_->call.return_address = frame.return_address;
    if (!proofs_.empty()) {
        const bool is_idle = tracker_->are_values_idle() && scene.stack.red_zone.empty();
        shared_->usable_proofs = is_idle ? proofs_for_now() : UsableProofs::none;
    }
    if (variant != proven && scene.block.origin.checks_instructions) {
        share_frame_masks();
        instructions_.before_running(scene.block, is_at_start_of_block);
    }
    return ShadowStack::stackless_limit - 1 - frame.depth % ShadowStack::stackless_limit;
}

void CallChecks::adopt_recent_blocks(const FrameRecord& record) {
    Frame& frame = tracker_->top_frame();
    const std::uint32_t count = record.recent_count;
    for (std::uint32_t index = count - std::min(count, FrameRecord::recent_size); index != count; ++index) {
        frame.remember(blocks_->numbered(record.recent.at(index % record.recent.size())));
    }
    if (record.last_writer != 0) {
        frame.remember(blocks_->numbered(record.last_writer));
    }
}

/// Into the tracker's top frame.
void CallChecks::adopt(const FrameRecord& record, Address sp_nearby) {
    Frame& frame = tracker_->top_frame();
    const auto release_if_freed = [&](std::uint32_t unwritten) {
        if (record.unwritten_when_freed != 0 &&
            ((record.unwritten_when_freed ^ unwritten) & mask_of(FrameRecord::tracked)) == 0) {
            tracker_->scene().stack.release_slots_below(frame.entry_sp);
        }
    };
    record.for_each_first_writer(*blocks_, frame.written, sp_nearby,
                                 [&](const Block& block, Address sp, std::uint32_t unwritten) {
                                     release_if_freed(unwritten);
                                     frame.remember(block);
                                     tracker_->record_first_uses(block, sp, [&](Register reg) {
                                         return record.slots.at(FrameRecord::slot_of(reg)).entry_value;
                                     });
                                 });
    release_if_freed(record.unwritten);
    adopt_recent_blocks(record);
    if (record.last_call != 0 && !blocks_->numbered(record.last_call).origin.trusted) {
        frame.last_call = &blocks_->numbered(record.last_call);
    }
    if (record.left_by != 0) {
        frame.left_by = &blocks_->numbered(record.left_by);
    }
}

/// The instructions before `pc` have run.
Address CallChecks::sp_at_start(const Block& block, Address pc) const {
    if (notes_sp_at_start(block)) {
        return shared_->sp_at_block_start;
    }
    const auto next = std::ranges::lower_bound(block.sp_steps, pc, {}, &SpStep::instruction);
    const std::int64_t level = next != block.sp_steps.begin() ? std::prev(next)->level.value_or(0) : 0;
    return run_->machine.cpu.read_address(Register::sp).moved(-level);
}

void CallChecks::catch_up(const std::byte* stack_pointer, const Position& position) {
    const auto [number, variant] = position.name;

    if (variant == unobserved || variant == go) {
        return;
    }
    coverage_->checked_calls += std::exchange(shared_->checked_calls, 0);
    coverage_->private_calls += std::exchange(shared_->private_calls, 0);
    adopt(*first_, sp_when_entered_);
    const auto* innermost = variant == own_convention ? first_ : reinterpret_cast<const FrameRecord*>(stack_pointer);
    for (const FrameRecord* caller = first_; caller != innermost; --caller) {
        const FrameRecord& record = caller[-1];
        tracker_->open_frame(blocks_->numbered(caller->last_call), blocks_->numbered(record.activation >> 2),
                             static_cast<CallClass>(record.activation & FrameRecord::class_bits), record.entry_sp);
        // No other hand-written routine gets a record.
        tracker_->top_frame().is_proven = tracker_->top_frame().entry->origin.checks_instructions;
        adopt(record, record.entry_sp);
    }
    Frame& frame = tracker_->top_frame();
    if (variant >= stub) {
        frame.sender = &blocks_->numbered(variant - stub);
    }
    const Block& block = blocks_->numbered(number);
    if (position.part == Position::Part::before_block) {
        tracker_->resume_between_blocks();
    } else {
        if (block.exit == Flow::ret && block.watched && !block.origin.checks_instructions &&
            frame.newest_block() != &block) {
            frame.remember(block);
        }
        tracker_->resume_in(block,
                            sp_at_start(block, position.part == Position::Part::in_block ? position.pc : block.end()));
    }
    if (variant != own_convention && variant != proven && block.origin.checks_instructions) {
        instructions_.catch_up(block, position);
    }
}

bool CallChecks::on_proven_instruction(const std::byte* stack_pointer, const Position& position) {
    const Block& block = blocks_->numbered(position.name.block);
    const Instruction& instruction = block.steps[(position.pc - block.start) / instruction_size]->instruction;
    const std::span records(first_ - (first_ - reinterpret_cast<const FrameRecord*>(stack_pointer)), first_ + 1);
    const InstructionHook& hook = run_->policy.hook;
    const bool is_hooked = hook.takes(instruction);
    const auto& access = instruction.memory;
    if (!is_hooked && access &&
        accesses_.learn(tracker_->scene().stack, records, access->range(run_->machine.cpu, position.pc),
                        access->writes)) {
        return false;
    }
    const bool has_records = records.size() > 1;
    has_records ? catch_up(stack_pointer, position) : tracker_->resume_in(block, first_->entry_sp);
    if (is_hooked) {
        hook.see(position.pc, instruction);
    }
    tracker_->check_instruction(position.pc, CallTracker::Values::left_out);
    return has_records;
}

void CallChecks::on_notice(std::byte* stack_pointer) {
    mallocs_.on_notice(tracker_->scene(), stack_pointer, first_);
    if (!proofs_.empty()) {
        accesses_.revise(tracker_->scene().stack);
    }
}

bool CallChecks::on_instruction(const std::byte* stack_pointer, const Position& position) {
    if (position.name.variant == proven) {
        return on_proven_instruction(stack_pointer, position);
    }
    if (position.name.variant == go) {
        tracker_->check_instruction(position.pc);
        return false;
    }
    if (first_->recent_count != 0) {
        adopt_recent_blocks(*first_);
        first_->recent_count = 0;
    }
    const Block& block = blocks_->numbered(position.name.block);
    tracker_->resume_in(block, sp_at_start(block, position.pc));
    instructions_.check(block, position.pc);
    if (mask_of(tracker_->top_frame().destroyed) != shared_->destroyed) {
        share_frame_masks();
    }
    return false;
}

} // namespace abide
