#include "emulator/engine/unicorn/unicorn_engine.hpp"

#include "emulator/engine/unicorn/abort_guard.hpp"
#include "emulator/engine/unicorn/corrections.hpp"
#include "emulator/memory/code.hpp"
#include "loader/layout.hpp"
#include "support/error.hpp"

#include <unicorn/unicorn.h>

#include <algorithm>
#include <utility>

namespace abide {
namespace {

/// QEMU's numbers for the exceptions that reach an interrupt hook.
enum class Trap : std::uint8_t { supervisor_call = 2, data_abort = 4, breakpoint = 7 };

constexpr std::uint32_t code_buffer_to_run = 256 * mebibyte;
constexpr std::uint32_t code_buffer_to_step = mebibyte; ///< A larger one would take a huge page for its first bytes.
constexpr std::uint64_t initial_tlb_entries = 256;
constexpr RegisterSet all_registers = RegisterSet::span(Register::x0, v_register(31));
constexpr std::array status_registers{Register::fpcr, Register::fpsr, Register::nzcv, Register::tpidr};
/// Where Unicorn finds the words that `step` has copied. The guest cannot map anything there.
constexpr AddressRange copied_code{address_space_end, address_space_end + 256 * kibibyte};
constexpr std::uint32_t svc_word = 0xd400'0001;

constexpr auto engine_registers = [] {
    std::array<int, index_of(Register::none)> ids{};
    for (unsigned number = 0; number < 32; ++number) {
        ids.at(number) = UC_ARM64_REG_X0 + static_cast<int>(number);
        ids.at(index_of(v_register(number))) = UC_ARM64_REG_Q0 + static_cast<int>(number);
    }
    ids[index_of(Register::fp)] = UC_ARM64_REG_X29;
    ids[index_of(Register::lr)] = UC_ARM64_REG_X30;
    ids[index_of(Register::sp)] = UC_ARM64_REG_SP;
    ids[index_of(Register::fpcr)] = UC_ARM64_REG_FPCR;
    ids[index_of(Register::fpsr)] = UC_ARM64_REG_FPSR;
    ids[index_of(Register::nzcv)] = UC_ARM64_REG_NZCV;
    ids[index_of(Register::tpidr)] = UC_ARM64_REG_TPIDR_EL0;
    ids[index_of(Register::pc)] = UC_ARM64_REG_PC;
    return ids;
}();

void require(uc_err result) {
    if (result != UC_ERR_OK) {
        throw ToolFailure("Unicorn", uc_strerror(result),
                          "if memory is not short, this is a fault in abide: please report it");
    }
}

void set_system_register_bits(uc_engine* engine, uc_arm64_cp_reg reg, std::uint64_t bits) {
    require(uc_reg_read(engine, UC_ARM64_REG_CP_REG, &reg));
    reg.val |= bits;
    require(uc_reg_write(engine, UC_ARM64_REG_CP_REG, &reg));
}

template <typename Callback>
uc_hook add_hook(uc_engine* engine, uc_hook_type type, Callback* callback, void* context, std::uint64_t first = 1,
                 std::uint64_t last = 0) {
    uc_hook handle = 0;
    require(uc_hook_add(engine, &handle, type, reinterpret_cast<void*>(callback), context, first, last));
    return handle;
}

Access access_of(uc_mem_type type) {
    if (type == UC_MEM_FETCH) {
        return Access::execute;
    }
    return type == UC_MEM_WRITE ? Access::write : Access::read;
}

} // namespace

/// What Unicorn calls.
struct UnicornEngine::Hooks {
    /// After an asynchronous halt Unicorn may start a block a second time, which is nothing the guest did.
    template <typename Work>
    static void unless_stopped(void* context, Work work) noexcept {
        UnicornEngine& self = *static_cast<UnicornEngine*>(context);
        try {
            if (!self.core_->is_halted && !self.stop_) {
                work(self);
            }
        } catch (...) {
            self.failure_ = std::current_exception();
            self.core_->is_halted = true;
        }
        if (self.core_->is_halted) {
            self.interrupt();
        }
    }

