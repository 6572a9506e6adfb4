// Sockets. Their constants, addresses and control messages are the same on AArch64 and x86-64.
#include "emulator/linux/system_call.hpp"
#include "emulator/os/transfer.hpp"

#include <linux/filter.h>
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
std::int64_t accept_connection(SystemCall& call) {
    SizedBuffer name(call, 1);
    return name.finish(
        accept_peer(call.process, call.descriptor(0), name.data, &name.size, HasFlags ? call.integer(3) : 0));
}

template <bool Connects>
std::int64_t use_address(SystemCall& call) {
    const auto size = static_cast<socklen_t>(call.number(2));
    if (size > sizeof(sockaddr_storage)) {
        return -EINVAL;
    }
    const void* name = call.memory().bytes(call.address(1), size).data();
    return Connects ? connect_to_peer(call.process, call.descriptor(0), name, size)
                    : result_of(syscall(SYS_bind, call.descriptor(0), name, size));
}

/// Only levels whose options are known are passed on, and of those not the options that hold pointers.
void require_plain_option(const SystemCall& call) {
    constexpr int netfilter_options = 64;
    constexpr int ipv6_netfilter_end = 66;
    const int level = call.integer(1);
    const int option = call.integer(2);
    bool is_plain = level == IPPROTO_UDP || level == IPPROTO_ICMPV6 || level == SOL_NETLINK || level == SOL_RAW ||
                    level == IPPROTO_UDPLITE || level == SOL_ALG || level == SOL_TLS;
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

std::int64_t attach_filter(const SystemCall& call) {
    if (call.integer(4) != sizeof(sock_fprog)) {
        return -EINVAL;
    }
    auto program = call.memory().read<sock_fprog>(call.address(3));
    program.filter = static_cast<sock_filter*>(
        socket_buffer(call, std::bit_cast<Address>(program.filter), program.len * sizeof(sock_filter), Access::read));
    return result_of(setsockopt(call.descriptor(0), SOL_SOCKET, call.integer(2), &program, sizeof program));
}

std::int64_t set_option(SystemCall& call) {
    if (call.integer(1) == SOL_SOCKET &&
        (call.integer(2) == SO_ATTACH_FILTER || call.integer(2) == SO_ATTACH_REUSEPORT_CBPF)) {
        return attach_filter(call);
    }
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

std::int64_t send_to(SystemCall& call) {
    const auto size = call.address(4) ? static_cast<socklen_t>(call.number(5)) : 0;
    msghdr message{.msg_name = socket_buffer(call, call.address(4), size, Access::read), .msg_namelen = size};
    return exchange_message(call.process, call.descriptor(0), message,
                            {host_span(call.memory(), call.address(1), call.number(2), Access::read)}, call.integer(3),
                            true);
}

std::int64_t receive_from(SystemCall& call) {
    call.arguments[5] = call.address(4) ? call.number(5) : 0;
    SizedBuffer name(call, 4);
    msghdr message{.msg_name = name.data, .msg_namelen = name.size};
    const std::int64_t result = exchange_message(
        call.process, call.descriptor(0), message,
        {host_span(call.memory(), call.address(1), call.number(2), Access::write)}, call.integer(3), false);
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
    const std::int64_t result =
        exchange_message(call.process, call.descriptor(0), message,
                         host_spans(call.memory(), untagged(given.spans), given.span_count, access), flags, sends);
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

} // namespace

SystemCallRows socket_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {198, "socket", {integer, integer, integer}, SYS_socket},
        {199, "socketpair", {integer, integer, integer, output(2 * sizeof(int))}, SYS_socketpair},
        {201, "listen", {descriptor, integer}, SYS_listen},
        {210, "shutdown", {descriptor, integer}, SYS_shutdown},
        {200, "bind", {descriptor, pointer, integer}, use_address<false>},
        {203, "connect", {descriptor, pointer, integer}, use_address<true>},
        {202, "accept", {descriptor, pointer, pointer}, accept_connection<false>},
        {242, "accept4", {descriptor, pointer, pointer, integer}, accept_connection<true>},
        {204, "getsockname", {descriptor, pointer, pointer}, get_name<SYS_getsockname>},
        {205, "getpeername", {descriptor, pointer, pointer}, get_name<SYS_getpeername>},
        {208, "setsockopt", {descriptor, integer, integer, pointer, integer}, set_option},
        {209, "getsockopt", {descriptor, integer, integer, pointer, pointer}, get_option},
        {206, "sendto", {descriptor, input(1, 2), number, integer, pointer, maybe(integer)}, send_to},
        {207, "recvfrom", {descriptor, pointer, number, integer, pointer, maybe(pointer)}, receive_from},
        {211, "sendmsg", {descriptor, pointer, integer}, exchange_one<true>},
        {212, "recvmsg", {descriptor, pointer, integer}, exchange_one<false>},
        {269, "sendmmsg", {descriptor, pointer, integer, integer}, exchange_several<true>},
        {243, "recvmmsg", {descriptor, pointer, integer, integer, time_in}, exchange_several<false>},
    });
    return rows;
}

} // namespace abide::linux_os
