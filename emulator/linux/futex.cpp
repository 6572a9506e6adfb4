// Threads wait on a futex in the scheduler. The host's futexes are used only for memory that processes share.
#include "emulator/linux/futex.hpp"

#include "emulator/linux/confinement.hpp"
#include "emulator/linux/system_call.hpp"
#include "emulator/memory/shared_memory.hpp"

#include <linux/futex.h>

#include <climits>

namespace abide::linux_os {
namespace {

bool is_shared(const Process& process, Address futex) {
    const Mapping* mapping = process.machine.memory.find(futex);
    return mapping != nullptr && mapping->shared;
}

/// Changes the word atomically, and returns what it held.
template <typename Change>
std::uint32_t change_word(Process& process, Address futex, Change change) {
    AddressSpace& memory = process.machine.memory;
    static_cast<void>(memory.writable_bytes(futex, sizeof(std::uint32_t)));
    SharedMemoryTurns turns;
    if (is_shared(process, futex)) {
        turns.take(memory.find(futex)->share_key, [] {});
    }
    const auto old = memory.read<std::uint32_t>(futex);
    memory.write<std::uint32_t>(futex, change(old));
    turns.release();
    return old;
}

/// Another process cannot wake a thread in this one's scheduler, so the thread looks again and again.
std::optional<Clock::time_point> next_look(const SystemCall& call, std::optional<Clock::time_point> deadline) {
    const bool is_between_processes =
        (call.integer(1) & FUTEX_PRIVATE_FLAG) == 0 && is_shared(call.process, call.address(0));
    return is_between_processes
               ? std::min(deadline.value_or(Clock::time_point::max()), Clock::now() + std::chrono::milliseconds(1))
               : deadline;
}

std::int64_t wait_on_word(SystemCall& call, std::optional<Clock::time_point> deadline, std::uint32_t bitset) {
    const Address futex = call.address(0);
    const Progress& progress = call.thread.progress;
    const bool may_miss_wake = next_look(call, std::nullopt).has_value();
    if (progress.was_woken) {
        return 0;
    }
    if ((!progress.is_resumed || may_miss_wake) && call.memory().read<int>(futex) != call.integer(2)) {
        return progress.is_resumed ? 0 : -EAGAIN;
    }
    if (has_passed(deadline)) {
        return -ETIMEDOUT;
    }
    if (may_miss_wake && call.process.is_alone() && !progress.is_resumed) {
        const auto time = deadline ? std::optional(time_left(*deadline)) : std::nullopt;
        const std::int64_t result = result_of(syscall(SYS_futex, call.memory().window() + futex.value, FUTEX_WAIT,
                                                      call.integer(2), time ? &*time : nullptr));
        return result == -EINTR && deadline ? interrupted_for_good : result;
    }
    // glibc's locks wait while the word is 2 and its condition variables with a bitset. A join waits on a thread's id.
    const bool is_for_lock = (call.integer(2) == 2 && (call.integer(1) & FUTEX_CMD_MASK) == FUTEX_WAIT) ||
                             call.process.scheduler.find(call.integer(2) & FUTEX_TID_MASK) != nullptr;
    return call.process.wait({.until = next_look(call, deadline),
                              .futex = futex,
                              .bitset = bitset,
                              .is_for_lock = is_for_lock,
                              .restarts = !deadline});
}

std::int64_t requeue(SystemCall& call, bool compares) {
    if (call.integer(2) < 0 || call.integer(3) < 0) {
        return -EINVAL;
    }
    if (compares && call.memory().read<int>(call.address(0)) != call.integer(5)) {
        return -EAGAIN;
    }
    // Waiters in other processes cannot be moved. Waking them does no harm.
    const int woken = wake_waiters(call.process, call.address(0),
                                   is_shared(call.process, call.address(0)) ? INT_MAX : call.integer(2));
    return woken + call.process.scheduler.move_waiters(call.address(0), call.address(4), call.integer(3));
}

std::int64_t change_and_wake(SystemCall& call) {
    const auto code = static_cast<std::uint32_t>(call.number(5));
    const auto field = [&](unsigned shift) { return static_cast<std::int32_t>(code << (20 - shift)) >> 20; };
    const std::uint32_t operand = code >> 31 != 0 ? 1U << (field(12) & 31) : static_cast<std::uint32_t>(field(12));
    const std::uint32_t operation = code >> 28 & 7;
    const std::uint32_t comparison = code >> 24 & 15;
    if (operation > FUTEX_OP_XOR || comparison > FUTEX_OP_CMP_GE) {
        return -ENOSYS;
    }
    const auto old = static_cast<std::int32_t>(change_word(call.process, call.address(4), [&](std::uint32_t word) {
        return std::array{operand, word + operand, word | operand, word & ~operand, word ^ operand}.at(operation);
    }));
    const std::int32_t other = field(0);
    const bool holds =
        std::array{old == other, old != other, (old < other), old <= other, (old > other), old >= other}.at(comparison);
    return wake_waiters(call.process, call.address(0), call.integer(2)) +
           (holds ? wake_waiters(call.process, call.address(4), call.integer(3)) : 0);
}

/// There are no priorities to inherit, so these are plain locks.
std::int64_t lock_word(SystemCall& call, std::optional<Clock::time_point> deadline, bool waits) {
    const auto self = static_cast<std::uint32_t>(call.thread.id);
    const std::uint32_t owner = FUTEX_TID_MASK & change_word(call.process, call.address(0), [&](std::uint32_t word) {
                                    return word | ((word & FUTEX_TID_MASK) == 0 ? self : FUTEX_WAITERS);
                                });
    if (owner == 0 || owner == self) {
        return owner == 0 ? 0 : -EDEADLK;
    }
    if (!waits || has_passed(deadline)) {
        return waits ? -ETIMEDOUT : -EAGAIN;
    }
    const std::int64_t result =
        call.process.wait({.until = next_look(call, deadline), .futex = call.address(0), .is_for_lock = true});
    if (result == -EINTR) {
        call.process.repeat_call(); // Whatever the handler's flags are.
        return no_result;
    }
    return result;
}

std::int64_t unlock_word(SystemCall& call) {
    const auto is_own = [&](std::uint32_t word) { return std::cmp_equal(word & FUTEX_TID_MASK, call.thread.id); };
    if (!is_own(
            change_word(call.process, call.address(0), [&](std::uint32_t word) { return is_own(word) ? 0 : word; }))) {
        return -EPERM;
    }
    wake_waiters(call.process, call.address(0), INT_MAX);
    return 0;
}

std::int64_t use_futex(SystemCall& call) {
    const int operation = call.integer(1) & FUTEX_CMD_MASK;
    const clockid_t clock = (call.integer(1) & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    const bool has_bitset = operation == FUTEX_WAIT_BITSET || operation == FUTEX_WAKE_BITSET;
    const std::uint32_t bitset = has_bitset ? static_cast<std::uint32_t>(call.number(5)) : ~0U;
    if (!call.address(0).aligned_to(sizeof(int)) || bitset == 0) {
        return -EINVAL;
    }
    switch (operation) {
    case FUTEX_WAIT:
        return wait_on_word(call, call.deadline_after(3), bitset);
    case FUTEX_WAIT_BITSET:
        return wait_on_word(call, call.deadline_at(3, clock), bitset);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        return wake_waiters(call.process, call.address(0), std::max(call.integer(2), 1), bitset);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
        return requeue(call, operation == FUTEX_CMP_REQUEUE);
    case FUTEX_WAKE_OP:
        return change_and_wake(call);
    case FUTEX_LOCK_PI:
        return lock_word(call, call.deadline_at(3, CLOCK_REALTIME), true);
    case FUTEX_LOCK_PI2:
        return lock_word(call, call.deadline_at(3, clock), true);
    case FUTEX_TRYLOCK_PI:
        return lock_word(call, std::nullopt, false);
    case FUTEX_UNLOCK_PI:
        return unlock_word(call);
    default:
        return call.unsupported(text("futex operation {}", operation), ENOSYS);
    }
}

std::int64_t set_robust_list(SystemCall& call) {
    if (call.number(1) != sizeof(robust_list_head)) {
        return -EINVAL;
    }
    call.thread.robust_list = call.address(0);
    return 0;
}

std::int64_t get_robust_list(SystemCall& call) {
    const Thread* thread = call.integer(0) == 0 ? &call.thread : call.process.scheduler.find(call.integer(0));
    if (thread == nullptr) {
        return -ESRCH;
    }
    call.memory().write(call.address(1), thread->robust_list);
    call.memory().write(call.address(2), sizeof(robust_list_head));
    return 0;
}

} // namespace

int wake_waiters(Process& process, Address futex, int count, std::uint32_t bitset) {
    const int woken = process.scheduler.wake_futex(futex, count, bitset);
    if (woken == count || !is_shared(process, futex)) {
        return woken;
    }
    return woken + static_cast<int>(std::max(0L, syscall(SYS_futex, process.machine.memory.window() + futex.value,
                                                         FUTEX_WAKE, count - woken)));
}

void release_robust_locks(Process& process, const Thread& thread) noexcept {
    struct Head {
        Address first;
        std::int64_t futex_offset;
        Address being_changed;
    };
    const AddressSpace& memory = process.machine.memory;
    const Head head = memory.try_read<Head>(thread.robust_list).value_or(Head{});
    const auto release = [&](Address entry) {
        const Address futex = untagged(entry).rounded_down(2).moved(head.futex_offset);
        const auto is_own = [&](std::uint32_t word) { return std::cmp_equal(word & FUTEX_TID_MASK, thread.id); };
        if (entry && memory.accessible(futex, sizeof(int), Access::write) == sizeof(int) &&
            is_own(change_word(process, futex, [&](std::uint32_t word) {
                return is_own(word) ? (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED : word;
            }))) {
            wake_waiters(process, futex, INT_MAX);
        }
    };
    Address entry = head.first;
    for (int count = 0; count < ROBUST_LIST_LIMIT && entry && entry != thread.robust_list; ++count) {
        release(std::exchange(entry, memory.try_read<Address>(untagged(entry).rounded_down(2)).value_or(Address{})));
    }
    release(head.being_changed);
}

SystemCallRows futex_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {98, "futex", {pointer, integer, integer, maybe(pointer), pointer, integer}, use_futex, allowed::always},
        {99, "set_robust_list", {pointer, number}, set_robust_list, allowed::always},
        {100, "get_robust_list", {integer, pointer, pointer}, get_robust_list},
    });
    return rows;
}

} // namespace abide::linux_os
