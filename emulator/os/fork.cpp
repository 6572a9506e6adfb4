#include "emulator/os/fork.hpp"

#include "emulator/os/signals.hpp"
#include "loader/byte_reader.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace abide::os {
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

void become_child(Process& process, bool shares_memory) {
    HostSignals::after_fork();
    process.is_forked = true;
    process.timers.clear();
    process.pending_signals = process.thread().pending_signals = {};
    process.vfork_parent.reset();
    process.memory().finish_journal([](AddressRange) {});
    if (shares_memory) {
        process.memory().start_journal();
    } else {
        process.memory().drop_uninherited();
    }
    process.options.events.in_child();
    process.scheduler.keep_only_current();
    process.host_mask.reset();
    mirror_masks(process);
}

} // namespace

std::int64_t fork_process(Process& process, std::uint64_t flags, int* pidfd) {
    constexpr std::uint64_t for_host = CSIGNAL | CLONE_PARENT | CLONE_PIDFD | CLONE_FS | CLONE_UNTRACED |
                                       CLONE_SYSVSEM | CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                                       CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
    const bool waits = (flags & CLONE_VFORK) != 0;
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
    const std::int64_t child = result_of(syscall(SYS_clone, flags & for_host, nullptr, pidfd));
    if (child == 0) {
        become_child(process, (flags & CLONE_VM) != 0);
        if (waits) {
            process.vfork_parent.emplace(to_parent.number());
        }
        return 0;
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
    to_parent.close();
    if (child > 0 && from_child.number() >= 0) {
        take_changes_of_child(process.memory(), from_child.number());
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

} // namespace abide::os
