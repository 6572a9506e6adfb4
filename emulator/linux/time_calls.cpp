// Clocks, sleeping and timers. There is no vDSO, so the C library makes real system calls for these.
#include "emulator/linux/confinement.hpp"
#include "emulator/linux/repeatable.hpp"
#include "emulator/linux/system_call.hpp"

#include <sys/time.h>
#include <sys/times.h>
#include <sys/timex.h>

namespace abide::linux_os {
namespace {

constexpr Argument time_out = arg::output(sizeof(timespec));

constexpr Argument setting_in = arg::input(sizeof(itimerspec));
constexpr Argument setting_out = arg::output(sizeof(itimerspec));

/// A negative clock holds an id, and a bit that says whether it is a thread's. Null for any other clock.
const Thread* thread_of_clock(const SystemCall& call) {
    constexpr int of_thread = 4;
    const int clock = call.integer(0);
    if (clock >= 0 || (clock & of_thread) == 0) {
        return nullptr;
    }
    return ~(clock >> 3) == 0 ? &call.thread : call.process.scheduler.find(~(clock >> 3));
}

/// A timer or a sleep on a thread's CPU clock uses that of the process.
clockid_t host_clock(const SystemCall& call) {
    return thread_of_clock(call) != nullptr ? CLOCK_PROCESS_CPUTIME_ID : call.integer(0);
}

std::int64_t read_clock(SystemCall& call) {
    const Thread* owner = thread_of_clock(call);
    call.memory().write(call.address(1), owner != nullptr && !call.process.options.is_repeatable
                                             ? as_timespec(call.process.scheduler.processor_time(*owner))
                                             : call.process.time_on(host_clock(call)));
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
    const std::int64_t result = call.process.sleep_until(*deadline);
    if (result == interrupted_for_good && !is_absolute) {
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

/// A guest may read how the clock is being adjusted, and not adjust it.
template <bool NamesClock>
std::int64_t read_adjustment(SystemCall& call) {
    const Address place = call.address(NamesClock ? 1 : 0);
    auto state = call.memory().read<timex>(place);
    if (state.modes != 0 && state.modes != ADJ_OFFSET_SS_READ) {
        return -EPERM;
    }
    const std::int64_t result = result_of(clock_adjtime(NamesClock ? call.integer(0) : CLOCK_REALTIME, &state));
    call.memory().write(place, state);
    return result;
}

} // namespace

SystemCallRows time_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {113, "clock_gettime", {integer, pointer}, read_clock, allowed::always},
        {114, "clock_getres", {integer, pointer}, read_resolution, allowed::always, tell_resolution},
        {101, "nanosleep", {time_in, pointer}, sleep_for, allowed::always},
        {115, "clock_nanosleep", {integer, integer, time_in, pointer}, sleep_on_clock, allowed::always},
        {107, "timer_create", {integer, pointer, pointer}, create_timer},
        {110, "timer_settime", {integer, integer, pointer, pointer}, use_timer<SYS_timer_settime>},
        {108, "timer_gettime", {integer, pointer}, use_timer<SYS_timer_gettime>},
        {109, "timer_getoverrun", {integer}, use_timer<SYS_timer_getoverrun>},
        {111, "timer_delete", {integer}, use_timer<SYS_timer_delete>},
        {85, "timerfd_create", {integer, integer}, SYS_timerfd_create},
        {86, "timerfd_settime", {descriptor, integer, setting_in, setting_out}, SYS_timerfd_settime},
        {87, "timerfd_gettime", {descriptor, setting_out}, SYS_timerfd_gettime},
        {169, "gettimeofday", {pointer, pointer}, read_time_of_day, allowed::always},
        {102, "getitimer", {integer, output(sizeof(itimerval))}, SYS_getitimer},
        {103, "setitimer", {integer, input(sizeof(itimerval)), output(sizeof(itimerval))}, SYS_setitimer},
        {153, "times", {output(sizeof(tms))}, SYS_times, allowed::always, tell_ticks},
        {165, "getrusage", {integer, output(sizeof(rusage))}, SYS_getrusage, allowed::always, tell_usage},
        {171, "adjtimex", {pointer}, read_adjustment<false>},
        {266, "clock_adjtime", {integer, pointer}, read_adjustment<true>},
    });
    return rows;
}

} // namespace abide::linux_os
