#include "abi_checks/go/go_flow.hpp"

#include "abi_checks/rules/scene.hpp"

#include <algorithm>

namespace abide {

/// g begins with the bounds of its stack.
Address GoFlow::stack_top() const {
    const Machine& machine = run_->machine;
    return machine.memory.try_read<Address>(machine.cpu.read_address(g_register) + sizeof(Address)).value_or(Address{});
}

bool GoFlow::is_compiled_go(Address address) const {
    const Module* module = run_->machine.modules.at(address);
    const GoTable* table = module != nullptr ? module->go_table_for(address) : nullptr;
    const Symbol* function = table != nullptr ? table->function_at(module->unslid(address)) : nullptr;
    return function != nullptr && !table->is_assembly(*function);
}

void GoFlow::step(Address pc) {
    if (routine_ == nullptr || !routine_->range.contains(pc)) {
        routine_ = run_->go_code.routine_at(pc);
    }
    if (routine_ == nullptr || run_->fatal_finding) {
        return abandon();
    }
    calls_from_c_.step(*routine_, pc);
    if (!call_) {
        pc == routine_->range.start ? begin() : resume(pc);
    }
    if (!call_) {
        return;
    }
    if (routine_->steps.empty()) {
        ++coverage_->instruction_checked_routines;
        coverage_->checked_routines += routine_->declaration ? 1U : 0U;
        for (Address each = routine_->range.start; each < routine_->range.end; each = each + instruction_size) {
            routine_->steps.push_back(make_step(decode_at(run_->machine.memory, each)));
        }
    }
    const Step& next = routine_->steps.at((pc - routine_->range.start) / instruction_size);
    if (next.instruction.flow != Flow::next) {
        branch(next, pc);
    } else if (const auto& access = next.instruction.memory) {
        access_memory(next, *access, pc);
    } else {
        compute(next, pc);
    }
}

void GoFlow::begin() {
    const Cpu& cpu = run_->machine.cpu;
    const Address link = cpu.read_address(Register::lr);
    if (!routine_->declaration || !is_compiled_go(link - instruction_size)) {
        return;
    }
    ++coverage_->checked_calls;
    call_ = std::make_unique<GoCall>(routine_, &*routine_->declaration, link, RegisterFlow(cpu));
    std::ranges::transform(go_preserved, call_->entry_values.begin(), [&](Register reg) { return cpu.read(reg); });
    call_->stack_top = stack_top();
    call_->registers.undefine(go_abi0.scratch - go_abi0.arguments,
                              run_->events.at(Event::Kind::entry, routine_->range.start));
}

void GoFlow::resume(Address pc) {
    if (run_->waiting_go_calls.empty()) {
        return;
    }
    const Cpu& cpu = run_->machine.cpu;
    const Address top = stack_top();
    if (auto waiting =
            run_->waiting_go_calls.extract({cpu.read(g_register), pc, top - cpu.read_address(Register::sp)})) {
        call_ = std::move(waiting.mapped());
        for (std::uint64_t& on_stack : std::span(call_->entry_values).last(2)) {
            on_stack += top - call_->stack_top;
        }
        call_->stack_top = top;
    }
}

void GoFlow::note_writes(const Step& step, Address pc) {
    constexpr RegisterSet answered_for = go_abi0.callee_saved | RegisterSet{Register::lr, Register::sp};
    for (const Register reg : step.instruction.writes& answered_for) {
        Address& first = call_->first_writes.at(index_of(reg));
        // An epilogue undoes the prologue, so of a frame's registers the write to blame is the one between them.
        Address& last = call_->last_writes.at(index_of(reg));
        last = reg == Register::lr || (first && !last) ? pc : last;
        first = first ? first : pc;
    }
}

void GoFlow::compute(const Step& step, Address pc) {
    call_->registers.compute(step, pc, call_->registers.outcome_of(step));
    note_writes(step, pc);
    if (step.instruction.reads.contains(Register::sp) &&
        !step.instruction.writes.intersects({Register::sp, Register::fp})) {
        const auto& sum = step.instruction.sum;
        call_->gave_frame_away =
            call_->gave_frame_away || !sum ||
            run_->machine.cpu.read_address(Register::sp).moved(sum->constant) >= call_->arguments();
    }
}

void GoFlow::access_memory(const Step& step, const MemoryAccess& access, Address pc) {
    for (const auto& [reg, bits] : address_parts(access)) {
        use(reg, bits, pc, "the address");
    }
    const AddressRange bytes = access.base == Register::sp ? access.range(run_->machine.cpu, pc) : AddressRange{};
    if (access.base == Register::sp) {
        check_go_frame_access(scene(pc), access, bytes);
    }
    if (access.base == Register::sp && access.writes) {
        store_results(step, bytes, pc);
    }
    load(step, access, bytes, pc);
}

void GoFlow::store_results(const Step& step, AddressRange bytes, Address pc) {
    const GoDeclaration& declaration = *call_->declaration;
    const AddressRange results{call_->arguments() + declaration.results.value_or(declaration.size),
                               call_->arguments() + declaration.size};
    for (Address byte = std::max(bytes.start, results.start);
         byte < std::min({bytes.end, results.end, results.start + GoCall::most_result_bytes}); byte = byte + 1) {
        call_->result_bytes.set(byte - results.start);
        call_->last_result_store = pc;
    }
    for (const ByteMove& move : step.moves) {
        // The rest of the word may be padding.
        if (const Address start = bytes.start + move.in_memory;
            results.contains(start) && start.aligned_to(sizeof(Address))) {
            use(move.reg, low_bits(8) << (8 * move.in_register), pc, "the result");
        }
    }
}

void GoFlow::load(const Step& step, const MemoryAccess& access, AddressRange bytes, Address pc) {
    call_->registers.define(step.writes);
    note_writes(step, pc);
    const GoDeclaration& declaration = *call_->declaration;
    if (access.base != Register::sp || access.writes || !declaration.results || access.data_size == 0 ||
        access.data_size > sizeof(Address)) {
        return;
    }
    // What lies between an argument and the next is padding.
    for (const ByteMove& move : step.moves) {
        const std::uint64_t offset = bytes.start + move.in_memory - call_->arguments();
        const auto argument =
            std::ranges::find(declaration.arguments, offset, &std::pair<std::uint64_t, std::uint64_t>::first);
        if (argument != declaration.arguments.end() && argument->second < move.size) {
            const std::uint64_t next =
                std::next(argument) != declaration.arguments.end() ? std::next(argument)->first : offset + move.size;
            const auto bits = [](std::uint64_t count) {
                return low_bits(8 * static_cast<unsigned>(std::min<std::uint64_t>(count, 8)));
            };
            call_->registers.set(move.reg,
                                 {bits(std::min<std::uint64_t>(next - offset, move.size)) & ~bits(argument->second),
                                  {.event = &run_->events.at(Event::Kind::narrow_argument, pc)}});
        }
    }
}

void GoFlow::branch(const Step& step, Address pc) {
    const Instruction& instruction = step.instruction;
    if (instruction.flow == Flow::trap) {
        return call_->registers.define({Register::x0, Register::x1});
    }
    if (const Outcome outcome = call_->registers.outcome_of(step); outcome.result != 0) {
        use(outcome.blame, ~Bits{0}, pc, "the branch");
    }
    const Address target = instruction.target != Register::none ? run_->machine.cpu.read_address(instruction.target)
                                                                : pc.moved(instruction.distance);
    if (instruction.flow == Flow::conditional) {
        return;
    }
    const bool stays = routine_->range.contains(target) || run_->go_code.routine_at(target) != nullptr;
    if (instruction.is_call()) {
        note_writes(step, pc);
        return stays ? static_cast<void>(++call_->open_helpers) : call_out(pc, target);
    }
    if (stays && (instruction.flow != Flow::ret || call_->open_helpers != 0)) {
        call_->open_helpers -= instruction.flow == Flow::ret ? 1 : 0;
        return;
    }
    if (target == call_->return_address) {
        check_go_registers(scene(pc), false);
        check_go_results(scene(pc));
    } else if (instruction.flow == Flow::ret && call_->open_helpers == 0) {
        if (report_go_return(scene(pc), target)) {
            run_->end_run();
        }
    } else if (call_->open_helpers == 0 && is_compiled_go(target)) {
        check_go_registers(scene(pc), false);
    }
    call_.reset();
}

void GoFlow::call_out(Address pc, Address target) {
    const Cpu& cpu = run_->machine.cpu;
    if (is_compiled_go(target)) {
        check_go_registers(scene(pc), true);
        call_->registers.undefine(go_abi0.scratch, run_->events.at(Event::Kind::call, pc));
    } else {
        call_->registers.define_all(); // The runtime's assembly and C have other conventions.
    }
    run_->waiting_go_calls[{cpu.read(g_register), pc + instruction_size,
                            stack_top() - cpu.read_address(Register::sp)}] = std::move(call_);
}

void GoFlow::use(Register reg, Bits bits, Address pc, std::string_view how) {
    if (const Undefined found = call_->registers.get(reg, bits); found.bits != 0) {
        report_go_undefined(scene(pc), found.taint, how);
        call_->registers.define_all(); // What follows from it is the same mistake.
    }
}

} // namespace abide
