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

} // namespace

std::optional<Break> check_clobbers(const Routines& routines, AddressRange statement, RegisterSet declared) {
    const Routine piece{.entry = statement.start, .is_hand_written = true};
    FlowGraph graph(routines, piece, {.convention = routines.policy().platform, .end = statement.end});
    std::map<Register, Address> first_writes;
    RegisterSet lost;
    RegisterSet inputs;
    bool restores_flags = false;
    bool comes_out = false;
    for (const std::uint32_t number : graph.reachable()) {
        const FlowNode& node = graph.nodes()[number];
        // `asm goto` leaves for the compiler's own code.
        if (node.start < statement.start || node.start > statement.end) {
            continue;
        }
        const FrameState after = graph.replay(node, [&](Address pc, const Instruction& instruction,
                                                        const FrameState& state) {
            for (const Register reg : instruction.reads) {
                inputs |= state[reg].is_entry_of(reg) ? RegisterSet{reg} : RegisterSet{};
            }
            for (const Register reg : (instruction.writes - RegisterSet{Register::sp}) |
                                          RegisterSet{instruction.sets_all_flags() ? Register::sp : Register::none}) {
                first_writes.try_emplace(reg, pc);
            }
            restores_flags |= instruction.opcode == Opcode::write_system_register && instruction.sets_all_flags();
        });
        for (const Register reg :
             node.start == statement.end ? RegisterSet::span(Register::x0, v_register(31)) : RegisterSet{}) {
            const Value& value = after[reg];
            lost |= value.equals(Value::on_entry(reg)) ? RegisterSet{} : RegisterSet{reg};
        }
        comes_out |= node.start == statement.end;
    }
    lost =
        (lost - RegisterSet{Register::sp}) | RegisterSet{comes_out && !restores_flags ? Register::sp : Register::none};
    RegisterSet changed;
    Address first = statement.end;
    for (const auto& [reg, pc] : first_writes) {
        if ((lost - declared).contains(reg)) {
            changed.add(reg);
            first = std::min(first, pc);
        }
    }
    if (changed.empty()) {
        return std::nullopt;
    }
    const auto tell = [=](const Namer& namer) {
        return std::pair(Violation{Rule::asm_clobber, first},
                         tell_clobber(namer, first, changed, inputs - RegisterSet{Register::sp}));
    };
    return Break{.rule = Rule::asm_clobber, .instruction = first, .tell = tell, .has_path = false};
}

} // namespace abide
