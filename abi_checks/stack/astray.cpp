// What the tracker does once control has gone astray: a return to the wrong place, or a routine with no return at all.
//
// The guest runs on, as it does under QEMU. All that the open calls do from then on follows from the one mistake, so
// they are no longer judged. The run ends only if one of them crashes, or returns to the same place for ever.
#include "abi_checks/rules/hardening.hpp"
#include "abi_checks/rules/rules.hpp"
#include "abi_checks/stack/call_tracker.hpp"
#include "emulator/a64/touched_bytes.hpp"

namespace abide {
namespace {

/// Whether nothing between the target and the return that went there can lead elsewhere. A system call is no way out
/// once the loop has come back from it.
bool is_closed_loop(const AddressSpace& memory, const Block& last, Address target, bool has_gone_round) {
    constexpr unsigned longest = 1000;
    Address pc = target;
    for (unsigned length = 0; length < longest && pc != last.last_instruction(); ++length) {
        const Instruction instruction = decode_at(memory, pc);
        const bool goes_on = instruction.flow == Flow::next || instruction.flow == Flow::jump ||
                             (instruction.flow == Flow::trap && has_gone_round);
        if (!instruction.is_known() || !goes_on || instruction.writes.contains(last.exit_register)) {
            return false;
        }
        pc = instruction.flow == Flow::jump ? pc.moved(instruction.distance) : pc + instruction_size;
    }
    return pc == last.last_instruction();
}

void check_faulting_buffer_access(const Scene& scene, const Fault& fault) {
    const auto access = scene.decode(fault.pc).memory;
    const TouchedBytes first_byte{{fault.page, fault.page + 1}, fault.access == Access::write};
    for (const TouchedBytes& each : access ? touched_bytes(*access, scene.cpu(), fault.pc) : std::vector{first_byte}) {
        check_buffer_access(scene, fault.pc, each.are_written, each.bytes);
    }
}

} // namespace

void CallTracker::stop_judging_open_calls() {
    const auto frames = stack_->frames();
    for (auto frame = frames.rbegin(); frame != frames.rend() && !frame->went_astray; ++frame) {
        frame->went_astray = frame->lenient = true;
        frame->call_class = CallClass::private_call;
        frame->damaged |= {Register::sp, Register::fp};
    }
    forget_values();
}

void CallTracker::report_stray_return(const Block& from, Address target) {
    if (!report_bad_return(scene(), from, target)) {
        stack_->top().lenient = true; // The user allows it.
        return;
    }
    stop_judging_open_calls();
    follow_stray_return(from, target);
}

void CallTracker::follow_stray_return(const Block& from, Address target) {
    constexpr std::uint64_t most_rounds = 100'000; // For a loop whose branches never lead out.
    if (stray_return_.from != from.last_instruction() || stray_return_.to != target) {
        stray_return_ = {from.last_instruction(), target};
    }
    ++stray_return_.count;
    if (stray_return_.count == most_rounds ||
        is_closed_loop(run_->machine.memory, from, target, stray_return_.count > 1)) {
        run_->end_run();
    }
}

/// Control has gone on past the last instruction of `from`'s object file.
void CallTracker::report_running_off(const Block& from) {
    const Frame& frame = stack_->top();
    if (!frame.is_root() && !frame.went_astray && !frame.has_own_convention &&
        report_missing_return(scene(), from.last_of_object)) {
        stop_judging_open_calls();
    }
}

void CallTracker::check_faulting_jump(const Fault& fault) {
    const Block& block = *current_;
    const Address sp_at_start = std::exchange(sp_, cpu_->read_address(Register::sp));
    const bool returned =
        block.exit == Flow::ret || (block.exit == Flow::indirect_jump && block.exit_register == Register::lr);
    const Frame& frame = stack_->top();
    const bool by_user = !block.origin.trusted || frame.left_by != nullptr;
    if (returned && by_user && !frame.is_root() && !frame.went_astray && !frame.has_own_convention &&
        fault.pc != frame.return_address) {
        report_stray_return(block, fault.pc);
    }
    sp_ = sp_at_start;
}

void CallTracker::check_signed_link(const Fault& fault) {
    const Frame& frame = stack_->top();
    if (frame.is_root() || frame.has_own_convention || (current_->origin.trusted && frame.left_by == nullptr)) {
        return;
    }
    if (const Address link = stripped(cpu_->read_address(Register::lr)); link != frame.return_address) {
        const Address sp_at_start = std::exchange(sp_, cpu_->read_address(Register::sp));
        report_stray_return(*current_, link);
        sp_ = sp_at_start;
    } else if (report_unbalanced_signing(scene(), fault)) {
        run_->end_run();
    }
}

void CallTracker::on_fault(const Fault& fault) {
    const Block& block = *current_;
    if (block.last_of_object && block.last_of_object < fault.pc && fault.pc <= block.end()) {
        report_running_off(block);
    }
    const bool has_no_stack =
        stack_->frames().front().went_astray && !stack_->bounds.contains(cpu_->read_address(Register::sp) - 1);
    if (stack_->top().went_astray || has_no_stack) {
        return run_->end_run();
    }
    if (fault.kind == Fault::Kind::missing_landing_pad) {
        if (run_->policy.enabled && report_missing_pad(scene(), fault)) {
            run_->end_run();
        }
    } else if (is_about_signed_link(scene(), fault)) {
        check_signed_link(fault);
    } else if (fault.access == Access::execute || fault.kind == Fault::Kind::misaligned_pc) {
        check_faulting_jump(fault);
    } else if (fault.kind == Fault::Kind::memory) {
        if (check_faulting_access(scene(), fault.pc)) {
            stop_judging_open_calls();
        }
        if (run_->buffers != nullptr && !block.origin.checks_instructions) {
            check_faulting_buffer_access(scene(), fault);
        }
    }
    if (stack_->top().went_astray) {
        run_->end_run();
    }
}

} // namespace abide
