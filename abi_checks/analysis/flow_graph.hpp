// The control-flow graph of one routine, with the state of its frame at the start of each node.
//
// The graph and the states are worked out together, since a jump through a register is known only from the state.
// Where paths meet, their states are merged, and the code after that is looked at again until nothing changes. Paths
// that differ in something that matters are kept apart instead, so one block of code can have several nodes:
//
//     cbz x0, 1f                 [entry]
//     str x19, [sp, #-16]!        |      |
//     ...                        [push]  |
//  1: add x1, x1, #1              |      |
//                               [1, sp-16]  [1, sp]
//
// What matters is always sp and the helpers that are open, and on request where some registers' entry values lie.
#pragma once

#include "abi_checks/analysis/evaluator.hpp"
#include "abi_checks/analysis/routines.hpp"
#include "abi_checks/analysis/unwind_agreement.hpp"

namespace abide {

struct FlowEdge {
    enum class Kind : std::uint8_t {
        onward,
        taken,
        not_taken,
        table,
        helper,
        exception,
        after_call, ///< Of a callee that is not known to return.
    };

    std::uint32_t node = 0;
    Kind kind = Kind::onward;
    bool is_guess = false; ///< It may be that no run can take it, as for an entry past the end of a table.
};

/// Why the graph cannot go on from a node.
enum class Obstacle : std::uint8_t {
    none,
    unknown_instruction,
    unknown_jump,
    leaves_code,
    too_deep,
    too_tangled,
};

struct FlowNode {
    enum class Ending : std::uint8_t {
        goes_on,   ///< By its edges.
        call,      ///< Of `callee`, whose code is not followed.
        tail_call, ///< The same. In a helper its edge leads to the helper's caller.
        leaves,    ///< By a return.
        stops,     ///< By a trap or a system call that does not come back.
        runs_off,  ///< The end of its section.
        obstacle,
    };

    FlowNode(Address first, Address final, std::span<const Instruction> code, std::uint32_t helpers,
             FrameState on_arrival)
        : start(first), last(final), instructions(code), context(helpers), state(std::move(on_arrival)) {}

    Address start;
    Address last; ///< Of a node for a tail call, which has no instructions, the branch.
    std::span<const Instruction> instructions;
    std::uint32_t context = 0; ///< Stands for the helpers that are open. 0 for none.
    FrameState state;
    bool is_tail_call = false;
    Ending ending = Ending::goes_on;
    Obstacle obstacle = Obstacle::none; ///< A call may have one too, and still go on.
    Callee callee;
    std::vector<FlowEdge> edges;

    /// Whether control goes back to the routine's caller from here.
    [[nodiscard]] bool is_exit() const {
        return ending == Ending::leaves ||
               (ending == Ending::tail_call && edges.empty() && callee.returns != Callee::Returns::never);
    }
};

struct FlowOptions {
    const Convention* convention = &standard_pcs; ///< The routine's own, and that of its callees.
    unsigned vector_size = 16;
    bool follows_helpers = false; ///< Even those that keep the convention.
    bool is_fine = false;         ///< Keeps paths apart on which `watched` or addresses of code lie in other places.
    RegisterSet watched;
    Address end; ///< If set, reaching it counts as a return. That makes a routine of any piece of code.
};

class FlowGraph {
public:
    /// Throws an Error if the routine's unwind table is damaged.
    FlowGraph(const Routines& routines, const Routine& routine, const FlowOptions& options);

    [[nodiscard]] const Routines& routines() const { return *routines_; }
    [[nodiscard]] const Routine& routine() const { return *routine_; }
    [[nodiscard]] const FlowOptions& options() const { return options_; }
    /// The first is the entry.
    [[nodiscard]] const std::deque<FlowNode>& nodes() const { return nodes_; }
    /// The numbers of those that the entry leads to.
    [[nodiscard]] const std::vector<std::uint32_t>& reachable() const { return reachable_; }
    [[nodiscard]] const FrameState& entry_state() const { return entry_state_; }
    /// Whether the result may be different for another length of SVE's vectors.
    [[nodiscard]] bool is_scalable() const { return is_scalable_; }
    [[nodiscard]] UnwindRows& unwind_rows() { return unwind_rows_; }
    [[nodiscard]] Evaluator& evaluator() { return evaluator_; }

