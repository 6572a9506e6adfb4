// The state that `Cpu` owns and an engine works on.
#pragma once

#include "emulator/a64/instruction.hpp"
#include "emulator/engine/cpu_model.hpp"
#include "emulator/engine/observer.hpp"
#include "emulator/engine/stepper.hpp"
#include "emulator/memory/address_space.hpp"

#include <atomic>

namespace abide {

namespace interpreter {
class Interpreter;
}

/// What the guest reads in place of the host's counter and random numbers.
struct RepeatableSources {
    std::function<std::uint64_t()> counter;
    std::function<std::uint64_t()> random;
};

constexpr SystemRegister read_only_pointer_register{0xde83};

struct Core {
    CpuState state;
    std::uint64_t read_only_pointer = 0; ///< TPIDRRO_EL0, which only the kernel writes.
    AddressSpace* memory = nullptr;
    const CpuModel* model = nullptr;
    interpreter::Interpreter* interpreter = nullptr;
    Observer* observer = nullptr;
    std::vector<Stepper*> steppers;
    std::optional<RepeatableSources> repeatable_sources;
    /// Each block takes its instructions from this as it starts. Once it is negative, the engine stops at the next
    /// branch that `may_close_loop`: see engine.hpp.
    std::optional<std::int64_t> budget;
    std::atomic<bool> is_halted = false;

    [[nodiscard]] bool executes(const Instruction& instruction) const {
        return model->executes(instruction.extension) && (!instruction.is_sve() || model->executes(Extension::sve));
    }
    /// Call it before the observer hears of a block that is new to the engine, or has changed.
    void note_fetch(AddressRange block) const {
        if (const auto stale = observer != nullptr ? memory->note_fetch(block) : std::nullopt) {
            observer->on_stale_code(*stale);
        }
    }
};

} // namespace abide
