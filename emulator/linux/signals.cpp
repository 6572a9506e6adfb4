#include "emulator/linux/signals.hpp"

#include "emulator/linux/signal_frame.hpp"
#include "emulator/memory/code.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

namespace abide::linux_os {
namespace {

constexpr int first_real_time_signal = 32;

bool is_dropped(Process& process, int number) {
    const SignalAction& action = action_for(process, number);
    return action.is_ignored() ||
           (action.is_default() && (number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH));
}

std::uint64_t refused_by(const Thread& thread) {
    return thread.has_ended ? ~std::uint64_t{0} : thread.blocked_signals & ~(thread.wait ? thread.wait->signals : 0);
}

Thread* choose_receiver(Process& process, int number) {
    const auto takes_it = [&](const Thread& thread) { return (refused_by(thread) & signal_bit(number)) == 0; };
    if ((number == SIGPROF || number == SIGVTALRM) && takes_it(process.scheduler.current())) {
        return &process.scheduler.current();
    }
    for (auto& [id, thread] : process.scheduler.threads()) {
        if (takes_it(thread)) {
            return &thread;
        }
    }
    return nullptr;
}

void post_timer_signal(Process& process, siginfo_t info) {
    const auto found = process.timers.find(info.si_timerid);
    if (found == process.timers.end() || found->second.signal == 0) {
        return;
    }
    const SignalTimer& timer = found->second;
    Thread* thread = process.scheduler.find(timer.thread);
    const auto& queued = (thread != nullptr ? thread->pending_signals : process.pending_signals).all();
    const bool is_queued = std::ranges::any_of(queued, [&](const siginfo_t& other) {
        return other.si_code == SI_TIMER && other.si_timerid == info.si_timerid;
    });
    info.si_signo = timer.signal;
    info.si_value = timer.value;
    if (!is_queued && (thread != nullptr || timer.thread == 0)) {
        post_signal(process, thread, info);
    }
}

/// False if there is no room for the frame.
bool start_handler(Process& process, Thread& thread, const siginfo_t& info, const Fault* fault) {
    SignalAction& action = action_for(process, info.si_signo);
    if (!push_signal_frame(process, thread, action, info, fault)) {
        return false;
    }
    thread.mask_before_call.reset();
    set_blocked(process, thread,
                thread.blocked_signals | action.mask |
                    ((action.flags & SA_NODEFER) != 0 ? 0 : signal_bit(info.si_signo)));
    if ((action.flags & SA_RESETHAND) != 0) {
        action.handler = 0;
        mirror_action(process, info.si_signo);
    }
    return true;
}

void take_default_action(Process& process, const siginfo_t& info) {
    if (is_fatal_by_default(info.si_signo)) {
        const bool is_own = info.si_code <= 0 && info.si_code != SI_TIMER && info.si_pid == getpid();
        process.ending = {.kind = Ending::Kind::signalled, .code = info.si_signo, .from_outside = !is_own};
    } else if (!process.options.confined) {
        HostSignals::set_disposition(info.si_signo, HostSignals::Disposition::by_default);
        kill(getpid(), info.si_signo); // The host stops abide.
        mirror_action(process, info.si_signo);
    }
}

siginfo_t describe_fault(const Machine& machine, const Fault& fault) {
    siginfo_t info{};
    info.si_signo = signal_for(fault.kind);
    const Address address = faulting_address(machine.memory, machine.cpu, fault);
    info.si_addr = std::bit_cast<void*>(address);
    info.si_code = 1; // SEGV_MAPERR, BUS_ADRALN, ILL_ILLOPC and TRAP_BRKPT.
    if (fault.kind == Fault::Kind::past_end_of_file ||
        (fault.kind == Fault::Kind::memory && machine.memory.find(address) != nullptr)) {
        info.si_code = 2; // BUS_ADRERR and SEGV_ACCERR.
    }
    return info;
}

} // namespace

void PendingSignals::add(const siginfo_t& info) {
    constexpr std::size_t most_queued = 1 << 16;
    if ((mask_ & signal_bit(info.si_signo)) == 0 ||
        (info.si_signo >= first_real_time_signal && queue_.size() < most_queued)) {
        mask_ |= signal_bit(info.si_signo);
        queue_.push_back(info);
    }
}

std::optional<siginfo_t> PendingSignals::take(std::uint64_t set) {
    if ((mask_ & set) == 0) {
        return std::nullopt;
    }
    const int number = std::countr_zero(mask_ & set) + 1;
    const auto oldest = std::ranges::find(queue_, number, &siginfo_t::si_signo);
    const siginfo_t info = *oldest;
    if (const auto rest = queue_.erase(oldest);
        std::ranges::find(rest, queue_.end(), number, &siginfo_t::si_signo) == queue_.end()) {
        mask_ &= ~signal_bit(number);
    }
    return info;
}

SignalAction& action_for(Process& process, int number) {
    if (number < 1 || number > last_signal) {
        fail_with(EINVAL);
    }
    return process.signal_actions.at(static_cast<std::size_t>(number - 1));
}

std::uint64_t ignored_signals(const Process& process) {
    std::uint64_t ignored = 0;
    for (std::size_t index = 0; index < process.signal_actions.size(); ++index) {
        ignored |= process.signal_actions.at(index).is_ignored() ? std::uint64_t{1} << index : 0;
    }
    return ignored;
}

void inherit_signals(Process& process) {
    Thread& thread = process.scheduler.current();
    const auto& heritage = process.options.heritage;
    for (int number = 1; number <= last_signal; ++number) {
        if (struct sigaction host{}; heritage ? (heritage->ignored_signals & signal_bit(number)) != 0
                                              : sigaction(number, nullptr, &host) == 0 && host.sa_handler == SIG_IGN) {
            action_for(process, number).handler = SignalAction::ignore;
        }
    }
    if (!heritage) {
        syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &thread.blocked_signals, sizeof thread.blocked_signals);
        return;
    }
    set_blocked(process, thread, heritage->blocked_signals);
    for (const siginfo_t& info : heritage->pending_signals) {
        process.pending_signals.add(info);
    }
}

