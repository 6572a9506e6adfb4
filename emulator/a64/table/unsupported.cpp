// Instructions that abide cannot execute. A run only names their extension. `abide check` also needs to know which
// registers they write, so the rows are as fine as that takes, and no finer.
// Predicates and SME's array are left out.
#include "emulator/a64/table/sve_formats.hpp"

namespace abide::a64 {
namespace {

bool to_nothing(Word /*word*/, Instruction& /*out*/) {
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
    out.traits |= trait::sets_flags;
    return to_scalar(word, out);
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

/// `addsvl`, `addspl` and `rdsvl`.
bool plus_streaming_lengths(Word word, Instruction& out) {
    sve::plus_vector_lengths(word, out);
    const auto constant = static_cast<std::int64_t>(out.immediate.value_or(0));
    out.sum = Sum{out.d, out.n, out.opcode == Opcode::subtract ? -constant : constant};
    out.opcode = Opcode::unknown;
    return true;
}

bool to_pair(Word word, Instruction& out) {
    out.writes = {x(word.d()), x(word.m())};
    return true;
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
    {"addsvl, addspl",         "00000100 0. 1 ..... 01011 ...... .....",   Extension::sme, plus_streaming_lengths},
    {"rdsvl",                  "00000100 10 1 11111 01011 ...... .....",   Extension::sme, plus_streaming_lengths},
    {"sclamp, uclamp",         "01000100 .. 0 ..... 11000. ..... .....",   Extension::sme, to_vector},
    {"revd",                   "00000101 00 1 01110 100... ..... .....",   Extension::sme, to_vector},
    {"psel",                   "00100101 .. 1 ..... 01.... 0.... 0....",   Extension::sme, to_nothing},
    {"fmopa, fmops",           "100 0000 . ........ ........ ........",    Extension::sme, to_nothing},
    {"smopa, umopa",           "101 0000 . 1....... ........ ........",    Extension::sme, to_nothing},
    {"ld1, st1 (ZA)",          "111 0000 . ........ ........ ........",    Extension::sme, to_nothing},
    {"zero",                   "11000000 00001000 00000000 ........",      Extension::sme, to_nothing},
    {"mova (to ZA)",           "11000000 .. 00000. ........ ...0....",     Extension::sme, to_nothing},
    {"addha, addva",           "11000000 1. 01000. ........ ...00...",     Extension::sme, to_nothing},
    {"mova (from ZA)",         "11000000 .. 00001. ......0. ........",     Extension::sme, to_vector},
    {"SME2",                   "1.. 0000 . ........ ........ ........",    Extension::sme},
    {"msr tco",                "1101010100 0 00 011 0100 .... 100 11111",  Extension::mte, to_nothing},
    {"ldclrp, swpp",           "00 011001 .. 1 ..... .0.. 00 ..... .....", Extension::lse128, to_pair},
    {"ldiapp, stilp",          "1. 011001 0. 0 ..... 000. 10 ..... .....", Extension::rcpc3},
    {"ld64b, st64b",           "11 111000 00 1 ..... 1... 00 ..... .....", Extension::ls64},
    {"setgp, setgm, setge",    "00 011101 11 0 ..... .... 01 ..... .....", Extension::mte},
    {"ldg, ldgm",              "11 011001 .1 1 ..... .... 00 ..... .....", Extension::mte, to_scalar},
    {"stg, st2g",              "11 011001 .. 1 ..... .... .. ..... .....", Extension::mte, tag_store},
    {"stgp",                   "01 10100. .0 . ..... .... .. ..... .....", Extension::mte, tagged_pair},
    {"addg, subg",             "1.0 100011 0 ...... 00.... ..... .....",   Extension::mte, to_scalar_or_sp},
    {"irg",                    "100 11010 110 ..... 000100 ..... .....",   Extension::mte, to_scalar_or_sp},
    {"subps",                  "101 11010 110 ..... 000000 ..... .....",   Extension::mte, to_scalar_and_flags},
    {"subp, gmi",              "100 11010 110 ..... 000.0. ..... .....",   Extension::mte, to_scalar},
});
// clang-format on

} // namespace

std::span<const Encoding> unsupported_encodings() {
    return unsupported_table;
}

} // namespace abide::a64
