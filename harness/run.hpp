#pragma once

#include "abi_checks/policy.hpp"
#include "emulator/guest.hpp"
#include "harness/declarations.hpp"
#include "harness/run_result.hpp"

#include <functional>

namespace abide {

class Checker;

struct RunOptions {
    BuildOptions build;     ///< If it has inputs, they make the program, and `process.program` is not used.
    ProcessOptions process; ///< `arguments` lacks argv[0].
    Path source_folder = current_folder();    ///< Files are named from here.
    std::optional<std::string> argument_zero; ///< By default the program.
    Declarations declarations;
    Policy policy;             ///< Its platform follows from the program.
    bool needs_result = false; ///< Even of a guest that becomes a host program, and has had no finding.
};

/// What is told while the run goes on, since a guest may run for long.
struct RunEvents {
    std::function<void(const std::string&)> on_build_warnings;
    std::function<void(Machine&)> on_loaded; ///< Before each program's first instruction. May be empty.
    std::function<void()> on_start;
    std::function<void()> before_clean_up;                ///< The files that were built are about to go. May be empty.
    std::function<void(Checker&, const Locator&)> on_end; ///< Of each program that is checked. May be empty.
    std::function<void()> in_child;                       ///< The guest has forked, and this is the new host process.
    std::function<void(const Finding&)> on_finding;
    std::function<void(const TraceEvent&)> on_trace; ///< Empty for no trace.
};

/// Builds if need be, loads, runs and checks. Throws an Error only if the guest cannot be started.
RunResult run_program(RunOptions options, const RunEvents& events);

} // namespace abide
