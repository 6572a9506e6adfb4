// The extensions since Armv8.4 that Unicorn lacks, apart from SVE and pointer authentication.
#include "emulator/a64/table/vector_formats.hpp"

namespace abide::a64 {
namespace {

using namespace trait;

bool scalar_unary(Word word, Instruction& out) {
    out.size = out.source_size = word.bit(31) ? 64 : 32;
    out.d = x(word.d());
    out.n = x(word.n());
    return true;
}

bool scalar_extreme(Word word, Instruction& out) {
    const bool has_register = word.bit(27);
    out.is_signed = !word.bit(has_register ? 10 : 18);
    if (has_register) {
        out.m = x(word.m());
    } else {
        out.immediate = out.is_signed ? static_cast<std::uint64_t>(word.signed_bits(17, 10)) : word.bits(17, 10);
    }
    return scalar_unary(word, out);
}

/// Each copy or fill is three instructions. Here the first does all the work, and the others find none left.
bool copy_or_fill(Word word, Instruction& out) {
    const bool fills = out.opcode == Opcode::fill_memory;
    const unsigned part = fills ? word.bits(15, 14) : word.bits(23, 22);
    out.traits |= part == 0 ? sets_flags : 0;
    out.memory = MemoryAccess{.reads = !fills,
                              .writes = true,
                              .base = x(word.d()),
                              .count = x(word.n()),
                              .source = fills ? Register::none : x(word.m())};
    out.m = x(word.m());
    out.n = x(word.n());
    out.writes = {x(word.d()), out.n, out.memory->source};
    const bool are_distinct = word.d() != word.n() && word.d() != word.m() && word.n() != word.m();
    return part != 3 && are_distinct && word.d() != 31 && word.n() != 31 && (fills || word.m() != 31);
}

template <std::uint64_t Mode>
bool mode_bit(Word word, Instruction& out) {
    out.size = 64;
    out.amount = std::countr_zero(Mode);
    if (word.bit(20)) {
        (word.bit(21) ? out.d : out.n) = x(word.d());
    } else {
        out.immediate = word.bit(8) ? Mode : 0;
    }
    return true;
}

bool with_timeout(Word word, Instruction& out) {
    out.n = x(word.d());
    return true;
}

bool mixed_dot(Word word, Instruction& out) {
    simd::dot_operands(word, out);
    out.is_signed = !word.bit(23);
    out.is_second_signed = !out.is_signed;
    return true;
}

bool matrices_of_bytes(Word word, Instruction& out) {
    simd::dot_operands(word, out);
    out.is_second_signed = !word.bit(29);
    out.is_signed = out.is_second_signed && !word.bit(11);
    return !word.bit(29) || !word.bit(11);
}

bool pairs_of_bfloats(Word word, Instruction& out) {
    simd::dot_operands(word, out);
    out.source_size = 16;
    return true;
}

/// Bit 30 chooses the odd lanes, as in SVE.
bool alternate_bfloats(Word word, Instruction& out) {
    out.d = out.a = v(word.d());
    out.n = v(word.n());
    out.size = 32;
    out.source_size = 16;
    out.lanes = 4;
    out.shape = Shape::widening;
    out.is_upper = out.is_second_upper = word.bit(30);
    return simd::set_second_source(word, out, 16);
}

bool into_bfloats(Word word, Instruction& out) {
    return simd::set_lanes(word, out, 16, Shape::narrowing);
}

// clang-format off
constexpr auto recent_table = interpreted(Extension::cssc, std::to_array<Encoding>({
    {"abs",                  ".10 11010 110 00000 001000 ..... .....",   Opcode::scalar_absolute, scalar_unary},
    {"cnt",                  ".10 11010 110 00000 000111 ..... .....",   Opcode::count_set_bits, scalar_unary},
    {"ctz",                  ".10 11010 110 00000 000110 ..... .....",   Opcode::count_trailing_zeros, scalar_unary},
    {"smax, umax",           ".00 11010 110 ..... 01100. ..... .....",   Opcode::scalar_maximum, scalar_extreme},
    {"smin, umin",           ".00 11010 110 ..... 01101. ..... .....",   Opcode::scalar_minimum, scalar_extreme},
    {"smax (immediate)",     ".00 100011 100 0. ........ ..... .....",  Opcode::scalar_maximum, scalar_extreme},
    {"smin (immediate)",     ".00 100011 100 1. ........ ..... .....",  Opcode::scalar_minimum, scalar_extreme},
    {"setp, setm, sete",     "00 011001 11 0 ..... .... 01 ..... .....", Opcode::fill_memory, copy_or_fill, Extension::mops},
    {"cpyfp, cpyfm, cpyfe",  "00 011001 .. 0 ..... .... 01 ..... .....", Opcode::copy_memory, copy_or_fill, Extension::mops, increments},
    {"cpyp, cpym, cpye",     "00 011101 .. 0 ..... .... 01 ..... .....", Opcode::copy_memory, copy_or_fill, Extension::mops},
    {"msr dit (immediate)",  "1101010100 0 00 011 0100 000. 010 11111",  Opcode::write_mode, mode_bit<pstate::dit>, Extension::dit},
    {"msr dit",              "1101010100 0 11 011 0100 0010 101 .....",  Opcode::write_mode, mode_bit<pstate::dit>, Extension::dit},
    {"mrs dit",              "1101010100 1 11 011 0100 0010 101 .....",  Opcode::read_mode, mode_bit<pstate::dit>, Extension::dit},
    {"msr ssbs (immediate)", "1101010100 0 00 011 0100 000. 001 11111",  Opcode::write_mode, mode_bit<pstate::ssbs>, Extension::ssbs},
    {"msr ssbs",             "1101010100 0 11 011 0100 0010 110 .....",  Opcode::write_mode, mode_bit<pstate::ssbs>, Extension::ssbs},
    {"mrs ssbs",             "1101010100 1 11 011 0100 0010 110 .....",  Opcode::read_mode, mode_bit<pstate::ssbs>, Extension::ssbs},
    {"wfet, wfit",           "1101010100 0 00 011 0001 0000 00. .....",  Opcode::hint, with_timeout, Extension::wfxt},
    {"smmla, usmmla",        "01.0 1110 10 0 ..... 1010.1 ..... .....",  Opcode::matrix_multiply, matrices_of_bytes, Extension::i8mm, accumulates},
    {"usdot",                "0.00 1110 10 0 ..... 100111 ..... .....",  Opcode::dot_product, mixed_dot, Extension::i8mm, accumulates},
    {"usdot (by element)",   "0.00 1111 .0 . ..... 1111.0 ..... .....",  Opcode::dot_product, mixed_dot, Extension::i8mm, accumulates},
    {"bfdot",                "0.10 1110 01 0 ..... 111111 ..... .....",  Opcode::bfloat_dot_product, pairs_of_bfloats, Extension::bf16, accumulates},
    {"bfdot (by element)",   "0.00 1111 01 . ..... 1111.0 ..... .....",  Opcode::bfloat_dot_product, pairs_of_bfloats, Extension::bf16, accumulates},
    {"bfmmla",               "0110 1110 01 0 ..... 111011 ..... .....",  Opcode::float_matrix_multiply, pairs_of_bfloats, Extension::bf16, accumulates | is_bfloat},
    {"bfmlalb, bfmlalt",     "0.10 1110 11 0 ..... 111111 ..... .....",  Opcode::multiply_halves, alternate_bfloats, Extension::bf16, is_bfloat},
    {"bfmlalb (by element)", "0.00 1111 11 . ..... 1111.0 ..... .....",  Opcode::multiply_halves, alternate_bfloats, Extension::bf16, is_bfloat},
    {"bfcvtn",               "0.00 1110 10 1 00001 011010 ..... .....",  Opcode::change_precision, into_bfloats, Extension::bf16, is_bfloat},
    {"bfcvt",                "0001 1110 01 1 00011 010000 ..... .....",  Opcode::change_precision, into_bfloats, Extension::bf16, is_bfloat},
}));
// clang-format on

} // namespace

std::span<const Encoding> recent_encodings() {
    return recent_table;
}

} // namespace abide::a64
