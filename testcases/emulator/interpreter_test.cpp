// Proves the interpreter against QEMU 10, and the effects that the decoder gives its instructions against both.
#include "helpers/twins.hpp"

#include "emulator/a64/touched_bytes.hpp"

#include <csignal>

#include <set>

namespace abide::test::interpreted {
namespace {

using namespace twins;

using Words4 = std::array<std::uint32_t, 4>;
constexpr std::uint32_t nop = 0xd503'201f;

/// As in run_words.c. The vectors and the predicates follow it.
struct Header {
    std::array<std::uint64_t, 32> general;
    std::uint64_t flags;
    std::uint64_t fpcr;
    std::uint64_t fpsr;
    std::uint64_t signal;
    std::uint64_t fault_address;
    std::uint64_t data_hash;
    Words4 words;
};

struct Case {
    const a64::Encoding* row = nullptr;
    Words4 words{nop, nop, nop, nop};
    CpuState state;
    std::uint64_t signal = 0;
    Address fault_address;
    std::uint64_t data_hash = 0;
};

std::string serialized(const Case& each) {
    const CpuState& state = each.state;
    const Header header{state.general,
                        state.read(Register::nzcv),
                        state.read(Register::fpcr),
                        state.read(Register::fpsr),
                        each.signal,
                        each.fault_address.value,
                        each.data_hash,
                        each.words};
    std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
    for (const Register reg : vector_registers) {
        bytes.append(reinterpret_cast<const char*>(state.read_scalable(reg).data()), state.vector_size);
    }
    for (const Predicate& predicate : state.predicates) {
        bytes.append(reinterpret_cast<const char*>(predicate.data()), state.vector_size / 8);
    }
    return bytes;
}

Case parsed(std::string_view bytes, unsigned vector_size) {
    const auto take = [&](void* into, std::size_t size) {
        bytes.remove_prefix(bytes.copy(static_cast<char*>(into), size));
    };
    Header header{};
    take(&header, sizeof header);
    Case each{.words = header.words,
              .signal = header.signal,
              .fault_address = {header.fault_address},
              .data_hash = header.data_hash};
    each.state.general = header.general;
    each.state.special = {header.fpcr, header.fpsr, header.flags};
    each.state.set_vector_size(vector_size);
    for (const Register reg : vector_registers) {
        ScalableVector value{};
        take(value.data(), vector_size);
        each.state.write_scalable(reg, value);
    }
    for (Predicate& predicate : each.state.predicates) {
        take(predicate.data(), vector_size / 8);
    }
    return each;
}

std::string value_of(const CpuState& state, Register reg) {
    std::vector<std::uint64_t> words{state.read(std::min(reg, Register::pc))};
    if (is_predicate(reg)) {
        words.assign(state.predicate(reg).begin(), state.predicate(reg).begin() + (state.vector_size + 63) / 64);
    } else if (is_vector(reg)) {
        const ScalableVector value = state.read_scalable(reg);
        words.assign(value.front().data(), value.front().data() + state.vector_size / 8);
    }
    std::string digits;
    for (const std::uint64_t word : words) {
        digits.insert(0, text(" {:016x}", word));
    }
    return digits;
}

bool is_same(const CpuState& left, const CpuState& right, Register reg) {
    if (is_predicate(reg)) {
        return left.predicate(reg) == right.predicate(reg);
    }
    if (!is_vector(reg)) {
        return left.read(reg) == right.read(reg);
    }
    return std::memcmp(left.read_scalable(reg).data(), right.read_scalable(reg).data(), largest_vector_size) == 0;
}

const std::vector<Register> compared_registers = [] {
    std::vector<Register> all;
    for (unsigned number = 0; number <= index_of(Register::ffr); ++number) {
        const auto reg = static_cast<Register>(number);
        if (reg < Register::tpidr || is_predicate(reg)) {
            all.push_back(reg);
        }
    }
    return all;
}();

bool is_read(const Instruction& in, Register reg) {
    return in.reads.contains(reg) || (in.reads_predicates & predicate_bit(reg)) != 0 || reg == Register::fpcr ||
           reg == Register::fpsr || (reg == Register::nzcv && in.reads_flags());
}

bool is_written(const Instruction& in, Register reg) {
    return in.writes.contains(reg) || (in.writes_predicates & predicate_bit(reg)) != 0 || reg == Register::fpsr ||
           (reg == Register::nzcv && (in.sets_all_flags() || in.opcode == Opcode::compare_to_terminate));
}

class CaseMaker {
public:
    CaseMaker(Random& random, unsigned vector_size) : random_(&random), vector_size_(vector_size) {
        for (const unsigned size : {8U, 16U, 32U, 64U}) {
            for (const bool is_tame : {false, true}) {
                fill_pool(size, is_tame);
            }
        }
    }

