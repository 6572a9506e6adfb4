// Proves the decoder against the engine: random words run on random state, and what changed, and what mattered, must
// be what the decoder says.
#include "helpers/bench.hpp"

#include <set>

namespace abide::test::single {
namespace {

void check_writes(const Instruction& instruction, State& before, State& after) {
    for (const Register reg : every_register - instruction.writes) {
        if (before[reg] != after[reg]) {
            FAIL_CHECK("writes ", name_of(reg));
        }
    }
    CHECK((after.fpcr == before.fpcr || instruction.writes_fpcr()));
    if (const auto& sum = instruction.sum; sum && sum->result != Register::none) {
        const Address source = sum->source == Register::pc ? code : Address{before[sum->source][0]};
        CHECK_EQ(after[sum->result][0], source.moved(sum->constant).value);
    }
}

void check_memory(const MemoryAccess& access, AddressRange range, State& before, State& after) {
    const std::size_t start = range.start - data;
    State expected = before;
    if (access.writes) {
        expected.memory.replace(start, range.size(), after.memory, start, range.size());
    }
    CHECK((after.memory == expected.memory));
    std::size_t offset = start;
    for (const Register reg : access.data) {
        if (reg != Register::none && after.memory != before.memory) {
            CHECK_EQ(std::memcmp(before[reg].data(), &after.memory[offset], access.data_size), 0);
        } else if (reg != Register::none && access.reads) {
            CHECK_EQ(std::memcmp(after[reg].data(), &before.memory[offset], access.data_size), 0);
        }
        offset += access.data_size;
    }
}

/// Runs again with everything changed that the decoder says is not read.
void check_reads(Bench& bench, std::uint32_t word, const Instruction& instruction, AddressRange range, State before,
                 State& after) {
    for (const Register reg : every_register - instruction.reads) {
        before[reg] = {~before[reg][0], is_vector(reg) ? ~before[reg][1] : 0};
    }
    for (std::size_t index = 0; instruction.memory && index < data_size; ++index) {
        before.memory[index] =
            static_cast<char>(range.contains(data + index) ? before.memory[index] : ~before.memory[index]);
    }
    auto again = bench.run(word, before);
    if (!again) {
        FAIL_CHECK("faults the second time");
        return;
    }
    for (const Register reg : instruction.writes) {
        if ((*again)[reg] != after[reg]) {
            FAIL_CHECK("the value of ", name_of(reg), " depends on something else");
        }
    }
    CHECK_EQ(again->nzcv, after.nzcv);
}

/// Returns whether the word ran.
bool check_word(Bench& bench, std::uint32_t word) {
    const Instruction instruction = decode(word, code);
    if (is_unpredictable(word, instruction) || instruction.flow == Flow::trap) {
        return instruction.flow == Flow::trap;
    }
    State before = bench.state_for(instruction);
    auto after = bench.run(word, before);
    if (!after) {
        // Which system registers and operations a program may use is not the decoder's to say.
        const bool may_fault =
            !instruction.is_known() || instruction.memory || group_of(instruction.opcode) == OpcodeGroup::control;
        CHECK_MESSAGE(may_fault, text("{:08x} {} is not an instruction", word, disassemble(word, code)));
        return false;
    }
    INFO(text("{:08x} {}", word, disassemble(word, code)));

    CHECK((bench.landed_at == code + instruction_size || instruction.flow != Flow::next));
    if (instruction.distance > 4 || instruction.distance < 0) {
        CHECK((bench.landed_at == code.moved(instruction.distance) || bench.landed_at == code + instruction_size));
    }
    if (instruction.target != Register::none) {
        CHECK_EQ(bench.landed_at.value << 8, before[instruction.target][0] << 8);
    }
    check_writes(instruction, before, *after);
    const auto& access = instruction.memory;
    const AddressRange range = access ? bench.range_of(*access, before) : AddressRange{};
    if (access && access->base != Register::pc) {
        check_memory(*access, range, before, *after);
    } else {
        CHECK((after->memory == before.memory));
    }
    // Whether an exclusive store succeeds depends on the load before it.
    const std::string name = disassemble(word, code);
    if (instruction.flow == Flow::next && !name.starts_with("stx") && !name.starts_with("stlx")) {
        check_reads(bench, word, instruction, range, before, *after);
    }
    return true;
}

} // namespace

TEST_CASE("each row of the decoder agrees with the engine") {
    Random random(1, Random::Purpose::test);
    Bench bench(random);
    for (const auto table : a64::unicorns_encodings()) {
        for (const a64::Encoding& row : table) {
            int ran = 0;
            for (int attempt = 0; attempt < 20000 && ran < 30; ++attempt) {
                ran += check_word(bench, (static_cast<std::uint32_t>(random.next()) & ~row.mask) | row.match) ? 1 : 0;
            }
            const bool always_traps = row.opcode == Opcode::raise_exception || row.opcode == Opcode::read_id_register ||
                                      row.opcode == Opcode::other_system;
            const bool is_random = std::string_view(row.name) == "mrs rndr";
            CHECK_MESSAGE((ran > 0 || always_traps || is_random), std::string(row.name), " never ran");
        }
    }
}

TEST_CASE("random words agree with the engine") {
    Random random(2, Random::Purpose::test);
    Bench bench(random);
    int ran = 0;
    for (int attempt = 0; attempt < 30000; ++attempt) {
        ran += check_word(bench, static_cast<std::uint32_t>(random.next())) ? 1 : 0;
    }
    CHECK_GT(ran, 5000);
}

TEST_CASE("the decoder knows the words that Capstone knows, or else their extension") {
    const std::set<std::string> privileged_or_newer{"udf",    "msr",  "mrs", "eret",   "eretaa",
                                                    "eretab", "drps", "bc.", "tstart", "tcancel"};
    Random random(3, Random::Purpose::test);
    for (int attempt = 0; attempt < 300000; ++attempt) {
        const auto word = static_cast<std::uint32_t>(random.next()) | (attempt % 2 == 0 ? 0x0e00'0000U : 0);
        if (const Instruction instruction = decode(word, code, largest_vector_size);
            !instruction.is_known() && instruction.extension == Extension::none) {
            const std::string name = disassemble(word, code);
            const auto begins = [&](const std::string& each) { return name.starts_with(each); };
            const bool is_copy_to_zero_register = name.starts_with("cpy") && name.find("xzr") != std::string::npos;
            if (!name.starts_with(".inst") && !is_copy_to_zero_register &&
                std::ranges::none_of(privileged_or_newer, begins)) {
                FAIL_CHECK(text("{:08x} {}", word, name));
            }
        }
    }
}

TEST_CASE("the registers that SME and the other unsupported instructions write are those that LLVM names first") {
    const Workspace workspace;
    Random random(4, Random::Purpose::test);
    std::string bytes;
    for (const a64::Encoding& row : a64::unsupported_encodings()) {
        for (int count = 0; count < 400; ++count) {
            const std::uint32_t word = (static_cast<std::uint32_t>(random.next()) & ~row.mask) | row.match;
            bytes += text("[{:#x},{:#x},{:#x},{:#x}]\n", word & 0xff, word >> 8 & 0xff, word >> 16 & 0xff, word >> 24);
        }
    }
    // It fails for the words that are no instruction.
    const std::string extensions = "-mattr=+sve2,+sve2-aes,+sve2-sha3,+sve2-sm4,+sve2-bitperm,+sme,+sme-i16i64,"
                                   "+sme-f64f64,+i8mm,+bf16,+f32mm,+f64mm,+mte,+cssc,+pauth";
    const CommandResult listing = run_command(
        {"llvm-mc-19", "-triple=aarch64", "--disassemble", "--show-encoding", write_file("words", bytes), extensions});
    int compared = 0;
    for (const std::string_view line : split_lines(listing.output)) {
        std::array<unsigned, 4> parts{};
        const auto encoding = line.find("encoding: [");
        // NOLINTNEXTLINE(cert-err34-c): the count of conversions is checked
        if (encoding == std::string_view::npos ||
            std::sscanf(std::string(line.substr(encoding)).c_str(), "encoding: [%x,%x,%x,%x]", parts.data(), &parts[1],
                        &parts[2], &parts[3]) != 4) {
            continue;
        }
        const std::string_view mnemonic = line.substr(1, line.find('\t', 1) - 1);
        const std::string operands(trimmed(line.substr(mnemonic.size() + 1)));
        const std::string first = operands.substr(operands.starts_with("{ ") ? 2 : 0);
        const auto instruction = decode_effects(parts[0] | parts[1] << 8 | parts[2] << 16 | parts[3] << 24, code, 32);
        INFO(line);
        REQUIRE(instruction);
        const RegisterSet written = instruction.value_or(Instruction{}).writes;
        RegisterSet expected;
        const auto number = static_cast<unsigned>(std::strtoul(first.c_str() + 1, nullptr, 10));
        const bool only_reads = mnemonic.starts_with("st") || mnemonic.starts_with("cterm") ||
                                mnemonic.starts_with("cmpp") || mnemonic == "msr";
        const unsigned count =
            mnemonic.starts_with("ld") && std::isdigit(mnemonic[2]) != 0 ? static_cast<unsigned>(mnemonic[2] - '0') : 1;
        for (unsigned index = 0;
             index < count && !only_reads && std::isdigit(first[1]) != 0 && first[0] != 'p' && first[0] != '#';
             ++index) {
            expected.add(first[0] == 'x' || first[0] == 'w' ? x_register(number) : v_register(number + index));
        }
        if (!only_reads && !mnemonic.starts_with("smst")) {
            CHECK_EQ(prose_list(names_of(written - RegisterSet{Register::sp})), prose_list(names_of(expected)));
            ++compared;
        }
    }
    CHECK_GT(compared, 4000);
}

TEST_CASE("the decoder is right where Capstone's register lists are wrong") {
    const auto writes = [](std::uint32_t word) { return decode(word, code).writes; };
    CHECK(writes(0xf100067f).empty()); // cmp x19, #1
    CHECK(writes(0x6a15029f).empty()); // tst w20, w21
    CHECK((writes(0x4cdf2008) ==
           (RegisterSet::span(v_register(8), v_register(11)) | RegisterSet{Register::x0}))); // ld1 {v8-v11}, [x0], #64
    CHECK((writes(0xf8210013) == RegisterSet{x_register(19)}));                              // ldadd x1, x19, [x0]
    CHECK((writes(0x48347c02) == RegisterSet{x_register(20), x_register(21)})); // casp x20, x21, x2, x3, [x0]
    CHECK(decode(0xd65f03c0, code).reads.contains(Register::lr));               // ret
}

} // namespace abide::test::single
