// SVE's constants, copies and permutations.
#include "emulator/a64/table/sve_formats.hpp"

namespace abide::a64 {
namespace sve {
namespace {

using namespace sizes;
using namespace trait;

bool copied(Word word, Instruction& out) {
    out.m = v(word.n());
    return unary(word, out);
}

bool widely_governed(Word word, Instruction& out) {
    out.governing = p(word.bits(19, 16));
    return true;
}

bool signed_constant(Word word, Instruction& out) {
    only_result(word, out);
    out.immediate =
        in_each_lane(static_cast<std::uint64_t>(word.signed_bits(12, 5)) << (word.bit(13) ? 8 : 0), out.size);
    return out.size > 8 || !word.bit(13);
}

bool floating_constant(Word word, Instruction& out) {
    only_result(word, out);
    if (out.size > 8) {
        out.immediate = in_each_lane(expand_float(word.bits(12, 5), out.size), out.size);
    }
    return out.size > 8;
}

bool mask_constant(Word word, Instruction& out) {
    out.immediate = expand_bit_mask(word.bits(17, 5), 64);
    return only_result(word, out) && out.immediate;
}

bool from_general(Word word, Instruction& out) {
    out.n = x_or_sp(word.n());
    return only_result(word, out);
}

bool from_first_lane(Word word, Instruction& out) {
    out.element = 0;
    return merging_unary(word, out);
}

/// The lowest set bit gives the size, and those above it the index, which counts through the whole vector.
bool from_any_lane(Word word, Instruction& out) {
    const auto scale = static_cast<unsigned>(std::countr_zero(word.m()));
    if (word.m() == 0) {
        return false;
    }
    unary(word, out);
    out.element = byte((word.bits(23, 22) << 5 | word.m()) >> (scale + 1));
    return set_lanes(word, out, 8U << scale);
}

bool inserted(Word word, Instruction& out) {
    destructive(word, out);
    out.m = word.bit(20) ? out.m : x(word.n());
    return true;
}

/// The sources are two registers in a row.
bool from_pair(Word word, Instruction& out) {
    out.m = v(word.n() + 1);
    return unary(word, out);
}

bool byte_offset(Word word, Instruction& out) {
    out.amount = word.m() << 3 | word.bits(12, 10);
    return set_lanes(word, out, 8);
}

template <unsigned Registers>
bool table_of(Word word, Instruction& out) {
    out.amount = Registers;
    return binary(word, out);
}

bool unpacked(Word word, Instruction& out) {
    unary(word, out);
    out.source_size /= 2;
    return true;
}

bool reversed_within_lanes(Word word, Instruction& out) {
    merging_unary(word, out);
    out.amount = out.size;
    out.source_size = word.bits(17, 16) == 3 ? 1 : 8U << word.bits(17, 16);
    return out.source_size < out.size;
}

bool whole_segments(Word word, Instruction& out) {
    binary(word, out);
    return set_lanes(word, out, 128) && out.lanes > 1;
}

bool predicate_lanes(Word word, Instruction& out) {
    out.d = p(word.bits(3, 0));
    out.n = p(word.bits(8, 5));
    out.m = word.bit(20) ? Register::none : p(word.bits(19, 16));
    return set_lanes(word, out, size_field(word));
}

bool unpacked_predicate(Word word, Instruction& out) {
    predicate_lanes(word, out);
    set_lanes(word, out, 16);
    out.source_size = 8;
    return true;
}

bool last_to_general(Word word, Instruction& out) {
    reduction(word, out);
    out.d = x(word.d());
    return true;
}

bool selected(Word word, Instruction& out) {
    out.governing = p(word.bits(13, 10));
    return binary(word, out);
}

// clang-format off
constexpr auto sve_moves_table = interpreted(Extension::sve, std::to_array<Encoding>({
    {"movprfx",                 "00000100 00 1 00000 101111 ..... .....",  Opcode::vector_or, copied},
    {"movprfx (predicated)",    "00000100 .. 010 00. 001 ... ..... .....", Opcode::vector_or, all<copied, governed, with<16, merges>>},
    {"dupm",                    "00000101 11 0000 ............. .....",    Opcode::vector_constant, mask_constant},
    {"dup (immediate)",         "00100101 .. 111 00 011 ......... .....",  Opcode::vector_constant, signed_constant},
    {"fdup",                    "00100101 .. 111 00 1110 ........ .....",  Opcode::vector_constant, floating_constant},
    {"cpy (immediate)",         "00000101 .. 01 .... 0 .......... .....",  Opcode::vector_constant, all<signed_constant, widely_governed, with<14, merges>>},
    {"fcpy",                    "00000101 .. 01 .... 110 ........ .....",  Opcode::vector_constant, all<floating_constant, widely_governed>, merges},
    {"dup (scalar)",            "00000101 .. 1 00000 001110 ..... .....",  Opcode::duplicate, from_general},
    {"dup (indexed)",           "00000101 .. 1 ..... 001000 ..... .....",  Opcode::duplicate, from_any_lane},
    {"cpy (scalar)",            "00000101 .. 101000 101 ... ..... .....",  Opcode::duplicate, all<from_general, merging>},
    {"cpy (lane)",              "00000101 .. 100000 100 ... ..... .....",  Opcode::duplicate, from_first_lane},
    {"sel",                     "00000101 .. 1 ..... 11 .... ..... .....", Opcode::select_lanes, selected},
    {"ext",                     "00000101 001 ..... 000 ... ..... .....",  Opcode::extract_bytes, all<destructive, byte_offset>},
    {"ext (pair)",              "00000101 011 ..... 000 ... ..... .....",  Opcode::extract_bytes, all<from_pair, byte_offset>, Extension::sve2},
    {"insr",                    "00000101 .. 1 .0100 001110 ..... .....",  Opcode::insert_first, inserted},
    {"rev",                     "00000101 .. 1 11000 001110 ..... .....",  Opcode::reverse_lanes, unary},
    {"sunpklo, uunpkhi",        "00000101 .. 1100 .. 001110 ..... .....",  Opcode::unpack, all<unpacked, unsigned_if<17>, top_if<16>>, 0, bhs},
    {"tbl",                     "00000101 .. 1 ..... 001100 ..... .....",  Opcode::table_lookup, table_of<1>},
    {"tbl (pair)",              "00000101 .. 1 ..... 001010 ..... .....",  Opcode::table_lookup, table_of<2>, Extension::sve2},
    {"tbx",                     "00000101 .. 1 ..... 001011 ..... .....",  Opcode::table_lookup, table_of<1>, Extension::sve2, merges},
    {"zip1, zip2",              "00000101 .. 1 ..... 011 00. ..... .....", Opcode::zip, all<binary, top_if<10>>},
    {"uzp1, uzp2",              "00000101 .. 1 ..... 011 01. ..... .....", Opcode::unzip, all<binary, top_if<10>>},
    {"trn1, trn2",              "00000101 .. 1 ..... 011 10. ..... .....", Opcode::transpose, all<binary, top_if<10>>},
    {"zip1, zip2 (segments)",   "00000101 10 1 ..... 000 00. ..... .....", Opcode::zip, all<whole_segments, top_if<10>>, Extension::f64mm},
    {"uzp1, uzp2 (segments)",   "00000101 10 1 ..... 000 01. ..... .....", Opcode::unzip, all<whole_segments, top_if<10>>, Extension::f64mm},
    {"trn1, trn2 (segments)",   "00000101 10 1 ..... 000 11. ..... .....", Opcode::transpose, all<whole_segments, top_if<10>>, Extension::f64mm},
    {"zip1, zip2 (predicates)", "00000101 .. 10 .... 010 00. 0.... 0....", Opcode::zip, all<predicate_lanes, top_if<10>>},
    {"uzp1, uzp2 (predicates)", "00000101 .. 10 .... 010 01. 0.... 0....", Opcode::unzip, all<predicate_lanes, top_if<10>>},
    {"trn1, trn2 (predicates)", "00000101 .. 10 .... 010 10. 0.... 0....", Opcode::transpose, all<predicate_lanes, top_if<10>>},
    {"rev (predicate)",         "00000101 .. 11 0100 010 000 0.... 0....", Opcode::reverse_lanes, predicate_lanes},
    {"punpklo, punpkhi",        "00000101 00 11 000. 010 000 0.... 0....", Opcode::unpack, all<unpacked_predicate, top_if<16>>},
    {"compact",                 "00000101 1. 100001 100 ... ..... .....",  Opcode::compact, all<unary, governed>},
    {"splice",                  "00000101 .. 101100 100 ... ..... .....",  Opcode::splice, all<destructive, governed>},
    {"splice (pair)",           "00000101 .. 101101 100 ... ..... .....",  Opcode::splice, all<from_pair, governed>, Extension::sve2},
    {"revb, rbit",              "00000101 .. 1001.. 100 ... ..... .....",  Opcode::vector_reverse, reversed_within_lanes},
    {"lasta, lastb",            "00000101 .. 10000. 101 ... ..... .....",  Opcode::extract_last, all<last_to_general, unless<16, increments>>},
    {"clasta, clastb",          "00000101 .. 11000. 101 ... ..... .....",  Opcode::extract_last, all<last_to_general, unless<16, increments>>, merges},
    {"lasta, lastb (lane)",     "00000101 .. 10001. 100 ... ..... .....",  Opcode::extract_last, all<reduction, unless<16, increments>>},
    {"clasta, clastb (lane)",   "00000101 .. 10101. 100 ... ..... .....",  Opcode::extract_last, all<reduction, unless<16, increments>>, merges},
    {"clasta, clastb (vector)", "00000101 .. 10100. 100 ... ..... .....",  Opcode::extract_last, all<merging_unary, unless<16, increments>>},
}));
// clang-format on

} // namespace
} // namespace sve

std::span<const Encoding> sve_move_encodings() {
    return sve::sve_moves_table;
}

} // namespace abide::a64
