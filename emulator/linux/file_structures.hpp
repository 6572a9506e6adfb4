// The two things about files that differ between AArch64 and x86-64: four open flags, and struct stat.
#pragma once

#include <sys/stat.h>

#include <array>
#include <cstdint>

namespace abide::linux_os {

int host_open_flags(int guest_flags);
int guest_open_flags(int host_flags);

struct GuestStatus {
    std::uint64_t device;
    std::uint64_t inode;
    std::uint32_t mode;
    std::uint32_t links;
    std::uint32_t user;
    std::uint32_t group;
    std::uint64_t special_device;
    std::uint64_t padding;
    std::int64_t size;
    std::int64_t block_size; ///< An int and its padding.
    std::int64_t blocks;
    timespec accessed;
    timespec modified;
    timespec changed;
    std::uint64_t unused;
};
static_assert(sizeof(GuestStatus) == 128);

GuestStatus guest_status(const struct stat& host);

} // namespace abide::linux_os
