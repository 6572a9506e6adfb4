// Puts the values of one call into the guest: the arguments where the convention wants them, the buffers in the arena,
// and junk in all other registers and round the stack pointer. It remembers where each went, for the checker and for
// reading the outputs.
#pragma once

#include "abi_checks/placement/placement.hpp"
#include "emulator/machine.hpp"
#include "harness/routine/buffer_arena.hpp"

#include <functional>

namespace abide {

/// The stack on which routines are called. Like the arena, it lies at the same addresses in every program.
constexpr AddressRange call_stack{BufferArena::start - gibibyte - 8 * mebibyte, BufferArena::start - gibibyte};

class PlacedInput {
public:
    explicit PlacedInput(Machine& machine) : arena(machine.memory), machine_(&machine) {}

    /// Replaces the last call's values. `vector_size` is that of SVE, in bytes.
    void place(const Signature& signature, const Input& input, unsigned vector_size, bool is_routine_sve);

    std::function<Address(const SymbolPointer&, Junk&)> address_for;
    /// The user accepts that the routine trusts the upper bits of a narrow argument, so it gets them extended.
    bool trusts_narrow_arguments = false;

    BufferArena arena;
    GivenBuffers buffers;
    /// Those to buffers, and then those to symbols, each with where it is.
    std::vector<std::pair<Site, Address>> pointers;
    Address sp;
    Address result_block; ///< What x8 points to, for a result that is returned in memory.

private:
    void place_pointees(const Input& input, Junk& junk);
    void pass_argument(const Type& type, const Place& place, std::span<const std::byte> value,
                       CpuState& registers) const;

    Machine* machine_;
    Bytes argument_; ///< The one that is being passed. It is here to be allocated only once.
};

} // namespace abide
