// Branches, system instructions, and what loads and stores do besides moving bytes.
#include "abi_checks/effects/builder.hpp"

namespace abide::a64 {
namespace {

Transfer inert(Word /*word*/) {
    return Builder(Register::none);
}

Transfer branch_on_flags(Word word) {
    return Builder(Register::none).combine(Combine::condition).when(word.bits(3, 0));
}

Transfer branch_on_zero(Word word) {
    return Builder(Register::none).copy(x(word.d()), {word.bit(31) ? 64U : 32U}).combine(Combine::is_zero);
}

Transfer branch_on_bit(Word word) {
    return Builder(Register::none).copy(x(word.d()), {1, 1, word.bits(31, 31) * 32 + word.bits(23, 19)});
}

Transfer branch_to_register(Word word) {
    return Builder(Register::none).copy(x(word.n()), {56});
}

Transfer read_flags(Word word) {
    return Builder(x(word.d())).copy(Register::nzcv, flag_bits);
}

Transfer write_flags(Word word) {
    return Builder(Register::nzcv).copy(x(word.d()), flag_bits);
}

Transfer invert_carry(Word /*word*/) {
    return Builder(Register::nzcv).copy(Register::nzcv, flag_bits);
}

Transfer convert_flags(Word /*word*/) {
    return Builder(Register::nzcv).mix(Register::nzcv, {3, 1, flag_bits.start}, flag_bits);
}

Transfer step_by_register(Word word) {
    return Builder(x(word.n()), 64).copy(x(word.n()), {64}).copy(x(word.m()), {64}).carry(64);
}

// clang-format off
constexpr auto control_transfer_rows = std::to_array<TransferRow>({
    {"Conditional branch (immediate)",       "0101010 0 ........ ........ ... .....",   branch_on_flags},
    {"Compare and branch (immediate)",       ".011010 . ........ ........ ... .....",   branch_on_zero},
    {"Test and branch (immediate)",          ".011011 . ........ ........ ... .....",   branch_on_bit},
    {"BR, BLR, RET",                         "1101011 .0.. 11111 0000.. ..... .....",   branch_to_register},
    {"MRS NZCV",                             "1101010100 1 11 011 0100 0010 000 .....", read_flags},
    {"MSR NZCV",                             "1101010100 0 11 011 0100 0010 000 .....", write_flags},
    {"CFINV",                                "1101010100 0 00 000 0100 .... 000 11111", invert_carry},
    {"XAFLAG",                               "1101010100 0 00 000 0100 .... 001 11111", convert_flags},
    {"AXFLAG",                               "1101010100 0 00 000 0100 .... 010 11111", convert_flags},
    {"Other branches, system instructions",  "... 101.. ........ ........ ........",    inert},
    {"Advanced SIMD structures, post-index", "0.00110 .1 ....... ........ ........",    step_by_register},
    {"Other loads and stores",               ".... 1.0. ........ ........ ........",    inert},
});
// clang-format on

} // namespace

std::span<const TransferRow> control_transfers() {
    return control_transfer_rows;
}

} // namespace abide::a64
