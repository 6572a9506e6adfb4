#include "emulator/memory/instruction_cache.hpp"

#include "emulator/a64/instruction.hpp"

#include <cstring>

namespace abide {
namespace {

/// One of these may replace another while cores run it: see "Concurrent modification and execution of instructions"
/// in Arm's Architecture Reference Manual.
bool may_change_while_running(std::uint32_t word, Address place) {
    const Instruction instruction = decode(word, place);
    const bool is_plain_branch =
        (instruction.flow == Flow::jump || instruction.flow == Flow::call) && !instruction.condition;
    return is_plain_branch || instruction.flow == Flow::trap || instruction.opcode == Opcode::hint ||
           instruction.opcode == Opcode::instruction_barrier;
}

} // namespace

std::optional<StaleInstruction> InstructionCache::fetch(Address start, std::span<const std::byte> code) {
    std::optional<StaleInstruction> stale;
    for (std::uint64_t offset = 0; offset < code.size(); offset += instruction_size) {
        const Address place = start + offset;
        std::uint32_t word = 0;
        std::memcpy(&word, &code[offset], sizeof word);
        const std::uint32_t old =
            std::exchange(lines_[place.rounded_down(line_size)].at(place.value % line_size / instruction_size), word);
        if (!stale && old != 0 && old != word &&
            !(may_change_while_running(old, place) && may_change_while_running(word, place))) {
            stale = {place, old};
        }
    }
    return stale;
}

bool InstructionCache::forget(AddressRange range) {
    const std::size_t before = lines_.size();
    if (range.start < range.end) {
        lines_.erase(lines_.lower_bound(range.start.rounded_down(line_size)), lines_.lower_bound(range.end));
    }
    return lines_.size() != before;
}

void InstructionCache::note_writing(AddressRange range) {
    if (!lines_.empty()) {
        written_in_turn_.emplace(range.start.rounded_down(page_size), range.end.rounded_up(page_size));
    }
}

void InstructionCache::end_turn() {
    for (const auto& [start, end] : std::exchange(written_in_turn_, {})) {
        forget({start, end});
    }
}

} // namespace abide
