// Mutexes, read-write locks, conditions and pthread_once. Each keeps its state in the guest's object, after Apple's
// signature.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"

#include <climits>

namespace abide::darwin {
namespace {

// NOLINTNEXTLINE(performance-enum-size): the size in the guest
enum class MutexKind : std::uint64_t {
    normal = 0x32aaaba7,
    checking = 0x32aaaba1,
    recursive = 0x32aaaba2
}; // NOLINT(performance-enum-size)

struct Mutex {
    MutexKind kind = MutexKind::normal;
    Address owner;
    std::uint64_t depth = 0;

    [[nodiscard]] bool is_initialized() const {
        return kind == MutexKind::normal || kind == MutexKind::checking || kind == MutexKind::recursive;
    }
};

int try_lock(Process& process, Mutex* mutex) {
    if (!mutex->is_initialized()) {
        return EINVAL; // Unlike on Linux, zeros are not a mutex.
    }
    if (mutex->owner && (mutex->owner != process.pthread().handle || mutex->kind != MutexKind::recursive)) {
        return EBUSY;
    }
    *mutex = {mutex->kind, process.pthread().handle, mutex->depth + 1};
    return 0;
}

int unlock(Process& process, Mutex* mutex) {
    if (!mutex->is_initialized() || (mutex->owner != process.pthread().handle && mutex->kind != MutexKind::normal)) {
        return mutex->is_initialized() ? EPERM : EINVAL;
    }
    *mutex = mutex->depth > 1 ? Mutex{mutex->kind, mutex->owner, mutex->depth - 1} : Mutex{mutex->kind};
    if (!mutex->owner) {
        process.scheduler.wake_futex(process.memory().address_of(mutex), 1);
    }
    return 0;
}

/// A waiting function looks its mutex up again each time, since the memory may go away.
Mutex* mutex_at(Process& process, Address place) {
    return reinterpret_cast<Mutex*>(output(process.memory(), place, sizeof(Mutex)));
}

Task lock(Process& process, Address place) {
    int error = try_lock(process, mutex_at(process, place));
    if (const Mutex mutex = *mutex_at(process, place);
        error == EBUSY && mutex.kind == MutexKind::checking && mutex.owner == process.pthread().handle) {
        error = EDEADLK;
    }
    for (; error == EBUSY; error = try_lock(process, mutex_at(process, place))) {
        co_await Waking(process, place, true);
    }
    give(process, darwin_errno(error));
}

int initialize_mutex(AddressSpace& memory, Mutex* mutex, Address attributes) {
    constexpr std::array kinds{MutexKind::normal, MutexKind::checking, MutexKind::recursive};
    *mutex = {kinds.at(attributes ? memory.read<unsigned>(attributes) % kinds.size() : 0)};
    return 0;
}

Task wait_on_condition(Process& process, Address condition, Address mutex, std::optional<Clock::time_point> deadline) {
    if (const int error = unlock(process, mutex_at(process, mutex))) {
        give(process, error);
        co_return;
    }
    const bool was_signalled = co_await Waking(process, condition, false, deadline);
    const bool has_timed_out = !was_signalled && has_passed(deadline);
    while (try_lock(process, mutex_at(process, mutex)) == EBUSY) {
        co_await Waking(process, mutex, true);
    }
    give(process, has_timed_out ? darwin_errno(ETIMEDOUT) : 0);
}

Task wait_until_time(Process& process, Address condition, Address mutex, Address time) {
    const auto end = process.memory().read<timespec>(time);
    const timespec now = process.time_on(CLOCK_REALTIME);
    return wait_on_condition(
        process, condition, mutex,
        deadline_after({std::max(end.tv_sec, 0L) - now.tv_sec, end.tv_nsec % std::nano::den - now.tv_nsec}));
}

template <int Count>
int wake_waiters(Process& process, Address condition) {
    process.scheduler.wake_futex(condition, Count);
    return 0;
}

Task run_once(Process& process, Address control, Address routine) {
    enum State : std::uint8_t { not_yet, running, done };
    AddressSpace& memory = process.memory();
    const Address state = control + sizeof(long);
    if (memory.read<State>(state) == not_yet) {
        memory.write(state, running);
        co_await GuestCall(process, routine);
        memory.write(state, done);
        wake_waiters<INT_MAX>(process, state);
    }
    while (memory.read<State>(state) == running) {
        co_await Waking(process, state, true);
    }
    give(process, 0);
}

struct ReadWriteLock {
    std::uint64_t signature = 0x2da8'b3b4;
    Address writer;
    std::uint64_t readers = 0;
};

template <bool Writes>
int try_read_write_lock(Process& process, ReadWriteLock* lock) {
    if (lock->signature != ReadWriteLock{}.signature) {
        return EINVAL;
    }
    if (lock->writer || (Writes && lock->readers != 0)) {
        return EBUSY;
    }
    *lock = {.writer = Writes ? process.pthread().handle : Address{}, .readers = Writes ? 0 : lock->readers + 1};
    return 0;
}

ReadWriteLock* read_write_lock_at(Process& process, Address place) {
    return reinterpret_cast<ReadWriteLock*>(output(process.memory(), place, sizeof(ReadWriteLock)));
}

template <bool Writes>
Task take_read_write_lock(Process& process, Address place) {
    int error = read_write_lock_at(process, place)->writer == process.pthread().handle
                    ? EDEADLK
                    : try_read_write_lock<Writes>(process, read_write_lock_at(process, place));
    for (; error == EBUSY; error = try_read_write_lock<Writes>(process, read_write_lock_at(process, place))) {
        co_await Waking(process, place, true);
    }
    give(process, darwin_errno(error));
}

int release_read_write_lock(Process& process, ReadWriteLock* lock) {
    if (!lock->writer && lock->readers == 0) {
        return EPERM;
    }
    *lock = {.readers = lock->writer ? 0 : lock->readers - 1};
    return lock->readers == 0 ? wake_waiters<INT_MAX>(process, process.memory().address_of(lock)) : 0;
}

} // namespace

Parts lock_parts() {
    return {
        {"pthread.h",
         R"(typedef struct { long signature, opaque[7]; } pthread_mutex_t;
typedef struct { long signature, opaque[5]; } pthread_cond_t;
typedef struct { long signature, opaque; } pthread_once_t, pthread_mutexattr_t, pthread_condattr_t;
#define PTHREAD_MUTEX_INITIALIZER {0x32AAABA7, {0}}
#define PTHREAD_COND_INITIALIZER {0x3CB0B1BB, {0}}
typedef struct { long signature, opaque[24]; } pthread_rwlock_t;
typedef struct { long signature, opaque[2]; } pthread_rwlockattr_t;
#define PTHREAD_RWLOCK_INITIALIZER {0x2DA8B3B4, {0}}
#define PTHREAD_ONCE_INIT {0x30B1BCBA, 0}
#define PTHREAD_MUTEX_NORMAL 0
#define PTHREAD_MUTEX_ERRORCHECK 1
#define PTHREAD_MUTEX_RECURSIVE 2
)",
         {},
         {
             function("int pthread_mutex_init(pthread_mutex_t *, const pthread_mutexattr_t *)", initialize_mutex),
             function("int pthread_mutex_destroy(pthread_mutex_t *)",
                      [](Mutex* mutex) { return mutex->owner ? EBUSY : 0; }),
             function("int pthread_mutex_lock(pthread_mutex_t *)", lock),
             function("int pthread_mutex_trylock(pthread_mutex_t *)", try_lock),
             function("int pthread_mutex_unlock(pthread_mutex_t *)", unlock),
             function("int pthread_mutexattr_init(pthread_mutexattr_t *)", [](int* kind) { return *kind = 0; }),
             function("int pthread_mutexattr_settype(pthread_mutexattr_t *, int)",
                      [](int* kind, int wanted) {
                          *kind = wanted;
                          return 0;
                      }),
             function("int pthread_mutexattr_destroy(pthread_mutexattr_t *)", [] { return 0; }),
             function("int pthread_cond_init(pthread_cond_t *, const pthread_condattr_t *)", wake_waiters<INT_MAX>),
             function("int pthread_cond_destroy(pthread_cond_t *)", wake_waiters<INT_MAX>),
             function("int pthread_cond_wait(pthread_cond_t *, pthread_mutex_t *)",
                      [](Process& process, Address condition, Address mutex) {
                          return wait_on_condition(process, condition, mutex, std::nullopt);
                      }),
             function("int pthread_cond_timedwait(pthread_cond_t *, pthread_mutex_t *, const struct timespec *)",
                      wait_until_time),
             function("int pthread_cond_signal(pthread_cond_t *)", wake_waiters<1>),
             function("int pthread_cond_broadcast(pthread_cond_t *)", wake_waiters<INT_MAX>),
             function(
                 "int pthread_cond_timedwait_relative_np(pthread_cond_t *, pthread_mutex_t *, const struct timespec *)",
                 [](Process& process, Address condition, Address mutex, Address time) {
                     const auto length = process.memory().read<timespec>(time);
                     return wait_on_condition(process, condition, mutex,
                                              deadline_after({length.tv_sec, length.tv_nsec % std::nano::den}));
                 }),
             function("int pthread_condattr_init(pthread_condattr_t *)", [] { return 0; }),
             function("int pthread_condattr_destroy(pthread_condattr_t *)", [] { return 0; }),
             function("int pthread_rwlock_init(pthread_rwlock_t *, const pthread_rwlockattr_t *)",
                      [](ReadWriteLock* lock) { *lock = {}; })
                 .returning_errno(),
             function("int pthread_rwlock_destroy(pthread_rwlock_t *)",
                      [](ReadWriteLock* lock) { return lock->writer || lock->readers != 0 ? EBUSY : 0; }),
             function("int pthread_rwlock_rdlock(pthread_rwlock_t *)", take_read_write_lock<false>),
             function("int pthread_rwlock_wrlock(pthread_rwlock_t *)", take_read_write_lock<true>),
             function("int pthread_rwlock_tryrdlock(pthread_rwlock_t *)", try_read_write_lock<false>),
             function("int pthread_rwlock_trywrlock(pthread_rwlock_t *)", try_read_write_lock<true>),
             function("int pthread_rwlock_unlock(pthread_rwlock_t *)", release_read_write_lock),
             function("int pthread_once(pthread_once_t *, void (*)(void))", run_once),
         }}};
}

} // namespace abide::darwin
