// Finds which bits of an interpreted instruction's result depend on some bits of its sources, by running it several
// times with other values in those bits. So SVE needs no second description, as dependencies/ has for the rest.
//
// A bit that differs between two runs does depend on them. A dependence that no run shows is missed.
#pragma once

#include "emulator/engine/cpu.hpp"
#include "emulator/engine/interpreter/interpreter.hpp"

#include <span>

namespace abide::interpreter {

/// Some bits of a register of any kind. Those of a predicate, or of a smaller register, come first.
struct RegisterBits {
    Register reg = Register::none;
    ScalableVector bits{};
};

/// Of an interpreted instruction.
inline bool writes_flags(const Instruction& instruction) {
    return instruction.sets_all_flags() || instruction.opcode == Opcode::compare_to_terminate;
}

class Trials {
public:
    Trials(const Cpu& cpu, AddressSpace& memory) : cpu_(&cpu), interpreter_(state_, memory, cpu.model()) {}

    /// For an instruction that accesses no memory, and is about to run. Has only the results with such bits.
    std::vector<RegisterBits> dependent_bits(std::uint32_t word, std::span<const RegisterBits> varied);

private:
    void copy_sources(const Instruction& instruction);

    const Cpu* cpu_;
    CpuState state_;
    Interpreter interpreter_;
};

} // namespace abide::interpreter
