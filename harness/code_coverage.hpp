// Which instructions of a routine have run.
#pragma once

#include "abi_checks/finding.hpp"

namespace abide {

class Checker;

struct CoveredInstruction {
    Location location;
    bool was_reached = false;
    MacroLines macro_lines;
};

struct RoutineCoverage {
    std::string name;
    Address entry;
    std::uint64_t size = 0; ///< In instructions, with its local helpers.
    bool was_entered = false;
    std::vector<CoveredInstruction> instructions; ///< In order of address.
};

/// Without `lists_reached` it lists only the instructions that have not run.
RoutineCoverage coverage_of_routine(const Checker& checker, const Locator& locator, std::string name, Address entry,
                                    bool lists_reached);
/// Of each hand-written routine of the program, and of those of its libraries that are checked.
std::vector<RoutineCoverage> coverage_of_assembly(const Checker& checker, const Locator& locator);

} // namespace abide
