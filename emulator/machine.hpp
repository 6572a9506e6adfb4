#pragma once

#include "emulator/engine/cpu.hpp"
#include "emulator/memory/address_space.hpp"
#include "emulator/modules.hpp"

#include <optional>

namespace abide {

/// What a guest is made of, whatever its operating system.
struct Machine {
    explicit Machine(const CpuModel& model = default_cpu()) : cpu(memory, model) {}

    AddressSpace memory;
    Cpu cpu;
    Modules modules;
    AddressRange stack; ///< The first thread's.
    Observer* observer = nullptr;
    /// In grading, the most memory that the observer may use to follow the guest's open calls.
    std::optional<std::uint64_t> observers_memory_limit;
    bool is_observer_out_of_memory = false;

    void charge_observers_memory(std::uint64_t in_use) {
        if (observers_memory_limit && in_use > *observers_memory_limit) {
            is_observer_out_of_memory = true;
            cpu.halt();
        }
    }

    void attach(Observer& watcher) {
        observer = &watcher;
        cpu.observe(watcher);
    }

    const Module& add_module(Module module) {
        const Module& added = modules.add(std::move(module));
        if (observer != nullptr) {
            observer->on_module_loaded(added);
        }
        return added;
    }
};

enum class Limit : std::uint8_t { time, instructions, memory };

struct Limits {
    std::optional<double> seconds;
    std::optional<std::uint64_t> instructions;
    std::optional<std::uint64_t> memory; ///< Bytes of writable memory, the stack aside.
};

/// How a run ended.
struct Ending {
    enum class Kind : std::uint8_t {
        exited,
        signalled,
        limit_reached,
        deadlock,
        halted_by_observer,
        replaced, ///< By execve. The guest names its successor.
    };
    Kind kind = Kind::exited;
    int code = 0;                  ///< The exit status or the signal.
    std::optional<Fault> fault;    ///< What raised the signal, if an instruction did.
    bool from_outside = false;     ///< The signal was sent by the host, and not by the guest to itself.
    bool is_host_programs = false; ///< The guest had become a host program, and that ended so.
    Limit limit = Limit::time;
    std::string cause; ///< Why, if abide did what the kernel or the C library does.

    /// Whether it stopped the guest in the middle of something, which the report then shows.
    [[nodiscard]] bool is_abrupt() const {
        return !is_host_programs && (kind == Kind::signalled || kind == Kind::limit_reached || kind == Kind::deadlock);
    }
};

} // namespace abide
