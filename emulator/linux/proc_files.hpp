// The host's /proc/self describes abide, which has one thread and a memory map of its own. The files there that
// runtimes read must describe the guest instead. A path is first opened on the host, with the id of any of the guest's
// threads replaced by that of the process. The host then tells which file it is, however it was reached.
#pragma once

#include "emulator/linux/process.hpp"

namespace abide::linux_os {

/// The path for the host. `folder` is the descriptor that a relative path starts from.
std::string without_thread_id(Process& process, int folder, const std::string& path);
/// Whether the path names the link /proc/self/exe.
bool is_own_executable(int folder, const std::string& path);

/// If the guest has its own version of the file that has just been opened by that path, the descriptor gets that.
void substitute_proc_file(Process& process, int descriptor, int folder, const std::string& path);
/// The descriptor is about to be closed. If it was opened to set a thread's name, this sets it.
void close_proc_file(Process& process, int descriptor);

/// getdents64, if the descriptor is of /proc/self/task.
std::optional<std::int64_t> list_threads_in_proc(Process& process, int descriptor, Address buffer, std::uint64_t size);

} // namespace abide::linux_os
