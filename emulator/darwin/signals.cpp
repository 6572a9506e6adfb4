#include "emulator/darwin/signals.hpp"

#include "emulator/darwin/arguments.hpp"
#include "emulator/host_signals.hpp"
#include <algorithm>

namespace abide::darwin {
namespace {

constexpr int darwin_kill = 9;
constexpr int darwin_stop = 17;
constexpr std::uint32_t unblockable_signals = mask_of(darwin_kill) | mask_of(darwin_stop);

std::uint32_t deliverable(const Process& process) {
    return (process.pending_signals | process.thread().pending_signals) & ~process.thread().blocked_signals;
}

/// The host has to catch a signal that the guest blocks, too, so that it stays pending.
void mirror_action(Process& process, int number, bool is_blocked) {
    using enum HostSignals::Disposition;
    const Address handler = action_for(process, number).handler;
    HostSignals::set_disposition(
        host_value(signal_numbers(), number),
        handler == SignalAction::ignore
            ? ignored
            : (handler || is_blocked ? caught : by_default)); // NOLINT(readability-avoid-nested-conditional-operator)
}

/// Stands for _sigtramp. The registers of the interrupted code wait on the host.
Task run_handler(Process& process, int number, Address handler, Address info, std::uint32_t mask, CpuState interrupted,
                 std::optional<Wait> resumed) {
    co_await GuestCall(process, handler, static_cast<std::uint64_t>(number), info);
    process.cpu().restore(interrupted);
    process.thread().blocked_signals = mask;
    process.thread().wait = resumed;
    if (process.machine.observer != nullptr) {
        process.machine.observer->on_signal_return(info, true);
    }
}

void start_handler(Process& process, int number, const std::optional<Wait>& resumed) {
    constexpr std::uint64_t red_zone = 128;
    using SignalInfo = std::array<int, 26>;
    Cpu& cpu = process.cpu();
    Thread& thread = process.thread();
    const SignalAction action = action_for(process, number);
    const Address info = (cpu.read_address(Register::sp) - red_zone - sizeof(SignalInfo)).rounded_down(16);
    if (process.memory().accessible(info, sizeof(SignalInfo), Access::write) != sizeof(SignalInfo)) {
        process.ending = {
            .kind = Ending::Kind::signalled, .code = SIGILL, .cause = "there is no stack for a signal handler"};
        return;
    }
    if (process.machine.observer != nullptr) {
        process.machine.observer->on_signal_entry({.range = {process.memory().find(info)->range.start, info}});
    }
    process.memory().write(info, SignalInfo{number});
    Task task = run_handler(process, number, action.handler, info, thread.blocked_signals, cpu.state(), resumed);
    thread.blocked_signals |= action.mask | ((action.flags & sa_nodefer) != 0 ? 0 : mask_of(number));
    if ((action.flags & sa_resethand) != 0) {
        set_action(process, number, {});
    }
    cpu.write(Register::sp, info.value);
    cpu.write(Register::pc, (process.stubs.address_of("_sigtramp") + instruction_size).value);

    process.open_call(std::move(task));
}

} // namespace

void inherit_signals(Process& process) {
    for (const Constant& signal : signal_numbers()) {
        if (struct sigaction host{}; sigaction(signal.host, nullptr, &host) == 0 && host.sa_handler == SIG_IGN) {
            action_for(process, signal.darwin).handler = SignalAction::ignore;
        }
    }
}

SignalAction& action_for(Process& process, int number) {
    host_value(signal_numbers(), number);
    return process.signal_actions.at(static_cast<std::size_t>(number));
}

void set_action(Process& process, int number, SignalAction action) {
    SignalAction& kept = action_for(process, number);
    if ((mask_of(number) & unblockable_signals) != 0) {
        fail_with(EINVAL);
    }
    kept = action;
    mirror_action(process, number, (process.thread().blocked_signals & mask_of(number)) != 0);
    if (action.is_caught()) {
        process.start_time_slices(); // So that it can interrupt a loop.
    }
}

void set_blocked_signals(Process& process, std::uint32_t mask) {
    mask &= ~unblockable_signals;
    const std::uint32_t changed = mask ^ std::exchange(process.thread().blocked_signals, mask);
    for (const Constant& signal : signal_numbers()) {
        if ((changed & mask_of(signal.darwin)) != 0 && process.thread().number == 0) {
            mirror_action(process, signal.darwin, (mask & mask_of(signal.darwin)) != 0);
        }
    }
}

void collect_signals(Process& process) {
    for (const siginfo_t& caught : HostSignals::take_caught()) {
        process.pending_signals |= mask_of(to_darwin(signal_numbers(), caught.si_signo).value_or(1));
    }
}

bool restarts_calls(Process& process) {
    collect_signals(process);
    return std::ranges::none_of(signal_numbers(), [&](const Constant& signal) {
        const SignalAction& action = action_for(process, signal.darwin);
        return (deliverable(process) & mask_of(signal.darwin)) != 0 && action.is_caught() &&
               (action.flags & sa_restart) == 0;
    });
}

void deliver_signal(Process& process, const std::optional<Wait>& resumed) {
    process.thread().wait = resumed;
    if (deliverable(process) == 0) {
        return;
    }
    const int number = std::countr_zero(deliverable(process)) + 1;
    const bool from_outside = (process.thread().pending_signals & mask_of(number)) == 0;
    (from_outside ? process.pending_signals : process.thread().pending_signals) &= ~mask_of(number);
    const int host = host_value(signal_numbers(), number);
    if (const SignalAction& action = action_for(process, number); action.is_caught()) {
        process.thread().wait.reset();
        start_handler(process, number, resumed);
    } else if (!action.handler && is_fatal_by_default(host) && host != SIGPWR && host != SIGIO) {
        process.ending = {.kind = Ending::Kind::signalled, .code = host, .from_outside = from_outside};
    } else if (!action.handler && !is_fatal_by_default(host) && !process.options.confined) {
        HostSignals::set_disposition(host, HostSignals::Disposition::by_default);
        std::raise(host); // The host stops abide, or drops the signal.
    }
}

} // namespace abide::darwin
