#pragma once

#include "abi_checks/code/step.hpp"
#include "abi_checks/policy.hpp"
#include "emulator/modules.hpp"

#include <map>

namespace abide {

/// A function of Go assembly that is checked.
struct GoRoutine {
    AddressRange range;
    std::optional<GoDeclaration> declaration; ///< A helper has none, and may have any convention.
    std::vector<Step> steps;                  ///< Decoded when it first runs.
};

/// Knows which of Go's functions are the user's assembly.
class GoCode {
public:
    /// Returns the ranges in which each instruction has to be watched.
    std::vector<AddressRange> add(const Module& module, const Policy& policy);
    [[nodiscard]] GoRoutine* routine_at(Address address);

private:
    std::map<Address, GoRoutine> routines_;
};

} // namespace abide
