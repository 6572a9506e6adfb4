#include "emulator/debugger/connection.hpp"

#include "emulator/host_signals.hpp"
#include "emulator/memory/address_space.hpp"
#include "support/error.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <sys/wait.h>

namespace abide::debugger {
namespace {

constexpr char escape = '}';
constexpr char escaped_bits = 0x20;

std::string checksum_of(std::string_view payload) {
    return text("{:02x}", std::accumulate(payload.begin(), payload.end(), 0U) % 256);
}

bool run_is_ending() {
    return HostSignals::timed_out() || HostSignals::received() != 0;
}

[[noreturn]] void fail_to_listen(const std::string& place, int cause) {
    throw Error("-g " + place, "cannot listen there: " + describe_errno(cause),
                "name a free port, such as 1234, or a new path for a socket");
}

template <typename SocketAddress>
Descriptor listen_at(SocketAddress& address, int family, const std::string& place) {
    Descriptor listener(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int yes = 1;
    setsockopt(listener.number(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    fchmod(listener.number(), 0600); // The file gets this mode.
    socklen_t size = sizeof address;
    auto* general = reinterpret_cast<sockaddr*>(&address);
    if (bind(listener.number(), general, size) != 0 || listen(listener.number(), 1) != 0 ||
        getsockname(listener.number(), general, &size) != 0) {
        fail_to_listen(place, errno);
    }
    return listener;
}

} // namespace

std::optional<PacketReader::Item> PacketReader::next() {
    waiting_.erase(0, waiting_.find_first_of("$\x03"));
    if (waiting_.starts_with('\x03')) {
        waiting_.erase(0, 1);
        return Item{Kind::interrupt};
    }
    const std::size_t end = waiting_.find_first_of("#$", 1);
    if (end == std::string::npos ? waiting_.size() > 4 * largest_packet : waiting_[end] == '$') {
        waiting_.erase(0, end);
        return Item{Kind::damaged};
    }
    if (end == std::string::npos || end + 3 > waiting_.size()) {
        return std::nullopt;
    }
    const std::string_view raw = std::string_view(waiting_).substr(1, end - 1);
    Item item{strncasecmp(checksum_of(raw).c_str(), &waiting_[end + 1], 2) == 0 ? Kind::packet : Kind::damaged};
    for (std::size_t index = 0; index < raw.size(); ++index) {
        item.payload += raw[index] == escape && index + 1 < raw.size() ? static_cast<char>(raw[++index] ^ escaped_bits)
                                                                       : raw[index];
    }
    waiting_.erase(0, end + 3);
    return item;
}

Connection::Connection(const std::string& place) : place_(place), maker_(getpid()) {
    const std::size_t port_start = place.rfind(':') + 1;
    if (place.find('/') != std::string::npos ||
        place.find_first_not_of("0123456789", port_start) != std::string::npos) {
        sockaddr_un address{AF_UNIX};
        if (place.copy(&address.sun_path[0], sizeof address.sun_path - 1) != place.size()) {
            fail_to_listen(place, ENAMETOOLONG);
        }
        listener_.emplace(listen_at(address, AF_UNIX, place).number());
        socket_file_ = std::filesystem::absolute(place);
        return;
    }
    const std::string given = place.substr(0, std::max<std::size_t>(port_start, 1) - 1);
    const std::string host = given.empty() || given == "localhost" ? "127.0.0.1" : given;
    sockaddr_in address{AF_INET};
    std::uint16_t port = 0;
    if (std::from_chars(place.data() + port_start, place.data() + place.size(), port).ec != std::errc{} ||
        inet_pton(AF_INET, host.c_str(), &address.sin_addr) != 1) {
        fail_to_listen(place, EINVAL);
    }
    address.sin_port = htons(port);
    listener_.emplace(listen_at(address, AF_INET, place).number());
    place_ = text("{}:{}", host, ntohs(address.sin_port));
}

void Connection::close() {
    listener_.reset();
    peer_.reset();
    if (const auto file = std::exchange(socket_file_, std::nullopt); file && getpid() == maker_) {
        unlink(file->c_str());
    }
}

bool Connection::fill(bool waits) {
    while (listener_ && !run_is_ending()) {
        if (pollfd request{listener_->number(), POLLIN}; poll(&request, 1, 100) <= 0) {
            siginfo_t ended{};
            if (awaited_process_ != 0 &&
                (waitid(P_PID, static_cast<id_t>(awaited_process_), &ended, WEXITED | WNOHANG | WNOWAIT) != 0 ||
                 ended.si_pid != 0)) {
                throw Error("--debug", "the debugger has ended without connecting", "see what it says above");
            }
        } else if (const Descriptor peer(accept4(listener_->number(), nullptr, nullptr, SOCK_CLOEXEC));
                   peer.number() >= 0) {
            close();
            const int yes = 1;
            setsockopt(peer.number(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
            HostSignals::notice_input(peer_.emplace(peer.number()).number());
        }
    }
    std::array<char, page_size> piece{};
    const ssize_t size =
        peer_ && !run_is_ending() ? recv(peer_->number(), piece.data(), piece.size(), waits ? 0 : MSG_DONTWAIT) : 0;
    if (size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN)) {
        close();
    }
    reader_.add({piece.data(), static_cast<std::size_t>(std::max(size, 0L))});
    return size > 0;
}

std::optional<std::string> Connection::receive() {
    while (is_open()) {
        auto item = reader_.next();
        if (!item) {
            fill(true);
            continue;
        }
        if (acknowledges_ && item->kind != PacketReader::Kind::interrupt) {
            write(item->kind == PacketReader::Kind::packet ? "+" : "-");
        }
        if (item->kind == PacketReader::Kind::packet) {
            return std::move(item->payload);
        }
    }
    return std::nullopt;
}

bool Connection::is_interrupted() {
    do {
        while (const auto item = reader_.next()) {
            if (item->kind == PacketReader::Kind::interrupt) {
                return true;
            }
        }
    } while (peer_ && fill(false));
    return false;
}

void Connection::write(std::string_view bytes) {
    while (peer_ && !bytes.empty()) {
        const ssize_t sent = ::send(peer_->number(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (sent < 0 && (errno != EINTR || run_is_ending())) {
            close();
        }
        bytes.remove_prefix(static_cast<std::size_t>(std::max(sent, 0L)));
    }
}

void Connection::send(std::string_view payload) {
    std::string raw;
    for (const char each : payload) {
        const bool is_special = each == '$' || each == '#' || each == '*' || each == escape;
        raw += is_special ? std::string{escape, static_cast<char>(each ^ escaped_bits)} : std::string{each};
    }
    write(text("${}#{}", raw, checksum_of(raw)));
}

std::string to_hex(std::string_view bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string result;
    for (const char each : bytes) {
        result += {digits[static_cast<unsigned char>(each) / 16], digits[static_cast<unsigned char>(each) % 16]};
    }
    return result;
}

std::string from_hex(std::string_view digits) {
    std::string bytes;
    for (; !digits.empty(); digits.remove_prefix(2)) {
        std::uint8_t byte = 0;
        if (digits.size() < 2 ||
            std::from_chars(digits.begin(), digits.begin() + 2, byte, 16).ptr != digits.begin() + 2) {
            fail_with(EINVAL);
        }
        bytes += static_cast<char>(byte);
    }
    return bytes;
}

std::uint64_t take_number(std::string_view& rest) {
    std::uint64_t number = 0;
    const auto [end, failure] = std::from_chars(rest.begin(), rest.end(), number, 16);
    if (failure != std::errc{}) {
        fail_with(EINVAL);
    }
    rest.remove_prefix(std::min(static_cast<std::size_t>(end - rest.begin()) + 1, rest.size()));
    return number;
}

} // namespace abide::debugger
