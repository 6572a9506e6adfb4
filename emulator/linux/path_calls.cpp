// System calls that name a file or a folder.
#include "emulator/linux/file_structures.hpp"
#include "emulator/linux/proc_files.hpp"
#include "emulator/linux/system_call.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#include "emulator/linux/process.hpp"
#include "emulator/linux/transfer.hpp"
#include <algorithm>

namespace abide::linux_os {
namespace {

std::int64_t open_generated(const std::string& contents, int flags) {
    Descriptor file(memfd_create("proc", (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0));
    if (file.number() < 0 || pwrite(file.number(), contents.data(), contents.size(), 0) < 0) {
        return -errno;
    }
    return file.release();
}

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
std::int64_t open_named_pipe(SystemCall& call, const std::string& path, int flags) {
    Descriptor& file = call.thread.progress.file;
    if (file.number() < 0) {
        const std::int64_t result =
            result_of(openat(call.descriptor(0), path.c_str(), flags | O_NONBLOCK, call.integer(3)));
        if (result < 0) {
            return result == -ENXIO ? call.try_again_soon() : result;
        }
        file = Descriptor(static_cast<int>(result));
    }
    if ((flags & O_ACCMODE) == O_RDONLY && !has_writer(file.number())) {
        return call.try_again_soon();
    }
    fcntl(file.number(), F_SETFL, flags);
    return file.release();
}

std::int64_t open_file(SystemCall& call) {
    const int flags = host_open_flags(call.integer(2));
    const bool only_reads = (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY;
    if (const auto contents = only_reads ? proc_file_contents(call.process, call.path(1)) : std::nullopt) {
        return open_generated(*contents, flags);
    }
    if (const Thread* named = thread_named_by(call.process, call.path(1))) {
        const std::int64_t file = open_generated(named->name + '\n', flags);
        call.process.name_files[static_cast<int>(file)] = named->id;
        return file;
    }
    const std::string path = only_reads ? call.path_to_read(1) : call.path(1);
    if (struct stat status{}; (!call.is_alone() || call.thread.progress.is_resumed) &&
                              (flags & (O_NONBLOCK | O_PATH)) == 0 &&
                              fstatat(call.descriptor(0), path.c_str(), &status, 0) == 0 && S_ISFIFO(status.st_mode)) {
        return open_named_pipe(call, path, flags);
    }
    Descriptor file(openat(call.descriptor(0), path.c_str(), flags, call.integer(3)));
    if (file.number() < 0) {
        return -errno;
    }
    call.process.last_opened = file.number();
    return !only_reads && is_process_memory(file.number()) ? -EACCES : file.release();
}

std::int64_t status_of_path(SystemCall& call) {
    struct stat status{};
    if (fstatat(call.descriptor(0), call.path_to_read(1).c_str(), &status, call.integer(3)) != 0) {
        return -errno;
    }
    call.memory().write(call.address(2), guest_status(call.process.host.status(status)));
    return 0;
}

std::int64_t read_link(SystemCall& call) {
    if (call.integer(3) <= 0) {
        return -EINVAL;
    }
    call.arguments[3] = static_cast<std::uint64_t>(call.integer(3));
    if (own_proc_file(call.path(1)) != "exe") {
        return forward(call, SYS_readlinkat, {arg::descriptor, arg::path_to_read, arg::output(1, 3)});
    }
    const std::string_view target = std::string_view(call.process.executable.native()).substr(0, call.number(3));
    call.memory().write_bytes(call.address(2), std::as_bytes(std::span(target)));
    return std::ssize(target);
}

constexpr auto path_rows = std::to_array<SystemCallRow>({
    {"openat", open_file},
    {"newfstatat", status_of_path},
    {"readlinkat", read_link},
    forwarded("statx", SYS_statx,
              {arg::descriptor, arg::path_to_read, arg::number, arg::number, arg::output(sizeof(struct statx))}),
    forwarded("statfs", SYS_statfs, {arg::path_to_read, arg::output(sizeof(struct statfs))}),
    forwarded("faccessat", SYS_faccessat, {arg::descriptor, arg::path_to_read}),
    forwarded("faccessat2", SYS_faccessat2, {arg::descriptor, arg::path_to_read}),
    forwarded("getcwd", SYS_getcwd, {arg::output(1, 1)}),
    forwarded("chdir", SYS_chdir, {arg::path}),
    forwarded("mkdirat", SYS_mkdirat, {arg::descriptor, arg::path}),
    forwarded("mknodat", SYS_mknodat, {arg::descriptor, arg::path}),
    forwarded("unlinkat", SYS_unlinkat, {arg::descriptor, arg::path}),
    forwarded("symlinkat", SYS_symlinkat, {arg::path, arg::descriptor, arg::path}),
    forwarded("linkat", SYS_linkat, {arg::descriptor, arg::path, arg::descriptor, arg::path}),
    forwarded("renameat", SYS_renameat, {arg::descriptor, arg::path, arg::descriptor, arg::path}),
    forwarded("renameat2", SYS_renameat2, {arg::descriptor, arg::path, arg::descriptor, arg::path}),
    forwarded("truncate", SYS_truncate, {arg::path}),
    forwarded("fchmodat", SYS_fchmodat, {arg::descriptor, arg::path}),
    forwarded("fchmodat2", 452, {arg::descriptor, arg::path}),
    forwarded("mount", SYS_mount, {arg::path, arg::path, arg::path, arg::number, arg::path}),
    forwarded("umount2", SYS_umount2, {arg::path}),
    forwarded("chroot", SYS_chroot, {arg::path}),
    forwarded("fchownat", SYS_fchownat, {arg::descriptor, arg::path}),
    forwarded("utimensat", SYS_utimensat, {arg::descriptor, arg::path, arg::input(2 * sizeof(timespec))}),
    forwarded("umask", SYS_umask),
    forwarded("getxattr", SYS_getxattr, {arg::path_to_read, arg::path, arg::output(1, 3)}),
    forwarded("lgetxattr", SYS_lgetxattr, {arg::path_to_read, arg::path, arg::output(1, 3)}),
    forwarded("setxattr", SYS_setxattr, {arg::path, arg::path, arg::input(1, 3)}),
    forwarded("lsetxattr", SYS_lsetxattr, {arg::path, arg::path, arg::input(1, 3)}),
    forwarded("listxattr", SYS_listxattr, {arg::path_to_read, arg::output(1, 2)}),
    forwarded("llistxattr", SYS_llistxattr, {arg::path_to_read, arg::output(1, 2)}),
    forwarded("removexattr", SYS_removexattr, {arg::path, arg::path}),
    forwarded("lremovexattr", SYS_lremovexattr, {arg::path, arg::path}),
});

} // namespace

std::span<const SystemCallRow> path_calls() {
    return path_rows;
}

} // namespace abide::linux_os
