#include "emulator/engine/interpreter/trials.hpp"

#include "emulator/engine/interpreter/lanes.hpp"

#include <algorithm>
#include <random>

namespace abide::interpreter {
namespace {

/// What the varied bits hold in a run. With the other operand's bits, a comparison finds the two equal.
enum class Filling : std::uint8_t { as_they_are, zeros, ones, inverted, other_operand, random };

constexpr std::array other_fillings{Filling::zeros,  Filling::ones,   Filling::inverted, Filling::other_operand,
                                    Filling::random, Filling::random, Filling::random};

template <typename Registers>
ScalableVector all_bits_of(const Registers& registers, Register reg) {
    if (is_predicate(reg)) {
        const Predicate& bits = registers.predicate(reg);
        return {{{bits[0], bits[1]}, {bits[2], bits[3]}}};
    }
    return is_vector(reg) ? registers.read_scalable(reg) : ScalableVector{{{registers.read(reg)}}};
}

void set_all_bits(CpuState& state, Register reg, const ScalableVector& bits) {
    if (is_predicate(reg)) {
        state.predicate(reg) = both({bits[0][0], bits[0][1], bits[1][0], bits[1][1]}, first_lanes(state.vector_size));
    } else if (is_vector(reg)) {
        state.write_scalable(reg, bits);
    } else {
        state[reg] = bits[0][0];
    }
}

std::vector<Register> with_predicates(RegisterSet registers, std::uint32_t predicates) {
    std::vector<Register> all{Register::nzcv};
    for (const Register reg : registers) {
        all.push_back(reg);
    }
    for (; predicates != 0; predicates &= predicates - 1) {
        all.push_back(p_register(static_cast<unsigned>(std::countr_zero(predicates))));
    }
    return all;
}

ScalableVector other_operand(const Cpu& cpu, const Instruction& instruction, Register reg) {
    const Register other = reg == instruction.n ? instruction.m : instruction.n;
    ScalableVector repeated;
    repeated.fill({instruction.immediate.value_or(0), instruction.immediate.value_or(0)});
    return other != Register::none ? all_bits_of(cpu, other) : repeated;
}

} // namespace

void Trials::copy_sources(const Instruction& instruction) {
    for (const Register reg : with_predicates(instruction.reads, instruction.reads_predicates)) {
        set_all_bits(state_, reg, all_bits_of(*cpu_, reg));
    }
    state_[Register::fpcr] = cpu_->read(Register::fpcr);
}

std::vector<RegisterBits> Trials::dependent_bits(std::uint32_t word, std::span<const RegisterBits> varied) {
    if (state_.vector_size != cpu_->vector_size()) {
        state_.set_vector_size(cpu_->vector_size());
    }
    const Operation& operation = interpreter_.prepared(word);
    const Instruction& in = operation.in;
    const std::size_t segments = std::max(state_.vector_size / segment_size, 1U);
    std::minstd_rand random(word); // Only its low 31 bits vary.
    const auto run = [&](Filling filling) {
        copy_sources(in);
        for (const auto& [reg, mask] : varied) {
            ScalableVector bits = all_bits_of(state_, reg);
            const ScalableVector other = filling == Filling::other_operand ? other_operand(*cpu_, in, reg) : bits;
            for (std::size_t index = 0; index < 2 * segments; ++index) {
                std::uint64_t& half = bits[index / 2][index % 2];
                const std::uint64_t junk = random() << 44 ^ random() << 22 ^ random();
                const std::array<std::uint64_t, 6> by_filling{
                    half, 0, ~std::uint64_t{0}, ~half, other[index / 2][index % 2], junk};
                half ^= (half ^ by_filling.at(static_cast<std::size_t>(filling))) & mask[index / 2][index % 2];
            }
            set_all_bits(state_, reg, bits);
        }
        static_cast<void>(interpreter_.execute(operation));
    };

    run(Filling::as_they_are);
    std::vector<RegisterBits> results;
    std::vector<ScalableVector> actual;
    for (const Register reg : with_predicates(in.writes, in.writes_predicates)) {
        if (reg != Register::nzcv || writes_flags(in)) {
            results.push_back({reg});
            actual.push_back(all_bits_of(state_, reg));
        }
    }
    for (const Filling filling : other_fillings) {
        run(filling);
        for (std::size_t result = 0; result < results.size(); ++result) {
            const ScalableVector now = all_bits_of(state_, results[result].reg);
            for (std::size_t index = 0; index < 2 * segments; ++index) {
                results[result].bits[index / 2][index % 2] |=
                    now[index / 2][index % 2] ^ actual[result][index / 2][index % 2];
            }
        }
    }
    std::erase_if(results, [](const RegisterBits& result) { return result.bits == ScalableVector{}; });
    return results;
}

} // namespace abide::interpreter
