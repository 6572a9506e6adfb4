#pragma once

#include "abi_checks/rules/scene.hpp"

namespace abide {

/// The scene's block leads to code that holds the instruction.
void report_stale_code(const Scene& scene, StaleInstruction stale);

} // namespace abide
