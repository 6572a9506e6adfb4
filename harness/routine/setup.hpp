// A setup function is C that prepares or filters each input, for what no notation covers.
//
// It has the routine's parameters in order, and may leave out the last ones. It may write to any buffer. It takes a
// number or a structure either as the routine does, or by a pointer through which it may change it. If it returns
// zero, the input is dropped.
#pragma once

#include "harness/routine/domain.hpp"
#include "harness/routine/session.hpp"

namespace abide {

/// Throws an Error that names `source`.
void require_fitting_setup(const Prototype& routine, const Prototype& setup, const std::string& source);

/// Returns false if the input is to be dropped. Throws an Error if the function does not return.
bool run_setup(Session& session, const Signature& setup, const Prototype& routine, const Domain& domain, Input& input);

} // namespace abide
