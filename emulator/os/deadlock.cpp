#include "emulator/os/deadlock.hpp"

#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>

namespace abide::os {
namespace {

bool has_running_timer(const Process& process) {
    itimerval alarm{};
    getitimer(ITIMER_REAL, &alarm);
    return alarm.it_value.tv_sec != 0 || alarm.it_value.tv_usec != 0 ||
           std::ranges::any_of(process.timers, [](const auto& timer) {
               itimerspec left{};
               syscall(SYS_timer_gettime, timer.first, &left);
               return left.it_value.tv_sec != 0 || left.it_value.tv_nsec != 0;
           });
}

bool handles_signals_from_outside(const Process& process) {
    // The last two are the C library's own.
    constexpr std::array from_inside{SIGSEGV, SIGBUS,  SIGILL,  SIGFPE, SIGTRAP, SIGABRT,
                                     SIGSYS,  SIGPIPE, SIGPROF, 32,     33};
    int number = 0;
    return std::ranges::any_of(process.signal_actions, [&](const SignalAction& action) {
        return std::ranges::count(from_inside, ++number) == 0 && action.is_caught();
    });
}

std::string name_of_thread(const Thread& thread) {
    return text("thread {}", thread.number + 1);
}

} // namespace

bool is_deadlocked(const Process& process) {
    bool only_locks = true;
    for (const auto& [id, thread] : process.scheduler.threads()) {
        if (const auto& wait = thread.wait) {
            if (!wait->futex || wait->until || !wait->descriptors.empty()) {
                return false;
            }
            only_locks = only_locks && wait->is_for_lock;
        }
    }
    // A handler may post a semaphore, and a child may be meant to wait until its parent kills it.
    return !has_running_timer(process) &&
           (only_locks || (!process.is_forked && !handles_signals_from_outside(process)));
}

std::string describe_wait(const Process& process, const Thread& thread) {
    const Address futex = thread.wait ? thread.wait->futex : Address{};
    const int owner = process.holder_of(futex);
    const auto& threads = process.scheduler.threads();
    std::string object = thread.wait && thread.wait->is_for_lock ? "for a lock" : "for a condition or a semaphore";
    if (const auto joined =
            std::ranges::find_if(threads, [&](const auto& each) { return futex && each.second.end_futex == futex; });
        joined != threads.end()) {
        object = text("for {} to end", name_of_thread(joined->second));
    } else if (const auto other = threads.find(owner); other != threads.end()) {
        object = text("for a mutex that {} holds", &other->second == &thread ? "it" : name_of_thread(other->second));
    }
    return text("{} waits {}", name_of_thread(thread), object);
}

} // namespace abide::os
