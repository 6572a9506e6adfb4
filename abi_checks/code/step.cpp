#include "abi_checks/code/step.hpp"

#include "emulator/engine/interpreter/trials.hpp"
#include <algorithm>

namespace abide {
namespace {

constexpr RegisterSet general_and_sp = RegisterSet::span(Register::x0, Register::sp);

/// A copy of a whole register, or of its low half.
bool is_move(const Transfer& transfer) {
    const bool adds_nothing = transfer.constant == 0 && transfer.flags == FlagEffect::none && !transfer.inverts_second;
    const RegisterSet sources = transfer.sources();
    return adds_nothing && !sources.empty() && sources == RegisterSet{*sources.begin()} &&
           std::ranges::all_of(transfer.terms,
                               [](const Term& term) {
                                   return term.spread == 0 && term.from == 0 && term.to == 0 && term.width >= 32 &&
                                          (term.count == 1 || term.from_step == term.to_step);
                               }) &&
           (transfer.terms.size() == 1 || transfer.carry_lane == 0);
}

} // namespace

Step make_step(const Instruction& instruction) {
    Step step{.instruction = instruction, .transfer = transfer_of(instruction)};
    step.reads = step.transfer.sources() | (step.transfer.reads_flags() ? flags_member : RegisterSet{});
    step.writes = (instruction.writes - RegisterSet{Register::sp}) |
                  (step.transfer.writes_flags() || !step.transfer.known ? flags_member : RegisterSet{});
    step.only_moves = is_move(step.transfer);
    if (instruction.is_interpreted && !step.transfer.known) {
        step.is_interpreted = true;
        step.reads = (instruction.reads - flags_member) | (instruction.reads_flags() ? flags_member : RegisterSet{});
        step.writes = step.writes - (interpreter::writes_flags(instruction) ? RegisterSet{} : flags_member);
    }
    if (instruction.memory) {
        step.moves = byte_moves(*instruction.memory);
    } else if (const auto& sum = instruction.sum; sum && sum->result == sum->source && sum->result < Register::fp) {
        step.steps_pointer = true;
    } else if (!instruction.writes.empty() && instruction.flow == Flow::next) {
        step.passes_pointer = instruction.reads & general_and_sp;
    }
    step.transfer.terms.shrink_to_fit();
    step.moves.shrink_to_fit();
    return step;
}

const Step& StepTable::step_for(std::uint32_t word, Address pc, const Instruction& instruction,
                                bool is_always_checked) {
    // The distance from an `adrp` to its page depends on where in its own page it lies.
    const std::uint64_t place = instruction.opcode == Opcode::move_address ? pc.value % page_size : 0;
    const std::uint64_t key = (place | instruction.vector_size) << 33 | std::uint64_t{is_always_checked} << 32 | word;
    auto found = steps_.find(key);
    if (found == steps_.end()) {
        found = steps_.emplace(key, make_step(instruction)).first;
        found->second.is_always_checked = is_always_checked;
    }
    return found->second;
}

} // namespace abide
