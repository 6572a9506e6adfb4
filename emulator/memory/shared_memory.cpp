// A turn is a lock on a byte of /dev/zero, which the kernel frees if its holder dies. The byte before it is a gate: a
// process that waits holds it, so that the one whose turn ends cannot take the next as well.
#include "emulator/memory/shared_memory.hpp"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <thread>

namespace abide {
namespace {

int lock_file() {
    static const HiddenDescriptor file(Descriptor(open("/dev/zero", O_RDWR | O_CLOEXEC)).number());
    return file.number();
}

struct flock lock_request(short type, std::uint64_t start, off_t length) {
    return {.l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(start), .l_len = length};
}

/// False only if another process holds it.
bool set_lock(short type, std::uint64_t start, off_t length) {
    const struct flock request = lock_request(type, start, length);
    return fcntl(lock_file(), F_SETLK, &request) == 0 || (errno != EAGAIN && errno != EACCES);
}

bool is_held_by_stopped_process(std::uint64_t byte) {
    struct flock holder = lock_request(F_WRLCK, byte, 1);
    fcntl(lock_file(), F_GETLK, &holder);
    std::string status;
    std::getline(std::ifstream("/proc/" + std::to_string(holder.l_pid) + "/stat"), status);
    return status.find(") T ") != std::string::npos || status.find(") t ") != std::string::npos;
}

void wait_for_lock(std::uint64_t byte) {
    constexpr unsigned tries_between_looks = 256;
    for (unsigned tries = 1; !set_lock(F_WRLCK, byte, 1); ++tries) {
        if (tries % tries_between_looks == 0 && is_held_by_stopped_process(byte)) {
            return;
        }
        std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
}

} // namespace

std::uint64_t share_key_of(int descriptor, int segment) {
    std::uint64_t key = 0;
    if (struct stat status{}; descriptor >= 0 && fstat(descriptor, &status) == 0) {
        key = (status.st_dev << 40) + status.st_ino;
    } else if (segment >= 0) {
        key = static_cast<std::uint64_t>(segment);
    } else {
        getentropy(&key, sizeof key);
    }
    return key << 3 >> 2; // Even, and a valid offset.
}

void SharedMemoryTurns::take(std::uint64_t key, const std::function<void()>& on_release) {
    if (std::ranges::find(held_, key) != held_.end()) {
        return;
    }
    if (!set_lock(F_WRLCK, key, 2)) {
        if (release()) {
            on_release();
        }
        wait_for_lock(key);
        wait_for_lock(key + 1);
    }
    set_lock(F_UNLCK, key, 1);
    held_.push_back(key);
}

bool SharedMemoryTurns::release() {
    if (held_.empty()) {
        return false;
    }
    held_.clear();
    return set_lock(F_UNLCK, 0, 0);
}

} // namespace abide
