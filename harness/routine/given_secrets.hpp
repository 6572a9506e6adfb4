#pragma once

#include "harness/routine/placed_input.hpp"

namespace abide {

/// The bytes and the bits of registers that hold the input's secrets, now that it has been placed.
std::vector<GivenSecret> given_secrets(const Signature& signature, const Input& input, const PlacedInput& placed);

} // namespace abide
