#pragma once

#include "abi_checks/convention.hpp"
#include "emulator/a64/dependencies/transfer.hpp"

#include <unordered_map>

namespace abide {

/// An instruction that is checked each time that it runs.
struct Step {
    // The flags are in these sets too: see `set_member`.
    RegisterSet reads;
    RegisterSet writes;
    RegisterSet passes_pointer; ///< Its result points where one of these does.
    bool steps_pointer = false; ///< It adds a constant to a register, which points where it did.
    bool only_moves = false;
    bool is_interpreted = false;    ///< It has no `transfer`: see values/interpreted.cpp.
    bool is_always_checked = false; ///< There may be something to say of it even if all its operands are defined.

    Instruction instruction;
    Transfer transfer;
    std::vector<ByteMove> moves;
};

Step make_step(const Instruction& instruction);

/// Keeps each step once. Hand-written code is unrolled by macros and its blocks overlap, so most words come many times.
class StepTable {
public:
    /// `instruction` is the word at `pc`, as it decodes with the present size of a vector.
    const Step& step_for(std::uint32_t word, Address pc, const Instruction& instruction, bool is_always_checked);

private:
    std::unordered_map<std::uint64_t, Step> steps_;
};

inline bool moves_sp_by_constant(const Instruction& instruction) {
    const auto& sum = instruction.sum;
    return sum && sum->source == Register::sp && sum->result == Register::sp;
}

} // namespace abide
