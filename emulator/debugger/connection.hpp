// The framing of GDB's remote protocol: `$payload#checksum`, acknowledged with + or -, and a bare 0x03 for Ctrl-C.
#pragma once

#include "support/file.hpp"

#include <optional>

namespace abide::debugger {

constexpr std::size_t largest_packet = 0x2'0000;

/// Cuts a stream of bytes into packets. Whatever is not one is dropped.
class PacketReader {
public:
    enum class Kind : std::uint8_t { packet, damaged, interrupt };
    struct Item {
        Kind kind;
        std::string payload; ///< With its escapes undone.
    };

    void add(std::string_view bytes) { waiting_ += bytes; }
    std::optional<Item> next();

private:
    std::string waiting_;
};

class Connection {
public:
    /// Listens at PORT on loopback, at ADDRESS:PORT, or at a socket's path. Throws an Error.
    explicit Connection(const std::string& place);
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection() { close(); }

    /// With the port that the system has chosen for 0.
    [[nodiscard]] const std::string& place() const { return place_; }
    [[nodiscard]] bool is_open() const { return listener_ || peer_; }
    void close();
    /// Stops waiting for a debugger once this process has ended.
    void give_up_with(int process) { awaited_process_ = process; }

    /// Waits for the debugger if need be, and then for a packet. Nothing once the connection or the run has ended.
    std::optional<std::string> receive();
    /// Does not wait. A packet that comes while the guest runs is dropped.
    bool is_interrupted();
    void send(std::string_view payload);
    void stop_acknowledging() { acknowledges_ = false; }

private:
    bool fill(bool waits);
    void write(std::string_view bytes);

    std::string place_;
    int maker_;
    int awaited_process_ = 0;
    std::optional<HiddenDescriptor> listener_;
    std::optional<HiddenDescriptor> peer_;
    std::optional<Path> socket_file_;
    PacketReader reader_;
    bool acknowledges_ = true;
};

std::string to_hex(std::string_view bytes);
/// These two throw EINVAL.
std::string from_hex(std::string_view digits);
/// Takes a number from the front, and the character after it.
std::uint64_t take_number(std::string_view& rest);

} // namespace abide::debugger
