#pragma once

// Runs single instructions on the engine.

#include "helpers/workspace.hpp"

#include "emulator/a64/disassembler.hpp"
#include "emulator/a64/table/encoding.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory/code.hpp"
#include "support/random.hpp"
#include <algorithm>

namespace abide::test::single {

constexpr Address code{0x1000'0000};
constexpr Address data{0x2000'0000};
constexpr std::uint64_t data_size = 2 * page_size;
constexpr RegisterSet every_register = RegisterSet::span(Register::x0, v_register(31));

struct State {
    std::array<VectorValue, 64> registers{};
    std::uint64_t nzcv = 0;
    std::uint64_t fpcr = 0;
    std::string memory;

    VectorValue& operator[](Register reg) { return registers.at(index_of(reg)); }
};

class Bench {
public:
    explicit Bench(Random& random) : random_(&random), pattern_(data_size, '\0') {
        random.fill(std::as_writable_bytes(std::span(pattern_)));
        reset();
    }

    /// Random, except that the instruction's access falls in the middle of the data.
    State state_for(const Instruction& instruction) {
        State state{.nzcv = random_->below(16) << 28, .memory = pattern_};
        for (const Register reg : every_register) {
            state[reg] = {random_->next(), is_vector(reg) ? random_->next() : 0};
        }
        if (const auto& access = instruction.memory; access && access->base <= Register::sp) {
            load(state);
            const Address start = access->range(machine_->cpu, code).start;
            state[access->base][0] = untagged({state[access->base][0] + (data + page_size - start)}).value;
        }
        return state;
    }

    AddressRange range_of(const MemoryAccess& access, State& state) {
        load(state);
        return access.range(machine_->cpu, code);
    }

    /// Nothing if the word is not a valid instruction, or faults.
    std::optional<State> run(std::uint32_t word, State state) {
        constexpr std::uint32_t breakpoint = 0xd420'0000;
        if (machine_->memory.read<std::uint64_t>(code) != (std::uint64_t{breakpoint} << 32 | word)) {
            machine_->memory.write(code, std::array{word, breakpoint});
        }
        load(state);
        machine_->cpu.write(Register::pc, code.value);
        machine_->cpu.set_budget(0);
        const Stop stop = machine_->cpu.run();
        if (machine_->cpu.is_halted()) {
            reset();
        }
        const auto* fault = std::get_if<Fault>(&stop);
        const bool jumped = fault != nullptr && fault->pc != code;
        if (fault != nullptr && !jumped) {
            return std::nullopt;
        }
        landed_at = machine_->cpu.read_address(Register::pc);
        for (const Register reg : every_register) {
            state[reg] = is_vector(reg) ? machine_->cpu.read_whole(reg) : VectorValue{machine_->cpu.read(reg), 0};
        }
        state.nzcv = machine_->cpu.read(Register::nzcv);
        state.fpcr = machine_->cpu.read(Register::fpcr);
        state.memory = as_characters(machine_->memory.bytes(data, data_size));
        return state;
    }

    Address landed_at;

private:
    void reset() {
        machine_ = std::make_unique<Machine>();
        machine_->memory.map(pages_of(code, page_size), {.read = true, .write = true, .execute = true});
        machine_->memory.map(pages_of(data, data_size), read_write);
    }

    void load(State& state) {
        for (const Register reg : every_register) {
            is_vector(reg) ? machine_->cpu.write_whole(reg, state[reg]) : machine_->cpu.write(reg, state[reg][0]);
        }
        machine_->cpu.write(Register::nzcv, state.nzcv);
        machine_->cpu.write(Register::fpcr, state.fpcr);
        machine_->memory.write_bytes(data, std::as_bytes(std::span(state.memory)));
    }

    Random* random_;
    std::string pattern_;
    std::unique_ptr<Machine> machine_;
};

/// Where the architecture leaves the result open, or it depends on the time or on chance.
inline bool is_unpredictable(std::uint32_t word, const Instruction& instruction) {
    const std::string name = disassemble(word, code);
    if (const auto& access = instruction.memory) {
        const bool writes_back = instruction.sum.has_value();
        const bool base_is_data = std::ranges::find(access->data, access->base) != access->data.end();
        return (writes_back && base_is_data) || access->base == access->index || access->base == Register::none ||
               (access->reads && access->data[0] == access->data[1] && access->data[0] != Register::none);
    }
    return name.starts_with("mrs") && (name.find("cnt") != std::string::npos || name.find("rndr") != std::string::npos);
}

} // namespace abide::test::single
