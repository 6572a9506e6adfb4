// How a routine under test is given a pointer to a function.
//
// A compiled callback changes few registers, so a routine that keeps a value in x9 across the call would get away with
// it. The routine therefore gets the address of a shim in the driver. The shim calls the user's function, and then
// loads junk into every register, and every bit of the result's registers, that the convention lets a callee change.
#pragma once

#include "abi_checks/placement/signatures.hpp"
#include "emulator/memory/address_space.hpp"
#include "harness/routine/junk.hpp"

namespace abide {

constexpr std::size_t callback_shims = 12;

std::string callback_shim_symbol(std::size_t shim);
constexpr const char* callback_records_symbol = "abide_callback_records";

/// The assembly of the shims and of their records.
std::string callback_shims_source(Target target);

/// Makes a shim call `function`. `records` is the address of that symbol. Throws an Error if no shim can pass such a
/// call on.
void aim_callback_shim(AddressSpace& memory, Address records, std::size_t shim, Address function,
                       const Signature& signature, Junk& junk);

} // namespace abide
