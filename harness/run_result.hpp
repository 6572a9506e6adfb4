#pragma once

#include "abi_checks/finding.hpp"
#include "emulator/machine.hpp"
#include "support/error.hpp"

#include <algorithm>
#include <optional>

namespace abide {

struct RunResult {
    std::string program; ///< As the user named it, or the first file to build.
    std::vector<std::string> arguments;
    std::uint64_t seed = 0;
    std::vector<Finding> findings;
    std::vector<AllowedCount> allowed;
    std::optional<Coverage> coverage; ///< Absent if nothing was checked.
    Limits limits;
    Ending ending;
    std::uint64_t instructions = 0; ///< Counted only under a limit on them.
    std::optional<Error> failure;   ///< abide had to give up after the guest had started. Then `ending` means nothing.
    std::optional<Finding> fatal_finding; ///< If the ending is that the checker halted the guest.
    std::optional<Story> last_moment;     ///< If the ending was abrupt.
    std::optional<Story> lost_output;
    std::vector<Story> other_threads; ///< In a deadlock.
    bool is_of_child = false;         ///< This host process is a fork, and the first one makes the reports.
    std::vector<std::string> unsupported;
    EngineStatistics engines;        ///< Of the last program that this process ran.
    std::size_t proven_routines = 0; ///< Likewise: see Checker::proven_routines.

    [[nodiscard]] std::uint64_t count(Severity severity) const {
        return static_cast<std::uint64_t>(std::ranges::count(findings, severity, &Finding::severity));
    }
    [[nodiscard]] bool guest_succeeded() const {
        return !failure && ending.kind == Ending::Kind::exited && ending.code == 0;
    }
};

} // namespace abide
