#pragma once

#include "emulator/engine/core.hpp"
#include "emulator/engine/stop.hpp"

#include <memory>
#include <span>
#include <string>

namespace abide {

class Engine;
class Translator;
class UnicornEngine;

/// How a run was divided between the engines.
struct EngineStatistics {
    std::uint64_t translated_blocks = 0;
    /// The instruction words that the translator handed to Unicorn, each with the number of times.
    std::map<std::uint32_t, std::uint64_t> handed_over;
};

/// One AArch64 core at EL0. It holds the registers, and chooses the engine.
class Cpu {
public:
    explicit Cpu(AddressSpace& memory, const CpuModel& model = default_cpu());
    Cpu(const Cpu&) = delete;
    Cpu& operator=(const Cpu&) = delete;
    ~Cpu();

    /// Runs from pc. Every trap returns here, so system calls and scheduling happen outside the engine.
    Stop run();
    [[nodiscard]] bool is_halted() const { return core_.is_halted; }
    /// Ends `run`, now and from now on. Safe in an observer and in a signal handler.
    void halt();
    /// Undoes that, unless Unicorn has aborted.
    void resume() { core_.is_halted = has_aborted(); }
    [[nodiscard]] bool has_aborted() const;

    [[nodiscard]] std::uint64_t read(Register reg) const {
        return is_in_unicorn_ ? read_whole(reg)[0] : core_.state.read(reg);
    }
    [[nodiscard]] Address read_address(Register reg) const { return {read(reg)}; }
    void write(Register reg, std::uint64_t value) {
        if (is_in_unicorn_) {
            write_whole(reg, {value, is_vector(reg) ? read_whole(reg)[1] : 0});
        } else {
            core_.state[reg] = value;
        }
    }
    /// The low 128 bits of any register.
    [[nodiscard]] VectorValue read_whole(Register reg) const;
    void write_whole(Register reg, VectorValue value);
    [[nodiscard]] unsigned vector_size() const { return core_.state.vector_size; }
    [[nodiscard]] ScalableVector read_scalable(Register reg) const;
    void write_scalable(Register reg, const ScalableVector& value);
    [[nodiscard]] const Predicate& predicate(Register reg) const { return core_.state.predicate(reg); }
    void write_predicate(Register reg, const Predicate& value) { core_.state.predicate(reg) = value; }

    /// These three are for the time between runs.
    [[nodiscard]] const CpuState& state() const { return core_.state; }
    void restore(const CpuState& state) { replace_state() = state; }
    /// For a caller that writes the new state in place.
    [[nodiscard]] CpuState& replace_state();
    void set_read_only_pointer(std::uint64_t value) { core_.read_only_pointer = value; }

    // These four must come before the first `run`.
    void observe(Observer& observer) { core_.observer = &observer; }
    /// Without it, or on a host that lacks AVX2, Unicorn runs everything. So it does for a stepper, and for an observer
    /// that has no inline checks.
    void allow_translator(std::size_t bytes_of_code = 128 * mebibyte) { translator_capacity_ = bytes_of_code; }
    void step_through(std::vector<Stepper*> steppers) { core_.steppers = std::move(steppers); }
    void make_repeatable(RepeatableSources sources) { core_.repeatable_sources = std::move(sources); }

    /// See `Core::budget`.
    void set_budget(std::uint64_t instructions);
    [[nodiscard]] std::int64_t budget() const { return core_.budget.value_or(0); }

    /// The observer hears of each instruction in the range. Each range slows Unicorn down, so give few.
    void watch_instructions(AddressRange range);
    void stop_watching(AddressRange range);
    /// The observer has forgotten what it knew of the code, so its inline checks have to be made again.
    void forget_inline_checks();

    [[nodiscard]] std::span<Stepper* const> steppers() const { return core_.steppers; }
    /// For a stepper: the instruction does not run, and `run` returns with this pc.
    void go_to(Address pc);

    [[nodiscard]] const CpuModel& model() const { return *core_.model; }
    [[nodiscard]] EngineStatistics statistics() const;
    static std::string engine_version();

private:
    void choose_engine();
    void adopt_vector_size();
    void forget_code(AddressRange range);

    Core core_;
    bool is_in_unicorn_ = false; ///< While Unicorn runs, it holds the registers.
    std::optional<std::size_t> translator_capacity_;
    std::unique_ptr<interpreter::Interpreter> interpreter_;
    std::unique_ptr<UnicornEngine> unicorn_;
    std::unique_ptr<Translator> translator_;
    std::atomic<Engine*> engine_ = nullptr;
};

/// The byte that the instruction could not access, or else the instruction itself.
Address faulting_address(const AddressSpace& memory, const Cpu& cpu, const Fault& fault);

} // namespace abide