    static void trap(uc_engine* /*engine*/, std::uint32_t number, void* context) {
        UnicornEngine& self = *static_cast<UnicornEngine*>(context);
        switch (static_cast<Trap>(number)) {
        case Trap::supervisor_call:
            return self.stop_for(SupervisorCall{});
        case Trap::breakpoint:
            return self.stop_for(Fault{.kind = Fault::Kind::breakpoint});
        case Trap::data_abort: // Bad pages are caught in fill_tlb, which leaves only alignment.
            return self.stop_for(Fault{.kind = Fault::Kind::misaligned_data});
        default:
            return self.stop_for(Fault{.kind = Fault::Kind::undefined_instruction});
        }
    }

    static void block(uc_engine* /*engine*/, std::uint64_t address, std::uint32_t size, void* context) {
        unless_stopped(context, [&](UnicornEngine& self) { self.begin_block({address}, size); });
    }

    static void instruction(uc_engine* /*engine*/, std::uint64_t address, std::uint32_t /*size*/, void* context) {
        unless_stopped(context, [&](UnicornEngine& self) {
            self.clear_upper_segments({address});
            self.core_->observer->on_instruction({address});
        });
    }

    static void steppers(uc_engine* engine, std::uint64_t address, std::uint32_t size, void* context) {
        UnicornEngine& self = *static_cast<UnicornEngine*>(context);
        self.clear_upper_segments({address});
        if (std::ranges::any_of(self.watched_,
                                [&](const WatchedRange& each) { return each.range.contains({address}); })) {
            instruction(engine, address, size, context);
        }
        for (Stepper* stepper : self.core_->steppers) {
            unless_stopped(context, [&](UnicornEngine& /*self*/) { stepper->before_instruction({address}); });
        }
    }

