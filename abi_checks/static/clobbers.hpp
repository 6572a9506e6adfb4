#pragma once

#include "abi_checks/static/suspect.hpp"

namespace abide {

/// asm-clobber, for one statement of inline assembly. In `declared`, sp stands for the flags. A register that the
/// statement saves and restores needs no declaring.
std::optional<Break> check_clobbers(const Routines& routines, AddressRange statement, RegisterSet declared);

} // namespace abide
