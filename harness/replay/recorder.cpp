#include "harness/replay/recorder.hpp"

#include "abi_checks/dynamic/checker.hpp"
#include "emulator/a64/touched_bytes.hpp"
#include "emulator/systems/system_call_shape.hpp"
#include "harness/routine/driver.hpp"
#include "loader/identify.hpp"

#include <algorithm>

namespace abide {
namespace {

constexpr std::uint64_t slot_size = 8;
constexpr std::uint64_t largest_region = 512; ///< Of a larger one only the start is shown.
constexpr std::size_t most_regions = 300;
constexpr std::uint64_t stack_window = 2 * kibibyte;
constexpr std::size_t most_output = mebibyte;

} // namespace

void Recorder::Start::absorb(const Replay::Step& step) {
    for (const auto& [reg, value] : step.registers) {
        registers[reg] = value;
    }
    for (const auto& [address, value] : step.words) {
        words[address] = value;
    }
    for (const Replay::Region& region : step.regions) {
        regions[region.range.start] = region;
    }
    calls.resize(calls.size() - step.returns);
    calls.insert(calls.end(), step.calls.begin(), step.calls.end());
    output += step.output;
}

void Recorder::attach_to(ProcessEvents& events) {
    events.on_library_output = [this](std::string_view bytes) {
        written_.append(bytes.substr(0, written_.size() < most_output ? most_output : 0));
    };
    events.make_steppers = [this, others = events.make_steppers](Guest& guest) {
        std::vector<Stepper*> steppers = others ? others(guest) : std::vector<Stepper*>{};
        // Only the first program is recorded, up to an execve.
        if (replay_.steps.empty()) {
            guest_ = &guest;
            is_linux_ =
                target_of({MappedFile(guest.options.program).bytes(), guest.options.program}) == Target::linux_os;
            locator_.emplace(guest.machine);
            known_.clear();
            steppers.insert(steppers.begin(), this);
        }
        return steppers;
    };
}

const Checker* Recorder::checker() const {
    return dynamic_cast<const Checker*>(guest_->machine.observer);
}

const Recorder::Known& Recorder::look_up(Address pc) {
    const auto [known, is_new] = known_.try_emplace(pc.value);
    if (!is_new) {
        return known->second;
    }
    const Machine& machine = guest_->machine;
    known->second.instruction = decode_at(machine.memory, pc);
    const Module* module = machine.modules.at(pc);
    const bool is_users =
        module != nullptr && (module->image->debug_info().unit_at(module->unslid(pc)) != nullptr ||
                              (module == &machine.modules.executable() && module->image->debug_info().units().empty()));
    if (is_users && locator_) {
        if (last_.is_call() && !other_code_has_run_) {
            locator_->note_call_target(pc);
        }
        if (Location place = locator_->locate(pc);
            place.function != driver_symbol && (!is_recorded_ || is_recorded_(place))) {
            place.surroundings.clear();
            known->second.place = replay_.places.size();
            replay_.places.push_back(std::move(place));
        }
    }
    return known->second;
}

void Recorder::before_instruction(Address pc) {
    const Known& known = look_up(pc);
    const Cpu& cpu = guest_->machine.cpu;
    // On macOS all output goes through libSystem, which tells of it.
    if (known.instruction.flow == Flow::trap && is_linux_ && cpu.read(Register::x0) == 1 &&
        shape_of_system_call(cpu, Target::linux_os).name == "write") {
        is_writing_ = true;
        written_from_ = untagged(cpu.read_address(Register::x1));
    }
    if (!known.place || thread_.value_or(guest_->current_thread()) != guest_->current_thread()) {
        other_code_has_run_ = true;
        return;
    }
    thread_ = guest_->current_thread();
    take_step(pc, known.place);
    last_ = known.instruction;
    last_accesses_.clear();
    for (const TouchedBytes& each :
         last_.memory ? touched_bytes(*last_.memory, cpu, pc) : std::vector<TouchedBytes>{}) {
        last_accesses_.push_back({each.bytes.start, each.bytes.start + std::min(each.bytes.size(), stack_window)});
    }
    other_code_has_run_ = last_.flow == Flow::trap;
}

void Recorder::after_stop(bool /*has_faulted*/) {
    const Machine& machine = guest_->machine;
    if (const std::uint64_t count = machine.cpu.read(Register::x0);
        std::exchange(is_writing_, false) && count <= most_output && written_.size() < most_output) {
        written_ += as_characters(
            machine.memory.bytes(written_from_, machine.memory.accessible(written_from_, count, Access::read)));
    }
}

void Recorder::on_end() {
    if (!replay_.steps.empty() && replay_.steps.back().place && replay_.steps_after == 0) {
        take_step(guest_->machine.cpu.read_address(Register::pc), std::nullopt);
    }
}

void Recorder::take_step(Address pc, std::optional<std::uint32_t> place) {
    constexpr std::uint64_t least_after_error = 200;
    if (first_error_at_ && replay_.steps.size() >= most_steps_ &&
        steps_taken() >= *first_error_at_ + least_after_error) {
        ++replay_.steps_after;
        return;
    }
    if (!first_error_at_ && replay_.steps.size() >= most_steps_) {
        start_.absorb(replay_.steps.front());
        replay_.steps.pop_front();
        ++replay_.steps_before;
    }
    Replay::Step& step = replay_.steps.emplace_back(Replay::Step{place});
    step.undefined = checker() != nullptr && place ? checker()->undefined_registers() : RegisterSet{};
    // After the end the registers and the stack are the library's or the driver's, unless the user's code ended it.
    if (!place && other_code_has_run_) {
        step.undefined = {};
    } else {
        follow_calls(pc, step);
        read_registers(step);
    }
    for (const AddressRange bytes : last_accesses_) {
        show_region_at(bytes.start, step);
    }
    if (const Address sp{registers_[Register::sp][0]}; !calls_.empty() && (place || !other_code_has_run_)) {
        const AddressRange stack{sp, calls_.front().entry_sp};
        if (other_code_has_run_ || last_.writes.contains(Register::sp)) {
            read_memory({sp, std::min(stack.end, sp + stack_window)}, step);
        }
    }
    for (const AddressRange bytes : last_accesses_) {
        read_memory(bytes, step);
    }
    if (other_code_has_run_) {
        for (const auto& [start, region] : regions_) {
            read_memory(region.range, step);
        }
        const std::string_view held = guest_->buffered_output();
        if (const std::size_t total = written_.size() + held.size();
            total > output_told_ && output_told_ < most_output) {
            step.output = written_.substr(std::min(output_told_, written_.size()));
            step.output += held.substr(output_told_ - std::min(output_told_, written_.size()));
            output_told_ = total;
        }
    }
}

void Recorder::follow_calls(Address pc, Replay::Step& step) {
    const Cpu& cpu = guest_->machine.cpu;
    const Address sp = cpu.read_address(Register::sp);
    const Address link = cpu.read_address(Register::lr);
    const bool has_returned = !calls_.empty() && last_.flow >= Flow::indirect_jump && !last_.is_call() &&
                              !other_code_has_run_ && pc == calls_.back().return_address;
    // A return to a library, or a longjmp, shows only by where sp is when the user's code runs again.
    const auto is_over = [&] {
        return other_code_has_run_ &&
               (sp > calls_.back().entry_sp || (last_.flow == Flow::ret && step.returns == 0) ||
                (pc == calls_.back().return_address && sp == calls_.back().entry_sp && !last_.is_call()));
    };
    for (bool must_pop = has_returned; !calls_.empty() && (std::exchange(must_pop, false) || is_over());
         ++step.returns) {
        calls_.pop_back();
    }
    if (!step.place) {
        return;
    }
    const Location& place = replay_.places[*step.place];
    const bool is_called_back = other_code_has_run_ && place.offset == 0 && link != pc && last_.flow != Flow::trap;
    if (calls_.empty() || is_called_back || (last_.is_call() && !other_code_has_run_ && link != pc)) {
        calls_.push_back({link, sp});
        step.calls.push_back({place.routine(), sp});
    }
}

void Recorder::read_registers(Replay::Step& step) {
    constexpr RegisterSet all = RegisterSet::span(Register::x0, v_register(31));
    const auto read = [&](Register reg) {
        const VectorValue value = guest_->machine.cpu.read_whole(reg);
        if (const auto [known, is_new] = registers_.try_emplace(reg, value);
            is_new || std::exchange(known->second, value) != value) {
            step.registers.emplace_back(reg, value);
            // What a call has left in the other registers is of no interest.
            if (reg < Register::fp && (!other_code_has_run_ || reg == Register::x0 || !step.calls.empty()) &&
                !step.undefined.contains(reg)) {
                show_region_at({value[0]}, step);
            }
        }
    };
    for (const Register reg : other_code_has_run_ ? all : last_.writes) {
        read(reg);
    }
    read(Register::nzcv);
}

void Recorder::read_memory(AddressRange range, Replay::Step& step) {
    for (Address word = range.start.rounded_down(slot_size); word < range.end; word = word + slot_size) {
        const auto value = guest_->machine.memory.try_read<std::uint64_t>(word);
        const auto above = regions_.upper_bound(word + (slot_size - 1));
        const bool is_shown =
            (above != regions_.begin() && word < std::prev(above)->second.range.end) ||
            (!calls_.empty() && word < calls_.front().entry_sp && word.value >= registers_[Register::sp][0]);
        if (!value || !is_shown) {
            continue;
        }
        if (const auto [known, is_new] = words_.try_emplace(word.value, *value);
            is_new || std::exchange(known->second, *value) != *value) {
            step.words.emplace_back(word, *value);
        }
    }
}

std::optional<Replay::Region> Recorder::region_at(Address address) const {
    const Checker* known = checker();
    if (const HeapBlock* block = known != nullptr ? known->heap().find({address, address + 1}) : nullptr;
        block != nullptr && !block->is_freed && block->allocated_at && block->bytes.contains(address)) {
        return Replay::Region{text("heap, {}", counted(block->bytes.size(), "byte")), block->bytes};
    }
    for (const GivenBuffer& buffer : known != nullptr && known->buffers() != nullptr ? std::span(known->buffers()->all)
                                                                                     : std::span<const GivenBuffer>{}) {
        if (buffer.bytes.contains(address)) {
            return Replay::Region{buffer.name, buffer.bytes};
        }
    }
    const Module& program = guest_->machine.modules.executable();
    const SymbolTable& symbols = program.image->symbols();
    const Symbol* label = program.range().contains(address) ? symbols.covering(program.unslid(address)) : nullptr;
    // The linker's own symbols begin with an underscore, and an `adrp` alone may point at any of them.
    const bool is_page = last_.sum && last_.sum->source == Register::pc && address.aligned_to(page_size);
    if (label == nullptr || label->name.starts_with('_') || is_page ||
        (label->in_code && (label->typed_function || known_.contains(program.slid(label->address).value)))) {
        return std::nullopt;
    }
    const auto later = symbols.within({label->address + 1, label->section_end});
    const Address next = later.empty() ? label->section_end : later.front().address;
    return Replay::Region{demangled(label->name),
                          program.slid({label->address, label->size != 0 ? label->address + label->size : next})};
}

void Recorder::show_region_at(Address address, Replay::Step& step) {
    if (address < lowest_mapping || guest_->machine.stack.contains(address)) {
        return;
    }
    std::optional<Replay::Region> region = region_at(address);
    if (!region) {
        return;
    }
    region->range.end = std::min(region->range.end, region->range.start + largest_region);
    const auto known = regions_.find(region->range.start);
    if (known != regions_.end() ? known->second.name != region->name : regions_.size() < most_regions) {
        regions_[region->range.start] = step.regions.emplace_back(*region);
        read_memory(region->range, step);
    }
}

void Recorder::note(const Finding& finding) {
    noticed_at_.try_emplace({finding.rule, finding.story.location.address}, steps_taken());
    if (finding.severity == Severity::error && !first_error_at_) {
        first_error_at_ = steps_taken();
    }
}

Replay Recorder::finish(std::string title, const RunResult& result) {
    replay_.title = std::move(title);
    std::deque<Replay::Step>& steps = replay_.steps;
    if (!steps.empty()) {
        start_.absorb(steps.front());
        Replay::Step first{steps.front().place,
                           steps.front().undefined,
                           {start_.registers.begin(), start_.registers.end()},
                           {start_.words.begin(), start_.words.end()},
                           {},
                           0,
                           start_.calls,
                           start_.output};
        std::ranges::transform(start_.regions, std::back_inserter(first.regions),
                               [](const auto& each) { return each.second; });
        steps.front() = std::move(first);
    }
    const auto add_event = [&](std::string name, bool is_error, const Story& story, std::uint64_t taken) {
        // The checker hears of an instruction before the recorder does, so the step of that number may be the cause.
        Replay::Event event{std::move(name), is_error, story};
        event.step = std::min<std::size_t>(taken - std::min(taken, replay_.steps_before),
                                           std::max<std::size_t>(steps.size(), 1) - 1);
        for (std::size_t index = std::min(event.step + 1, steps.size()); index-- > 0 && !event.cause;) {
            if (const auto place = steps[index].place;
                place && replay_.places[*place].address == story.location.address) {
                event.cause = index;
            }
        }
        replay_.events.push_back(std::move(event));
    };
    for (const Finding& finding : result.findings) {
        const auto noticed = noticed_at_.find({finding.rule, finding.story.location.address});
        add_event(std::string(text_of(finding.rule).name), finding.severity == Severity::error, finding.story,
                  noticed != noticed_at_.end() ? noticed->second : steps_taken());
    }
    if (result.last_moment) {
        add_event(result.ending.kind == Ending::Kind::signalled ? "crash" : "limit", true, *result.last_moment,
                  steps_taken());
    }
    for (const Location& place : replay_.places) {
        if (const auto [source, is_new] = replay_.sources.try_emplace(place.source_path); is_new && place.line != 0) {
            try {
                source->second = read_text(place.source_path);
            } catch (const Error&) {
                continue; // The page then shows the disassembly.
            }
        }
    }
    return std::move(replay_);
}

} // namespace abide
