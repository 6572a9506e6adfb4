// On a guarded page an indirect branch has to arrive at a landing pad (BTI). Linux guards the code of the image that it
// starts, which is a static program or the dynamic linker, if that image is marked. The dynamic linker guards the other
// marked images itself, with PROT_BTI. Nothing is guarded on a CPU without BTI.
#pragma once

#include "emulator/memory/address_space.hpp"

namespace abide {

/// The answer changes only with the page's permissions, so a translation of the page may rely on it.
inline bool is_guarded(const AddressSpace& memory, Address address) {
    const Mapping* mapping = memory.find(address);
    return mapping != nullptr && mapping->permissions.guarded;
}

} // namespace abide
