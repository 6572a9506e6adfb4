#pragma once

#include "emulator/address_space.hpp"
#include "emulator/observer.hpp"
#include "emulator/registers.hpp"

#include "emulator/cpu_model.hpp"
#include "emulator/shared_memory.hpp"
#include "emulator/stepper.hpp"
#include <array>
#include <atomic>
#include <exception>
#include <limits>
#include <list>
#include <span>
#include <variant>
#include <vector>

struct uc_context;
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
struct Redirected {
    Address pc;
}; ///< By Cpu::go_to.
using Stop = std::variant<SupervisorCall, Fault, BudgetSpent, Halted, Redirected>;

using VectorValue = std::array<std::uint64_t, 2>;

/// One AArch64 core at EL0. This is the only class that knows Unicorn; docs/architecture.md explains its set-up.
class Cpu {
public:
    explicit Cpu(AddressSpace& memory, const CpuModel& model = default_cpu());
    Cpu(const Cpu&) = delete;
    Cpu& operator=(const Cpu&) = delete;
    ~Cpu();

    /// Runs from pc. Every trap returns here, so system calls and scheduling happen outside the engine.
    Stop run();
    [[nodiscard]] bool is_halted() const { return halted_; }
    /// Ends `run`, now and from now on. Safe in an observer and in a signal handler.
    void halt();
    /// Undoes that, unless the engine has aborted.
    void resume() { halted_ = aborted_; }
    [[nodiscard]] bool has_aborted() const { return aborted_; }

    [[nodiscard]] std::uint64_t read(Register reg) const;
    [[nodiscard]] Address read_address(Register reg) const { return {read(reg)}; }
    void write(Register reg, std::uint64_t value);
    [[nodiscard]] VectorValue read_vector(Register reg) const;
    void write_vector(Register reg, VectorValue value);

    /// All the registers of a thread, and its exclusive monitor.
    using Context = std::unique_ptr<uc_context, void (*)(uc_context*)>;
    [[nodiscard]] Context save() const;
    void save_into(const Context& context) const;
    void restore(const Context& context);

    /// Puts a hook on every block, and must come before the first `run`.
    /// The hook is compiled for the observer's own type, and asks its `known_block` first. If that has the block,
    /// `try_quick_block` mostly takes it with no further call, and `on_known_block` otherwise.
    template <typename Concrete>
    void observe(Concrete& observer) {
        observer_ = &observer;
        instruction_hook_ = offer_instruction<Concrete>;
        block_hook_ = offer_block<Concrete, false>;
        counting_block_hook_ = offer_block<Concrete, true>;
    }
    /// `run` stops before a block that would exceed the budget. The first call puts a hook on every block.
    void set_budget(std::uint64_t instructions);
    [[nodiscard]] std::uint64_t budget() const { return static_cast<std::uint64_t>(budget_) / instruction_size; }
    [[nodiscard]] bool has_budget() const { return has_budget_; }
    /// The budget is a limit, and not only a clock, so no block may escape it.
    void count_exactly() { counts_exactly_ = true; }
    [[nodiscard]] bool can_unhook() const { return !counts_exactly_ && steppers_.empty(); }
    /// For the observer's `on_block`: asks it for the blocks that can do without the hook. The block then starts again.
    void unhook_idle_blocks();
    /// Then the engine is in a state for which it keeps translations apart, and `unhook_idle_blocks` would gain
    /// nothing.
    [[nodiscard]] bool follows_indirect_branch() const;
    void hook_again(AddressRange code);
    /// Until code outside all such ranges runs, blocks go unreported. It keeps hooks out of the dynamic linker's
    /// start-up.
    void observe_after(AddressRange range) { unobserved_.push_back(range); }
    /// Must come before code in the range runs. Each range slows down the others, so give few.
    void watch_instructions(AddressRange range);
    void stop_watching(AddressRange range);

    /// Called outside the engine, each time that the memory in use has doubled, and after an interception. May be
    /// empty.
    std::function<void()> on_heavy_use;
    struct Verdict {
        Address go_on_at; ///< Null to let the instruction run.
        bool is_last = false;
    };
    /// For `on_heavy_use`: asks before each run of the instruction, as long as nothing else needs to see each one.
    void intercept(Address instruction, std::function<Verdict()> decide);

    /// Must come before the first `run`, and before the observer has asked for instructions.
    void step_through(std::vector<Stepper*> steppers);
    [[nodiscard]] std::span<Stepper* const> steppers() const { return steppers_; }
    /// For a stepper: the instruction does not run, and `run` returns with this pc.
    void go_to(Address pc) { stop_for(Redirected{pc}); }
    // The low 128 bits of any register.
    [[nodiscard]] VectorValue read_whole(Register reg) const;
    void write_whole(Register reg, VectorValue value);
    /// Lets the action read and write the registers of a context, if one is given, in place of the CPU's.
    void within(const Context* context, const std::function<void()>& action);

