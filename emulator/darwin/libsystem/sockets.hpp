// Socket addresses. Darwin's begin with their length in a byte, and the family in the next.
#pragma once

#include "emulator/darwin/constants.hpp"
#include "emulator/memory/address_space.hpp"

#include <sys/socket.h>

namespace abide::darwin {

constexpr std::array address_families{
    ABIDE_CONSTANT(AF_UNSPEC, 0), ABIDE_CONSTANT(AF_UNIX, 1),  ABIDE_CONSTANT(AF_INET, 2),
    ABIDE_CONSTANT(AF_INET6, 30), ABIDE_CONSTANT(AF_LOCAL, 1), ABIDE_CONSTANT(PF_UNSPEC, 0),
    ABIDE_CONSTANT(PF_UNIX, 1),   ABIDE_CONSTANT(PF_INET, 2),  ABIDE_CONSTANT(PF_INET6, 30)};

/// In the host's form.
struct SocketAddress {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;

    /// A null address gives an empty one.
    static SocketAddress read(const AddressSpace& memory, Address place, socklen_t size);
    [[nodiscard]] std::string in_darwins_form() const;
    /// Stores as much as fits, and returns the whole size.
    socklen_t write(AddressSpace& memory, Address place, socklen_t room) const; // NOLINT(modernize-use-nodiscard)
    sockaddr* data() { return reinterpret_cast<sockaddr*>(&storage); }
};

} // namespace abide::darwin
