#include "emulator/linux/file_structures.hpp"

#include <fcntl.h>

namespace abide::linux_os {
namespace {

struct OpenFlag {
    int guest;
    int host;
};

constexpr int kernel_largefile = 0100000; // The C library defines O_LARGEFILE as 0.
constexpr std::array<OpenFlag, 4> moved_flags{
    {{040000, O_DIRECTORY}, {0100000, O_NOFOLLOW}, {0200000, O_DIRECT}, {0400000, kernel_largefile}}};

int translate_flags(int flags, int OpenFlag::* from, int OpenFlag::* to) {
    int kept = flags;
    int moved = 0;
    for (const OpenFlag& flag : moved_flags) {
        kept &= ~(flag.*from);
        moved |= (flags & flag.*from) != 0 ? flag.*to : 0;
    }
    return kept | moved;
}

} // namespace

int host_open_flags(int guest_flags) {
    return translate_flags(guest_flags, &OpenFlag::guest, &OpenFlag::host);
}

int guest_open_flags(int host_flags) {
    return translate_flags(host_flags, &OpenFlag::host, &OpenFlag::guest);
}

GuestStatus guest_status(const struct stat& host) {
    return {.device = host.st_dev,
            .inode = host.st_ino,
            .mode = host.st_mode,
            .links = static_cast<std::uint32_t>(host.st_nlink),
            .user = host.st_uid,
            .group = host.st_gid,
            .special_device = host.st_rdev,
            .size = host.st_size,
            .block_size = host.st_blksize,
            .blocks = host.st_blocks,
            .accessed = host.st_atim,
            .modified = host.st_mtim,
            .changed = host.st_ctim};
}

} // namespace abide::linux_os
