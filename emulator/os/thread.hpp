#pragma once

#include "emulator/engine/cpu.hpp"
#include "emulator/guest.hpp"
#include "emulator/host_signals.hpp"
#include "support/file.hpp"

#include <poll.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <vector>

namespace abide::os {

using Clock = std::chrono::steady_clock;

inline bool has_passed(std::optional<Clock::time_point> deadline) {
    return deadline && *deadline <= Clock::now();
}

inline timespec as_timespec(std::chrono::nanoseconds time) {
    return {time.count() / std::nano::den, time.count() % std::nano::den};
}

inline timespec time_left(Clock::time_point deadline) {
    return as_timespec(std::max<std::chrono::nanoseconds>(deadline - Clock::now(), {}));
}

/// Has the layout of Linux's stack_t.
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
    Address futex; ///< Any address, as the name of a queue of threads.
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

/// PSTATE.BTYPE: the kind of landing pad that has to come next, on a guarded page.
enum class BranchType : std::uint8_t { none, call_or_jump, call, jump };

struct Thread {
    int id = 0;
    ThreadNumber number = 0;
    std::string name;
    StackExtent stack;
    CpuState registers;                        ///< While another one runs.
    std::uint64_t read_only_pointer = 0;       ///< TPIDRRO_EL0.
    std::chrono::nanoseconds processor_time{}; ///< Up to the end of its last turn.
    bool has_ended = false;
    /// Set where a signal handler starts or returns. The engines test the landing pad of a branch by themselves.
    BranchType branch_type = BranchType::none;
    VectorSizeAfterExec size_after_exec;

    std::optional<Wait> wait;
    Progress progress;

    std::uint64_t blocked_signals = 0;
    std::optional<std::uint64_t> mask_before_call; ///< While a call such as ppoll has replaced the mask.
    PendingSignals pending_signals;
    SignalStack signal_stack;

    Address end_futex;   ///< Where other threads wait for its end.
    Address robust_list; ///< Only Linux has one.
};

} // namespace abide::os
