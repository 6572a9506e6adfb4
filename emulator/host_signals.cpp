#include "emulator/host_signals.hpp"

#include "emulator/memory/host_faults.hpp"
#include "support/error.hpp"

#include <poll.h>
#include <sys/time.h>

#include "emulator/engine/cpu.hpp"
#include "emulator/engine/unicorn/abort_guard.hpp"
#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace abide {
namespace {

using Seconds = std::chrono::duration<double>;
using Disposition = HostSignals::Disposition;

/// All timers raise one signal, and their values tell them apart.
enum class Timer : std::uint8_t { guests, limit, nudge };

constexpr int time_is_up = -1;
constexpr double repeat_seconds = 0.02;

std::atomic<Cpu*> running_cpu = nullptr;
std::atomic<int> first_signal = 0;
std::atomic<bool> has_input = false;
std::array<std::atomic<Disposition>, last_signal + 1> dispositions{};
std::array<siginfo_t, 1024> caught_ring;
std::atomic<std::size_t> caught_count = 0;
std::atomic<std::size_t> taken_count = 0;
timer_t limit_timer{};
timer_t nudge_timer{};
std::chrono::steady_clock::time_point timer_set_at;
std::optional<double> timer_seconds;

int timer_signal() {
    return SIGRTMAX;
}

/// In memory/host_faults.cpp and engine/unicorn/abort_guard.cpp.
bool has_own_handler(int number) {
    return number == SIGSEGV || number == SIGBUS || number == SIGABRT;
}

bool may_report_own_fault(int number) {
    return has_own_handler(number) || number == SIGILL || number == SIGFPE || number == SIGTRAP || number == SIGSYS;
}

/// Those that abide needs for itself, and those that the host's C library keeps, are never blocked or ignored.
bool is_mirrored(int number) {
    const bool is_reserved = (number > SIGSYS && number < SIGRTMIN) || number == timer_signal();
    return !may_report_own_fault(number) && !is_reserved && number != SIGKILL && number != SIGSTOP;
}

sigevent event_of(Timer which) {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = timer_signal();
    event.sigev_value.sival_int = static_cast<int>(which);
    return event;
}

void create_timers() {
    for (const auto& [timer, which] : {std::pair{&limit_timer, Timer::limit}, {&nudge_timer, Timer::nudge}}) {
        if (sigevent event = event_of(which); timer_create(CLOCK_MONOTONIC, &event, timer) != 0) {
            throw ToolFailure("timer", describe_errno(errno), "raise `ulimit -i`");
        }
    }
    first_signal = 0;
    taken_count = caught_count.load();
}

/// The timers repeat, because one signal can be lost just before the engine starts or a system call blocks.
void start_timer(timer_t timer, double seconds) {
    constexpr double longest = 1e9;
    double whole = 0;
    const double fraction = std::modf(std::clamp(seconds, 0.0, longest), &whole);
    const itimerspec setting{{0, static_cast<long>(repeat_seconds * 1e9)},
                             {static_cast<time_t>(whole), std::max(1L, static_cast<long>(fraction * 1e9))}};
    timer_settime(timer, 0, &setting, nullptr);
}

void end_run_by(int cause) {
    if (int none = 0; first_signal.compare_exchange_strong(none, cause)) {
        start_timer(limit_timer, repeat_seconds);
    }
    if (Cpu* cpu = running_cpu) {
        cpu->halt();
    }
}

void keep_for_guest(const siginfo_t& info) {
    if (caught_count - taken_count < caught_ring.size()) {
        caught_ring[caught_count % caught_ring.size()] = info;
        ++caught_count;
        start_timer(nudge_timer, repeat_seconds);
    }
}

void on_signal(int number, siginfo_t* info, void* /*context*/) {
    const int saved_errno = errno;
    if (number == timer_signal() && info->si_code == SI_TIMER) {
        if (const auto which = static_cast<Timer>(info->si_value.sival_int); which == Timer::limit) {
            end_run_by(time_is_up);
        } else if (which == Timer::guests) {
            keep_for_guest(*info);
        }
    } else if (number == timer_signal() && info->si_code > 0) {
        has_input = true;
        start_timer(nudge_timer, repeat_seconds);
    } else if (may_report_own_fault(number) && info->si_code > 0) {
        std::signal(number, SIG_DFL);
        std::raise(number);
    } else {
        HostSignals::accept(*info);
    }
    errno = saved_errno;
}

void install_handler(int number, int flags = 0) {
    struct sigaction action{};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | flags;
    sigfillset(&action.sa_mask);
    sigaction(number, &action, nullptr);
}

} // namespace

HostSignals::HostSignals() {
    create_timers();
    timer_set_at = {};
    timer_seconds.reset();
    forward_sent_faults(accept);
    forward_sent_aborts(accept);
    for (int number = 1; number <= last_signal; ++number) {
        dispositions.at(static_cast<std::size_t>(number)) = Disposition::by_default;
        if (is_mirrored(number) || number == timer_signal()) {
            struct sigaction previous{};
            sigaction(number, nullptr, &previous);
            previous_actions_.emplace_back(number, previous);
            if (number == timer_signal() || (is_fatal_by_default(number) && previous.sa_handler != SIG_IGN)) {
                install_handler(number);
            }
        }
    }
    sigset_t only_timer;
    sigemptyset(&only_timer);
    sigaddset(&only_timer, timer_signal());
    sigprocmask(SIG_UNBLOCK, &only_timer, &previous_mask_);
}

