#pragma once

#include "emulator/engine/cpu_model.hpp"

namespace abide {

/// Whether the real core has it, which abide's emulation of that core may not.
bool has_extension(const CpuModel& core, Extension extension);

} // namespace abide
