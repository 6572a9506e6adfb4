// What of Grand Central Dispatch needs no queues: semaphores, times, and calling a function once. Also os_unfair_lock.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"

namespace abide::darwin {
namespace {

/// A dispatch_time_t is this, 0 for now, or what mach_absolute_time gives.
constexpr Word forever = ~Word{0};

std::int64_t absolute_time(Process& process) {
    const timespec now = process.time_on(CLOCK_MONOTONIC_RAW);
    return now.tv_sec * std::nano::den + now.tv_nsec;
}

Word time_after(Process& process, Word start, std::int64_t nanoseconds) {
    std::int64_t sum = 0;
    if (start > INT64_MAX ||
        __builtin_add_overflow(start != 0 ? static_cast<std::int64_t>(start) : absolute_time(process), nanoseconds,
                               &sum)) {
        return forever;
    }
    return static_cast<Word>(std::max<std::int64_t>(sum, 1));
}

timespec time_until(Process& process, Word moment) {
    return as_timespec(std::chrono::nanoseconds(std::max<std::int64_t>(
        static_cast<std::int64_t>(std::min<Word>(moment, INT64_MAX)) - absolute_time(process), 0)));
}

struct Semaphore {
    std::int64_t count;
    std::uint64_t references;
};

Address make_semaphore(Process& process, std::int64_t count) {
    const Address place = count >= 0 ? process.heap.allocate(sizeof(Semaphore)) : Address{};
    if (place) {
        process.memory().write(place, Semaphore{count, 1});
    }
    return place;
}

Task wait_on_semaphore(Process& process, Address place, Word moment) {
    constexpr int timed_out = 49; // KERN_OPERATION_TIMED_OUT.
    const auto deadline = moment != forever ? std::optional(deadline_after(time_until(process, moment))) : std::nullopt;
    while (process.memory().read<std::int64_t>(place) <= 0) {
        if (has_passed(deadline)) {
            give(process, timed_out);
            co_return;
        }
        co_await Waking(process, place, false, deadline);
    }
    process.memory().write(place, process.memory().read<std::int64_t>(place) - 1);
    give(process, 0);
}

int signal_semaphore(Process& process, Address place) {
    process.memory().write(place, process.memory().read<std::uint64_t>(place) + 1);
    return process.scheduler.wake_futex(place, 1);
}

/// Code from Apple's headers tests for `done` in line.
Task dispatch_once(Process& process, Address state, Word context, Address routine) {
    constexpr long running = 1;
    constexpr long done = -1;
    if (process.memory().read<long>(state) == 0) {
        process.memory().write(state, running);
        co_await GuestCall(process, routine, context);
        process.memory().write(state, done);
        process.scheduler.wake_futex(state, INT_MAX);
    }
    while (process.memory().read<long>(state) == running) {
        co_await Waking(process, state, true);
    }
}

/// The lock holds its owner's id.
Task take_unfair_lock(Process& process, Address lock) {
    for (int owner = 0; (owner = process.memory().read<int>(lock)) != 0;) {
        if (owner == process.thread().id) {
            throw Abort{"a thread has tried to take an os_unfair_lock that it holds"};
        }
        co_await Waking(process, lock, true);
    }
    process.memory().write(lock, process.thread().id);
}

} // namespace

Parts dispatch_parts() {
    return {
        {"dispatch/dispatch.h",
         R"(typedef uint64_t dispatch_time_t;
typedef struct dispatch_semaphore_s *dispatch_semaphore_t;
typedef intptr_t dispatch_once_t;
#define DISPATCH_TIME_NOW 0ULL
#define DISPATCH_TIME_FOREVER (~0ULL)
#define NSEC_PER_SEC 1000000000ULL
#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_USEC 1000ULL
)",
         {},
         {
             function("dispatch_time_t dispatch_time(dispatch_time_t, int64_t)", time_after),
             function("dispatch_semaphore_t dispatch_semaphore_create(intptr_t)", make_semaphore),
             function("intptr_t dispatch_semaphore_wait(dispatch_semaphore_t, dispatch_time_t)", wait_on_semaphore),
             function("intptr_t dispatch_semaphore_signal(dispatch_semaphore_t)", signal_semaphore),
             function("void dispatch_retain(void *)", [](Semaphore* semaphore) { ++semaphore->references; }),
             function("void dispatch_release(void *)",
                      [](Process& process, Semaphore* semaphore) {
                          if (--semaphore->references == 0) {
                              process.heap.release(process.memory().address_of(semaphore));
                          }
                      }),
             function("void dispatch_once_f(dispatch_once_t *, void *, void (*)(void *))", dispatch_once),
         }},
        {"mach/mach_time.h",
         "",
         {},
         {function("int mach_wait_until(uint64_t)",
                   [](Process& process, Word moment) -> KernelResult {
                       constexpr int aborted = 14; // KERN_ABORTED.
                       process.limit_wait(time_until(process, moment));
                       const std::int64_t result =
                           process.sleep_until(process.thread().progress.deadline.value_or(Clock::time_point{}));
                       return result == interrupted_for_good ? aborted : result;
                   })}},
        {"os/lock.h",
         "typedef struct { uint32_t opaque; } os_unfair_lock, *os_unfair_lock_t;\n#define OS_UNFAIR_LOCK_INIT {0}\n",
         {},
         {
             function("void os_unfair_lock_lock(os_unfair_lock_t)", take_unfair_lock),
             function("int os_unfair_lock_trylock(os_unfair_lock_t)",
                      [](Process& process, int* owner) {
                          const bool is_free = *owner == 0;
                          *owner = is_free ? process.thread().id : *owner;
                          return is_free;
                      }),
             function("void os_unfair_lock_unlock(os_unfair_lock_t)",
                      [](Process& process, Address lock) {
                          process.memory().write(lock, 0);
                          process.scheduler.wake_futex(lock, 1);
                      }),
         }},
    };
}

} // namespace abide::darwin
