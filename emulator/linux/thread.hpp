#pragma once

#include "emulator/engine/cpu.hpp"
#include "emulator/host_signals.hpp"
#include "support/file.hpp"

#include <poll.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <vector>

namespace abide::linux_os {

using Clock = std::chrono::steady_clock;

/// The kernel's stack_t.
struct SignalStack {
    static constexpr std::uint32_t in_use = 1;
    static constexpr std::uint32_t disabled = 2;
    static constexpr std::uint32_t disarms = 1U << 31;

    Address start;
    std::uint32_t flags = disabled;
    std::uint32_t padding = 0;
    std::uint64_t size = 0;

    [[nodiscard]] bool holds(Address sp) const { return (flags & disarms) == 0 && sp > start && sp - start <= size; }
};

/// siginfo_t has the same layout on AArch64 and x86-64.
class PendingSignals {
public:
    [[nodiscard]] std::uint64_t mask() const { return mask_; }
    [[nodiscard]] const std::vector<siginfo_t>& all() const { return queue_; }
    /// Only real-time signals are kept more than once.
    void add(const siginfo_t& info);
    /// The oldest of the lowest number in the set.
    std::optional<siginfo_t> take(std::uint64_t set);

private:
    std::uint64_t mask_ = 0;
    std::vector<siginfo_t> queue_;
};

/// What lets a thread go on with its system call. So does any signal that it does not block.
struct Wait {
    std::vector<pollfd> descriptors;
    std::optional<Clock::time_point> until;
    Address futex;
    std::uint32_t bitset = ~0U;
    std::uint64_t signals = 0; ///< These too, though it blocks them.
    bool is_for_lock = false;  ///< Or for a thread's end. No signal handler may end such a wait.
    bool restarts = true;      ///< After a handler with SA_RESTART.
};

/// What a system call remembers while its thread waits. It is then called again from its start.
struct Progress {
    std::optional<Clock::time_point> deadline;
    std::uint64_t done = 0;
    Descriptor file;
    bool is_resumed = false;
    bool was_woken = false; ///< Through its futex.
};

/// What Linux keeps for each thread.
struct Thread {
    int id = 0;
    ThreadNumber number = 0;
    std::string name;
    StackExtent stack;
    CpuState registers; ///< While another one runs.
    bool has_ended = false;

    std::optional<Wait> wait;
    Progress progress;

    std::uint64_t blocked_signals = 0;
    std::optional<std::uint64_t> mask_before_call; ///< While a call such as ppoll has replaced the mask.
    PendingSignals pending_signals;
    SignalStack signal_stack;

    Address cleared_at_exit;
    Address robust_list;
};

} // namespace abide::linux_os
