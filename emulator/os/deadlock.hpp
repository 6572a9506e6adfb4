#pragma once

#include "emulator/os/process.hpp"

namespace abide::os {

/// For a process all of whose threads wait: whether nothing can ever wake one.
bool is_deadlocked(const Process& process);

/// "thread 2 waits for a mutex that thread 1 holds".
std::string describe_wait(const Process& process, const Thread& thread);

} // namespace abide::os
