#include "emulator/os/transfer.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

namespace abide::os {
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

bool is_stream(int descriptor) {
    int type = 0;
    socklen_t size = sizeof type;
    return getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

/// Makes one host call. Its second argument is MSG_DONTWAIT for a socket that must not block, and otherwise 0.
using Attempt = std::function<std::int64_t(Spans&, int)>;

/// With `wants_all` it goes on until everything has been moved, as a blocking write does.
std::int64_t transfer(Process& process, int descriptor, short events, Spans spans, bool wants_all,
                      const Attempt& attempt) {
    if (!may_hold_up(process, descriptor, events)) {
        return attempt(spans, 0);
    }
    const bool is_socket = kind_of_file(descriptor) == S_IFSOCK;
    std::uint64_t& done = process.thread().progress.done;
    for (;;) {
        // A pipe that is ready takes this much without blocking.
        Spans rest = part_of(spans, done, is_socket || events == POLLIN ? SSIZE_MAX : PIPE_BUF);
        std::int64_t result = is_socket || rest.empty() || is_ready(descriptor, events)
                                  ? attempt(rest, is_socket ? MSG_DONTWAIT : 0)
                                  : -EAGAIN;
        result = result == -EAGAIN ? wait_until_ready(process, descriptor, events) : result;
        if (result <= 0) {
            return done == 0 || result == still_waiting ? result : static_cast<std::int64_t>(done);
        }
        done += static_cast<std::uint64_t>(result);
        if (!wants_all || part_of(spans, done, 1).empty()) {
            return static_cast<std::int64_t>(done);
        }
    }
}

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

bool may_hold_up(const Process& process, int descriptor, short events) {
    if (process.is_alone() && !process.thread().progress.is_resumed) {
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

std::int64_t wait_until_ready(Process& process, int descriptor, short events) {
    timeval limit{};
    socklen_t size = sizeof limit;
    getsockopt(descriptor, SOL_SOCKET, events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, &limit, &size);
    if (limit.tv_sec != 0 || limit.tv_usec != 0) {
        process.limit_wait({limit.tv_sec, limit.tv_usec * 1000});
    }
    const auto deadline = process.thread().progress.deadline;
    return has_passed(deadline)
               ? -EAGAIN
               : process.wait({.descriptors = {{descriptor, events}}, .until = deadline, .restarts = !deadline});
}

std::int64_t read_or_write(Process& process, int descriptor, Spans spans, Access access) {
    const bool reads = access == Access::write;
    return transfer(
        process, descriptor, reads ? POLLIN : POLLOUT, std::move(spans), !reads, [&](Spans& rest, int flags) {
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

std::int64_t exchange_message(Process& process, int descriptor, msghdr& message, Spans spans, int flags, bool sends) {
    const auto attempt = [&](Spans& rest, int more_flags) {
        msghdr part = message;
        part.msg_iov = rest.data();
        part.msg_iovlen = rest.size();
        part.msg_controllen = process.thread().progress.done == 0 ? part.msg_controllen : 0;
        const std::int64_t result = result_of(sends ? sendmsg(descriptor, &part, flags | more_flags)
                                                    : recvmsg(descriptor, &part, flags | more_flags));
        message = result >= 0 && process.thread().progress.done == 0 ? part : message;
        return result;
    };
    if ((flags & (MSG_DONTWAIT | MSG_ERRQUEUE)) != 0 || (!sends && (flags & MSG_OOB) != 0)) {
        return attempt(spans, 0);
    }
    const bool wants_all = sends || ((flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && is_stream(descriptor));
    return transfer(process, descriptor, sends ? POLLOUT : POLLIN, std::move(spans), wants_all, attempt);
}

std::int64_t accept_peer(Process& process, int descriptor, void* name, socklen_t* size, int flags) {
    int listens = 0;
    socklen_t option_size = sizeof listens;
    if (may_hold_up(process, descriptor, POLLIN) &&
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &option_size) == 0 && listens != 0 &&
        !is_ready(descriptor, POLLIN)) {
        return wait_until_ready(process, descriptor, POLLIN);
    }
    return result_of(syscall(SYS_accept4, descriptor, name, size, flags));
}

std::int64_t connect_to_peer(Process& process, int descriptor, const void* name, socklen_t size) {
    if (!may_hold_up(process, descriptor, POLLOUT)) {
        return result_of(syscall(SYS_connect, descriptor, name, size));
    }
    const int flags = fcntl(descriptor, F_GETFL);
    fcntl(descriptor, F_SETFL, flags | O_NONBLOCK);
    const std::int64_t result = result_of(syscall(SYS_connect, descriptor, name, size));
    fcntl(descriptor, F_SETFL, flags);
    if (result == -EINPROGRESS || result == -EALREADY) {
        const std::int64_t waited = wait_until_ready(process, descriptor, POLLOUT);
        return waited == -EAGAIN ? -EINPROGRESS : waited;
    }
    if (result == -EAGAIN) {
        return process.try_again_soon(); // A local socket's queue is full.
    }
    return result == -EISCONN && process.thread().progress.is_resumed ? 0 : result;
}

std::int64_t finish_or_wait(Process& process, std::int64_t ready, std::vector<pollfd> descriptors) {
    if (ready != 0 && ready != -EINTR) {
        return ready;
    }
    const auto deadline = process.thread().progress.deadline;
    return has_passed(deadline)
               ? 0
               : process.wait({.descriptors = std::move(descriptors), .until = deadline, .restarts = false});
}

std::int64_t poll_list(Process& process, Address list, std::uint32_t count) {
    if (std::cmp_greater(count, getdtablesize())) {
        return -EINVAL;
    }
    const auto given = process.memory().writable_bytes(list, count * sizeof(pollfd));
    std::vector<pollfd> descriptors(count);
    std::ranges::copy(given, std::as_writable_bytes(std::span(descriptors)).begin());
    const std::int64_t ready = result_of(poll(descriptors.data(), count, 0));
    std::ranges::copy(std::as_bytes(std::span(descriptors)), given.begin());
    return finish_or_wait(process, ready, std::move(descriptors));
}

std::int64_t select_among(Process& process, int count, std::array<Address, 3> places, std::size_t word_size) {
    if (count < 0) {
        return -EINVAL;
    }
    count = std::min(count, getdtablesize());
    const std::size_t size = Address{static_cast<std::uint64_t>(count)}.rounded_up(8 * word_size).value / 8;
    constexpr std::array<short, 3> events{POLLIN, POLLOUT, POLLPRI};
    std::array<std::vector<std::byte>, 3> sets;
    std::vector<pollfd> descriptors;
    for (unsigned index = 0; index < sets.size(); ++index) {
        const auto given = process.memory().writable_bytes(places.at(index), places.at(index) ? size : 0);
        sets.at(index).resize(size + sizeof(long));
        std::ranges::copy(given, sets.at(index).begin());
        for (int number = 0; number < count && !given.empty(); ++number) {
            if ((given[static_cast<std::size_t>(number / 8)] >> number % 8 & std::byte{1}) != std::byte{0}) {
                descriptors.push_back({number, events.at(index)});
            }
        }
    }
    timespec at_once{};
    const std::int64_t ready =
        result_of(syscall(SYS_pselect6, count, sets[0].data(), sets[1].data(), sets[2].data(), &at_once, nullptr));
    const std::int64_t result = finish_or_wait(process, ready, std::move(descriptors));
    for (unsigned index = 0; index < sets.size() && result >= 0; ++index) {
        process.memory().write_bytes(places.at(index), std::span(sets.at(index)).first(places.at(index) ? size : 0));
    }
    return result;
}

} // namespace abide::os
