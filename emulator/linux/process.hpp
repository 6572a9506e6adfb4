#pragma once

#include "emulator/guest.hpp"
#include "emulator/linux/sysroot.hpp"
#include "loader/layout.hpp"
#include "support/random.hpp"

#include <sys/resource.h>

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace abide::linux_os {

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
class Process final : public Guest {
public:
    Process(Machine& hardware, ProcessOptions given);

    Sysroot sysroot;
    Path executable; ///< Absolute, as /proc/self/exe gives it.
    const Module* interpreter = nullptr;
    std::string interpreter_complaint; ///< The last thing that the dynamic linker wrote to standard error.
    std::string auxiliary_vector;
    int last_opened = -1;
    Address heap_start;
    Address heap_end;
    std::array<SignalAction, 64> signal_actions{};
    std::map<int, rlimit> memory_limits; ///< Not passed on: on the host they would bind abide.

    [[nodiscard]] bool in_interpreter() const;

private:
    void on_supervisor_call() override;
    void on_fault(const Fault& fault) override;
    void on_fatal_signal(int number) override;

    Thread thread_;
};

} // namespace abide::linux_os
