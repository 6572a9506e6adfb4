// Proves the transfers against the engine. Each word runs twice, on states that differ only in some undefined bits.
// Nothing may differ afterwards that the table calls defined, or a fault would be missed. And what it calls undefined
// has to differ now and then, or there would be false alarms.
#include "helpers/bench.hpp"

#include "abi_checks/code/step.hpp"
#include "emulator/a64/dependencies/transfer.hpp"

#include <algorithm>
#include <set>

namespace abide::test::single {
namespace {

Bits bits_of(VectorValue value) {
    return Bits{value[1]} << 64 | value[0];
}

VectorValue value_of(Bits bits) {
    return {static_cast<std::uint64_t>(bits), static_cast<std::uint64_t>(bits >> 64)};
}

/// Lanes of one size that are small, zero or ordinary floating-point numbers, since random bits mostly saturate.
Bits telling_bits(Random& random) {
    const unsigned size = 8U << random.below(4);
    const std::uint64_t kind = random.below(5);
    const Bits one = size == 64
                         ? Bits{0x3ff} << 52
                         : (size == 32 ? 0x3f80'0000 : 0x3c00); // NOLINT(readability-avoid-nested-conditional-operator)
    Bits bits = 0;
    for (unsigned start = 0; start < 128; start += size) {
        const std::array<Bits, 5> choices{
            random.next(), random.below(4), random.next() >> random.below(64), -Bits{random.below(20)},
            one ^ (random.next() & low_bits(size - size / 8 - 2)) ^ Bits{random.below(2)} << (size - 1)};
        bits |= (choices.at(kind) & low_bits(size)) << start;
    }
    return bits;
}

Bits read(State& state, Register reg) {
    return reg == Register::nzcv ? state.nzcv : bits_of(state[reg]);
}

void write(State& state, Register reg, Bits bits) {
    if (reg == Register::nzcv) {
        state.nzcv = static_cast<std::uint64_t>(bits & all_flags);
    } else {
        state[reg] = value_of(bits & low_bits(is_vector(reg) ? 128 : 64));
    }
}

struct Hole {
    Register reg;
    Bits bits;
};

class StateWithHole final : public Operands {
public:
    StateWithHole(State& state, Hole hole) : state_(&state), hole_(hole) {}
    [[nodiscard]] Bits undefined(Register reg) const override { return reg == hole_.reg ? hole_.bits : 0; }
    [[nodiscard]] Bits value(Register reg) const override { return read(*state_, reg); }

private:
    State* state_;
    Hole hole_;
};

struct Trial {
    bool predicted = false;
    bool differed = false;
};

class Prover {
public:
    explicit Prover(std::uint64_t seed) : random_(seed, Random::Purpose::test), bench_(random_) {}

    Random& random() { return random_; }

    /// Returns whether the word ran.
    bool prove(std::uint32_t word) {
        const Instruction instruction = decode(word, code);
        const std::string name = disassemble(word, code);
        // The engine extends the sign of this result to 32 bits, and hardware does not.
        const bool is_engines_fault = name.starts_with("fcvtzs h") && name.find('#') != std::string::npos;
        const bool is_plain =
            instruction.flow == Flow::next ||
            (instruction.flow == Flow::conditional && (instruction.distance < 0 || instruction.distance > 4));
        if (!is_plain || make_step(instruction).is_interpreted || is_unpredictable(word, instruction) ||
            instruction.reads.contains(Register::sp) || instruction.writes.contains(Register::sp) ||
            name.starts_with(".inst") || is_engines_fault || !bench_.run(word, bench_.state_for(instruction))) {
            return false;
        }
        INFO(text("{:08x} {}", word, name));
        const Transfer transfer = transfer_of(instruction);
        CHECK(transfer.known);
        if (instruction.memory) {
            prove_moves(word, instruction, *instruction.memory);
            return true;
        }
        for (const Register reg : instruction.reads | instruction.writes | transfer.sources()) {
            for (const Bits half : is_vector(reg) ? std::array{low_bits(64), ~low_bits(64)}
                                                  : std::array{low_bits(32), low_bits(32) << 32}) {
                prove_part(word, instruction, transfer, {reg, half});
            }
        }
        prove_part(word, instruction, transfer, {Register::nzcv, all_flags});
        return true;
    }

private:
    void prove_part(std::uint32_t word, const Instruction& instruction, const Transfer& transfer, Hole part) {
        INFO(text("the {} half of {}", (part.bits & 1) != 0 ? "low" : "high", name_of(part.reg)));
        for (int round = 0; round < 3; ++round) {
            const auto start = static_cast<unsigned>(random_.below(128));
            attempt(word, instruction, transfer,
                    {part.reg, part.bits & low_bits(1 + static_cast<unsigned>(random_.below(24)))
                                               << (part.reg == Register::nzcv ? 28 + start % 4 : start)});
        }
        // The table need not see that a register in two roles cancels itself, that xzr makes another irrelevant, or
        // that a number is too small for half precision or is rounded to nothing.
        const std::set<std::uint32_t> fields{word % 32, (word >> 5) % 32, (word >> 10) % 32, (word >> 16) % 32};
        const std::string name = disassemble(word, code);
        const bool may_be_loose = fields.size() < 4 || name.find("zr") != std::string::npos ||
                                  name.find("cvtf h") != std::string::npos || name.starts_with("srs");
        int predictions = 0;
        for (int round = 0; round < 3000 && (round < 4 || predictions != 0); ++round) {
            const Trial trial = attempt(word, instruction, transfer, part);
            if (trial.differed || may_be_loose) {
                return;
            }
            predictions += trial.predicted ? 1 : 0;
        }
        CHECK_MESSAGE(predictions < 100, "the result is said to depend on it, and never does");
    }

    Trial attempt(std::uint32_t word, const Instruction& instruction, const Transfer& transfer, Hole hole) {
        State first{.nzcv = random_.below(16) << 28};
        const Bits shared = telling_bits(random_);
        for (const Register reg : instruction.reads | instruction.writes) {
            write(first, reg, random_.below(3) == 0 ? shared : telling_bits(random_));
        }
        State second = first;
        write(second, hole.reg, (read(first, hole.reg) & ~hole.bits) | (telling_bits(random_) & hole.bits));
        const Outcome outcome = evaluate(transfer, StateWithHole(first, hole));
        auto one = bench_.run(word, first);
        const Address landed_at = bench_.landed_at;
        auto other = bench_.run(word, second);
        if (!one || !other) {
            return {};
        }
        const bool branches = instruction.flow != Flow::next;
        const Bits result = transfer.result != Register::none || branches ? outcome.result : 0;
        Bits differences = landed_at != bench_.landed_at ? 1 : 0;
        CHECK((differences == 0 || result != 0));
        for (const Register reg : instruction.writes) {
            const Bits changed = read(*one, reg) ^ read(*other, reg);
            CHECK_MESSAGE(((changed & ~(reg == transfer.result ? result : 0)) == 0), "more bits depend on it");
            differences |= changed;
        }
        const Bits flags = one->nzcv ^ other->nzcv;
        const Bits kept_flags = hole.reg == Register::nzcv ? hole.bits : 0;
        CHECK_MESSAGE(((flags & ~(transfer.writes_flags() ? outcome.flags : kept_flags)) == 0),
                      "more flags depend on it");
        CHECK((transfer.writes_flags() || one->nzcv == first.nzcv));
        return {(result | outcome.flags) != 0, (differences | (transfer.writes_flags() ? flags : 0)) != 0};
    }

    void prove_moves(std::uint32_t word, const Instruction& instruction, const MemoryAccess& access) {
        State before = bench_.state_for(instruction);
        auto after = bench_.run(word, before);
        const std::vector<ByteMove> moves = byte_moves(access);
        if (!after || moves.empty() || access.base == Register::pc ||
            (access.writes && after->memory == before.memory)) {
            return;
        }
        const std::size_t start = bench_.range_of(access, before).start - data;
        State expected = before;
        expected.memory.replace(start, access.writes ? access.size : 0, access.writes ? access.size : 0,
                                '\0'); // For xzr.
        for (const ByteMove& move : moves) {
            if (access.reads && !access.elements.keeps_other_lanes) {
                expected[move.reg] = {};
            }
        }
        for (const ByteMove& move : moves) {
            char* in_register = reinterpret_cast<char*>(expected[move.reg].data()) + move.in_register;
            char* in_memory = &expected.memory[start + move.in_memory];
            std::memcpy(access.reads ? in_register : in_memory, access.reads ? in_memory : in_register, move.size);
            if (access.reads && access.signed_size != 0 && in_register[move.size - 1] < 0) {
                std::memset(in_register + move.size, -1, access.signed_size - move.size);
            }
        }
        CHECK((expected.memory == after->memory));
        for (const ByteMove& move : moves) {
            CHECK((access.writes || expected[move.reg] == (*after)[move.reg]));
        }
    }

    Random random_;
    Bench bench_;
};

} // namespace

TEST_CASE("the transfers of each row agree with the engine") {
    Prover prover(5);
    for (const auto table : a64::unicorns_encodings()) {
        for (const a64::Encoding& row : table) {
            int ran = 0;
            for (int attempt = 0; attempt < 30000 && ran < 12; ++attempt) {
                ran +=
                    prover.prove((static_cast<std::uint32_t>(prover.random().next()) & ~row.mask) | row.match) ? 1 : 0;
            }
            CHECK_MESSAGE((ran > 0 || group_of(row.opcode) == OpcodeGroup::control), std::string(row.name),
                          " never ran");
        }
    }
}

TEST_CASE("the transfers know every word that the engine runs") {
    Prover prover(6);
    int ran = 0;
    for (int attempt = 0; attempt < 20000; ++attempt) {
        const auto word = static_cast<std::uint32_t>(prover.random().next());
        ran += prover.prove(attempt % 4 == 0 ? word : word | 0x0e00'0000) ? 1 : 0;
    }
    CHECK_GT(ran, 1500);
}

} // namespace abide::test::single
