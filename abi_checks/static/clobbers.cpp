#include "abi_checks/static/clobbers.hpp"

namespace abide {
namespace {

Story tell_clobber(const Namer& namer, Address instruction, RegisterSet changed, RegisterSet inputs) {
    std::vector<std::string> names;
    std::vector<std::string> clobbers;
    for (const Register reg : changed) {
        const std::string name = is_vector(reg) ? "v" + name_of(reg).substr(1) : name_of(reg);
        names.push_back(reg == Register::sp ? "the flags" : name);
        clobbers.push_back(text("\"{}\"", reg == Register::sp ? "cc" : name));
    }
    Story story{.message = text("inline assembly in {} changes {} without saying so", namer.routine(instruction),
                                prose_list(names)),
                .location = namer.locate(instruction),
                .fix = text("add {} to its clobbers, after the third colon", join(clobbers, ", "))};
    story.label = text("its `{}` does", story.location.instruction);
    if (changed.intersects(inputs)) {
        story.fix = text("if {} is an input, make it an output too, with \"+\"; otherwise {}",
                         prose_list(names_of(changed & inputs)), story.fix);
    }
    return story;
}

/// What a statement does to the registers. In these sets sp stands for the flags.
struct StatementEffects {
    std::map<Register, Address> first_writes;
    RegisterSet inputs; ///< Read before they are written.
    RegisterSet lost;   ///< At the end.
    bool restores_flags = false;

    void see(Address pc, const Instruction& instruction, const FrameState& state) {
        for (const Register reg : instruction.reads - RegisterSet{Register::sp}) {
            inputs.add(state[reg].is_entry_of(reg) ? reg : Register::none);
        }
        for (const Register reg : instruction.writes - RegisterSet{Register::sp}) {
            first_writes.try_emplace(reg, pc);
        }
        if (instruction.sets_all_flags()) {
            first_writes.try_emplace(Register::sp, pc);
            restores_flags |= instruction.opcode == Opcode::write_system_register;
        }
    }

    void finish(const FrameState& state) {
        for (const Register reg : RegisterSet::span(Register::x0, v_register(31))) {
            lost.add(reg == Register::sp || !state[reg].equals(Value::on_entry(reg)) ? reg : Register::none);
        }
    }
};

} // namespace

std::optional<Break> check_clobbers(const Routines& routines, AddressRange statement, RegisterSet declared) {
    const Routine piece{.entry = statement.start, .is_hand_written = true};
    FlowGraph graph(routines, piece, {.end = statement.end});
    StatementEffects effects;
    for (const std::uint32_t number : graph.reachable()) {
        // `asm goto` leaves for the compiler's own code, which is no part of the statement.
        if (const FlowNode& node = graph.nodes()[number]; statement.contains(node.start)) {
            graph.replay(node, [&](auto&&... seen) { effects.see(seen...); });
        } else if (node.start == statement.end) {
            effects.finish(node.state);
        }
    }
    declared.add(effects.restores_flags ? Register::sp : Register::none);
    RegisterSet changed;
    Address first = statement.end;
    for (const auto& [reg, pc] : effects.first_writes) {
        if ((effects.lost - declared).contains(reg)) {
            changed.add(reg);
            first = std::min(first, pc);
        }
    }
    if (changed.empty()) {
        return std::nullopt;
    }
    const auto tell = [=, inputs = effects.inputs](const Namer& namer) {
        return std::pair(Violation{Rule::asm_clobber, first}, tell_clobber(namer, first, changed, inputs));
    };
    return Break{.rule = Rule::asm_clobber, .instruction = first, .tell = tell, .has_path = false};
}

} // namespace abide
