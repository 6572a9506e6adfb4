#include "abi_checks/inline/instruction_checks.hpp"

#include "abi_checks/inline/frame_runs.hpp"
#include "abi_checks/stack/call_tracker.hpp"
#include "emulator/engine/translator/instruction_writer.hpp"

#include <algorithm>

namespace abide {
namespace {

using namespace Xbyak::util;
using x64::If;

/// Those that have to be defined, whatever memory the instruction accesses.
RegisterSet needed_by(const Step& step) {
    const auto& access = step.instruction.memory;
    if (!access) {
        return step.reads;
    }
    return step.reads | (RegisterSet{access->base, access->index} - flags_member) |
           (access->elements.keeps_other_lanes ? step.writes : RegisterSet{});
}

RegisterSet stored_by(const Step& step) {
    const auto& access = step.instruction.memory;
    return access && access->writes ? step.instruction.reads - flags_member - needed_by(step) : RegisterSet{};
}

/// Those that point into the frame no longer. A base that is written back, or a register that is only stepped, still
/// does.
RegisterSet pointers_lost_by(const Step& step) {
    const auto& access = step.instruction.memory;
    const bool keeps_base = access && std::ranges::count(access->data, access->base) == 0;
    return step.steps_pointer ? RegisterSet{}
                              : step.writes - flags_member - RegisterSet{keeps_base ? access->base : Register::none};
}

/// Calls `use` for each half of the set that has members, with the same half of the shared set.
template <typename Use>
void for_each_half(x64::Assembler& as, const RegisterSet& shared, RegisterSet registers, Use use) {
    for (const unsigned half : {0U, 1U}) {
        if (const auto mask = static_cast<std::uint32_t>(registers.bits() >> (32 * half)); mask != 0) {
            use(as.at(reinterpret_cast<const std::uint32_t*>(&shared)[half]), mask);
        }
    }
}

} // namespace

void check_with_hook(CallTracker& tracker, const InstructionHook& hook, Address pc) {
    if (hook.wants != nullptr) {
        const Block& block = tracker.current_block();
        if (const std::uint64_t index = (pc - block.start) / instruction_size;
            index < block.steps.size() && hook.wants(block.steps[index]->instruction)) {
            hook.see(pc, block.steps[index]->instruction);
        }
    }
    tracker.check_instruction(pc);
}

void InstructionChecks::attach(x64::Assembler& assembler) {
    as_ = &assembler;
    shared_ = &assembler.allocate<Shared>();
    ranges_ = std::make_unique<SafeRanges>(shared_->ranges);
}

void InstructionChecks::leave_if_any(const RegisterSet& shared, RegisterSet registers,
                                     std::vector<x64::Jump>& failures) {
    for_each_half(*as_, shared, registers, [&](const x64::MemoryOperand& half, std::uint32_t mask) {
        as_->test(half, mask);
        failures.push_back(as_->jump(If::not_equal));
    });
}

void InstructionChecks::leave_if_undefined(std::uint32_t predicates, std::vector<x64::Jump>& failures) {
    if (predicates != 0) {
        as_->test(as_->at(shared_->undefined_predicates), predicates);
        failures.push_back(as_->jump(If::not_equal));
    }
}

void InstructionChecks::remove(const RegisterSet& shared, RegisterSet registers) {
    for_each_half(*as_, shared, registers,
                  [&](const x64::MemoryOperand& half, std::uint32_t mask) { as_->and_(half, ~mask); });
}

std::vector<x64::Jump> InstructionChecks::emit_test_for_short_form(const Block& block) {
    if (!block.origin.tracks_values || block.steps.size() * instruction_size != block.size) {
        return {};
    }
    // A routine's first block finds the registers that it writes undefined, and its last one leaves generated code
    // anyway. A short form of either would only take room.
    if ((block.origin.is_global && block.branch_target != block.start) || block.exit == Flow::ret) {
        return {};
    }
    RegisterSet defined;
    RegisterSet not_pointers;
    std::uint32_t predicates = 0;
    for (const Step* each : block.steps) {
        const Step& step = *each;
        if (step.is_always_checked || run_->policy.hook.takes(step.instruction)) {
            return {};
        }
        defined |= needed_by(step) | stored_by(step) | step.writes;
        not_pointers |= step.passes_pointer | pointers_lost_by(step);
        predicates |= step.instruction.reads_predicates | step.instruction.writes_predicates;
    }
    std::vector<x64::Jump> failures;
    leave_if_any(shared_->undefined, defined, failures);
    leave_if_undefined(predicates, failures);
    leave_if_any(shared_->pointers, not_pointers & RegisterSet::span(Register::x0, Register::lr), failures);
    return failures;
}

void InstructionChecks::emit_access_test(const Block& block, const Step& step, Address pc, bool is_short_form,
                                         std::vector<x64::Jump>& failures) {
    x64::Assembler& as = *as_;
    const MemoryAccess access = step.instruction.memory.value_or(MemoryAccess{});
    const SafeRanges::Entry& safe = shared_->ranges.at(SafeRanges::index_of(access));
    x64::compute_address(as, access, pc);
    as.cmp(rax, as.at(safe.range.start));
    failures.push_back(as.jump(If::below));
    as.add(rax, access.size);
    as.cmp(rax, as.at(safe.range.end));
    failures.push_back(as.jump(If::above));
    if (!access.writes && step.instruction.writes.intersects(standard_pcs.callee_saved - RegisterSet{access.base})) {
        as.cmp(as.at(safe.is_followed), 0);
        failures.push_back(as.jump(If::not_equal));
    }
    if (block.origin.tracks_values && !is_short_form) {
        for_each_half(as, shared_->undefined, stored_by(step), [&](const x64::MemoryOperand& half, std::uint32_t mask) {
            as.mov(eax, half);
            as.and_(eax, as.at(safe.is_followed));
            as.test(eax, mask);
            failures.push_back(as.jump(If::not_equal));
        });
    }
}

std::vector<x64::Jump> InstructionChecks::emit(const Block& block, std::size_t index, bool is_short_form,
                                               const std::function<void()>& free_flags) {
    // A return changes no register, and always leaves. So `catch_up` can check it.
    if (index >= block.steps.size() || block.steps[index]->instruction.flow == Flow::ret) {
        return {};
    }
    const Step& step = *block.steps[index];
    const Address pc = block.start + index * instruction_size;
    const bool follows_values = block.origin.tracks_values;
    const bool is_hooked = run_->policy.hook.takes(step.instruction);
    if (!is_hooked && continues_frame_run(block, index)) {
        free_flags();
        as_->sub(as_->at(shared_->checked_ahead), 1);
        return {as_->jump(If::below)};
    }
    if (step.instruction.memory || (follows_values && !is_short_form) || is_hooked) {
        free_flags();
    }
    if (step.is_always_checked || is_hooked) {
        return {as_->jump()};
    }
    std::vector<x64::Jump> failures;
    if (step.instruction.memory) {
        emit_access_test(block, step, pc, is_short_form, failures);
    }
    if (!follows_values) {
        return failures;
    }
    RegisterSet noted = step.writes;
    if (is_short_form) {
        // Nothing can look at the last writes before the next access.
        for (auto later = block.steps.begin() + static_cast<std::ptrdiff_t>(index) + 1;
             later != block.steps.end() && !(*later)->instruction.memory; ++later) {
            noted = noted - (*later)->writes;
        }
    } else {
        constexpr RegisterSet general = RegisterSet::span(Register::x0, Register::lr);
        leave_if_any(shared_->undefined, needed_by(step), failures);
        leave_if_any(shared_->pointers, step.passes_pointer & general, failures);
        leave_if_undefined(step.instruction.reads_predicates, failures);
        if (const std::uint32_t written = step.instruction.writes_predicates; written != 0) {
            as_->and_(as_->at(shared_->undefined_predicates), ~written);
        }
        remove(shared_->undefined, step.writes - needed_by(step));
        remove(shared_->pointers, (pointers_lost_by(step) & general) - step.passes_pointer);
    }
    if (!noted.empty()) {
        as_->mov(rax, as_->at(shared_->last_writes));
        as_->mov(rcx, pc.value);
        for (const Register reg : noted) {
            as_->mov(qword[rax + index_of(reg) * sizeof(Address)], rcx);
        }
    }
    return failures;
}

void InstructionChecks::share_values(const Block& block) {
    if (block.origin.tracks_values) {
        ValueFlow& values = tracker_->values();
        shared_->undefined = values.undefined_registers();
        shared_->undefined_predicates = values.undefined_predicates();
        shared_->pointers = values.pointers();
        shared_->last_writes = values.last_writes().data();
    }
}

void InstructionChecks::update_values(const Block& block, std::size_t count) {
    if (!block.origin.tracks_values) {
        return;
    }
    ValueFlow& values = tracker_->values();
    values.keep_only(shared_->undefined, shared_->undefined_predicates, shared_->pointers);
    const Address next = block.start + count * instruction_size;
    if (count == 0) {
        values.expect(next, {});
    } else if (!block.steps[count - 1]->is_always_checked) {
        const Flow flow = block.steps[count - 1]->instruction.flow;
        values.expect(flow == Flow::jump ? Address{} : next, flow == Flow::next ? Address{} : block.branch_target);
    }
}

void InstructionChecks::before_running(const Block& block, bool is_at_start) {
    const Scene scene = tracker_->scene();
    if (block.origin.tracks_values && is_at_start) {
        tracker_->values().arrive_at(scene, block.start);
    }

    share_values(block);
    shared_->checked_ahead = 0;
    ranges_->forget_stack();
    ranges_->revise(scene, block.origin.tracks_values ? &tracker_->values() : nullptr);
}

void InstructionChecks::catch_up(const Block& block, const InlineChecks::Position& position) {
    using Part = InlineChecks::Position::Part;

    if (position.part == Part::after_block && block.steps.back()->instruction.flow == Flow::ret) {
        update_values(block, block.steps.size() - 1);
        return check_with_hook(*tracker_, run_->policy.hook, block.last_instruction());
    }
    std::size_t count = position.part == Part::after_block ? block.steps.size() : 0;
    if (position.part == Part::in_block) {
        count = std::min((position.pc - block.start) / instruction_size + 1, block.steps.size());
    }
    update_values(block, count);
}

void InstructionChecks::check(const Block& block, Address pc) {
    const std::size_t index = (pc - block.start) / instruction_size;
    update_values(block, index);
    const Scene scene = tracker_->scene();
    const std::uint32_t count = run_->policy.hook.wants == nullptr ? check_frame_run(*tracker_, index) : 0;
    shared_->checked_ahead = std::max(count, 1U) - 1;
    if (count != 0) {
        share_values(block);
        ranges_->forget_stack();
        return ranges_->revise(scene, &tracker_->values());
    }
    const Step& step = *block.steps[index];
    const auto& access = step.instruction.memory;
    const AddressRange bytes = access ? access->range(scene.cpu(), pc) : AddressRange{};
    ValueFlow* values = block.origin.tracks_values ? &tracker_->values() : nullptr;
    // A store to fresh memory is likely to be followed by another, and no range would help that one.
    const bool may_learn = access && !step.is_always_checked && !ranges_->holds(*access, bytes) &&
                           (values == nullptr || values->is_defined(bytes));
    check_with_hook(*tracker_, run_->policy.hook, pc);
    share_values(block);
    values = block.origin.tracks_values ? &tracker_->values() : nullptr;
    if (step.instruction.writes.contains(Register::sp)) {
        ranges_->forget_stack();
    }
    ranges_->revise(scene, values);
    if (access && may_learn) {
        ranges_->learn(scene, values, *access, bytes);
    }
}

} // namespace abide
