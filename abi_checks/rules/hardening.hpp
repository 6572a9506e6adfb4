// pac-balanced and bti-landing-pad in a run. The core itself faults on both, so these only explain its fault.
#pragma once

#include "abi_checks/rules/scene.hpp"

namespace abide {

/// Whether the fault is the failed authentication of x30, or a return to an address that has a signature.
bool is_about_signed_link(const Scene& scene, const Fault& fault);
/// For such a fault, where x30 is otherwise right. Returns false if the break is allowed.
bool report_unbalanced_signing(const Scene& scene, const Fault& fault);

/// Returns false if that is allowed.
bool report_missing_pad(const Scene& scene, const Fault& fault);

} // namespace abide
