// variant-pcs-saved.
#pragma once

#include "abi_checks/rules/scene.hpp"

namespace abide {

/// A call of a routine that has a variant convention, with what that has to preserve.
struct VariantCall {
    /// The top frame has just been entered.
    VariantCall(const Scene& scene, const Convention& of_callee);

    const Convention* convention;
    Address entry;
    Address return_address;
    Address sp; ///< Tells the threads apart.
    std::vector<std::pair<Register, ScalableVector>> vectors;
    std::vector<std::pair<Register, Predicate>> predicates;
};

/// The call has just returned.
void check_variant_return(const Scene& scene, const VariantCall& call);

} // namespace abide
