#include "emulator/engine/cpu.hpp"

#include "emulator/engine/interpreter/interpreter.hpp"
#include "emulator/engine/translator/translator.hpp"
#include "emulator/engine/unicorn/unicorn_engine.hpp"
#include "emulator/memory/code.hpp"
#include "emulator/memory/host_faults.hpp"
#include "loader/layout.hpp"

#include <limits>

namespace abide {

Cpu::Cpu(AddressSpace& memory, const CpuModel& model)
    : core_{.memory = &memory, .model = &model},
      interpreter_(std::make_unique<interpreter::Interpreter>(core_.state, memory, model)),
      unicorn_(std::make_unique<UnicornEngine>(core_)) {
    core_.interpreter = interpreter_.get();
    memory.before_revoking = [this] {
        unicorn_->flush_tlb();
        interpreter_->forget_pages();
    };
    memory.before_code_changes = [this](AddressRange range) { forget_code(range); };
}

Cpu::~Cpu() {
    core_.memory->before_revoking = [] {};
    core_.memory->before_code_changes = [](AddressRange) {};
}

void Cpu::choose_engine() {
    engine_ = unicorn_.get();
    if (!translator_capacity_ || !core_.steppers.empty() || !Translator::runs_on_host()) {
        return;
    }
    InlineChecks* checks = core_.observer != nullptr ? core_.observer->inline_checks() : nullptr;
    if (core_.observer == nullptr || checks != nullptr) {
        translator_ = Translator::make(core_, *unicorn_, checks, *translator_capacity_);
        engine_ = translator_.get();
    }
}

/// The same words now mean something else.
void Cpu::adopt_vector_size() {
    core_.memory->vector_size = core_.state.vector_size;
    if (translator_) {
        translator_->forget_all_code();
    }
    if (core_.observer != nullptr) {
        core_.observer->on_code_changed({{}, address_space_end});
    }
}

Stop Cpu::run() {
    if (core_.memory->vector_size != core_.state.vector_size) {
        adopt_vector_size();
    }
    if (engine_ == nullptr) {
        choose_engine();
    }
    if (translator_) {
        return translator_->run();
    }
    const std::unique_ptr<bool, void (*)(bool*)> leave(&is_in_unicorn_, [](bool* is_in) { *is_in = false; });
    is_in_unicorn_ = true;
    return unicorn_->run();
}

void Cpu::halt() {
    core_.is_halted = true;
    if (Engine* engine = engine_) {
        engine->interrupt();
    }
}

bool Cpu::has_aborted() const {
    return unicorn_->has_aborted();
}

VectorValue Cpu::read_whole(Register reg) const {
    return is_in_unicorn_ ? unicorn_->read(reg) : core_.state.read_whole(reg);
}

void Cpu::write_whole(Register reg, VectorValue value) {
    if (is_in_unicorn_) {
        unicorn_->write(reg, value);
    } else {
        core_.state.write_whole(reg, value);
    }
}

ScalableVector Cpu::read_scalable(Register reg) const {
    ScalableVector value = core_.state.read_scalable(reg);
    value.front() = read_whole(reg);
    return value;
}

void Cpu::write_scalable(Register reg, const ScalableVector& value) {
    core_.state.write_scalable(reg, value);
    write_whole(reg, value.front());
}

CpuState& Cpu::replace_state() {
    if (Engine* engine = engine_) {
        engine->clear_exclusive();
    }
    return core_.state;
}

void Cpu::set_budget(std::uint64_t instructions) {
    constexpr std::uint64_t most = std::numeric_limits<std::int64_t>::max();
    core_.budget = static_cast<std::int64_t>(std::min(instructions, most));
}

void Cpu::watch_instructions(AddressRange range) {
    unicorn_->watch_instructions(range);
}

void Cpu::stop_watching(AddressRange range) {
    unicorn_->stop_watching(range);
}

void Cpu::forget_inline_checks() {
    if (translator_) {
        translator_->forget_all_code();
    }
}

void Cpu::go_to(Address pc) {
    unicorn_->stop_for(Redirected{pc});
}

void Cpu::forget_code(AddressRange range) {
    if (Engine* engine = engine_) {
        engine->forget_code(range);
    }
    if (core_.observer != nullptr) {
        core_.observer->on_code_changed(range);
    }
}

EngineStatistics Cpu::statistics() const {
    return {translator_ ? translator_->translated_blocks() : 0, unicorn_->steps_by_word()};
}

std::string Cpu::engine_version() {
    return UnicornEngine::version();
}

std::optional<Fault> fault_on_page(const AddressSpace& memory, Address address, Access access) {
    const Address page = address.rounded_down(page_size);
    const Mapping* mapping = memory.find(page);
    if (mapping == nullptr || !mapping->allows(access)) {
        return Fault{.kind = Fault::Kind::memory, .page = page, .access = access};
    }
    if ((mapping->from_file || mapping->shared) && !page_has_contents(memory.window() + page.value)) {
        return Fault{.kind = Fault::Kind::past_end_of_file, .page = page, .access = access};
    }
    return std::nullopt;
}

Address faulting_address(const AddressSpace& memory, const Cpu& cpu, const Fault& fault) {
    using Kind = Fault::Kind;
    if (fault.access == Access::execute || fault.kind == Kind::misaligned_pc ||
        fault.kind >= Kind::undefined_instruction) {
        return fault.pc;
    }
    if (fault.byte) {
        return fault.byte;
    }
    const auto access = decode_at(memory, fault.pc).memory;
    // An access that straddles two pages faults at the start of the second.
    const Address start = access ? access->range(cpu, fault.pc).start : fault.page;
    return start.rounded_down(page_size) + page_size == fault.page ? fault.page : start;
}

} // namespace abide
