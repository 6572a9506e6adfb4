// The signature of a pointer. It has to tell a program's mistakes apart, and need not withstand an attack, so it is a
// multiplicative hash and no cipher. Two of its seven bits name the key. So a signature is never zero, and the wrong
// key is always noticed. So is an sp that is off by up to 320 bytes, and any other 31 times in 32.
#pragma once

#include "emulator/a64/instruction.hpp"

namespace abide::signature {

/// The golden ratio's fraction, over 16.
constexpr std::uint64_t factor = 0x09e3'779b'97f4'a7c1;
constexpr unsigned hash_bits = 5;
constexpr unsigned position = std::countr_zero(signature_bits);

constexpr std::uint64_t mark_of(Key key) {
    return std::uint64_t{1} << (hash_bits + static_cast<unsigned>(key) % 2);
}

constexpr bool is_enabled(const CpuState& state, Key key) {
    return (state.enabled_keys >> static_cast<unsigned>(key) & 1) != 0;
}

/// Signing and authenticating both flip these bits of the pointer.
constexpr std::uint64_t of(const CpuState& state, Key key, std::uint64_t pointer, std::uint64_t modifier) {
    const std::uint64_t hash =
        ((stripped({pointer}).value ^ state.keys.at(static_cast<unsigned>(key))) + modifier) * factor;
    return (hash >> (64 - hash_bits) | mark_of(key)) << position;
}

} // namespace abide::signature
