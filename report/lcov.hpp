#pragma once

#include "harness/code_coverage.hpp"

#include <span>

namespace abide {

/// An LCOV tracefile. A line's count is that of its instructions which were reached, in all the macros' expansions.
/// Code without a line table is left out.
std::string lcov_report(std::span<const RoutineCoverage> routines);

/// A line that names those which were never entered, or nothing.
std::string never_entered_text(std::span<const RoutineCoverage> routines);

} // namespace abide
