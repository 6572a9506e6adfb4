// System calls that name a file or a folder.
#include "emulator/linux/confinement.hpp"
#include "emulator/linux/file_structures.hpp"
#include "emulator/linux/proc_files.hpp"
#include "emulator/linux/repeatable.hpp"
#include "emulator/linux/system_call.hpp"
#include "emulator/os/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statfs.h>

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

std::int64_t open_path(SystemCall& call) {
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
    const std::int64_t result = open_file(call.process, call.descriptor(0), path.c_str(), flags, call.integer(3));
    if (result >= 0) {
        call.process.last_opened = static_cast<int>(result);
    }
    return result;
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

} // namespace

SystemCallRows path_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {56, "openat", {descriptor, path, open_flags, maybe(mode)}, open_path, allowed::on_own_file_or_library},
        {79, "newfstatat", {descriptor, path, pointer, integer}, status_of_path, allowed::on_own_status},
        {78, "readlinkat", {descriptor, path, pointer, integer}, read_link, allowed::on_own_path, tell_own_path},
        {291, "statx", {descriptor, path_to_read, integer, integer, output(sizeof(struct statx))}, SYS_statx},
        {43, "statfs", {path_to_read, output(sizeof(struct statfs))}, SYS_statfs},
        {48, "faccessat", {descriptor, path_to_read, integer}, SYS_faccessat, allowed::on_own_file},
        {439, "faccessat2", {descriptor, path_to_read, integer, integer}, SYS_faccessat2},
        {17, "getcwd", {output(1, 1), number}, SYS_getcwd},
        {49, "chdir", {path}, SYS_chdir},
        {34, "mkdirat", {descriptor, path, mode}, SYS_mkdirat, allowed::on_own_file},
        {33, "mknodat", {descriptor, path, mode, integer}, SYS_mknodat},
        {35, "unlinkat", {descriptor, path, integer}, SYS_unlinkat, allowed::on_own_file},
        {36, "symlinkat", {path, descriptor, path}, SYS_symlinkat},
        {37, "linkat", {descriptor, path, descriptor, path, integer}, SYS_linkat},
        {38, "renameat", {descriptor, path, descriptor, path}, SYS_renameat, allowed::on_own_files},
        {276, "renameat2", {descriptor, path, descriptor, path, integer}, SYS_renameat2},
        {45, "truncate", {path, number}, SYS_truncate},
        {53, "fchmodat", {descriptor, path, mode}, SYS_fchmodat},
        {452, "fchmodat2", {descriptor, path, mode, integer}, 452L},
        {40, "mount", {path, path, path, number, path}, SYS_mount},
        {39, "umount2", {path, integer}, SYS_umount2},
        {51, "chroot", {path}, SYS_chroot},
        {54, "fchownat", {descriptor, path, integer, integer, integer}, SYS_fchownat},
        {88, "utimensat", {descriptor, path, input(2 * sizeof(timespec)), integer}, SYS_utimensat},
        {166, "umask", {mode}, SYS_umask},
        {8, "getxattr", {path_to_read, path, output(1, 3), number}, SYS_getxattr},
        {9, "lgetxattr", {path_to_read, path, output(1, 3), number}, SYS_lgetxattr},
        {5, "setxattr", {path, path, input(1, 3), number, integer}, SYS_setxattr},
        {6, "lsetxattr", {path, path, input(1, 3), number, integer}, SYS_lsetxattr},
        {11, "listxattr", {path_to_read, output(1, 2), number}, SYS_listxattr},
        {12, "llistxattr", {path_to_read, output(1, 2), number}, SYS_llistxattr},
        {14, "removexattr", {path, path}, SYS_removexattr},
        {15, "lremovexattr", {path, path}, SYS_lremovexattr},
    });
    return rows;
}

} // namespace abide::linux_os