    /// Calls `visit(pc, instruction, state)` before each of the node's instructions, and returns the state after the
    /// last.
    template <typename Visit>
    FrameState replay(const FlowNode& node, Visit visit) {
        FrameState state = node.state;
        Address pc = node.start;
        for (const Instruction& instruction : node.instructions) {
            visit(pc, instruction, std::as_const(state));
            evaluator_.step(state, instruction, pc);
            pc = pc + instruction_size;
        }
        return state;
    }

private:
    /// A helper that is open.
    struct Context {
        std::uint32_t outer = 0;
        Address entry;
        Address return_address;
        unsigned depth = 0;
    };
    /// The jumps through one table.
    struct Dispatch {
        std::map<Address, bool> targets; ///< Each with whether it is certain.
        FrameState state;
        std::vector<FlowEdge> edges;
    };
    /// The nodes of one block in one context, each with what keeps it apart from the others.
    using Variants = std::vector<std::pair<std::uint64_t, std::uint32_t>>;

    // flow_graph.cpp
    void explore();
    void run(std::uint32_t number);
    std::span<const Instruction> block_at(Address start);
    /// `branch` is set for a node that stands for a tail call.
    std::uint32_t arrive(Address start, std::uint32_t context, const FrameState& state, Address branch = {});
    [[nodiscard]] std::uint64_t key_of(const FrameState& state) const;
    /// In the fine graph, a choice between two addresses of code splits the path as a branch does.
    [[nodiscard]] bool may_fork(const Instruction& instruction) const {
        return options_.is_fine && instruction.opcode == Opcode::select && instruction.size == 64 &&
               instruction.traits == 0;
    }
    void find_reachable();

    // flow_edges.cpp
    void leave_block(FlowNode& node, FrameState& state);
    void fork(FlowNode& node, FrameState& state);
    void system_call(FlowNode& node, FrameState& state);
    void add_edge(FlowNode& node, Address target, const FrameState& state, FlowEdge edge = {});
    void fall_through(FlowNode& node, const FrameState& state, FlowEdge edge = {});
    void jump(FlowNode& node, Address target, const FrameState& state, FlowEdge edge = {});
    void jump_through_register(FlowNode& node, const FrameState& state);
    bool jump_through_table(FlowNode& node, const JumpTable& table, const FrameState& state);
    bool return_from_helper(FlowNode& node, const Value& link, const FrameState& state);
    void call(FlowNode& node, FrameState& state);
    void enter_helper(FlowNode& node, const FrameState& state);
    void tail_call(FlowNode& node, FrameState& state);

    void clobber(FrameState& state, const FlowNode& node, bool may_be_helper) const;
    [[nodiscard]] bool follows(const FlowNode& node, const Callee& callee) const;
    [[nodiscard]] bool is_last_of_routine(Address call);
    [[nodiscard]] AddressRange extent_at(Address pc);
    [[nodiscard]] Address target_of(Address pc, const Instruction& branch) const;

    const Routines* routines_;
    const CodeView* view_;
    const Routine* routine_;
    FlowOptions options_;
    Evaluator evaluator_;
    UnwindRows unwind_rows_;
    FrameState entry_state_;
    std::map<Address, std::vector<Instruction>> blocks_;
    std::vector<Instruction> decoded_; ///< Of the block that is being read.
    std::deque<FlowNode> nodes_;
    std::map<std::pair<Address, std::uint32_t>, Variants> variants_;
    std::vector<Context> contexts_{1};
    std::map<std::tuple<std::uint32_t, Address, Address>, std::uint32_t> context_numbers_;
    std::set<std::pair<Address, std::uint32_t>>
        pending_; ///< In order of address, which is mostly the order of running.
    std::map<std::tuple<JumpTable, std::uint32_t, std::uint64_t, const FlowNode*>, Dispatch> dispatches_;
    std::vector<std::uint32_t> reachable_;
    std::uint64_t code_size_ = 0;
    std::uint64_t work_ = 0;
    bool is_scalable_ = false;
};

} // namespace abide
