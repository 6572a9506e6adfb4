#include "emulator/host_view.hpp"

#include "emulator/memory/address_space.hpp"

#include <unistd.h>

namespace abide {

int HostView::process_id() const {
    return is_repeatable_ ? 1000 : getpid();
}

int HostView::parent_id() const {
    return is_repeatable_ ? 1 : getppid();
}

int HostView::group_of_process() const {
    return is_repeatable_ ? process_id() : getpgrp();
}

uid_t HostView::user(uid_t host) const {
    return is_repeatable_ ? 1000 : host;
}

long HostView::processors() const {
    return is_repeatable_ ? 1 : sysconf(_SC_NPROCESSORS_ONLN);
}

std::uint64_t HostView::memory_size() const {
    return is_repeatable_ ? 4 * gibibyte : static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

rlimit HostView::limit(int resource) const {
    rlimit host{};
    if (getrlimit(static_cast<__rlimit_resource>(resource), &host) != 0) {
        fail_with(errno);
    }
    if (!is_repeatable_) {
        return host;
    }
    switch (resource) {
    case RLIMIT_STACK:
        return {8 * mebibyte, 8 * mebibyte};
    case RLIMIT_NOFILE:
        return {256, 256};
    default:
        return {RLIM_INFINITY, RLIM_INFINITY};
    }
}

rusage HostView::usage(int who) const {
    rusage host{};
    if (getrusage(static_cast<__rusage_who>(who), &host) != 0) {
        fail_with(errno);
    }
    return is_repeatable_ ? rusage{} : host;
}

ino_t HostView::inode(ino_t host) {
    return is_repeatable_ ? inodes_.try_emplace(host, inodes_.size() + 2).first->second : host;
}

struct stat HostView::status(struct stat host) {
    if (!is_repeatable_) {
        return host;
    }
    constexpr off_t block = 4096;
    constexpr off_t sector = 512;
    struct stat shown{};
    shown.st_dev = 1;
    shown.st_ino = inode(host.st_ino);
    shown.st_mode = host.st_mode & (S_IFMT | ACCESSPERMS);
    shown.st_nlink = S_ISDIR(host.st_mode) ? 2 : host.st_nlink;
    shown.st_uid = user(host.st_uid);
    shown.st_gid = group(host.st_gid);
    shown.st_size = S_ISDIR(host.st_mode) ? block : host.st_size;
    shown.st_blksize = block;
    shown.st_blocks = (shown.st_size + block - 1) / block * (block / sector);
    shown.st_atim = shown.st_mtim = shown.st_ctim = {first_second, 0};
    return shown;
}

} // namespace abide
