// Opening files, and what is done with a descriptor.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/files.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/darwin/signals.hpp"
#include "emulator/os/files.hpp"
#include "emulator/os/transfer.hpp"
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

namespace abide::darwin {
namespace {

constexpr std::array open_flags{
    ABIDE_CONSTANT(O_RDONLY, 0),         ABIDE_CONSTANT(O_WRONLY, 1),           ABIDE_CONSTANT(O_RDWR, 2),
    ABIDE_CONSTANT(O_ACCMODE, 3),        ABIDE_CONSTANT(O_NONBLOCK, 4),         ABIDE_CONSTANT(O_APPEND, 8),
    ABIDE_CONSTANT(O_ASYNC, 0x40),       ABIDE_CONSTANT(O_SYNC, 0x80),          ABIDE_CONSTANT(O_NOFOLLOW, 0x100),
    ABIDE_CONSTANT(O_CREAT, 0x200),      ABIDE_CONSTANT(O_TRUNC, 0x400),        ABIDE_CONSTANT(O_EXCL, 0x800),
    ABIDE_CONSTANT(O_NOCTTY, 0x20000),   ABIDE_CONSTANT(O_DIRECTORY, 0x100000), ABIDE_CONSTANT(O_DSYNC, 0x400000),
    ABIDE_CONSTANT(O_CLOEXEC, 0x1000000)};

// Commands that the host lacks.
constexpr int get_path = -1;
constexpr int full_sync = -2;
constexpr int cache_hint = -3;
constexpr std::array control_commands{ABIDE_CONSTANT(F_DUPFD, 0),
                                      ABIDE_CONSTANT(F_GETFD, 1),
                                      ABIDE_CONSTANT(F_SETFD, 2),
                                      ABIDE_CONSTANT(F_GETFL, 3),
                                      ABIDE_CONSTANT(F_SETFL, 4),
                                      ABIDE_CONSTANT(F_GETLK, 7),
                                      ABIDE_CONSTANT(F_SETLK, 8),
                                      ABIDE_CONSTANT(F_SETLKW, 9),
                                      Constant{"F_RDAHEAD", 45, cache_hint},
                                      Constant{"F_NOCACHE", 48, cache_hint},
                                      Constant{"F_GETPATH", 50, get_path},
                                      Constant{"F_FULLFSYNC", 51, full_sync},
                                      ABIDE_CONSTANT(F_DUPFD_CLOEXEC, 67),
                                      Constant{"F_BARRIERFSYNC", 85, full_sync}};
constexpr std::array lock_types{ABIDE_CONSTANT(F_RDLCK, 1), ABIDE_CONSTANT(F_UNLCK, 2), ABIDE_CONSTANT(F_WRLCK, 3)};
constexpr std::array whole_file_locks{ABIDE_CONSTANT(LOCK_SH, 1), ABIDE_CONSTANT(LOCK_EX, 2),
                                      ABIDE_CONSTANT(LOCK_NB, 4), ABIDE_CONSTANT(LOCK_UN, 8)};
constexpr std::array seek_origins{ABIDE_CONSTANT(SEEK_SET, 0), ABIDE_CONSTANT(SEEK_CUR, 1), ABIDE_CONSTANT(SEEK_END, 2),
                                  ABIDE_CONSTANT(SEEK_HOLE, 3), ABIDE_CONSTANT(SEEK_DATA, 4)};
constexpr std::array poll_events{ABIDE_CONSTANT(POLLIN, 1),     ABIDE_CONSTANT(POLLPRI, 2),
                                 ABIDE_CONSTANT(POLLOUT, 4),    ABIDE_CONSTANT(POLLERR, 8),
                                 ABIDE_CONSTANT(POLLHUP, 0x10), ABIDE_CONSTANT(POLLNVAL, 0x20)};

/// A guest that has no folder has only the user's standard streams, which it may read and write and no more.
void require_own_descriptors(const Process& process) {
    if (process.options.confined && !process.options.owns_folder) {
        fail_with(EACCES);
    }
}

KernelResult open_in_folder(Process& process, Fd folder, FileName name, int flags, Variadics rest) {
    const int host_flags = flags_to_host(open_flags, flags);
    return open_file(process, folder, name, host_flags, (host_flags & O_CREAT) != 0 ? rest.integer(0) & 07777 : 0);
}

KernelResult read_bytes(Process& process, Fd descriptor, Address buffer, std::size_t size) {
    return read_or_write(process, descriptor, {host_span(process.memory(), buffer, size, Access::write)},
                         Access::write);
}

KernelResult write_bytes(Process& process, Fd descriptor, Address buffer, std::size_t size) {
    const char* bytes = input(process.memory(), buffer, size);
    const Spans spans{{const_cast<char*>(bytes), size}};
    msghdr message{};
    const std::int64_t written = process.state<QuietSockets>().descriptors.contains(descriptor)
                                     ? exchange_message(process, descriptor, message, spans, MSG_NOSIGNAL, true)
                                     : read_or_write(process, descriptor, spans, Access::read);
    if (written > 0) {
        process.note_output(descriptor.number, {bytes, static_cast<std::size_t>(written)});
    }
    return written;
}

template <Access Direction>
KernelResult transfer_pieces(Process& process, Fd descriptor, Address list, unsigned count) {
    return count == 0
               ? -EINVAL
               : read_or_write(process, descriptor, host_spans(process.memory(), list, count, Direction), Direction);
}

std::int64_t control_lock(Process& process, int descriptor, int command, Address place) {
    AddressSpace& memory = process.memory();
    struct RangeLock {
        std::int64_t start;
        std::int64_t size;
        std::int32_t owner;
        std::int16_t type;
        std::int16_t origin;
    };
    const auto wanted = memory.read<RangeLock>(place);
    struct flock host{static_cast<short>(host_value(lock_types, wanted.type)), wanted.origin, wanted.start, wanted.size,
                      0};
    if (command != F_GETLK) {
        return lock_part_of_file(process, descriptor, command, host);
    }
    succeeded(fcntl(descriptor, command, &host));
    memory.write(place,
                 RangeLock{host.l_start, host.l_len, host.l_pid,
                           static_cast<std::int16_t>(to_darwin(lock_types, host.l_type).value_or(0)), host.l_whence});
    return 0;
}

KernelResult control_descriptor(Process& process, Fd descriptor, int darwin_command, Variadics rest) {
    require_own_descriptors(process);
    if (!to_host(control_commands, darwin_command)) {
        process.note_unsupported(text("fcntl command {}", darwin_command));
    }
    switch (const int command = host_value(control_commands, darwin_command)) {
    case F_GETFD:
        return result_of(fcntl(descriptor, command));
    case F_GETFL:
        return flags_to_darwin(open_flags, succeeded(fcntl(descriptor, command)));
    case F_SETFL:
        return result_of(fcntl(descriptor, command, flags_to_host(open_flags, rest.integer(0))));
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
        return control_lock(process, descriptor, command, rest.address(0));
    case get_path:
        succeeded(fcntl(descriptor, F_GETFD));
        put_string(process.memory(), rest.address(0), path_of_descriptor(descriptor).native(), darwin_path_size);
        return 0;
    case full_sync:
        return result_of(fsync(descriptor));
    case cache_hint:
        return 0;
    default:
        return result_of(fcntl(descriptor, command, rest.integer(0)));
    }
}

KernelResult select_by_microseconds(Process& process, int count, Address readable, Address writable, Address failed,
                                    Address time) {
    if (time) {
        const auto longest = process.memory().read<TimeValue>(time);
        process.limit_wait({longest.seconds, longest.microseconds * 1000L});
    }
    return select_among(process, count, {readable, writable, failed}, sizeof(int));
}

KernelResult select_by_nanoseconds(Process& process, int count, Address readable, Address writable, Address failed,
                                   Address time, Address mask) {
    if (time) {
        process.limit_wait(process.memory().read<timespec>(time));
    }
    if (mask) {
        process.replace_mask(host_mask_of(process.memory().read<std::uint32_t>(mask)));
    }
    return select_among(process, count, {readable, writable, failed}, sizeof(int));
}

KernelResult poll_for_milliseconds(Process& process, Address list, unsigned count, int milliseconds) {
    if (milliseconds >= 0) {
        process.limit_wait(as_timespec(std::chrono::milliseconds(milliseconds)));
    }
    return poll_list(process, list, count);
}

void forget_descriptor(Process& process, int descriptor) {
    remove_from_kqueues(process, descriptor);
    process.state<QuietSockets>().descriptors.erase(descriptor);
}

int close_descriptor(Process& process, Fd descriptor) {
    forget_descriptor(process, descriptor);
    errno = 0;
    return close(descriptor);
}

int duplicate_onto(Process& process, Fd descriptor, int number) {
    if (!process.options.confined) {
        HiddenDescriptor::vacate(number);
    }
    const Fd copy = usable_descriptor(process, number);
    if (descriptor != copy && fcntl(descriptor, F_GETFD) >= 0) {
        forget_descriptor(process, copy);
        errno = 0;
    }
    return dup2(descriptor, copy);
}

template <Access Direction>
ssize_t transfer_pieces_at(AddressSpace& memory, Fd descriptor, Address list, unsigned count, off_t offset) {
    const Spans spans = host_spans(memory, list, count, Direction);
    return (Direction == Access::write ? preadv : pwritev)(descriptor, spans.data(), static_cast<int>(spans.size()),
                                                           offset);
}

} // namespace

int host_open_flags(int darwin) {
    return flags_to_host(open_flags, darwin);
}

Parts descriptor_parts() {
    return {{"fcntl.h",
             R"(#define FD_CLOEXEC 1
#define AT_FDCWD (-2)
struct flock { off_t l_start, l_len; pid_t l_pid; short l_type, l_whence; };
)",
             {open_flags, control_commands, lock_types, whole_file_locks},
             {
                 function("int open(const char *, int, ...)",
                          [](Process& process, FileName name, int flags, Variadics rest) {
                              return open_in_folder(process, {AT_FDCWD}, name, flags, rest);
                          }),
                 function("int openat(int, const char *, int, ...)", open_in_folder),
                 function("int creat(const char *, mode_t)",
                          [](FileName name, std::uint16_t mode) {
                              return open_on_host(AT_FDCWD, name, O_WRONLY | O_CREAT | O_TRUNC, mode);
                          }),
                 function("int fcntl(int, int, ...)", control_descriptor),
                 function("int flock(int, int)",
                          [](Process& process, Fd descriptor, int operation) -> KernelResult {
                              return lock_whole_file(process, descriptor, operation);
                          })
                     .unconfined(),
             }},
            {"unistd.h",
             "#include <sys/select.h>\n#define STDIN_FILENO 0\n#define STDOUT_FILENO 1\n#define STDERR_FILENO 2\n",
             {seek_origins},
             {
                 function("ssize_t read(int, void *, size_t)", read_bytes),
                 function("ssize_t write(int, const void *, size_t)", write_bytes),
                 function("ssize_t pread(int, void *, size_t, off_t)",
                          [](AddressSpace& memory, Fd descriptor, Address buffer, std::size_t size, off_t offset) {
                              return pread(descriptor, output(memory, buffer, size), size, offset);
                          }),
                 function("ssize_t pwrite(int, const void *, size_t, off_t)",
                          [](AddressSpace& memory, Fd descriptor, Address buffer, std::size_t size, off_t offset) {
                              return pwrite(descriptor, input(memory, buffer, size), size, offset);
                          }),
                 function("off_t lseek(int, off_t, int)",
                          [](Fd descriptor, off_t offset, int origin) {
                              return lseek(descriptor, offset, host_value(seek_origins, origin));
                          }),
                 function("int close(int)", close_descriptor),
                 function("int dup(int)", [](Fd descriptor) { return dup(descriptor); }),
                 function("int dup2(int, int)", duplicate_onto),
                 function("int pipe(int *)", [](std::array<int, 2>* ends) { return pipe(ends->data()); }),
                 function("void sync(void)", sync).unconfined(),
                 function("int fsync(int)", [](Fd descriptor) { return fsync(descriptor); }),
                 function("int ftruncate(int, off_t)",
                          [](Process& process, Fd descriptor, off_t size) {
                              require_own_descriptors(process);
                              return ftruncate(descriptor, size);
                          }),
             }},
            {"sys/uio.h",
             "struct iovec { void *iov_base; size_t iov_len; };\n",
             {},
             {
                 function("ssize_t readv(int, const struct iovec *, int)", transfer_pieces<Access::write>),
                 function("ssize_t preadv(int, const struct iovec *, int, off_t)", transfer_pieces_at<Access::write>),
                 function("ssize_t pwritev(int, const struct iovec *, int, off_t)", transfer_pieces_at<Access::read>),
                 function("ssize_t writev(int, const struct iovec *, int)", transfer_pieces<Access::read>),
             }},
            {"poll.h",
             "typedef unsigned nfds_t;\nstruct pollfd { int fd; short events, revents; };\n",
             {poll_events},
             {
                 function("int poll(struct pollfd *, nfds_t, int)", poll_for_milliseconds),
             }},
            {"sys/select.h",
             R"(#define FD_SETSIZE 1024
typedef struct { unsigned fds_bits[FD_SETSIZE / 32]; } fd_set;
#define FD_ZERO(set) __builtin_memset(set, 0, sizeof(fd_set))
#define FD_SET(fd, set) ((set)->fds_bits[(fd) / 32] |= 1U << (fd) % 32)
#define FD_CLR(fd, set) ((set)->fds_bits[(fd) / 32] &= ~(1U << (fd) % 32))
#define FD_ISSET(fd, set) ((set)->fds_bits[(fd) / 32] >> (fd) % 32 & 1)
)",
             {},
             {
                 function("int select(int, fd_set *, fd_set *, fd_set *, struct timeval *)", select_by_microseconds),
                 function("int pselect(int, fd_set *, fd_set *, fd_set *, const struct timespec *, const sigset_t *)",
                          select_by_nanoseconds),
                 function("int __darwin_check_fd_set_overflow(int, const void *, int)",
                          [](unsigned descriptor) { return descriptor < FD_SETSIZE; }),
             }}};
}

} // namespace abide::darwin
