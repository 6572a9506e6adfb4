// Reading and writing.
#include "emulator/linux/transfer.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <climits>

namespace abide::linux_os {
namespace {

mode_t kind_of_file(int descriptor) {
    struct stat status{};
    return fstat(descriptor, &status) == 0 ? status.st_mode & S_IFMT : S_IFREG;
}

/// Up to `most` bytes, after the first `skip`.
Spans part_of(const Spans& spans, std::uint64_t skip, std::uint64_t most) {
    Spans part;
    for (const iovec span : spans) {
        const std::uint64_t skipped = std::min(skip, span.iov_len);
        if (const std::uint64_t size = std::min(most, span.iov_len - skipped); size != 0) {
            part.push_back({static_cast<std::byte*>(span.iov_base) + skipped, size});
            most -= size;
        }
        skip -= skipped;
    }
    return part;
}

std::int64_t read_or_write(const SystemCall& call, Spans spans, Access access) {
    const int descriptor = call.descriptor(0);
    const bool reads = access == Access::write;
    return transfer(call, descriptor, reads ? POLLIN : POLLOUT, std::move(spans), !reads, [&](Spans& rest, int flags) {
        if (flags != 0) {
            msghdr message{.msg_iov = rest.data(), .msg_iovlen = rest.size()};
            return result_of(reads ? recvmsg(descriptor, &message, flags) : sendmsg(descriptor, &message, flags));
        }
        if (rest.size() == 1) {
            return result_of(
                syscall(reads ? SYS_read : SYS_write, descriptor, rest.front().iov_base, rest.front().iov_len));
        }
        return result_of(syscall(reads ? SYS_readv : SYS_writev, descriptor, rest.data(), rest.size()));
    });
}

template <Access Direction>
std::int64_t move_bytes(SystemCall& call) {
    return read_or_write(call, {host_span(call.memory(), call.address(1), call.number(2), Direction)}, Direction);
}

template <Access Direction>
std::int64_t move_spans(SystemCall& call) {
    const Spans spans = host_spans(call.memory(), call.address(1), call.number(2), Direction);
    if (Direction == Access::read && call.integer(0) == STDERR_FILENO && call.process.in_interpreter()) {
        std::string& complaint = call.process.interpreter_complaint;
        complaint.clear();
        for (const iovec& span : spans) {
            complaint.append(static_cast<const char*>(span.iov_base), std::min<std::size_t>(span.iov_len, PATH_MAX));
        }
    }
    return read_or_write(call, spans, Direction);
}

// These two are for files with positions, which never keep anyone waiting.
template <long HostNumber, Access Direction>
std::int64_t move_bytes_at(SystemCall& call) {
    const int descriptor = call.descriptor(0);
    const iovec span = host_span(call.memory(), call.address(1), call.number(2), Direction);
    return result_of(syscall(HostNumber, descriptor, span.iov_base, span.iov_len, call.number(3)));
}

template <long HostNumber, Access Direction>
std::int64_t move_spans_at(SystemCall& call) {
    const int descriptor = call.descriptor(0);
    const Spans spans = host_spans(call.memory(), call.address(1), call.number(2), Direction);
    return result_of(
        syscall(HostNumber, descriptor, spans.data(), spans.size(), call.number(3), call.number(4), call.number(5)));
}

/// The other parameters are the arguments that hold the two descriptors and the count.
template <long HostNumber, unsigned From, unsigned To, unsigned Count>
std::int64_t move_between(SystemCall& call) {
    for (const auto& [index, events] : {std::pair<unsigned, short>{From, POLLIN}, {To, POLLOUT}}) {
        if (const int descriptor = call.descriptor(index); may_hold_up(call, descriptor, events)) {
            if (!is_ready(descriptor, events)) {
                return wait_until_ready(call, descriptor, events);
            }
            call.arguments[Count] = std::min<std::uint64_t>(call.number(Count), index == To ? PIPE_BUF : SSIZE_MAX);
        }
    }
    constexpr Argument position = arg::output(sizeof(off_t));
    constexpr Signature with_positions = HostNumber == SYS_sendfile
                                             ? Signature{arg::number, arg::number, position}
                                             : Signature{arg::number, position, arg::number, position};
    return forward(call, HostNumber, HostNumber == SYS_tee ? Signature{} : with_positions);
}

constexpr auto transfer_rows = std::to_array<SystemCallRow>({
    {"read", move_bytes<Access::write>},
    {"write", move_bytes<Access::read>},
    {"readv", move_spans<Access::write>},
    {"writev", move_spans<Access::read>},
    {"pread64", move_bytes_at<SYS_pread64, Access::write>},
    {"pwrite64", move_bytes_at<SYS_pwrite64, Access::read>},
    {"getdents64", move_bytes_at<SYS_getdents64, Access::write>},
    {"preadv", move_spans_at<SYS_preadv, Access::write>},
    {"pwritev", move_spans_at<SYS_pwritev, Access::read>},
    {"preadv2", move_spans_at<SYS_preadv2, Access::write>},
    {"pwritev2", move_spans_at<SYS_pwritev2, Access::read>},
    {"sendfile", move_between<SYS_sendfile, 1, 0, 3>},
    {"splice", move_between<SYS_splice, 0, 2, 4>},
    {"copy_file_range", move_between<SYS_copy_file_range, 0, 2, 4>},
    {"tee", move_between<SYS_tee, 0, 1, 2>},
});

} // namespace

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

Spans host_spans(AddressSpace& memory, Address array, std::uint64_t count, Access access) {
    struct GuestSpan {
        Address start;
        std::uint64_t size;
    };
    if (count > IOV_MAX) {
        fail_with(EINVAL);
    }
    Spans spans;
    for (std::uint64_t index = 0; index < count; ++index) {
        const auto span = memory.read<GuestSpan>(array + index * sizeof(GuestSpan));
        spans.push_back(host_span(memory, untagged(span.start), span.size, access));
        if (spans.back().iov_len < span.size) {
            break;
        }
    }
    return spans;
}

bool may_hold_up(const SystemCall& call, int descriptor, short events) {
    if (call.is_alone() && !call.thread.progress.is_resumed) {
        return false;
    }
    const int flags = fcntl(descriptor, F_GETFL);
    if (flags < 0 || (flags & (O_NONBLOCK | O_PATH)) != 0 ||
        (flags & O_ACCMODE) == (events == POLLIN ? O_WRONLY : O_RDONLY)) {
        return false;
    }
    const mode_t kind = kind_of_file(descriptor);
    return kind != S_IFREG && kind != S_IFDIR && kind != S_IFBLK;
}

bool is_ready(int descriptor, short events) {
    pollfd request{descriptor, events};
    return poll(&request, 1, 0) > 0;
}

std::int64_t wait_until_ready(const SystemCall& call, int descriptor, short events) {
    timeval limit{};
    socklen_t size = sizeof limit;
    getsockopt(descriptor, SOL_SOCKET, events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, &limit, &size);
    const std::chrono::nanoseconds longest =
        std::chrono::seconds(std::min<time_t>(limit.tv_sec, INT_MAX)) + std::chrono::microseconds(limit.tv_usec);
    const auto deadline = call.deadline_in(longest.count() != 0 ? std::optional(longest) : std::nullopt);
    return has_passed(deadline)
               ? -EAGAIN
               : call.wait({.descriptors = {{descriptor, events}}, .until = deadline, .restarts = !deadline});
}

std::int64_t transfer(const SystemCall& call, int descriptor, short events, Spans spans, bool wants_all,
                      const Attempt& attempt) {
    if (!may_hold_up(call, descriptor, events)) {
        return attempt(spans, 0);
    }
    const bool is_socket = kind_of_file(descriptor) == S_IFSOCK;
    std::uint64_t& done = call.thread.progress.done;
    for (;;) {
        // A pipe that is ready takes this much without blocking.
        Spans rest = part_of(spans, done, is_socket || events == POLLIN ? SSIZE_MAX : PIPE_BUF);
        std::int64_t result = is_socket || rest.empty() || is_ready(descriptor, events)
                                  ? attempt(rest, is_socket ? MSG_DONTWAIT : 0)
                                  : -EAGAIN;
        result = result == -EAGAIN ? wait_until_ready(call, descriptor, events) : result;
        if (result <= 0) {
            return done == 0 || result == still_waiting ? result : static_cast<std::int64_t>(done);
        }
        done += static_cast<std::uint64_t>(result);
        if (!wants_all || part_of(spans, done, 1).empty()) {
            return static_cast<std::int64_t>(done);
        }
    }
}

std::span<const SystemCallRow> transfer_calls() {
    return transfer_rows;
}

} // namespace abide::linux_os
