// Unicorn behind the engine interface. It runs whole programs, and single instructions for the translator.
// docs/architecture.md gives the reasons for its set-up.
#pragma once

#include "emulator/engine/engine.hpp"
#include "emulator/memory/shared_memory.hpp"

#include <exception>
#include <string>
#include <unordered_map>

struct uc_context;
struct uc_struct;

namespace abide {

class UnicornEngine final : public Engine {
public:
    /// Unicorn itself starts when it is first needed.
    explicit UnicornEngine(Core& core) : core_(&core) {}
    ~UnicornEngine() override;

    Stop run() override;
    void interrupt() override;
    void forget_code(AddressRange range) override;
    void clear_exclusive() override;

    /// Executes the instruction at pc on the core's state, and leaves pc as it is unless it branches. It must not be
    /// relative to pc.
    std::optional<Fault> step();
    [[nodiscard]] std::map<std::uint32_t, std::uint64_t> steps_by_word() const;

    // These three are for the time in which `run` calls an observer or a stepper.
    [[nodiscard]] VectorValue read(Register reg) const;
    void write(Register reg, VectorValue value);
    void stop_for(const Stop& reason);

    void watch_instructions(AddressRange range);
    void stop_watching(AddressRange range);
    void flush_tlb();
    [[nodiscard]] bool has_aborted() const { return has_aborted_; }
    static std::string version();

private:
    struct Hooks;
    struct WatchedRange {
        AddressRange range;
        std::optional<std::size_t> hook;
    };
    /// A word that `step` has copied out of the guest's code, with a trap after it.
    struct SteppedWord {
        Instruction instruction;
        Address copy;
        std::uint64_t count = 0;
    };

    void start(std::uint32_t code_buffer_size);
    void add_hooks();
    void copy_in(RegisterSet registers);
    void copy_out(RegisterSet registers);
    void execute(Address pc);
    Address copy_of(std::uint32_t word);
    void begin_block(Address start, std::uint32_t size);
    void clear_upper_segments(Address up_to);
    std::optional<Fault> finish_fault(Fault fault, const Instruction& instruction);
    Fault explain_abort();
    void grow_tlb();

    Core* core_;
    uc_struct* engine_ = nullptr;
    uc_context* without_exclusive_ = nullptr;
    SharedMemoryTurns turns_;
    std::optional<Stop> stop_;
    std::exception_ptr failure_; ///< Nothing may be thrown through Unicorn's frames, so `run` throws it again.
    bool has_aborted_ = false;
    bool has_block_hook_ = false;
    bool has_stepper_hook_ = false;
    bool is_stepping_ = false;
    std::vector<WatchedRange> watched_;

    // Unicorn also ends a block where abide does not, as after 512 instructions.
    AddressRange rest_of_block_; ///< The part that Unicorn has not come to yet.
    std::optional<Flow> last_exit_;
    AddressRange running_; ///< The instructions of that block which `clear_upper_segments` has not seen.

    std::vector<std::uint32_t> copies_;
    std::size_t used_copies_ = 0;
    std::unordered_map<std::uint32_t, SteppedWord> stepped_;
    std::uint64_t tlb_fills_ = 0;
    std::uint64_t fills_before_growth_ = 0;
};

} // namespace abide
