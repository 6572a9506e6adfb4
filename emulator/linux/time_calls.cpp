// Clocks and sleeping. There is no vDSO, so the C library makes real system calls for these.
#include "emulator/linux/system_call.hpp"

#include <sys/time.h>
#include <sys/times.h>

namespace abide::linux_os {
namespace {

constexpr Argument time_in = arg::input(sizeof(timespec));
constexpr Argument time_out = arg::output(sizeof(timespec));

constexpr auto time_rows = std::to_array<SystemCallRow>({
    forwarded("clock_gettime", SYS_clock_gettime, {arg::number, time_out}),
    forwarded("clock_getres", SYS_clock_getres, {arg::number, time_out}),
    forwarded("gettimeofday", SYS_gettimeofday, {arg::output(sizeof(timeval)), arg::output(sizeof(struct timezone))}),
    forwarded("nanosleep", SYS_nanosleep, {time_in, time_out}),
    forwarded("clock_nanosleep", SYS_clock_nanosleep, {arg::number, arg::number, time_in, time_out}),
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
