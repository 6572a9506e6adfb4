#include "abi_checks/dynamic/checker.hpp"

#include "abi_checks/rules/code_flush.hpp"
#include "abi_checks/rules/rules.hpp"

#include "abi_checks/inline/call_checks.hpp"
#include "abi_checks/stack/frame_picture.hpp"
#include <algorithm>

namespace abide {

Checker::Checker(Machine& machine, Locator& locator, Policy policy, FindingLog::Sink on_finding,
                 CallTrace::Sink on_trace)
    : machine_(&machine), policy_(std::move(policy)), log_(policy_, locator,
                                                           [this, pass_on = std::move(on_finding)](Finding& finding) {
                                                               finding.frame = picture_frame(scene(), finding);
                                                               pass_on(finding);
                                                           }),
      provenance_(policy_, machine.modules), run_(machine, policy_, locator, provenance_, log_),
      trace_(on_trace ? std::optional(CallTrace(machine, locator, run_.signatures, std::move(on_trace)))
                      : std::nullopt),
      tracker_(run_, coverage_, trace_ ? &*trace_ : nullptr), blocks_(machine.memory, policy_, provenance_) {
    machine.attach(*this);
}

Checker::~Checker() = default;

InlineChecks* Checker::inline_checks() {
    if (!inline_checks_ && !trace_) {
        const auto is_watched_entry = [this](const Block& block) {
            return unwinder_calls_.is_entry(block.start) || variant_calls_.is_entry(block.start);
        };
        inline_checks_ =
            std::make_unique<CallChecks>(is_watched_entry, tracker_, blocks_, malloc_calls_, run_, coverage_);
    }
    return inline_checks_.get();
}

std::size_t Checker::proven_routines() const {
    return inline_checks_ ? inline_checks_->proofs().routines() : 0;
}

void Checker::on_block(Address start, std::uint32_t size) {
    if (!run_.has_begun) {
        const Module* module = run_.machine.modules.at(start);
        if (module != nullptr && provenance_.is_runtime_library(*module)) {
            return;
        }
        run_.has_begun = true;
    }
    const Block& block = blocks_.at(start, size);
    if (block.origin.is_go) {
        return tracker_.enter_go(block);
    }
    if (tracker_.is_in_go()) {
        tracker_.leave_go(block);
    }
    if (!interrupted_.empty() && tracker_.current_block().sp_source != SpSource::fixed) {
        leave_abandoned_handlers();
    }
    tracker_.step(block);
    if (inline_checks_) {
        inline_checks_->after_step();
    }
    if (block.reserved_use) {
        report_reserved_register(tracker_.scene(), std::exchange(block.reserved_use, {}));
    }
    if (malloc_calls_.has_found_malloc()) {
        malloc_calls_.on_block(tracker_.scene());
    }
    if (block.origin.checks_instructions || variant_calls_.has_open_call()) {
        variant_calls_.on_block(tracker_.scene());
    }
    if (unwinder_calls_.is_entry(start)) {
        unwinder_calls_.on_entry(tracker_.scene());
    }
}

void Checker::on_instruction(Address address) {
    check_with_hook(tracker_, policy_.hook, address);
}

void Checker::give_buffers(const GivenBuffers& buffers) {
    run_.buffers = &buffers;
    ++run_.buffer_changes;
    run_.undefined_uses = 0;
    run_.last_library_call = {};
    if (buffers.secrets.empty() != (secret_flow_ == nullptr)) {
        secret_flow_ = secret_flow_ ? nullptr : std::make_unique<ValueFlow>(run_);
        install_hook();
    }
    if (secret_flow_) {
        secret_flow_->follow_secrets(buffers.secrets);
    }
}

void Checker::set_hook(InstructionHook hook) {
    users_hook_ = std::move(hook);
    install_hook();
}

void Checker::install_hook() {
    policy_.hook = users_hook_;
    if (secret_flow_) {
        policy_.hook = {[](const Instruction&) { return true; },
                        [this](Address pc, const Instruction& instruction) { on_hooked_instruction(pc, instruction); }};
    }
    run_.forget_inline_checks();
}

void Checker::on_hooked_instruction(Address pc, const Instruction& instruction) {
    if (users_hook_.takes(instruction)) {
        users_hook_.see(pc, instruction);
    }
    const Scene now = scene();
    secret_flow_->step(now, *now.block.steps[(pc - now.block.start) / instruction_size], pc,
                       instruction.memory ? instruction.memory->range(now.cpu(), pc) : AddressRange{});
}

std::vector<AddressRange> Checker::take_executed_code() {
    run_.forget_inline_checks();
    return blocks_.take_executed();
}

void Checker::on_module_loaded(const Module& module) {
    blocks_.retire(module.range());
    Machine& machine = *machine_;
    std::erase_if(watched_, [&](const WatchedCode& each) {
        const bool is_unloaded = machine.modules.at(each.range.start) != each.module;
        if (is_unloaded) {
            machine.cpu.stop_watching(each.range);
        }
        return is_unloaded;
    });
    std::vector<AddressRange> ranges = provenance_.add(module);
    std::ranges::copy(run_.go_code.add(module, policy_), std::back_inserter(ranges));
    for (const AddressRange range : ranges) {
        if (std::ranges::none_of(watched_, [&](const WatchedCode& known) {
                return known.range.start <= range.start && range.end <= known.range.end;
            })) {
            watched_.push_back({range, &module});
            machine.cpu.watch_instructions(range);
        }
    }
    watch_heap(module);
}

void Checker::watch_heap(const Module& loaded) {
    const bool was_watching = watches_heap_;
    watches_heap_ = policy_.enabled && (watches_heap_ || policy_.watches_heap || !watched_.empty());
    for (const Module* module : run_.machine.modules.loaded()) {
        const bool is_new = watches_heap_ && (module == &loaded || !was_watching);
        const bool has_unwinder = is_new && unwinder_calls_.add(*module);
        if (is_new && (malloc_calls_.add(*module) || has_unwinder) && run_.has_begun) {
            run_.forget_inline_checks();
        }
    }
}

void Checker::on_allocation(AddressRange bytes, AddressRange room) {
    if (watches_heap_) {
        run_.heap.add({bytes, room, users_call(scene())});
    }
}

void Checker::on_release(Address block) {
    if (watches_heap_) {
        run_.heap.mark_freed(block, users_call(scene()));
    }
}

void Checker::on_bad_pointer() {
    if (policy_.enabled && !tracker_.is_in_go()) {
        report_bad_pointer(scene());
    }
}

void Checker::on_code_changed(AddressRange range) {
    blocks_.forget(range);
    if (inline_checks_) {
        inline_checks_->on_code_changed(range);
    }
}

void Checker::on_stale_code(const StaleInstruction& stale) {
    if (policy_.enabled && run_.has_begun && !tracker_.is_in_go()) {
        report_stale_code(scene(), stale);
    }
}

void Checker::on_thread_switch(ThreadNumber next, StackExtent stack) {
    tracker_.on_interruption();
    auto parked = parked_.extract(next);
    ParkedThread other = parked ? std::move(parked.mapped()) : ParkedThread{new_tracker(stack)};
    std::swap(tracker_, other.tracker);
    std::swap(interrupted_, other.interrupted);
    parked_.emplace(std::exchange(thread_, next), std::move(other));
}

void Checker::on_signal_entry(StackExtent stack) {
    tracker_.on_interruption();
    interrupted_.push_back({std::exchange(tracker_, new_tracker(stack)), stack.range});
}

void Checker::on_signal_return(Address frame, bool where_it_was) {
    const auto is_own = [&](const Interrupted& each) { return each.handler_stack.end == frame; };
    const bool is_known = std::ranges::any_of(interrupted_, is_own);
    for (bool is_done = !is_known; !is_done; leave_handler()) {
        is_done = is_own(interrupted_.back());
    }
    if (!is_known || !where_it_was) {
        tracker_.continue_elsewhere();
    }
}

void Checker::leave_handler() {
    tracker_ = std::move(interrupted_.back().tracker);
    interrupted_.pop_back();
}

/// siglongjmp leaves a handler without returning.
void Checker::leave_abandoned_handlers() {
    const Address sp = run_.machine.cpu.read_address(Register::sp);
    while (!interrupted_.empty() && !interrupted_.back().handler_stack.contains(sp - 1)) {
        leave_handler();
        tracker_.continue_elsewhere();
    }
}

void Checker::restart(AddressRange stack) {
    tracker_ = new_tracker({stack});
    interrupted_.clear();
    run_.heap.clear(); // The guest's memory may have been put back.
    malloc_calls_.forget_open_calls();
    variant_calls_.forget_open_calls();
    if (!log_.findings().empty()) {
        log_.forget_errors();
        run_.first_instructions.clear();
        run_.slot_overwrites.clear();
        blocks_.forget({{}, address_space_end});
        run_.forget_inline_checks();
    }
    run_.fatal_finding.reset();
}

void Checker::report_unseen_store(Address byte) const {
    if (run_.last_library_call) {
        check_buffer_access(tracker_.scene(), run_.last_library_call, true, {byte, byte + 1});
    }
}

void Checker::on_debuggers_change(Address pc, bool moves) {
    tracker_.forget_values();
    if (moves) {
        tracker_.on_handled_fault({.pc = pc});
        tracker_.continue_elsewhere();
    }
}

void Checker::on_fatal_fault(const Fault& fault) {

    tracker_.on_fault(fault);
}

} // namespace abide
