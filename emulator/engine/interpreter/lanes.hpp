// Ways to get at the lanes of vectors and predicates.
#pragma once

#include "emulator/engine/interpreter/interpreter.hpp"

#include <algorithm>
#include <emmintrin.h>

namespace abide::interpreter {

/// Wide enough for any sum or product of two lanes that is ever needed whole.
__extension__ using Exact = __int128;
__extension__ using Unsigned128 = unsigned __int128;

constexpr std::uint64_t ones(unsigned count) {
    return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}
constexpr std::int64_t sign_extended(std::uint64_t value, unsigned size) {
    return static_cast<std::int64_t>(value << (64 - size)) >> (64 - size);
}
constexpr Exact exact(std::uint64_t value, unsigned size, bool is_signed) {
    return is_signed ? Exact{sign_extended(value, size)} : Exact{value & ones(size)};
}
constexpr Exact saturated(Exact value, unsigned size, bool is_signed) {
    const Exact most = ones(is_signed ? size - 1 : size);
    return std::clamp(value, is_signed ? -most - 1 : 0, most);
}

template <typename T>
T get(Source vector, unsigned lane) {
    T value;
    std::memcpy(&value, reinterpret_cast<const std::byte*>(vector) + std::size_t{lane} * sizeof value, sizeof value);
    return value;
}
template <typename T>
void put(VectorValue* vector, unsigned lane, T value) {
    std::memcpy(reinterpret_cast<std::byte*>(vector) + std::size_t{lane} * sizeof value, &value, sizeof value);
}

/// Calls `work` with a value of the unsigned type that has `size` bits.
template <typename Work>
[[gnu::always_inline]] inline auto with_type(unsigned size, Work work) {
    switch (size) {
    case 8:
        return work(std::uint8_t{});
    case 16:
        return work(std::uint16_t{});
    case 32:
        return work(std::uint32_t{});
    default:
        return work(std::uint64_t{});
    }
}

inline void set_lane(VectorValue* vector, unsigned size, unsigned lane, std::uint64_t value) {
    with_type(size, [&]<typename T>(T) { put(vector, lane, static_cast<T>(value)); });
}

/// For the operations that are too rare to need a kernel. `compute` takes a lane's number.
template <typename Compute>
void fill_result(Interpreter& core, unsigned size, unsigned lanes, Compute compute) {
    for (unsigned lane = 0; lane < lanes; ++lane) {
        set_lane(core.result.data(), size, lane, static_cast<std::uint64_t>(compute(lane)));
    }
}

/// SVE combines neighbours of n into the even lanes, and those of m into the odd ones. This lines them up.
void arrange_pairs(Interpreter& core, const Operation& operation, Source& n, Source& m);

/// Whether that lane of a complex number is negated when the number is turned by so many quarters. It then comes from
/// lane `lane ^ (turns % 2)`.
constexpr bool is_negated_by_turn(unsigned lane, unsigned turns) {
    return lane % 2 == 0 ? turns == 1 || turns == 2 : turns >= 2;
}

template <typename Combine>
constexpr Predicate combined(const Predicate& left, const Predicate& right, Combine combine) {
    return {combine(left[0], right[0]), combine(left[1], right[1]), combine(left[2], right[2]),
            combine(left[3], right[3])};
}
constexpr Predicate both(const Predicate& left, const Predicate& right) {
    return combined(left, right, std::bit_and<>{});
}
constexpr Predicate either(const Predicate& left, const Predicate& right) {
    return combined(left, right, std::bit_or<>{});
}
constexpr Predicate without(const Predicate& left, const Predicate& right) {
    return combined(left, right, [](std::uint64_t kept, std::uint64_t dropped) { return kept & ~dropped; });
}
constexpr bool is_empty(const Predicate& predicate) {
    return (predicate[0] | predicate[1] | predicate[2] | predicate[3]) == 0;
}
constexpr void activate(Predicate& predicate, unsigned byte) {
    predicate[byte / 64] |= std::uint64_t{1} << (byte % 64);
}

/// The number of the lowest bit that is set, or else the largest size of a vector.
constexpr unsigned first_active_byte(const Predicate& predicate) {
    for (unsigned word = 0; word < predicate.size(); ++word) {
        if (predicate[word] != 0) {
            return 64 * word + static_cast<unsigned>(std::countr_zero(predicate[word]));
        }
    }
    return largest_vector_size;
}
/// One more than the number of the highest bit that is set, or else 0.
constexpr unsigned past_last_active_byte(const Predicate& predicate) {
    for (unsigned word = std::tuple_size_v<Predicate>; word-- > 0;) {
        if (predicate[word] != 0) {
            return 64 * word + 64 - static_cast<unsigned>(std::countl_zero(predicate[word]));
        }
    }
    return 0;
}
/// Whether `value` has the last lane that `tested` has.
constexpr bool ends_active(const Predicate& value, const Predicate& tested) {
    const unsigned end = past_last_active_byte(tested);
    return end != 0 && is_active(value, end - 1);
}

/// All the bits of each active lane in the segment. The predicate has only the bits of first bytes.
inline VectorValue mask_of(const Predicate& active, unsigned segment, unsigned lane_size) {
    static constexpr auto bytes_of_bits = [] {
        std::array<std::uint64_t, 256> table{};
        for (unsigned bits = 1; bits < table.size(); ++bits) {
            table[bits] = table[bits / 2] << 8 | (bits % 2 == 0 ? 0 : 0xff);
        }
        return table;
    }();
    const std::uint64_t bits = (active[segment / 4] >> (segment % 4 * 16) & 0xffff) * ones(lane_size / 8);
    return {bytes_of_bits[bits % 256], bytes_of_bits[bits / 256 % 256]};
}

inline __m128i as_host_vector(VectorValue value) {
    return _mm_set_epi64x(static_cast<std::int64_t>(value[1]), static_cast<std::int64_t>(value[0]));
}

/// The top bit of each byte.
inline Predicate predicate_of(Source vector, unsigned segments) {
    Predicate predicate{};
    for (unsigned segment = 0; segment < segments; ++segment) {
        const auto bits = static_cast<unsigned>(_mm_movemask_epi8(get<__m128i>(vector, segment)));
        predicate[segment / 4] |= std::uint64_t{bits} << (segment % 4 * 16);
    }
    return predicate;
}

} // namespace abide::interpreter
