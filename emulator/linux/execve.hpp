#pragma once

#include "emulator/linux/system_call.hpp"

namespace abide::linux_os {

// execve and execveat. An AArch64 program goes on under abide, and any other is left to the host.
std::int64_t execute_path(SystemCall& call);
std::int64_t execute_at(SystemCall& call);

} // namespace abide::linux_os