    std::optional<Case> make(const a64::Encoding& row) {
        const std::uint32_t word = (static_cast<std::uint32_t>(random_->next()) & ~row.mask) | row.match;
        const Instruction in = decode(word, code_start, vector_size_);
        if (!in.is_interpreted || (in.opcode == Opcode::write_mode)) {
            return std::nullopt;
        }
        Case each{.row = &row, .words = {word, nop, nop, nop}, .state = state_for(in)};
        // The Arm manual lets every lane run where two addresses are less than a lane apart, and QEMU none.
        for (const Register address : in.opcode == Opcode::while_no_conflict ? in.reads : RegisterSet{}) {
            each.state[address] &= ~std::uint64_t{7};
        }
        if (const auto& access = in.memory; access && access->count != Register::none) {
            aim_block(each, *access, in.opcode == Opcode::fill_memory, in.has(trait::increments));
        } else if (access && !aim(each.state, *access)) {
            return std::nullopt;
        }
        return each;
    }

    CpuState state_for(const Instruction& in) {
        CpuState state;
        state.set_vector_size(vector_size_);
        const std::uint64_t near = edge_value(*random_, 32U << random_->below(2));
        for (std::uint64_t& value : state.general) {
            value = random_->below(3) == 0 ? random_->next() : near + random_->below(40) - 20;
        }
        const bool is_tame = random_->below(2) == 0;
        for (const Register reg : vector_registers) {
            const unsigned size = std::clamp(reg == in.d && random_->below(2) == 0 ? in.size : in.source_size, 8U, 64U);
            const std::string& pool = pools_[{size, is_tame}];
            ScalableVector value{};
            std::memcpy(value.data(), &pool[random_->below(pool_size / 8) * 8], vector_size_);
            state.write_scalable(reg, value);
            state.upper.are_set.at(index_of(reg) % 32) &= random_->below(16) != 0;
        }
        for (Predicate& predicate : state.predicates) {
            predicate = random_predicate();
        }
        // FFR can only be a run of first lanes.
        state.predicate(Register::ffr) = first_lanes(random_->below(2) == 0 ? vector_size_ : below(vector_size_));
        if (in.d == Register::ffr && in.n != Register::none) {
            state.predicate(in.n) = first_lanes(below(vector_size_));
        }
        constexpr std::uint64_t modes = 0x03c8'0000; // DN, FZ, the rounding and FZ16.
        state[Register::fpcr] = random_->below(2) * (random_->next() & modes);
        state[Register::fpsr] = random_->below(2) << 4;
        state[Register::nzcv] = random_->below(16) << 28;
        state[Register::pc] = code_start.value;
        return state;
    }

private:
    static constexpr std::size_t pool_size = 8192;

    unsigned below(unsigned limit) { return static_cast<unsigned>(random_->below(limit)); }

    /// Tame lanes are ordinary numbers, so that the host's arithmetic is used, or small integers that often match.
    void fill_pool(unsigned size, bool is_tame) {
        std::string& pool = pools_[{size, is_tame}];
        while (pool.size() < pool_size + largest_vector_size) {
            const std::uint64_t ordinary =
                (random_->next() & ~(std::uint64_t{0x7c} << (size - 8))) | std::uint64_t{0x40} << (size - 8);
            const std::uint64_t tame = pool.size() < pool_size / 4 ? random_->below(24) : ordinary;
            const std::uint64_t lane = is_tame ? tame : edge_value(*random_, size);
            pool.append(reinterpret_cast<const char*>(&lane), size / 8);
        }
    }

    Predicate random_predicate() {
        Predicate predicate = first_lanes(vector_size_);
        switch (random_->below(7)) {
        case 0:
        case 3:
            return predicate;
        case 1:
            return first_lanes(below(vector_size_ + 1));
        case 2:
            return first_lanes(below(2));
        default:
            for (std::uint64_t& word : predicate) {
                word &=
                    random_->next() & (random_->below(2) == 0 ? random_->next() & random_->next() : ~std::uint64_t{0});
            }
            return predicate;
        }
    }

