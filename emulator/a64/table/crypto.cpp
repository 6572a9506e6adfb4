// AES, SHA, SM3 and SM4.
#include "emulator/a64/table/encoding.hpp"

namespace abide::a64 {
namespace {

using trait::merges;

bool one_block(Word word, Instruction& out) {
    out.size = out.source_size = 128;
    out.d = v(word.d());
    out.n = v(word.n());
    return true;
}

bool two_blocks(Word word, Instruction& out) {
    out.m = v(word.m());
    return one_block(word, out);
}

bool three_blocks(Word word, Instruction& out) {
    out.a = v(word.a());
    return two_blocks(word, out);
}

bool rotated_blocks(Word word, Instruction& out) {
    out.amount = word.bits(15, 10);
    return two_blocks(word, out);
}

/// `amount` tells the four kinds of round apart.
bool block_and_word(Word word, Instruction& out) {
    out.element = byte(word.bits(13, 12));
    out.amount = word.bits(11, 10);
    return two_blocks(word, out);
}

// clang-format off
constexpr auto crypto_table = std::to_array<Encoding>({
    {"aese",      "01001110 001 01000 010010 ..... .....", Opcode::aes_encrypt, one_block, Extension::aes, merges},
    {"aesd",      "01001110 001 01000 010110 ..... .....", Opcode::aes_decrypt, one_block, Extension::aes, merges},
    {"aesmc",     "01001110 001 01000 011010 ..... .....", Opcode::aes_mix, one_block, Extension::aes},
    {"aesimc",    "01001110 001 01000 011110 ..... .....", Opcode::aes_unmix, one_block, Extension::aes},
    {"sha1c",     "01011110 000 ..... 000000 ..... .....", Opcode::sha1_choose, two_blocks, Extension::sha1, merges},
    {"sha1p",     "01011110 000 ..... 000100 ..... .....", Opcode::sha1_parity, two_blocks, Extension::sha1, merges},
    {"sha1m",     "01011110 000 ..... 001000 ..... .....", Opcode::sha1_majority, two_blocks, Extension::sha1, merges},
    {"sha1su0",   "01011110 000 ..... 001100 ..... .....", Opcode::sha1_schedule_0, two_blocks, Extension::sha1, merges},
    {"sha256h",   "01011110 000 ..... 010000 ..... .....", Opcode::sha256_hash, two_blocks, Extension::sha256, merges},
    {"sha256h2",  "01011110 000 ..... 010100 ..... .....", Opcode::sha256_hash_2, two_blocks, Extension::sha256, merges},
    {"sha256su1", "01011110 000 ..... 011000 ..... .....", Opcode::sha256_schedule_1, two_blocks, Extension::sha256, merges},
    {"sha1h",     "01011110 001 01000 000010 ..... .....", Opcode::sha1_rotate, one_block, Extension::sha1},
    {"sha1su1",   "01011110 001 01000 000110 ..... .....", Opcode::sha1_schedule_1, one_block, Extension::sha1, merges},
    {"sha256su0", "01011110 001 01000 001010 ..... .....", Opcode::sha256_schedule_0, one_block, Extension::sha256, merges},
    {"sha512h",   "11001110 011 ..... 100000 ..... .....", Opcode::sha512_hash, two_blocks, Extension::sha512, merges},
    {"sha512h2",  "11001110 011 ..... 100001 ..... .....", Opcode::sha512_hash_2, two_blocks, Extension::sha512, merges},
    {"sha512su1", "11001110 011 ..... 100010 ..... .....", Opcode::sha512_schedule_1, two_blocks, Extension::sha512, merges},
    {"sha512su0", "11001110 110 00000 100000 ..... .....", Opcode::sha512_schedule_0, one_block, Extension::sha512, merges},
    {"eor3",      "11001110 000 ..... 0..... ..... .....", Opcode::three_way_xor, three_blocks, Extension::sha3},
    {"bcax",      "11001110 001 ..... 0..... ..... .....", Opcode::clear_and_xor, three_blocks, Extension::sha3},
    {"rax1",      "11001110 011 ..... 100011 ..... .....", Opcode::rotate_and_xor, two_blocks, Extension::sha3},
    {"xar",       "11001110 100 ..... ...... ..... .....", Opcode::xor_and_rotate, rotated_blocks, Extension::sha3},
    {"sm3ss1",    "11001110 010 ..... 0..... ..... .....", Opcode::sm3_rotation, three_blocks, Extension::sm3},
    {"sm3tt",     "11001110 010 ..... 10.... ..... .....", Opcode::sm3_round, block_and_word, Extension::sm3, merges},
    {"sm3partw1", "11001110 011 ..... 110000 ..... .....", Opcode::sm3_message_1, two_blocks, Extension::sm3, merges},
    {"sm3partw2", "11001110 011 ..... 110001 ..... .....", Opcode::sm3_message_2, two_blocks, Extension::sm3, merges},
    {"sm4ekey",   "11001110 011 ..... 110010 ..... .....", Opcode::sm4_key, two_blocks, Extension::sm4},
    {"sm4e",      "11001110 110 00000 100001 ..... .....", Opcode::sm4_encrypt, one_block, Extension::sm4, merges},
});
// clang-format on

} // namespace

std::span<const Encoding> crypto_encodings() {
    return crypto_table;
}

} // namespace abide::a64
