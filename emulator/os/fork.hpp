// A guest's child is a fork of abide. The child of a vfork cannot share its parent's memory, so it sends what it has
// changed when it calls execve or ends. That is how glibc's posix_spawn learns of an error.
#pragma once

#include "emulator/os/process.hpp"

namespace abide::os {

/// `flags` are those of Linux's clone, and `pidfd` is for CLONE_PIDFD. Returns the child's id, or 0 in the child,
/// where only the current thread goes on.
std::int64_t fork_process(Process& process, std::uint64_t flags = SIGCHLD, int* pidfd = nullptr);

/// Shows a parent that waits in vfork what this process has changed in memory. It goes on once the pipe is closed.
void send_changes_to_vfork_parent(Process& process) noexcept;

} // namespace abide::os
