#include "abi_checks/static/witness.hpp"

namespace abide {
namespace {

/// What a conditional branch asks of one value.
struct BranchTest {
    Instruction branch;
    Comparison comparison;
    bool is_taken = false;

    [[nodiscard]] bool passes(std::uint64_t value) const {
        FrameState state;
        state.set(branch.n, Value::of_constant(value));
        state.comparison = {
            .kind = Comparison::Kind::known_flags,
            .constant = branch.condition ? flags_of_difference(value, comparison.constant, comparison.size) : 0};
        return Evaluator::decide(state, branch) == is_taken;
    }
};

bool can_pass_all(std::span<const BranchTest> tests) {
    std::vector<std::uint64_t> candidates{0, 1, ~std::uint64_t{0}, std::uint64_t{1} << 32};
    std::uint64_t needed_bits = 0;
    for (const BranchTest& test : tests) {
        const std::uint64_t constant = test.comparison.constant;
        candidates.insert(candidates.end(), {constant - 1, constant, constant + 1});
        const bool needs_bit = test.branch.opcode == Opcode::branch_on_bit && !test.passes(0);
        needed_bits |= needs_bit ? std::uint64_t{1} << test.branch.amount : 0;
    }
    return std::ranges::any_of(candidates, [&](std::uint64_t value) {
        return std::ranges::all_of(tests, [&](const BranchTest& test) { return test.passes(value | needed_bits); });
    });
}

} // namespace

std::vector<Vertex> vertices_of(const FlowGraph& graph) {
    std::vector<Vertex> vertices(graph.nodes().size());
    for (const std::uint32_t number : graph.reachable()) {
        vertices[number] = {number, graph.nodes()[number].edges};
    }
    return vertices;
}

WitnessSearch::WitnessSearch(FlowGraph& graph, std::span<const Vertex> vertices, std::vector<bool> is_broken)
    : graph_(&graph), vertices_(vertices), is_broken_(std::move(is_broken)) {
    find_right_paths();
}

/// A right path runs from the entry to any end, such as a call of abort(), and meets no break.
void WitnessSearch::find_right_paths() {
    std::vector<std::vector<std::pair<std::uint32_t, EdgeName>>> arrivals(vertices_.size());
    std::vector<bool> is_reached(vertices_.size());
    std::vector<std::uint32_t> ends;
    is_reached[0] = true;
    for (std::vector<std::uint32_t> pending(is_broken_[0] ? 0 : 1); !pending.empty();) {
        const std::uint32_t vertex = pending.back();
        pending.pop_back();
        const auto& edges = vertices_[vertex].edges;
        if (node_of(vertex).ending == FlowNode::Ending::obstacle ||
            std::ranges::all_of(edges, [](const FlowEdge& edge) { return edge.kind == FlowEdge::Kind::exception; })) {
            ends.push_back(vertex);
        }
        for (const FlowEdge& edge : edges) {
            arrivals[edge.node].emplace_back(vertex, name_of(vertex, edge));
            if (!is_broken_[edge.node] && !is_reached[edge.node]) {
                is_reached[edge.node] = true;
                pending.push_back(edge.node);
            }
        }
    }
    has_right_path_ = !ends.empty();
    while (!ends.empty()) {
        const auto ways_in = std::move(arrivals[ends.back()]);
        ends.pop_back();
        for (const auto& [vertex, name] : ways_in) {
            on_right_paths_.insert(name);
            ends.push_back(vertex);
        }
    }
}

std::optional<Witness> WitnessSearch::shortest_path(const std::function<bool(std::uint32_t)>& is_wanted) const {
    // Each vertex is visited twice: before and after an edge that lies on no right path.
    struct Visit {
        std::uint32_t vertex;
        bool is_certain;
        std::size_t previous;
        FlowEdge::Kind kind;
    };
    std::vector<Visit> visits{{0, !has_right_path_, 0, {}}};
    std::vector<bool> is_seen(2 * vertices_.size());
    std::size_t index = 0;
    for (; index < visits.size(); ++index) {
        const Visit visit = visits[index];
        if (visit.is_certain && is_broken_[visit.vertex] && is_wanted(visit.vertex)) {
            break;
        }
        for (const FlowEdge& edge : vertices_[visit.vertex].edges) {
            const EdgeName name = name_of(visit.vertex, edge);
            const bool is_certain = visit.is_certain || !on_right_paths_.contains(name);
            const std::size_t key = std::size_t{edge.node} * 2 + (is_certain ? 1 : 0);
            if (!edge.is_guess && !doubted_calls_.contains(name) && !is_seen[key]) {
                is_seen[key] = true;
                visits.push_back({edge.node, is_certain, index, edge.kind});
            }
        }
    }
    if (index == visits.size()) {
        return std::nullopt;
    }
    Witness witness;
    for (; index != 0; index = visits[index].previous) {
        const Visit& visit = visits[index];
        witness.vertices.push_back(visit.vertex);
        witness.turns.push_back({node_of(visits[visit.previous].vertex).last, visit.kind, node_of(visit.vertex).start});
    }
    witness.vertices.push_back(0);
    std::ranges::reverse(witness.vertices);
    std::ranges::reverse(witness.turns);
    return witness;
}

bool WitnessSearch::is_reached_without(EdgeName avoided) const {
    std::vector<bool> is_seen(vertices_.size());
    for (std::vector<std::uint32_t> pending{0}; !pending.empty();) {
        const std::uint32_t vertex = pending.back();
        pending.pop_back();
        if (node_of(vertex).start == avoided.second) {
            return true;
        }
        for (const FlowEdge& edge : vertices_[vertex].edges) {
            if (!is_seen[edge.node] && name_of(vertex, edge) != avoided) {
                is_seen[edge.node] = true;
                pending.push_back(edge.node);
            }
        }
    }
    return false;
}

/// Code that several routines share can have an edge that only the others take.
bool WitnessSearch::contradicts_itself(const Witness& witness) const {
    std::map<std::uint32_t, std::vector<BranchTest>> tests;
    std::set<Address> passed;
    for (std::size_t index = 0; index < witness.turns.size(); ++index) {
        const Turn& turn = witness.turns[index];
        const FlowNode& node = node_of(witness.vertices[index]);
        if (!passed.insert(turn.instruction).second) {
            tests.clear(); // In the next round of a loop, the same names stand for other values.
        }
        if (turn.kind == FlowEdge::Kind::taken || turn.kind == FlowEdge::Kind::not_taken) {
            const FrameState state = graph_->replay(node, [](Address, const Instruction&, const FrameState&) {});
            const Instruction& branch = node.instructions.back();
            const Comparison comparison =
                branch.condition ? state.comparison : Comparison{.identity = identity_of(state[branch.n])};
            if (comparison.identity != 0) {
                tests[comparison.identity].push_back({branch, comparison, turn.kind == FlowEdge::Kind::taken});
                if (!can_pass_all(tests[comparison.identity])) {
                    return true;
                }
            }
        }
    }
    return false;
}

std::optional<Witness> WitnessSearch::find(const std::function<bool(std::uint32_t)>& is_wanted) {
    constexpr int most_attempts = 16;
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
        std::optional<Witness> witness = shortest_path(is_wanted);
        if (!witness) {
            break;
        }
        const auto doubted = std::ranges::find_if(witness->turns, [&](const Turn& turn) {
            return turn.kind == FlowEdge::Kind::after_call && is_reached_without({turn.instruction, turn.target});
        });
        if (doubted == witness->turns.end()) {
            return contradicts_itself(*witness) ? std::nullopt : witness;
        }
        doubted_calls_.emplace(doubted->instruction, doubted->target);
    }
    return std::nullopt;
}

} // namespace abide
