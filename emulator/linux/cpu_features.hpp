#pragma once

#include "emulator/machine.hpp"

#include <cstdint>

namespace abide::linux_os {

/// AT_HWCAP: what the engine can execute.
std::uint64_t hardware_capabilities();

/// User code may read MIDR_EL1 and the ID registers: the read traps, and the kernel answers it.
/// Returns false if the instruction at pc is not such a read.
bool emulate_feature_register_read(Machine& machine);

} // namespace abide::linux_os
