#pragma once

#include "abi_checks/code/block.hpp"

namespace abide {

enum class Reached : std::uint8_t { directly, through_pointer };

/// The convention binds only public interfaces, and no binary records which those are. This is the policy.
CallClass classify_call(const Origin& caller, const Origin& callee, Reached reached);

} // namespace abide
