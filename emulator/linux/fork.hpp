#pragma once

#include "emulator/linux/system_call.hpp"

namespace abide::linux_os {

/// The thread that a clone call describes, with its stack, its thread pointer and 0 in x0.
Thread& add_cloned_thread(const SystemCall& call);

/// A clone call that makes a process.
std::int64_t fork_process(SystemCall& call);

/// Shows a parent that waits in vfork what this process has changed in memory. It goes on once the pipe is closed.
void send_changes_to_vfork_parent(Process& process) noexcept;
void release_vfork_parent(Process& process) noexcept;

} // namespace abide::linux_os
