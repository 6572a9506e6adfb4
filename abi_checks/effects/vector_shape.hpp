#pragma once

// The fields that the Advanced SIMD classes share. The scalar classes differ from the vector ones in bit 28.

#include "abi_checks/effects/builder.hpp"

namespace abide::a64 {

constexpr bool is_scalar(Word word) {
    return word.bit(28);
}
constexpr bool is_unsigned(Word word) {
    return word.bit(29);
}
constexpr unsigned vector_width(Word word) {
    return word.bit(30) ? 128 : 64;
}
constexpr unsigned integer_size(Word word) {
    return 8U << word.bits(23, 22);
}
constexpr unsigned floating_size(Word word) {
    return word.bit(22) ? 64 : 32;
}

constexpr Lanes lanes_of(Word word, unsigned size) {
    return {size, is_scalar(word) ? 1 : vector_width(word) / size};
}
/// For an instruction that widens or narrows: the lanes of `size` bits, which the "2" form has in the upper half.
constexpr Lanes narrow_lanes(Word word, unsigned size) {
    return is_scalar(word) ? Lanes{size} : Lanes{size, 64 / size, vector_width(word) - 64};
}
constexpr Lanes wide_lanes(Word word, unsigned size) {
    return {2 * size, narrow_lanes(word, size).count};
}

inline Builder into_vector(Word word) {
    return Builder(v(word.d()));
}
/// The "2" form of a narrowing instruction keeps the lower half.
inline Builder into_narrow(Word word) {
    return into_vector(word).copy(v(word.d()), {narrow_lanes(word, 8).start});
}

} // namespace abide::a64