    /// Mostly at the data, and sometimes across its end. QEMU stops a first-fault load at any page's end.
    bool aim(CpuState& state, const MemoryAccess& access) {
        const LaneAccess lanes = access.lanes.value_or(LaneAccess{});
        const bool overruns = random_->below(4) == 0;
        const std::uint64_t least =
            lanes.faults == LaneAccess::Faults::all && lanes.offsets == Register::none ? page_size - 256 : page_size;
        Address start =
            data_start + (overruns ? data_bytes - random_->below(access.size + 1U) : least + random_->below(1024));
        // For a contiguous load that may stop early, QEMU 10.2 misreads the predicate unless its first lane is active.
        // It also lets `ldnf1` fault for an element that lies across the end of a page.
        if (lanes.faults != LaneAccess::Faults::all && lanes.offsets == Register::none) {
            state.predicate(lanes.governing).front() |= 1;
            start = start.rounded_down(lanes.element_size);
        }
        if (lanes.offsets != Register::none) {
            ScalableVector offsets{};
            for (unsigned lane = 0; lane < lanes.lanes; ++lane) {
                const std::uint64_t offset =
                    (access.base == Register::none ? start.value - static_cast<std::uint64_t>(access.offset) : 0) +
                    random_->below(64) - (overruns ? 60 : 0);
                std::memcpy(reinterpret_cast<char*>(offsets.data()) + std::size_t{lane} * lanes.lane_size, &offset,
                            lanes.lane_size);
            }
            state.write_scalable(lanes.offsets, offsets);
        }
        if (access.base != Register::none) {
            state[access.base] += start - access.range(state, {}).start;
            state[access.base] = untagged({state[access.base]}).value;
        }
        return access.base != access.index || access.base == Register::none;
    }

    /// QEMU divides the work among the three instructions in its own way, so they run together.
    void aim_block(Case& each, const MemoryAccess& access, bool fills, bool only_forwards) {
        const unsigned part = fills ? 14 : 22;
        const std::uint32_t first = each.words[0] & ~(3U << part);
        each.words = {first, first | 1U << part, first | 2U << part, nop};
        each.state[access.count] = random_->below(random_->below(2) == 0 ? 2U << random_->below(7) : 3000);
        each.state[access.base] = data_start.value + random_->below(2000);
        if (!fills) {
            each.state[access.source] =
                (only_forwards ? each.state[access.base] : data_start.value) + random_->below(2500);
        }
    }

    Random* random_;
    unsigned vector_size_;
    std::map<std::pair<unsigned, bool>, std::string> pools_;
};

class Engines {
public:
    explicit Engines(std::string data) : data_(std::move(data)) {
        machines_[1].cpu.allow_translator();
        for (Machine& machine : machines_) {
            machine.memory.map(pages_of(code_start, page_size), {.read = true, .write = true, .execute = true});
            machine.memory.map(pages_of(data_start, data_bytes), read_write);
        }
    }

    Case run(Case each, bool is_translated) {
        Machine& machine = machines_.at(is_translated ? 1 : 0);
        machine.memory.write(code_start, each.words);
        machine.memory.write(code_start + sizeof each.words, system_call);
        machine.memory.write_bytes(data_start, std::as_bytes(std::span(data_)));
        machine.cpu.restore(each.state);
        if (const Stop stop = machine.cpu.run(); const auto* fault = std::get_if<Fault>(&stop)) {
            each.signal = fault->kind == Fault::Kind::memory ? SIGSEGV : SIGILL;
            each.fault_address =
                each.signal == SIGSEGV ? faulting_address(machine.memory, machine.cpu, *fault) : Address{};
        }
        each.state = machine.cpu.state();
        const auto* words = reinterpret_cast<const std::uint64_t*>(machine.memory.bytes(data_start, data_bytes).data());
        for (std::size_t index = 0; index < data_bytes / 8; ++index) {
            each.data_hash = ((each.data_hash ^ each.data_hash >> 32) + words[index]) * 0x9e37'79b9'7f4a'7c15;
        }
        return each;
    }

