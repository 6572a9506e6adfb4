// A guest's child is a fork of abide. The child of a vfork cannot share its parent's memory, so it sends what it has
// changed when it calls execve or ends. That is how posix_spawn learns of an error.
#include "emulator/linux/fork.hpp"

#include "emulator/linux/execve.hpp"
#include "emulator/linux/signals.hpp"
#include "loader/byte_reader.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>

namespace abide::linux_os {
namespace {

void take_changes_of_child(AddressSpace& memory, int pipe) {
    std::string received;
    std::array<char, page_size> piece{};
    for (ssize_t size = 1; size != 0 && !HostSignals::timed_out() && HostSignals::received() == 0;) {
        size = read(pipe, piece.data(), piece.size());
        received.append(piece.data(), static_cast<std::size_t>(std::max(size, 0L)));
    }
    for (auto rest = std::as_bytes(std::span(received)); rest.size() >= sizeof(AddressRange);) {
        const auto range = ByteReader(rest, "vfork").read<AddressRange>(FileOffset{0}, "a change");
        const auto bytes = rest.subspan(sizeof range, std::min(range.size(), rest.size() - sizeof range));
        if (memory.accessible(range.start, bytes.size(), Access::write) == bytes.size()) {
            memory.write_bytes(range.start, bytes);
        }
        rest = rest.subspan(sizeof range + bytes.size());
    }
}

void become_child(SystemCall& call) {
    Process& process = call.process;
    HostSignals::after_fork();
    process.is_forked = true;
    process.timers.clear();
    process.pending_signals = {};
    process.vfork_parent.reset();
    call.memory().finish_journal([](AddressRange) {});
    if ((call.number(0) & CLONE_VM) == 0) {
        call.memory().drop_uninherited();
    }
    process.options.events.in_child();
    Thread& thread = call.address(1) ? add_cloned_thread(call) : call.thread;
    thread.pending_signals = {};
    thread.robust_list = {};
    thread.signal_stack = call.thread.signal_stack;
    thread.cleared_at_exit = (call.number(0) & CLONE_CHILD_CLEARTID) != 0 ? call.address(4) : Address{};
    process.scheduler.keep_only(thread);
    process.host_mask.reset();
    mirror_masks(process);
    if ((call.number(0) & CLONE_CHILD_SETTID) != 0 &&
        call.memory().accessible(call.address(4), sizeof(int), Access::write) == sizeof(int)) {
        call.memory().write(call.address(4), thread.id);
    }
}

/// `Options` is the argument that holds WNOHANG.
template <long HostNumber, unsigned Options>
std::int64_t wait_for_child(SystemCall& call) {
    constexpr Argument usage = arg::output(sizeof(rusage));
    constexpr bool has_details = HostNumber == SYS_waitid;
    const bool polls = !call.is_alone() && (call.integer(Options) & WNOHANG) == 0;
    call.arguments[Options] |= polls ? WNOHANG : 0;
    const std::int64_t result =
        has_details
            ? forward(call, HostNumber, {arg::number, arg::number, arg::output(sizeof(siginfo_t)), arg::number, usage})
            : forward(call, HostNumber, {arg::number, arg::output(sizeof(int)), arg::number, usage});
    const bool found_none =
        result == 0 &&
        (!has_details || (call.address(2) && call.memory().read<siginfo_t>(call.address(2)).si_pid == 0));
    return polls && found_none ? call.try_again_soon() : result;
}

constexpr auto child_rows = std::to_array<SystemCallRow>({
    {"execve", execute_path},
    {"execveat", execute_at},
    {"wait4", wait_for_child<SYS_wait4, 2>},
    {"waitid", wait_for_child<SYS_waitid, 3>},
    forwarded("pidfd_open", SYS_pidfd_open),
});

} // namespace

std::int64_t fork_process(SystemCall& call) {
    constexpr std::uint64_t for_host = CSIGNAL | CLONE_PARENT | CLONE_PIDFD | CLONE_FS | CLONE_UNTRACED |
                                       CLONE_SYSVSEM | CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                                       CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
    Process& process = call.process;
    const std::uint64_t flags = call.number(0);
    const bool waits = (flags & CLONE_VFORK) != 0;
    if ((flags & (CLONE_FILES | CLONE_SIGHAND)) != 0 || ((flags & CLONE_VM) != 0 && !waits)) {
        return call.unsupported("a process that shares its parent's memory or descriptors", EINVAL);
    }
    const bool tells_parent = (flags & (CLONE_PARENT_SETTID | CLONE_PIDFD)) != 0;
    static_cast<void>(call.memory().writable_bytes(call.address(2), tells_parent ? sizeof(int) : 0));
    std::array<int, 2> ends{-1, -1};
    if (waits && pipe2(ends.data(), O_CLOEXEC) != 0) {
        return -errno;
    }
    // Hidden, so that the child's pidfd gets the number that it would have.
    const HiddenDescriptor from_child{Descriptor{ends[0]}.number()};
    HiddenDescriptor to_parent{Descriptor{ends[1]}.number()};
    process.options.events.before_fork();

    // No signal may come between the fork and the child's fresh start.
    constexpr std::uint64_t every_signal = ~std::uint64_t{0};
    std::uint64_t mask = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &every_signal, &mask, sizeof mask);
    int pidfd = -1;
    const std::int64_t child = result_of(syscall(SYS_clone, flags & for_host, nullptr, &pidfd));
    if (child == 0) {
        become_child(call);
        if (waits) {
            process.vfork_parent.emplace(to_parent.number());
        }
        if ((flags & CLONE_VM) != 0) {
            call.memory().start_journal();
        }
        return 0;
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
    to_parent.close();
    if (child > 0 && tells_parent) {
        call.memory().write(call.address(2), (flags & CLONE_PIDFD) != 0 ? pidfd : static_cast<int>(child));
    }
    if (child > 0 && from_child.number() >= 0) {
        take_changes_of_child(call.memory(), from_child.number());
    }
    return child;
}

void send_changes_to_vfork_parent(Process& process) noexcept {
    AddressSpace& memory = process.machine.memory;
    if (!process.vfork_parent || !memory.keeps_journal()) {
        return;
    }
    std::string changes;
    memory.finish_journal([&](AddressRange range) {
        changes.append(as_characters(std::as_bytes(std::span(&range, 1))))
            .append(as_characters(memory.bytes(range.start, range.size())));
    });
    OutputFile(process.vfork_parent->number(), "vfork").try_write(changes);
    memory.start_journal();
}

void release_vfork_parent(Process& process) noexcept {
    send_changes_to_vfork_parent(process);
    process.vfork_parent.reset();
}

std::span<const SystemCallRow> child_calls() {
    return child_rows;
}

} // namespace abide::linux_os
