// Breaks of the rules about sp and the stack.
#pragma once

#include "abi_checks/stories/namer.hpp"
#include "emulator/a64/instruction.hpp"

namespace abide {

/// "32 bytes lower", "16 bytes higher".
std::string describe_distance(Address address, Address reference);
/// "sp moves by -32 at f.s:3 and by +16 at f.s:9", for the first few of these instructions. Nothing for none.
std::string describe_sp_moves(const Namer& namer, std::span<const std::pair<Address, Instruction>> moves);

/// `distance` is that of sp from where it was at the call.
Story tell_unrestored_sp(const Namer& namer, Address routine, Address exit, std::int64_t distance);

struct MisalignedUse {
    Address use;
    std::string callee; ///< Empty for a load or a store.
    Address culprit;    ///< The instruction that misaligned sp.
    Instruction instruction;
    std::uint64_t remainder = 0;
    std::optional<Address> sp; ///< Only a run knows it.
};

Story tell_misaligned_sp(const Namer& namer, const MisalignedUse& misuse);

/// GCC's -fstack-check touches the pages that a frame will need, by storing zero through a scratch register.
bool is_stack_probe(const MemoryAccess& access);
/// String routines read whole aligned blocks of up to this size, which may begin just below a buffer at sp.
constexpr std::uint64_t widest_block_read = 64;
Story tell_below_sp(const Namer& namer, Address instruction, const MemoryAccess& access, std::uint64_t distance);
Story tell_red_zone_across_call(const Namer& namer, Address store, Address call, Address load);
Story tell_bad_frame_record(const Namer& namer, Address routine, Address call, std::string label);

} // namespace abide
