// Proves the translator against Unicorn: every row of the decoder by itself, and random programs with branches, faults
// and budgets. The engines have to agree on every register, on memory, and on why they stopped.
#include "helpers/twins.hpp"

namespace abide::test::twins {
namespace {

/// Often with the same register in two roles, or with one of those that the translator keeps in the host's.
std::uint32_t random_word(Random& random, const a64::Encoding& row) {
    auto word = static_cast<std::uint32_t>(random.next());
    for (const unsigned field : {0U, 5U, 10U, 16U}) {
        if (random.below(2) == 0) {
            constexpr std::array<std::uint32_t, 8> favourites{0, 1, 2, 3, 9, 19, 30, 31};
            word = (word & ~(31U << field)) | favourites.at(random.below(favourites.size())) << field;
        }
    }
    return (word & ~row.mask) | row.match;
}

/// Not one whose result is left to the time or to chance, or that Unicorn aborts on.
bool is_comparable(const Instruction& instruction) {
    const SystemRegister which = instruction.system_register;
    const bool is_varying =
        instruction.opcode == Opcode::read_system_register &&
        (which >= SystemRegister::cntvct || which == SystemRegister::rndr || which == SystemRegister::rndrrs);
    const bool writes_unkept = instruction.opcode == Opcode::write_system_register && which > SystemRegister::fpsr &&
                               which != SystemRegister::tpidr;
    return instruction.is_known() && !is_varying && !writes_unkept;
}

/// Mostly into the data, sometimes across its end, and sometimes with a tag.
void aim_access(Random& random, const MemoryAccess& access, CpuState& state, bool with_tags) {
    if (access.base > Register::sp || random.below(20) == 0) {
        return;
    }
    if (access.index != Register::none && random.below(4) != 0) {
        state[access.index] = random.below(200) - 100;
    }
    const std::uint64_t place = random.below(10) == 0 ? data_bytes - random.below(64) : random.below(data_bytes - 64);
    const Address wanted = (data_start + place).rounded_down(random.below(4) == 0 ? 1 : 16);
    state[access.base] += wanted - access.range(state, code_start).start;
    state[access.base] = untagged({state[access.base]}).value | (with_tags ? random.below(256) << 56 : 0);
}

std::uint64_t random_fpcr(Random& random, bool with_flushing) {
    constexpr std::uint64_t rare_modes = 1U << 19 | 1U << 24 | 1U << 26;
    return random.below(2) == 0 ? 0
                                : (random.below(32) << 22 | random.below(2) << 19) & ~(with_flushing ? 0 : rare_modes);
}

/// Not a branch that leads to itself, which never ends. Nor a store-exclusive to the highest address, which Unicorn
/// takes for that of an empty monitor: the store fails or faults, and the architecture allows either.
bool is_comparable_from(const Instruction& instruction, const CpuState& state) {
    if (instruction.opcode == Opcode::exclusive_access && instruction.memory && instruction.memory->writes) {
        return state.read(instruction.memory->base) != ~std::uint64_t{0};
    }
    return instruction.opcode != Opcode::branch_to_register || untagged({state.read(instruction.target)}) != code_start;
}

void try_word(Random& random, Twins& twins, std::uint32_t word, bool with_rare_habits) {
    const Instruction instruction = decode(word, code_start);
    const int failures = twins.failures;
    twins.load({word});
    for (int round = 0; round < 8 && twins.failures == failures; ++round) {
        CpuState state = random_state(random, std::clamp(instruction.source_size, 8U, 64U));
        state[Register::fpcr] = random_fpcr(random, with_rare_habits);
        if (instruction.memory) {
            aim_access(random, *instruction.memory, state, with_rare_habits);
        }
        if (is_comparable_from(instruction, state)) {
            twins.run(state);
        }
    }
}

void try_rows(Random& random, bool with_rare_habits) {
    Twins twins(random);
    const std::uint64_t words_for_a_row = (with_rare_habits ? 15 : 40) * setting("ABIDE_TEST_ROUNDS");
    for (const auto table : a64::unicorns_encodings()) {
        for (const a64::Encoding& row : table) {
            const int failures = twins.failures;
            for (std::uint64_t tried = 0, attempts = 0;
                 tried < words_for_a_row && attempts < 100 * words_for_a_row && twins.failures == failures;
                 ++attempts) {
                const std::uint32_t word = random_word(random, row);
                const Instruction instruction = decode(word, code_start);
                if (!is_comparable(instruction) ||
                    (instruction.flow != Flow::next && instruction.flow != Flow::trap && instruction.distance <= 0 &&
                     instruction.opcode != Opcode::branch_to_register)) {
                    continue;
                }
                ++tried;
                try_word(random, twins, word, with_rare_habits);
            }
        }
    }
    CHECK_GT(twins.statistics().translated_blocks, 4000);
}

/// The distance is in instructions.
std::uint32_t with_distance(std::uint32_t branch, Opcode opcode, std::uint32_t distance) {
    if (opcode == Opcode::branch) {
        return (branch & 0xfc00'0000) | (distance & 0x3ff'ffff);
    }
    const std::uint32_t field = opcode == Opcode::branch_on_bit ? 0x7'ffe0 : 0xff'ffe0;
    return (branch & ~field) | (distance << 5 & field);
}

/// Its accesses go through x10 and x19, which point into the data, and its branches stay within it.
std::vector<std::uint32_t> random_program(Random& random) {
    const auto tables = a64::unicorns_encodings();
    std::vector<std::uint32_t> words;
    for (const std::uint64_t length = 4 + random.below(30); words.size() < length;) {
        const auto table = tables.at(std::array<std::size_t, 8>{0, 0, 0, 0, 1, 2, 3, 4}.at(random.below(8)));
        std::uint32_t word =
            random_word(random, table[random.below(table.data() == tables[1].data() ? 4 : table.size())]);
        Instruction instruction = decode(word, code_start);
        if (instruction.memory && instruction.memory->base != Register::pc) {
            word = (word & ~(31U << 5)) | (random.below(2) == 0 ? 10U : 19U) << 5;
        } else if (instruction.flow != Flow::next) {
            const std::uint64_t target =
                random.below(5) == 0 ? random.below(length) : words.size() + 1 + random.below(length - words.size());
            word = with_distance(word, instruction.opcode, static_cast<std::uint32_t>(target - words.size()));
        }
        instruction = decode(word, code_start);
        const bool spoils_base = !instruction.memory && instruction.writes.intersects({x_register(10), x_register(19)});
        const bool may_fault =
            instruction.memory && (instruction.memory->index != Register::none ||
                                   instruction.memory->base == Register::pc || instruction.memory->offset > 1000);
        // Unicorn's ldar is an ldaxr, so there a store-exclusive can succeed with no load-exclusive before it.
        const bool is_exclusive = instruction.opcode == Opcode::exclusive_access;
        if (is_comparable(instruction) && !is_exclusive && (!(spoils_base || may_fault) || random.below(20) == 0)) {
            words.push_back(word);
        }
    }
    return words;
}

CpuState state_for_program(Random& random) {
    CpuState state = random_state(random, 32U << random.below(2));
    state[x_register(10)] = (data_start + page_size).value;
    state[x_register(19)] = (data_start + page_size + 16 * random.below(8)).value;
    return state;
}

} // namespace

TEST_CASE("each row of the decoder does the same on both engines") {
    Random random(setting("ABIDE_TEST_SEED"), Random::Purpose::test);
    try_rows(random, false);
}

TEST_CASE("each row does the same with tagged pointers and flushing to zero") {
    Random random(setting("ABIDE_TEST_SEED") + 1, Random::Purpose::test);
    try_rows(random, true);
}

TEST_CASE("random programs do the same on both engines, and stop at the same place") {
    Random random(setting("ABIDE_TEST_SEED") + 2, Random::Purpose::test);
    Twins twins(random, mebibyte + 256 * kibibyte); // The code buffer fills again and again.
    const std::uint64_t programs = 4000 * setting("ABIDE_TEST_ROUNDS");
    std::uint64_t finished = 0;
    for (std::uint64_t count = 0; count < programs && twins.failures < 5; ++count) {
        twins.load(random_program(random));
        // The later runs go along the links that the first has made.
        for (int round = 0; round < 4; ++round) {
            finished += twins.run(state_for_program(random), random.below(300)) ? 1U : 0U;
        }
    }
    CHECK_GT(finished, programs);
    CHECK_GT(twins.statistics().translated_blocks, programs);
}

TEST_CASE("a store-exclusive succeeds after its load, and only then") {
    Random random(3, Random::Purpose::test);
    Twins twins(random);
    constexpr std::uint32_t clrex = 0xd503'3f5f;
    for (const std::uint32_t form :
         {0x0800'7c00U, 0x4800'7c00U, 0x8800'7c00U, 0xc800'7c00U, 0x8820'1400U, 0xc820'1400U}) {
        const std::uint32_t load = form | 0x5f'0140; // Into x0, and x5, from x10.
        const std::uint32_t store = (form | 0x04'0142) ^ (form >> 21 & 1)
                                                             << 11; // From x2, and x7, with the status in w4.
        for (const auto& words : {std::vector{load, store}, {load, store, store}, {load, clrex, store}}) {
            twins.load(words);
            CHECK(twins.run(state_for_program(random)));
        }
    }
    CHECK(twins.statistics().handed_over.empty());
}

TEST_CASE("no address that a guest can make reaches another window") {
    Random random(4, Random::Purpose::test);
    Twins twins(random);
    twins.load({0xf940'0020}); // ldr x0, [x1]
    for (unsigned bit = 39; bit < 56; ++bit) {
        for (const std::uint64_t offset : {std::uint64_t{1} << bit, -(std::uint64_t{1} << bit)}) {
            CpuState state = state_for_program(random);
            state[Register::x1] = data_start.value + offset;
            CHECK_FALSE(twins.run(state));
        }
    }
}

} // namespace abide::test::twins
