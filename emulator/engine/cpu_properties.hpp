// QEMU's properties of a CPU, as in `max,sve256=on,pauth=off`. See "Arm CPU Features" in QEMU's manual.
#pragma once

#include "emulator/engine/cpu_model.hpp"

namespace abide {

/// `spelling` is the core's name and its properties. Throws an Error for one that QEMU refuses or abide cannot honour.
CpuModel with_properties(CpuModel model, std::string_view spelling);

} // namespace abide
