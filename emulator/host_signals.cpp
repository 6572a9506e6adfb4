#include "emulator/host_signals.hpp"

#include "emulator/truncated_files.hpp"
#include "support/error.hpp"

#include <poll.h>
#include <sys/time.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <cstring>

namespace abide {
namespace {

std::atomic<Cpu*> running_cpu = nullptr;
std::atomic<int> first_signal = 0;
std::atomic<std::uint64_t> caught_signals = 0;
timer_t timer{};
std::chrono::steady_clock::time_point timer_set_at;

int timer_signal() {
    return SIGRTMAX;
}

/// Those that report a fault in abide itself, and those that the host's C library keeps, are left alone.
bool is_mirrored(int number) {
    const bool is_fault = number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
                          number == SIGTRAP || number == SIGSYS || number == SIGABRT;
    const bool is_reserved = (number > SIGSYS && number < SIGRTMIN) || number == timer_signal();
    return !is_fault && !is_reserved && number != SIGKILL && number != SIGSTOP;
}

/// The timer repeats, because one request to halt can be lost just before the engine starts or a system call blocks.
void start_timer(double seconds) {
    constexpr long repeat_nanoseconds = 20'000'000;
    constexpr double longest = 1e9;
    double whole = 0;
    const double fraction = std::modf(std::min(seconds, longest), &whole);
    const itimerspec setting{{0, repeat_nanoseconds},
                             {static_cast<time_t>(whole), std::max(1L, static_cast<long>(fraction * 1e9))}};
    timer_settime(timer, 0, &setting, nullptr);
}

void on_signal(int number) {
    const int saved_errno = errno;
    if (int none = 0; first_signal.compare_exchange_strong(none, number)) {
        start_timer(0.02);
    }
    if (Cpu* cpu = running_cpu) {
        cpu->halt();
    }
    errno = saved_errno;
}

void set_handler(int number, void (*handler)(int)) {
    struct sigaction action{};
    action.sa_handler = handler;
    sigaction(number, &action, nullptr);
}

} // namespace

HostSignals::HostSignals() {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = timer_signal();
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) {
        throw Error("timer", describe_errno(errno), "raise `ulimit -i`");
    }
    first_signal = 0;
    timer_set_at = {};
    survive_truncated_files();
    for (int number = 1; number <= SIGRTMAX; ++number) {
        if (is_mirrored(number) || number == timer_signal()) {
            struct sigaction previous{};
            sigaction(number, nullptr, &previous);
            previous_actions_.emplace_back(number, previous);
            if (number == timer_signal() || (is_fatal_by_default(number) && previous.sa_handler != SIG_IGN)) {
                set_handler(number, on_signal);
            }
        }
    }
    sigset_t only_timer;
    sigemptyset(&only_timer);
    sigaddset(&only_timer, timer_signal());
    sigprocmask(SIG_UNBLOCK, &only_timer, &previous_mask_);
}

std::shared_ptr<HostSignals> HostSignals::shared() {
    static std::weak_ptr<HostSignals> existing;
    std::shared_ptr<HostSignals> signals = existing.lock();
    existing = signals = signals ? signals : std::make_shared<HostSignals>();
    return signals;
}

void HostSignals::halt_on_signal(Cpu* cpu) {
    running_cpu = cpu;
    if (cpu != nullptr && first_signal != 0) {
        cpu->halt();
    }
}

void HostSignals::limit_time(std::optional<double> seconds) {
    // Setting the timer costs more than a short call does.
    const auto now = std::chrono::steady_clock::now();
    if (seconds && received() == 0 &&
        std::chrono::duration<double>(now - timer_set_at).count() > std::min(*seconds / 100, 1.0)) {
        timer_set_at = now;
        start_timer(*seconds);
        int expired = timer_signal();
        first_signal.compare_exchange_strong(expired, 0);
    }
}

HostSignals::~HostSignals() {
    running_cpu = nullptr;
    // What the guest left pending is taken here, and its timers are cancelled, so that neither kills abide later.
    for (const auto which : {ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF}) {
        constexpr itimerval never{};
        setitimer(which, &never, nullptr);
    }
    first_signal = timer_signal();
    sigprocmask(SIG_SETMASK, &previous_mask_, nullptr);
    timer_delete(timer);
    for (const auto& [number, action] : previous_actions_) {
        sigaction(number, &action, nullptr);
    }
}

bool HostSignals::timed_out() {
    return first_signal == timer_signal();
}

int HostSignals::received() {
    return timed_out() ? 0 : first_signal.load();
}

void HostSignals::set_disposition(int number, Disposition disposition) {
    if (!is_mirrored(number)) {
        return;
    }
    if (disposition == Disposition::caught) {
        set_handler(number, [](int caught) { caught_signals |= signal_bit(caught); });
    } else if (disposition == Disposition::ignored) {
        set_handler(number, SIG_IGN);
    } else {
        set_handler(number, is_fatal_by_default(number) ? on_signal : SIG_DFL);
    }
}

std::uint64_t HostSignals::take_caught() {
    return caught_signals != 0 ? caught_signals.exchange(0) : 0;
}

void HostSignals::sleep(std::optional<std::chrono::nanoseconds> longest) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    if (first_signal == 0 && caught_signals == 0) {
        const std::int64_t nanoseconds = std::max<std::int64_t>(longest ? longest->count() : 0, 0);
        const timespec time{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
        ppoll(nullptr, 0, longest ? &time : nullptr, &before);
    }
    sigprocmask(SIG_SETMASK, &before, nullptr);
}

void HostSignals::set_blocked(std::uint64_t mask) {
    sigset_t blocked;
    sigemptyset(&blocked);
    for (int number = 1; number <= SIGRTMAX; ++number) {
        if ((mask & signal_bit(number)) != 0 && is_mirrored(number)) {
            sigaddset(&blocked, number);
        }
    }
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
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
