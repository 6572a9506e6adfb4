#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace abide {

/// SplitMix64. Unlike the standard distributions, it gives the same values for a seed on every standard library.
class Random {
public:
    /// Each purpose has its own sequence, so that drawing more for one does not change the others.
    enum class Purpose : std::uint8_t { layout, guest_entropy, test, schedule, inputs, junk };

    Random(std::uint64_t seed, Purpose purpose) : state_(seed) {
        state_ = next() + static_cast<std::uint64_t>(purpose);
    }

    [[gnu::always_inline]] std::uint64_t next() {
        std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
        bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
        return bits ^ (bits >> 31);
    }

    /// Inline, so that a constant limit needs no division.
    [[gnu::always_inline]] std::uint64_t below(std::uint64_t limit) { return next() % limit; }

    void fill(std::span<std::byte> bytes) {
        for (std::size_t start = 0; start < bytes.size(); start += sizeof(std::uint64_t)) {
            const std::uint64_t bits = next();
            std::memcpy(&bytes[start], &bits, std::min(sizeof bits, bytes.size() - start));
        }
    }

private:
    std::uint64_t state_;
};

} // namespace abide
