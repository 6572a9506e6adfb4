// Instructions that abide cannot execute. A run only names their extension. `abide check` also needs to know which
// registers they write, so the rows are as fine as that takes, and no finer: most of SVE is "writes Zd".
// A Z register counts as the V register that is its low part. Predicates and SME's array are left out.
#include "emulator/a64/table/encoding.hpp"

namespace abide::a64 {
namespace {

bool to_nothing(Word /*word*/, Instruction& /*out*/) {
    return true;
}

bool to_flags(Word /*word*/, Instruction& out) {
    out.traits |= trait::sets_flags;
    return true;
}

bool to_vector(Word word, Instruction& out) {
    out.d = v(word.d());
    return true;
}

bool to_scalar(Word word, Instruction& out) {
    out.d = x(word.d());
    return true;
}

bool to_scalar_and_flags(Word word, Instruction& out) {
    return to_flags(word, out) && to_scalar(word, out);
}

bool to_scalar_or_sp(Word word, Instruction& out) {
    out.d = x_or_sp(word.d());
    out.n = x_or_sp(word.n());
    return true;
}

bool to_all_vectors(Word /*word*/, Instruction& out) {
    out.writes = RegisterSet::span(v(0), v(31));
    return true;
}

/// `addvl`, `addpl` and `rdvl`, and their streaming forms.
bool plus_vector_lengths(Word word, Instruction& out) {
    const bool is_read = word.bit(23);
    out.traits |= trait::is_scalable;
    out.d = is_read ? x(word.d()) : x_or_sp(word.d());
    out.sum = Sum{out.d, is_read ? Register::none : x_or_sp(word.m()),
                  word.signed_bits(10, 5) * (word.bit(22) ? word.vector_size / 8 : word.vector_size)};
    out.n = out.sum->source;
    return true;
}

/// `cntb`, `incb`, `decb` and their kin, for the pattern that counts every lane.
bool plus_lanes(Word word, Instruction& out) {
    const std::int64_t count = std::int64_t{word.bits(19, 16) + 1} * (word.vector_size >> word.bits(23, 22));
    out.traits |= trait::is_scalable;
    out.d = x(word.d());
    out.n = word.bit(20) ? out.d : Register::none;
    out.sum = Sum{out.d, out.n, word.bit(10) ? -count : count};
    return true;
}

/// `ldr` and `str` of a Z register, or of a predicate.
bool whole_register(Word word, Instruction& out) {
    const bool is_vector = word.bit(14);
    const unsigned size = is_vector ? word.vector_size : word.vector_size / 8;
    out.traits |= trait::is_scalable;
    out.memory =
        MemoryAccess{.reads = !word.bit(30),
                     .writes = word.bit(30),
                     .base = x_or_sp(word.n()),
                     .offset = (word.signed_bits(21, 16) * 8 + word.bits(12, 10)) * size,
                     .size = static_cast<std::uint16_t>(size),
                     .data = {is_vector ? v(word.d()) : Register::none, Register::none, Register::none, Register::none},
                     .data_size = byte(is_vector ? 16 : 0)};
    return true;
}

bool to_structures(Word word, Instruction& out) {
    for (unsigned index = 0; index <= word.bits(22, 21); ++index) {
        out.writes.add(v(word.d() + index));
    }
    return true;
}

/// A store whose place depends on a predicate.
bool from_lanes(Word word, Instruction& out) {
    out.memory = MemoryAccess{.writes = true};
    out.reads = {v(word.d())};
    return true;
}

bool to_pair(Word word, Instruction& out) {
    out.writes = {x(word.d()), x(word.m())};
    return true;
}

/// MOPS steps all its pointers and its count.
bool copying(Word word, Instruction& out) {
    const bool fills = word.bits(23, 22) == 3;
    out.writes = {x(word.d()), x(word.n()), fills ? Register::none : x(word.m())};
    return to_flags(word, out);
}

bool tag_store(Word word, Instruction& out) {
    if (word.bit(10)) {
        out.d = out.n = x_or_sp(word.n());
        out.sum = Sum{out.d, out.n, word.signed_bits(20, 12) * 16};
    }
    return true;
}

bool tagged_pair(Word word, Instruction& out) {
    if (word.bit(23)) {
        out.d = out.n = x_or_sp(word.n());
        out.sum = Sum{out.d, out.n, word.signed_bits(21, 15) * 16};
    }
    return true;
}

// clang-format off
constexpr auto unsupported_table = std::to_array<Encoding>({
    {"smstart, smstop",        "1101010100 0 00 011 0100 0.1. 011 11111",  Extension::sme, to_all_vectors},
    {"smstart za, smstop za",  "1101010100 0 00 011 0100 010. 011 11111",  Extension::sme, to_nothing},
    {"addsvl, addspl",         "00000100 0. 1 ..... 01011 ...... .....",   Extension::sme, plus_vector_lengths},
    {"rdsvl",                  "00000100 10 1 11111 01011 ...... .....",   Extension::sme, plus_vector_lengths},
    {"fmopa, fmops",           "100 0000 . ........ ........ ........",    Extension::sme, to_nothing},
    {"smopa, umopa",           "101 0000 . 1....... ........ ........",    Extension::sme, to_nothing},
    {"ld1, st1 (ZA)",          "111 0000 . ........ ........ ........",    Extension::sme, to_nothing},
    {"zero",                   "11000000 00001000 00000000 ........",      Extension::sme, to_nothing},
    {"mova (to ZA)",           "11000000 .. 00000. ........ ...0....",     Extension::sme, to_nothing},
    {"addha, addva",           "11000000 1. 01000. ........ ...00...",     Extension::sme, to_nothing},
    {"mova (from ZA)",         "11000000 .. 00001. ......0. ........",     Extension::sme, to_vector},
    {"SME2",                   "1.. 0000 . ........ ........ ........",    Extension::sme},
    {"addvl, addpl",           "00000100 0. 1 ..... 01010 ...... .....",   Extension::sve, plus_vector_lengths},
    {"rdvl",                   "00000100 10 1 11111 01010 ...... .....",   Extension::sve, plus_vector_lengths},
    {"cntb, incb (all)",       "00000100 .. 1 ..... 11100 . 11111 .....",  Extension::sve, plus_lanes},
    {"cntb, incb, sqincb",     "00000100 .. 1 ..... 111 ... ..... .....",  Extension::sve, to_scalar},
    {"eor3, bsl",              "00000100 .. 1 ..... 0011 1. ..... .....",  Extension::sve2, to_vector},
    {"xar",                    "00000100 .. 1 ..... 0011 01 ..... .....",  Extension::sve2, to_vector},
    {"mul, sqdmulh",           "00000100 .. 1 ..... 011 ... ..... .....",  Extension::sve2, to_vector},
    {"zip1 (predicates)",      "00000101 .. 1 ..... 010 ... ..... .....",  Extension::sve, to_nothing},
    {"lasta, clasta (to Xd)",  "00000101 .. 1 .000. 101 ... ..... .....",  Extension::sve, to_scalar},
    {"SVE integers",           "0000010. ........ ........ ........",      Extension::sve, to_vector},
    {"cmpeq, cmphi",           "00100100 ........ ........ ........",      Extension::sve, to_flags},
    {"cntp",                   "00100101 .. 100 ... 10 .... ..... .....",  Extension::sve, to_scalar},
    {"incp (vector)",          "00100101 .. 101 ... 10000 .. .... .....",  Extension::sve, to_vector},
    {"incp (scalar)",          "00100101 .. 101 ... 10001 .. .... .....",  Extension::sve, to_scalar},
    {"add, dup (immediate)",   "00100101 .. 1 ..... 11 .... ..... .....",  Extension::sve, to_vector},
    {"whilelo, ctermeq",       "00100101 .. 1 ..... 00 .... ..... .....",  Extension::sve, to_flags},
    {"cmpeq (immediate)",      "00100101 .. 0 ..... .0 .... ..... .....",  Extension::sve, to_flags},
    {"ptrues, pfirst, pnext",  "00100101 .. 0 11..1 11 .... ..... .....",  Extension::sve, to_flags},
    {"ands, brkas, ptest",     "00100101 .1 0 ..... .1 .... ..... .....",  Extension::sve, to_flags},
    {"other predicates",       "00100101 ........ ........ ........",      Extension::sve, to_nothing},
    {"match, nmatch",          "01000101 .. 1 ..... 100 ... ..... .....",  Extension::sve2, to_flags},
    {"sdot, udot",             "01000100 1. . ..... 00000 . ..... .....",  Extension::sve, to_vector},
    {"usdot",                  "01000100 10 0 ..... 011110 ..... .....",   Extension::i8mm, to_vector},
    {"usdot (indexed)",        "01000100 10 1 ..... 00011 . ..... .....",  Extension::i8mm, to_vector},
    {"smmla",                  "01000101 .. 0 ..... 100110 ..... .....",   Extension::i8mm, to_vector},
    {"SVE2 integers",          "0100010. ........ ........ ........",      Extension::sve2, to_vector},
    {"fcmeq",                  "01100101 .. 0 ..... .1. ... ..... .....",  Extension::sve, to_nothing},
    {"fcmeq (zero)",           "01100101 .. 0 100.. 001 ... ..... .....",  Extension::sve, to_nothing},
    {"SVE floating point",     "0110010. ........ ........ ........",      Extension::sve, to_vector},
    {"ldr (Z, predicate)",     "1000010 110 ...... 0.0 ... ..... .....",   Extension::sve, whole_register},
    {"str (Z, predicate)",     "1110010 110 ...... 0.0 ... ..... .....",   Extension::sve, whole_register},
    {"prfb (gather)",          "1.00010 00. 1 ..... 0.. ... ..... 0....",  Extension::sve, to_nothing},
    {"prfb (64-bit gather)",   "1100010 001 1 ..... 1.. ... ..... 0....",  Extension::sve, to_nothing},
    {"prfb (immediate)",       "1000010 111 ...... 0.. ... ..... 0....",   Extension::sve, to_nothing},
    {"prfb (register)",        "1000010 ..0 0 ..... 110 ... ..... 0....",  Extension::sve, to_nothing},
    {"prfb (vector)",          "1.00010 ..0 0 ..... 111 ... ..... 0....",  Extension::sve, to_nothing},
    {"ld2-ld4 (immediate)",    "1010010 ... . 0.... 111 ... ..... .....",  Extension::sve, to_structures},
    {"ld2-ld4 (register)",     "1010010 ... . ..... 110 ... ..... .....",  Extension::sve, to_structures},
    {"SVE stores",             "1110010 . ........ ........ ........",     Extension::sve, from_lanes},
    {"SVE loads",              "1..0010 . ........ ........ ........",     Extension::sve, to_vector},
    {"wfet, wfit",             "1101010100 0 00 011 0001 0000 00. .....",  Extension::wfxt, to_nothing},
    {"msr (dit, ssbs, tco)",   "1101010100 0 00 011 0100 .... ... 11111",  Extension::none, to_nothing},
    {"pacga",                  "100 11010 110 ..... 001100 ..... .....",   Extension::pauth, to_scalar},
    {"smax (immediate)",       ".00 100011 100 .... ...... ..... .....",   Extension::cssc, to_scalar},
    {"smax",                   ".00 11010 110 ..... 0110.. ..... .....",   Extension::cssc, to_scalar},
    {"ctz, cnt",               ".10 11010 110 00000 00011. ..... .....",   Extension::cssc, to_scalar},
    {"abs",                    ".10 11010 110 00000 001000 ..... .....",   Extension::cssc, to_scalar},
    {"ldclrp, swpp",           "00 011001 .. 1 ..... .0.. 00 ..... .....", Extension::lse128, to_pair},
    {"ldiapp, stilp",          "1. 011001 0. 0 ..... 000. 10 ..... .....", Extension::rcpc3},
    {"cpy, set",               "00 011.01 .. 0 ..... .... 01 ..... .....", Extension::mops, copying},
    {"ld64b, st64b",           "11 111000 00 1 ..... 1... 00 ..... .....", Extension::ls64},
    {"ldg, ldgm",              "11 011001 .1 1 ..... .... 00 ..... .....", Extension::mte, to_scalar},
    {"stg, st2g",              "11 011001 .. 1 ..... .... .. ..... .....", Extension::mte, tag_store},
    {"stgp",                   "01 10100. .0 . ..... .... .. ..... .....", Extension::mte, tagged_pair},
    {"addg, subg",             "1.0 100011 0 ...... 00.... ..... .....",   Extension::mte, to_scalar_or_sp},
    {"irg",                    "100 11010 110 ..... 000100 ..... .....",   Extension::mte, to_scalar_or_sp},
    {"subps",                  "101 11010 110 ..... 000000 ..... .....",   Extension::mte, to_scalar_and_flags},
    {"subp, gmi",              "100 11010 110 ..... 000.0. ..... .....",   Extension::mte, to_scalar},
    {"smmla, usmmla",          "01.0 1110 10 0 ..... 1010.1 ..... .....",  Extension::i8mm, to_vector},
    {"usdot",                  "0.00 1110 10 0 ..... 100111 ..... .....",  Extension::i8mm, to_vector},
    {"usdot (by element)",     "0.00 1111 .0 . ..... 1111.0 ..... .....",  Extension::i8mm, to_vector},
    {"bfdot, bfmmla",          "0.10 1110 .1 0 ..... 111.11 ..... .....",  Extension::bf16, to_vector},
    {"bfdot (by element)",     "0.00 1111 .1 . ..... 1111.0 ..... .....",  Extension::bf16, to_vector},
    {"bfcvtn",                 "0.00 1110 10 1 00001 011010 ..... .....",  Extension::bf16, to_vector},
    {"bfcvt",                  "0001 1110 01 1 00011 010000 ..... .....",  Extension::bf16, to_vector},
});
// clang-format on

} // namespace

std::span<const Encoding> unsupported_encodings() {
    return unsupported_table;
}

} // namespace abide::a64
