#include "emulator/os/files.hpp"

#include "emulator/os/transfer.hpp"

#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

namespace abide::os {
namespace {

/// Whether the pipe, which does not block, has a writer or something to read.
bool has_writer(int pipe) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        return true;
    }
    const std::array<Descriptor, 2> scratch{Descriptor(ends[0]), Descriptor(ends[1])};
    return tee(pipe, scratch[1].number(), 1, SPLICE_F_NONBLOCK) != 0 || is_ready(pipe, POLLIN);
}

/// Waits for the other end of a named pipe while other threads run.
std::int64_t open_named_pipe(Process& process, int folder, const char* path, int flags, int mode) {
    Descriptor& file = process.thread().progress.file;
    if (file.number() < 0) {
        const std::int64_t result = result_of(openat(folder, path, flags | O_NONBLOCK, mode));
        if (result < 0) {
            return result == -ENXIO ? process.try_again_soon() : result;
        }
        file = Descriptor(static_cast<int>(result));
    }
    if ((flags & O_ACCMODE) == O_RDONLY && !has_writer(file.number())) {
        return process.try_again_soon();
    }
    fcntl(file.number(), F_SETFL, flags);
    return file.release();
}

} // namespace

int accept_opened(int descriptor, int flags) {
    Descriptor file(descriptor);
    if (file.number() < 0) {
        fail_with(errno);
    }
    if ((flags & O_ACCMODE) != O_RDONLY && is_in_proc(file.number()) &&
        path_of_descriptor(file.number()).filename() == "mem") {
        fail_with(EACCES);
    }
    return file.release();
}

int open_on_host(int folder, const char* path, int flags, int mode) {
    return accept_opened(openat(folder, path, flags, mode), flags);
}

std::int64_t open_file(Process& process, int folder, const char* path, int flags, int mode) {
    if (struct stat status{}; (!process.is_alone() || process.thread().progress.is_resumed) &&
                              (flags & (O_NONBLOCK | O_PATH)) == 0 && fstatat(folder, path, &status, 0) == 0 &&
                              S_ISFIFO(status.st_mode)) {
        return open_named_pipe(process, folder, path, flags, mode);
    }
    // A search path makes many opens fail, and an exception for each would be slow.
    return (flags & O_ACCMODE) == O_RDONLY ? result_of(openat(folder, path, flags, mode))
                                           : open_on_host(folder, path, flags, mode);
}

std::int64_t lock_whole_file(Process& process, int descriptor, int operation) {
    const bool polls = !process.is_alone() && (operation & LOCK_NB) == 0;
    const std::int64_t result = result_of(flock(descriptor, operation | (polls ? LOCK_NB : 0)));
    return polls && result == -EWOULDBLOCK ? process.try_again_soon() : result;
}

std::int64_t lock_part_of_file(Process& process, int descriptor, int command, struct flock request) {
    const bool polls = !process.is_alone() && (command == F_SETLKW || command == F_OFD_SETLKW);
    const int without_wait = command == F_SETLKW ? F_SETLK : F_OFD_SETLK;
    const std::int64_t result = result_of(fcntl(descriptor, polls ? without_wait : command, &request));
    return polls && (result == -EAGAIN || result == -EACCES) ? process.try_again_soon() : result;
}

Path path_of_descriptor(int descriptor) {
    std::error_code no_proc;
    return std::filesystem::read_symlink(text("/proc/self/fd/{}", descriptor), no_proc);
}

bool is_in_proc(int descriptor) {
    struct statfs file_system{};
    return fstatfs(descriptor, &file_system) == 0 && file_system.f_type == PROC_SUPER_MAGIC;
}

} // namespace abide::os
