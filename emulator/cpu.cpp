#include "emulator/cpu.hpp"

#include "emulator/corrections.hpp"
#include "emulator/disassembler.hpp"
#include "emulator/engine_guard.hpp"
#include "emulator/truncated_files.hpp"
#include "loader/layout.hpp"
#include "support/error.hpp"

#include <unicorn/unicorn.h>

#include <algorithm>
#include <utility>

namespace abide {
namespace {

/// QEMU's numbers for the exceptions that reach an interrupt hook.
enum class Trap : std::uint8_t { supervisor_call = 2, data_abort = 4, breakpoint = 7 };

constexpr std::uint32_t code_buffer_size = 256 * mebibyte;
constexpr std::uint64_t initial_tlb_entries = 256;

constexpr auto engine_registers = [] {
    std::array<int, index_of(Register::none)> ids{};
    for (unsigned number = 0; number < 32; ++number) {
        ids.at(number) = UC_ARM64_REG_X0 + static_cast<int>(number);
        ids.at(index_of(v_register(number))) = UC_ARM64_REG_D0 + static_cast<int>(number);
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

int whole_vector(Register reg) {
    return UC_ARM64_REG_Q0 + static_cast<int>(index_of(reg) - index_of(Register::v0));
}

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

/// What the engine calls.
struct Cpu::Hooks {
    static void trap(uc_engine* /*engine*/, std::uint32_t number, void* context) {
        Cpu& cpu = *static_cast<Cpu*>(context);
        switch (static_cast<Trap>(number)) {
        case Trap::supervisor_call:
            return cpu.stop_for(SupervisorCall{});
        case Trap::breakpoint:
            return cpu.stop_for(Fault{.kind = Fault::Kind::breakpoint});
        case Trap::data_abort: // Bad pages are caught in fill_tlb, which leaves only alignment.
            return cpu.stop_for(Fault{.kind = Fault::Kind::misaligned_data});
        default:
            return cpu.stop_for(Fault{.kind = Fault::Kind::undefined_instruction});
        }
    }

    static void step(uc_engine* engine, std::uint64_t address, std::uint32_t size, void* context) noexcept {
        Cpu& cpu = *static_cast<Cpu*>(context);
        if (std::ranges::any_of(cpu.watched_, [&](const auto& each) { return each.first.contains({address}); })) {
            cpu.instruction_hook_(engine, address, size, context);
        }
        try {
            for (Stepper* stepper : cpu.steppers_) {
                if (!cpu.halted_ && !cpu.stop_) {
                    stepper->before_instruction({address});
                }
            }
        } catch (...) {
            cpu.halt_with_current_exception();
        }
    }

    static void intercept(uc_engine* /*engine*/, std::uint64_t address, std::uint32_t /*size*/, void* context) {
        Interception& interception = *static_cast<Interception*>(context);
        Cpu& cpu = *interception.cpu;
        const Verdict verdict = cpu.watches_instructions_ ? Verdict{.is_last = true} : interception.decide();
        interception.is_over = verdict.is_last;
        if (verdict.go_on_at || verdict.is_last) {
            cpu.wants_pause_ = true;
            cpu.go_to(verdict.go_on_at ? verdict.go_on_at : Address{address});
        }
    }

    static bool fill_tlb(uc_engine* /*engine*/, std::uint64_t address, uc_mem_type type, uc_tlb_entry* entry,
                         void* context) {
        Cpu& cpu = *static_cast<Cpu*>(context);
        const Address page = untagged({address});
        const Access access = access_of(type);
        const Mapping* mapping = cpu.memory_->find(page);
        if (mapping == nullptr || !mapping->allows(access)) {
            cpu.stop_ = Fault{.kind = Fault::Kind::memory, .page = page, .access = access};
            return false;
        }
        if ((mapping->from_file || mapping->shared) && !page_has_contents(cpu.memory_->window() + page.value)) {
            cpu.stop_ = Fault{.kind = Fault::Kind::past_end_of_file, .page = page, .access = access};
            return false;
        }
        if (access == Access::execute && cpu.wants_pause_ && cpu.is_executing_) {
            return false;
        }
        // Stores to a page that the TLB thinks executable take a slow path, so data pages must not say so.
        Permissions permissions = mapping->permissions;
        permissions.execute = permissions.execute && !cpu.waits_for_hook(page);
        if (access == Access::execute && !permissions.execute) {
            return false;
        }
        if (mapping->shared && permissions.write) {
            cpu.turns_.take(mapping->share_key, [&] { cpu.flush_tlb(); });
        }
        if (cpu.memory_->keeps_journal() && access == Access::write) {
            cpu.memory_->note_write({page, page + 1});
        } else if (cpu.memory_->keeps_journal()) {
            permissions.write = false; // So that the first store comes here too.
        }
        cpu.grow_tlb();
        if (permissions.execute && !std::exchange(mapping->executed, true) && !mapping->permissions.write) {
            cpu.note_constant_code(mapping->range);
        }
        entry->paddr = page.value;
        entry->perms = static_cast<uc_prot>(UC_PROT_READ | (permissions.write ? UC_PROT_WRITE : UC_PROT_NONE) |
                                            (permissions.execute ? UC_PROT_EXEC : UC_PROT_NONE));
        return true;
    }
};

Cpu::Cpu(AddressSpace& memory, const CpuModel& model) : memory_(&memory), model_(&model) {
    constexpr std::array engine_models{UC_CPU_ARM64_A53, UC_CPU_ARM64_A57, UC_CPU_ARM64_A72, UC_CPU_ARM64_MAX};
    require(uc_open(UC_ARCH_ARM64, UC_MODE_ARM, &engine_));
    // The order matters: the first three only work before anything makes the engine initialise itself.
    require(uc_ctl_set_cpu_model(engine_, engine_models.at(static_cast<std::size_t>(model.engine))));
    require(uc_ctl_set_page_size(engine_, static_cast<std::uint32_t>(page_size)));
    require(uc_ctl_set_tcg_buffer_size(engine_, code_buffer_size));
    require(uc_ctl_tlb_mode(engine_, UC_TLB_VIRTUAL));
    require(uc_ctl_exits_enable(engine_)); // With no exits set: otherwise a jump to `until` would stop the run.
    require(uc_mem_map_ptr(engine_, 0, address_space_end.value, UC_PROT_ALL, memory.window()));
    // Until its first flush, Unicorn 2.1.2 wraps round a full code buffer and writes over code that is in use.
    require(uc_ctl_flush_tb(engine_));
    // No memory hook on data: one alone makes every load and store 6 to 18 times slower.
    add_hook(engine_, UC_HOOK_TLB_FILL, Hooks::fill_tlb, this);
    add_hook(engine_, UC_HOOK_INTR, Hooks::trap, this);
    memory.before_revoking = [this] { flush_tlb(); };
    memory.before_code_changes = [this](AddressRange range) { forget_code(range); };
    enter_user_mode();
}

Cpu::~Cpu() {
    memory_->before_revoking = [] {};
    memory_->before_code_changes = [](AddressRange) {};
    if (!aborted_) {
        uc_close(engine_);
    }
}

/// The engine starts at EL1, and leaves it only by running an `eret`.
void Cpu::enter_user_mode() {
    // What Linux lets user code do: dc zva, ctr_el0, wfi, wfe, cache maintenance; the virtual counter; floating point.
    constexpr uc_arm64_cp_reg sctlr_el1{.crn = 1, .crm = 0, .op0 = 3, .op1 = 0, .op2 = 0};
    constexpr uc_arm64_cp_reg cntkctl_el1{.crn = 14, .crm = 1, .op0 = 3, .op1 = 0, .op2 = 0};
    constexpr uc_arm64_cp_reg cpacr_el1{.crn = 1, .crm = 0, .op0 = 3, .op1 = 0, .op2 = 2};
    set_system_register_bits(engine_, sctlr_el1, 1U << 14 | 1U << 15 | 1U << 16 | 1U << 18 | 1U << 26);
    set_system_register_bits(engine_, cntkctl_el1, 1U << 1);
    set_system_register_bits(engine_, cpacr_el1, 3U << 20);

    constexpr std::array<std::uint32_t, 2> eret_then_svc{0xd69f03e0, 0xd4000001};
    const AddressRange stub = pages_of(memory_->find_free(page_size, address_space_end), page_size);
    memory_->map(stub, {.read = true, .write = true, .execute = true});
    memory_->write(stub.start, eret_then_svc);
    const Address in_user_mode = stub.start + instruction_size;
    require(uc_reg_write(engine_, UC_ARM64_REG_ELR_EL1, &in_user_mode.value));
    write(Register::pc, stub.start.value);
    run();
    memory_->unmap(stub);
}

bool Cpu::waits_for_hook(Address code) const {
    return !blocks_hooked_ &&
           (has_budget_ || (observer_ != nullptr && std::ranges::none_of(unobserved_, [&](AddressRange range) {
                                return range.contains(code);
                            })));
}

void Cpu::hook_blocks() {
    // A hook is compiled into each translation, so those made so far have to go.
    for (const auto& [start, mapping] : memory_->mappings()) {
        if (mapping.executed) {
            require(uc_ctl_remove_cache(engine_, start.value, mapping.range.end.value));
        }
    }
    block_hook_handle_ = add_hook(engine_, UC_HOOK_BLOCK, has_budget_ ? counting_block_hook_ : block_hook_, this);
    blocks_hooked_ = true;
    flush_tlb();
}

void Cpu::unhook_idle_blocks() {
    wants_unhooking_ = true;
    uc_emu_stop(engine_);
}

/// A translation keeps the hooks that there were when it was made, and deleting a hook drops those that have it.
void Cpu::translate_idle_blocks() {
    require(uc_hook_del(engine_, block_hook_handle_));
    for (const Address start : observer_->idle_blocks(has_budget_)) {
        // The engine does not survive a fault here.
        if (uc_tb translation{}; memory_->accessible(start, instruction_size, Access::execute) != 0 &&
                                 page_has_contents(memory_->window() + start.rounded_down(page_size).value)) {
            require(uc_ctl_request_cache(engine_, start.value, &translation));
        }
    }
    block_hook_handle_ = add_hook(engine_, UC_HOOK_BLOCK, has_budget_ ? counting_block_hook_ : block_hook_, this);
}

void Cpu::intercept(Address instruction, std::function<Verdict()> decide) {
    if (!can_unhook() || watches_instructions_) {
        return;
    }
    Interception& added = interceptions_.emplace_back(this, std::move(decide));
    added.hook = add_hook(engine_, UC_HOOK_CODE, Hooks::intercept, &added, instruction.value, instruction.value);
    hook_again({instruction, instruction + instruction_size});
}

void Cpu::attend_pause() {
    const std::optional<Stop> reason = stop_;
    std::erase_if(interceptions_, [&](const Interception& each) {
        return each.is_over && uc_hook_del(engine_, each.hook) == UC_ERR_OK;
    });
    on_heavy_use();
    stop_ = reason; // The engine may have looked for code that is no longer mapped.
}

bool Cpu::follows_indirect_branch() const {
    constexpr std::uint64_t branch_type = 3U << 10;
    std::uint64_t state = 0;
    require(uc_reg_read(engine_, UC_ARM64_REG_PSTATE, &state));
    return (state & branch_type) != 0;
}

void Cpu::hook_again(AddressRange code) {
    const bool was_executing = std::exchange(is_executing_, false);
    require(uc_ctl_remove_cache(engine_, code.start.value, code.end.value));
    is_executing_ = was_executing;
}

/// The engine was translating the block at pc, and none of that block has run.
Fault Cpu::explain_abort() {
    aborted_ = halted_ = true;
    const Address start = read_address(Register::pc);
    for (Address pc = start; pc.rounded_down(page_size) == start.rounded_down(page_size); pc = pc + instruction_size) {
        if (const auto word = memory_->try_read<std::uint32_t>(pc);
            word && disassemble(*word, pc).starts_with(".inst")) {
            return {.kind = start.aligned_to(instruction_size) ? Fault::Kind::undefined_instruction
                                                               : Fault::Kind::misaligned_pc,
                    .pc = pc};
        }
    }
    throw ToolFailure("Unicorn", text("aborted in the code at {}", start), "please report it, with the program");
}

/// Completes the fault that the engine has stopped with, or drops it if abide does the instruction's work itself.
void Cpu::examine_fault() {
    auto* const stopped_by = stop_ ? std::get_if<Fault>(&*stop_) : nullptr;
    if (stopped_by == nullptr || halted_) {
        return;
    }
    Fault fault = *stopped_by;
    fault.pc = read_address(Register::pc);
    if (!fault.pc.aligned_to(instruction_size)) {
        fault.kind = Fault::Kind::misaligned_pc;
    }
    const Correction correction = correct(*this, *memory_, fault, [this](Address address) {
        if (const Mapping* mapping = memory_->find(address); mapping->shared) {
            turns_.take(mapping->share_key, [this] { flush_tlb(); });
        }
    });
    if (!correction.is_done) {
        stop_ = correction.fault;
        return;
    }
    stop_.reset();
    // An undefined instruction is the last of its block. Any other fault has cut its block short.
    if (fault.kind != Fault::Kind::undefined_instruction && observer_ != nullptr && blocks_hooked_) {
        observer_->on_handled_fault(fault);
    }
    write(Register::pc, (fault.pc + instruction_size).value);
}

Stop Cpu::run() {
    translate_for(*this, *memory_);
    // The engine also returns after wfi, and before code that waits for the hook.
    for (stop_.reset(); !stop_ && !halted_;) {
        if (waits_for_hook(read_address(Register::pc))) {
            hook_blocks();
        }
        skipped_instructions_ = 0;
        uc_err result = UC_ERR_OK;
        is_executing_ = true;
        const bool survived = survive_abort([&] { result = uc_emu_start(engine_, read(Register::pc), 0, 0, 0); });
        is_executing_ = false;
        if (!survived) {
            return explain_abort();
        }
        if (std::exchange(wants_pause_, false)) {
            attend_pause();
        } else if (!stop_ && !waits_for_hook(read_address(Register::pc))) {
            require(result);
        }
        if (std::exchange(wants_unhooking_, false) && !stop_) {
            translate_idle_blocks();
            stop_.reset(); // The engine has looked for code that is no longer mapped.
        }
        examine_fault();
    }
    if (turns_.release()) {
        flush_tlb();
    }
    if (observer_failure_) {
        std::rethrow_exception(std::exchange(observer_failure_, nullptr));
    }
    if (halted_ || !stop_) {
        return Halted{};
    }
    if (const auto* redirected = std::get_if<Redirected>(&*stop_)) {
        write(Register::pc, redirected->pc.value);
    }
    return *stop_;
}

void Cpu::halt() {
    halted_ = true;
    uc_emu_stop(engine_);
}

std::uint64_t Cpu::read(Register reg) const {
    std::uint64_t value = 0; // The engine fills only the low half for FPCR, FPSR and NZCV.
    uc_reg_read(engine_, engine_registers[index_of(reg)], &value);
    return value;
}

void Cpu::write(Register reg, std::uint64_t value) {
    require(uc_reg_write(engine_, engine_registers.at(index_of(reg)), &value));
}

VectorValue Cpu::read_vector(Register reg) const {
    VectorValue value{};
    require(uc_reg_read(engine_, whole_vector(reg), value.data()));
    return value;
}

void Cpu::write_vector(Register reg, VectorValue value) {
    require(uc_reg_write(engine_, whole_vector(reg), value.data()));
}

VectorValue Cpu::read_whole(Register reg) const {
    return is_vector(reg) ? read_vector(reg) : VectorValue{read(reg)};
}

void Cpu::write_whole(Register reg, VectorValue value) {
    is_vector(reg) ? write_vector(reg, value) : write(reg, value[0]);
}

/// The engine's own access to a context crashes on FPCR and FPSR.
void Cpu::within(const Context* context, const std::function<void()>& action) {
    if (context == nullptr) {
        return action();
    }
    const Context own = save();
    restore(*context);
    action();
    save_into(*context);
    restore(own);
}

Cpu::Context Cpu::save() const {
    uc_context* registers = nullptr;
    require(uc_context_alloc(engine_, &registers));
    Context context(registers, [](uc_context* unused) { uc_context_free(unused); });
    save_into(context);
    return context;
}

void Cpu::save_into(const Context& context) const {
    require(uc_context_save(engine_, context.get()));
}

void Cpu::restore(const Context& context) {
    require(uc_context_restore(engine_, context.get()));
}

void Cpu::halt_with_current_exception() {
    observer_failure_ = std::current_exception();
    halt();
}

void Cpu::stop_for(const Stop& reason) {
    if (!stop_) {
        stop_ = reason;
    }
    uc_emu_stop(engine_);
}

void Cpu::refuse_block(Address start, std::uint32_t size) {
    budget_ += has_budget_ ? size : 0;
    // The engine would run instructions at an odd address; hardware does not.
    stop_for(start.aligned_to(instruction_size) ? Stop{BudgetSpent{}} : Fault{.kind = Fault::Kind::misaligned_pc});
}

void Cpu::set_budget(std::uint64_t instructions) {
    constexpr std::uint64_t most = std::numeric_limits<std::int64_t>::max() / instruction_size;
    budget_ = static_cast<std::int64_t>(std::min(instructions, most) * instruction_size);
    if (!std::exchange(has_budget_, true) && std::exchange(blocks_hooked_, false)) {
        require(uc_hook_del(engine_, block_hook_handle_));
    }
    if (counting_block_hook_ == nullptr) {
        counting_block_hook_ = [](uc_engine* /*engine*/, std::uint64_t address, std::uint32_t size, void* context) {
            Cpu& cpu = *static_cast<Cpu*>(context);
            cpu.budget_ -= size;
            if (cpu.budget_ < 0) {
                cpu.refuse_block({address}, size);
            }
        };
    }
}

void Cpu::step_through(std::vector<Stepper*> steppers) {
    steppers_ = std::move(steppers);
    if (!steppers_.empty()) {
        add_hook(engine_, UC_HOOK_CODE, Hooks::step, this);
    }
}

void Cpu::watch_instructions(AddressRange range) {
    if (!steppers_.empty()) {
        watched_.emplace_back(range, 0);
        return;
    }
    watches_instructions_ = true;
    watched_.emplace_back(
        range, add_hook(engine_, UC_HOOK_CODE, instruction_hook_, this, range.start.value, range.end.value - 1));
}

void Cpu::stop_watching(AddressRange range) {
    std::erase_if(watched_, [&](const auto& each) {
        return each.first.start == range.start && (each.second == 0 || uc_hook_del(engine_, each.second) == UC_ERR_OK);
    });
}

/// For each block that it translates the engine searches the whole TLB for a way to store to it, unless a memory hook
/// covers the block. This hook is never called. It slows the stores in its range, so it goes when the range changes.
void Cpu::note_constant_code(AddressRange range) {
    constexpr std::size_t most_hooks = 16; // The engine walks their list.
    constexpr uc_cb_eventmem_t refuse = [](uc_engine*, uc_mem_type, std::uint64_t, int, std::int64_t, void*) {
        return false;
    };
    if (constant_code_.size() < most_hooks) {
        constant_code_.emplace_back(
            range, add_hook(engine_, UC_HOOK_MEM_FETCH_PROT, refuse, this, range.start.value, range.end.value - 1));
    }
}

void Cpu::forget_code(AddressRange range) {
    require(uc_ctl_remove_cache(engine_, range.start.value, range.end.value));
    std::erase_if(constant_code_, [&](const auto& each) {
        return each.first.overlaps(range) && uc_hook_del(engine_, each.second) == UC_ERR_OK;
    });
    if (observer_ != nullptr) {
        observer_->on_code_changed(range);
    }
}

void Cpu::flush_tlb() {
    uc_ctl_flush_tlb(engine_);
    tlb_fills_ = 0;
    fills_before_growth_ = initial_tlb_entries;
}

/// The TLB doubles when it is flushed while full, and at no other time. QEMU allows for a resize during a fill.
void Cpu::grow_tlb() {
    if (++tlb_fills_ > 2 * fills_before_growth_) {
        const std::uint64_t fills = tlb_fills_;
        flush_tlb();
        fills_before_growth_ = std::max(fills, initial_tlb_entries);
        wants_pause_ = on_heavy_use && can_unhook() && !watches_instructions_;
    }
}

std::string Cpu::engine_version() {
    return text("Unicorn {}.{}.{}", UC_API_MAJOR, UC_API_MINOR, UC_API_PATCH);
}

} // namespace abide
