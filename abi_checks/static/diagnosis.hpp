// Turns the suspects of the frame's rules into breaks, one for each cause.
#pragma once

#include "abi_checks/static/witness.hpp"

namespace abide {

struct Diagnoses {
    std::vector<Break> breaks;
    std::optional<Doubt> doubt; ///< About a suspect that is not certain.
};

Diagnoses diagnose_frame(FlowGraph& graph, std::span<const Suspect> suspects);

} // namespace abide
