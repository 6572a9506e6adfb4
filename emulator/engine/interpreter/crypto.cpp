// The rounds of AES (FIPS 197) and SM4 (GB/T 32907), on each segment. Both S-boxes are an inverse in GF(256) between
// affine maps, and are computed that way.
#include "emulator/engine/interpreter/lanes.hpp"

namespace abide::interpreter {
namespace {

using Block = std::array<std::uint8_t, segment_size>;
using SubstitutionBox = std::array<std::uint8_t, 256>;

constexpr unsigned aes_polynomial = 0x11b;
constexpr unsigned sm4_polynomial = 0x1f5;

constexpr std::uint8_t field_product(unsigned left, unsigned right, unsigned polynomial) {
    unsigned product = 0;
    for (; right != 0; right /= 2) {
        product ^= right % 2 != 0 ? left : 0;
        left = left << 1 ^ (left >= 0x80 ? polynomial : 0);
    }
    return static_cast<std::uint8_t>(product);
}

/// The 254th power.
constexpr std::uint8_t field_inverse(std::uint8_t value, unsigned polynomial) {
    std::uint8_t inverse = 1;
    for (int step = 0; step < 7; ++step) {
        value = field_product(value, value, polynomial);
        inverse = field_product(inverse, value, polynomial);
    }
    return inverse;
}

/// The sum of a constant and of the value rotated left by each number that is in the set `rotations`.
constexpr std::uint8_t affine(std::uint8_t value, unsigned rotations, std::uint8_t constant) {
    for (int amount = 0; amount < 8; ++amount) {
        constant ^= (rotations >> amount & 1) != 0 ? std::rotl(value, amount) : std::uint8_t{0};
    }
    return constant;
}

struct Boxes {
    SubstitutionBox aes{};
    SubstitutionBox aes_inverse{};
    SubstitutionBox sm4{};
};
constexpr Boxes boxes = [] {
    Boxes all;
    for (unsigned index = 0; index < 256; ++index) {
        const auto value = static_cast<std::uint8_t>(index);
        all.aes[index] = affine(field_inverse(value, aes_polynomial), 0b0001'1111, 0x63);
        all.aes_inverse[all.aes[index]] = value;
        all.sm4[index] = affine(field_inverse(affine(value, 0b1100'1011, 0xd3), sm4_polynomial), 0b1100'1011, 0xd3);
    }
    return all;
}();

Block aes_round(const Block& state, const Block& key, bool decrypts) {
    Block result;
    for (unsigned index = 0; index < result.size(); ++index) {
        const unsigned shifted = index * (decrypts ? 13 : 5) % segment_size; // ShiftRows
        result[index] = (decrypts ? boxes.aes_inverse : boxes.aes)[state[shifted] ^ key[shifted]];
    }
    return result;
}

Block mix_columns(const Block& state, std::array<unsigned, 4> factors) {
    Block result{};
    for (unsigned index = 0; index < result.size(); ++index) {
        for (unsigned step = 0; step < factors.size(); ++step) {
            result[index] ^=
                field_product(state[index - index % 4 + (index + step) % 4], factors[step], aes_polynomial);
        }
    }
    return result;
}

Block sm4_rounds(const Block& state, const Block& round_keys, bool expands_key) {
    auto words = std::bit_cast<std::array<std::uint32_t, 4>>(state);
    for (const std::uint32_t key : std::bit_cast<std::array<std::uint32_t, 4>>(round_keys)) {
        auto bytes = std::bit_cast<std::array<std::uint8_t, 4>>(words[1] ^ words[2] ^ words[3] ^ key);
        std::ranges::transform(bytes, bytes.begin(), [](std::uint8_t byte) { return boxes.sm4[byte]; });
        const auto word = std::bit_cast<std::uint32_t>(bytes);
        const std::uint32_t spread =
            expands_key ? std::rotl(word, 13) ^ std::rotl(word, 23)
                        : std::rotl(word, 2) ^ std::rotl(word, 10) ^ std::rotl(word, 18) ^ std::rotl(word, 24);
        words = {words[1], words[2], words[3], words[0] ^ word ^ spread};
    }
    return std::bit_cast<Block>(words);
}

Block cipher_step(Opcode opcode, const Block& n, const Block& m) {
    switch (opcode) {
    case Opcode::aes_encrypt:
    case Opcode::aes_decrypt:
        return aes_round(n, m, opcode == Opcode::aes_decrypt);
    case Opcode::aes_mix:
        return mix_columns(n, {2, 3, 1, 1});
    case Opcode::aes_unmix:
        return mix_columns(n, {14, 11, 13, 9});
    default:
        return sm4_rounds(n, m, opcode == Opcode::sm4_key);
    }
}

void run_cipher(Interpreter& core, const Operation& operation) {
    const Source n = core.vector(operation.in.n, operation.segments);
    const Source m = core.vector(operation.in.m, operation.segments);
    for (unsigned segment = 0; segment < operation.segments; ++segment) {
        put(core.result.data(), segment,
            cipher_step(operation.in.opcode, get<Block>(n, segment), get<Block>(m, segment)));
    }
    core.commit(operation);
}

} // namespace

bool prepare_crypto(Operation& operation) {
    const Opcode opcode = operation.in.opcode;
    operation.routine = run_cipher;
    return (opcode >= Opcode::aes_encrypt && opcode <= Opcode::aes_unmix) || opcode == Opcode::sm4_encrypt ||
           opcode == Opcode::sm4_key;
}

} // namespace abide::interpreter
