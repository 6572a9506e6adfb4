#pragma once

#include "abi_checks/code/block.hpp"
#include "emulator/address_space.hpp"

namespace abide {

/// Whether the code alone shows that the routine and all that it calls keep the convention, on every path.
///
/// It does if all branches are direct, each register that is written is restored from where it was saved, and nothing
/// can overwrite such a slot: a routine that saves anything may store only at fixed places in its own frame, and so may
/// its callees.
Proof prove_right(Address entry, const AddressSpace& memory, const Policy& policy, const Provenance& provenance);

} // namespace abide
