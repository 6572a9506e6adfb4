#include "abi_checks/checker.hpp"

#include "abi_checks/rules/rules.hpp"

#include <algorithm>

namespace abide {

Checker::Checker(Machine& machine, Locator& locator, Policy policy, FindingLog::Sink on_finding,
                 CallTrace::Sink on_trace)
    : policy_(std::move(policy)), log_(policy_, locator, std::move(on_finding)),
      inquiry_{machine, policy_, locator, log_}, provenance_(policy_, machine.modules),
      trace_(on_trace ? std::optional(CallTrace(machine.cpu, locator, std::move(on_trace))) : std::nullopt),
      tracker_(inquiry_, coverage_, trace_ ? &*trace_ : nullptr),
      blocks_(machine.memory, policy_.platform, provenance_) {
    machine.attach(*this);
}

void Checker::on_instruction(Address address) {
    const Block& block = tracker_.current_block();
    if (const std::uint64_t index = (address - block.start) / instruction_size; index < block.accesses.size()) {
        if (const auto& access = block.accesses[index]; access && !inquiry_.ended_run) {
            check_stack_access(tracker_.scene(), address, *access);
        }
    }
}

void Checker::on_module_loaded(const Module& module) {
    for (const AddressRange range : provenance_.add(module)) {
        // A library that is opened and closed again and again comes back to the same place.
        if (std::ranges::none_of(
                watched_, [&](AddressRange known) { return known.start <= range.start && range.end <= known.end; })) {
            watched_.push_back(range);
            inquiry_.machine.cpu.watch_instructions(range);
        }
    }
    if (provenance_.origin_of(module.range().start).trusted) {
        inquiry_.machine.cpu.observe_after(module.range());
    }
}

void Checker::on_code_changed(AddressRange range) {
    blocks_.forget(range);
}

void Checker::on_fatal_fault(const Fault& fault) {
    tracker_.on_fault(fault);
}

} // namespace abide
