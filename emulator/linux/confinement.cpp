#include "emulator/linux/confinement.hpp"

#include "loader/identify.hpp"

#include <algorithm>
#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace abide::linux_os::allowed {
namespace {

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

} // namespace

bool always(const SystemCall& /*call*/) {
    return true;
}

bool if_it_owns_folder(const SystemCall& call) {
    return call.process.options.owns_folder;
}

bool on_own_descriptor(const SystemCall& call) {
    return is_own_descriptor(call, 0);
}

bool on_own_file(const SystemCall& call) {
    return names_own_file(call, 0);
}

bool on_own_files(const SystemCall& call) {
    return names_own_file(call, 0) && names_own_file(call, 2);
}

bool on_own_file_or_library(const SystemCall& call) {
    return names_own_file(call, 0) || opens_library(call);
}

bool on_own_status(const SystemCall& call) {
    return call.path(1).empty() ? is_own_descriptor(call, 0) : names_own_file(call, 0) || may_be_library(call);
}

bool on_own_path(const SystemCall& call) {
    return !call.process.has_paused() && call.path(1) == "/proc/self/exe";
}

bool on_own_process(const SystemCall& call) {
    return call.integer(0) == call.process.host.process_id();
}

bool on_own_thread(const SystemCall& call) {
    return call.process.scheduler.find(call.integer(0)) != nullptr;
}

bool on_own_process_and_thread(const SystemCall& call) {
    return on_own_process(call) && call.process.scheduler.find(call.integer(1)) != nullptr;
}

bool for_private_memory(const SystemCall& call) {
    return (call.integer(3) & MAP_ANONYMOUS) != 0 ||
           (is_own_descriptor(call, 4) && (call.integer(3) & MAP_SHARED) == 0);
}

bool for_descriptor_flags(const SystemCall& call) {
    return call.integer(1) <= F_SETFL && if_it_owns_folder(call);
}

bool for_terminal_test(const SystemCall& call) {
    return call.number(1) == TCGETS && is_own_descriptor(call, 0);
}

bool for_thread(const SystemCall& call) {
    return (call.integer(0) & CLONE_THREAD) != 0 && if_it_owns_folder(call);
}

bool for_reading_limit(const SystemCall& call) {
    return call.integer(0) == 0 && !call.address(2);
}

} // namespace abide::linux_os::allowed
