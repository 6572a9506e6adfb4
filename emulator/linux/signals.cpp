// Dispositions and masks are kept, and default actions happen. A handler is remembered, and never run.
#include "emulator/linux/signals.hpp"

#include "emulator/host_signals.hpp"
#include "emulator/linux/system_call.hpp"

#include <bit>
#include <csignal>

namespace abide::linux_os {
namespace {

constexpr std::uint64_t default_handler = 0;
constexpr std::uint64_t ignoring_handler = 1;
constexpr int last_signal = 64;
constexpr std::uint64_t unblockable = signal_bit(SIGKILL) | signal_bit(SIGSTOP);

SignalAction& action_for(Process& process, int number) {
    if (number < 1 || number > last_signal) {
        fail_with(EINVAL);
    }
    return process.signal_actions.at(static_cast<std::size_t>(number - 1));
}

void require_mask_size(std::uint64_t size) {
    if (size != sizeof(std::uint64_t)) {
        fail_with(EINVAL);
    }
}

std::int64_t exchange_action(SystemCall& call) {
    require_mask_size(call.number(3));
    const int number = call.integer(0);
    SignalAction& action = action_for(call.process, number);
    const SignalAction old = action;
    if (call.address(1)) {
        if ((signal_bit(number) & unblockable) != 0) {
            return -EINVAL;
        }
        action = call.memory().read<SignalAction>(call.address(1));
        // A program built with -pg only loses its samples if the profiler's handler never runs.
        const bool ignored =
            action.handler == ignoring_handler || (number == SIGPROF && action.handler != default_handler);
        HostSignals::set_disposition(number, ignored ? HostSignals::Disposition::ignored
                                                     : HostSignals::Disposition::by_default);
    }
    if (call.address(2)) {
        call.memory().write(call.address(2), old);
    }
    return 0;
}

std::int64_t exchange_mask(SystemCall& call) {
    require_mask_size(call.number(3));
    std::uint64_t& blocked = call.thread.blocked_signals;
    const std::uint64_t old = blocked;
    if (call.address(1)) {
        const auto given = call.memory().read<std::uint64_t>(call.address(1)) & ~unblockable;
        switch (call.integer(0)) {
        case SIG_BLOCK:
            blocked |= given;
            break;
        case SIG_UNBLOCK:
            blocked &= ~given;
            break;
        case SIG_SETMASK:
            blocked = given;
            break;
        default:
            return -EINVAL;
        }
        HostSignals::set_blocked(blocked);
    }
    if (call.address(2)) {
        call.memory().write(call.address(2), old);
    }
    return 0;
}

std::int64_t list_pending(SystemCall& call) {
    require_mask_size(call.number(1));
    std::uint64_t from_host = 0;
    syscall(SYS_rt_sigpending, &from_host, sizeof from_host);
    call.memory().write(call.address(0), from_host | call.thread.pending_signals);
    return 0;
}

std::int64_t exchange_stack(SystemCall& call) {
    const SignalStack old = call.thread.signal_stack;
    if (call.address(0)) {
        constexpr std::uint64_t least_size = 5120;
        const auto wanted = call.memory().read<SignalStack>(call.address(0));
        if ((wanted.flags & SignalStack::disabled) == 0 && wanted.size < least_size) {
            return -ENOMEM;
        }
        call.thread.signal_stack = wanted;
    }
    if (call.address(1)) {
        call.memory().write(call.address(1), old);
    }
    return 0;
}

/// `Target` is the argument that names the receiver, and the signal comes after it.
template <long HostNumber, unsigned Target>
std::int64_t send_signal(SystemCall& call) {
    const int number = call.integer(Target + 1);
    if (call.integer(Target) != call.thread.id || number < 1 || number > last_signal) {
        return forward(call, HostNumber, {});
    }
    call.thread.pending_signals |= signal_bit(number);
    return 0;
}

constexpr auto signal_rows = std::to_array<SystemCallRow>({
    {"rt_sigaction", exchange_action},
    {"rt_sigprocmask", exchange_mask},
    {"rt_sigpending", list_pending},
    {"sigaltstack", exchange_stack},
    {"kill", send_signal<SYS_kill, 0>},
    {"tkill", send_signal<SYS_tkill, 0>},
    {"tgkill", send_signal<SYS_tgkill, 1>},
});

} // namespace

std::span<const SystemCallRow> signal_calls() {
    return signal_rows;
}

void inherit_signals(Process& process, Thread& thread) {
    for (int number = 1; number <= last_signal; ++number) {
        if (struct sigaction host{}; sigaction(number, nullptr, &host) == 0 && host.sa_handler == SIG_IGN) {
            action_for(process, number).handler = ignoring_handler;
        }
    }
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &thread.blocked_signals, sizeof thread.blocked_signals);
}

void deliver_pending_signals(Process& process, Thread& thread) {
    while (!process.ending && (thread.pending_signals & ~thread.blocked_signals) != 0) {
        const int number = std::countr_zero(thread.pending_signals & ~thread.blocked_signals) + 1;
        thread.pending_signals &= ~signal_bit(number);
        const std::uint64_t handler = action_for(process, number).handler;
        if (handler == default_handler && !is_fatal_by_default(number)) {
            std::raise(number); // The host stops abide, or drops the signal.
        } else if (handler != ignoring_handler) {
            end_by_signal(process, {.code = number});
        }
    }
}

void end_by_signal(Process& process, Ending ending) {
    const std::uint64_t handler = action_for(process, ending.code).handler;
    if (handler != default_handler && handler != ignoring_handler) {
        const std::string what = text("the program's handler for {}", signal_name(ending.code));
        // A signal that a program sends itself is part of its work, so dying of it would be a wrong result.
        if (!ending.fault && !ending.from_outside) {
            throw Error(process.options.program, text("needs {} to run, and abide does not run signal handlers", what),
                        "run this program under qemu-aarch64");
        }
        process.note_unsupported("running " + what);
    }
    ending.kind = Ending::Kind::signalled;
    process.ending = ending;
}

} // namespace abide::linux_os
