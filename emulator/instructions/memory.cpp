// "Loads and Stores".
#include "emulator/instructions/encoding.hpp"
#include <algorithm>

namespace abide::a64 {
namespace {

bool is_vector_form(Word word) {
    return word.bit(26);
}

Register data_register(Word word, unsigned number) {
    return is_vector_form(word) ? v(number) : x(number);
}

/// Moves the low `each` bytes of each register to or from [Xn].
Instruction transfer(Word word, bool loads, std::initializer_list<Register> registers, unsigned each) {
    Instruction instruction{.reads = {x_or_sp(word.n())}};
    MemoryAccess& access =
        instruction.memory.emplace(MemoryAccess{.reads = loads,
                                                .writes = !loads,
                                                .base = x_or_sp(word.n()),
                                                .size = static_cast<std::uint16_t>(each * registers.size()),
                                                .data_size = static_cast<std::uint8_t>(each)});
    std::ranges::copy(registers, access.data.begin());
    (loads ? instruction.writes : instruction.reads) |= RegisterSet(registers);
    return instruction;
}

enum class Indexing : std::uint8_t { offset, before, after };

Instruction indexed(Instruction instruction, Indexing indexing, std::int64_t amount) {
    if (auto& access = instruction.memory) {
        access->offset = indexing == Indexing::after ? 0 : amount;
        if (indexing != Indexing::offset) {
            instruction.writes.add(access->base);
            instruction.sum = Sum{access->base, access->base, amount};
        }
    }
    return instruction;
}

/// The two-bit field that pairs and 9-bit immediates share.
Indexing indexing_of(unsigned field) {
    return std::array{Indexing::offset, Indexing::after, Indexing::offset, Indexing::before}.at(field);
}

unsigned scale_of_single(Word word) {
    return is_vector_form(word) && word.bit(23) ? 4 : word.bits(31, 30);
}

Instruction extending_sign(Instruction instruction, unsigned size) {
    if (auto& access = instruction.memory) {
        access->signed_size = static_cast<std::uint8_t>(size);
    }
    return instruction;
}

Instruction single(Word word) {
    if (is_vector_form(word)) {
        return transfer(word, word.bit(22), {v(word.d())}, 1U << scale_of_single(word));
    }
    if (const bool is_prefetch = word.bits(31, 30) == 0b11 && word.bits(23, 22) == 0b10; is_prefetch) {
        return {.reads = {x_or_sp(word.n())}};
    }
    const unsigned signed_size = word.bit(22) ? 4 : 8;
    return extending_sign(transfer(word, word.bits(23, 22) != 0, {x(word.d())}, 1U << scale_of_single(word)),
                          word.bit(23) ? signed_size : 0);
}

Instruction unsigned_offset(Word word) {
    return indexed(single(word), Indexing::offset, std::int64_t{word.bits(21, 10)} << scale_of_single(word));
}

Instruction signed_offset(Word word) {
    return indexed(single(word), indexing_of(word.bits(11, 10)), word.signed_bits(20, 12));
}

Instruction register_offset(Word word) {
    Instruction instruction = single(word);
    instruction.reads.add(x(word.m()));
    if (auto& access = instruction.memory) {
        access->index = x(word.m());
        access->shift = static_cast<std::uint8_t>(word.bit(12) ? scale_of_single(word) : 0);
        if (!word.bit(13)) {
            access->extend = word.bit(15) ? Extend::sign_from_32 : Extend::zero_from_32;
        }
    }
    return instruction;
}

Instruction authenticated_load(Word word) {
    const std::int64_t amount = (word.signed_bits(22, 22) * 512 + word.bits(20, 12)) * 8;
    return indexed(transfer(word, true, {x(word.d())}, 8), word.bit(11) ? Indexing::before : Indexing::offset, amount);
}

unsigned size_by_opc(Word word) {
    const unsigned opc = word.bits(31, 30);
    return 4U << (is_vector_form(word) ? opc : opc / 2);
}

Instruction pair(Word word) {
    const unsigned each = size_by_opc(word);
    const Instruction moved =
        transfer(word, word.bit(22), {data_register(word, word.d()), data_register(word, word.a())}, each);
    return indexed(extending_sign(moved, !is_vector_form(word) && word.bit(30) ? 8 : 0), indexing_of(word.bits(24, 23)),
                   word.signed_bits(21, 15) * each);
}

Instruction literal(Word word) {
    const unsigned opc = word.bits(31, 30);
    if (opc == 0b11) {
        return {}; // prfm
    }
    const Register target = data_register(word, word.d());
    const auto size = static_cast<std::uint8_t>(4U << (is_vector_form(word) ? opc : opc % 2));
    return {.writes = {target},
            .memory = MemoryAccess{.reads = true,
                                   .base = Register::pc,
                                   .offset = word.signed_bits(23, 5) * 4,
                                   .size = size,
                                   .data = {target, Register::none, Register::none, Register::none},
                                   .data_size = size}};
}

Instruction ordered(Word word) {
    return transfer(word, word.bit(22), {x(word.d())}, 1U << word.bits(31, 30));
}

Instruction acquiring_load(Word word) {
    return transfer(word, true, {x(word.d())}, 1U << word.bits(31, 30));
}

Instruction ordered_with_offset(Word word) {
    return indexed(single(word), Indexing::offset, word.signed_bits(20, 12));
}

Instruction exclusive(Word word) {
    Instruction instruction = word.bit(21)
                                  ? transfer(word, word.bit(22), {x(word.d()), x(word.a())}, 1U << word.bits(31, 30))
                                  : ordered(word);
    if (!word.bit(22)) {
        instruction.writes.add(x(word.m())); // The status.
    }
    return instruction;
}

Instruction read_modify_write(Word word, RegisterSet results, RegisterSet operands, unsigned size) {
    return {.writes = results,
            .reads = operands | RegisterSet{x_or_sp(word.n())},
            .memory = MemoryAccess{
                .reads = true, .writes = true, .base = x_or_sp(word.n()), .size = static_cast<std::uint16_t>(size)}};
}

Instruction atomic(Word word) {
    return read_modify_write(word, {x(word.d())}, {x(word.m())}, 1U << word.bits(31, 30));
}

Instruction compare_and_swap(Word word) {
    return read_modify_write(word, {x(word.m())}, {x(word.m()), x(word.d())}, 1U << word.bits(31, 30));
}

Instruction compare_and_swap_pair(Word word) {
    const RegisterSet compared{x(word.m()), x(word.m() | 1)};
    return read_modify_write(word, compared, compared | RegisterSet{x(word.d()), x(word.d() | 1)},
                             word.bit(30) ? 16 : 8);
}

/// ld1-ld4 and st1-st4, on `count` consecutive registers.
Instruction structures(Word word, unsigned count, unsigned element_size, unsigned lanes,
                       std::optional<unsigned> only_lane = {}, bool replicates = false) {
    const auto byte = [](unsigned value) { return static_cast<std::uint8_t>(value); };
    const bool loads = word.bit(22);
    const auto size = static_cast<std::uint16_t>(count * element_size * (replicates ? 1 : lanes));
    const Elements elements{
        v(word.d()), byte(count),          byte(element_size), byte(lanes), byte(only_lane.value_or(0)),
        replicates,  only_lane.has_value()};
    Instruction instruction{
        .reads = {x_or_sp(word.n())},
        .memory = MemoryAccess{
            .reads = loads, .writes = !loads, .base = x_or_sp(word.n()), .size = size, .elements = elements}};
    for (unsigned index = 0; index < count; ++index) {
        (loads ? instruction.writes : instruction.reads).add(v(word.d() + index));
    }
    if (!word.bit(23)) {
        return instruction;
    }
    if (x(word.m()) == Register::none) {
        return indexed(instruction, Indexing::after, size);
    }
    instruction.reads.add(x(word.m()));
    instruction.writes.add(x_or_sp(word.n()));
    return instruction;
}

Instruction multiple_structures(Word word) {
    constexpr std::array<unsigned, 16> counts{4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    const unsigned count = counts.at(word.bits(15, 12));
    const unsigned each = word.bit(30) ? 16 : 8;
    const unsigned element_size = 1U << word.bits(11, 10);
    Instruction instruction = structures(word, count, element_size, each / element_size);
    if (auto& access = instruction.memory; access && word.bit(13)) { // ld1 and st1 do not interleave.
        access->data_size = static_cast<std::uint8_t>(each);
        for (unsigned index = 0; index < count; ++index) {
            access->data.at(index) = v(word.d() + index);
        }
    }
    return instruction;
}

Instruction single_structure(Word word) {
    const unsigned count = word.bits(13, 13) * 2 + word.bits(21, 21) + 1;
    const unsigned scale = word.bits(15, 14);
    if (const bool replicates = scale == 3; replicates) {
        const unsigned size = 1U << word.bits(11, 10);
        return structures(word, count, size, (word.bit(30) ? 16 : 8) / size, {}, true);
    }
    const unsigned size = 1U << (scale == 2 ? scale + word.bits(10, 10) : scale);
    Instruction instruction = structures(word, count, size, 1, (word.bits(30, 30) << 3 | word.bits(12, 10)) / size);
    instruction.reads |= instruction.writes; // The other lanes are kept.
    return instruction;
}

// clang-format off
constexpr auto memory_table = std::to_array<Encoding>({
    {"Load/store register (unsigned immediate)", ".. 111.01 .. . ..... .... .. ..... .....", unsigned_offset},
    {"Load/store register pair",                 ".. 101.0. .. . ..... .... .. ..... .....", pair},
    {"Load/store register (9-bit immediate)",    ".. 111.00 .. 0 ..... .... .. ..... .....", signed_offset},
    {"Load/store register (register offset)",    ".. 111.00 .. 1 ..... .... 10 ..... .....", register_offset},
    {"LDAPR",                                    ".. 111000 .. 1 ..... 1100 00 ..... .....", acquiring_load},
    {"Atomic memory operations",                 ".. 111000 .. 1 ..... .... 00 ..... .....", atomic},
    {"Load/store register (pac)",                "11 111000 .. 1 ..... .... .1 ..... .....", authenticated_load},
    {"Load register (literal)",                  ".. 011.00 .. . ..... .... .. ..... .....", literal},
    {"LDAPR/STLR (unscaled immediate)",          ".. 011001 .. 0 ..... .... 00 ..... .....", ordered_with_offset},
    {"Compare and swap pair",                    "0. 001000 0. 1 ..... .... .. ..... .....", compare_and_swap_pair},
    {"Load/store exclusive",                     ".. 001000 0. . ..... .... .. ..... .....", exclusive},
    {"Load/store ordered",                       ".. 001000 1. 0 ..... .... .. ..... .....", ordered},
    {"Compare and swap",                         ".. 001000 1. 1 ..... .... .. ..... .....", compare_and_swap},
    {"Advanced SIMD multiple structures",        "0. 001100 .. . ..... .... .. ..... .....", multiple_structures},
    {"Advanced SIMD single structure",           "0. 001101 .. . ..... .... .. ..... .....", single_structure},
});
// clang-format on

} // namespace

std::span<const Encoding> memory_encodings() {
    return memory_table;
}

} // namespace abide::a64
