// Sockets. Their constants, addresses and control messages are the same on AArch64 and x86-64.
#include "emulator/linux/transfer.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

namespace abide::linux_os {
namespace {

/// The host's pointer to a buffer that may be absent.
void* socket_buffer(const SystemCall& call, Address start, std::uint64_t size, Access access) {
    if (!start) {
        return nullptr;
    }
    return access == Access::write ? call.memory().writable_bytes(untagged(start), size).data()
                                   : const_cast<std::byte*>(call.memory().bytes(untagged(start), size).data());
}

/// A buffer whose size is passed in and out through a pointer, which is the argument after it.
class SizedBuffer {
public:
    SizedBuffer(const SystemCall& call, unsigned index) : call_(&call), size_at_(call.address(index + 1)) {
        size = size_at_ ? call.memory().read<socklen_t>(size_at_) : 0;
        if (static_cast<int>(size) < 0) {
            fail_with(EINVAL);
        }
        data = socket_buffer(call, call.address(index), size, Access::write);
    }

    /// Hands the size back if the call has succeeded, and returns its result.
    [[nodiscard]] std::int64_t finish(std::int64_t result) const {
        if (result >= 0 && size_at_) {
            call_->memory().write(size_at_, size);
        }
        return result;
    }

    void* data = nullptr;
    socklen_t size = 0;

private:
    const SystemCall* call_;
    Address size_at_;
};

template <long HostNumber>
std::int64_t get_name(SystemCall& call) {
    SizedBuffer name(call, 1);
    return name.finish(result_of(syscall(HostNumber, call.descriptor(0), name.data, &name.size)));
}

template <bool HasFlags>
std::int64_t accept_peer(SystemCall& call) {
    const int descriptor = call.descriptor(0);
    int listens = 0;
    socklen_t size = sizeof listens;
    if (may_hold_up(call, descriptor, POLLIN) &&
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens != 0 &&
        !is_ready(descriptor, POLLIN)) {
        return wait_until_ready(call, descriptor, POLLIN);
    }
    SizedBuffer name(call, 1);
    return name.finish(
        result_of(syscall(SYS_accept4, descriptor, name.data, &name.size, HasFlags ? call.integer(3) : 0)));
}

template <long HostNumber>
std::int64_t use_address(SystemCall& call) {
    call.arguments[2] = static_cast<std::uint32_t>(call.number(2));
    return call.number(2) > sizeof(sockaddr_storage) ? -EINVAL
                                                     : forward(call, HostNumber, {arg::descriptor, arg::input(1, 2)});
}

std::int64_t connect_to_peer(SystemCall& call) {
    const int descriptor = call.descriptor(0);
    if (!may_hold_up(call, descriptor, POLLOUT)) {
        return use_address<SYS_connect>(call);
    }
    static_cast<void>(call.memory().bytes(
        call.address(1), std::min<std::size_t>(static_cast<std::uint32_t>(call.number(2)), sizeof(sockaddr_storage))));
    const int flags = fcntl(descriptor, F_GETFL);
    fcntl(descriptor, F_SETFL, flags | O_NONBLOCK);
    const std::int64_t result = use_address<SYS_connect>(call);
    fcntl(descriptor, F_SETFL, flags);
    if (result == -EINPROGRESS || result == -EALREADY) {
        const std::int64_t waited = wait_until_ready(call, descriptor, POLLOUT);
        return waited == -EAGAIN ? -EINPROGRESS : waited;
    }
    if (result == -EAGAIN) {
        return call.try_again_soon(); // A local socket's queue is full.
    }
    return result == -EISCONN && call.thread.progress.is_resumed ? 0 : result;
}

/// Only levels whose options are known are passed on, and of those not the options that hold pointers.
void require_plain_option(const SystemCall& call) {
    constexpr int netfilter_options = 64;
    constexpr int ipv6_netfilter_end = 66;
    const int level = call.integer(1);
    const int option = call.integer(2);
    bool is_plain = level == IPPROTO_UDP || level == IPPROTO_ICMPV6 || level == SOL_NETLINK || level == SOL_RAW;
    if (level == SOL_SOCKET) {
        is_plain = option != SO_ATTACH_FILTER && option != SO_ATTACH_REUSEPORT_CBPF;
    } else if (level == IPPROTO_TCP) {
        is_plain = option != TCP_ZEROCOPY_RECEIVE;
    } else if (level == IPPROTO_IP || level == IPPROTO_IPV6) {
        is_plain = option < netfilter_options || (level == IPPROTO_IPV6 && option >= ipv6_netfilter_end);
    }
    if (!is_plain) {
        fail_with(
            static_cast<int>(-call.unsupported(text("socket option {} of level {}", option, level), ENOPROTOOPT)));
    }
}

std::int64_t set_option(SystemCall& call) {
    require_plain_option(call);
    call.arguments[4] = static_cast<std::uint32_t>(call.number(4));
    return call.integer(4) < 0
               ? -EINVAL
               : forward(call, SYS_setsockopt, {arg::descriptor, arg::number, arg::number, arg::input(1, 4)});
}

std::int64_t get_option(SystemCall& call) {
    require_plain_option(call);
    SizedBuffer value(call, 3);
    return value.finish(
        result_of(getsockopt(call.descriptor(0), call.integer(1), call.integer(2), value.data, &value.size)));
}

bool is_stream(int descriptor) {
    int type = 0;
    socklen_t size = sizeof type;
    return getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

/// Updates the sizes and the flags in `message`.
std::int64_t exchange_message(const SystemCall& call, msghdr& message, Spans spans, int flags, bool sends) {
    const int descriptor = call.descriptor(0);
    const auto attempt = [&](Spans& rest, int more_flags) {
        msghdr part = message;
        part.msg_iov = rest.data();
        part.msg_iovlen = rest.size();
        part.msg_controllen = call.thread.progress.done == 0 ? part.msg_controllen : 0;
        const std::int64_t result = result_of(sends ? sendmsg(descriptor, &part, flags | more_flags)
                                                    : recvmsg(descriptor, &part, flags | more_flags));
        message = result >= 0 && call.thread.progress.done == 0 ? part : message;
        return result;
    };
    if ((flags & (MSG_DONTWAIT | MSG_ERRQUEUE)) != 0 || (!sends && (flags & MSG_OOB) != 0)) {
        return attempt(spans, 0);
    }
    const bool wants_all = sends || ((flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && is_stream(descriptor));
    return transfer(call, descriptor, sends ? POLLOUT : POLLIN, std::move(spans), wants_all, attempt);
}

std::int64_t send_to(SystemCall& call) {
    const auto size = call.address(4) ? static_cast<socklen_t>(call.number(5)) : 0;
    msghdr message{.msg_name = socket_buffer(call, call.address(4), size, Access::read), .msg_namelen = size};
    return exchange_message(call, message, {host_span(call.memory(), call.address(1), call.number(2), Access::read)},
                            call.integer(3), true);
}

std::int64_t receive_from(SystemCall& call) {
    call.arguments[5] = call.address(4) ? call.number(5) : 0;
    SizedBuffer name(call, 4);
    msghdr message{.msg_name = name.data, .msg_namelen = name.size};
    const std::int64_t result =
        exchange_message(call, message, {host_span(call.memory(), call.address(1), call.number(2), Access::write)},
                         call.integer(3), false);
    name.size = message.msg_namelen;
    return name.finish(result);
}

struct GuestMessage {
    Address name;
    socklen_t name_size;
    Address spans;
    std::uint64_t span_count;
    Address control;
    std::uint64_t control_size;
    int flags;
};
static_assert(sizeof(GuestMessage) == sizeof(msghdr));

std::int64_t exchange_guests_message(const SystemCall& call, Address address, int flags, bool sends) {
    const Access access = sends ? Access::read : Access::write;
    auto given = call.memory().read<GuestMessage>(address);
    msghdr message{.msg_name = socket_buffer(call, given.name, given.name_size, access),
                   .msg_namelen = given.name_size,
                   .msg_control = socket_buffer(call, given.control, given.control_size, access),
                   .msg_controllen = given.control_size};
    const std::int64_t result = exchange_message(
        call, message, host_spans(call.memory(), untagged(given.spans), given.span_count, access), flags, sends);
    if (result >= 0 && !sends) {
        given.name_size = message.msg_namelen;
        given.control_size = message.msg_controllen;
        given.flags = message.msg_flags;
        call.memory().write(address, given);
    }
    return result;
}

template <bool Sends>
std::int64_t exchange_one(SystemCall& call) {
    return exchange_guests_message(call, call.address(1), call.integer(2), Sends);
}

/// Waits only for the first, as with MSG_WAITFORONE.
template <bool Sends>
std::int64_t exchange_several(SystemCall& call) {
    int count = 0;
    for (; count < std::min(call.integer(2), UIO_MAXIOV); ++count) {
        const Address entry = call.address(1) + static_cast<std::uint64_t>(count) * sizeof(mmsghdr);
        const std::int64_t result = exchange_guests_message(
            call, entry, (call.integer(3) & ~MSG_WAITFORONE) | (count != 0 ? MSG_DONTWAIT : 0), Sends);
        if (result < 0) {
            return count != 0 ? count : result;
        }
        call.thread.progress.done = 0;
        call.memory().write(entry + sizeof(msghdr), static_cast<unsigned>(result));
    }
    return count;
}

constexpr auto socket_rows = std::to_array<SystemCallRow>({
    forwarded("socket", SYS_socket),
    forwarded("socketpair", SYS_socketpair, {arg::number, arg::number, arg::number, arg::output(2 * sizeof(int))}),
    forwarded("listen", SYS_listen, {arg::descriptor}),
    forwarded("shutdown", SYS_shutdown, {arg::descriptor}),
    {"bind", use_address<SYS_bind>},
    {"connect", connect_to_peer},
    {"accept", accept_peer<false>},
    {"accept4", accept_peer<true>},
    {"getsockname", get_name<SYS_getsockname>},
    {"getpeername", get_name<SYS_getpeername>},
    {"setsockopt", set_option},
    {"getsockopt", get_option},
    {"sendto", send_to},
    {"recvfrom", receive_from},
    {"sendmsg", exchange_one<true>},
    {"recvmsg", exchange_one<false>},
    {"sendmmsg", exchange_several<true>},
    {"recvmmsg", exchange_several<false>},
});

} // namespace

std::span<const SystemCallRow> socket_calls() {
    return socket_rows;
}

} // namespace abide::linux_os
