#include "abi_checks/rules/register_history.hpp"

#include <algorithm>

namespace abide {
namespace {

/// In the order of the code.
std::vector<Address> writers_in(const Scene& scene, const Block& block, Register reg) {
    std::vector<Address> found;
    for (Address pc = block.start; pc < block.end(); pc = pc + instruction_size) {
        const Instruction instruction = scene.decode(pc);
        if (reg == Register::fpcr ? instruction.writes_fpcr() : overwritten_by(instruction).contains(reg)) {
            found.push_back(pc);
        }
    }
    return found;
}

bool moves_on_stack(const Instruction& instruction, Register reg) {
    const auto& access = instruction.memory;
    return access && (access->base == Register::sp || access->base == Register::fp) &&
           std::ranges::find(access->data, reg) != access->data.end();
}

/// For a save that stands for the first write: the next write in the order of the code, or else the block.
Address next_writer(const Scene& scene, const Block& block, Register reg) {
    constexpr std::uint64_t reach = 4096;
    for (Address pc = block.end(); pc < block.end() + reach && scene.decode(pc).is_known();
         pc = pc + instruction_size) {
        if (overwritten_by(scene.decode(pc)).contains(reg)) {
            return pc;
        }
    }
    return block.start;
}

void find_writes(const Scene& scene, Register reg, RegisterHistory& history) {
    const auto writes = scene.stack.top_writes();
    if (const auto first = std::ranges::find(writes, reg, &FirstWrite::reg); first != writes.end()) {
        const auto writers = writers_in(scene, *first->block, reg);
        history.first_write = writers.empty() ? next_writer(scene, *first->block, reg) : writers.front();
    }
    for (const Block* block : scene.frame().recent_blocks()) {
        const auto writers = writers_in(scene, *block, reg);
        for (auto writer = writers.rbegin(); writer != writers.rend() && !history.restore; ++writer) {
            history.last_write = history.last_write ? history.last_write : *writer;
            const Instruction instruction = scene.decode(*writer);
            history.restore = instruction.loads(reg) && moves_on_stack(instruction, reg) ? *writer : Address{};
        }
    }
}

void find_save(const Scene& scene, Register reg, RegisterHistory& history) {
    for (const SaveRecord& record : scene.stack.saves_of(scene.stack.depth())) {
        const auto site = std::ranges::find(record.block->save_sites, reg, &SaveSite::reg);
        if (record.saved.contains(reg) && site != record.block->save_sites.end()) {
            history.save = site->instruction;
            history.slot = record.slot(*site);
        }
    }
}

/// The first store of the register to the stack after its first write, in the same run of code.
Address find_late_save(const Scene& scene, Register reg, Address first_write) {
    constexpr unsigned reach = 8;
    Address pc = first_write;
    for (unsigned step = 0; step < reach && scene.decode(pc).flow == Flow::next; ++step) {
        pc = pc + instruction_size;
        if (const Instruction instruction = scene.decode(pc);
            moves_on_stack(instruction, reg) && !instruction.loads(reg)) {
            return pc;
        }
    }
    return {};
}

unsigned data_size(const Instruction& instruction) {
    return instruction.memory ? instruction.memory->data_size : 0;
}

std::pair<Mistake, Address> judge(const Scene& scene, Register reg, std::uint64_t entry_value,
                                  RegisterHistory& history) {
    if (!history.save) {
        history.save = history.restore ? find_late_save(scene, reg, history.first_write) : Address{};
        return {history.save ? Mistake::saved_too_late : Mistake::never_saved, history.first_write};
    }
    if (!history.restore) {
        return {Mistake::not_restored, history.first_write};
    }
    if (history.last_write != history.restore) {
        return {Mistake::written_after_restore, history.last_write};
    }
    if (history.slot.size() < sizeof entry_value) {
        return {Mistake::half_saved, history.save};
    }
    if (data_size(scene.decode(history.restore)) < sizeof entry_value) {
        return {Mistake::half_restored, history.restore};
    }
    if (reg == Register::lr ? scene.saved_link_at(history.slot.start) == Address{entry_value}
                            : scene.memory().try_read<std::uint64_t>(history.slot.start) == entry_value) {
        return {Mistake::wrong_slot, history.restore};
    }
    if (const auto known = scene.context.slot_overwrites.find(history.slot.start.value);
        known != scene.context.slot_overwrites.end()) {
        history.overwrite = known->second.instruction;
        history.overwritten_by_callee = known->second.by_public_callee;
    }
    return {Mistake::slot_overwritten, history.overwrite ? history.overwrite : history.restore};
}

} // namespace

RegisterHistory history_of(const Scene& scene, Register reg, std::uint64_t entry_value) {
    RegisterHistory history;
    find_writes(scene, reg, history);
    find_save(scene, reg, history);
    std::tie(history.mistake, history.culprit) = judge(scene, reg, entry_value, history);
    return history;
}

Address last_write_in(const Scene& scene, std::size_t depth, Register reg) {
    const Frame& frame = scene.stack.frames()[depth];
    std::vector<const Block*> blocks = frame.recent_blocks();
    const auto writes = scene.stack.writes.from(frame.first_write);
    if (const auto first = std::ranges::find(writes, reg, &FirstWrite::reg); first != writes.end()) {
        blocks.push_back(first->block);
    }
    for (const Block* block : blocks) {
        if (const auto writers = writers_in(scene, *block, reg); !writers.empty()) {
            return writers.back();
        }
    }
    return frame.entry->start;
}

std::string describe_sp_moves(const Scene& scene) {
    std::vector<const Block*> blocks = scene.frame().recent_blocks();
    blocks.push_back(scene.frame().entry);
    std::vector<Address> instructions;
    for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
        for (const SpStep& step : (*block)->sp_steps) {
            if (!(*block)->origin.trusted && std::ranges::find(instructions, step.instruction) == instructions.end()) {
                instructions.push_back(step.instruction);
            }
        }
    }
    std::vector<std::pair<Address, Instruction>> moves;
    std::ranges::transform(instructions, std::back_inserter(moves),
                           [&](Address address) { return std::pair(address, scene.decode(address)); });
    return describe_sp_moves(scene.namer(), moves);
}

std::vector<std::string> with_suspect(const Scene& scene, const RegisterHistory& history,
                                      std::vector<std::string> notes) {
    if (const auto [call, start] = scene.context.last_stack_buffer;
        call && !history.overwrite && start < history.slot.end &&
        scene.entry_of(call) == scene.entry_of(history.save)) {
        notes.push_back(text("the call at {} was given {}", scene.place(call),
                             start < history.slot.start ? text("a buffer that has only {} before this slot",
                                                               counted(history.slot.start - start, "byte"))
                                                        : "the address of this slot"));
    }
    return notes;
}

std::string describe_unbalanced(const Scene& scene, const Block& last) {
    return text("{} returned at {} with another sp than it was called with", scene.routine(last.last_instruction()),
                scene.place(last.last_instruction()));
}

} // namespace abide
