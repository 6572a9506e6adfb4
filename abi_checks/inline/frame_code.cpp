// The code that keeps the records: at the entry of a block, along an edge, and at a return.
#include "abi_checks/inline/call_checks.hpp"

#include "abi_checks/stack/call_tracker.hpp"

#include <bit>

namespace abide {
namespace {

using namespace Xbyak::util;
using x64::If;

constexpr std::uint32_t all_unwritten = mask_of(FrameRecord::tracked);
/// x30 is compared with the return address instead.
constexpr RegisterSet with_values = FrameRecord::tracked - RegisterSet{Register::lr};

constexpr std::size_t slot_offset(std::size_t index) {
    return offsetof(FrameRecord, slots) + index * sizeof(FrameRecord::Slot);
}

constexpr std::size_t value_offset(Register reg) {
    return slot_offset(FrameRecord::slot_of(reg)) + offsetof(FrameRecord::Slot, entry_value);
}

/// Calls `write` for each register, within code that runs only if the register's bit is set in ecx.
template <typename Write>
void for_each_in_mask(x64::Assembler& as, Write write) {
    for (const RegisterSet group : {with_values & RegisterSet::span(Register::x0, Register::lr),
                                    with_values - RegisterSet::span(Register::x0, Register::lr)}) {
        as.test(ecx, mask_of(group));
        const x64::Jump has_none = as.jump(If::equal);
        for (const Register reg : group) {
            as.test(ecx, mask_of({reg}));
            const x64::Jump lacks_it = as.jump(If::equal);
            write(reg);
            as.land(lacks_it);
        }
        as.land(has_none);
    }
}

} // namespace

x64::MemoryOperand CallChecks::field(std::size_t offset, unsigned bits) const {
    if (current_variant() == own_convention) {
        return as_->at(reinterpret_cast<const std::byte*>(first_)[offset], bits);
    }
    return Xbyak::AddressFrame(bits)[rsp + offset];
}

void CallChecks::emit_routines() {
    x64::Assembler& as = *as_;
    const x64::RegExp record = rsp + sizeof(x64::Code);
    const x64::MemoryOperand unwritten = dword[record + offsetof(FrameRecord, unwritten)];
    const auto forget_safe_ranges = [&] {
        as.test(unwritten, FrameRecord::has_safe_ranges);
        const x64::Jump has_none = as.jump(If::equal);
        as.mov(rdx, qword[record + offsetof(FrameRecord, entry_sp)]);
        as.call_code(accesses_.routine_to_forget_stack());
        as.land(has_none);
    };

    // Takes the block's number in eax, and the mask of the registers that it is the first to write in ecx.
    note_first_writes_ = as.here();
    forget_safe_ranges();
    as.mov(edx, unwritten);
    as.xor_(unwritten, ecx);
    as.not_(edx);
    as.and_(edx, all_unwritten);
    as.popcnt(edx, edx);
    as.imul(edx, edx, sizeof(FrameRecord::Slot));
    as.mov(dword[record + rdx + slot_offset(0) + offsetof(FrameRecord::Slot, first_writer)], eax);
    as.mov(dword[record + rdx + slot_offset(0) + offsetof(FrameRecord::Slot, sp)], as.use(Register::sp, eax));
    for_each_in_mask(as, [&](Register reg) { as.mov(qword[record + value_offset(reg)], as.use(reg, rdx)); });
    as.ret();

    // Sets the zero flag if the record is not the first, and each register that is written has its entry value.
    std::vector<x64::Jump> failures;
    compare_written_ = as.here();
    forget_safe_ranges();
    as.mov(ecx, unwritten);
    as.test(cl, FrameRecord::is_first);
    failures.push_back(as.jump(If::not_equal));
    as.not_(ecx);
    for_each_in_mask(as, [&](Register reg) {
        as.cmp(qword[record + value_offset(reg)], as.use(reg, rdx));
        failures.push_back(as.jump(If::not_equal));
    });
    as.xor_(ecx, ecx);
    for (const x64::Jump failure : failures) {
        as.land(failure);
    }
    as.ret();
}

void CallChecks::emit_entry(const Exit& tell_observer) {
    const std::uint32_t variant = current_variant();
    const Block& block = tracker_->current_block();
    if (variant == unobserved || variant == go) {
        return;
    }
    if (notes_sp_at_start(block)) {
        as_->mov(as_->at(shared_->sp_at_block_start), as_->use(Register::sp, rax));
    }
    if (block.watched) {
        emit_register_uses(block, tell_observer);
    }
    if (variant == standard && mallocs_.is_entry(block)) {
        mallocs_.emit_entry(block);
    }
}

void CallChecks::emit_register_uses(const Block& block, const Exit& tell_observer) {
    const std::uint32_t variant = current_variant();
    if (variant != own_convention && variant != proven && block.origin.checks_instructions) {
        emit_hand_written_entry(block, tell_observer);
    } else if (variant == own_convention || block.saves_through_fp) {
        as_->test(field(offsetof(FrameRecord, unwritten)), mask_of(block.writes));
        as_->jump(If::not_equal, tell_observer());
        emit_remembering(block);
    } else {
        emit_first_writes(block);
    }
}

void CallChecks::emit_hand_written_entry(const Block& block, const Exit& tell_observer) {
    const std::uint8_t* leave = tell_observer();
    const auto leave_if_any = [&](const x64::MemoryOperand& mask, RegisterSet registers) {
        if (!registers.empty()) {
            as_->test(mask, mask_of(registers));
            as_->jump(If::not_equal, leave);
        }
    };
    leave_if_any(field(offsetof(FrameRecord, unwritten)), block.writes);
    leave_if_any(as_->at(shared_->unsaved), block.saves);
    leave_if_any(as_->at(shared_->unread), block.reads_first);
    leave_if_any(as_->at(shared_->destroyed), block.loads);
    leave_if_any(as_->at(shared_->destroyed_and_saved), block.writes - block.loads);
    if (!block.half_loads.empty()) {
        as_->jump(leave);
    }
    emit_remembering(block);
}

/// A block that ends in a return is remembered only if the return fails.
void CallChecks::emit_remembering(const Block& block) {
    if (block.only_reads || (block.exit == Flow::ret && !block.origin.checks_instructions)) {
        return;
    }
    if (block.only_writes) {
        return as_->mov(field(offsetof(FrameRecord, last_writer)), block.number);
    }
    as_->mov(eax, field(offsetof(FrameRecord, recent_count)));
    as_->inc(field(offsetof(FrameRecord, recent_count)));
    as_->and_(eax, FrameRecord::recent_size - 1);
    as_->lea(rcx, field(offsetof(FrameRecord, recent)));
    as_->mov(dword[rcx + rax * 4], block.number);
    as_->mov(field(offsetof(FrameRecord, last_writer)), 0);
}

/// The code is quickest if the same registers are unwritten as when the block first ran.
void CallChecks::emit_first_writes(const Block& block) {
    x64::Assembler& as = *as_;
    const x64::MemoryOperand unwritten = field(offsetof(FrameRecord, unwritten));
    const RegisterSet written_before = tracker_->last_step().written_before_entry & FrameRecord::tracked;
    const RegisterSet first_writes = block.writes - written_before;
    if (block.writes.empty()) {
        return emit_remembering(block);
    }
    std::vector<x64::Jump> done;
    const std::uint8_t* in_general = as.cold([&] {
        as.mov(ecx, unwritten);
        as.and_(ecx, mask_of(block.writes));
        const x64::Jump has_none = first_writes.empty() ? x64::Jump{} : as.jump(If::equal);
        as.mov(eax, block.number);
        as.call_code(note_first_writes_);
        done.push_back(as.jump());
        if (!first_writes.empty()) {
            as.land(has_none);
            emit_remembering(block);
            done.push_back(as.jump());
        }
    });
    if (first_writes.empty()) {
        as.test(unwritten, mask_of(block.writes));
        as.jump(If::not_equal, in_general);
        emit_remembering(block);
    } else {
        const std::size_t slot = slot_offset(static_cast<std::size_t>(std::popcount(written_before.bits())));
        as.cmp(unwritten, all_unwritten & ~mask_of(written_before));
        as.jump(If::not_equal, in_general);
        as.mov(unwritten, all_unwritten & ~mask_of(written_before | first_writes));
        as.mov(field(slot + offsetof(FrameRecord::Slot, first_writer)), block.number);
        if (!block.saves.empty()) {
            as.mov(field(slot + offsetof(FrameRecord::Slot, sp)), as.use(Register::sp, eax));
        }
        for (const Register reg : first_writes& with_values) {
            as.mov(field(value_offset(reg), 64), as.use(reg, rax));
        }
    }
    for (const x64::Jump each : done) {
        as.land(each);
    }
}

/// Refuses unless the record is not the first, and sp and the written registers are as they were at the call.
void CallChecks::emit_comparison(RegisterSet written, const std::uint8_t* refuse) {
    x64::Assembler& as = *as_;
    x64::Jump compared;
    const std::uint8_t* in_general = as.cold([&] {
        as.call_code(compare_written_);
        as.jump(If::not_equal, refuse);
        compared = as.jump();
    });
    as.cmp(field(offsetof(FrameRecord, unwritten)), all_unwritten & ~mask_of(written));
    as.jump(If::not_equal, in_general);
    for (const Register reg : written& with_values) {
        as.compare(reg, field(value_offset(reg), 64));
        as.jump(If::not_equal, refuse);
    }
    as.land(compared);
    as.compare(Register::sp, field(offsetof(FrameRecord, entry_sp), 64));
    as.jump(If::not_equal, refuse);
}

bool CallChecks::emit_return(const std::uint8_t* refuse) {
    const std::uint32_t variant = current_variant();
    const Block& block = tracker_->current_block();
    if (variant == own_convention) {
        emit_own_convention_guards(block, refuse);
    } else if (variant != unobserved && variant != go) {
        if (variant != proven && block.origin.checks_instructions) {
            as_->jump(refuse);
        } else {
            emit_comparison(tracker_->top_frame().written & FrameRecord::tracked, refuse);
        }
        return false;
    }
    return true;
}

/// Rotating the distance moves any misalignment to its top, so one comparison tests both.
void CallChecks::emit_sp_test(const std::uint8_t* refuse) {
    as_->load(rcx, Register::sp);
    as_->sub(rcx, as_->at(shared_->lowest_sp));
    as_->rorx(rcx, rcx, 4);
    as_->cmp(rcx, as_->at(shared_->sp_steps));
    as_->jump(If::above, refuse);
}

void CallChecks::emit_own_convention_guards(const Block& from, const std::uint8_t* refuse) {
    if (from.sp_source == SpSource::computed || from.sp_source == SpSource::replaced) {
        as_->test(field(offsetof(FrameRecord, unwritten)),
                  from.sp_source == SpSource::computed ? FrameRecord::has_computed_sp : FrameRecord::has_replaced_sp);
        as_->jump(If::equal, refuse);
    }
    if (from.sp_source != SpSource::fixed) {
        emit_sp_test(refuse);
    }
    if (from.exit == Flow::jump || from.exit == Flow::indirect_jump || from.exit == Flow::ret) {
        as_->compare(Register::sp, as_->at(shared_->own_highest_sp));
        as_->jump(If::above, refuse);
    }
    if (from.exit != Flow::call && from.exit >= Flow::indirect_jump) {
        as_->cmp(rax, as_->at(shared_->own_return_address));
        as_->jump(If::equal, refuse);
    }
}

void CallChecks::emit_jump_guards(const Block& from, const Block& to, const std::uint8_t* refuse) {
    const x64::MemoryOperand entry_sp = field(offsetof(FrameRecord, entry_sp), 64);
    if (from.exit == Flow::indirect_jump || (from.exit == Flow::jump && CallTracker::may_arrive(from, to))) {
        as_->test(field(offsetof(FrameRecord, unwritten), 8), FrameRecord::is_unusual);
        as_->jump(If::not_equal, refuse);
    }
    if (from.exit == Flow::indirect_jump) {
        as_->compare(Register::sp, entry_sp);
        as_->jump(If::above, refuse);
        if (decode_at(run_->machine.memory, to.start - instruction_size).is_call()) {
            as_->cmp(rax, field(offsetof(CallEntry, return_address), 64));
            as_->jump(If::equal, refuse);
        }
    }
    if (from.irregular) {
        as_->test(field(offsetof(FrameRecord, unwritten), 8), FrameRecord::has_safe_ranges);
        as_->jump(If::not_equal, refuse);
        as_->compare(Register::sp, entry_sp);
        as_->jump(If::not_equal, refuse);
        as_->mov(ecx, field(offsetof(FrameRecord, unwritten)));
        as_->or_(ecx, FrameRecord::is_first);
        as_->mov(field(offsetof(FrameRecord, unwritten_when_freed)), ecx);
    }
}

void CallChecks::emit_activation() {
    const Frame& frame = tracker_->top_frame();
    as_->mov(field(offsetof(FrameRecord, activation)), FrameRecord::activation_of(*frame.entry, frame.call_class));
    if (const std::uint64_t Coverage::* counter = tracker_->last_step().counter) {
        as_->inc(as_->at(counter == &Coverage::checked_calls ? shared_->checked_calls : shared_->private_calls));
    }
}

void CallChecks::emit_call(const Block& from, const std::uint8_t* refuse) {
    x64::Assembler& as = *as_;
    if (from.exit_register == Register::lr) {
        // To the return address, `blr x30` is a return.
        as.cmp(rax, field(offsetof(CallEntry, return_address), 64));
        as.jump(If::equal, refuse);
    }
    emit_sp_test(refuse);
    as.mov(field(offsetof(FrameRecord, last_call)), from.number);
    as.sub(rsp, sizeof(FrameRecord));
    as.mov(rcx, from.end().value);
    as.mov(field(offsetof(CallEntry, return_address), 64), rcx);
    as.mov(field(offsetof(FrameRecord, entry_sp), 64), as.use(Register::sp, rcx));
    as.mov(field(offsetof(FrameRecord, unwritten), 64), all_unwritten);
    as.vpxor(xmm0, xmm0, xmm0);
    as.vmovdqu(field(offsetof(FrameRecord, last_writer), 128), xmm0);
    emit_activation();
    as.add(rsp, sizeof(x64::Code)); // The host's call fills in its own return address.
}

void CallChecks::emit_tail_call(const Block& sender, bool is_through_stub, const std::uint8_t* refuse) {
    x64::Assembler& as = *as_;
    emit_comparison(tracker_->last_step().written_before_exit & FrameRecord::tracked, refuse);
    as.compare(Register::lr, field(offsetof(CallEntry, return_address), 64));
    as.jump(If::not_equal, refuse);
    if (!is_through_stub) {
        as.mov(ecx, field(offsetof(FrameRecord, activation)));
        as.shr(ecx, 2);
        as.cmp(ecx, tracker_->current_block().number);
        as.jump(If::equal, refuse);
    }
    as.mov(field(offsetof(FrameRecord, unwritten), 64), all_unwritten);
    as.mov(field(offsetof(FrameRecord, last_writer), 64), 0);
    as.mov(field(offsetof(FrameRecord, unwritten_when_freed)), 0);
    if (!sender.origin.trusted) {
        as.mov(field(offsetof(FrameRecord, left_by)), sender.number);
    }
    emit_activation();
}

void CallChecks::emit_edge(BlockName from, const std::uint8_t* refuse) {
    if (from.variant == unobserved || from.variant == go) {
        return;
    }
    const Block& source = blocks_->numbered(from.block);
    const Block& to = tracker_->current_block();
    const EdgeKind kind = tracker_->last_step().edge;
    if (from.variant == own_convention) {
        return emit_own_convention_guards(source, refuse);
    }
    if (from.variant != proven && current_variant() == proven) {
        as_->cmp(as_->at(shared_->usable_proofs), static_cast<std::uint32_t>(proofs_for_now()));
        as_->jump(If::not_equal, refuse);
    }
    if (kind == EdgeKind::call) {
        return emit_call(source, refuse);
    }
    emit_jump_guards(source, to, refuse);
    if (kind == EdgeKind::tail_call) {
        emit_tail_call(from.variant >= stub ? blocks_->numbered(from.variant - stub) : source, from.variant >= stub,
                       refuse);
    } else if (kind == EdgeKind::arrival) {
        as_->compare(Register::sp, field(offsetof(FrameRecord, entry_sp), 64));
        as_->jump(If::not_equal, refuse);
        emit_activation();
    } else if (kind == EdgeKind::back_to_entry) {
        as_->mov(ecx, field(offsetof(FrameRecord, activation)));
        as_->shr(ecx, 2);
        as_->cmp(ecx, to.number);
        as_->jump(If::not_equal, refuse);
    }
}

} // namespace abide
