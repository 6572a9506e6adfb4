// The host's /proc/self describes abide. The few files there that runtimes read must describe the guest instead.
#pragma once

#include "emulator/linux/process.hpp"

#include <optional>
#include <string>

namespace abide::linux_os {

/// "maps" for /proc/self/maps or /proc/<own pid>/maps; empty for a path elsewhere.
std::string own_proc_file(const std::string& path);

/// The guest's version of that file, if it has one.
std::optional<std::string> proc_file_contents(const Process& process, const std::string& name);

/// The path by which the host knows an open file.
Path path_of_descriptor(int descriptor);

/// Whether the descriptor gives access to a process's memory, by whatever path it was opened.
bool is_process_memory(int descriptor);

} // namespace abide::linux_os
