// An error needs a path that can happen, and a flow graph has many that cannot:
//
//     cmp w0, #8
//     b.lt 1f
//     stp d8, d9, [sp, #-16]!      // Saves only if w0 >= 8,
//  1: cmp w0, #8
//     b.lt 2f
//     ldp d8, d9, [sp], #16        // and restores only then.
//  2: ret
//
// The path that saves and does not restore breaks a rule, and no run takes it. abide solves no conditions. It relies on
// one thing instead: each way out of a branch is taken by some run, or nobody would have written it. So a break is
// certain if there is an edge from which every path is broken, whatever came before or comes after. Above there is no
// such edge, since each lies on a right path too.
#pragma once

#include "abi_checks/static/suspect.hpp"

namespace abide {

/// A node of the flow graph, or one of several copies of it. The edges lead to vertices.
struct Vertex {
    std::uint32_t node = 0;
    std::vector<FlowEdge> edges;
};

struct Witness {
    std::vector<std::uint32_t> vertices; ///< From the entry to the break.
    std::vector<Turn> turns;
};

class WitnessSearch {
public:
    /// `is_broken` marks the vertices that have one and the same kind of break. The first vertex is the entry.
    WitnessSearch(FlowGraph& graph, std::span<const Vertex> vertices, std::vector<bool> is_broken);

    /// A shortest path to a broken vertex of which `is_wanted` holds, if one is certain to happen.
    std::optional<Witness> find(const std::function<bool(std::uint32_t)>& is_wanted);

private:
    using EdgeName = std::pair<Address, Address>;

    [[nodiscard]] const FlowNode& node_of(std::uint32_t vertex) const {
        return graph_->nodes()[vertices_[vertex].node];
    }
    [[nodiscard]] EdgeName name_of(std::uint32_t from, const FlowEdge& edge) const {
        return {node_of(from).last, node_of(edge.node).start};
    }
    void find_right_paths();
    [[nodiscard]] std::optional<Witness> shortest_path(const std::function<bool(std::uint32_t)>& is_wanted) const;
    [[nodiscard]] bool is_reached_without(EdgeName avoided) const;
    [[nodiscard]] bool contradicts_itself(const Witness& witness) const;

    FlowGraph* graph_;
    std::span<const Vertex> vertices_;
    std::vector<bool> is_broken_;
    bool has_right_path_ = false;
    std::set<EdgeName> on_right_paths_;
    std::set<EdgeName> doubted_calls_; ///< Their callees may never return, since other paths lead past them too.
};

/// One vertex for each node.
std::vector<Vertex> vertices_of(const FlowGraph& graph);

} // namespace abide
