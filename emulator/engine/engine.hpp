// An engine runs a `CpuState` until a `Stop`. There are two. Unicorn is the reference, and the translator
// is an accelerator in front of it. Both call the interpreter for the instructions that Unicorn lacks. A run gives the
// same results and findings on either.
#pragma once

#include "emulator/a64/instruction.hpp"
#include "emulator/engine/cpu_model.hpp"
#include "emulator/engine/observer.hpp"
#include "emulator/engine/stepper.hpp"
#include "emulator/engine/stop.hpp"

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

/// What an engine works on.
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
    /// branch that `may_close_loop`.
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

/// The fault that BTI raises where the branch at that address arrives, if any.
std::optional<Fault> landing_fault(const AddressSpace& memory, Address branch, Address target);

/// Every loop has such a branch, so it is enough to look at the budget there.
constexpr bool may_close_loop(Flow flow, Address branch, Address target) {
    return flow == Flow::indirect_jump || flow == Flow::indirect_call || flow == Flow::ret || target <= branch;
}

class Engine {
public:
    Engine() = default;
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;
    virtual ~Engine() = default;

    virtual Stop run() = 0;
    /// Makes `run` look at `Core::is_halted` soon. Safe in a signal handler.
    virtual void interrupt() = 0;
    /// The code in the range is about to change.
    virtual void forget_code(AddressRange range) = 0;
    /// The next store-exclusive fails, as it does after a change of threads.
    virtual void clear_exclusive() = 0;
};

} // namespace abide
