#include "abi_checks/rules/scene.hpp"

#include <algorithm>

namespace abide {

Address Scene::entry_of(Address instruction) const {
    const Symbol* symbol = context.locator.routine_at(instruction);
    const Module* module = context.machine.modules.at(instruction);
    return symbol != nullptr && module != nullptr ? module->slid(symbol->address) : frame().entry->start;
}

std::uint64_t Scene::entry_value(std::size_t depth, Register reg) const {
    const auto writes = stack.writes.from(stack.frames()[depth].first_write);
    const auto write = std::ranges::find(writes, reg, &FirstWrite::reg);
    return write != writes.end() ? write->entry_value : cpu().read(reg);
}

namespace {

bool has_reported_in(const RuleContext& context, Address routine, std::initializer_list<Rule> rules) {
    return std::ranges::any_of(rules, [&](Rule rule) {
        const auto first = context.first_instructions.find({rule, routine});
        return first != context.first_instructions.end() && context.log.has_reported(rule, first->second);
    });
}

} // namespace

bool Scene::has_misplaced_frame() const {
    return has_reported_in(context, frame().entry->start, {Rule::saved_slot_overwrite, Rule::below_sp_write});
}

bool Scene::has_lost_its_frame(Address routine) const {
    return std::ranges::any_of(stack.frames().last(std::min<std::size_t>(stack.depth(), 2)),
                               [](const Frame& each) { return !each.damaged.empty(); }) ||
           has_reported_in(context, routine,
                           {Rule::saved_slot_overwrite, Rule::below_sp_write, Rule::red_zone_across_call});
}

Address Scene::users_instruction(Address instruction) const {
    if (!block.origin.trusted) {
        return instruction;
    }
    const auto frames = stack.frames();
    for (auto each = frames.rbegin(); each != frames.rend() && !each->is_root(); ++each) {
        if (each->left_by != nullptr || !each->call_site->origin.trusted) {
            return (each->left_by != nullptr ? each->left_by : each->call_site)->last_instruction();
        }
    }
    return instruction;
}

Address Scene::exit_of(const Block& last) const {
    const Block* left_by = frame().left_by;
    const bool another_returns =
        left_by != nullptr && (last.origin.trusted || (entry_of(left_by->start) == entry_of(frame().entry->start) &&
                                                       entry_of(left_by->start) != entry_of(last.start)));
    return (another_returns ? *left_by : last).last_instruction();
}

CallStack Scene::callers(std::size_t depth) const {
    const auto frames = stack.frames().first(depth + 1);
    // Calls within a runtime library say nothing to the user.
    std::vector<Address> sites;
    for (auto frame = frames.rbegin(); frame != frames.rend() && !frame->is_root(); ++frame) {
        const bool inside_library = frame->call_site->origin.trusted && frame->entry->origin.trusted;
        if (!inside_library) {
            sites.push_back(frame->call_site->last_instruction());
        }
    }
    return describe_calls(context.locator, frames.back().entry->start, sites);
}

CallStack describe_calls(const Locator& locator, Address innermost_entry, std::span<const Address> sites) {
    constexpr std::size_t most_shown = 10;
    const auto is_main = [&](Address address) {
        const Symbol* symbol = locator.routine_at(address);
        return symbol != nullptr && symbol->name == "main";
    };
    CallStack stack;
    for (std::size_t index = 0; index < sites.size(); ++index) {
        if (const Symbol* caller = locator.routine_at(sites[index]);
            caller != nullptr && caller->name == "abide_driver") {
            break;
        }
        if (!stack.callers.empty() && stack.callers.back().site.address == sites[index]) {
            ++stack.callers.back().repeats;
        } else if (is_main(index == 0 ? innermost_entry : sites[index - 1]) && !is_main(sites[index])) {
            break;
        } else if (stack.callers.size() == most_shown) {
            stack.omitted = sites.size() - index;
            break;
        } else {
            stack.callers.push_back({locator.locate(sites[index])});
        }
    }
    return stack;
}

} // namespace abide
