#pragma once

#include "abi_checks/code/own_convention.hpp"
#include "abi_checks/state/event.hpp"
#include "abi_checks/state/go_call.hpp"
#include "abi_checks/state/rule_context.hpp"

namespace abide {

namespace interpreter {
class Trials;
}

/// What the trackers of all threads share. It holds the few ways in which they may act on the guest.
class RunState : public RuleContext {
public:
    RunState(Machine& guest, const Policy& checks, Locator& names, const Provenance& origins, FindingLog& findings);
    RunState(const RunState&) = delete;
    RunState& operator=(const RunState&) = delete;
    ~RunState();

    /// The guest has crashed, or is in an endless loop, through the error that it made last.
    void end_run();
    void forget_inline_checks() { guest_->cpu.forget_inline_checks(); }
    void charge_memory(std::uint64_t in_use) { guest_->charge_observers_memory(in_use); }
    void note_call_target(Address entry) { names_->note_call_target(entry); }
    interpreter::Trials& trials();

    /// Checking begins with the first block outside the runtime libraries, which spares the dynamic linker's start-up.
    bool has_begun = false;
    std::optional<Finding> fatal_finding; ///< The error after which the guest could not go on.
    OwnConventions own_conventions{machine, provenance};
    Signatures signatures{policy, machine.memory};
    Events events;
    GoCode go_code;
    WaitingGoCalls waiting_go_calls;

private:
    Machine* guest_;
    Locator* names_;
    std::unique_ptr<interpreter::Trials> trials_; ///< Made when it is first needed.
};

} // namespace abide
