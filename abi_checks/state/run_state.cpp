#include "abi_checks/state/run_state.hpp"

#include "emulator/engine/interpreter/trials.hpp"

namespace abide {

RunState::RunState(Machine& guest, const Policy& checks, Locator& names, const Provenance& origins,
                   FindingLog& findings)
    : RuleContext{guest, checks, names, origins, findings}, guest_(&guest), names_(&names) {}

RunState::~RunState() = default;

void RunState::end_run() {
    fatal_finding = log.last_error();
    guest_->cpu.halt();
}

interpreter::Trials& RunState::trials() {
    if (!trials_) {
        trials_ = std::make_unique<interpreter::Trials>(machine.cpu, guest_->memory);
    }
    return *trials_;
}

} // namespace abide
