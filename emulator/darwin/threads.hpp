#pragma once

#include "emulator/darwin/task.hpp"
#include "emulator/machine.hpp"

#include <chrono>
#include <list>

namespace abide::darwin {

using Clock = std::chrono::steady_clock;

struct Wait {
    std::function<bool()> is_over = [] { return false; };
    std::optional<Clock::time_point> deadline;
    bool ends_by_signal = false;

    [[nodiscard]] bool has_ended() const { return is_over() || (deadline && *deadline <= Clock::now()); }
};

/// A call into libSystem that is waiting, for a callback or for another thread.
struct OpenCall {
    Task task;
    Address stub;
    Address sp;
};

struct Thread {
    ThreadNumber number = 0;
    Address handle; ///< Its pthread_t, which is also where its errno lies.
    AddressRange stack;
    std::optional<CpuState> context; ///< While another one runs.
    std::vector<OpenCall> open_calls;
    std::optional<Wait> wait;
    std::uint32_t blocked_signals = 0;
    std::uint32_t pending_signals = 0;
    std::map<const Module*, Address> variables; ///< Its copies of the images' thread-local data.
    std::map<std::uint64_t, Address> specific_values;
    bool is_detached = false;
    bool is_awaited = false;
    bool has_ended = false;
    Address result;
};

/// The threads take turns on the one CPU.
class Threads {
public:
    explicit Threads(Machine& machine) : machine_(&machine), all_(1), current_(all_.begin()) {}

    [[nodiscard]] std::list<Thread>& all() { return all_; }
    [[nodiscard]] Thread& current() const { return *current_; }
    /// Null if there is none, or it has been joined.
    Thread* find(Address handle);
    /// The new thread has the registers that the CPU has now.
    Thread& add();
    [[nodiscard]] std::ptrdiff_t count_alive() const;

    /// Changes to the next thread that can run, with the current one last. False if all are waiting.
    /// `signals` are those that are pending for the whole process.
    bool run_next(std::uint32_t signals);
    [[nodiscard]] std::optional<Clock::time_point> earliest_deadline() const;

    /// Changes to each thread that is alive in turn.
    void for_each(const std::function<void()>& visit);

private:
    void change_to(std::list<Thread>::iterator next);

    Machine* machine_;
    std::list<Thread> all_;
    std::list<Thread>::iterator current_;
    ThreadNumber last_number_ = 0;
};

} // namespace abide::darwin
