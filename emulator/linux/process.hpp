#pragma once

#include "emulator/guest.hpp"
#include "emulator/linux/sysroot.hpp"
#include "loader/layout.hpp"
#include "support/random.hpp"

#include <sys/resource.h>

#include "emulator/linux/scheduler.hpp"
#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace abide::linux_os {

constexpr std::string_view thread_stack_name = "[stack of a thread]";

/// The kernel's struct sigaction.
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

/// What Linux keeps for a process, beyond what the host's kernel keeps for abide: descriptors, folder and identity.
class Process final : public Guest {
public:
    Process(Machine& hardware, ProcessOptions given);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() override;

    Sysroot sysroot;
    Path executable; ///< Absolute, as /proc/self/exe gives it.
    const Module* interpreter = nullptr;
    std::string interpreter_complaint; ///< The last thing that the dynamic linker wrote to standard error.
    std::string auxiliary_vector;
    int last_opened = -1;
    /// By device, inode and time of change, so that a library which is opened again and again is read once.
    std::map<std::tuple<dev_t, ino_t, std::time_t, long>, std::shared_ptr<const Image>> libraries;
    Address heap_start;
    Address heap_end;
    std::map<int, rlimit> memory_limits; ///< Not passed on: on the host they would bind abide.

    Scheduler scheduler;
    int first_threads_status = 0;
    std::map<int, int> name_files; ///< The thread whose name each of these open descriptors sets.

    std::array<SignalAction, last_signal> signal_actions{};
    PendingSignals pending_signals;       ///< Those that every thread blocked when they came.
    std::uint64_t awaited_signals = 0;    ///< Have been asked for with sigtimedwait.
    std::uint64_t descriptor_signals = 0; ///< Have been asked for with signalfd.
    std::optional<std::uint64_t> host_mask;
    Address signal_return_code;
    std::map<int, SignalTimer> timers;

    bool is_forked = false;
    std::optional<HiddenDescriptor> vfork_parent; ///< A pipe to the parent that waits for this process.

    [[nodiscard]] bool in_interpreter() const;
    [[nodiscard]] std::vector<ThreadView> list_threads() override;
    [[nodiscard]] ThreadNumber current_thread() const override { return scheduler.current().number; }
    [[nodiscard]] std::string_view buffered_output() override;
    void for_each_thread(const std::function<void(const std::string&)>& visit) override;

private:
    void before_running() override;
    void on_supervisor_call() override;
    [[nodiscard]] bool shows_bad_pointer() const override;
    Address standard_output_; ///< glibc's FILE, once it has been looked for.
    void on_fault(const Fault& fault) override;
    void on_fatal_signal(int number) override;
    void on_slice_end() override { scheduler.yield(); }
};

} // namespace abide::linux_os