    static bool fill_tlb(uc_engine* /*engine*/, std::uint64_t address, uc_mem_type type, uc_tlb_entry* entry,
                         void* context) {
        UnicornEngine& self = *static_cast<UnicornEngine*>(context);
        const AddressSpace& memory = *self.core_->memory;
        const Address page = untagged({address});
        entry->paddr = page.value;
        if (self.is_stepping_ && type == UC_MEM_FETCH && copied_code.contains(page)) {
            entry->perms = UC_PROT_EXEC;
            return true;
        }
        if (const auto fault = fault_on_page(memory, page, access_of(type))) {
            self.stop_ = fault;
            return false;
        }
        const Mapping& mapping = *memory.find(page);
        const Permissions permissions = mapping.permissions;
        if (mapping.shared && permissions.write) {
            self.turns_.take(mapping.share_key, [&] { self.flush_tlb(); });
        }
        self.grow_tlb();
        mapping.executed = mapping.executed || permissions.execute;
        entry->perms = static_cast<uc_prot>(UC_PROT_READ | (permissions.write ? UC_PROT_WRITE : UC_PROT_NONE) |
                                            (permissions.execute ? UC_PROT_EXEC : UC_PROT_NONE));
        return true;
    }
};

UnicornEngine::~UnicornEngine() {
    if (engine_ != nullptr && !has_aborted_) {
        uc_context_free(without_exclusive_);
        uc_close(engine_);
    }
}

void UnicornEngine::start(std::uint32_t code_buffer_size) {
    require(uc_open(UC_ARCH_ARM64, UC_MODE_ARM, &engine_));
    // The order matters: the first three only work before anything makes Unicorn initialise itself.
    require(uc_ctl_set_cpu_model(engine_, UC_CPU_ARM64_MAX)); // What a core lacks is kept from it.
    require(uc_ctl_set_page_size(engine_, static_cast<std::uint32_t>(page_size)));
    require(uc_ctl_set_tcg_buffer_size(engine_, code_buffer_size));
    require(uc_ctl_tlb_mode(engine_, UC_TLB_VIRTUAL));
    require(uc_ctl_exits_enable(engine_)); // With no exits set: otherwise a jump to `until` would stop the run.
    require(uc_mem_map_ptr(engine_, 0, address_space_end.value, UC_PROT_ALL, core_->memory->window()));
    copies_.resize(copied_code.size() / instruction_size, svc_word);
    require(uc_mem_map_ptr(engine_, copied_code.start.value, copied_code.size(), UC_PROT_ALL, copies_.data()));
    // Until its first flush, Unicorn 2.1.2 wraps round a full code buffer and writes over code that is in use.
    require(uc_ctl_flush_tb(engine_));
    add_hook(engine_, UC_HOOK_TLB_FILL, Hooks::fill_tlb, this);
    add_hook(engine_, UC_HOOK_INTR, Hooks::trap, this);

    // What Linux lets user code do: dc zva, ctr_el0, wfi, wfe, cache maintenance; the virtual counter; floating point.
    constexpr uc_arm64_cp_reg sctlr_el1{.crn = 1, .crm = 0, .op0 = 3, .op1 = 0, .op2 = 0};
    constexpr uc_arm64_cp_reg cntkctl_el1{.crn = 14, .crm = 1, .op0 = 3, .op1 = 0, .op2 = 0};
    constexpr uc_arm64_cp_reg cpacr_el1{.crn = 1, .crm = 0, .op0 = 3, .op1 = 0, .op2 = 2};
    set_system_register_bits(engine_, sctlr_el1, 1U << 14 | 1U << 15 | 1U << 16 | 1U << 18 | 1U << 26);
    set_system_register_bits(engine_, cntkctl_el1, 1U << 1);
    set_system_register_bits(engine_, cpacr_el1, 3U << 20);

    // Unicorn starts at EL1, and leaves it only by running an `eret`.
    constexpr std::uint32_t eret = 0xd69f'03e0;
    const Address in_user_mode = copy_of(eret) + instruction_size;
    require(uc_reg_write(engine_, UC_ARM64_REG_ELR_EL1, &in_user_mode.value));
    is_stepping_ = true;
    execute(in_user_mode - instruction_size);
    is_stepping_ = false;
    require(uc_context_alloc(engine_, &without_exclusive_));
    require(uc_context_save(engine_, without_exclusive_));
}

void UnicornEngine::add_hooks() {
    if (!has_block_hook_) {
        // A hook is compiled into each translation, so those made so far have to go.
        require(uc_ctl_flush_tb(engine_));
        require(uc_ctl_flush_tlb(engine_)); // Or the guest could jump to the copied words.
        add_hook(engine_, UC_HOOK_BLOCK, Hooks::block, this);
        has_block_hook_ = true;
    }
    if (!core_->steppers.empty() && !std::exchange(has_stepper_hook_, true)) {
        add_hook(engine_, UC_HOOK_CODE, Hooks::steppers, this);
    }
    for (auto& [range, hook] : watched_) {
        if (!hook && !has_stepper_hook_) {
            hook = add_hook(engine_, UC_HOOK_CODE, Hooks::instruction, this, range.start.value, range.end.value - 1);
        }
    }
}

void UnicornEngine::execute(Address pc) {
    translate_for(*core_);
    stop_.reset();
    uc_err result = UC_ERR_OK;
    if (!survive_abort([&] { result = uc_emu_start(engine_, pc.value, 0, 0, 0); })) {
        stop_ = explain_abort();
    } else if (!stop_) {
        require(result);
    }
}

Stop UnicornEngine::run() {
    if (engine_ == nullptr) {
        start(code_buffer_to_run);
    }
    add_hooks();
    CpuState& state = core_->state;
    rest_of_block_ = {};
    last_exit_.reset();
    // Unicorn also returns after `wfi`.
    for (stop_.reset(); !stop_ && !core_->is_halted;) {
        copy_in(all_registers);
        execute(state.pc());
        copy_out(all_registers);
        state[Register::pc] = read(Register::pc)[0];
        clear_upper_segments(running_.contains(state.pc()) ? state.pc() : running_.end);
        running_ = {};
        if (const auto* fault = stop_ ? std::get_if<Fault>(&*stop_) : nullptr; fault != nullptr && !core_->is_halted) {
            const Address next = state.pc() + instruction_size;
            const Instruction instruction = decode_at(*core_->memory, state.pc());
            stop_ = finish_fault(*fault, instruction);
            if (!stop_) {
                rest_of_block_.start = next;
                state[Register::pc] = instruction.flow == Flow::next ? next.value : state.pc().value;
            }
        }
    }
    if (turns_.release()) {
        flush_tlb();
    }
    if (failure_) {
        std::rethrow_exception(std::exchange(failure_, nullptr));
    }
    if (!stop_ || (core_->is_halted && !(has_aborted_ && std::holds_alternative<Fault>(*stop_)))) {
        return Halted{};
    }
    if (const auto* redirected = std::get_if<Redirected>(&*stop_)) {
        state[Register::pc] = redirected->pc.value;
    }
    return *stop_;
}

/// Unicorn knows nothing of SVE, so it does not clear what lies above the 128 bits that it writes.
void UnicornEngine::clear_upper_segments(Address up_to) {
    UpperSegments& upper = core_->state.upper;
    for (Address pc = running_.start; pc < std::min(up_to, running_.end) && upper.any(); pc = pc + instruction_size) {
        for (const Register reg : decode_at(*core_->memory, pc).writes& vector_registers) {
            upper.are_set.at(index_of(reg) % upper.are_set.size()) = false;
        }
    }
    running_.start = up_to;
}

void UnicornEngine::begin_block(Address start, std::uint32_t size) {
    clear_upper_segments(running_.end);
    running_ = {start, start + size};
    if (start == rest_of_block_.start && start < rest_of_block_.end) {
        rest_of_block_.start = start + size;
        return;
    }
    if (last_exit_ && needs_landing_pad(*last_exit_)) {
        if (const auto fault = landing_fault(*core_->memory, rest_of_block_.end - instruction_size, start)) {
            return stop_for(*fault);
        }
    }
    if (last_exit_ && core_->budget.value_or(0) < 0 &&
        may_close_loop(*last_exit_, rest_of_block_.end - instruction_size, start)) {
        return stop_for(BudgetSpent{});
    }
    // Unicorn would run instructions at an odd address; hardware does not.
    if (!start.aligned_to(instruction_size)) {
        return stop_for(Fault{.kind = Fault::Kind::misaligned_pc});
    }
    if (untagged(start) != start) {
        return stop_for(Redirected{untagged(start)});
    }
    Address last = start + size - instruction_size;
    Instruction instruction = decode_at(*core_->memory, last);
    while (!is_last_of_block(instruction, last)) {
        last = last + instruction_size;
        instruction = decode_at(*core_->memory, last);
    }
    rest_of_block_ = {start + size, last + instruction_size};
    last_exit_ = instruction.flow;
    const auto whole_size = static_cast<std::uint32_t>(rest_of_block_.end - start);
    if (core_->budget) {
        *core_->budget -= whole_size / std::int64_t{instruction_size};
    }
    if (core_->observer != nullptr) {
        core_->note_fetch({start, start + whole_size});
        core_->observer->on_block(start, whole_size);
    }
}

Address UnicornEngine::copy_of(std::uint32_t word) {
    if (used_copies_ == copies_.size()) {
        used_copies_ = 0;
        require(uc_ctl_flush_tb(engine_));
        for (auto& [other, stepped] : stepped_) {
            stepped.copy = {};
        }
    }
    copies_[used_copies_] = word;
    return copied_code.start + std::exchange(used_copies_, used_copies_ + 2) * instruction_size;
}

std::optional<Fault> UnicornEngine::step() {
    const Address pc = core_->state.pc();
    const std::uint32_t word = word_at(*core_->memory, pc);
    const auto [known, is_new] = stepped_.try_emplace(word);
    SteppedWord& stepped = known->second;
    if (is_new || !stepped.copy) {
        stepped.instruction = decode_at(*core_->memory, pc);
    }
    ++stepped.count;
    const Instruction& instruction = stepped.instruction;
    if (!instruction.is_known() || !core_->executes(instruction) || instruction.opcode == Opcode::read_id_register ||
        is_trapped(*core_, instruction)) {
        return finish_fault({.kind = Fault::Kind::undefined_instruction}, instruction);
    }
    if (engine_ == nullptr) {
        start(code_buffer_to_step);
    }
    if (!stepped.copy) {
        stepped.copy = copy_of(word);
    }
    copy_in(instruction.reads | instruction.writes);
    is_stepping_ = true;
    execute(stepped.copy);
    is_stepping_ = false;
    if (turns_.release()) {
        flush_tlb();
    }
    if (const auto* fault = stop_ ? std::get_if<Fault>(&*stop_) : nullptr) {
        return finish_fault(*fault, instruction);
    }
    copy_out(instruction.writes);
    return std::nullopt;
}

std::map<std::uint32_t, std::uint64_t> UnicornEngine::steps_by_word() const {
    std::map<std::uint32_t, std::uint64_t> counts;
    for (const auto& [word, stepped] : stepped_) {
        counts.emplace(word, stepped.count);
    }
    return counts;
}

/// Completes the fault, or drops it if abide does the instruction's work itself.
std::optional<Fault> UnicornEngine::finish_fault(Fault fault, const Instruction& instruction) {
    fault.pc = core_->state.pc();
    if (!fault.pc.aligned_to(instruction_size)) {
        return Fault{.kind = Fault::Kind::misaligned_pc, .pc = fault.pc};
    }
    return correct(*core_, instruction, fault, [this](Address address) {
        if (const Mapping* mapping = core_->memory->find(address); mapping->shared) {
            turns_.take(mapping->share_key, [this] { flush_tlb(); });
        }
    });
}

/// Unicorn was translating the block at pc, and none of that block has run.
Fault UnicornEngine::explain_abort() {
    core_->is_halted = has_aborted_ = true;
    const Address start{read(Register::pc)[0]};
    for (Address pc = start; pc.rounded_down(page_size) == start.rounded_down(page_size); pc = pc + instruction_size) {
        if (!decode_at(*core_->memory, pc).is_known()) {
            return {.kind = start.aligned_to(instruction_size) ? Fault::Kind::undefined_instruction
                                                               : Fault::Kind::misaligned_pc,
                    .pc = pc};
        }
    }
    throw ToolFailure("Unicorn", text("aborted in the code at {}", start), "please report it, with the program");
}

VectorValue UnicornEngine::read(Register reg) const {
    VectorValue value{}; // Unicorn fills only as many bytes as the register has.
    uc_reg_read(engine_, engine_registers[index_of(reg)], value.data());
    return value;
}

void UnicornEngine::write(Register reg, VectorValue value) {
    require(uc_reg_write(engine_, engine_registers.at(index_of(reg)), value.data()));
}

void UnicornEngine::copy_in(RegisterSet registers) {
    for (const Register reg : registers) {
        write(reg, core_->state.read_whole(reg));
    }
    for (const Register reg : status_registers) {
        write(reg, core_->state.read_whole(reg));
    }
}

void UnicornEngine::copy_out(RegisterSet registers) {
    for (const Register reg : registers) {
        core_->state.write_whole(reg, read(reg));
    }
    for (const Register reg : status_registers) {
        core_->state.write_whole(reg, read(reg));
    }
}

void UnicornEngine::interrupt() {
    if (engine_ != nullptr) {
        uc_emu_stop(engine_);
    }
}

void UnicornEngine::stop_for(const Stop& reason) {
    if (!stop_) {
        stop_ = reason;
    }
    interrupt();
}

void UnicornEngine::forget_code(AddressRange range) {
    if (engine_ != nullptr) {
        const std::optional<Stop> reason = stop_;
        require(uc_ctl_remove_cache(engine_, range.start.value, range.end.value));
        stop_ = reason; // Unicorn may have looked for code that cannot be fetched.
    }
}

void UnicornEngine::clear_exclusive() {
    if (engine_ != nullptr && !has_aborted_) {
        require(uc_context_restore(engine_, without_exclusive_));
    }
}

void UnicornEngine::watch_instructions(AddressRange range) {
    watched_.push_back({range});
}

void UnicornEngine::stop_watching(AddressRange range) {
    std::erase_if(watched_, [&](const WatchedRange& each) {
        return each.range.start == range.start && (!each.hook || uc_hook_del(engine_, *each.hook) == UC_ERR_OK);
    });
}

void UnicornEngine::flush_tlb() {
    if (engine_ != nullptr && tlb_fills_ != 0) {
        uc_ctl_flush_tlb(engine_);
    }
    tlb_fills_ = 0;
    fills_before_growth_ = initial_tlb_entries;
}

/// The TLB doubles when it is flushed while full, and at no other time. QEMU allows for a resize during a fill.
void UnicornEngine::grow_tlb() {
    if (const std::uint64_t fills = tlb_fills_; fills > 2 * fills_before_growth_) {
        flush_tlb();
        fills_before_growth_ = std::max(fills, initial_tlb_entries);
    }
    ++tlb_fills_;
}

std::string UnicornEngine::version() {
    return text("Unicorn {}.{}.{}", UC_API_MAJOR, UC_API_MINOR, UC_API_PATCH);
}

} // namespace abide
