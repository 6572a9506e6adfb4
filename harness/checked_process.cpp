#include "harness/checked_process.hpp"

#include "abi_checks/dynamic/crash.hpp"
#include "emulator/systems/start_guest.hpp"

namespace abide {

CheckedProcess::CheckedProcess(Target target, const CpuModel& core, const Policy* policy, Watchers watchers,
                               const Path& source_folder)
    : machine(cpu_for(target, core)), locator(machine, source_folder), target_(target) {
    if (policy != nullptr) {
        checker = std::make_unique<Checker>(
            machine, locator, *policy, watchers.on_finding ? std::move(watchers.on_finding) : [](const Finding&) {},
            std::move(watchers.on_trace));
    }
}

void CheckedProcess::start(ProcessOptions options) {
    guest = start_guest(machine, target_, std::move(options));
}

void CheckedProcess::note_fatal_finding(RunResult& result) const {
    if (checker && checker->fatal_finding()) {
        result.fatal_finding = checker->fatal_finding();
        result.ending = {.kind = Ending::Kind::halted_by_observer};
    }
}

Story CheckedProcess::explain(const Ending& ending) const {
    return explain_ending(machine, locator, checker ? std::optional(checker->scene()) : std::nullopt, ending);
}

} // namespace abide
