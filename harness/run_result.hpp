#pragma once

#include "abi_checks/finding.hpp"
#include "emulator/machine.hpp"
#include "support/error.hpp"

#include <algorithm>
#include <optional>

namespace abide {

struct RunResult {
    std::uint64_t seed = 0;
    std::vector<Finding> findings;
    std::vector<AllowedCount> allowed;
    std::optional<Coverage> coverage; ///< Absent if nothing was checked.
    Limits limits;
    Ending ending;
    std::optional<Error> failure; ///< abide had to give up after the guest had started. Then `ending` means nothing.
    std::optional<Story> last_moment; ///< Of a guest that a signal or a limit ended.
    std::vector<std::string> unsupported;

    [[nodiscard]] std::uint64_t count(Severity severity) const {
        return static_cast<std::uint64_t>(std::ranges::count(findings, severity, &Finding::severity));
    }
    [[nodiscard]] bool guest_succeeded() const {
        return !failure && ending.kind == Ending::Kind::exited && ending.code == 0;
    }
};

} // namespace abide
