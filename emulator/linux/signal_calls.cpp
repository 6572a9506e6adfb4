// System calls that send signals, wait for them, and say what they are to do.
#include "emulator/linux/signal_frame.hpp"
#include "emulator/linux/signals.hpp"
#include "emulator/linux/system_call.hpp"

#include <sys/signalfd.h>

namespace abide::linux_os {
namespace {

void require_mask_size(std::uint64_t size) {
    if (size != sizeof(std::uint64_t)) {
        fail_with(EINVAL);
    }
}

std::int64_t exchange_action(SystemCall& call) {
    require_mask_size(call.number(3));
    Process& process = call.process;
    const int number = call.integer(0);
    SignalAction& action = action_for(process, number);
    const SignalAction old = action;
    if (call.address(1)) {
        if ((signal_bit(number) & unblockable) != 0) {
            return -EINVAL;
        }
        action = call.memory().read<SignalAction>(call.address(1));
        mirror_action(process, number);
        if (action.is_caught() && number != SIGSEGV && number != SIGBUS && number != SIGILL && number != SIGFPE) {
            process.start_time_slices(); // So that it can interrupt a loop.
        }
        while (action.is_ignored() && take_signal(process, call.thread, signal_bit(number))) {
        }
    }
    call.write_if_asked(2, old);
    return 0;
}

std::int64_t exchange_mask(SystemCall& call) {
    require_mask_size(call.number(3));
    const std::uint64_t old = call.thread.blocked_signals;
    if (call.address(1)) {
        const auto given = call.memory().read<std::uint64_t>(call.address(1));
        const std::array masks{old | given, old & ~given, given};
        if (call.integer(0) < SIG_BLOCK || call.integer(0) > SIG_SETMASK) {
            return -EINVAL;
        }
        set_blocked(call.process, call.thread, masks.at(static_cast<std::size_t>(call.integer(0))));
    }
    call.write_if_asked(2, old);
    return 0;
}

std::int64_t list_pending(SystemCall& call) {
    require_mask_size(call.number(1));
    std::uint64_t from_host = 0;
    syscall(SYS_rt_sigpending, &from_host, sizeof from_host);
    call.memory().write(call.address(0),
                        from_host | call.thread.pending_signals.mask() | call.process.pending_signals.mask());
    return 0;
}

std::int64_t exchange_stack(SystemCall& call) {
    constexpr std::uint64_t least_size = 5120;
    SignalStack old = call.thread.signal_stack;
    const bool is_in_use = old.holds(call.process.machine.cpu.read_address(Register::sp));
    old.flags |= is_in_use ? SignalStack::in_use : 0;
    if (call.address(0)) {
        const auto wanted = call.memory().read<SignalStack>(call.address(0));
        const std::uint32_t mode = wanted.flags & ~SignalStack::disarms;
        if (is_in_use || mode > SignalStack::disabled) {
            return is_in_use ? -EPERM : -EINVAL;
        }
        if (mode != SignalStack::disabled && wanted.size < least_size) {
            return -ENOMEM;
        }
        call.thread.signal_stack = mode == SignalStack::disabled
                                       ? SignalStack{}
                                       : SignalStack{.start = untagged(wanted.start),
                                                     .flags = wanted.flags & SignalStack::disarms,
                                                     .size = wanted.size};
    }
    call.write_if_asked(1, old);
    return 0;
}

std::int64_t return_from_handler(SystemCall& call) {
    if (!pop_signal_frame(call.process, call.thread)) {
        call.process.ending = {.kind = Ending::Kind::signalled,
                               .code = SIGSEGV,
                               .cause = "a signal handler has returned with a wrong sp, or has overwritten its frame"};
    }
    return no_result;
}

/// Only the host's kernel can hand a signal to a signalfd.
void pass_to_host(const siginfo_t& info) {
    syscall(SYS_rt_sigqueueinfo, getpid(), info.si_signo, &info);
}

/// `details` is the argument that points to a siginfo_t, if there is one.
std::int64_t send_to_self(SystemCall& call, Thread* receiver, int number, std::optional<unsigned> details) {
    if (number == 0) {
        return 0;
    }
    action_for(call.process, number);
    siginfo_t info{};
    info.si_code = receiver != nullptr ? SI_TKILL : SI_USER;
    info.si_pid = getpid();
    info.si_uid = getuid();
    info = details ? call.memory().read<siginfo_t>(call.address(*details)) : info;
    info.si_signo = number;
    if ((call.process.descriptor_signals & call.process.host_mask.value_or(0) & signal_bit(number)) != 0) {
        pass_to_host(info);
    } else {
        post_signal(call.process, receiver, info);
    }
    return 0;
}

template <long HostNumber>
std::int64_t signal_process(SystemCall& call) {
    constexpr bool has_details = HostNumber == SYS_rt_sigqueueinfo;
    if (call.integer(0) != getpid()) {
        return forward(call, HostNumber,
                       {arg::number, arg::number, has_details ? arg::input(sizeof(siginfo_t)) : arg::number});
    }
    return send_to_self(call, nullptr, call.integer(1), has_details ? std::optional(2U) : std::nullopt);
}

template <long HostNumber>
std::int64_t signal_thread(SystemCall& call) {
    constexpr bool has_details = HostNumber == SYS_rt_tgsigqueueinfo;
    constexpr unsigned target = HostNumber == SYS_tkill ? 0 : 1;
    Thread* receiver = call.process.scheduler.find(call.integer(target));
    if (receiver == nullptr || (target == 1 && call.integer(0) != getpid())) {
        return call.integer(target) == getpid() ? -ESRCH
                                                : forward(call, HostNumber,
                                                          {arg::number, arg::number, arg::number,
                                                           has_details ? arg::input(sizeof(siginfo_t)) : arg::number});
    }
    return send_to_self(call, receiver, call.integer(target + 1), has_details ? std::optional(3U) : std::nullopt);
}

std::int64_t suspend(SystemCall& call) {
    call.replace_mask(call.address(0), call.number(1));
    return call.wait({.restarts = false});
}

std::int64_t wait_for_signal(SystemCall& call) {
    require_mask_size(call.number(3));
    Process& process = call.process;
    const std::uint64_t set = call.memory().read<std::uint64_t>(call.address(0)) & ~unblockable;
    for (std::uint64_t added = set & ~process.awaited_signals; added != 0; added &= added - 1) {
        process.awaited_signals |= added & ~(added - 1);
        mirror_action(process, std::countr_zero(added) + 1);
    }
    const auto deadline = call.deadline_after(2);
    std::optional<siginfo_t> info = take_signal(process, call.thread, set);
    if (siginfo_t held{}; !info) {
        constexpr timespec at_once{};
        const std::uint64_t on_host =
            set & process.host_mask.value_or(call.thread.blocked_signals) & ~signal_bit(last_signal);
        info = syscall(SYS_rt_sigtimedwait, &on_host, &held, &at_once, sizeof on_host) > 0 ? std::optional(held)
                                                                                           : std::nullopt;
    }
    std::int64_t result = info ? info->si_signo : -EAGAIN;
    if (!info && !has_passed(deadline)) {
        result = call.wait({.until = deadline, .signals = set, .restarts = false});
    }
    mirror_masks(process);
    if (info) {
        call.write_if_asked(1, *info);
    }
    return result;
}

std::int64_t open_signal_descriptor(SystemCall& call) {
    const std::int64_t result = forward(call, SYS_signalfd4, {arg::descriptor, arg::input(sizeof(std::uint64_t))});
    if (result >= 0) {
        Process& process = call.process;
        process.descriptor_signals |= call.memory().read<std::uint64_t>(call.address(1));
        mirror_masks(process);
        while (const auto info =
                   take_signal(process, call.thread, process.descriptor_signals & process.host_mask.value_or(0))) {
            pass_to_host(*info);
        }
    }
    return result;
}

constexpr auto signal_rows = std::to_array<SystemCallRow>({
    {"rt_sigaction", exchange_action},
    {"rt_sigprocmask", exchange_mask},
    {"rt_sigpending", list_pending},
    {"rt_sigreturn", return_from_handler},
    {"rt_sigsuspend", suspend},
    {"rt_sigtimedwait", wait_for_signal},
    {"sigaltstack", exchange_stack},
    {"signalfd4", open_signal_descriptor},
    {"kill", signal_process<SYS_kill>},
    {"rt_sigqueueinfo", signal_process<SYS_rt_sigqueueinfo>},
    {"tkill", signal_thread<SYS_tkill>},
    {"tgkill", signal_thread<SYS_tgkill>},
    {"rt_tgsigqueueinfo", signal_thread<SYS_rt_tgsigqueueinfo>},
    forwarded("pidfd_send_signal", SYS_pidfd_send_signal,
              {arg::descriptor, arg::number, arg::input(sizeof(siginfo_t))}),
});

} // namespace

std::span<const SystemCallRow> signal_calls() {
    return signal_rows;
}

} // namespace abide::linux_os
