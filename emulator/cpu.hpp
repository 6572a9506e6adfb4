#pragma once

#include "emulator/address_space.hpp"
#include "emulator/observer.hpp"
#include "emulator/registers.hpp"

#include <array>
#include <atomic>
#include <exception>
#include <limits>
#include <span>
#include <variant>

struct uc_struct;

namespace abide {

/// The guest did something that hardware refuses.
struct Fault {
    enum class Kind : std::uint8_t {
        memory,
        past_end_of_file, ///< A mapped page with no file contents behind it.
        misaligned_data,
        misaligned_pc,
        undefined_instruction,
        breakpoint,
    };
    Kind kind = Kind::memory;
    Address pc;
    Address page; ///< The engine tells the page of a bad access, not the byte.
    Access access = Access::read;
};

struct SupervisorCall {}; ///< pc is already past the `svc`.
struct BudgetSpent {};
struct Halted {}; ///< By Cpu::halt.
using Stop = std::variant<SupervisorCall, Fault, BudgetSpent, Halted>;

using VectorValue = std::array<std::uint64_t, 2>;

/// One AArch64 core at EL0. This is the only class that knows Unicorn; docs/architecture.md explains its set-up.
class Cpu {
public:
    explicit Cpu(AddressSpace& memory);
    Cpu(const Cpu&) = delete;
    Cpu& operator=(const Cpu&) = delete;
    ~Cpu();

    /// Runs from pc. Every trap returns here, so system calls and scheduling happen outside the engine.
    Stop run();
    /// Ends `run`, now and from now on. Safe in an observer and in a signal handler.
    void halt();

    [[nodiscard]] std::uint64_t read(Register reg) const;
    [[nodiscard]] Address read_address(Register reg) const { return {read(reg)}; }
    void write(Register reg, std::uint64_t value);
    [[nodiscard]] VectorValue read_vector(Register reg) const;
    void write_vector(Register reg, VectorValue value);

    /// These two put a hook on every block, and must come before the first `run`.
    void observe(Observer& observer);
    /// `run` stops before a block that would exceed the budget.
    void set_budget(std::uint64_t instructions);
    /// Must come before code in the range runs. Each range slows down the others, so give few.
    void watch_instructions(AddressRange range);

    static std::string engine_version();

private:
    struct Hooks;
    void enter_user_mode();
    void hook_blocks();
    void forget_code(AddressRange range);
    void flush_tlb();
    void grow_tlb();

    uc_struct* engine_ = nullptr;
    Observer* observer_ = nullptr;
    std::int64_t budget_ = std::numeric_limits<std::int64_t>::max(); ///< In bytes of code.
    AddressSpace* memory_;
    std::optional<Stop> stop_;
    std::exception_ptr observer_failure_;
    std::atomic<bool> halted_ = false;
    bool blocks_hooked_ = false;
    std::uint64_t tlb_fills_ = 0;
    std::uint64_t fills_before_growth_ = 0;
};

} // namespace abide
