#pragma once

#include "abi_checks/static/library_check.hpp"
#include "abi_checks/static/survey.hpp"
#include "emulator/engine/cpu_model.hpp"

namespace abide {

struct ViewCheckOptions {
    const CpuModel* cpu = nullptr; ///< If set, the routines that use what it lacks are marked.
    /// Breaks that were found beforehand, in inline assembly. What follows from them within `range` is left out.
    struct KnownBreak {
        AddressRange range;
        Break found;
    };
    std::function<std::vector<KnownBreak>(const Routines&)> find_more;
};

/// Adds the verdicts and the findings to `result`, whose `allowed` has a count for each of the policy's allowances.
void check_view(const CodeView& view, const Policy& policy, const ViewCheckOptions& options, LibraryCheck& result);

} // namespace abide
