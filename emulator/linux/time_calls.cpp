// Clocks, sleeping and timers. There is no vDSO, so the C library makes real system calls for these.
#include "emulator/linux/system_call.hpp"

#include <sys/time.h>
#include <sys/times.h>

namespace abide::linux_os {
namespace {

constexpr Argument time_out = arg::output(sizeof(timespec));

constexpr Argument setting_in = arg::input(sizeof(itimerspec));
constexpr Argument setting_out = arg::output(sizeof(itimerspec));

/// The CPU clock of any of the guest's threads is that of abide.
clockid_t host_clock(const SystemCall& call) {
    const int clock = call.integer(0);
    return clock < 0 && call.process.scheduler.find(~(clock >> 3)) != nullptr ? CLOCK_PROCESS_CPUTIME_ID : clock;
}

std::int64_t read_clock(SystemCall& call) {
    call.memory().write(call.address(1), call.process.time_on(host_clock(call)));
    return 0;
}

std::int64_t read_time_of_day(SystemCall& call) {
    const timespec now = call.process.time_on(CLOCK_REALTIME);
    call.write_if_asked(0, timeval{now.tv_sec, now.tv_nsec / 1000});
    call.write_if_asked(1, std::array<int, 2>{});
    return 0;
}

std::int64_t read_resolution(SystemCall& call) {
    call.arguments[0] = static_cast<std::uint64_t>(host_clock(call));
    return forward(call, SYS_clock_getres, {arg::number, time_out});
}

std::int64_t sleep_on_clock(SystemCall& call) {
    const bool is_absolute = (call.integer(1) & TIMER_ABSTIME) != 0;
    if (clock_getres(host_clock(call), nullptr) != 0 || call.integer(0) == CLOCK_THREAD_CPUTIME_ID) {
        return -EINVAL;
    }
    const auto deadline = is_absolute ? call.deadline_at(2, host_clock(call)) : call.deadline_after(2);
    if (!deadline) {
        return -EFAULT;
    }
    if (call.process.options.is_repeatable) {
        call.process.skip_time(time_left(*deadline));
        call.process.scheduler.yield();
        return 0;
    }
    // Even the shortest sleep lets the other threads run.
    if (has_passed(deadline) && call.thread.progress.is_resumed) {
        return 0;
    }
    const std::int64_t result = call.wait({.until = deadline, .restarts = false});
    if (result != still_waiting && !is_absolute) {
        call.write_if_asked(3, time_left(*deadline));
    }
    return result;
}

std::int64_t sleep_for(SystemCall& call) {
    call.arguments = {CLOCK_MONOTONIC, 0, call.number(0), call.number(1)};
    return sleep_on_clock(call);
}

std::int64_t create_timer(SystemCall& call) {
    struct Event {
        sigval value;
        int signal;
        int kind;
        int thread;
    };
    const Event wanted = call.address(1) ? call.memory().read<Event>(call.address(1)) : Event{.signal = SIGALRM};
    const bool is_silent = wanted.kind == SIGEV_NONE;
    if ((!is_silent && (wanted.signal < 1 || wanted.signal > last_signal)) ||
        (wanted.kind == SIGEV_THREAD_ID && call.process.scheduler.find(wanted.thread) == nullptr)) {
        return -EINVAL;
    }
    static_cast<void>(call.memory().writable_bytes(call.address(2), sizeof(int)));
    sigevent event = HostSignals::timer_event();
    event.sigev_notify = is_silent ? SIGEV_NONE : event.sigev_notify;
    int id = 0;
    if (syscall(SYS_timer_create, host_clock(call), &event, &id) != 0) {
        return -errno;
    }
    call.process.timers[id] = {is_silent ? 0 : wanted.signal, call.address(1) ? wanted.value : sigval{id},
                               wanted.kind == SIGEV_THREAD_ID ? wanted.thread : 0};
    call.process.start_time_slices();
    call.memory().write(call.address(2), id);
    return 0;
}

/// abide has timers of its own.
template <long HostNumber>
std::int64_t use_timer(SystemCall& call) {
    if (!call.process.timers.contains(call.integer(0))) {
        return -EINVAL;
    }
    if (HostNumber == SYS_timer_settime) {
        return forward(call, HostNumber, {arg::number, arg::number, setting_in, setting_out});
    }
    if (HostNumber == SYS_timer_delete) {
        call.process.timers.erase(call.integer(0));
    }
    return forward(call, HostNumber, {arg::number, HostNumber == SYS_timer_gettime ? setting_out : arg::number});
}

constexpr auto time_rows = std::to_array<SystemCallRow>({
    {"clock_gettime", read_clock},
    {"clock_getres", read_resolution},
    {"nanosleep", sleep_for},
    {"clock_nanosleep", sleep_on_clock},
    {"timer_create", create_timer},
    {"timer_settime", use_timer<SYS_timer_settime>},
    {"timer_gettime", use_timer<SYS_timer_gettime>},
    {"timer_getoverrun", use_timer<SYS_timer_getoverrun>},
    {"timer_delete", use_timer<SYS_timer_delete>},
    forwarded("timerfd_create", SYS_timerfd_create),
    forwarded("timerfd_settime", SYS_timerfd_settime, {arg::descriptor, arg::number, setting_in, setting_out}),
    forwarded("timerfd_gettime", SYS_timerfd_gettime, {arg::descriptor, setting_out}),
    {"gettimeofday", read_time_of_day},
    forwarded("getitimer", SYS_getitimer, {arg::number, arg::output(sizeof(itimerval))}),
    forwarded("setitimer", SYS_setitimer, {arg::number, arg::input(sizeof(itimerval)), arg::output(sizeof(itimerval))}),
    forwarded("times", SYS_times, {arg::output(sizeof(tms))}),
    forwarded("getrusage", SYS_getrusage, {arg::number, arg::output(sizeof(rusage))}),
});

} // namespace

std::span<const SystemCallRow> time_calls() {
    return time_rows;
}

} // namespace abide::linux_os
