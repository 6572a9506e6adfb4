#include "emulator/linux/confinement.hpp"

#include "loader/identify.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace abide::linux_os {
namespace {

bool is_among(std::string_view name, std::string_view names) {
    return names.find(text(" {} ", name)) != std::string_view::npos;
}

/// The dynamic linker has to read the libraries, and constructors run before it is done.
bool opens_library(const SystemCall& call) {
    try {
        return !call.process.has_paused() && (call.integer(2) & ~O_CLOEXEC) == O_RDONLY &&
               call.integer(0) == AT_FDCWD && is_linked_image(call.path_to_read(1));
    } catch (const Error&) {
        fail_with(ENOENT);
    }
}

bool is_own_descriptor(const SystemCall& call, unsigned index) {
    return call.integer(index) <= STDERR_FILENO || call.integer(index) == call.process.last_opened;
}

bool is_harmless(const SystemCall& call, std::string_view name) {
    if (name == "openat") {
        return opens_library(call);
    }
    if (name == "newfstatat") {
        return call.path(1).empty() ? is_own_descriptor(call, 0) : !call.process.has_paused();
    }
    if (name == "mmap") {
        return (call.integer(3) & MAP_ANONYMOUS) != 0 ||
               (call.integer(4) == call.process.last_opened && (call.integer(3) & MAP_SHARED) == 0);
    }
    if (is_among(name, " read write readv writev pread64 fstat close ") ||
        (name == "ioctl" && call.number(1) == TCGETS)) {
        return is_own_descriptor(call, 0);
    }
    if (is_among(name, " kill tkill tgkill ")) {
        return call.integer(0) == getpid() && (name != "tgkill" || call.integer(1) == getpid());
    }
    if (name == "prlimit64") {
        return call.integer(0) == 0 && !call.address(2);
    }
    return is_among(name, " exit exit_group brk munmap mprotect mremap madvise futex set_tid_address set_robust_list "
                          "rseq getrandom uname "
                          "getpid gettid getuid geteuid getgid getegid clock_gettime clock_getres gettimeofday times "
                          "getrusage nanosleep "
                          "clock_nanosleep sched_yield sched_getaffinity sysinfo rt_sigaction rt_sigprocmask "
                          "rt_sigreturn sigaltstack ") ||
           (name == "readlinkat" && !call.process.has_paused() && call.path(1) == "/proc/self/exe");
}

} // namespace

void require_harmless(const SystemCall& call, std::string_view name) {
    if (!is_harmless(call, name)) {
        if (call.process.has_paused()) {
            call.process.note_unsupported(text("{} in a routine under test", name));
        }
        fail_with(EACCES);
    }
}

} // namespace abide::linux_os
