#pragma once

// Runs the same code from the same state on both engines, and compares all that comes of it.

#include "helpers/workspace.hpp"

#include "emulator/a64/disassembler.hpp"
#include "emulator/a64/table/encoding.hpp"
#include "emulator/machine.hpp"
#include "emulator/memory/code.hpp"
#include "support/random.hpp"

#include <algorithm>

namespace abide::test::twins {

constexpr Address code_start{0x1000'0000};
constexpr Address data_start{0x2000'0000};
constexpr std::uint64_t data_bytes = 2 * page_size;
constexpr std::uint32_t system_call = 0xd400'0001;

/// ABIDE_TEST_ROUNDS multiplies the work, and ABIDE_TEST_SEED chooses other cases: see scripts/differences.
inline std::uint64_t setting(const char* name) {
    const char* value = std::getenv(name); // NOLINT(concurrency-mt-unsafe)
    return value != nullptr ? std::stoull(value) : 1;
}

/// A number of that many bits which is likely to be at some edge, as an integer or in floating point.
inline std::uint64_t edge_value(Random& random, unsigned size) {
    const std::uint64_t all = ~std::uint64_t{0} >> (64 - size);
    const unsigned fraction = std::array{3U, 10U, 23U, 52U}.at(static_cast<std::size_t>(std::countr_zero(size / 8)));
    const std::uint64_t bias = all >> (fraction + 2);
    const std::uint64_t sign = random.below(2) << (size - 1);
    const std::uint64_t digits = random.next() & ((std::uint64_t{1} << fraction) - 1);
    const std::uint64_t few_digits = digits >> (fraction - 3) << (fraction - 3);
    const std::uint64_t near = random.below(3) - 1;
    const std::array<std::uint64_t, 14> choices{
        random.next(),
        random.next() >> random.below(64),
        random.below(140) - 70,
        (std::uint64_t{1} << random.below(size)) + near,
        sign + near,
        sign,
        sign | ((bias + random.below(8) - 3) << fraction) | few_digits,
        sign | ((bias + random.below(8) - 3) << fraction) | digits,
        sign | ((bias + random.below(70)) << fraction) | digits,
        sign | (((bias + 30 + random.below(2) * 32 + random.below(3)) << fraction) + near),
        sign | ((bias << fraction) + near),
        sign | ((random.below(3) << fraction) + (random.below(2) == 0 ? near : digits)),
        sign | ((2 * bias + 1) << fraction) | (random.below(2) * digits),
        sign | ((random.below(2 * bias + 1)) << fraction) | digits,
    };
    return choices.at(random.below(choices.size())) & all;
}

inline CpuState random_state(Random& random, unsigned lane_size) {
    CpuState state;
    for (std::uint64_t& value : state.general) {
        value = random.below(3) == 0 ? random.next() << 32 | edge_value(random, 32) : edge_value(random, 64);
    }
    // One unusual lane sends the whole instruction to Unicorn, so in some states all the lanes are alike.
    const bool is_uniform = random.below(2) == 0;
    for (VectorValue& vector : state.vectors) {
        const std::uint64_t shared = edge_value(random, lane_size);
        for (unsigned start = 0; start < 128; start += lane_size) {
            vector.at(start / 64) |= (is_uniform ? shared ^ random.below(2) : edge_value(random, lane_size))
                                     << (start % 64);
        }
    }
    state[Register::nzcv] = random.below(16) << 28;
    state[Register::tpidr] = random.next();
    state[Register::pc] = code_start.value;
    return state;
}

class Twins {
public:
    explicit Twins(Random& random, std::size_t code_capacity = 128 * mebibyte) : data_(data_bytes, '\0') {
        random.fill(std::as_writable_bytes(std::span(data_)));
        machines_[1].cpu.allow_translator(code_capacity);
        for (Machine& machine : machines_) {
            machine.memory.map(pages_of(code_start, page_size), {.read = true, .write = true, .execute = true});
            machine.memory.map(pages_of(data_start, data_bytes), read_write);
        }
    }

    /// A system call is put after the words.
    void load(std::vector<std::uint32_t> words) {
        words_ = words;
        words.push_back(system_call);
        for (Machine& machine : machines_) {
            machine.memory.write_bytes(code_start, std::as_bytes(std::span(words)));
        }
    }

    /// Returns whether the run reached the system call. A difference fails the test.
    bool run(const CpuState& start, std::optional<std::uint64_t> budget = {}) {
        const Stop stop = run_on(machines_[0], start, budget);
        const std::string expected = describe(stop, machines_[0].cpu);
        std::string differences = describe(run_on(machines_[1], start, budget), machines_[1].cpu);
        differences = differences == expected ? "" : text("{}, and not {}\n", differences, expected);
        const bool has_finished = std::holds_alternative<SupervisorCall>(stop);
        // Unicorn may have filled some vectors by the time that a load faults.
        const Instruction last = decode_at(machines_[0].memory, machines_[0].cpu.state().pc());
        const RegisterSet half_loaded = std::holds_alternative<Fault>(stop)
                                            ? last.writes - RegisterSet::span(Register::x0, Register::sp)
                                            : RegisterSet{};
        for (unsigned number = 0; number < index_of(Register::none); ++number) {
            const auto reg = static_cast<Register>(number);
            const VectorValue right = machines_[0].cpu.read_whole(reg);
            const VectorValue found = machines_[1].cpu.read_whole(reg);
            // Flags that the code has no more use for are not kept up.
            if (found != right && !half_loaded.contains(reg) &&
                (reg != Register::nzcv || has_finished || words_.size() == 1)) {
                differences += text("{} is {:016x}{:016x}, and not {:016x}{:016x}\n", name_of(reg), found[1], found[0],
                                    right[1], right[0]);
            }
        }
        // An access that faults part of the way may have stored any of its bytes.
        if (!std::holds_alternative<Fault>(stop) &&
            !std::ranges::equal(machines_[0].memory.bytes(data_start, data_bytes),
                                machines_[1].memory.bytes(data_start, data_bytes))) {
            differences += "memory differs\n";
        }
        if (!differences.empty()) {
            FAIL_CHECK(listing(start), differences);
            ++failures;
        }
        return has_finished;
    }

    [[nodiscard]] EngineStatistics statistics() const { return machines_[1].cpu.statistics(); }

    int failures = 0;

private:
    Stop run_on(Machine& machine, const CpuState& start, std::optional<std::uint64_t> budget) const {
        machine.memory.write_bytes(data_start, std::as_bytes(std::span(data_)));
        machine.cpu.restore(start);
        if (budget) {
            machine.cpu.set_budget(*budget);
        }
        return machine.cpu.run();
    }

    static std::string describe(const Stop& stop, const Cpu& cpu) {
        const Fault fault = std::holds_alternative<Fault>(stop) ? std::get<Fault>(stop) : Fault{};
        return text("stop {} (fault {} at {}, page {}, access {}) with a budget of {}", stop.index(),
                    static_cast<int>(fault.kind), fault.pc, fault.page, static_cast<int>(fault.access), cpu.budget());
    }

    [[nodiscard]] std::string listing(const CpuState& start) const {
        std::string lines = text("FPCR {:x}, NZCV {:x}\n", start.read(Register::fpcr), start.read(Register::nzcv));
        RegisterSet sources;
        for (std::size_t index = 0; index < words_.size(); ++index) {
            lines +=
                text("{:08x} {}\n", words_[index], disassemble(words_[index], code_start + index * instruction_size));
            sources |= decode(words_[index], code_start).reads;
        }
        for (const Register reg : sources) {
            lines += text("{} was {:016x}{:016x}\n", name_of(reg), start.read_whole(reg)[1], start.read(reg));
        }
        return lines;
    }

    std::array<Machine, 2> machines_; ///< Unicorn's, and the translator's.
    std::string data_;
    std::vector<std::uint32_t> words_;
};

} // namespace abide::test::twins
