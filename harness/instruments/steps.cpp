#include "harness/instruments/steps.hpp"

#include "harness/routine/driver.hpp"

namespace abide {

Steps::Known& Steps::look_up(Address pc) {
    const Machine& machine = guest_->machine;
    const std::uint32_t word = machine.memory.try_read<std::uint32_t>(pc).value_or(0);
    Known& known = known_[pc.value];
    if (known.word == word &&
        (!known.instruction.is_sve() || known.instruction.vector_size == machine.cpu.vector_size())) {
        return known;
    }
    known.word = word;
    known.instruction = decode_at(machine.memory, pc);
    // The toolchain's libraries and start-up files have no lines.
    const Module* module = machine.modules.at(pc);
    const bool is_in_program = module == &machine.modules.executable();
    known.is_users = module == nullptr || module->image->debug_info().unit_at(module->unslid(pc)) != nullptr ||
                     (is_in_program && module->image->debug_info().units().empty());
    if (on_step_ && (scope_ == "all" || (scope_ == "user" ? known.is_users : scope_ == locator_.locate(pc).function))) {
        known.location = std::make_unique<Location>(locator_.locate(pc));
    }
    return known;
}

void Steps::before_instruction(Address pc) {
    const Cpu& cpu = guest_->machine.cpu;
    if (has_ended_ || (guest_->options.confined && !guest_->has_paused())) {
        return; // In `call`, what comes before and after the routine is abide's own doing.
    }
    if (was_call_) {
        locator_.note_call_target(pc);
    }
    finish_instruction(false);
    running_ = &look_up(pc);
    was_call_ = running_->instruction.is_call();
    pc_ = pc;
    thread_ = guest_->current_thread();
    if (running_->is_users && !stack_starts_.contains(thread_)) {
        stack_starts_[thread_] = cpu.read_address(Register::sp);
    }
    if (const auto& access = running_->instruction.memory; running_->location) {
        flags_before_ = cpu.read(Register::nzcv);
        touched_ = access && access->writes ? touched_bytes(*access, cpu, pc) : std::vector<TouchedBytes>{};
    }
}

void Steps::finish_instruction(bool has_faulted) {
    Known* const done = std::exchange(running_, nullptr);
    if (done == nullptr) {
        return;
    }
    const Machine& machine = guest_->machine;
    // After a branch to nowhere it is the next one that has faulted.
    has_faulted = has_faulted && done->instruction.flow <= Flow::trap;
    done->count += has_faulted ? 0 : 1;
    if (statistics_ != nullptr && done->instruction.writes.contains(Register::sp) && stack_starts_.contains(thread_)) {
        const Address start = stack_starts_[thread_];
        const Address sp = machine.cpu.read_address(Register::sp);
        if (sp < start && start - sp > statistics_->deepest_stack &&
            machine.memory.find(sp) == machine.memory.find(start - 1)) {
            statistics_->deepest_stack = start - sp;
            deepest_at_ = pc_;
        }
    }
    if (!done->location) {
        return;
    }
    StepEvent event{done->location.get(), thread_, has_faulted, done->instruction.vector_size};
    if (!has_faulted) {
        event.changes = changes_by(done->instruction);
        for (const TouchedBytes& run : touched_) {
            const std::uint64_t size =
                std::min<std::uint64_t>(run.bytes.size(), std::uint64_t{4} * largest_vector_size);
            if (const Address start = run.bytes.start; run.are_written) {
                event.stores.emplace_back(
                    start, machine.memory.bytes(start, machine.memory.accessible(start, size, Access::read)));
            }
        }
    }
    on_step_(event);
}

std::vector<StepEvent::Change> Steps::changes_by(const Instruction& instruction) const {
    const Cpu& cpu = guest_->machine.cpu;
    std::vector<StepEvent::Change> changes;
    const bool is_system_call = instruction.flow == Flow::trap && !guest_->ending;
    for (const Register reg : instruction.writes | RegisterSet{is_system_call ? Register::x0 : Register::none}) {
        changes.push_back({reg, is_vector(reg) ? cpu.read_scalable(reg) : ScalableVector{cpu.read_whole(reg)}});
    }
    for (unsigned number = 0; number < predicate_count; ++number) {
        if ((instruction.writes_predicates >> number & 1) != 0) {
            const Predicate& now = cpu.predicate(p_register(number));
            changes.push_back({p_register(number), {{{now[0], now[1]}, {now[2], now[3]}}}});
        }
    }
    if (const std::uint64_t flags = cpu.read(Register::nzcv); flags != flags_before_) {
        changes.push_back({Register::nzcv, {{{flags}}}});
    }
    return changes;
}

std::string Steps::function_at(Address pc) const {
    const Module* module = guest_->machine.modules.at(pc);
    const Symbol* symbol = locator_.routine_at(pc);
    if (symbol == nullptr || module == nullptr) {
        return module != nullptr ? text("(unnamed, in {})", module->name()) : "(generated code)";
    }
    return module == &guest_->machine.modules.executable() ? demangled(symbol->name)
                                                           : text("{} ({})", demangled(symbol->name), module->name());
}

void Steps::on_end() {
    if (std::exchange(has_ended_, true) || statistics_ == nullptr) {
        return;
    }

    for (const auto& [address, known] : known_) {
        const Module& program = guest_->machine.modules.executable();
        if (const Symbol* label = program.image->symbols().covering(program.unslid({address}));
            known.count != 0 && (label == nullptr || label->name != driver_symbol)) {
            statistics_->instructions[function_at({address})] += known.count;
        }
    }
    if (deepest_at_) {
        statistics_->deepest_in = function_at(deepest_at_);
    }
}

} // namespace abide
