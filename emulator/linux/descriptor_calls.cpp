// System calls on open files and the descriptor table.
#include "emulator/linux/file_structures.hpp"
#include "emulator/linux/system_call.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/statfs.h>
#include <sys/uio.h>

#include "emulator/linux/proc_files.hpp"
#include "emulator/linux/process.hpp"
#include <algorithm>
#include <climits>
#include <sys/file.h>
#include <vector>

namespace abide::linux_os {
namespace {

std::int64_t close_descriptor(SystemCall& call) {
    const int descriptor = call.descriptor(0);
    take_thread_name(call.process, descriptor);
    return close(descriptor) == 0 || errno == EINTR ? 0 : -errno;
}

std::int64_t lock_whole_file(SystemCall& call) {
    const bool polls = !call.is_alone() && (call.integer(1) & LOCK_NB) == 0;
    const std::int64_t result = result_of(flock(call.descriptor(0), call.integer(1) | (polls ? LOCK_NB : 0)));
    return polls && result == -EWOULDBLOCK ? call.try_again_soon() : result;
}

std::int64_t lock_part_of_file(SystemCall& call, int command_without_wait) {
    const bool polls = !call.is_alone() && call.integer(1) != command_without_wait;
    call.arguments[1] = polls ? static_cast<std::uint64_t>(command_without_wait) : call.number(1);
    const std::int64_t result =
        forward(call, SYS_fcntl, {arg::descriptor, arg::number, arg::input(sizeof(struct flock))});
    return polls && (result == -EAGAIN || result == -EACCES) ? call.try_again_soon() : result;
}

std::int64_t close_descriptors(SystemCall& call) {
    auto first = static_cast<unsigned>(call.number(0));
    const auto last = static_cast<unsigned>(call.number(1));
    if (first > last) {
        return -EINVAL;
    }
    for (const int own : HiddenDescriptor::all()) {
        if (const auto skip = static_cast<unsigned>(own); first <= skip && skip <= last) {
            if (first < skip && syscall(SYS_close_range, first, skip - 1, call.integer(2)) != 0) {
                return -errno;
            }
            first = skip + 1;
        }
    }
    return first > last ? 0 : result_of(syscall(SYS_close_range, first, last, call.integer(2)));
}

std::int64_t control_file(SystemCall& call) {
    switch (const int command = call.integer(1)) {
    case F_GETFL: {
        const std::int64_t flags = result_of(fcntl(call.descriptor(0), F_GETFL));
        return flags < 0 ? flags : guest_open_flags(static_cast<int>(flags));
    }
    case F_SETFL:
        return result_of(fcntl(call.descriptor(0), F_SETFL, host_open_flags(call.integer(2))));
    case F_GETLK:
    case F_OFD_GETLK:
        return forward(call, SYS_fcntl, {arg::descriptor, arg::number, arg::output(sizeof(struct flock))});
    case F_SETLK:
    case F_SETLKW:
        return lock_part_of_file(call, F_SETLK);
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return lock_part_of_file(call, F_OFD_SETLK);
    case F_GETOWN_EX:
    case F_SETOWN_EX:
        return forward(call, SYS_fcntl, {arg::descriptor, arg::number, arg::output(sizeof(f_owner_ex))});
    case F_GETOWN:
    case F_SETOWN:
    case F_GETSIG:
    case F_SETSIG:
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
    case F_GETFD:
    case F_SETFD:
    case F_GETPIPE_SZ:
    case F_SETPIPE_SZ:
    case F_ADD_SEALS:
    case F_GET_SEALS:
        return forward(call, SYS_fcntl, {arg::descriptor});
    default:
        return call.unsupported(text("fcntl command {}", command), EINVAL);
    }
}

std::int64_t make_pipe(SystemCall& call) {
    call.arguments[1] = static_cast<std::uint64_t>(host_open_flags(call.integer(1)));
    return forward(call, SYS_pipe2, {arg::output(2 * sizeof(int))});
}

std::int64_t status_of_descriptor(SystemCall& call) {
    struct stat status{};
    if (fstat(call.descriptor(0), &status) != 0) {
        return -errno;
    }
    call.memory().write(call.address(1), guest_status(call.process.host.status(status)));
    return 0;
}

constexpr auto descriptor_rows = std::to_array<SystemCallRow>({
    {"close", close_descriptor},
    {"flock", lock_whole_file},
    {"close_range", close_descriptors},
    {"fcntl", control_file},
    {"pipe2", make_pipe},
    {"fstat", status_of_descriptor},
    forwarded("dup", SYS_dup, {arg::descriptor}),
    forwarded("dup3", SYS_dup3, {arg::descriptor, arg::descriptor}),
    forwarded("lseek", SYS_lseek, {arg::descriptor}),

    forwarded("fsync", SYS_fsync, {arg::descriptor}),
    forwarded("fdatasync", SYS_fdatasync, {arg::descriptor}),
    forwarded("syncfs", SYS_syncfs, {arg::descriptor}),
    forwarded("sync_file_range", SYS_sync_file_range, {arg::descriptor}),
    forwarded("sync", SYS_sync),
    forwarded("ftruncate", SYS_ftruncate, {arg::descriptor}),
    forwarded("fallocate", SYS_fallocate, {arg::descriptor}),
    forwarded("fadvise64", SYS_fadvise64, {arg::descriptor}),
    forwarded("readahead", SYS_readahead, {arg::descriptor}),
    forwarded("fchdir", SYS_fchdir, {arg::descriptor}),
    forwarded("fchmod", SYS_fchmod, {arg::descriptor}),
    forwarded("fchown", SYS_fchown, {arg::descriptor}),
    forwarded("fstatfs", SYS_fstatfs, {arg::descriptor, arg::output(sizeof(struct statfs))}),
    forwarded("eventfd2", SYS_eventfd2),
    forwarded("inotify_init1", SYS_inotify_init1),
    forwarded("inotify_add_watch", SYS_inotify_add_watch, {arg::descriptor, arg::path}),
    forwarded("inotify_rm_watch", SYS_inotify_rm_watch, {arg::descriptor}),
    forwarded("fgetxattr", SYS_fgetxattr, {arg::descriptor, arg::path, arg::output(1, 3)}),
    forwarded("fsetxattr", SYS_fsetxattr, {arg::descriptor, arg::path, arg::input(1, 3)}),
    forwarded("flistxattr", SYS_flistxattr, {arg::descriptor, arg::output(1, 2)}),
    forwarded("fremovexattr", SYS_fremovexattr, {arg::descriptor, arg::path}),
    forwarded("memfd_create", SYS_memfd_create, {arg::path}),
});

} // namespace

std::span<const SystemCallRow> descriptor_calls() {
    return descriptor_rows;
}

} // namespace abide::linux_os
