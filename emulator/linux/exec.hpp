#pragma once

#include "emulator/linux/process.hpp"

namespace abide::linux_os {

/// Maps the program and its dynamic linker, builds the first stack, and sets sp and pc.
void exec(Process& process);

} // namespace abide::linux_os
