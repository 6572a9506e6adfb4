// System calls on open files: reading, writing, waiting, and the descriptor table.
#include "emulator/linux/file_structures.hpp"
#include "emulator/linux/system_call.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/statfs.h>
#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <vector>

namespace abide::linux_os {
namespace {

/// Like Linux, a transfer may name more memory than there is, and fails only if it cannot begin.
iovec host_span(AddressSpace& memory, Address start, std::uint64_t size, Access access) {
    if (size > SSIZE_MAX) {
        fail_with(EFAULT); // A negative length.
    }
    const std::uint64_t usable = size == 0 ? 0 : std::max<std::uint64_t>(memory.accessible(start, size, access), 1);
    if (access == Access::write) {
        return {memory.writable_bytes(start, usable).data(), usable};
    }
    return {const_cast<std::byte*>(memory.bytes(start, usable).data()), usable};
}

std::vector<iovec> host_spans(const SystemCall& call, Access access) {
    struct GuestSpan {
        Address start;
        std::uint64_t size;
    };
    if (call.number(2) > IOV_MAX) {
        fail_with(EINVAL);
    }
    std::vector<iovec> spans;
    for (std::uint64_t index = 0; index < call.number(2); ++index) {
        const auto span = call.memory().read<GuestSpan>(call.address(1) + index * sizeof(GuestSpan));
        spans.push_back(host_span(call.memory(), untagged(span.start), span.size, access));
        if (spans.back().iov_len < span.size) {
            break;
        }
    }
    return spans;
}

template <long HostNumber, Access Direction>
std::int64_t transfer(SystemCall& call) {
    const int descriptor = call.descriptor(0);
    const iovec span = host_span(call.memory(), call.address(1), call.number(2), Direction);
    return result_of(syscall(HostNumber, descriptor, span.iov_base, span.iov_len, call.number(3)));
}

template <long HostNumber, Access Direction>
std::int64_t transfer_spans(SystemCall& call) {
    const int descriptor = call.descriptor(0);
    const auto spans = host_spans(call, Direction);
    return result_of(
        syscall(HostNumber, descriptor, spans.data(), spans.size(), call.number(3), call.number(4), call.number(5)));
}

std::int64_t write_spans(SystemCall& call) {
    if (call.integer(0) == STDERR_FILENO && call.process.in_interpreter()) {
        std::string& complaint = call.process.interpreter_complaint;
        complaint.clear();
        for (const iovec& span : host_spans(call, Access::read)) {
            complaint.append(static_cast<const char*>(span.iov_base), std::min<std::size_t>(span.iov_len, PATH_MAX));
        }
    }
    return transfer_spans<SYS_writev, Access::read>(call);
}

std::int64_t close_descriptors(SystemCall& call) {
    auto first = static_cast<unsigned>(call.number(0));
    const auto last = static_cast<unsigned>(call.number(1));
    if (first > last) {
        return -EINVAL;
    }
    for (const int own : OutputFile::descriptors()) {
        if (const auto skip = static_cast<unsigned>(own); own >= 0 && first <= skip && skip <= last) {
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
        return forward(call, SYS_fcntl, {arg::descriptor, arg::number, arg::input(sizeof(struct flock))});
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
    call.memory().write(call.address(1), guest_status(status));
    return 0;
}

// The signal masks of these two only choose which handlers may interrupt the wait, and no handler is ever run.
std::int64_t poll_descriptors(SystemCall& call) {
    call.arguments[1] = static_cast<std::uint32_t>(call.number(1));
    call.arguments[3] = 0;
    return forward(call, SYS_ppoll, {arg::output(sizeof(pollfd), 1), arg::number, arg::output(sizeof(timespec))});
}

std::int64_t select_descriptors(SystemCall& call) {
    constexpr int most = 1 << 18;
    if (call.integer(0) < 0 || call.integer(0) > most) {
        return -EINVAL;
    }
    const Argument set = arg::output((static_cast<std::size_t>(call.integer(0)) + 63) / 64 * 8);
    call.arguments[5] = 0;
    return forward(call, SYS_pselect6, {arg::number, set, set, set, arg::output(sizeof(timespec))});
}

constexpr Argument file_position = arg::output(sizeof(off_t));

constexpr auto descriptor_rows = std::to_array<SystemCallRow>({
    {"read", transfer<SYS_read, Access::write>},
    {"write", transfer<SYS_write, Access::read>},
    {"pread64", transfer<SYS_pread64, Access::write>},
    {"pwrite64", transfer<SYS_pwrite64, Access::read>},
    {"readv", transfer_spans<SYS_readv, Access::write>},
    {"writev", write_spans},
    {"preadv", transfer_spans<SYS_preadv, Access::write>},
    {"pwritev", transfer_spans<SYS_pwritev, Access::read>},
    {"preadv2", transfer_spans<SYS_preadv2, Access::write>},
    {"pwritev2", transfer_spans<SYS_pwritev2, Access::read>},
    {"getdents64", transfer<SYS_getdents64, Access::write>},
    {"close_range", close_descriptors},
    {"fcntl", control_file},
    {"pipe2", make_pipe},
    {"fstat", status_of_descriptor},
    {"ppoll", poll_descriptors},
    {"pselect6", select_descriptors},
    forwarded("close", SYS_close, {arg::descriptor}),
    forwarded("dup", SYS_dup, {arg::descriptor}),
    forwarded("dup3", SYS_dup3, {arg::descriptor, arg::descriptor}),
    forwarded("lseek", SYS_lseek, {arg::descriptor}),
    forwarded("flock", SYS_flock, {arg::descriptor}),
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
    forwarded("sendfile", SYS_sendfile, {arg::descriptor, arg::descriptor, file_position}),
    forwarded("splice", SYS_splice, {arg::descriptor, file_position, arg::descriptor, file_position}),
    forwarded("copy_file_range", SYS_copy_file_range, {arg::descriptor, file_position, arg::descriptor, file_position}),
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
