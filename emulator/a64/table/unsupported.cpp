// Instructions that abide cannot execute. A report names their extension.
#include "emulator/a64/table/encoding.hpp"

namespace abide::a64 {
namespace {

// clang-format off
constexpr auto unsupported_table = std::to_array<Encoding>({
    {"smstart, smstop",     "1101010100 0 00 011 0100 .... 011 11111", Extension::sme},
    {"SME",                 "1.. 0000 . ........ ........ ........",   Extension::sme},
    {"SVE",                 "... 0010 . ........ ........ ........",   Extension::sve},
    {"wfet, wfit",          "1101010100 0 00 011 0001 0000 00. .....", Extension::wfxt},
    {"pacga",               "100 11010 110 ..... 001100 ..... .....",  Extension::pauth},
    {"smax (immediate)",    ".00 100011 100 .... ...... ..... .....",  Extension::cssc},
    {"smax",                ".00 11010 110 ..... 0110.. ..... .....",  Extension::cssc},
    {"ctz, cnt",            ".10 11010 110 00000 00011. ..... .....",  Extension::cssc},
    {"abs",                 ".10 11010 110 00000 001000 ..... .....",  Extension::cssc},
    {"ldclrp, swpp",        "00 011001 .. 1 ..... .0.. 00 ..... .....", Extension::lse128},
    {"ldiapp, stilp",       "1. 011001 0. 0 ..... 000. 10 ..... .....", Extension::rcpc3},
    {"cpy, set",            ".. 011.01 .. 0 ..... .... 01 ..... .....", Extension::mops},
    {"ld64b, st64b",        "11 111000 00 1 ..... 1... 00 ..... .....", Extension::ls64},
    {"stg, ldg",            "11 011001 .. 1 ..... .... .. ..... .....", Extension::mte},
    {"stgp",                "01 10100. .0 . ..... .... .. ..... .....", Extension::mte},
    {"addg, subg",          "1.0 100011 0 ...... 00.... ..... .....",  Extension::mte},
    {"subp, irg, gmi",      "10. 11010 110 ..... 000.0. ..... .....",  Extension::mte},
    {"smmla, usmmla",       "01.0 1110 10 0 ..... 1010.1 ..... .....", Extension::i8mm},
    {"usdot",               "0.00 1110 10 0 ..... 100111 ..... .....", Extension::i8mm},
    {"usdot (by element)",  "0.00 1111 .0 . ..... 1111.0 ..... .....", Extension::i8mm},
    {"bfdot, bfmmla",       "0.10 1110 .1 0 ..... 111.11 ..... .....", Extension::bf16},
    {"bfdot (by element)",  "0.00 1111 .1 . ..... 1111.0 ..... .....", Extension::bf16},
    {"bfcvtn",              "0.00 1110 10 1 00001 011010 ..... .....", Extension::bf16},
    {"bfcvt",               "0001 1110 01 1 00011 010000 ..... .....", Extension::bf16},
});
// clang-format on

} // namespace

std::span<const Encoding> unsupported_encodings() {
    return unsupported_table;
}

} // namespace abide::a64
