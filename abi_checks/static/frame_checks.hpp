// The rules about the frame, applied to every node of a flow graph.
#pragma once

#include "abi_checks/placement/signatures.hpp"
#include "abi_checks/static/suspect.hpp"

namespace abide {

/// What a routine's code refers to.
struct References {
    std::vector<Address> callees;    ///< In the view, by a call or a jump.
    std::vector<Address> pointed_to; ///< Code outside the routine whose address it works out.
    Address first_call;              ///< That comes back, and is not to a helper.
    bool has_exit = false;
    std::map<Extension, Address> extensions; ///< Each with an instruction of it.
};

struct FrameEvidence {
    std::vector<Suspect> suspects;
    std::optional<Doubt> doubt; ///< If the graph is not complete.
    Summary summary;            ///< Without its conduct.
    References references;
};

/// `signature` is the routine's own, or null. Throws an Error if an unwind table is damaged.
FrameEvidence check_frame(FlowGraph& graph, const Signature* signature);

bool accepts_call(const Instruction& instruction);

} // namespace abide
