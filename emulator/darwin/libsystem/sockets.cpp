// Sockets, which are the host's. Their addresses, options, flags and control messages are translated.

#include "emulator/darwin/libsystem/sockets.hpp"

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/files.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/os/transfer.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/sendfile.h>
#include <sys/un.h>

namespace abide::darwin {
namespace {

constexpr int socket_level = 0xffff;
constexpr int no_sigpipe = -1;
constexpr std::array socket_constants{
    ABIDE_CONSTANT(SOCK_STREAM, 1),    ABIDE_CONSTANT(SOCK_DGRAM, 2), ABIDE_CONSTANT(SOCK_RAW, 3),
    ABIDE_CONSTANT(SOCK_SEQPACKET, 5), ABIDE_CONSTANT(SHUT_RD, 0),    ABIDE_CONSTANT(SHUT_WR, 1),
    ABIDE_CONSTANT(SHUT_RDWR, 2),      ABIDE_CONSTANT(SCM_RIGHTS, 1), ABIDE_CONSTANT(SOL_SOCKET, socket_level),
    Constant{"SOMAXCONN", 128}};
constexpr std::array message_flags{
    ABIDE_CONSTANT(MSG_OOB, 1),        ABIDE_CONSTANT(MSG_PEEK, 2),        ABIDE_CONSTANT(MSG_DONTROUTE, 4),
    ABIDE_CONSTANT(MSG_EOR, 8),        ABIDE_CONSTANT(MSG_TRUNC, 0x10),    ABIDE_CONSTANT(MSG_CTRUNC, 0x20),
    ABIDE_CONSTANT(MSG_WAITALL, 0x40), ABIDE_CONSTANT(MSG_DONTWAIT, 0x80), ABIDE_CONSTANT(MSG_NOSIGNAL, 0x8'0000)};
constexpr std::array socket_options{ABIDE_CONSTANT(SO_DEBUG, 1),
                                    ABIDE_CONSTANT(SO_ACCEPTCONN, 2),
                                    ABIDE_CONSTANT(SO_REUSEADDR, 4),
                                    ABIDE_CONSTANT(SO_KEEPALIVE, 8),
                                    ABIDE_CONSTANT(SO_DONTROUTE, 0x10),
                                    ABIDE_CONSTANT(SO_BROADCAST, 0x20),
                                    ABIDE_CONSTANT(SO_LINGER, 0x80),
                                    ABIDE_CONSTANT(SO_OOBINLINE, 0x100),
                                    ABIDE_CONSTANT(SO_REUSEPORT, 0x200),
                                    ABIDE_CONSTANT(SO_SNDBUF, 0x1001),
                                    ABIDE_CONSTANT(SO_RCVBUF, 0x1002),
                                    ABIDE_CONSTANT(SO_RCVLOWAT, 0x1004),
                                    ABIDE_CONSTANT(SO_SNDTIMEO, 0x1005),
                                    ABIDE_CONSTANT(SO_RCVTIMEO, 0x1006),
                                    ABIDE_CONSTANT(SO_ERROR, 0x1007),
                                    ABIDE_CONSTANT(SO_TYPE, 0x1008),
                                    Constant{"SO_NOSIGPIPE", 0x1022, no_sigpipe},
                                    Constant{"SO_LINGER_SEC", 0x1080, SO_LINGER}};
constexpr std::array protocols{ABIDE_CONSTANT(IPPROTO_IP, 0), ABIDE_CONSTANT(IPPROTO_ICMP, 1),
                               ABIDE_CONSTANT(IPPROTO_TCP, 6), ABIDE_CONSTANT(IPPROTO_UDP, 17),
                               ABIDE_CONSTANT(IPPROTO_IPV6, 41)};
constexpr std::array tcp_options{ABIDE_CONSTANT(TCP_NODELAY, 1), ABIDE_CONSTANT(TCP_MAXSEG, 2),
                                 Constant{"TCP_KEEPALIVE", 0x10, TCP_KEEPIDLE}, ABIDE_CONSTANT(TCP_KEEPINTVL, 0x101),
                                 ABIDE_CONSTANT(TCP_KEEPCNT, 0x102)};
constexpr std::array ip_options{ABIDE_CONSTANT(IP_TOS, 3),
                                ABIDE_CONSTANT(IP_TTL, 4),
                                ABIDE_CONSTANT(IP_MULTICAST_IF, 9),
                                ABIDE_CONSTANT(IP_MULTICAST_TTL, 10),
                                ABIDE_CONSTANT(IP_MULTICAST_LOOP, 11),
                                ABIDE_CONSTANT(IP_ADD_MEMBERSHIP, 12),
                                ABIDE_CONSTANT(IP_DROP_MEMBERSHIP, 13)};
constexpr std::array ipv6_options{ABIDE_CONSTANT(IPV6_UNICAST_HOPS, 4),    ABIDE_CONSTANT(IPV6_MULTICAST_IF, 9),
                                  ABIDE_CONSTANT(IPV6_MULTICAST_HOPS, 10), ABIDE_CONSTANT(IPV6_MULTICAST_LOOP, 11),
                                  ABIDE_CONSTANT(IPV6_JOIN_GROUP, 12),     ABIDE_CONSTANT(IPV6_LEAVE_GROUP, 13),
                                  ABIDE_CONSTANT(IPV6_V6ONLY, 27),         ABIDE_CONSTANT(IPV6_TCLASS, 36)};

int host_family(int darwin) {
    const auto family = to_host(address_families, darwin);
    if (!family) {
        fail_with(EAFNOSUPPORT);
    }
    return *family;
}

/// Darwin has no flags in a socket's type.
int plain_type(int type) {
    if (type < 0 || type > SOCK_SEQPACKET) {
        fail_with(EPROTOTYPE);
    }
    return type;
}

void give_address(AddressSpace& memory, const SocketAddress& address, Address place, Address size) {
    if (place && size) {
        memory.write(size, address.write(memory, place, memory.read<socklen_t>(size)));
    }
}

template <auto Ask>
int tell_address(AddressSpace& memory, Fd socket, Address place, Address size) {
    SocketAddress address;
    succeeded(Ask(socket, address.data(), &address.size));
    give_address(memory, address, place, size);
    return 0;
}

/// As in BSD, the new socket does not block if the listening one does not.
KernelResult accept_connection(Process& process, Fd socket, Address place, Address size) {
    SocketAddress peer;
    const int flags = (succeeded(fcntl(socket, F_GETFL)) & O_NONBLOCK) != 0 ? SOCK_NONBLOCK : 0;
    const std::int64_t result = accept_peer(process, socket, peer.data(), &peer.size, flags);
    if (result >= 0) {
        give_address(process.memory(), peer, place, size);
    }
    return result;
}

/// The host's level and name.
std::pair<int, int> host_option(Process& process, int level, int name) {
    const std::map<int, Constants> tables{{socket_level, socket_options},
                                          {IPPROTO_TCP, tcp_options},
                                          {IPPROTO_IP, ip_options},
                                          {IPPROTO_IPV6, ipv6_options}};
    const auto option = tables.contains(level) ? to_host(tables.at(level), name) : std::nullopt;
    if (!option) {
        process.note_unsupported(text("socket option {} of level {}", name, level));
        fail_with(ENOPROTOOPT);
    }
    return {level == socket_level ? SOL_SOCKET : level, *option};
}

int set_socket_option(Process& process, QuietSockets& quiet, Fd socket, int darwin_level, int darwin_name,
                      Address value, socklen_t size) {
    const auto [level, name] = host_option(process, darwin_level, darwin_name);
    if (name == no_sigpipe) {
        quiet.descriptors.erase(socket);
        if (process.memory().read<int>(value) != 0) {
            quiet.descriptors.insert(socket);
        }
        return 0;
    }
    if (level == SOL_SOCKET && (name == SO_SNDTIMEO || name == SO_RCVTIMEO)) {
        const timeval time = process.memory().read<TimeValue>(value).on_host();
        return setsockopt(socket, level, name, &time, sizeof time);
    }
    return setsockopt(socket, level, name, input(process.memory(), value, size), size);
}

int get_socket_option(Process& process, QuietSockets& quiet, Fd socket, int darwin_level, int darwin_name,
                      Address value, socklen_t* size) {
    AddressSpace& memory = process.memory();
    const auto [level, name] = host_option(process, darwin_level, darwin_name);
    if (name == no_sigpipe) {
        memory.write(value, int{quiet.descriptors.contains(socket)});
        return 0;
    }
    succeeded(getsockopt(socket, level, name, output(memory, value, *size), size));
    if (level == SOL_SOCKET && name == SO_ERROR && *size == sizeof(int)) {
        memory.write(value, darwin_errno(memory.read<int>(value)));
    }
    return 0;
}

int flags_for_sending(Process& process, int socket, int flags) {
    return flags_to_host(message_flags, flags) |
           (process.state<QuietSockets>().descriptors.contains(socket) ? MSG_NOSIGNAL : 0);
}

KernelResult send_bytes(Process& process, Fd socket, Address buffer, std::size_t size, int flags, Address place,
                        socklen_t place_size) {
    SocketAddress peer = SocketAddress::read(process.memory(), place, place_size);
    msghdr message{.msg_name = place ? peer.data() : nullptr, .msg_namelen = peer.size};
    return exchange_message(process, socket, message, {host_span(process.memory(), buffer, size, Access::read)},
                            flags_for_sending(process, socket, flags), true);
}

KernelResult receive_bytes(Process& process, Fd socket, Address buffer, std::size_t size, int flags, Address place,
                           Address place_size) {
    SocketAddress peer;
    msghdr message{.msg_name = peer.data(), .msg_namelen = peer.size};
    const std::int64_t result =
        exchange_message(process, socket, message, {host_span(process.memory(), buffer, size, Access::write)},
                         flags_to_host(message_flags, flags), false);
    if (result >= 0) {
        peer.size = message.msg_namelen;
        give_address(process.memory(), peer, place, place_size);
    }
    return result;
}

struct Message {
    Address name;
    socklen_t name_size;
    Address spans;
    unsigned span_count;
    Address control;
    socklen_t control_size;
    int flags;
};

/// The only control message that is translated is SCM_RIGHTS, which passes descriptors.
struct ControlHeader {
    socklen_t size;
    int level;
    int type;
};

KernelResult send_message(Process& process, Fd socket, Address place, int flags) {
    AddressSpace& memory = process.memory();
    const auto given = memory.read<Message>(place);
    SocketAddress peer = SocketAddress::read(memory, given.name, given.name_size);
    std::string control;
    for (std::uint64_t offset = 0; offset + sizeof(ControlHeader) <= given.control_size;) {
        const auto header = memory.read<ControlHeader>(given.control + offset);
        if (header.level != socket_level || header.type != SCM_RIGHTS || header.size < sizeof header) {
            return -EINVAL;
        }
        const auto descriptors = memory.bytes(given.control + offset + sizeof header, header.size - sizeof header);
        const cmsghdr host{CMSG_LEN(descriptors.size()), SOL_SOCKET, SCM_RIGHTS};
        control.append(reinterpret_cast<const char*>(&host), sizeof host).append(as_characters(descriptors));
        control.resize(CMSG_ALIGN(control.size()));
        offset += Address{header.size}.rounded_up(sizeof(int)).value;
    }
    msghdr message{.msg_name = given.name ? peer.data() : nullptr,
                   .msg_namelen = peer.size,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
    return exchange_message(process, socket, message, host_spans(memory, given.spans, given.span_count, Access::read),
                            flags_for_sending(process, socket, flags), true);
}

KernelResult receive_message(Process& process, Fd socket, Message* given, int flags) {
    constexpr socklen_t most_control = 4096;
    AddressSpace& memory = process.memory();
    SocketAddress peer;
    const socklen_t room = std::min(given->control_size, most_control);
    std::string control(room >= sizeof(ControlHeader) ? CMSG_LEN(room - sizeof(ControlHeader)) : 0, '\0');
    msghdr message{.msg_name = peer.data(),
                   .msg_namelen = peer.size,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
    const std::int64_t result =
        exchange_message(process, socket, message, host_spans(memory, given->spans, given->span_count, Access::write),
                         flags_to_host(message_flags, flags), false);
    if (result < 0) {
        return result;
    }
    peer.size = message.msg_namelen;
    given->name_size = given->name ? peer.write(memory, given->name, given->name_size) : 0;
    given->flags = flags_to_darwin(message_flags, message.msg_flags);
    given->control_size = 0;
    if (const cmsghdr* host = CMSG_FIRSTHDR(&message);
        host != nullptr && host->cmsg_level == SOL_SOCKET && host->cmsg_type == SCM_RIGHTS) {
        const auto descriptors = std::as_bytes(std::span(control)).subspan(sizeof *host, host->cmsg_len - sizeof *host);
        given->control_size = static_cast<socklen_t>(sizeof(ControlHeader) + descriptors.size());
        memory.write(given->control, ControlHeader{given->control_size, socket_level, SCM_RIGHTS});
        memory.write_bytes(given->control + sizeof(ControlHeader), descriptors);
    }
    return result;
}

/// `*size` is how much to send, or 0 for all. It becomes how much was sent, even if the call fails.
KernelResult send_file(Process& process, Fd file, Fd socket, off_t offset, std::uint64_t* size, Address headers) {
    int type = 0;
    socklen_t type_size = sizeof type;
    succeeded(getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &type_size));
    if (headers) {
        process.note_unsupported("sendfile with headers or trailers");
        return -ENOTSUP;
    }
    std::uint64_t& done = process.thread().progress.done;
    const bool waits = may_hold_up(process, socket, POLLOUT);
    std::int64_t result = 1;
    while (result > 0 && (*size == 0 || done < *size)) {
        off_t position = offset + static_cast<off_t>(done);
        const std::uint64_t piece = std::min(waits ? PIPE_BUF : gibibyte, *size != 0 ? *size - done : gibibyte);
        result = waits && !is_ready(socket, POLLOUT) ? wait_until_ready(process, socket, POLLOUT)
                                                     : result_of(sendfile(socket, file, &position, piece));
        done += static_cast<std::uint64_t>(std::max<std::int64_t>(result, 0));
    }
    if (result != still_waiting && (result != -EINTR || done != 0)) {
        *size = done;
    }
    return result == -EINTR && done != 0 ? interrupted_for_good : std::min<std::int64_t>(result, 0);
}

int tell_peer(Fd socket, uid_t* user, gid_t* group) {
    ucred peer{};
    socklen_t size = sizeof peer;
    succeeded(getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size));
    *user = peer.uid;
    *group = peer.gid;
    return 0;
}

} // namespace

SocketAddress SocketAddress::read(const AddressSpace& memory, Address place, socklen_t size) {
    SocketAddress address{.size = place ? size : 0};
    if (address.size > sizeof storage || (place && size < 2)) {
        fail_with(EINVAL);
    }
    std::memcpy(&address.storage, input(memory, place, address.size), address.size);
    address.storage.ss_family = static_cast<sa_family_t>(host_family(address.storage.ss_family >> 8));
    if (address.storage.ss_family == AF_UNIX && place) {
        // On the host a path that begins with a NUL is a name outside the file system.
        if (address.data()->sa_data[0] == '\0') {
            fail_with(ENOENT);
        }
        address.size = std::min<socklen_t>(size, sizeof(sockaddr_un));
    }
    return address;
}

std::string SocketAddress::in_darwins_form() const {
    std::string bytes(reinterpret_cast<const char*>(&storage), std::min<std::size_t>(size, sizeof storage));
    if (storage.ss_family == AF_UNIX) {
        bytes.resize(std::max(bytes.size(), sizeof(sockaddr)));
    }
    if (bytes.size() >= 2) {
        bytes[0] = static_cast<char>(bytes.size());
        bytes[1] = static_cast<char>(to_darwin(address_families, storage.ss_family).value_or(0));
    }
    return bytes;
}

socklen_t SocketAddress::write(AddressSpace& memory, Address place, socklen_t room) const {
    const std::string bytes = in_darwins_form();
    memory.write_bytes(place, std::as_bytes(std::span(bytes)).first(std::min<std::size_t>(room, bytes.size())));
    return static_cast<socklen_t>(bytes.size());
}

Parts socket_parts() {
    return unconfined({
        {"sys/socket.h",
         R"(#include <sys/uio.h>
typedef uint32_t socklen_t;
typedef uint8_t sa_family_t;
struct sockaddr { uint8_t sa_len; sa_family_t sa_family; char sa_data[14]; };
struct sockaddr_storage { uint8_t ss_len; sa_family_t ss_family; int64_t ss_opaque[15]; };
struct linger { int l_onoff, l_linger; };
struct msghdr {
    void *msg_name;
    socklen_t msg_namelen;
    struct iovec *msg_iov;
    int msg_iovlen;
    void *msg_control;
    socklen_t msg_controllen;
    int msg_flags;
};
struct cmsghdr { socklen_t cmsg_len; int cmsg_level, cmsg_type; };
#define CMSG_LEN(size) (sizeof(struct cmsghdr) + (size))
#define CMSG_SPACE(size) CMSG_LEN(((size) + 3) / 4 * 4)
#define CMSG_DATA(header) ((unsigned char *)((struct cmsghdr *)(header) + 1))
#define CMSG_FIRSTHDR(message) ((struct cmsghdr *)((message)->msg_controllen >= CMSG_LEN(0) ? (message)->msg_control : 0))
#define CMSG_NXTHDR(message, header) ((struct cmsghdr *)( \
    (char *)(header) + CMSG_SPACE((header)->cmsg_len) > (char *)(message)->msg_control + (message)->msg_controllen \
        ? 0 : (char *)(header) + ((header)->cmsg_len + 3) / 4 * 4))
)",
         {address_families, socket_constants, message_flags, socket_options},
         {
             function("int socket(int, int, int)",
                      [](int family, int type, int protocol) {
                          return socket(host_family(family), plain_type(type), protocol);
                      }),
             function("int socketpair(int, int, int, int *)",
                      [](int family, int type, int protocol, std::array<int, 2>* ends) {
                          return socketpair(host_family(family), plain_type(type), protocol, ends->data());
                      }),
             function("int bind(int, const struct sockaddr *, socklen_t)",
                      [](AddressSpace& memory, Fd socket, Address place, socklen_t size) {
                          SocketAddress own = SocketAddress::read(memory, place, size);
                          return bind(socket, own.data(), own.size);
                      }),
             function("int connect(int, const struct sockaddr *, socklen_t)",
                      [](Process& process, Fd socket, Address place, socklen_t size) -> KernelResult {
                          SocketAddress peer = SocketAddress::read(process.memory(), place, size);
                          return connect_to_peer(process, socket, peer.data(), peer.size);
                      }),
             function("int listen(int, int)", [](Fd socket, int backlog) { return listen(socket, backlog); }),
             function("int accept(int, struct sockaddr *, socklen_t *)", accept_connection),
             function("int shutdown(int, int)", [](Fd socket, int how) { return shutdown(socket, how); }),
             function("int getsockname(int, struct sockaddr *, socklen_t *)", tell_address<getsockname>),
             function("int getpeername(int, struct sockaddr *, socklen_t *)", tell_address<getpeername>),
             function("int setsockopt(int, int, int, const void *, socklen_t)", set_socket_option),
             function("int getsockopt(int, int, int, void *, socklen_t *)", get_socket_option),
             function("ssize_t sendto(int, const void *, size_t, int, const struct sockaddr *, socklen_t)", send_bytes),
             function("ssize_t send(int, const void *, size_t, int)",
                      [](Process& process, Fd socket, Address buffer, std::size_t size, int flags) {
                          return send_bytes(process, socket, buffer, size, flags, {}, 0);
                      }),
             function("ssize_t recvfrom(int, void *, size_t, int, struct sockaddr *, socklen_t *)", receive_bytes),
             function("ssize_t recv(int, void *, size_t, int)",
                      [](Process& process, Fd socket, Address buffer, std::size_t size, int flags) {
                          return receive_bytes(process, socket, buffer, size, flags, {}, {});
                      }),
             function("ssize_t sendmsg(int, const struct msghdr *, int)", send_message),
             function("ssize_t recvmsg(int, struct msghdr *, int)", receive_message),
             function("int sendfile(int, int, off_t, off_t *, void *, int)", send_file),
         }},
        {"unistd.h", "", {}, {function("int getpeereid(int, uid_t *, gid_t *)", tell_peer)}},
        {"sys/un.h", "struct sockaddr_un { uint8_t sun_len, sun_family; char sun_path[104]; };\n"},
        {"netinet/tcp.h", "", {tcp_options}},
        {"netinet/in.h",
         R"(#include <sys/socket.h>
typedef uint32_t in_addr_t;
typedef uint16_t in_port_t;
struct in_addr { in_addr_t s_addr; };
struct in6_addr { uint8_t s6_addr[16] __attribute__((aligned(4))); };
struct sockaddr_in { uint8_t sin_len, sin_family; in_port_t sin_port; struct in_addr sin_addr; char sin_zero[8]; };
struct sockaddr_in6 {
    uint8_t sin6_len, sin6_family;
    in_port_t sin6_port;
    uint32_t sin6_flowinfo;
    struct in6_addr sin6_addr;
    uint32_t sin6_scope_id;
};
#define INADDR_ANY 0U
#define INADDR_LOOPBACK 0x7f000001U
#define INADDR_NONE 0xffffffffU
#define INET_ADDRSTRLEN 16
#define INET6_ADDRSTRLEN 46
#define htons(x) __builtin_bswap16(x)
#define ntohs(x) __builtin_bswap16(x)
#define htonl(x) __builtin_bswap32(x)
#define ntohl(x) __builtin_bswap32(x)
)",
         {protocols, ip_options, ipv6_options}},
    });
}

} // namespace abide::darwin
