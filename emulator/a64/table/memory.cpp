// "Loads and Stores".
#include "emulator/a64/table/encoding.hpp"

#include <algorithm>

namespace abide::a64 {
namespace {

bool is_vector_form(Word word) {
    return word.bit(26);
}

Register data_register(Word word, unsigned number) {
    return is_vector_form(word) ? v(number) : x(number);
}

unsigned size_field(Word word) {
    return 1U << word.bits(31, 30);
}

/// Moves the low `each` bytes of each register to or from [Xn].
MemoryAccess& add_transfer(Word word, Instruction& out, bool loads, std::initializer_list<Register> registers,
                           unsigned each) {
    MemoryAccess& access = out.memory.emplace(MemoryAccess{.reads = loads,
                                                           .writes = !loads,
                                                           .base = x_or_sp(word.n()),
                                                           .size = static_cast<std::uint16_t>(each * registers.size()),
                                                           .data_size = byte(each)});
    std::ranges::copy(registers, access.data.begin());
    return access;
}

/// In the order of the two-bit field that pairs and 9-bit immediates share.
enum class Indexing : std::uint8_t { offset, after, other_offset, before };

bool add_offset(Instruction& out, Indexing indexing, std::int64_t amount) {
    if (auto& access = out.memory) {
        access->offset = indexing == Indexing::after ? 0 : amount;
        if (indexing == Indexing::after || indexing == Indexing::before) {
            out.sum = Sum{access->base, access->base, amount};
        }
    }
    return true;
}

unsigned scale_of_single(Word word) {
    return word.bits(31, 30) + (is_vector_form(word) && word.bit(23) ? 4 : 0);
}

bool single(Word word, Instruction& out) {
    const unsigned size = 1U << scale_of_single(word);
    if (is_vector_form(word)) {
        add_transfer(word, out, word.bit(22), {v(word.d())}, size);
        return size <= 16;
    }
    MemoryAccess& access = add_transfer(word, out, word.bits(23, 22) != 0, {x(word.d())}, size);
    if (word.bit(23)) {
        access.signed_size = word.bit(22) ? 4 : 8;
    }
    return !word.bit(23) || size < access.signed_size;
}

bool unsigned_offset(Word word, Instruction& out) {
    return single(word, out) &&
           add_offset(out, Indexing::offset, std::int64_t{word.bits(21, 10)} << scale_of_single(word));
}

bool signed_offset(Word word, Instruction& out) {
    const auto indexing = static_cast<Indexing>(word.bits(11, 10));
    return (!is_vector_form(word) || indexing != Indexing::other_offset) && single(word, out) &&
           add_offset(out, indexing, word.signed_bits(20, 12));
}

bool register_offset(Word word, Instruction& out) {
    const bool is_valid = single(word, out);
    if (auto& access = out.memory) {
        access->index = x(word.m());
        access->shift = byte(word.bit(12) ? scale_of_single(word) : 0);
        if (!word.bit(13)) {
            access->extend = word.bit(15) ? Extend::sign_from_32 : Extend::zero_from_32;
        }
    }
    return is_valid;
}

bool pair(Word word, Instruction& out) {
    const unsigned opc = word.bits(31, 30);
    const unsigned each = 4U << (is_vector_form(word) ? opc : opc / 2);
    const bool extends_sign = !is_vector_form(word) && opc == 1;
    add_transfer(word, out, word.bit(22), {data_register(word, word.d()), data_register(word, word.a())}, each)
        .signed_size = extends_sign ? 8 : 0;
    return opc != 3 && (!extends_sign || (word.bit(22) && word.bits(24, 23) != 0)) &&
           add_offset(out, static_cast<Indexing>(word.bits(24, 23)), word.signed_bits(21, 15) * each);
}

bool literal(Word word, Instruction& out) {
    const unsigned opc = word.bits(31, 30);
    MemoryAccess& access =
        add_transfer(word, out, true, {data_register(word, word.d())}, 4U << (is_vector_form(word) ? opc : opc % 2));
    out.n = access.base = Register::pc;
    access.offset = word.signed_bits(23, 5) * 4;
    access.signed_size = !is_vector_form(word) && opc == 2 ? 8 : 0;
    return opc != 3;
}

bool literal_hint(Word word, Instruction& out) {
    out.n = Register::pc;
    out.distance = static_cast<std::int32_t>(word.signed_bits(23, 5) * 4);
    return true;
}

bool address_hint(Word word, Instruction& out) {
    out.n = x_or_sp(word.n());
    if (word.bit(24)) {
        out.immediate = word.bits(21, 10) * 8;
    } else if (word.bit(21)) {
        out.m = x(word.m());
        out.amount = word.bit(12) ? 3 : 0;
        out.source_size = word.bit(13) ? 64 : 32;
        out.is_signed = word.bit(15);
    } else {
        out.immediate = static_cast<std::uint64_t>(word.signed_bits(20, 12));
    }
    return true;
}

bool ordered(Word word, Instruction& out) {
    add_transfer(word, out, word.bit(22), {x(word.d())}, size_field(word));
    return true;
}

bool acquiring_load(Word word, Instruction& out) {
    add_transfer(word, out, true, {x(word.d())}, size_field(word));
    return true;
}

bool exclusive(Word word, Instruction& out) {
    out.d = word.bit(22) ? Register::none : x(word.m());
    if (!word.bit(21)) {
        return ordered(word, out);
    }
    add_transfer(word, out, word.bit(22), {x(word.d()), x(word.a())}, size_field(word));
    return true;
}

void add_update(Word word, Instruction& out, unsigned size) {
    out.memory = MemoryAccess{
        .reads = true, .writes = true, .base = x_or_sp(word.n()), .size = static_cast<std::uint16_t>(size)};
}

bool atomic(Word word, Instruction& out) {
    out.d = x(word.d());
    out.m = x(word.m());
    out.is_signed = !word.bit(13);
    add_update(word, out, size_field(word));
    return true;
}

bool comparand(Word word, Instruction& out) {
    const bool is_pair = out.opcode == Opcode::compare_and_swap_pair;
    out.d = x(word.m());
    out.a = x(word.d());
    add_update(word, out, size_field(word) * (is_pair ? 8 : 1));
    return !is_pair || (word.m() % 2 == 0 && word.d() % 2 == 0);
}

/// ld1-ld4 and st1-st4, on consecutive registers.
MemoryAccess& add_structures(Word word, Instruction& out, Elements elements) {
    elements.first = v(word.d());
    MemoryAccess& access = add_transfer(word, out, word.bit(22), {}, 0);
    access.size =
        static_cast<std::uint16_t>(elements.registers * elements.size * (elements.replicates ? 1 : elements.lanes));
    access.elements = elements;
    if (word.bit(23) && x(word.m()) == Register::none) {
        add_offset(out, Indexing::after, access.size);
    } else if (word.bit(23)) {
        access.step = x(word.m());
    }
    return access;
}

bool has_valid_step(Word word) {
    return word.bit(23) || word.m() == 0;
}

bool multiple_structures(Word word, Instruction& out) {
    constexpr std::array<std::uint8_t, 16> counts{4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    const std::uint8_t count = counts.at(word.bits(15, 12));
    const unsigned each = word.bit(30) ? 16 : 8;
    const unsigned size = 1U << word.bits(11, 10);
    MemoryAccess& access =
        add_structures(word, out, {.registers = count, .size = byte(size), .lanes = byte(each / size)});
    const bool interleaves = !word.bit(13);
    if (!interleaves) {
        access.data_size = byte(each);
        for (unsigned index = 0; index < count; ++index) {
            access.data.at(index) = v(word.d() + index);
        }
    }
    return count != 0 && has_valid_step(word) && (!interleaves || size != each);
}

bool single_structure(Word word, Instruction& out) {
    const std::uint8_t count = byte(word.bits(13, 13) * 2 + word.bits(21, 21) + 1);
    const unsigned scale = word.bits(15, 14);
    if (const bool replicates = scale == 3; replicates) {
        const unsigned size = 1U << word.bits(11, 10);
        add_structures(word, out,
                       {.registers = count,
                        .size = byte(size),
                        .lanes = byte((word.bit(30) ? 16 : 8) / size),
                        .replicates = true});
        return has_valid_step(word) && word.bit(22) && !word.bit(12);
    }
    const bool is_double = scale == 2 && word.bit(10);
    const unsigned size = is_double ? 8 : 1U << scale;
    const unsigned first_byte = word.bits(30, 30) << 3 | word.bits(12, 10);
    add_structures(word, out,
                   {.registers = count,
                    .size = byte(size),
                    .lanes = 1,
                    .first_lane = byte(first_byte / size),
                    .keeps_other_lanes = true});
    return has_valid_step(word) && first_byte % size == (is_double ? 1 : 0);
}

// clang-format off
constexpr auto memory_table = std::to_array<Encoding>({
    {"ldr, str (immediate)", ".. 111.01 .. . ..... .... .. ..... .....", Opcode::load_or_store, unsigned_offset},
    {"ldp, stp",             ".. 101.0. .. . ..... .... .. ..... .....", Opcode::load_or_store, pair},
    {"ldur, stur, indexed",  ".. 111.00 .. 0 ..... .... .. ..... .....", Opcode::load_or_store, signed_offset},
    {"ldr, str (register)",  ".. 111.00 .. 1 ..... .1.. 10 ..... .....", Opcode::load_or_store, register_offset},
    {"ldr (literal)",        ".. 011.00 .. . ..... .... .. ..... .....", Opcode::load_or_store, literal},
    {"ldapur, stlur",        ".. 011001 .. 0 ..... .... 00 ..... .....", Opcode::load_or_store, signed_offset, Extension::rcpc2},
    {"prfm (immediate)",     "11 111001 10 . ..... .... .. ..... .....", Opcode::prefetch, address_hint},
    {"prfum",                "11 111000 10 0 ..... .... 00 ..... .....", Opcode::prefetch, address_hint},
    {"prfm (register)",      "11 111000 10 1 ..... .1.. 10 ..... .....", Opcode::prefetch, address_hint},
    {"prfm (literal)",       "11 011000 .. . ..... .... .. ..... .....", Opcode::prefetch, literal_hint},
    {"ldar, stlr",           ".. 001000 1. 0 ..... 1... .. ..... .....", Opcode::ordered_access, ordered},
    {"ldlar, stllr",         ".. 001000 1. 0 ..... 0... .. ..... .....", Opcode::ordered_access, ordered, Extension::lor},
    {"ldapr",                ".. 111000 10 1 11111 1100 00 ..... .....", Opcode::ordered_access, acquiring_load, Extension::rcpc},
    {"ldxr, stxr",           ".. 001000 0. 0 ..... .... .. ..... .....", Opcode::exclusive_access, exclusive},
    {"ldxp, stxp",           "1. 001000 0. 1 ..... .... .. ..... .....", Opcode::exclusive_access, exclusive},
    {"ldadd",                ".. 111000 .. 1 ..... 0000 00 ..... .....", Opcode::atomic_add, atomic, Extension::lse},
    {"ldclr",                ".. 111000 .. 1 ..... 0001 00 ..... .....", Opcode::atomic_clear, atomic, Extension::lse},
    {"ldeor",                ".. 111000 .. 1 ..... 0010 00 ..... .....", Opcode::atomic_xor, atomic, Extension::lse},
    {"ldset",                ".. 111000 .. 1 ..... 0011 00 ..... .....", Opcode::atomic_set, atomic, Extension::lse},
    {"ldsmax, ldumax",       ".. 111000 .. 1 ..... 01.0 00 ..... .....", Opcode::atomic_maximum, atomic, Extension::lse},
    {"ldsmin, ldumin",       ".. 111000 .. 1 ..... 01.1 00 ..... .....", Opcode::atomic_minimum, atomic, Extension::lse},
    {"swp",                  ".. 111000 .. 1 ..... 1000 00 ..... .....", Opcode::swap, atomic, Extension::lse},
    {"cas",                  ".. 001000 1. 1 ..... .111 11 ..... .....", Opcode::compare_and_swap, comparand, Extension::lse, trait::merges},
    {"casp",                 "0. 001000 0. 1 ..... .111 11 ..... .....", Opcode::compare_and_swap_pair, comparand, Extension::lse, trait::merges},
    {"ld1-ld4 (multiple)",   "0. 001100 .. 0 ..... .... .. ..... .....", Opcode::load_or_store_lanes, multiple_structures},
    {"ld1-ld4 (single)",     "0. 001101 .. . ..... .... .. ..... .....", Opcode::load_or_store_lanes, single_structure},
});
// clang-format on

} // namespace

std::span<const Encoding> memory_encodings() {
    return memory_table;
}

} // namespace abide::a64