HostSignals::~HostSignals() {
    running_cpu = nullptr;
    // What the guest left pending is taken here, and its timers are cancelled, so that neither kills abide later.
    for (const auto which : {ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF}) {
        constexpr itimerval never{};
        setitimer(which, &never, nullptr);
    }
    first_signal = time_is_up;
    sigprocmask(SIG_SETMASK, &previous_mask_, nullptr);
    forward_sent_faults(nullptr);
    timer_delete(limit_timer);
    timer_delete(nudge_timer);
    for (const auto& [number, action] : previous_actions_) {
        sigaction(number, &action, nullptr);
    }
}

std::shared_ptr<HostSignals> HostSignals::shared() {
    static std::weak_ptr<HostSignals> existing;
    std::shared_ptr<HostSignals> signals = existing.lock();
    existing = signals = signals ? signals : std::make_shared<HostSignals>();
    return signals;
}

void HostSignals::after_fork() {
    create_timers();
    if (timer_seconds) {
        start_timer(limit_timer, *timer_seconds - Seconds(std::chrono::steady_clock::now() - timer_set_at).count());
    }
}

void HostSignals::halt_on_signal(Cpu* cpu) {
    running_cpu = cpu;
    if (cpu != nullptr && first_signal != 0) {
        cpu->halt();
    }
}

void HostSignals::limit_time(std::optional<double> seconds) {
    // Setting the timer costs more than a short call does, and so does reading the exact time.
    timespec coarse{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &coarse);
    const std::chrono::steady_clock::time_point now(std::chrono::seconds(coarse.tv_sec) +
                                                    std::chrono::nanoseconds(coarse.tv_nsec));
    if (seconds && received() == 0 && Seconds(now - timer_set_at).count() > std::min(*seconds / 100, 1.0)) {
        timer_set_at = now;
        timer_seconds = seconds;
        start_timer(limit_timer, *seconds);
        int expired = time_is_up;
        first_signal.compare_exchange_strong(expired, 0);
    }
}

bool HostSignals::timed_out() {
    return first_signal == time_is_up;
}

int HostSignals::received() {
    return timed_out() ? 0 : first_signal.load();
}

void HostSignals::set_disposition(int number, Disposition disposition, int flags) {
    dispositions.at(static_cast<std::size_t>(number)) = disposition;
    if (!is_mirrored(number)) {
        if (may_report_own_fault(number) && !has_own_handler(number) && disposition != Disposition::by_default) {
            install_handler(number);
        }
    } else if (disposition == Disposition::caught ||
               (disposition == Disposition::by_default && is_fatal_by_default(number))) {
        install_handler(number, flags);
    } else {
        struct sigaction action{};
        action.sa_handler = disposition == Disposition::ignored ? SIG_IGN : SIG_DFL;
        action.sa_flags = flags;
        sigaction(number, &action, nullptr);
    }
}

void HostSignals::set_blocked(std::uint64_t mask) {
    sigset_t blocked;
    sigemptyset(&blocked);
    for (int number = 1; number <= last_signal; ++number) {
        if ((mask & signal_bit(number)) != 0 && is_mirrored(number)) {
            sigaddset(&blocked, number);
        }
    }
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
}

void HostSignals::accept(const siginfo_t& info) {
    const Disposition disposition = dispositions[static_cast<std::size_t>(info.si_signo)];
    if (disposition == Disposition::caught) {
        keep_for_guest(info);
    } else if (disposition == Disposition::by_default) {
        end_run_by(info.si_signo);
    }
}

void HostSignals::prepare_for_exec(std::uint64_t ignored, std::uint64_t blocked) {
    // execve itself resets the signals that have handlers.
    for (int number = 1; number <= last_signal; ++number) {
        if ((ignored & signal_bit(number)) != 0 && may_report_own_fault(number) && !has_own_handler(number)) {
            std::signal(number, SIG_IGN);
        }
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, nullptr, sizeof blocked);
}

std::vector<siginfo_t> HostSignals::take_caught() {
    std::vector<siginfo_t> caught;
    if (taken_count != caught_count) {
        constexpr itimerspec never{};
        timer_settime(nudge_timer, 0, &never, nullptr);
    }
    for (; taken_count != caught_count; ++taken_count) {
        caught.push_back(caught_ring[taken_count % caught_ring.size()]);
    }
    return caught;
}

void HostSignals::notice_input(int descriptor) {
    fcntl(descriptor, F_SETOWN, getpid());
    fcntl(descriptor, F_SETSIG, timer_signal());
    fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_ASYNC);
}

bool HostSignals::take_input() {
    if (!has_input) {
        return false;
    }
    constexpr itimerspec never{};
    if (taken_count == caught_count) {
        timer_settime(nudge_timer, 0, &never, nullptr);
    }
    return has_input.exchange(false);
}

sigevent HostSignals::timer_event() {
    return event_of(Timer::guests);
}

void HostSignals::sleep(std::optional<std::chrono::nanoseconds> longest, std::span<pollfd> descriptors) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    if (first_signal == 0 && taken_count == caught_count && !has_input) {
        const std::int64_t nanoseconds = std::max<std::int64_t>(longest ? longest->count() : 0, 0);
        const timespec time{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
        ppoll(descriptors.data(), descriptors.size(), longest ? &time : nullptr, &before);
    }
    sigprocmask(SIG_SETMASK, &before, nullptr);
}

bool is_fatal_by_default(int number) {
    constexpr std::array others{SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
    return std::ranges::find(others, number) == others.end();
}

std::string signal_name(int number) {
    const char* abbreviation = sigabbrev_np(number);
    return abbreviation != nullptr ? text("SIG{}", abbreviation) : text("signal {}", number);
}

} // namespace abide
