// The names and the text of network addresses. Names come from /etc/hosts and /etc/services alone: the host's resolver
// loads libraries, which a static program cannot do.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/darwin/libsystem/sockets.hpp"

#include <arpa/inet.h>
#include <net/if.h>
#include <unistd.h>

#include <charconv>
#include <fstream>
#include <sstream>

namespace abide::darwin {
namespace {

constexpr int for_listening = 1;
constexpr int wants_canonical_name = 2;
constexpr int host_is_numeric = 4;
constexpr int name_is_required = 4;
constexpr int unknown_family = 5;
constexpr int unknown_name = 8;
constexpr std::array name_constants{Constant{"AI_PASSIVE", for_listening},
                                    Constant{"AI_CANONNAME", wants_canonical_name},
                                    Constant{"AI_NUMERICHOST", host_is_numeric},
                                    Constant{"AI_ADDRCONFIG", 0x400},
                                    Constant{"AI_NUMERICSERV", 0x1000},
                                    Constant{"NI_NUMERICHOST", 2},
                                    Constant{"NI_NAMEREQD", name_is_required},
                                    Constant{"NI_NUMERICSERV", 8},
                                    Constant{"NI_MAXHOST", 1025},
                                    Constant{"NI_MAXSERV", 32},
                                    Constant{"EAI_FAMILY", unknown_family},
                                    Constant{"EAI_NONAME", unknown_name}};

/// struct addrinfo.
struct AddressEntry {
    int flags;
    int family;
    int type;
    int protocol;
    std::uint64_t size; ///< A socklen_t and its padding.
    Address canonical_name;
    Address address;
    Address next;
};

/// From each line of the file that has the name among its words, the word in that column.
std::vector<std::string> look_up(const char* file, const std::string& name, std::size_t column) {
    std::vector<std::string> found;
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) {
        std::istringstream fields(line.substr(0, line.find('#')));
        const std::vector<std::string> words{std::istream_iterator<std::string>(fields), {}};
        if (words.size() > 1 && std::ranges::count(words, name) != 0) {
            found.push_back(words.at(column));
        }
    }
    return found;
}

std::optional<SocketAddress> parse_address(const std::string& digits, std::uint16_t port) {
    sockaddr_in old{AF_INET, htons(port)};
    sockaddr_in6 modern{AF_INET6, htons(port)};
    SocketAddress address;
    if (inet_pton(AF_INET, digits.c_str(), &old.sin_addr) == 1) {
        std::memcpy(&address.storage, &old, address.size = sizeof old);
    } else if (inet_pton(AF_INET6, digits.c_str(), &modern.sin6_addr) == 1) {
        std::memcpy(&address.storage, &modern, address.size = sizeof modern);
    } else {
        return std::nullopt;
    }
    return address;
}

std::optional<std::uint16_t> port_of(const std::string& service) {
    std::vector<std::string> texts = look_up("/etc/services", service, 1);
    texts.push_back(service);
    std::uint16_t port = 0;
    const std::string& first = texts.front();
    return std::from_chars(first.data(), first.data() + first.size(), port).ec == std::errc{} ? std::optional(port)
                                                                                              : std::nullopt;
}

std::vector<std::string> addresses_of(const std::string& name, int flags) {
    if (name.empty()) {
        return (flags & for_listening) != 0 ? std::vector<std::string>{"::", "0.0.0.0"}
                                            : std::vector<std::string>{"::1", "127.0.0.1"};
    }
    return parse_address(name, 0) || (flags & host_is_numeric) != 0 ? std::vector{name}
                                                                    : look_up("/etc/hosts", name, 0);
}

int find_addresses(Process& process, Address host, Address service, Address hints_place, Address list) {
    AddressSpace& memory = process.memory();
    const auto hints = hints_place ? memory.read<AddressEntry>(hints_place) : AddressEntry{};
    const std::string name = host ? memory.c_string(host) : "";
    const auto port = service ? port_of(memory.c_string(service)) : std::uint16_t{0};
    const auto family = to_host(address_families, hints.family);
    if (!port || !family || (!host && !service)) {
        return family ? unknown_name : unknown_family;
    }
    int result = unknown_name;
    for (const std::string& digits : addresses_of(name, hints.flags)) {
        const auto address = parse_address(digits, *port);
        for (const auto& [type, protocol] :
             {std::pair<int, int>{SOCK_DGRAM, IPPROTO_UDP}, {SOCK_STREAM, IPPROTO_TCP}}) {
            if (!address || (*family != AF_UNSPEC && *family != address->storage.ss_family) ||
                (hints.type != 0 && hints.type != type)) {
                continue;
            }
            const std::string bytes = address->in_darwins_form();
            const Address entry = process.heap.allocate(sizeof(AddressEntry) + bytes.size());
            const Address canonical = (hints.flags & wants_canonical_name) != 0 ? process.constant(name) : Address{};
            memory.write(entry, AddressEntry{0, bytes[1], type, protocol, bytes.size(), canonical,
                                             entry + sizeof(AddressEntry)});
            memory.write_bytes(entry + sizeof(AddressEntry), std::as_bytes(std::span(bytes)));
            memory.write(std::exchange(list, entry + offsetof(AddressEntry, next)), entry);
            result = 0;
        }
    }
    errno = 0;
    return result;
}

void release_addresses(Process& process, Address entry) {
    while (process.heap.size_of(entry) != 0) {
        process.heap.release(std::exchange(entry, process.memory().read<AddressEntry>(entry).next));
    }
}

/// Always gives numbers.
int name_address(AddressSpace& memory, Address place, socklen_t size, Address host, socklen_t host_size,
                 Address service, socklen_t service_size, int flags) {
    SocketAddress address = SocketAddress::read(memory, place, size);
    const auto* old = reinterpret_cast<const sockaddr_in*>(address.data());
    const void* bytes = &reinterpret_cast<const sockaddr_in6*>(address.data())->sin6_addr;
    std::array<char, INET6_ADDRSTRLEN> digits{};
    if (inet_ntop(old->sin_family, old->sin_family == AF_INET ? &old->sin_addr : bytes, digits.data(), digits.size()) ==
        nullptr) {
        return unknown_family;
    }
    put_string(memory, host, digits.data(), host ? host_size : 0);
    put_string(memory, service, std::to_string(ntohs(old->sin_port)), service ? service_size : 0);
    return (flags & name_is_required) != 0 ? unknown_name : 0;
}

std::size_t size_of_address(int darwin_family) {
    return host_value(address_families, darwin_family) == AF_INET ? sizeof(in_addr) : sizeof(in6_addr);
}

} // namespace

