// What a process is under any operating system: threads that take turns, signals, and calls that wait.
//
// All threads run on one host thread, so a call must not block on the host while another thread could run. It returns
// `wait(...)` instead, which parks its thread. When the wait is over the call is made again from its start, and finds
// in `Thread::progress` what it noted before.
//
//   the guest traps ──> make_call ──result──> finish_call ──> deliver_signals ──> the guest goes on
//                        │     ^
//                   wait │     │ woken by a futex, a descriptor, the time or a signal
//                        v     │
//                       Scheduler, which runs the other threads
//
// Signals and errors have the host's numbers here. linux/ and darwin/ derive from `Process`, and add their own
// numbers, layouts and signal frames.
#pragma once

#include "emulator/guest.hpp"
#include "emulator/os/scheduler.hpp"

#include <array>
#include <cerrno>
#include <limits>

namespace abide::os {

// A call's result is a number that is not negative, a negated errno, or one of these, which the guest never sees.
constexpr std::int64_t no_result = std::numeric_limits<std::int64_t>::min(); ///< The registers stay as they are.
constexpr std::int64_t still_waiting = no_result + 1;
constexpr std::int64_t interrupted_for_good = no_result + 2; ///< EINTR whatever SA_RESTART says.

/// Turns a C library result into a kernel one.
inline std::int64_t result_of(long host_result) {
    return host_result == -1 ? -errno : host_result;
}

/// Has the layout of Linux's struct sigaction.
struct SignalAction {
    static constexpr std::uint64_t ignore = 1;

    std::uint64_t handler = 0;
    std::uint64_t flags = 0;
    std::uint64_t restorer = 0;
    std::uint64_t mask = 0;

    [[nodiscard]] bool is_default() const { return handler == 0; }
    [[nodiscard]] bool is_ignored() const { return handler == ignore; }
    [[nodiscard]] bool is_caught() const { return handler > ignore; }
};

/// A timer_create timer, which is one of the host's with the same id.
struct SignalTimer {
    int signal = 0; ///< 0 if it sends none.
    sigval value{};
    int thread = 0; ///< 0 for the process.
};

/// The descriptors, the current folder and the identity are those that the host's kernel keeps for abide.
class Process : public Guest {
public:
    Process(Machine& hardware, ProcessOptions given);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() override;

    [[nodiscard]] AddressSpace& memory() const { return machine.memory; }
    [[nodiscard]] Cpu& cpu() const { return machine.cpu; }
    [[nodiscard]] Thread& thread() const { return scheduler.current(); }

    /// Whether a call may block on the host, since no other thread could run meanwhile.
    [[nodiscard]] bool is_alone() const { return scheduler.has_one_thread(); }
    /// Parks the thread, unless a signal interrupts the call. The caller returns the result at once.
    [[nodiscard]] std::int64_t wait(Wait wait);
    /// For what the host offers no way to poll.
    [[nodiscard]] std::int64_t try_again_soon();
    /// Returns 0 once the deadline has passed. Even the shortest sleep lets the other threads run.
    [[nodiscard]] std::int64_t sleep_until(Clock::time_point deadline);
    /// These two give the call in progress a deadline, unless it has one from an earlier round. They throw EINVAL for
    /// a time that is not valid.
    void limit_wait(timespec length) const;
    void limit_wait_until(timespec moment, clockid_t clock);
    /// The thread's signal mask, until the call ends.
    void replace_mask(std::uint64_t mask);
    /// Returns the result for the guest, or nothing if the call waits, is to be made again or has no result.
    std::optional<std::int64_t> finish_call(std::int64_t result);
    /// Steps back to the `svc`.
    void repeat_call() const;
    /// The current thread, which must not be the last, never runs again.
    void end_thread();

    /// Saves the current thread's registers on its stack, and points them at the handler. False if there is no room.
    virtual bool push_signal_frame(const SignalAction& action, const siginfo_t& info, const Fault* fault) = 0;
    /// Whether the instruction belongs to the code through which a handler returns. A signal waits until that is done.
    [[nodiscard]] virtual bool is_signal_return(Address /*instruction*/) const { return false; }
    [[nodiscard]] virtual int signal_of(const Fault& fault) const { return signal_for(fault.kind); }
    /// The id of the thread that holds the lock whose waiters wait on this futex, as far as can be told.
    [[nodiscard]] virtual int holder_of(Address futex) const = 0;
    /// The host's path for one that the guest reads.
    [[nodiscard]] virtual std::string resolve(const std::string& path) const { return path; }
    /// For execve: whether the file is a program for this kind of guest. Throws the errno if it cannot be started.
    virtual bool is_guest_program(std::unique_ptr<MappedFile> file) = 0;

    [[nodiscard]] std::vector<ThreadView> list_threads() final;
    [[nodiscard]] ThreadNumber current_thread() const final { return thread().number; }
    void for_each_thread(const std::function<void(const std::string&)>& visit) final;

    Scheduler scheduler;

    std::array<SignalAction, last_signal> signal_actions{};
    std::uint64_t ignored_by_default =
        signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
    PendingSignals pending_signals;    ///< Those that every thread blocked when they came.
    std::uint64_t awaited_signals = 0; ///< Have been asked for with sigwait.
    std::optional<std::uint64_t> host_mask;
    std::map<int, SignalTimer> timers;

    std::map<int, rlimit> memory_limits; ///< Not passed on: on the host they would bind abide.
    bool is_forked = false;
    std::optional<HiddenDescriptor> vfork_parent; ///< A pipe to the parent that waits for this process.

protected:
    /// Carries out the call that the registers describe, or goes on with it.
    virtual void make_call() = 0;
    /// The current thread is about to go on.
    virtual void before_turn() {}
    void on_fault(const Fault& fault) override;

private:
    void before_running() final;
    void on_supervisor_call() final;
    void on_slice_end() final { scheduler.yield(); }
    [[nodiscard]] std::chrono::nanoseconds processor_time_of_thread() const final;
};

} // namespace abide::os
