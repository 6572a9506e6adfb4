// SVE's instructions that make predicates from integers, or from other predicates.
#include "emulator/a64/table/sve_formats.hpp"

namespace abide::a64 {
namespace sve {
namespace {

using namespace sizes;
using namespace trait;

constexpr Format wide_comparison = all<comparison, shaped<Shape::wide_second>>;

bool against_immediate(Word word, Instruction& out) {
    comparison(word, out);
    out.m = Register::none;
    out.is_signed = word.bit(24);
    out.immediate = in_each_lane(
        out.is_signed ? static_cast<std::uint64_t>(word.signed_bits(20, 16)) : word.bits(20, 14), out.size);
    return true;
}

bool to_predicate(Word word, Instruction& out) {
    out.d = p(word.bits(3, 0));
    return set_lanes(word, out, size_field(word));
}

bool two_predicates(Word word, Instruction& out) {
    to_predicate(word, out);
    out.traits |= word.bit(22) ? sets_flags : 0;
    out.governing = p(word.bits(13, 10));
    out.n = p(word.bits(8, 5));
    return set_lanes(word, out, 8);
}

bool three_predicates(Word word, Instruction& out) {
    out.m = p(word.bits(19, 16));
    return two_predicates(word, out);
}

bool broken(Word word, Instruction& out) {
    two_predicates(word, out);
    std::swap(out.n, out.m);
    return !word.bit(22) || !word.bit(4);
}

bool only_tested(Word word, Instruction& out) {
    two_predicates(word, out);
    out.d = Register::none;
    return true;
}

bool by_pattern(Word word, Instruction& out) {
    to_predicate(word, out);
    out.amount = lanes_in_pattern(word.n(), out.lanes);
    return true;
}

bool stepped(Word word, Instruction& out) {
    to_predicate(word, out);
    out.n = out.d;
    out.governing = p(word.bits(8, 5));
    return true;
}

/// FFR is set whole, or from a predicate.
bool to_ffr(Word word, Instruction& out) {
    set_lanes(word, out, 8);
    out.d = Register::ffr;
    out.amount = out.lanes;
    out.n = word.bit(18) ? Register::none : p(word.bits(8, 5));
    return true;
}

bool from_ffr(Word word, Instruction& out) {
    to_predicate(word, out);
    out.n = Register::ffr;
    out.governing = word.bit(16) ? Register::none : p(word.bits(8, 5));
    return set_lanes(word, out, 8);
}

/// `source_size` is that of the two general registers.
bool bounds(Word word, Instruction& out) {
    to_predicate(word, out);
    out.n = x(word.n());
    out.m = x(word.m());
    out.source_size = word.bit(12) ? 64 : 32;
    out.is_upper = !word.bit(10);
    return true;
}

bool terminators(Word word, Instruction& out) {
    out.n = x(word.n());
    out.m = x(word.m());
    return set_lanes(word, out, word.bit(22) ? 64 : 32);
}

// clang-format off
constexpr auto sve_predicates_table = interpreted(Extension::sve, std::to_array<Encoding>({
    // "Less" is "not greater or equal".
    {"cmphs, cmphi",             "00100100 .. 0 ..... 000 ... ..... .....", Opcode::compare_greater, all<comparison, unless<4, or_equal>>, sets_flags},
    {"cmpge, cmpgt",             "00100100 .. 0 ..... 100 ... ..... .....", Opcode::compare_greater, all<comparison, as_signed, unless<4, or_equal>>, sets_flags},
    {"cmpeq, cmpne",             "00100100 .. 0 ..... 101 ... ..... .....", Opcode::compare_equal, all<comparison, with<4, inverts>>, sets_flags},
    {"cmpeq, cmpne (wide)",      "00100100 .. 0 ..... 001 ... ..... .....", Opcode::compare_equal, all<wide_comparison, as_signed, with<4, inverts>>, sets_flags, bhs},
    {"cmpge, cmpls (wide)",      "00100100 .. 0 ..... .1. ... ..... .....", Opcode::compare_greater, all<wide_comparison, unsigned_if<15>, with<13, inverts>, unless<4, or_equal>>, sets_flags, bhs},
    {"cmphs, cmpls (immediate)", "00100100 .. 1 ....... . ... ..... .....", Opcode::compare_greater, all<against_immediate, with<13, inverts>, unless<4, or_equal>>, sets_flags},
    {"cmpge, cmple (immediate)", "00100101 .. 0 ..... 00. ... ..... .....", Opcode::compare_greater, all<against_immediate, with<13, inverts>, unless<4, or_equal>>, sets_flags},
    {"cmpeq, cmpne (immediate)", "00100101 .. 0 ..... 100 ... ..... .....", Opcode::compare_equal, all<against_immediate, with<4, inverts>>, sets_flags},
    {"and, bic",                 "00100101 0. 00 .... 01 .... 0.... .....", Opcode::predicate_and, all<three_predicates, with<4, inverts>>},
    {"eor",                      "00100101 0. 00 .... 01 .... 1.... 0....", Opcode::predicate_xor, three_predicates},
    {"sel",                      "00100101 00 00 .... 01 .... 1.... 1....", Opcode::predicate_select, three_predicates},
    {"orr, orn",                 "00100101 1. 00 .... 01 .... 0.... .....", Opcode::predicate_or, all<three_predicates, with<4, inverts>>},
    {"nor",                      "00100101 1. 00 .... 01 .... 1.... 0....", Opcode::predicate_or, three_predicates, negates},
    {"nand",                     "00100101 1. 00 .... 01 .... 1.... 1....", Opcode::predicate_and, three_predicates, negates},
    {"ptest",                    "00100101 01 010000 11 .... 0.... 00000",  Opcode::test_predicate, only_tested},
    {"ptrue",                    "00100101 .. 01100. 111000 ..... 0....",   Opcode::predicate_constant, all<by_pattern, with<16, sets_flags>>},
    {"pfalse",                   "00100101 00 011000 111001 00000 0....",   Opcode::predicate_constant, to_predicate},
    {"setffr",                   "00100101 00 101100 100100 00000 00000",   Opcode::predicate_constant, to_ffr},
    {"wrffr",                    "00100101 00 101000 100100 0.... 00000",   Opcode::predicate_or, to_ffr},
    {"rdffr",                    "00100101 00 011001 111100 00000 0....",   Opcode::predicate_or, from_ffr},
    {"rdffr (predicated)",       "00100101 0. 011000 111100 0.... 0....",   Opcode::predicate_or, all<from_ffr, with<22, sets_flags>>},
    {"pfirst",                   "00100101 01 011000 110000 0.... 0....",   Opcode::first_active, all<stepped, lanes_of<8>>, sets_flags},
    {"pnext",                    "00100101 .. 011001 110001 0.... 0....",   Opcode::next_active, stepped, sets_flags},
    {"brka, brkb",               "00100101 .. 010000 01 .... 0.... .....",  Opcode::break_at_first, all<broken, unless<23, or_equal>, with<4, merges>>},
    {"brkpa, brkpb",             "00100101 0. 00 .... 11 .... 0.... .....", Opcode::break_at_first, all<three_predicates, unless<4, or_equal>>},
    {"brkn",                     "00100101 0. 011000 01 .... 0.... 0....",  Opcode::propagate_break, two_predicates, merges},
    {"whilelt, whilels",         "00100101 .. 1 ..... 000..1 ..... .....",  Opcode::while_in_order, all<bounds, unsigned_if<11>, with<4, or_equal>>, sets_flags},
    {"whilege, whilehi",         "00100101 .. 1 ..... 000..0 ..... .....",  Opcode::while_in_order, all<bounds, unsigned_if<11>, unless<4, or_equal>>, Extension::sve2, sets_flags},
    {"whilewr, whilerw",         "00100101 .. 1 ..... 001100 ..... .....",  Opcode::while_no_conflict, all<bounds, with<4, by_magnitude>>, Extension::sve2, sets_flags},
    {"ctermeq, ctermne",         "00100101 1. 1 ..... 001000 ..... .0000",  Opcode::compare_to_terminate, all<terminators, with<4, inverts>>},
    {"match, nmatch",            "01000101 0. 1 ..... 100 ... ..... .....", Opcode::match_lanes, all<comparison, with<4, inverts>>, Extension::sve2, sets_flags},
}));
// clang-format on

} // namespace
} // namespace sve

std::span<const Encoding> sve_predicate_encodings() {
    return sve::sve_predicates_table;
}

} // namespace abide::a64
