// Clocks, sleeping and the calendar.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/files.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include <algorithm>
#include <ctime>

namespace abide::darwin {
namespace {

constexpr std::array clock_names{ABIDE_CONSTANT(CLOCK_REALTIME, 0),
                                 ABIDE_CONSTANT(CLOCK_MONOTONIC_RAW, 4),
                                 ABIDE_CONSTANT(CLOCK_MONOTONIC, 6),
                                 Constant{"CLOCK_UPTIME_RAW", 8, CLOCK_MONOTONIC_RAW},
                                 ABIDE_CONSTANT(CLOCK_PROCESS_CPUTIME_ID, 12),
                                 ABIDE_CONSTANT(CLOCK_THREAD_CPUTIME_ID, 16)};

std::int64_t nanoseconds_on(Process& process, int host_clock) {
    const timespec now = process.time_on(host_clock);
    return now.tv_sec * std::nano::den + now.tv_nsec;
}

int read_clock(Process& process, int clock, Address place) {
    process.memory().write(place, process.time_on(host_value(clock_names, clock)));
    return 0;
}

std::time_t seconds_now(Process& process, Address place) {
    const std::time_t now = process.time_on(CLOCK_REALTIME).tv_sec;
    if (place) {
        process.memory().write(place, now);
    }
    return now;
}

int time_of_day(Process& process, Address place) {
    const timespec now = process.time_on(CLOCK_REALTIME);
    if (place) {
        process.memory().write(place, TimeValue::from({now.tv_sec, now.tv_nsec / 1000}));
    }
    return 0;
}

KernelResult sleep_precisely(Process& process, timespec length, Address rest) {
    process.limit_wait(length);
    const auto deadline = process.thread().progress.deadline.value_or(Clock::time_point{});
    const std::int64_t result = process.sleep_until(deadline);
    if (result == interrupted_for_good && rest) {
        process.memory().write(rest, time_left(deadline));
    }
    return result;
}

/// Gives the seconds that were left when a signal came.
KernelResult sleep_seconds(Process& process, unsigned seconds) {
    const KernelResult result = sleep_precisely(process, {seconds, 0}, {});
    const timespec left = time_left(process.thread().progress.deadline.value_or(Clock::time_point{}));
    return result.value == interrupted_for_good ? left.tv_sec + (left.tv_nsec != 0 ? 1 : 0) : result.value;
}

// struct tm has the same layout on both sides, but tm_zone is a pointer.

std::tm read_calendar(const AddressSpace& memory, Address place) {
    auto calendar = memory.read<std::tm>(place);
    const auto zone = std::bit_cast<Address>(calendar.tm_zone);
    constexpr std::uint64_t longest_name = 16; // Programs often leave the field unset.
    const auto name = memory.try_read<std::array<char, longest_name>>(zone);
    calendar.tm_zone = name && std::ranges::count(*name, '\0') != 0 ? memory.c_string(zone) : nullptr;
    return calendar;
}

Address write_calendar(Process& process, Address place, std::tm calendar) {
    const std::string zone = calendar.tm_zone != nullptr ? calendar.tm_zone : "";
    calendar.tm_zone =
        std::bit_cast<const char*>(process.constant(zone == "GMT" && calendar.tm_gmtoff == 0 ? "UTC" : zone));
    process.memory().write(place, calendar);
    return place;
}

struct SharedResults {
    explicit SharedResults(Process& process)
        : calendar(process.heap.allocate(sizeof(std::tm))), line(process.heap.allocate(64)) {}
    Address calendar;
    Address line;
};

template <auto Split>
Address split_time_into(Process& process, Address time, Address place) {
    const auto seconds = process.memory().read<std::time_t>(time);
    std::tm calendar{};
    tzset();
    errno = 0;
    return Split(&seconds, &calendar) != nullptr ? write_calendar(process, place, calendar) : Address{};
}

template <auto Split>
Address split_time(Process& process, SharedResults& shared, Address time) {
    return split_time_into<Split>(process, time, shared.calendar);
}

template <auto Join>
std::time_t join_time(Process& process, Address place) {
    std::tm calendar = read_calendar(process.memory(), place);
    const std::time_t seconds = Join(&calendar);
    write_calendar(process, place, calendar);
    return seconds;
}

std::string format_calendar(std::string_view format, const std::tm& calendar) {
    std::string result;
    while (!format.empty()) {
        const std::size_t size =
            format.starts_with('%') ? std::min(format.find_first_not_of("-_0EO", 1), format.size() - 1) + 1 : 1;
        std::string piece(format.substr(0, size));
        format.remove_prefix(size);
        piece = replaced(replaced(piece, "%+", "%a %b %e %T %Z %Y"), "%v", "%e-%b-%Y");
        std::array<char, 128> buffer{};
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        result.append(buffer.data(), std::strftime(buffer.data(), buffer.size(), piece.c_str(), &calendar));
#pragma GCC diagnostic pop
    }
    return result;
}

std::size_t format_time(AddressSpace& memory, Address buffer, std::size_t size, const char* format, Address calendar) {
    const std::string result = format_calendar(format, read_calendar(memory, calendar));
    put_string(memory, buffer, result, size);
    return result.size() < size ? result.size() : 0;
}

Address calendar_line(AddressSpace& memory, SharedResults& shared, Address calendar) {
    format_time(memory, shared.line, 64, "%a %b %e %T %Y\n", calendar);
    return shared.line;
}

} // namespace

Parts time_parts() {
    return {{"time.h",
             R"(#define CLOCKS_PER_SEC 1000000
#define TIME_UTC 1
typedef int clockid_t;
struct tm {
    int tm_sec, tm_min, tm_hour, tm_mday, tm_mon, tm_year, tm_wday, tm_yday, tm_isdst;
    long tm_gmtoff;
    char *tm_zone;
};
)",
             {clock_names},
             {
                 function("time_t time(time_t *)", seconds_now),
                 function("clock_t clock(void)",
                          [](Process& process) { return nanoseconds_on(process, CLOCK_PROCESS_CPUTIME_ID) / 1000; }),
                 function("double difftime(time_t, time_t)", std::difftime),
                 function("int clock_gettime(clockid_t, struct timespec *)", read_clock),
                 function("int clock_getres(clockid_t, struct timespec *)",
                          [](int clock, timespec* step) { return clock_getres(host_value(clock_names, clock), step); }),
                 function("uint64_t clock_gettime_nsec_np(clockid_t)",
                          [](Process& process, int clock) {
                              return nanoseconds_on(process, host_value(clock_names, clock));
                          })
                     .failing_with(0),
                 function("int nanosleep(const struct timespec *, struct timespec *)",
                          [](Process& process, Address length, Address rest) {
                              return sleep_precisely(process, process.memory().read<timespec>(length), rest);
                          }),
                 function("int timespec_get(struct timespec *, int)", timespec_get),
                 function("void tzset(void)", tzset),
                 function("struct tm *gmtime(const time_t *)", split_time<gmtime_r>),
                 function("struct tm *gmtime_r(const time_t *, struct tm *)", split_time_into<gmtime_r>),
                 function("struct tm *localtime(const time_t *)", split_time<localtime_r>),
                 function("struct tm *localtime_r(const time_t *, struct tm *)", split_time_into<localtime_r>),
                 function("time_t mktime(struct tm *)", join_time<std::mktime>),
                 function("time_t timegm(struct tm *)", join_time<timegm>),
                 function("size_t strftime(char *, size_t, const char *, const struct tm *)", format_time),
                 function("char *asctime(const struct tm *)", calendar_line),
                 function("char *ctime(const time_t *)",
                          [](Process& process, SharedResults& shared, Address time) {
                              return calendar_line(process.memory(), shared,
                                                   split_time<localtime_r>(process, shared, time));
                          }),
             }},
            {"sys/time.h",
             "#include <sys/select.h>\n#include <time.h>\n",
             {},
             {function("int gettimeofday(struct timeval *, void *)", time_of_day)}},
            {"unistd.h",
             "",
             {},
             {
                 function("unsigned sleep(unsigned)", sleep_seconds),
                 function("int usleep(useconds_t)",
                          [](Process& process, unsigned micro) {
                              return sleep_precisely(process, {micro / std::micro::den, micro % std::micro::den * 1000},
                                                     {});
                          }),
             }},
            {"mach/mach_time.h",
             "typedef struct mach_timebase_info { uint32_t numer, denom; } mach_timebase_info_data_t;\n",
             {},
             {
                 function("uint64_t mach_absolute_time(void)",
                          [](Process& process) { return nanoseconds_on(process, CLOCK_MONOTONIC_RAW); }),
                 function("int mach_timebase_info(mach_timebase_info_data_t *)",
                          [](std::array<int, 2>* ratio) {
                              *ratio = {1, 1};
                              return 0;
                          }),
             }}};
}

} // namespace abide::darwin
