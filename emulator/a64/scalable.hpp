// The registers that SVE adds. Its vectors have from 16 to 256 bytes, and the low 16 are the older vector registers.
// Every instruction that is not SVE's clears the rest when it writes one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace abide {

/// 128 bits of a vector register, the low half first.
using VectorValue = std::array<std::uint64_t, 2>;

constexpr unsigned segment_size = sizeof(VectorValue);
constexpr unsigned largest_vector_size = 256;

/// A z register, as its 128-bit segments.
using ScalableVector = std::array<VectorValue, largest_vector_size / segment_size>;

/// The lane of `size` bits, up to 64, with that number. `segments` are those of one vector, or of several in a row.
inline std::uint64_t lane_of(const VectorValue* segments, unsigned size, unsigned number) {
    const unsigned bit = size * number;
    return segments[bit / 128][bit / 64 % 2] >> (bit % 64) & (~std::uint64_t{0} >> (64 - size));
}

/// The value in each lane of 64 bits.
constexpr std::uint64_t in_each_lane(std::uint64_t value, unsigned size) {
    constexpr std::array<std::uint64_t, 9> ones{
        0, 0x0101'0101'0101'0101, 0x0001'0001'0001'0001, 0, 0x1'0000'0001, 0, 0, 0, 1};
    return (value & (~std::uint64_t{0} >> (64 - size))) * ones[size / 8];
}

/// It has a bit for each byte of a vector, and those past the vector's size are clear.
/// A lane is active if the bit of its first byte is set.
using Predicate = std::array<std::uint64_t, largest_vector_size / 64>;

constexpr bool is_active(const Predicate& predicate, unsigned byte) {
    return (predicate[byte / 64 % predicate.size()] >> (byte % 64) & 1) != 0;
}

/// The predicate in which the lanes that start in the first `bytes` bytes are active.
constexpr Predicate first_lanes(unsigned bytes, unsigned lane_bytes = 1) {
    constexpr std::array<std::uint64_t, 9> starts{
        0, ~std::uint64_t{0}, 0x5555'5555'5555'5555, 0, 0x1111'1111'1111'1111, 0, 0, 0, 0x0101'0101'0101'0101};
    Predicate predicate{};
    for (unsigned word = 0; word < predicate.size() && 64 * word < bytes; ++word) {
        const unsigned rest = bytes - 64 * word;
        predicate[word] = starts[lane_bytes] & (rest >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << rest) - 1);
    }
    return predicate;
}

/// What z0-z31 hold above their low 128 bits. Most programs leave all of that zero, so only what is set is copied.
struct UpperSegments {
    UpperSegments() {} // NOLINT(modernize-use-equals-default): `values` is not to be cleared
    UpperSegments(const UpperSegments& other) { *this = other; }
    UpperSegments&
    operator=(const UpperSegments& other) { // NOLINT(bugprone-unhandled-self-assignment): it does no harm
        are_set = other.are_set;
        if (any()) {
            for (unsigned number = 0; number < are_set.size(); ++number) {
                if (are_set[number]) {
                    values[number] = other.values[number];
                }
            }
        }
        return *this;
    }
    ~UpperSegments() = default;

    [[nodiscard]] bool any() const { return std::memcmp(are_set.data(), none_set.data(), are_set.size()) != 0; }

    static constexpr std::array<bool, 32> none_set{};
    std::array<bool, 32> are_set{}; ///< If not, they are zero.
    /// The first segment of each, and those past the vector's size, mean nothing.
    alignas(32) std::array<ScalableVector, 32> values;
};

} // namespace abide
