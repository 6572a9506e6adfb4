// System calls that start another program, and wait for a child.
#include "emulator/linux/system_call.hpp"
#include "emulator/os/execve.hpp"

#include <fcntl.h>
#include <sys/wait.h>

namespace abide::linux_os {
namespace {

/// `lists` is the argument that holds argv.
std::int64_t execute_file(SystemCall& call, const std::string& file, unsigned lists) {
    return execute(call.process, {file, read_strings(call.memory(), call.address(lists)),
                                  read_strings(call.memory(), call.address(lists + 1))});
}

std::int64_t execute_path(SystemCall& call) {
    return execute_file(call, call.path_to_read(0), 1);
}

std::int64_t execute_at(SystemCall& call) {
    const std::string path = call.path_to_read(1);
    if (path.starts_with('/') || call.integer(0) == AT_FDCWD) {
        return execute_file(call, path, 2);
    }
    if (path.empty() && (call.integer(4) & AT_EMPTY_PATH) == 0) {
        return -ENOENT;
    }
    if (fcntl(call.descriptor(0), F_GETFD) < 0) {
        return -EBADF;
    }
    return execute_file(call, text("/proc/self/fd/{}{}{}", call.descriptor(0), path.empty() ? "" : "/", path), 2);
}

/// `Options` is the argument that holds WNOHANG.
template <long HostNumber, unsigned Options>
std::int64_t wait_for_child(SystemCall& call) {
    constexpr Argument usage = arg::output(sizeof(rusage));
    constexpr bool has_details = HostNumber == SYS_waitid;
    const bool polls = !call.process.is_alone() && (call.integer(Options) & WNOHANG) == 0;
    call.arguments[Options] |= polls ? WNOHANG : 0;
    const std::int64_t result =
        has_details
            ? forward(call, HostNumber, {arg::number, arg::number, arg::output(sizeof(siginfo_t)), arg::number, usage})
            : forward(call, HostNumber, {arg::number, arg::output(sizeof(int)), arg::number, usage});
    const bool found_none =
        result == 0 &&
        (!has_details || (call.address(2) && call.memory().read<siginfo_t>(call.address(2)).si_pid == 0));
    return polls && found_none ? call.process.try_again_soon() : result;
}

} // namespace

SystemCallRows child_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        // The environment is not traced: it may hold secrets, and traces get pasted into reports.
        {221, "execve", {path, strings, pointer}, execute_path},
        {281, "execveat", {descriptor, path, strings, pointer, integer}, execute_at},
        {260, "wait4", {integer, pointer, integer, pointer}, wait_for_child<SYS_wait4, 2>},
        {95, "waitid", {integer, integer, pointer, integer, pointer}, wait_for_child<SYS_waitid, 3>},
        {434, "pidfd_open", {integer, integer}, SYS_pidfd_open},
        {438, "pidfd_getfd", {descriptor, descriptor, integer}, SYS_pidfd_getfd},
    });
    return rows;
}

} // namespace abide::linux_os
