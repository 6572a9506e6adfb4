// System calls on open files and the descriptor table.
#include "emulator/linux/confinement.hpp"
#include "emulator/linux/file_structures.hpp"
#include "emulator/linux/proc_files.hpp"
#include "emulator/linux/system_call.hpp"
#include "emulator/os/files.hpp"

#include <sys/statfs.h>

namespace abide::linux_os {
namespace {

std::int64_t close_descriptor(SystemCall& call) {
    const int descriptor = call.descriptor(0);
    close_proc_file(call.process, descriptor);
    return close(descriptor) == 0 || errno == EINTR ? 0 : -errno;
}

std::int64_t lock_file(SystemCall& call) {
    return lock_whole_file(call.process, call.descriptor(0), call.integer(1));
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
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return lock_part_of_file(call.process, call.descriptor(0), command,
                                 call.memory().read<struct flock>(call.address(2)));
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
    case F_NOTIFY:
    case F_GETLEASE:
    case F_SETLEASE:
    case F_GETPIPE_SZ:
    case F_SETPIPE_SZ:
    case F_ADD_SEALS:
    case F_GET_SEALS:
        return forward(call, SYS_fcntl, {arg::descriptor});
    default:
        return call.unsupported(text("fcntl command {}", command), EINVAL);
    }
}

std::int64_t duplicate_onto(SystemCall& call) {
    if (!call.process.options.confined) {
        HiddenDescriptor::vacate(call.integer(1));
    }
    return forward(call, SYS_dup3, {arg::descriptor, arg::descriptor});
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

} // namespace

SystemCallRows descriptor_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {57, "close", {descriptor}, close_descriptor, allowed::on_own_descriptor},
        {32, "flock", {descriptor, integer}, lock_file},
        {436, "close_range", {integer, integer, integer}, close_descriptors},
        {25, "fcntl", {descriptor, integer, maybe(pointer)}, control_file, allowed::for_descriptor_flags},
        {59, "pipe2", {pointer, integer}, make_pipe},
        {80, "fstat", {descriptor, pointer}, status_of_descriptor, allowed::on_own_descriptor},
        {23, "dup", {descriptor}, SYS_dup, allowed::if_it_owns_folder},
        {24, "dup3", {descriptor, descriptor, maybe(integer)}, duplicate_onto, allowed::if_it_owns_folder},
        {62, "lseek", {descriptor, number, integer}, SYS_lseek, allowed::on_own_descriptor},
        {82, "fsync", {descriptor}, SYS_fsync, allowed::if_it_owns_folder},
        {83, "fdatasync", {descriptor}, SYS_fdatasync},
        {267, "syncfs", {descriptor}, SYS_syncfs},
        {84, "sync_file_range", {descriptor, number, number, integer}, SYS_sync_file_range},
        {81, "sync", {}, SYS_sync},
        {46, "ftruncate", {descriptor, number}, SYS_ftruncate, allowed::if_it_owns_folder},
        {47, "fallocate", {descriptor, integer, number, number}, SYS_fallocate},
        {223, "fadvise64", {descriptor, number, number, integer}, SYS_fadvise64},
        {213, "readahead", {descriptor, number, number}, SYS_readahead},
        {50, "fchdir", {descriptor}, SYS_fchdir},
        {52, "fchmod", {descriptor, mode}, SYS_fchmod},
        {55, "fchown", {descriptor, integer, integer}, SYS_fchown},
        {44, "fstatfs", {descriptor, output(sizeof(struct statfs))}, SYS_fstatfs},
        {19, "eventfd2", {integer, integer}, SYS_eventfd2},
        {26, "inotify_init1", {integer}, SYS_inotify_init1},
        {27, "inotify_add_watch", {descriptor, path, integer}, SYS_inotify_add_watch},
        {28, "inotify_rm_watch", {descriptor, integer}, SYS_inotify_rm_watch},
        {10, "fgetxattr", {descriptor, path, output(1, 3), number}, SYS_fgetxattr},
        {7, "fsetxattr", {descriptor, path, input(1, 3), number, integer}, SYS_fsetxattr},
        {13, "flistxattr", {descriptor, output(1, 2), number}, SYS_flistxattr},
        {16, "fremovexattr", {descriptor, path}, SYS_fremovexattr},
        {279, "memfd_create", {path, integer}, SYS_memfd_create},
        {262, "fanotify_init", {integer, integer}, SYS_fanotify_init},
        {263, "fanotify_mark", {descriptor, integer, number, descriptor, path}, SYS_fanotify_mark},
    });
    return rows;
}

} // namespace abide::linux_os
