// Asks the compiler how it passes each structure and union of some prototypes.
//
// Debug information gives the members, but neither that a record is packed nor a bit-field that has no name. Both can
// change the record's alignment, and the second can keep a record of floats out of the vector registers. So for each
// record two small functions are compiled that return the argument after it. Where they find that argument tells
// what room the record took.
#pragma once

#include "loader/types.hpp"

#include <functional>

namespace abide {

/// `compile` gets the probes' source, which needs the prototypes' own declarations before it. It returns the
/// assembly, or nothing if the compiler refuses.
void probe_records(std::vector<Prototype>& prototypes, const std::function<std::string(const std::string&)>& compile);

} // namespace abide
