// Which edges are linked, and how the records become frames. frame_code.cpp writes the code.
#include "abi_checks/inline/call_checks.hpp"

#include "abi_checks/checker.hpp"

#include <algorithm>
#include <bit>

namespace abide {

void CallChecks::attach(x64::Assembler& assembler, std::byte* stack_top) {
    blocks_->trust_writable_code();
    as_ = &assembler;
    shared_ = &assembler.allocate<Shared>();
    first_ = reinterpret_cast<FrameRecord*>(stack_top) - 1;
    unmatched_address_ = first_->call.return_address;
    instructions_.attach(assembler);
    emit_routines();
}

std::uint32_t CallChecks::current_variant() const {
    if (!checker_->has_begun()) {
        return unobserved;
    }
    if (tracker_->is_in_go()) {
        return go;
    }
    const Frame& frame = tracker_->top_frame();
    if (frame.has_own_convention) {
        return own_convention;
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
    if ((from.variant == own_convention) != (variant == own_convention) || checker_->hears_of_each_run(to) ||
        to.writes_fpcr || source.writes_fpcr || source.last_of_object || source.link_by_hand) {
        return Link::refused;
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

InlineChecks::Link CallChecks::classify_standard_edge(const Block& from, const Block& to) const {
    const EdgeKind kind = tracker_->last_step().edge;
    if (from.exit == Flow::ret || from.exit_register == Register::lr) {
        return Link::refused;
    }
    if (from.origin.checks_instructions || to.origin.checks_instructions) {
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
        return inquiry_->go_code.routine_at(tracker_->go_block()) != nullptr;
    }
    return variant != unobserved && variant != own_convention && block.origin.checks_instructions;
}

std::vector<x64::Jump> CallChecks::emit_test_for_short_form() {
    return instructions_.emit_test_for_short_form(tracker_->current_block());
}

std::vector<x64::Jump> CallChecks::emit_instruction(std::size_t index, bool is_short_form,
                                                    const std::function<void()>& free_flags) {
    if (tracker_->is_in_go()) {
        free_flags();
        return {as_->jump()};
    }
    return instructions_.emit(tracker_->current_block(), index, is_short_form, free_flags);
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
    if (scene.block.origin.checks_instructions) {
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
    const std::uint32_t all = mask_of(FrameRecord::tracked);
    for (std::uint32_t unwritten = mask_of(FrameRecord::tracked - frame.written);;) {
        if (record.unwritten_when_freed != 0 && (record.unwritten_when_freed & all) == unwritten) {
            tracker_->scene().stack.release_slots_below(frame.entry_sp);
        }
        if (unwritten == (record.unwritten & all)) {
            break;
        }
        const FrameRecord::Slot& slot = record.slots.at(static_cast<std::size_t>(std::popcount(all & ~unwritten)));
        const Block& block = blocks_->numbered(slot.first_writer);
        const std::uint32_t written = mask_of(block.writes) & unwritten;
        const Address sp =
            sp_nearby.moved(static_cast<std::int32_t>(slot.sp - static_cast<std::uint32_t>(sp_nearby.value)));
        frame.remember(block);
        tracker_->record_first_uses(
            block, sp, [&](Register reg) { return record.slots.at(FrameRecord::slot_of(reg)).entry_value; });
        unwritten &= ~written;
    }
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
    if (!block.has_known_sp_steps) {
        return shared_->sp_at_block_start;
    }
    std::int64_t level = 0;
    for (const SpStep& step : block.sp_steps) {
        level = step.instruction < pc ? step.level.value_or(0) : level;
    }
    return inquiry_->machine.cpu.read_address(Register::sp).moved(-level);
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
    if (variant != own_convention && block.origin.checks_instructions) {
        instructions_.catch_up(block, position);
    }
}

bool CallChecks::on_instruction(const std::byte* /*stack_pointer*/, const Position& position) {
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
