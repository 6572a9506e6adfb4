#pragma once

#include "emulator/linux/process.hpp"

namespace abide::linux_os {

/// Wakes up to `count` waiters, in other processes too if the futex lies in shared memory. Returns how many.
int wake_waiters(Process& process, Address futex, int count, std::uint32_t bitset = ~0U);

/// Marks the robust mutexes that an ending thread holds, and wakes those who wait for them.
void release_robust_locks(Process& process, const Thread& thread) noexcept;

} // namespace abide::linux_os
