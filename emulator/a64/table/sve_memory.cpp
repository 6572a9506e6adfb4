// SVE's loads, stores and prefetches. Bits 24 and 23 mostly give the size of an element in memory.
#include "emulator/a64/table/sve_formats.hpp"

namespace abide::a64 {
namespace sve {
namespace {

using namespace trait;

using Layout = LaneAccess::Layout;
using Faults = LaneAccess::Faults;

/// `ldr` and `str`. Only the low 128 bits of a vector count as `data`.
bool whole_register(Word word, Instruction& out) {
    const bool is_store = word.bit(30);
    const bool is_z = word.bit(14);
    const unsigned size = is_z ? word.vector_size : word.vector_size / 8;
    (is_store ? out.n : out.d) = is_z ? v(word.d()) : p(word.d());
    out.memory =
        MemoryAccess{.reads = !is_store,
                     .writes = is_store,
                     .base = x_or_sp(word.n()),
                     .offset = (word.signed_bits(21, 16) * 8 + word.bits(12, 10)) * size,
                     .size = static_cast<std::uint16_t>(size),
                     .data = {is_z ? v(word.d()) : Register::none, Register::none, Register::none, Register::none},
                     .data_size = byte(is_z ? segment_size : 0)};
    return set_lanes(word, out, 8) && (is_z || !word.bit(4));
}

/// What all the others have in common. The sizes are given as their logarithms.
struct Described {
    MemoryAccess& access;
    LaneAccess& lanes;
};
Described describe(Word word, Instruction& out, unsigned element, unsigned lane, unsigned registers = 1) {
    const bool is_store = word.bits(31, 29) == 7;
    set_lanes(word, out, 8U << lane);
    governed(word, out);
    MemoryAccess& access =
        out.memory.emplace(MemoryAccess{.reads = !is_store,
                                        .writes = is_store,
                                        .base = x_or_sp(word.n()),
                                        .size = static_cast<std::uint16_t>(out.lanes * registers << element)});
    return {access, access.lanes.emplace(LaneAccess{.governing = out.governing,
                                                    .first = v(word.d()),
                                                    .registers = byte(registers),
                                                    .element_size = byte(1U << element),
                                                    .lane_size = byte(1U << lane),
                                                    .lanes = static_cast<std::uint16_t>(out.lanes)})};
}

/// A load gives the two sizes in falling order if it extends the sign.
Described describe_load(Word word, Instruction& out, unsigned first, unsigned second) {
    out.is_signed = first > second;
    return out.is_signed ? describe(word, out, 3 - first, 3 - second) : describe(word, out, first, second);
}

/// The offset is a register that counts elements, or an immediate that counts whole accesses.
bool add_offset(Word word, Described described, bool is_immediate) {
    auto& [access, lanes] = described;
    if (is_immediate) {
        access.offset = word.signed_bits(19, 16) * access.size;
        return true;
    }
    access.index = x(word.m());
    access.shift = byte(static_cast<unsigned>(std::countr_zero(lanes.element_size)));
    return access.index != Register::none || lanes.faults == Faults::first;
}

template <Faults Which>
bool contiguous_load(Word word, Instruction& out) {
    const Described described = describe_load(word, out, word.bits(24, 23), word.bits(22, 21));
    described.lanes.faults = Which;
    return add_offset(word, described, word.bit(15));
}

bool contiguous_store(Word word, Instruction& out) {
    return word.bits(24, 23) <= word.bits(22, 21) &&
           add_offset(word, describe(word, out, word.bits(24, 23), word.bits(22, 21)), word.bit(15));
}

bool structures(Word word, Instruction& out) {
    const Described described = describe(word, out, word.bits(24, 23), word.bits(24, 23), word.bits(22, 21) + 1);
    return add_offset(word, described, word.bits(15, 13) == 7);
}

bool repeated_segments(Word word, Instruction& out) {
    const Described described = describe(word, out, word.bits(24, 23), word.bits(24, 23));
    described.access.size = word.bit(21) ? 2 * segment_size : segment_size;
    described.lanes.layout = Layout::repeated;
    described.lanes.lanes = described.access.size / described.lanes.element_size;
    return described.access.size <= word.vector_size && add_offset(word, described, word.bit(13));
}

bool broadcast(Word word, Instruction& out) {
    const auto [access, lanes] = describe_load(word, out, word.bits(24, 23), word.bits(14, 13));
    lanes.layout = Layout::broadcast;
    access.size = lanes.element_size;
    access.offset = std::int64_t{word.bits(21, 16)} * lanes.element_size;
    return true;
}

/// Returns whether the sizes and the sign make sense together.
bool set_gathered(Word word, Instruction& out, Described described, Register offsets) {
    auto& [access, lanes] = described;
    lanes.layout = Layout::gathered;
    lanes.offsets = offsets;
    lanes.faults = access.reads && word.bit(13) && out.extension == Extension::sve ? Faults::first : Faults::all;
    access.size = lanes.element_size;
    return lanes.element_size < lanes.lane_size || (lanes.element_size == lanes.lane_size && !out.is_signed);
}

/// The lanes have `1 << Lane` bytes. If `SignBit` is not 0, the offsets have 32 bits, and it says how they are
/// extended.
template <unsigned Lane, unsigned SignBit>
bool vector_offsets(Word word, Instruction& out) {
    const Described described = describe(word, out, word.bits(24, 23), Lane);
    described.access.shift = byte(word.bit(21) ? word.bits(24, 23) : 0);
    if (SignBit != 0) {
        described.access.extend = word.bit(SignBit) ? Extend::sign_from_32 : Extend::zero_from_32;
    }
    return set_gathered(word, out, described, v(word.m())) && (!word.bit(21) || described.access.shift != 0);
}

/// The vector holds the addresses. SVE adds an immediate to them, and SVE2 a register.
template <unsigned Lane>
bool vector_bases(Word word, Instruction& out) {
    const Described described = describe(word, out, word.bits(24, 23), Lane);
    const bool adds_register = out.extension == Extension::sve2;
    described.access.base = adds_register ? x(word.m()) : Register::none;
    described.access.offset = adds_register ? 0 : word.m() << word.bits(24, 23);
    return set_gathered(word, out, described, v(word.n()));
}

bool prefetched(Word word, Instruction& out) {
    return set_lanes(word, out, 8);
}

bool prefetched_at_index(Word word, Instruction& out) {
    return prefetched(word, out) && word.m() != 31;
}

// clang-format off
constexpr auto sve_memory_table = interpreted(Extension::sve, std::to_array<Encoding>({
    {"ldr",                    "1000010 110 ...... 0.0 ... ..... .....",  Opcode::load_or_store, whole_register, is_scalable},
    {"str",                    "1110010 110 ...... 0.0 ... ..... .....",  Opcode::load_or_store, whole_register, is_scalable},
    {"prfb (32-bit offsets)",  "1.00010 00 .1 ..... 0.. ... ..... 0....", Opcode::prefetch, prefetched},
    {"prfb (64-bit offsets)",  "1100010 00 11 ..... 1.. ... ..... 0....", Opcode::prefetch, prefetched},
    {"prfb (vector)",          "1.00010 .. 00 ..... 111 ... ..... 0....", Opcode::prefetch, prefetched},
    {"prfb (immediate)",       "1000010 11 1 ...... 0.. ... ..... 0....", Opcode::prefetch, prefetched},
    {"prfb (register)",        "1000010 .. 00 ..... 110 ... ..... 0....", Opcode::prefetch, prefetched_at_index},
    {"ld1 (register)",         "1010010 .... ..... 010 ... ..... .....",  Opcode::load_or_store_lanes, contiguous_load<Faults::all>},
    {"ldff1",                  "1010010 .... ..... 011 ... ..... .....",  Opcode::load_or_store_lanes, contiguous_load<Faults::first>},
    {"ld1 (immediate)",        "1010010 .... 0.... 101 ... ..... .....",  Opcode::load_or_store_lanes, contiguous_load<Faults::all>},
    {"ldnf1",                  "1010010 .... 1.... 101 ... ..... .....",  Opcode::load_or_store_lanes, contiguous_load<Faults::none>},
    {"ldnt1, ld4 (register)",  "1010010 .... ..... 110 ... ..... .....",  Opcode::load_or_store_lanes, structures},
    {"ldnt1, ld4 (immediate)", "1010010 .... 0.... 111 ... ..... .....",  Opcode::load_or_store_lanes, structures},
    {"ld1rq (register)",       "1010010 ..00 ..... 000 ... ..... .....",  Opcode::load_or_store_lanes, repeated_segments},
    {"ld1rq (immediate)",      "1010010 ..00 0.... 001 ... ..... .....",  Opcode::load_or_store_lanes, repeated_segments},
    {"ld1ro (register)",       "1010010 ..01 ..... 000 ... ..... .....",  Opcode::load_or_store_lanes, repeated_segments, Extension::f64mm},
    {"ld1ro (immediate)",      "1010010 ..01 0.... 001 ... ..... .....",  Opcode::load_or_store_lanes, repeated_segments, Extension::f64mm},
    {"ld1r",                   "1000010 .. 1 ...... 1.. ... ..... .....", Opcode::load_or_store_lanes, broadcast},
    {"ld1 (32-bit gather)",    "1000010 .... ..... 0.. ... ..... .....",  Opcode::load_or_store_lanes, all<unsigned_if<14>, vector_offsets<2, 22>>},
    {"ld1 (32-bit offsets)",   "1100010 .... ..... 0.. ... ..... .....",  Opcode::load_or_store_lanes, all<unsigned_if<14>, vector_offsets<3, 22>>},
    {"ld1 (64-bit gather)",    "1100010 ..1. ..... 1.. ... ..... .....",  Opcode::load_or_store_lanes, all<unsigned_if<14>, vector_offsets<3, 0>>},
    {"ld1 (32-bit bases)",     "1000010 ..01 ..... 1.. ... ..... .....",  Opcode::load_or_store_lanes, all<unsigned_if<14>, vector_bases<2>>},
    {"ld1 (64-bit bases)",     "1100010 ..01 ..... 1.. ... ..... .....",  Opcode::load_or_store_lanes, all<unsigned_if<14>, vector_bases<3>>},
    {"ldnt1 (32-bit bases)",   "1000010 ..00 ..... 10. ... ..... .....",  Opcode::load_or_store_lanes, all<unsigned_if<13>, vector_bases<2>>, Extension::sve2},
    {"ldnt1 (64-bit bases)",   "1100010 ..00 ..... 1.0 ... ..... .....",  Opcode::load_or_store_lanes, all<unsigned_if<14>, vector_bases<3>>, Extension::sve2},
    {"st1 (register)",         "1110010 .... ..... 010 ... ..... .....",  Opcode::load_or_store_lanes, contiguous_store},
    {"st1 (immediate)",        "1110010 .... 0.... 111 ... ..... .....",  Opcode::load_or_store_lanes, contiguous_store},
    {"stnt1, st4 (register)",  "1110010 .... ..... 011 ... ..... .....",  Opcode::load_or_store_lanes, structures},
    {"stnt1, st4 (immediate)", "1110010 .... 1.... 111 ... ..... .....",  Opcode::load_or_store_lanes, structures},
    {"st1 (32-bit scatter)",   "1110010 ..1. ..... 1.0 ... ..... .....",  Opcode::load_or_store_lanes, vector_offsets<2, 14>},
    {"st1 (32-bit offsets)",   "1110010 ..0. ..... 1.0 ... ..... .....",  Opcode::load_or_store_lanes, vector_offsets<3, 14>},
    {"st1 (64-bit scatter)",   "1110010 ..0. ..... 101 ... ..... .....",  Opcode::load_or_store_lanes, vector_offsets<3, 0>},
    {"st1 (32-bit bases)",     "1110010 ..11 ..... 101 ... ..... .....",  Opcode::load_or_store_lanes, vector_bases<2>},
    {"st1 (64-bit bases)",     "1110010 ..10 ..... 101 ... ..... .....",  Opcode::load_or_store_lanes, vector_bases<3>},
    {"stnt1 (32-bit bases)",   "1110010 ..10 ..... 001 ... ..... .....",  Opcode::load_or_store_lanes, vector_bases<2>, Extension::sve2},
    {"stnt1 (64-bit bases)",   "1110010 ..00 ..... 001 ... ..... .....",  Opcode::load_or_store_lanes, vector_bases<3>, Extension::sve2},
}));
// clang-format on

} // namespace
} // namespace sve

std::span<const Encoding> sve_memory_encodings() {
    return sve::sve_memory_table;
}

} // namespace abide::a64
