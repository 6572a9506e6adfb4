#include "emulator/os/signals.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

namespace abide::os {
namespace {

constexpr int first_real_time_signal = 32;

bool is_dropped(Process& process, int number) {
    const SignalAction& action = action_for(process, number);
    return action.is_ignored() || (action.is_default() && (process.ignored_by_default & signal_bit(number)) != 0);
}

std::uint64_t refused_by(const Thread& thread) {
    return thread.has_ended ? ~std::uint64_t{0} : thread.blocked_signals & ~(thread.wait ? thread.wait->signals : 0);
}

Thread* choose_receiver(Process& process, int number) {
    const auto takes_it = [&](const Thread& thread) { return (refused_by(thread) & signal_bit(number)) == 0; };
    if ((number == SIGPROF || number == SIGVTALRM) && takes_it(process.thread())) {
        return &process.thread();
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
bool start_handler(Process& process, siginfo_t info, const Fault* fault) {
    if (process.options.is_repeatable && (info.si_code == SI_USER || info.si_code == SI_TKILL)) {
        info.si_pid = process.host.process_id();
        info.si_uid = process.host.user(info.si_uid);
    }
    Thread& thread = process.thread();
    SignalAction& action = action_for(process, info.si_signo);
    if (!process.push_signal_frame(action, info, fault)) {
        return false;
    }
    thread.mask_before_call.reset();
    set_blocked(process, thread.blocked_signals | action.mask |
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

siginfo_t describe_fault(const Process& process, const Fault& fault) {
    const Machine& machine = process.machine;
    siginfo_t info{};
    info.si_signo = process.signal_of(fault);
    const Address address = faulting_address(machine.memory, machine.cpu, fault);
    info.si_addr = std::bit_cast<void*>(address);
    info.si_code = 1; // SEGV_MAPERR, BUS_ADRALN, ILL_ILLOPC and TRAP_BRKPT.
    if (fault.kind == Fault::Kind::past_end_of_file || fault.kind == Fault::Kind::failed_authentication ||
        (fault.kind == Fault::Kind::memory && machine.memory.find(address) != nullptr)) {
        info.si_code = 2; // BUS_ADRERR, ILL_ILLOPN and SEGV_ACCERR.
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

void set_action(Process& process, int number, const SignalAction& action) {
    SignalAction& kept = action_for(process, number);
    if ((signal_bit(number) & unblockable) != 0) {
        fail_with(EINVAL);
    }
    kept = action;
    mirror_action(process, number);
    if (action.is_caught() && number != SIGSEGV && number != SIGBUS && number != SIGILL && number != SIGFPE) {
        process.start_time_slices(); // So that it can interrupt a loop.
    }
    while (action.is_ignored() && take_signal(process, signal_bit(number))) {
    }
}

std::uint64_t ignored_signals(const Process& process) {
    std::uint64_t ignored = 0;
    for (std::size_t index = 0; index < process.signal_actions.size(); ++index) {
        ignored |= process.signal_actions.at(index).is_ignored() ? std::uint64_t{1} << index : 0;
    }
    return ignored;
}

void inherit_signals(Process& process) {
    Thread& thread = process.thread();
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
    set_blocked(process, heritage->blocked_signals);
    for (const siginfo_t& info : heritage->pending_signals) {
        process.pending_signals.add(info);
    }
}

void mirror_action(Process& process, int number) {
    using enum HostSignals::Disposition;
    const SignalAction& action = action_for(process, number);
    const auto unless_caught =
        action.is_ignored() || (is_dropped(process, number) && is_fatal_by_default(number)) ? ignored : by_default;
    HostSignals::set_disposition(
        number, action.is_caught() || (process.awaited_signals & signal_bit(number)) != 0 ? caught : unless_caught,
        static_cast<int>(action.flags & (SA_NOCLDSTOP | SA_NOCLDWAIT)));
}

void mirror_masks(Process& process) {
    std::uint64_t mask = refused_by(process.thread());
    const auto& threads = process.scheduler.threads();
    for (auto next = threads.begin(); next != threads.end() && mask != 0; ++next) {
        mask &= refused_by(next->second);
    }
    if (std::exchange(process.host_mask, mask) != mask) {
        HostSignals::set_blocked(mask);
    }
}

void set_blocked(Process& process, std::uint64_t mask) {
    process.thread().blocked_signals = mask & ~unblockable;
    mirror_masks(process);
}

void change_blocked(Process& process, int how, std::uint64_t signals) {
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) {
        fail_with(EINVAL);
    }
    const std::uint64_t kept = how == SIG_SETMASK ? 0 : process.thread().blocked_signals & ~signals;
    set_blocked(process, how == SIG_UNBLOCK ? kept : kept | signals);
}

std::uint64_t all_pending(const Process& process) {
    std::uint64_t on_host = 0;
    syscall(SYS_rt_sigpending, &on_host, sizeof on_host);
    return on_host | process.thread().pending_signals.mask() | process.pending_signals.mask();
}

SignalStack exchange_signal_stack(Process& process, std::optional<SignalStack> wanted, std::uint64_t least_size) {
    SignalStack old = process.thread().signal_stack;
    const bool is_in_use = old.holds(process.cpu().read_address(Register::sp));
    old.flags |= is_in_use ? SignalStack::in_use : 0;
    if (!wanted) {
        return old;
    }
    const std::uint32_t mode = wanted->flags & ~SignalStack::disarms;
    if (is_in_use || mode > SignalStack::disabled) {
        fail_with(is_in_use ? EPERM : EINVAL);
    }
    if (mode != SignalStack::disabled && wanted->size < least_size) {
        fail_with(ENOMEM);
    }
    process.thread().signal_stack = mode == SignalStack::disabled
                                        ? SignalStack{}
                                        : SignalStack{.start = untagged(wanted->start),
                                                      .flags = wanted->flags & SignalStack::disarms,
                                                      .size = wanted->size};
    return old;
}

siginfo_t own_signal(int number, const Thread* receiver) {
    siginfo_t info{};
    info.si_signo = number;
    info.si_code = receiver != nullptr ? SI_TKILL : SI_USER;
    info.si_pid = getpid();
    info.si_uid = getuid();
    return info;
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
            post_signal(process, is_for_writer ? &process.thread() : nullptr, info);
        }
    }
}

int next_signal(const Process& process) {
    const Thread& thread = process.thread();
    const std::uint64_t ready =
        (process.pending_signals.mask() | thread.pending_signals.mask()) & ~thread.blocked_signals;
    return ready != 0 ? std::countr_zero(ready) + 1 : 0;
}

std::optional<siginfo_t> take_signal(Process& process, std::uint64_t set) {
    Thread& thread = process.thread();
    const std::uint64_t ready = (process.pending_signals.mask() | thread.pending_signals.mask()) & set;
    const std::uint64_t lowest = ready & ~(ready - 1);
    return ((thread.pending_signals.mask() & lowest) != 0 ? thread.pending_signals : process.pending_signals)
        .take(lowest);
}

std::int64_t await_signal(Process& process, std::uint64_t set, siginfo_t& info) {
    set &= ~unblockable;
    for (std::uint64_t added = set & ~process.awaited_signals; added != 0; added &= added - 1) {
        process.awaited_signals |= added & ~(added - 1);
        mirror_action(process, std::countr_zero(added) + 1);
    }
    constexpr timespec at_once{};
    const std::uint64_t on_host =
        set & process.host_mask.value_or(process.thread().blocked_signals) & ~signal_bit(last_signal);
    const auto deadline = process.thread().progress.deadline;
    std::int64_t result = -EAGAIN;
    if (const auto taken = take_signal(process, set)) {
        info = *taken;
        result = info.si_signo;
    } else if (syscall(SYS_rt_sigtimedwait, &on_host, &info, &at_once, sizeof on_host) > 0) {
        result = info.si_signo;
    } else if (!has_passed(deadline)) {
        result = process.wait({.until = deadline, .signals = set, .restarts = false});
    }
    mirror_masks(process);
    return result;
}

void deliver_signals(Process& process) {
    Thread& thread = process.thread();
    const bool has_signal = next_signal(process) != 0;
    if (!has_signal && !thread.mask_before_call) {
        return;
    }
    if (has_signal && process.is_signal_return(process.cpu().read_address(Register::pc))) {
        return;
    }
    while (!process.ending) {
        const std::optional<siginfo_t> info = take_signal(process, ~thread.blocked_signals);
        if (!info) {
            if (const auto mask = std::exchange(thread.mask_before_call, std::nullopt)) {
                set_blocked(process, *mask);
            }
            return;
        }
        if (action_for(process, info->si_signo).is_caught()) {
            if (!start_handler(process, *info, nullptr)) {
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

bool catches_fault(Process& process, const Fault& fault) {
    const int number = process.signal_of(fault);
    return action_for(process, number).is_caught() && (process.thread().blocked_signals & signal_bit(number)) == 0 &&
           !process.cpu().has_aborted();
}

bool handle_fault(Process& process, const Fault& fault) {
    return catches_fault(process, fault) && start_handler(process, describe_fault(process, fault), &fault);
}

Address place_signal_frame(Process& process, const SignalAction& action, const Fault* fault, std::uint64_t size,
                           std::uint64_t red_zone) {
    const Thread& thread = process.thread();
    const SignalStack other = thread.signal_stack;
    const Address sp = untagged(process.cpu().read_address(Register::sp));
    const bool changes_stack = (action.flags & SA_ONSTACK) != 0 && other.size != 0 && !other.holds(sp);
    const Address start = ((changes_stack ? other.start + other.size : sp - red_zone) - size).rounded_down(16);
    if (process.memory().accessible(start, size, Access::write) != size) {
        return {};
    }
    if (Observer* observer = process.machine.observer) {
        if (fault != nullptr) {
            observer->on_handled_fault(*fault);
        }
        const bool on_other = changes_stack || other.holds(sp);
        observer->on_signal_entry({{on_other ? other.start : process.memory().find(start)->range.start, start},
                                   on_other || (thread.stack.is_exact && thread.stack.range.contains(start))});
    }
    return start;
}

std::uint32_t syndrome_of(const Fault& fault, bool is_mapped) {
    const std::uint32_t kind = fault.access == Access::execute ? 0x20 : 0x24;
    return kind << 26 | 1U << 25 | (fault.access == Access::write ? 1U << 6 : 0) | (is_mapped ? 0xfU : 0x7U);
}

} // namespace abide::os
