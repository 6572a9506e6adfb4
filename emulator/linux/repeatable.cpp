#include "emulator/linux/repeatable.hpp"

#include <dirent.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/utsname.h>

namespace abide::linux_os {

std::int64_t tell_user(SystemCall& call) {
    return call.process.host.user(0);
}

std::int64_t tell_limit(SystemCall& call) {
    call.write_if_asked(3, call.process.host.limit(call.integer(1)));
    return 0;
}

std::int64_t tell_usage(SystemCall& call) {
    call.memory().write(call.address(1), call.process.usage(call.integer(0)));
    return 0;
}

std::int64_t tell_ticks(SystemCall& call) {
    constexpr long ticks_a_second = 100;
    const timespec now = call.process.time_on(CLOCK_MONOTONIC);
    const clock_t ticks = now.tv_sec * ticks_a_second + now.tv_nsec / (std::nano::den / ticks_a_second);
    call.write_if_asked(0, tms{.tms_utime = ticks});
    return ticks;
}

std::int64_t tell_resolution(SystemCall& call) {
    static_cast<void>(call.process.time_on(call.integer(0)));
    call.write_if_asked(1, timespec{0, 1});
    return 0;
}

std::int64_t tell_memory(SystemCall& call) {
    struct sysinfo shown{};
    shown.totalram = shown.freeram = call.process.host.memory_size();
    shown.procs = 1;
    shown.mem_unit = 1;
    call.memory().write(call.address(0), shown);
    return 0;
}

std::int64_t tell_processors(SystemCall& call) {
    constexpr std::uint64_t only_the_first = 1;
    if (call.number(1) < sizeof only_the_first) {
        return -EINVAL;
    }
    call.memory().write(call.address(2), only_the_first);
    return sizeof only_the_first;
}

std::int64_t tell_names(SystemCall& call) {
    call.memory().write(call.address(0), utsname{"Linux", "localhost", "6.1.0", "#1", "aarch64"});
    return 0;
}

/// The one link that a confined guest may read is /proc/self/exe.
std::int64_t tell_own_path(SystemCall& call) {
    const std::string_view path = std::string_view("/program").substr(0, call.number(3));
    call.memory().write_bytes(call.address(2), std::as_bytes(std::span(path)));
    return std::ssize(path);
}

/// Each file system has an order of its own, so the entries that one call returns are sorted by name.
std::int64_t list_folder(SystemCall& call) {
    const auto buffer = call.memory().writable_bytes(call.address(1), static_cast<unsigned>(call.integer(2)));
    const ssize_t size = getdents64(call.descriptor(0), buffer.data(), buffer.size());
    if (size < 0) {
        return -errno;
    }
    std::map<std::string, dirent64> entries;
    for (auto rest = buffer.first(static_cast<std::size_t>(size)); !rest.empty();) {
        dirent64 entry{};
        std::memcpy(&entry, rest.data(), std::min(sizeof entry, rest.size()));
        entries.emplace(&entry.d_name[0], entry);
        rest = rest.subspan(entry.d_reclen);
    }
    std::byte* next = buffer.data();
    for (const auto& [name, entry] : entries) {
        dirent64 shown{call.process.host.inode(entry.d_ino), 0, entry.d_reclen, entry.d_type};
        name.copy(&shown.d_name[0], sizeof shown.d_name - 1);
        next = std::copy_n(reinterpret_cast<const std::byte*>(&shown), shown.d_reclen, next);
    }
    return size;
}

} // namespace abide::linux_os
