// What a call needs of SVE's registers: junk in them, and the arguments and the result that lie there.
#pragma once

#include "abi_checks/placement/placement.hpp"
#include "emulator/location.hpp"

namespace abide {

/// Whether the routine, or a local helper of it, has an instruction of SVE.
bool has_sve_instruction(const Machine& machine, const Locator& locator, Address entry);

/// Fills the predicates, and the vectors above their low 128 bits.
void fill_sve_registers(CpuState& registers, std::uint64_t seed);

// For a place that `is_scalable`.
void write_scalable_value(CpuState& registers, const Place& place, std::span<const std::byte> value);
void read_scalable_value(const CpuState& registers, const Place& place, std::span<std::byte> value);

} // namespace abide