    /// Whether the last plain run has changed no other bytes.
    [[nodiscard]] bool has_stored_only(const std::vector<TouchedBytes>& touched) const {
        std::string now(as_characters(machines_[0].memory.bytes(data_start, data_bytes)));
        for (const auto& [bytes, are_written, lane] : touched) {
            if (are_written) {
                now.replace(bytes.start - data_start, bytes.size(), data_, bytes.start - data_start, bytes.size());
            }
        }
        return now == data_;
    }

private:
    std::array<Machine, 2> machines_;
    std::string data_;
};

std::string differences(const Case& found, const Case& right) {
    // QEMU rounds the address of some misaligned elements.
    if (found.signal != right.signal || found.fault_address.rounded_down(8) != right.fault_address.rounded_down(8)) {
        return text("signal {} for {}, and not {} for {}\n", found.signal, found.fault_address, right.signal,
                    right.fault_address);
    }
    std::string lines = found.data_hash != right.data_hash && found.signal == 0 ? "memory differs\n" : "";
    for (const Register reg : compared_registers) {
        if (found.signal == 0 && !is_same(found.state, right.state, reg)) {
            lines += text("{} is  {}\n{} not {}\n", name_of(reg), value_of(found.state, reg), name_of(reg),
                          value_of(right.state, reg));
        }
    }
    return lines;
}

/// It runs again with everything changed that the decoder says is not read.
std::string wrong_effects(Engines& engines, const Case& before, const Case& after, const CpuState& others) {
    const Instruction in = decode(before.words[0], code_start, before.state.vector_size);
    std::string lines;
    if (!engines.has_stored_only(in.memory ? touched_bytes(*in.memory, before.state, code_start)
                                           : std::vector<TouchedBytes>{})) {
        lines += "it stores elsewhere\n";
    }
    Case changed = before;
    for (const Register reg : compared_registers) {
        if (!is_written(in, reg) && !is_same(before.state, after.state, reg)) {
            lines += text("it writes {}\n", name_of(reg));
        }
        if (is_read(in, reg)) {
            continue;
        }
        if (is_predicate(reg)) {
            changed.state.predicate(reg) = others.predicate(reg);
        } else if (is_vector(reg)) {
            changed.state.write_scalable(reg, others.read_scalable(reg));
        } else {
            changed.state[reg] = others.read(reg);
        }
    }
    changed = engines.run(changed, false);
    for (const Register reg : compared_registers) {
        if ((is_written(in, reg) && !is_same(changed.state, after.state, reg))) {
            lines += text("{} depends on something else\n", name_of(reg));
        }
    }
    return lines + (changed.data_hash != after.data_hash ? "what it stores depends on something else\n" : "");
}

std::string listing_of(const Case& each) {
    const Instruction in = decode(each.words[0], code_start, each.state.vector_size);
    std::string lines = text("{}: {:08x} {} with {} bytes\n", each.row->name, each.words[0],
                             disassemble(each.words[0], code_start), each.state.vector_size);
    for (const Register reg : compared_registers) {
        lines += is_read(in, reg) ? text("{} was {}\n", name_of(reg), value_of(each.state, reg)) : "";
    }
    return lines;
}

/// Pointers' signatures differ from QEMU's, so extension_test.cpp tries those rows by what programs see.
std::vector<Case> cases_for_each_row(CaseMaker& maker, std::uint64_t count, unsigned vector_size) {
    std::vector<Case> cases;
    for (const auto table : a64::interpreted_encodings()) {
        for (const a64::Encoding& row :
             table.data() == a64::authentication_encodings().data() ? table.first(0) : table) {
            const std::size_t before = cases.size();
            for (std::uint64_t attempt = 0; attempt < 40 * count && cases.size() < before + count; ++attempt) {
                if (std::optional<Case> each = maker.make(row)) {
                    cases.push_back(std::move(*each));
                }
            }
            const bool needs_more_bytes = row.extension == Extension::f64mm && vector_size == segment_size;
            CHECK_MESSAGE((cases.size() > before || needs_more_bytes || row.opcode == Opcode::write_mode),
                          std::string(row.name), " never ran");
        }
    }
    return cases;
}

void compare_with_qemu(Random& random, const std::string& runner, unsigned vector_size,
                       std::set<const a64::Encoding*>& failed) {
    CaseMaker maker(random, vector_size);
    const std::vector<Case> cases = cases_for_each_row(maker, 8, vector_size);
    std::string data(data_bytes, '\0');
    random.fill(std::as_writable_bytes(std::span(data)));
    std::string input = data;
    for (const Case& each : cases) {
        input += serialized(each);
    }
    const Run oracle = shell(text("{} -cpu max,sve-default-vector-length={} ./{} <{} >results",
                                  in_repository(".deps/qemu10/bin/qemu-execve-aarch64"), vector_size, runner,
                                  write_file("cases", input)));
    const std::string results = read_file("results");
    const std::size_t case_size = serialized(cases.front()).size();
    REQUIRE_MESSAGE(results.size() == cases.size() * case_size, oracle.errors,
                    listing_of(cases.at(std::min(results.size() / case_size, cases.size() - 1))));

    Engines engines(data);
    for (std::size_t index = 0; index < cases.size(); ++index) {
        const Case& each = cases[index];
        const Case right = parsed(std::string_view(results).substr(index * case_size, case_size), vector_size);
        const Case plain = engines.run(each, false);
        std::string wrong = differences(plain, right);
        if (wrong.empty() && plain.signal == 0) {
            wrong = wrong_effects(engines, each, plain, cases[(index + 100) % cases.size()].state);
        }
        if (const std::string translated = differences(engines.run(each, true), right);
            wrong.empty() && !translated.empty()) {
            wrong = "from generated code: " + translated;
        }
        if (!wrong.empty() && failed.insert(each.row).second) {
            FAIL_CHECK(listing_of(each), wrong);
        }
    }
}

} // namespace

TEST_CASE("each row of the interpreter gives QEMU's results at each length of vector, and has the decoder's effects") {
    const Workspace workspace;
    const std::string runner = gcc("run_words", {"-O2", "-static", in_repository("testcases/programs/run_words.c")});
    Random random(setting("ABIDE_TEST_SEED"), Random::Purpose::test);
    std::set<const a64::Encoding*> failed;
    for (std::uint64_t round = 0; round < setting("ABIDE_TEST_ROUNDS"); ++round) {
        for (const unsigned vector_size : {16U, 32U, 64U, 256U}) {
            compare_with_qemu(random, runner, vector_size, failed);
        }
    }
}

TEST_CASE("the words that the decoder takes for SVE's are those that LLVM does") {
    const Workspace workspace;
    Random random(setting("ABIDE_TEST_SEED"), Random::Purpose::test);
    std::set<std::uint32_t> words;
    for (const auto table : a64::interpreted_encodings()) {
        for (const a64::Encoding& row : table) {
            for (std::uint64_t count = 0; count < 100 * setting("ABIDE_TEST_ROUNDS"); ++count) {
                // Half of them are one bit away from a row.
                const std::uint64_t word = ((random.next() & ~row.mask) | row.match) ^ (count % 2) << random.below(25);
                words.insert(
                    static_cast<std::uint32_t>((word >> 25 & 0xf) == 2 ? word : 0x0400'0000 | (word & ~0x1e00'0000U)));
            }
        }
    }
    std::string bytes;
    for (const std::uint32_t word : words) {
        bytes += text("[{:#x},{:#x},{:#x},{:#x}]\n", word & 0xff, word >> 8 & 0xff, word >> 16 & 0xff, word >> 24);
    }
    const std::string extensions =
        "-mattr=+sve2,+sve2-aes,+sve2-sha3,+sve2-sm4,+sve2-bitperm,+i8mm,+bf16,+f32mm,+f64mm";
    const std::string complaints =
        run_command({"llvm-mc-19", "-triple=aarch64", "--disassemble", extensions, write_file("words", bytes)}).errors;
    std::set<std::size_t> refused_lines;
    for (const std::string_view line : split_lines(complaints)) {
        if (line.starts_with("words:") && line.ends_with("invalid instruction encoding")) {
            refused_lines.insert(std::stoul(std::string(line.substr(6))));
        }
    }
    CHECK_GT(refused_lines.size(), words.size() / 10);
    std::size_t line = 0;
    int failures = 0;
    for (const std::uint32_t word : words) {
        if (decode(word, code_start, 64).is_known() == refused_lines.contains(++line) && ++failures < 30) {
            FAIL_CHECK(text("{:08x} {} is {} to LLVM", word, disassemble(word, code_start),
                            refused_lines.contains(line) ? "unknown" : "known"));
        }
    }
}

} // namespace abide::test::interpreted
