#include "abi_checks/code/reach.hpp"

#include "emulator/memory/code.hpp"

namespace abide {
namespace {

/// Where a jump through a register may go: to what follows each branch, up to the end of the routine.
void add_table_targets(const Machine& machine, const Locator& locator, Address jump, std::vector<Address>& waiting) {
    const Symbol* routine = locator.routine_at(jump);
    for (Address pc = jump + instruction_size; routine != nullptr && locator.routine_at(pc) == routine;
         pc = pc + instruction_size) {
        const Flow before = decode_at(machine.memory, pc - instruction_size).flow;
        const Instruction instruction = decode_at(machine.memory, pc);
        if (!instruction.is_known()) {
            return; // The table itself, or padding.
        }
        if (before >= Flow::jump &&
            (instruction.flow != Flow::next || !instruction.writes.empty() || instruction.memory)) {
            waiting.push_back(pc);
        }
    }
}

} // namespace

std::set<Address> instructions_of(const Machine& machine, const Locator& locator, Address entry) {
    const Module* module = machine.modules.at(entry);
    const auto is_own = [&](Address address) {
        const Symbol* symbol = module->image->symbols().at(module->unslid(address));
        const auto unit = [&](Address each) {
            return module->image->debug_info().unit_at(module->unslid(each)) != nullptr;
        };
        // A stub has no symbol and no line.
        return address == entry ||
               (machine.modules.at(address) == module &&
                (symbol == nullptr || symbol->visibility == Visibility::local) && unit(address) == unit(entry) &&
                (locator.routine_at(address) != nullptr || locator.routine_at(entry) == nullptr));
    };
    std::set<Address> found;
    for (std::vector<Address> waiting{entry}; module != nullptr && !waiting.empty();) {
        const Address pc = waiting.back();
        waiting.pop_back();
        const Instruction instruction = decode_at(machine.memory, pc);
        if (!instruction.is_known() || !is_own(pc) || !found.insert(pc).second) {
            continue;
        }
        if (is_direct_branch(instruction.flow)) {
            waiting.push_back(pc.moved(instruction.distance));
        }
        if (instruction.flow == Flow::indirect_jump && instruction.target != Register::lr) {
            add_table_targets(machine, locator, pc, waiting);
        }
        if (may_reach_next(instruction.flow)) {
            waiting.push_back(pc + instruction_size);
        }
    }
    return found;
}

} // namespace abide
