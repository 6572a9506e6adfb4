#pragma once

// What the families that work with files share.

#include "emulator/darwin/constants.hpp"

#include <sys/time.h>

#include <cstdint>
#include <set>
#include <string>

namespace abide::darwin {

class Process;

constexpr std::size_t darwin_path_size = 1024;

/// The sockets with SO_NOSIGPIPE.
struct QuietSockets {
    explicit QuietSockets(Process&) {}
    std::set<int> descriptors;
};

int host_open_flags(int darwin);
/// The descriptor is about to be closed. It may be a kqueue's own.
void remove_from_kqueues(Process& process, int descriptor);
/// For the child of a fork.
void close_all_kqueues(Process& process);

/// strerror's text, where Darwin's differs from the host's.
std::string describe_error(int darwin_number);

struct TimeValue {
    std::int64_t seconds;
    std::int32_t microseconds;
    std::int32_t padding;

    [[nodiscard]] timeval on_host() const { return {seconds, microseconds}; }
    static TimeValue from(timeval host) { return {host.tv_sec, static_cast<std::int32_t>(host.tv_usec), 0}; }
};

} // namespace abide::darwin
