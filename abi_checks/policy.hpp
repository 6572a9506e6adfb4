#pragma once

#include "abi_checks/platform.hpp"
#include "abi_checks/rule.hpp"
#include "loader/object_summary.hpp"

#include <string>
#include <vector>

namespace abide {

/// A deviation that the user accepts.
struct Allowance {
    Rule rule{};
    std::string symbol; ///< A shell pattern; empty for any routine.
};

/// What to check, and where.
struct Policy {
    Platform platform = linux_platform;
    bool enabled = true; ///< If not, calls are followed only for a trace.
    bool check_runtime_libraries = false;
    bool check_every_instruction = false; ///< And not only those of hand-written code.
    bool strict = false;
    std::vector<Allowance> allowances;
    std::vector<CodeSection> assembled_code; ///< The parts of the executable that were built from assembly.
};

} // namespace abide
