// Opening and locking files, which may have to wait for another thread. All flags here are the host's.
#pragma once

#include "emulator/os/process.hpp"

#include <fcntl.h>

namespace abide::os {

/// Takes what the host's open has returned. Throws its errno, or EACCES for a way to write to a process's memory.
int accept_opened(int descriptor, int flags);
/// openat, which blocks on the host, and throws in the same way.
int open_on_host(int folder, const char* path, int flags, int mode);
/// The same, but other threads run while it waits for the other end of a named pipe.
std::int64_t open_file(Process& process, int folder, const char* path, int flags, int mode);
std::int64_t lock_whole_file(Process& process, int descriptor, int operation);
/// The commands of fcntl that set a lock.
std::int64_t lock_part_of_file(Process& process, int descriptor, int command, struct flock request);

/// The path by which the host knows an open file.
Path path_of_descriptor(int descriptor);
bool is_in_proc(int descriptor);

} // namespace abide::os
