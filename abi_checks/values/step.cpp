#include "abi_checks/values/step.hpp"

#include "abi_checks/values/shadow.hpp"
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

Stretch beginning_with(const Step& step, Stretch rest) {
    const Instruction& instruction = step.instruction;
    rest.distance =
        instruction.flow == Flow::conditional ? instruction.distance : rest.distance + std::int32_t{instruction_size};
    ++rest.length;
    for (auto& [reg, place] : rest.last_writers) {
        ++place;
    }
    for (const Register reg : step.writes - rest.writes) {
        rest.last_writers.emplace_back(reg, 0);
    }
    const auto& access = instruction.memory;
    if (access) {
        // One that rounds its address down may begin up to its size lower.
        rest.least_offset = std::min(rest.least_offset, access->offset - (access->rounds_down ? access->size : 0));
        rest.most_offset = std::max(rest.most_offset, access->offset);
        rest.end_offset = std::max(rest.end_offset, access->offset + access->size);
    }
    // What is stored outside the stack is not followed, so it is not read.
    const RegisterSet address = access ? RegisterSet{access->base, access->index} : RegisterSet{};
    rest.reads = (rest.reads - step.writes) | step.reads | (address - RegisterSet{Register::sp}) |
                 (access && access->elements.keeps_other_lanes ? step.writes : RegisterSet{});
    rest.passes_pointer |= step.passes_pointer | address;
    rest.writes |= step.writes;
    return rest;
}

} // namespace

Step make_step(std::uint32_t word, const Instruction& instruction) {
    constexpr RegisterSet flags{set_member(Register::nzcv)};
    Step step{.instruction = instruction, .transfer = transfer_of(word)};
    step.reads = step.transfer.sources() | (step.transfer.reads_flags() ? flags : RegisterSet{});
    step.writes = (instruction.writes - RegisterSet{Register::sp}) |
                  (step.transfer.writes_flags() || !step.transfer.known ? flags : RegisterSet{});
    step.only_moves = is_move(step.transfer);
    if (instruction.memory) {
        step.moves = byte_moves(*instruction.memory);
    } else if (!instruction.writes.empty() && instruction.flow == Flow::next) {
        step.passes_pointer = instruction.reads & general_and_sp;
    }
    return step;
}

void find_shared_bases(std::span<Step> steps) {
    const auto parts = [](const MemoryAccess& access) {
        return std::tuple(access.base, access.index, access.extend, access.shift);
    };
    const MemoryAccess* last = nullptr;
    for (Step& step : steps) {
        if (const auto& access = step.instruction.memory) {
            step.shares_base = last != nullptr && access->base != Register::pc && parts(*last) == parts(*access);
            last = &*access;
        }
        if (last != nullptr && step.instruction.writes.intersects({last->base, last->index})) {
            last = nullptr;
        }
    }
}

void find_stretches(std::span<Step> steps) {
    const Step* following = nullptr;
    for (auto step = steps.rbegin(); step != steps.rend(); following = &*step++) {
        const Instruction& instruction = step->instruction;
        if (!step->transfer.known || instruction.writes.contains(Register::sp) ||
            (instruction.flow != Flow::next && instruction.flow != Flow::conditional)) {
            continue;
        }
        const bool goes_on = following != nullptr && !following->instruction.memory;
        const bool goes_far = goes_on || (following != nullptr && following->shares_base);
        step->stretch = beginning_with(*step, goes_on ? following->stretch : Stretch{});
        step->long_stretch = beginning_with(*step, goes_far ? following->long_stretch : Stretch{});
    }
}

} // namespace abide
