// property-note. A linker gives a library a property only if every one of its objects has it.
#pragma once

#include "abi_checks/stories/namer.hpp"
#include "loader/view/code_view.hpp"

namespace abide {

/// A warning for each ELF object that lacks what half of the objects or more have.
std::vector<Finding> check_property_notes(const CodeView& view, const Namer& namer);

} // namespace abide
