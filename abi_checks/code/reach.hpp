#pragma once

#include "emulator/location.hpp"

#include <set>

namespace abide {

/// The instructions that the branches of a routine can lead to, with those of its local helpers.
std::set<Address> instructions_of(const Machine& machine, const Locator& locator, Address entry);

} // namespace abide
