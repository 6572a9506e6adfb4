#pragma once

#include "support/random.hpp"

#include <array>

namespace abide {

/// What registers and memory hold where a call's inputs do not say. It is copied from a random place in one table of
/// random bytes, which is several times quicker than drawing each byte.
class Junk {
public:
    explicit Junk(std::uint64_t seed) : random_(seed, Random::Purpose::junk) {}

    std::uint64_t next() { return random_.next(); }

    void fill(std::span<std::byte> bytes) {
        static const auto table = [] {
            std::array<std::byte, 2 * longest_piece> made{};
            Random(0, Random::Purpose::junk).fill(made);
            return made;
        }();
        for (std::size_t start = 0; start < bytes.size(); start += longest_piece) {
            std::memcpy(&bytes[start], &table[random_.below(longest_piece)],
                        std::min(longest_piece, bytes.size() - start));
        }
    }

private:
    static constexpr std::size_t longest_piece = 16384;

    Random random_;
};

} // namespace abide