    /// What the guest reads in place of the host's counter and random numbers. Set it before the program runs.
    struct RepeatableSources {
        std::function<std::uint64_t()> counter;
        std::function<std::uint64_t()> random;
    };
    std::optional<RepeatableSources> repeatable_sources;

    [[nodiscard]] const CpuModel& model() const { return *model_; }
    static std::string engine_version();

private:
    struct Hooks;
    using BlockHook = void (*)(uc_struct*, std::uint64_t, std::uint32_t, void*);

    template <typename Concrete, bool Counts>
    static void offer_block(uc_struct* /*engine*/, std::uint64_t address, std::uint32_t size, void* context) {
        Cpu& cpu = *static_cast<Cpu*>(context);
        if constexpr (Counts) {
            cpu.budget_ -= size;
        }
        auto& observer = *static_cast<Concrete*>(cpu.observer_);
        auto* block = observer.known_block({address}, size);
        if ((Counts && cpu.budget_ < 0) || block == nullptr) [[unlikely]] {
            return cpu.enter_block<Concrete>({address}, size);
        }
        if (!observer.try_quick_block(*block)) {
            cpu.enter_known_block(observer, *block);
        }
    }
    template <typename Concrete, typename Known>
    [[gnu::noinline]] void enter_known_block(Concrete& observer, Known& block) noexcept {
        try {
            if (!halted_) [[likely]] {
                observer.on_known_block(block);
            }
        } catch (...) {
            halt_with_current_exception();
        }
    }
    template <typename Concrete>
    static void offer_instruction(uc_struct* /*engine*/, std::uint64_t address, std::uint32_t /*size*/, void* context) {
        Cpu& cpu = *static_cast<Cpu*>(context);
        if (cpu.skipped_instructions_ != 0) {
            --cpu.skipped_instructions_;
        } else {
            cpu.enter_instruction<Concrete>({address});
        }
    }

    template <typename Concrete>
    [[gnu::noinline]] void enter_instruction(Address address) noexcept {
        try {
            skipped_instructions_ = static_cast<Concrete*>(observer_)->on_instruction(address);
        } catch (...) {
            halt_with_current_exception();
        }
    }

    /// If there is a budget, the block has been taken from it.
    template <typename Concrete>
    [[gnu::noinline]] void enter_block(Address start, std::uint32_t size) noexcept {
        if (budget_ < 0 || !start.aligned_to(instruction_size)) [[unlikely]] {
            return refuse_block(start, size);
        }
        // After an asynchronous halt the engine may start a block a second time, which is nothing the guest did.
        if (halted_) [[unlikely]] {
            return;
        }
        try {
            static_cast<Concrete*>(observer_)->on_block(start, size);
        } catch (...) {
            halt_with_current_exception();
        }
    }
    void refuse_block(Address start, std::uint32_t size);
    /// Nothing may be thrown through the engine's frames, so `run` throws it again.
    void halt_with_current_exception();
    void stop_for(const Stop& reason);
    void enter_user_mode();
    [[nodiscard]] bool waits_for_hook(Address code) const;
    void hook_blocks();
    void translate_idle_blocks();
    void attend_pause();
    void examine_fault();
    Fault explain_abort();
    void note_constant_code(AddressRange range);
    void forget_code(AddressRange range);
    void flush_tlb();
    void grow_tlb();

    uc_struct* engine_ = nullptr;
    Observer* observer_ = nullptr;
    std::int64_t budget_ = std::numeric_limits<std::int64_t>::max(); ///< In bytes of code.
    AddressSpace* memory_;
    const CpuModel* model_;
    SharedMemoryTurns turns_;
    std::optional<Stop> stop_;
    std::exception_ptr observer_failure_;
    std::atomic<bool> halted_ = false;
    // The engine calls a lone hook directly, so budget and observer share one.
    BlockHook block_hook_ = nullptr;
    BlockHook instruction_hook_ = nullptr;
    std::uint32_t skipped_instructions_ = 0;
    BlockHook counting_block_hook_ = nullptr;
    std::size_t block_hook_handle_ = 0;
    bool blocks_hooked_ = false;
    bool has_budget_ = false;
    bool counts_exactly_ = false;
    bool wants_unhooking_ = false;
    bool aborted_ = false;
    std::vector<AddressRange> unobserved_;
    std::vector<std::pair<AddressRange, std::size_t>> constant_code_; ///< Each with its hook.
    std::vector<Stepper*> steppers_;
    /// Each with its hook, which is 0 if there are steppers: their one hook serves the observer too.
    std::vector<std::pair<AddressRange, std::size_t>> watched_;
    struct Interception {
        Cpu* cpu;
        std::function<Verdict()> decide;
        std::size_t hook = 0;
        bool is_over = false;
    };
    std::list<Interception> interceptions_;
    bool watches_instructions_ = false;
    bool is_executing_ = false; ///< If not, the engine asks for code only to look after its translations.
    bool wants_pause_ = false;  ///< For `on_heavy_use`, at the next fetch from a new page.
    std::uint64_t tlb_fills_ = 0;
    std::uint64_t fills_before_growth_ = 0;
};

} // namespace abide
