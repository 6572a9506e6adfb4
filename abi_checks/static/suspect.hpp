// `abide check` judges a routine in three steps.
//
//  1. It builds the routine's flow graph, and looks for suspects: places where the merged state does not show a rule to
//     hold. With none, the routine is proved.
//  2. Otherwise it builds a finer graph, in which the paths that differ in the suspected registers stay apart.
//  3. For each suspect that remains it looks for a path that can happen: see witness.hpp. With one, the routine is
//     broken, and the path is gone over once more to find the instruction to blame. With none, the verdict is unknown.
#pragma once

#include "abi_checks/analysis/flow_graph.hpp"
#include "abi_checks/finding_log.hpp"
#include "abi_checks/stories/namer.hpp"

namespace abide {

struct Suspect {
    Rule rule{};
    Register reg = Register::none;
    std::uint32_t node = 0;
    Address instruction;
    bool is_sure = true;     ///< That the rule is broken if the node is reached in this state.
    std::int64_t amount = 0; ///< A distance in bytes, for the rules that have one.
    Address other;           ///< A callee's store, or a jump's target.
    UnwindMismatch::Kind mismatch{};
};

/// A branch that a path takes, a helper that it enters, or an exception that it catches.
struct Turn {
    Address instruction;
    FlowEdge::Kind kind{};
    Address target;
};

/// A break that is certain. Debug information is for one thread at a time, so the wording waits until all are known.
struct Break {
    /// Its routine is null if that is the one which was checked.
    using Telling = std::function<std::pair<Violation, Story>(const Namer&)>;

    Rule rule{};
    Address instruction; ///< Where it shows.
    std::vector<Turn> path;
    Telling tell;
    bool is_warning = false;
    bool has_path = true; ///< False for a break that lies in what a routine is, and not in what it does.
};

/// Why a routine is neither proved nor broken.
struct Doubt {
    std::string reason; ///< With {} for the place.
    Address place;
};

} // namespace abide
