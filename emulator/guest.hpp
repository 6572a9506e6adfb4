#pragma once

#include "emulator/host_signals.hpp"
#include "emulator/host_view.hpp"
#include "emulator/machine.hpp"
#include "loader/layout.hpp"
#include "loader/target.hpp"
#include "support/random.hpp"
#include <functional>
#include <map>
#include <sys/resource.h>

namespace abide {

class Guest;

/// What a guest tells the job that runs it.
struct ProcessEvents {
    std::function<void()> before_fork = [] {};
    /// This host process is now the child.
    std::function<void()> in_child = [] {};
    /// The guest is about to become a host program. False if abide still has something to do afterwards.
    std::function<bool()> may_vanish = [] { return true; };
    /// A line for each system call. May be empty.
    std::function<void(const std::string&)> on_system_call;
    /// What is written to standard output by a libSystem that abide stands in for. May be empty.
    std::function<void(std::string_view)> on_library_output;
    /// Returns those that are to step through the guest, which is still being made. May be empty.
    std::function<std::vector<Stepper*>(Guest&)> make_steppers;
};

/// The length of SVE's vectors that a thread has asked for, for the program that it may become.
struct VectorSizeAfterExec {
    unsigned bytes = 0;        ///< 0 for the default.
    bool is_inherited = false; ///< By the programs after that one too.
};

/// What a program keeps of the one that it replaces.
struct Heritage {
    std::uint64_t ignored_signals = 0;
    std::uint64_t blocked_signals = 0;
    std::vector<siginfo_t> pending_signals;
    std::map<int, rlimit> memory_limits;
    bool is_forked = false;
    VectorSizeAfterExec vector_size;
    std::shared_ptr<HiddenDescriptor> program; ///< Keeps the file open, if the program has no other name.
};

struct ProcessOptions {
    Path program;
    std::vector<std::string> arguments; ///< With argv[0].
    std::vector<std::string> environment;
    std::optional<Path> sysroot;
    std::vector<Path>
        libraries; ///< Mach-O libraries that were named with the sources. Their install names may be anything.
    std::uint64_t seed = 0;
    bool aslr = true;
    bool takes_shortcuts = true;
    bool seeded_entropy = false; ///< The guest's random bytes follow the seed too.
    bool confined = false;       ///< It may not reach files or other processes.
    bool owns_folder = false;    ///< Though confined, it may use what lies in the current folder.
    bool is_repeatable =
        false; ///< Its clocks and all that host_view.hpp lists are the same in every run. A sleep takes no time.
    Limits limits;
    const CpuModel* cpu = &default_cpu();
    std::optional<std::uint64_t> stack_size;
    std::uint64_t guest_page_size = page_size; ///< For Linux: 4, 16 or 64 KiB.
    std::string kernel_release;                ///< For uname, in place of the host's.
    std::optional<Heritage> heritage;          ///< Absent for the program that the user named.
    ProcessEvents events;
};

/// A loaded program, and the loop that runs it within its limits. os/process.hpp derives a process from it.
class Guest {
public:
    Guest(Machine& hardware, ProcessOptions given);
    Guest(const Guest&) = delete;
    Guest& operator=(const Guest&) = delete;
    virtual ~Guest() { HostSignals::halt_on_signal(nullptr); }

    /// Throws an Error if the dynamic linker gives up, or the program needs something that abide lacks.
    Ending run();
    /// Runs until the `svc` at that address, which does nothing. False if the guest ends first.
    bool run_to(Address trap);
    [[nodiscard]] bool has_paused() const { return has_paused_; }
    /// Forgets how it ended, and starts the limits afresh.
    void begin_again(std::uint64_t instructions);
    [[nodiscard]] bool can_begin_again() const;
    [[nodiscard]] std::uint64_t instructions_left() const { return instructions_left_.value_or(0); }

    struct ThreadView {
        ThreadNumber number = 0;
        CpuState* registers = nullptr; ///< Null for the current one.
    };
    /// Those that are alive, and the current one.
    [[nodiscard]] virtual std::vector<ThreadView> list_threads() = 0;
    [[nodiscard]] virtual ThreadNumber current_thread() const = 0;
    /// The bytes that the C library holds for standard output, as far as can be told.
    [[nodiscard]] virtual std::string_view buffered_output() = 0;
    /// Makes each thread the current one in turn, and says what it waits for. Call it only once the guest has ended.
    virtual void for_each_thread(const std::function<void(const std::string&)>& visit) = 0;

    /// Throws EACCES if the guest is confined and may not use the file.
    void require_own_file(std::string_view name);
    /// Work that abide does for the guest on so many bytes counts against the instruction limit, as a loop would.
    void charge_bytes(std::uint64_t bytes);
    /// What it has used so far. Throws EINVAL for a bad `who`.
    rusage usage(int who);
    /// Throws EINVAL for an unknown clock.
    timespec time_on(clockid_t clock);
    /// Only if the guest is repeatable.
    void skip_time(timespec length);

    void note_output(int descriptor, std::string_view bytes) const {
        if (descriptor == 1 && options.events.on_library_output) {
            options.events.on_library_output(bytes);
        }
    }
    void note_unsupported(const std::string& what);
    /// From now on `on_slice_end` interrupts the guest every so many instructions, as the seed decides.
    void start_time_slices();
    /// Chooses the layout, and maps the first thread's stack.
    void lay_out(std::uint64_t stack_size, bool executable_stack);

    Machine& machine;
    ProcessOptions options;
    HostView host{options.is_repeatable};
    Random entropy;
    Layout layout;
    std::vector<std::string> unsupported; ///< What the guest asked for and did not get, once each.
    std::uint64_t supervisor_calls = 0;
    std::optional<Ending> ending;
    std::optional<ProcessOptions> successor; ///< If the ending is that it was replaced.

protected:
    /// May change threads, wait, start a signal handler, or end the run.
    virtual void before_running() = 0;
    virtual void on_supervisor_call() = 0;
    /// Whether the registers are as a system call leaves them that has failed with EFAULT.
    [[nodiscard]] virtual bool shows_bad_pointer() const = 0;
    virtual void on_fault(const Fault& fault) = 0;
    virtual void on_slice_end() = 0;
    [[nodiscard]] virtual std::chrono::nanoseconds processor_time_of_thread() const = 0;

    /// For a guest whose threads all wait.
    void attend_steppers() const;

private:
    void step();
    Stop run_within_budget();

    void on_halt();

    std::shared_ptr<HostSignals> host_signals_;
    Address pause_at_;
    bool is_paused_ = false;
    bool has_paused_ = false;
    unsigned files_named_ = 0;
    std::chrono::nanoseconds repeatable_time_{};
    Random schedule_;
    std::optional<std::uint64_t> instructions_left_;
    std::optional<std::uint64_t> slice_left_;
};

/// The core as the system shows it to a program.
inline const CpuModel& cpu_for(Target target, const CpuModel& model) {
    return target == Target::macos ? under_macos(model) : model;
}

int signal_for(Fault::Kind kind);

/// From `ulimit -s`, and at least 8 MiB.
std::uint64_t usual_stack_size();

} // namespace abide
