// Instructions as they lie in the guest's memory.
#pragma once

#include "emulator/a64/instruction.hpp"
#include "emulator/memory/address_space.hpp"

namespace abide {

/// 0, which is no instruction, if nothing is mapped there.
inline std::uint32_t word_at(const AddressSpace& memory, Address pc) {
    return memory.try_read<std::uint32_t>(pc).value_or(0);
}

inline Instruction decode_at(const AddressSpace& memory, Address pc) {
    return decode(word_at(memory, pc), pc, memory.vector_size);
}

/// A block is a run of instructions that ends with the first that branches or traps, or with its page.
/// Every engine reports the same blocks.
inline bool is_last_of_block(const Instruction& instruction, Address pc) {
    return instruction.ends_block() || (pc + instruction_size).aligned_to(page_size);
}

} // namespace abide
