#include "emulator/linux/confinement.hpp"

#include "emulator/linux/repeatable.hpp"
#include "loader/identify.hpp"

#include <algorithm>
#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace abide::linux_os {
namespace {

bool is_among(std::string_view name, std::string_view names) {
    return names.find(text(" {} ", name)) != std::string_view::npos;
}

/// Where the dynamic linker may look. Constructors run before it is done, and a program has no later moment.
bool may_be_library(const SystemCall& call) {
    const Path path = call.path(1);
    const bool is_in_usual_place = path.native().starts_with("/lib") || path.native().starts_with("/usr/lib") ||
                                   path.native().starts_with("/usr/aarch64");
    return !call.process.has_paused() && call.integer(0) == AT_FDCWD &&
           (!call.process.options.is_repeatable || (is_in_usual_place && std::ranges::count(path, Path("..")) == 0));
}

bool opens_library(const SystemCall& call) {
    try {
        return may_be_library(call) && (call.integer(2) & ~O_CLOEXEC) == O_RDONLY &&
               is_linked_image(call.path_to_read(1));
    } catch (const Error&) {
        fail_with(ENOENT);
    }
}

bool is_own_descriptor(const SystemCall& call, unsigned index) {
    return call.integer(index) <= STDERR_FILENO || call.integer(index) == call.process.last_opened ||
           call.process.options.owns_folder;
}

/// `index` is the argument that holds a folder's descriptor, before a path.
bool names_own_file(const SystemCall& call, unsigned index) {
    if (!call.process.options.owns_folder || call.integer(index) != AT_FDCWD || call.path(index + 1).starts_with('/')) {
        return false;
    }
    call.process.require_own_file(call.path(index + 1));
    return true;
}

bool is_harmless_for_files(const SystemCall& call, std::string_view name) {
    if (name == "openat") {
        return names_own_file(call, 0) || opens_library(call);
    }
    if (name == "newfstatat") {
        return call.path(1).empty() ? is_own_descriptor(call, 0) : names_own_file(call, 0) || may_be_library(call);
    }
    if (is_among(name, " unlinkat faccessat mkdirat renameat ")) {
        return names_own_file(call, 0) && (name != "renameat" || names_own_file(call, 2));
    }
    if (name == "mmap") {
        return (call.integer(3) & MAP_ANONYMOUS) != 0 ||
               (is_own_descriptor(call, 4) && (call.integer(3) & MAP_SHARED) == 0);
    }
    if (name == "fcntl") {
        return call.integer(1) <= F_SETFL && call.process.options.owns_folder;
    }
    if (is_among(name, " dup dup3 ftruncate fsync pwrite64 getdents64 ")) {
        return call.process.options.owns_folder;
    }
    return (is_among(name, " read write readv writev pread64 lseek fstat close ") ||
            (name == "ioctl" && call.number(1) == TCGETS)) &&
           is_own_descriptor(call, 0);
}

bool is_harmless(const SystemCall& call, std::string_view name) {
    if (is_harmless_for_files(call, name)) {
        return true;
    }
    if (name == "tkill") {
        return call.process.scheduler.find(call.integer(0)) != nullptr;
    }
    if (is_among(name, " kill tgkill ")) {
        return call.integer(0) == getpid() &&
               (name != "tgkill" || call.process.scheduler.find(call.integer(1)) != nullptr);
    }
    if (is_among(name, " clone clone3 ")) {
        return call.process.options.owns_folder && (name == "clone3" || (call.integer(0) & CLONE_THREAD) != 0);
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

std::optional<std::int64_t> answer_confined(SystemCall& call, std::string_view name) {
    const int shown_id = call.process.host.process_id();
    if (name == "getpid") {
        return shown_id;
    }
    if (is_among(name, " kill tgkill ") && call.integer(0) == shown_id) {
        call.arguments[0] = static_cast<std::uint64_t>(getpid());
    }
    if (!is_harmless(call, name)) {
        if (call.process.has_paused()) {
            call.process.note_unsupported(text("{} in a routine under test", name));
        }
        fail_with(EACCES);
    }
    return call.process.options.is_repeatable ? answer_repeatable(call, name) : std::nullopt;
}

} // namespace abide::linux_os
