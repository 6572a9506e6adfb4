#pragma once

#include "emulator/address_space.hpp"
#include "emulator/cpu.hpp"
#include "emulator/modules.hpp"

#include <optional>

namespace abide {

/// What a guest is made of, whatever its operating system.
struct Machine {
    AddressSpace memory;
    Cpu cpu{memory};
    Modules modules;
    AddressRange stack; ///< The first thread's.
    Observer* observer = nullptr;

    template <typename Concrete>
    void attach(Concrete& watcher) {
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
    enum class Kind : std::uint8_t { exited, signalled, limit_reached, halted_by_observer };
    Kind kind = Kind::exited;
    int code = 0;               ///< The exit status or the signal.
    std::optional<Fault> fault; ///< What raised the signal, if an instruction did.
    bool from_outside = false;  ///< The signal was sent by the host, and not by the guest to itself.
    Limit limit = Limit::time;
    std::string cause; ///< Why the C library aborted, where abide is the C library.
};

} // namespace abide
