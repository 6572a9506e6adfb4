#pragma once

#include "abi_checks/analysis/routines.hpp"
#include "abi_checks/stories/namer.hpp"

namespace abide {

/// The symbol of the routine that holds the address, if any.
const Symbol* routine_symbol_at(const Routines& routines, Address address);

/// It is for one thread, and `routines` has to outlive it.
Namer namer_for(const Routines& routines);

} // namespace abide
