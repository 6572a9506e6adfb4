#pragma once

#include "emulator/linux/sysroot.hpp"
#include "emulator/machine.hpp"
#include "loader/layout.hpp"
#include "support/random.hpp"

#include <sys/resource.h>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace abide::linux_os {

struct ProcessOptions {
    Path program;
    std::vector<std::string> arguments; ///< With argv[0].
    std::vector<std::string> environment;
    std::optional<Path> sysroot;
    std::uint64_t seed = 0;
    bool aslr = true;
    bool seeded_entropy = false; ///< getrandom follows the seed too.
    Limits limits;
};

/// The kernel's struct sigaction.
struct SignalAction {
    std::uint64_t handler = 0;
    std::uint64_t flags = 0;
    std::uint64_t restorer = 0;
    std::uint64_t mask = 0;
};

/// The kernel's stack_t.
struct SignalStack {
    static constexpr std::uint64_t disabled = 2;
    Address start;
    std::uint64_t flags = disabled;
    std::uint64_t size = 0;
};

/// What Linux keeps for each thread. A system call gets the thread that made it, and never assumes that it is alone.
struct Thread {
    int id = 0;
    std::uint64_t blocked_signals = 0;
    std::uint64_t pending_signals = 0;
    SignalStack signal_stack;
};

/// What Linux keeps for a process, beyond what the host's kernel keeps for abide: descriptors, folder and identity.
struct Process {
    Machine& machine;
    ProcessOptions options;
    Random entropy;
    Sysroot sysroot;
    Layout layout;
    Path executable; ///< Absolute, as /proc/self/exe gives it.
    const Module* interpreter = nullptr;
    std::string interpreter_complaint; ///< The last thing that the dynamic linker wrote to standard error.
    std::string auxiliary_vector;
    Address heap_start;
    Address heap_end;
    std::array<SignalAction, 64> signal_actions{};
    std::map<int, rlimit> memory_limits;  ///< Not passed on: on the host they would bind abide.
    std::vector<std::string> unsupported; ///< What the guest asked for and did not get, once each.
    std::optional<Ending> ending;

    void note_unsupported(const std::string& what);
    [[nodiscard]] bool in_interpreter() const;
};

/// A Linux program, loaded and ready to run.
class Guest {
public:
    /// Does what execve does. Throws an Error if the program cannot be started.
    Guest(Machine& machine, ProcessOptions options);

    /// Throws an Error if the dynamic linker gives up, or the program needs something that abide lacks.
    Ending run();
    [[nodiscard]] const std::vector<std::string>& unsupported() const { return process_.unsupported; }

private:
    void step();
    void handle_fault(const Fault& fault);
    void handle_halt();

    Process process_;
    Thread thread_;
};

} // namespace abide::linux_os
