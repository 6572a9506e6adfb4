// The one place where a machine, a checker and a guest are put together. `run`, `call`, `verify` and `grade` all use
// it.
#pragma once

#include "abi_checks/dynamic/checker.hpp"
#include "emulator/guest.hpp"
#include "harness/run_result.hpp"

namespace abide {

/// Either may be empty.
struct Watchers {
    CallTrace::Sink on_trace;
    FindingLog::Sink on_finding;
};

class CheckedProcess {
public:
    /// Without a policy there is no checker. Files are named from `source_folder`.
    CheckedProcess(Target target, const CpuModel& core, const Policy* policy, Watchers watchers,
                   const Path& source_folder = current_folder());

    /// Loads the program. Throws an Error if it cannot be started.
    void start(ProcessOptions options);
    /// If an error that the checker found has ended the run, says so in the result.
    void note_fatal_finding(RunResult& result) const;
    /// For an abrupt ending, in the current thread.
    [[nodiscard]] Story explain(const Ending& ending) const;

    Machine machine;
    Locator locator;
    std::unique_ptr<Checker> checker;
    std::unique_ptr<Guest> guest; ///< Null until it has started.

private:
    Target target_;
};

} // namespace abide
