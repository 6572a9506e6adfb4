// The model of a frame and the flow graph by themselves, with no rule.
#include "helpers/still_guest.hpp"

#include "abi_checks/analysis/flow_graph.hpp"

namespace abide::test::modelling {
namespace {

constexpr Register x19 = x_register(19);

struct Analysed {
    explicit Analysed(const std::string& source) : view(view_linked_file(bare_program("brk #0\nf: " + source))) {}

    [[nodiscard]] Address at(std::string_view label) const { return address_of(view->symbols, label); }
    /// Along the straight line from `f`.
    [[nodiscard]] FrameState state_before(std::string_view label) const {
        Evaluator evaluator(routines);
        FrameState state;
        for (Address pc = at("f"); pc < at(label); pc = pc + instruction_size) {
            evaluator.step(state, instruction_at(*view, pc), pc);
        }
        return state;
    }
    /// One for each node of the graph that starts at the label.
    [[nodiscard]] std::vector<FrameState> states_at(std::string_view label) const {
        const FlowGraph graph(routines, *routines.at(at("f")), {});
        std::vector<FrameState> states;
        for (const std::uint32_t number : graph.reachable()) {
            if (const FlowNode& node = graph.nodes()[number]; node.start == at(label)) {
                states.push_back(node.state);
            }
        }
        return states;
    }

    Workspace workspace;
    Policy policy;
    std::unique_ptr<CodeView> view;
    Routines routines{*view, policy};
};

} // namespace

TEST_CASE("a save puts the entry value in a slot, and a restore brings it back") {
    const Analysed code("stp x19, x20, [sp, #-32]!\nmov x19, #5\nbody: ldp x19, x20, [sp], #32\nend: ret");
    const FrameState body = code.state_before("body");
    CHECK(body.sp().equals(plus(Value::on_entry(Register::sp), -32)));
    CHECK(body[x19].equals(Value::of_constant(5)));
    REQUIRE_NE(body.slot_at(plus(body.sp(), 8)), nullptr);
    CHECK(body.slot_at(plus(body.sp(), 8))->value.is_entry_of(x_register(20)));
    const FrameState end = code.state_before("end");
    CHECK(end[x19].equals(Value::on_entry(x19)));
    CHECK(end.sp().equals(Value::on_entry(Register::sp)));
}

TEST_CASE("a store over part of a slot loses what was saved there") {
    const Analysed code("str x19, [sp, #-16]!\nstr wzr, [sp, #4]\nldr x19, [sp], #16\nend: ret");
    CHECK_FALSE(code.state_before("end")[x19].is_entry_of(x19));
}

TEST_CASE("a value that may bring an entry value back keeps a trace of it") {
    const Analysed code("eor x19, x19, x0\nmixed: mov x19, x1\nend: ret");
    CHECK(code.state_before("mixed")[x19].all_traces().contains(x19));
    CHECK_FALSE(code.state_before("end")[x19].all_traces().contains(x19));
}

TEST_CASE("where paths meet, only what holds on both is kept") {
    const Analysed code("mov x1, #3\ncbz x0, join\nmov x19, #1\nb join\njoin: ret");
    const std::vector<FrameState> states = code.states_at("join");
    REQUIRE_EQ(states.size(), 1);
    CHECK(states[0][Register::x1].equals(Value::of_constant(3)));
    CHECK_EQ(states[0][x19].kind, Value::Kind::opaque);
    CHECK(states[0][x19].all_traces().contains(x19));
}

TEST_CASE("paths with another sp stay apart, and a branch that cannot be taken has no edge") {
    const Analysed code("cbz x0, join\nsub sp, sp, #16\nb join\njoin: mov x1, #1\ncbz x1, never\nret\nnever: ret");
    CHECK_EQ(code.states_at("join").size(), 2);
    CHECK(code.states_at("never").empty());
}

} // namespace abide::test::modelling
