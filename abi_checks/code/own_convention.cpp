#include "abi_checks/code/own_convention.hpp"

#include <deque>

namespace abide {
namespace {

constexpr RegisterSet general_saves = RegisterSet::span(x_register(19), x_register(28));
/// Many a student saves all of x19-x28 by habit. One who has no convention to fear does not save d8-d15 too.
constexpr RegisterSet saved_by_entry_routine = general_saves | RegisterSet::span(v_register(8), v_register(15));

bool saves_register(const Instruction& instruction) {
    const auto& access = instruction.memory;
    return access && access->writes && access->base == Register::sp &&
           general_saves.intersects({access->data[0], access->data[1]});
}

/// Which of x19-x28 the routine, or one that it calls, uses as an address before anything has set it.
/// A path ends where it saves one of them, as code of the standard convention does.
RegisterSet unset_pointers(const AddressSpace& memory, Address entry) {
    constexpr std::size_t most_instructions = 1000;
    RegisterSet found;
    std::set<Address> seen;
    // Breadth first, so that the budget is spent near the entry.
    for (std::deque<std::pair<Address, RegisterSet>> waiting{{entry, general_saves}};
         !waiting.empty() && seen.size() < most_instructions; waiting.pop_front()) {
        const auto [pc, unset] = waiting.front();
        const Instruction instruction = decode_at(memory, pc);
        if (!instruction.is_known() || saves_register(instruction) || !seen.insert(pc).second) {
            continue;
        }
        if (instruction.memory) {
            found |= unset & RegisterSet{instruction.memory->base};
        }
        if (is_direct_branch(instruction.flow)) {
            waiting.emplace_back(pc.moved(instruction.distance), unset);
        }
        if (may_reach_next(instruction.flow)) {
            waiting.emplace_back(pc + instruction_size, unset - (instruction.writes - instruction.reads));
        }
    }
    return found;
}

} // namespace

bool OwnConventions::uses_runtimes_pointer(const Block& callee) {
    if (provenance_->is_compiled(callee.start)) {
        return false;
    }
    const auto [known, is_new] = pointers_by_routine_.try_emplace({callee.origin.module, callee.start});
    if (is_new || callee.origin.module == nullptr) {
        known->second = unset_pointers(machine_->memory, callee.start);
    }
    // NOLINTNEXTLINE(readability-use-anyofallof): RegisterSet is no std::ranges range.
    for (const Register reg : known->second) {
        if (machine_->memory.accessible(untagged(machine_->cpu.read_address(reg)), 1, Access::write) != 0) {
            add_runtime(callee.origin.module);
            return true;
        }
    }
    return false;
}

bool OwnConventions::is_entered_by(const Block& caller, const Block& callee, RegisterSet saved) {
    if (!(saved_by_entry_routine - saved).empty() || caller.origin.author == Author::compiler) {
        return false;
    }
    // Not every routine that the entry routine calls shows its convention.
    if (entering_calls_.contains(caller.last_instruction())) {
        return true;
    }
    if (provenance_->is_compiled(caller.start) || !uses_runtimes_pointer(callee)) {
        return false;
    }
    entering_calls_.insert(caller.last_instruction());
    add_runtime(caller.origin.module);
    return true;
}

bool OwnConventions::is_left_for(const Block& callee, const Block& edge) {
    if (callee.origin.module == nullptr) {
        return false;
    }
    if (callee.origin.trusted || callee.origin.author == Author::compiler) {
        return true;
    }
    if (!runtimes_.contains(callee.origin.module)) {
        return !uses_runtimes_pointer(callee);
    }
    // In a stripped runtime, unwind tables mark the C functions, unless its own code has them too. Even one of those
    // may take the runtime's pointers in registers, as GCC's global register variables allow.
    return provenance_->is_compiled(callee.start) ||
           (provenance_->starts_unwind_table(callee.start) && !provenance_->starts_unwind_table(edge.start) &&
            !uses_runtimes_pointer(callee));
}

} // namespace abide
