// The host's /proc/self describes abide. The few files there that runtimes read must describe the guest instead.
#pragma once

#include "emulator/linux/process.hpp"

#include <optional>
#include <string>

namespace abide::linux_os {

/// "maps" for /proc/self/maps, /proc/<own pid>/maps or the same under task/; empty for a path elsewhere.
std::string own_proc_file(const std::string& path);

/// The guest's version of the file, if it has one.
std::optional<std::string> proc_file_contents(Process& process, const std::string& path);

/// The thread whose name the file holds, or null.
Thread* thread_named_by(Process& process, const std::string& path);
/// If the descriptor, which is about to be closed, was opened to set a thread's name, sets it.
void take_thread_name(Process& process, int descriptor);

} // namespace abide::linux_os