Parts host_name_parts() {
    return {
        {"arpa/inet.h",
         "#include <netinet/in.h>\n",
         {},
         {
             function("int inet_pton(int, const char *, void *)",
                      [](AddressSpace& memory, int family, const char* digits, Address place) {
                          return inet_pton(host_value(address_families, family), digits,
                                           output(memory, place, size_of_address(family)));
                      }),
             function("const char *inet_ntop(int, const void *, char *, socklen_t)",
                      [](AddressSpace& memory, int family, Address place, Address buffer, socklen_t size) {
                          return inet_ntop(host_value(address_families, family),
                                           input(memory, place, size_of_address(family)), output(memory, buffer, size),
                                           size);
                      }),
             function("in_addr_t inet_addr(const char *)", inet_addr),
             function("int inet_aton(const char *, struct in_addr *)", inet_aton),
             function("char *inet_ntoa(struct in_addr)",
                      [](Process& process, in_addr_t address) { return process.constant(inet_ntoa({address})); }),
         }},
        {"netdb.h",
         R"(#include <netinet/in.h>
struct addrinfo {
    int ai_flags, ai_family, ai_socktype, ai_protocol;
    socklen_t ai_addrlen;
    char *ai_canonname;
    struct sockaddr *ai_addr;
    struct addrinfo *ai_next;
};
)",
         {name_constants},
         {
             function("int getaddrinfo(const char *, const char *, const struct addrinfo *, struct addrinfo **)",
                      find_addresses)
                 .unconfined(),
             function("void freeaddrinfo(struct addrinfo *)", release_addresses),
             function("int getnameinfo(const struct sockaddr *, socklen_t, char *, socklen_t, char *, socklen_t, int)",
                      name_address),
             function("const char *gai_strerror(int)",
                      [](Process& process, int error) {
                          return process.constant(error == unknown_family
                                                      ? "ai_family not supported"
                                                      : "nodename nor servname provided, or not known");
                      }),
         }},
        {"net/if.h",
         "",
         {},
         {function("unsigned if_nametoindex(const char *)", if_nametoindex).failing_with(0).unconfined()}},
        {"unistd.h",
         "",
         {},
         {function("int gethostname(char *, size_t)",
                   [](AddressSpace& memory, Address buffer, std::size_t size) {
                       return gethostname(output(memory, buffer, size), size);
                   })
              .unconfined()}},
    };
}

} // namespace abide::darwin
