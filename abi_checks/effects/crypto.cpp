// AES, SHA, SM3 and SM4. Their results are well mixed, so what matters is which parts of the sources they read.
#include "abi_checks/effects/builder.hpp"

namespace abide::a64 {
namespace {

constexpr Lanes block{128};
constexpr Lanes no_part{0};
constexpr Lanes top_word{32, 1, 96};
constexpr Lanes upper_half{64, 1, 64};

Builder mixing(Word word, Lanes of_d, Lanes of_n, Lanes of_m = no_part) {
    return Builder(v(word.d()))
        .mix(v(word.d()), of_d, block)
        .mix(v(word.n()), of_n, block)
        .mix(v(word.m()), of_m, block);
}

Transfer aes_round(Word word) {
    return word.d() == word.n() ? mixing(word, no_part, no_part) : mixing(word, block, block);
}

Transfer aes_columns(Word word) {
    return Builder(v(word.d())).mix(v(word.n()), {32, 4});
}

Transfer sha_three_registers(Word word) {
    constexpr std::array<std::pair<Lanes, Lanes>, 8> parts{{{{32}, block},
                                                            {{32}, block},
                                                            {{32}, block},
                                                            {{64}, block},
                                                            {block, block},
                                                            {block, block},
                                                            {{96, 1, 32}, {32}}}};
    const unsigned opcode = word.bits(14, 12);
    Builder builder = mixing(word, block, parts.at(opcode).first, parts.at(opcode).second);
    return builder.mix(v(word.m()), opcode == 6 ? upper_half : no_part, block);
}

Transfer sha_two_registers(Word word) {
    if (const bool only_rotates = word.bits(13, 12) == 0; only_rotates) {
        return Builder(v(word.d())).shift(v(word.n()), {32}, Shift::rotate, 2);
    }
    return mixing(word, block, word.bit(12) ? Lanes{96, 1, 32} : Lanes{32});
}

Transfer three_way_xor(Word word) {
    return Builder(v(word.d())).copy(v(word.n()), block).copy(v(word.m()), block).copy(v(word.a()), block);
}

Transfer rotate_and_xor(Word word) {
    return Builder(v(word.d())).copy(v(word.n()), block).shift(v(word.m()), {64, 2}, Shift::rotate, 63);
}

Transfer xor_and_rotate(Word word) {
    return Builder(v(word.d()))
        .shift(v(word.n()), {64, 2}, Shift::rotate, word.bits(15, 10))
        .shift(v(word.m()), {64, 2}, Shift::rotate, word.bits(15, 10));
}

Transfer sm3_rotation(Word word) {
    return Builder(v(word.d())).mix(v(word.n()), top_word).mix(v(word.m()), top_word).mix(v(word.a()), top_word);
}

Transfer sm3_round(Word word) {
    return mixing(word, block, top_word, {32, 1, 32 * word.bits(13, 12)});
}

Transfer sha512_round(Word word) {
    return mixing(word, block, word.bit(10) ? Lanes{64} : block, block);
}

Transfer whole_blocks(Word word) {
    return mixing(word, block, block, block);
}

Transfer sm3_message(Word word) {
    return mixing(word, block, block, {96, 1, 32});
}

Transfer sm4_key(Word word) {
    return mixing(word, no_part, block, block);
}

Transfer schedule_or_sm4(Word word) {
    return mixing(word, block, word.bit(10) ? block : Lanes{64});
}

// clang-format off
constexpr auto crypto_transfer_rows = std::to_array<TransferRow>({
    {"AESE, AESD",           "01001110 001 01000 010.10 ..... .....", aes_round},
    {"AESMC, AESIMC",        "01001110 001 01000 011.10 ..... .....", aes_columns},
    {"Three-register SHA",   "01011110 000 ..... 0...00 ..... .....", sha_three_registers},
    {"Two-register SHA",     "01011110 001 01000 00..10 ..... .....", sha_two_registers},
    {"EOR3, BCAX",           "11001110 00. ..... 0..... ..... .....", three_way_xor},
    {"SM3SS1",               "11001110 010 ..... 0..... ..... .....", sm3_rotation},
    {"SM3TT",                "11001110 010 ..... 10.... ..... .....", sm3_round},
    {"SHA512H, SHA512H2",    "11001110 011 ..... 10000. ..... .....", sha512_round},
    {"RAX1",                 "11001110 011 ..... 100011 ..... .....", rotate_and_xor},
    {"SM3PARTW1",            "11001110 011 ..... 110000 ..... .....", sm3_message},
    {"SM4EKEY",              "11001110 011 ..... 110010 ..... .....", sm4_key},
    {"SHA512SU1, SM3PARTW2", "11001110 011 ..... 1.00.. ..... .....", whole_blocks},
    {"XAR",                  "11001110 100 ..... ...... ..... .....", xor_and_rotate},
    {"SHA512SU0, SM4E",      "11001110 110 00000 10000. ..... .....", schedule_or_sm4},
});
// clang-format on

} // namespace

std::span<const TransferRow> crypto_transfers() {
    return crypto_transfer_rows;
}

} // namespace abide::a64
