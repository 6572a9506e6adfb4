#include "emulator/a64/instruction.hpp"

#include "emulator/a64/table/encoding.hpp"

#include <algorithm>
#include <vector>

namespace abide {
namespace {

using a64::Encoding;
using a64::Word;

/// For each value of bits 29 to 24, the rows that can match it, in order.
class RowIndex {
public:
    RowIndex() {
        for (const auto table : a64::interpreted_encodings()) {
            add(table);
        }
        for (const auto table : a64::unicorns_encodings()) {
            add(table);
        }
        add(a64::unsupported_encodings());
    }
    [[nodiscard]] const std::vector<const Encoding*>& candidates(std::uint32_t word) const {
        return rows_[key_of(word)];
    }

private:
    void add(std::span<const Encoding> table) {
        for (const Encoding& row : table) {
            for (unsigned key = 0; key < rows_.size(); ++key) {
                if ((key & key_of(row.mask)) == key_of(row.match)) {
                    rows_.at(key).push_back(&row);
                }
            }
        }
    }
    static unsigned key_of(std::uint32_t word) { return Word{word}.bits(29, 24); }

    std::array<std::vector<const Encoding*>, 64> rows_;
};

bool has_allowed_size(const Encoding& row, Word word, const Instruction& instruction) {
    const unsigned size = std::min(instruction.size, instruction.source_size) / 8;
    if (instruction.is_sve()) {
        return size <= 8 && (row.sizes & size) != 0;
    }
    if (const bool is_scalar = word.bit(28); is_scalar) {
        return word.bit(30) && (row.sizes & a64::sizes::scalar(size)) != 0;
    }
    const unsigned least_lanes = instruction.shape == Shape::across_lanes ? 4 : 2;
    const bool may_have_one_lane =
        instruction.size > instruction.source_size && instruction.shape != Shape::across_lanes;
    return size <= 8 && (row.sizes & size) != 0 && (instruction.lanes >= least_lanes || may_have_one_lane);
}

void add_memory_effects(Instruction& instruction, const MemoryAccess& access) {
    RegisterSet data{access.data[0], access.data[1]};
    for (unsigned index = 0; index < access.elements.registers; ++index) {
        data.add(v_register(index_of(access.elements.first) + index));
    }
    instruction.reads |= {access.base, access.index, access.step};
    if (access.writes || access.elements.keeps_other_lanes) {
        instruction.reads |= data;
    }
    if (access.reads) {
        instruction.writes |= data;
    }
    if (instruction.sum || access.step != Register::none) {
        instruction.writes.add(access.base);
    }
}

void add_lane_effects(Instruction& instruction, bool is_load, const LaneAccess& lanes) {
    instruction.reads.add(lanes.offsets);
    for (unsigned index = 0; index < lanes.registers; ++index) {
        (is_load ? instruction.writes : instruction.reads).add(v_register(index_of(lanes.first) + index));
    }
    if (lanes.faults != LaneAccess::Faults::all) {
        instruction.reads_predicates |= predicate_bit(Register::ffr);
        instruction.writes_predicates |= predicate_bit(Register::ffr);
    }
}

void add_scalable_effects(Instruction& instruction) {
    const bool keeps_some = instruction.has(trait::merges);
    instruction.writes_predicates |= predicate_bit(instruction.d);
    for (const Register source :
         {instruction.n, instruction.m, instruction.governing, keeps_some ? instruction.d : Register::none}) {
        instruction.reads_predicates |= predicate_bit(source);
    }
    if (const auto& access = instruction.memory; access && access->lanes) {
        add_lane_effects(instruction, access->reads, *access->lanes);
    }
}

/// The other register of a pair that begins with an even one.
Register partner_of(Register reg) {
    return a64::x(index_of(reg) + 1);
}

std::optional<Sum> sum_of(const Instruction& instruction) {
    const auto constant = static_cast<std::int64_t>(instruction.immediate.value_or(0));
    if (instruction.opcode == Opcode::move_address) {
        return Sum{instruction.d, Register::pc, constant};
    }
    if (instruction.size != 64) {
        return std::nullopt;
    }
    if ((instruction.opcode == Opcode::add || instruction.opcode == Opcode::subtract) && instruction.immediate) {
        return Sum{instruction.d, instruction.n, instruction.opcode == Opcode::add ? constant : -constant};
    }
    if (instruction.opcode == Opcode::bit_or && instruction.n == Register::none && instruction.m != Register::none &&
        instruction.amount == 0 && !instruction.has(trait::inverts)) {
        return Sum{instruction.d, instruction.m, 0};
    }
    return std::nullopt;
}

void add_effects(Instruction& instruction) {
    instruction.writes.add(instruction.d);
    instruction.reads |= {instruction.n, instruction.m, instruction.a, instruction.target};
    if (instruction.has(trait::accumulates | trait::merges) ||
        (instruction.shape == Shape::narrowing && instruction.is_upper)) {
        instruction.reads.add(instruction.d);
    }
    if (instruction.memory) {
        add_memory_effects(instruction, *instruction.memory);
    } else if (!instruction.sum) {
        instruction.sum = sum_of(instruction);
    }
    if (instruction.is_sve()) {
        add_scalable_effects(instruction);
    }
    if (instruction.is_call()) {
        instruction.writes.add(Register::lr);
    } else if (instruction.opcode == Opcode::supervisor_call) {
        instruction.writes = {Register::x0};
        instruction.reads = RegisterSet::span(Register::x0, Register::x8);
    } else if (instruction.opcode == Opcode::compare_and_swap_pair) {
        instruction.writes.add(partner_of(instruction.d));
        instruction.reads |= {partner_of(instruction.d), partner_of(instruction.a)};
    } else if (instruction.opcode == Opcode::table_lookup) {
        for (unsigned index = 1; index < instruction.amount; ++index) {
            instruction.reads.add(v_register(index_of(instruction.n) + index));
        }
    }
}

/// Returns the row, if any has the word.
const Encoding* decode_into(Instruction& instruction, Word word) {
    static const RowIndex index;
    for (const Encoding* row : index.candidates(word.value)) {
        if ((word.value & row->mask) != row->match) {
            continue;
        }
        instruction.opcode = row->opcode;
        instruction.extension = row->extension;
        instruction.traits = row->traits;
        instruction.is_interpreted = row->is_interpreted;
        if (!instruction.is_known()) {
            return row;
        }
        if (row->format(word, instruction) && (row->sizes == 0 || has_allowed_size(*row, word, instruction))) {
            add_effects(instruction);
            return row;
        }
        instruction = {};
    }
    return nullptr;
}

} // namespace

Instruction decode(std::uint32_t word, Address pc, unsigned vector_size) {
    Instruction instruction;
    decode_into(instruction, {word, vector_size, pc});
    return instruction;
}

std::optional<Instruction> decode_effects(std::uint32_t word, Address pc, unsigned vector_size) {
    std::optional<Instruction> instruction(std::in_place);
    const Encoding* row = decode_into(*instruction, {word, vector_size, pc});
    if (row == nullptr || row->format == nullptr) {
        instruction.reset();
    } else if (!instruction->is_known()) {
        row->format({word, vector_size, pc}, *instruction);
        add_effects(*instruction);
    } else if (auto& access = instruction->memory; access && !access->is_plain()) {
        access = access->writes ? std::optional(MemoryAccess{.writes = true}) : std::nullopt;
    }
    return instruction;
}

bool Instruction::reads_flags() const {
    switch (opcode) {
    case Opcode::add_with_carry:
    case Opcode::subtract_with_carry:
    case Opcode::rotate_into_flags:
    case Opcode::evaluate_into_flags:
    case Opcode::invert_carry:
    case Opcode::convert_flags:
    case Opcode::compare_to_terminate:
        return true;
    case Opcode::read_system_register:
        return system_register == SystemRegister::nzcv;
    default:
        return condition.has_value();
    }
}

bool Instruction::sets_all_flags() const {
    return has(trait::sets_flags) ||
           (opcode == Opcode::write_system_register && system_register == SystemRegister::nzcv);
}

bool condition_holds(unsigned condition, unsigned flags) {
    const bool n = (flags & 8) != 0;
    const bool z = (flags & 4) != 0;
    const bool c = (flags & 2) != 0;
    const bool v = (flags & 1) != 0;
    const std::array tests{z, c, n, v, c && !z, n == v, n == v && !z};
    return condition / 2 >= tests.size() || tests.at(condition / 2) != (condition % 2 != 0);
}

std::string_view name_of(Extension extension) {
    constexpr std::array names{
        "",      "AES",    "PMULL", "SHA1", "SHA256",   "CRC32",         "LSE",          "LSE2",      "LOR",
        "RCPC",  "RCPC2",  "RDM",   "FP16", "FHM",      "DotProd",       "FCMA",         "JSCVT",     "FRINTTS",
        "FlagM", "FlagM2", "SB",    "RNG",  "DPB",      "DPB2",          "SHA512",       "SHA3",      "SM3",
        "SM4",   "PAuth",  "FPAC",  "BTI",  "DIT",      "SSBS",          "WFxT",         "MOPS",      "CSSC",
        "I8MM",  "BF16",   "SVE",   "SVE2", "SVE2-AES", "SVE2-PMULL128", "SVE2-BitPerm", "SVE2-SHA3", "SVE2-SM4",
        "F32MM", "F64MM",  "SME",   "MTE",  "LSE128",   "RCPC3",         "LS64"};
    static_assert(names.size() == static_cast<std::size_t>(Extension::ls64) + 1);
    return names.at(static_cast<std::size_t>(extension));
}

} // namespace abide
