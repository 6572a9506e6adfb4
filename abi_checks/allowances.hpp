// Matches the deviations that the user accepts.
#pragma once

#include "abi_checks/finding.hpp"
#include "abi_checks/policy.hpp"

namespace abide {

/// One count of zero for each of the policy's allowances.
std::vector<AllowedCount> unused_allowances(const Policy& policy);

/// Whether the policy allows the break in any of these routines, some of which may be null. If so, it is counted.
bool count_if_allowed(const Policy& policy, std::span<AllowedCount> counts, Rule rule,
                      std::initializer_list<const Symbol*> routines);

} // namespace abide
