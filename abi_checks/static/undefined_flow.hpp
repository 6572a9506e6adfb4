// The rules about undefined values, on every path of a hand-written routine: scratch registers and the flags after a
// call, and with a prototype the arguments that are narrow or not passed, and the result.
#pragma once

#include "abi_checks/placement/signatures.hpp"
#include "abi_checks/static/diagnosis.hpp"

namespace abide {

/// Gives null if no prototype is known.
using SignatureOf = std::function<const Signature*(std::string_view name)>;

/// `signature` is the routine's own, or null. The signatures have to outlive the breaks.
Diagnoses check_undefined_values(FlowGraph& graph, const Signature* signature, const SignatureOf& signature_of);

} // namespace abide
