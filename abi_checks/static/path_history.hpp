// Goes over a path that breaks a rule, to find the instruction to blame.
#pragma once

#include "abi_checks/static/witness.hpp"
#include "abi_checks/stories/register_stories.hpp"

namespace abide {

class PathHistory {
public:
    /// The path ends just before `end`, an instruction of its last node.
    PathHistory(FlowGraph& graph, const Witness& witness, Address end)
        : graph_(&graph), witness_(&witness), end_(end) {}

    struct Loss {
        RegisterHistory history;
        Register mistaken_for = Register::none;
        bool is_by_call = false; ///< The last write is.
        bool makes_calls = false;
    };

    /// For a register that does not hold its entry value at the end.
    [[nodiscard]] Loss loss_of(Register reg) const;
    /// The instructions that write the register, in order, each once.
    [[nodiscard]] std::vector<std::pair<Address, Instruction>> writes_of(Register reg) const;
    /// The instruction that misaligned sp.
    [[nodiscard]] std::pair<Address, Instruction> misalignment() const;
    /// The last instruction of which `is_wanted` holds, or null.
    [[nodiscard]] Address
    last(const std::function<bool(Address, const Instruction&, const FrameState&)>& is_wanted) const;
    /// The state at the end, and the instruction there.
    [[nodiscard]] std::pair<FrameState, Instruction> at_end() const;

private:
    using Visit = std::function<void(Address, const Instruction&, const FrameState& before, const FrameState& after)>;
    void walk(const Visit& visit) const;

    FlowGraph* graph_;
    const Witness* witness_;
    Address end_;
};

} // namespace abide