void mirror_action(Process& process, int number) {
    using enum HostSignals::Disposition;
    const SignalAction& action = action_for(process, number);
    const auto unless_caught = action.is_ignored() ? ignored : by_default;
    HostSignals::set_disposition(
        number, action.is_caught() || (process.awaited_signals & signal_bit(number)) != 0 ? caught : unless_caught,
        static_cast<int>(action.flags & (SA_NOCLDSTOP | SA_NOCLDWAIT)));
}

void mirror_masks(Process& process) {
    std::uint64_t mask = refused_by(process.scheduler.current());
    const auto& threads = process.scheduler.threads();
    for (auto next = threads.begin(); next != threads.end() && mask != 0; ++next) {
        mask &= refused_by(next->second);
    }
    if (std::exchange(process.host_mask, mask) != mask) {
        HostSignals::set_blocked(mask);
    }
}

void set_blocked(Process& process, Thread& thread, std::uint64_t mask) {
    thread.blocked_signals = mask & ~unblockable;
    mirror_masks(process);
}

void post_signal(Process& process, Thread* thread, const siginfo_t& info) {
    const std::uint64_t bit = signal_bit(info.si_signo);
    thread = thread != nullptr ? thread : choose_receiver(process, info.si_signo);
    if (thread == nullptr) {
        process.pending_signals.add(info);
    } else if ((thread->blocked_signals & bit) != 0 || !is_dropped(process, info.si_signo)) {
        thread->pending_signals.add(info);
        if ((refused_by(*thread) & bit) == 0) {
            process.scheduler.wake(*thread);
        }
    }
}

void collect_signals(Process& process) {
    for (const siginfo_t& info : HostSignals::take_caught()) {
        if (info.si_code == SI_TIMER) {
            post_timer_signal(process, info);
        } else {
            // These two answer a write of the current thread's.
            const bool is_for_writer =
                (info.si_signo == SIGPIPE || info.si_signo == SIGXFSZ) && info.si_pid == getpid();
            post_signal(process, is_for_writer ? &process.scheduler.current() : nullptr, info);
        }
    }
}

int next_signal(const Process& process, const Thread& thread) {
    const std::uint64_t ready =
        (process.pending_signals.mask() | thread.pending_signals.mask()) & ~thread.blocked_signals;
    return ready != 0 ? std::countr_zero(ready) + 1 : 0;
}

std::optional<siginfo_t> take_signal(Process& process, Thread& thread, std::uint64_t set) {
    const std::uint64_t ready = (process.pending_signals.mask() | thread.pending_signals.mask()) & set;
    const std::uint64_t lowest = ready & ~(ready - 1);
    return ((thread.pending_signals.mask() & lowest) != 0 ? thread.pending_signals : process.pending_signals)
        .take(lowest);
}

void deliver_signals(Process& process, Thread& thread) {
    while (!process.ending) {
        const std::optional<siginfo_t> info = take_signal(process, thread, ~thread.blocked_signals);
        if (!info) {
            if (const auto mask = std::exchange(thread.mask_before_call, std::nullopt)) {
                set_blocked(process, thread, *mask);
            }
            return;
        }
        if (action_for(process, info->si_signo).is_caught()) {
            if (!start_handler(process, thread, *info, nullptr)) {
                process.ending = {.kind = Ending::Kind::signalled,
                                  .code = SIGSEGV,
                                  .cause =
                                      text("the stack has no room for the handler of {}", signal_name(info->si_signo))};
            }
        } else if (!is_dropped(process, info->si_signo)) {
            take_default_action(process, *info);
        }
    }
}

bool handle_fault(Process& process, const Fault& fault) {
    Thread& thread = process.scheduler.current();
    const int number = signal_for(fault.kind);
    return action_for(process, number).is_caught() && (thread.blocked_signals & signal_bit(number)) == 0 &&
           !process.machine.cpu.has_aborted() &&
           start_handler(process, thread, describe_fault(process.machine, fault), &fault);
}

} // namespace abide::linux_os
