#pragma once

#include "emulator/host_view.hpp"
#include "emulator/machine.hpp"
#include "emulator/os/thread.hpp"

#include <deque>
#include <list>
#include <map>
#include <set>

namespace abide::os {

/// The threads take turns on the one CPU, in the order in which they became able to run.
class Scheduler {
public:
    Scheduler(Machine& machine, const HostView& host);

    [[nodiscard]] Thread& current() const { return *current_; }
    /// By id, so the first thread comes first. Of those that have ended only the current one may be among them.
    [[nodiscard]] std::map<int, Thread>& threads() { return threads_; }
    [[nodiscard]] const std::map<int, Thread>& threads() const { return threads_; }
    /// Null unless it is alive.
    [[nodiscard]] Thread* find(int id);
    [[nodiscard]] bool has_one_thread() const { return threads_.size() == 1; }

    [[nodiscard]] std::chrono::nanoseconds processor_time(const Thread& thread) const;

    /// The new thread has the registers that the CPU has now, and is ready.
    Thread& add(StackExtent stack);
    /// In the child of a fork.
    void keep_only_current();

    /// The current thread waits, or lets the others go first.
    void park(Wait wait);
    void yield() { wants_switch_ = true; }
    /// Does nothing unless it waits.
    void wake(Thread& thread);
    /// Wakes up to `count` of those that wait on the futex, and returns how many.
    int wake_futex(Address futex, int count, std::uint32_t bitset = ~0U);
    int move_waiters(Address from, Address to, int count);

    /// Makes current the thread whose turn it is. False if all wait.
    bool choose();
    /// Sleeps until a thread's time is up, its descriptor is ready or a signal comes.
    void idle();
    void change_to(Thread& next);

private:
    void wake_sleepers();
    void poll_descriptors(bool sleeps);

    Machine* machine_;
    const HostView* host_;
    std::map<int, Thread> threads_;
    Thread* current_;
    ThreadNumber last_number_ = 0;
    bool wants_switch_ = false;
    bool has_parked_ = false;               ///< The current thread has, so it waits or is among the ready ones.
    std::chrono::nanoseconds turn_start_{}; ///< On the host thread's CPU clock.
    unsigned switches_ = 0;
    std::deque<Thread*> ready_; ///< Without the current one, unless it has waited.
    std::set<std::pair<Clock::time_point, int>> sleepers_;
    std::map<Address, std::list<Thread*>> futex_waiters_;
    std::set<int> pollers_;
};

} // namespace abide::os
