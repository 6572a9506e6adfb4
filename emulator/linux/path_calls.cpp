// System calls that name a file or a folder.
#include "emulator/linux/confinement.hpp"
#include "emulator/linux/file_structures.hpp"
#include "emulator/linux/proc_files.hpp"
#include "emulator/linux/repeatable.hpp"
#include "emulator/linux/system_call.hpp"
#include "emulator/os/files.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/statfs.h>

#include <algorithm>

namespace abide::linux_os {
namespace {

std::int64_t finish_opening(const SystemCall& call, std::int64_t result) {
    if (result >= 0) {
        call.process.last_opened = static_cast<int>(result);
        substitute_proc_file(call.process, call.process.last_opened, call.integer(0), call.path(1));
    }
    return result;
}

std::int64_t open_path(SystemCall& call) {
    const int flags = host_open_flags(call.integer(2));
    const bool only_reads = (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY;
    const std::string path =
        only_reads ? call.path_to_read(1) : without_thread_id(call.process, call.integer(0), call.path(1));
    return finish_opening(call, open_file(call.process, call.descriptor(0), path.c_str(), flags, call.integer(3)));
}

/// The host follows the rules for resolving the path. The sysroot has no part in that.
std::int64_t open_path_by_rules(SystemCall& call) {
    if (call.number(3) < sizeof(open_how)) {
        return -EINVAL;
    }
    const auto extension = call.memory().bytes(call.address(2), call.number(3)).subspan(sizeof(open_how));
    if (std::ranges::any_of(extension, [](std::byte each) { return each != std::byte{0}; })) {
        return -E2BIG;
    }
    auto how = call.memory().read<open_how>(call.address(2));
    how.flags = how.flags >> 32 << 32 | static_cast<unsigned>(host_open_flags(static_cast<int>(how.flags)));
    const auto opened =
        static_cast<int>(syscall(SYS_openat2, call.descriptor(0), call.path(1).c_str(), &how, sizeof how));
    return finish_opening(call, accept_opened(opened, static_cast<int>(how.flags)));
}

/// A struct file_handle begins with the size of what follows its header.
std::uint64_t size_of_handle(const SystemCall& call, unsigned index) {
    return sizeof(file_handle) + call.memory().read<std::uint32_t>(call.address(index));
}

std::int64_t make_handle(SystemCall& call) {
    constexpr int known_flags = AT_EMPTY_PATH | AT_SYMLINK_FOLLOW; // A later one makes the mount's id longer.
    call.arguments[5] = size_of_handle(call, 2);
    return (call.integer(4) & ~known_flags) != 0
               ? -EINVAL
               : forward(call, SYS_name_to_handle_at,
                         {arg::descriptor, arg::path, arg::output(1, 5), arg::output(sizeof(int))});
}

std::int64_t open_handle(SystemCall& call) {
    call.arguments[2] = static_cast<unsigned>(host_open_flags(call.integer(2)));
    call.arguments[3] = size_of_handle(call, 1);
    return forward(call, SYS_open_by_handle_at, {arg::descriptor, arg::input(1, 3)});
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
    if (!is_own_executable(call.descriptor(0), without_thread_id(call.process, call.integer(0), call.path(1)))) {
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
        {437, "openat2", {descriptor, path, pointer, number}, open_path_by_rules},
        {264, "name_to_handle_at", {descriptor, path, pointer, pointer, integer}, make_handle},
        {265, "open_by_handle_at", {descriptor, pointer, open_flags}, open_handle},
        {41, "pivot_root", {path, path}, SYS_pivot_root},
    });
    return rows;
}

} // namespace abide::linux_os
