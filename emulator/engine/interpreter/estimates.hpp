// The nine leading bits of Arm's estimates, for those of the operand: RecipEstimate and RecipSqrtEstimate of the
// manual.
#pragma once

#include <array>
#include <cstdint>

namespace abide {

/// The operand is from 256 to 511, and stands for a number from a half to one.
constexpr unsigned reciprocal_estimate(unsigned operand) {
    return ((1U << 19) / (2 * operand + 1) + 1) / 2;
}

/// By an operand from 128 to 511, which stands for a number from a quarter to one.
constexpr auto reciprocal_root_estimates = [] {
    std::array<std::uint16_t, 512> table{};
    for (unsigned operand = 511, root = 512; operand >= 128; --operand) {
        const unsigned scaled = operand < 256 ? 2 * operand + 1 : 2 * (operand | 1);
        while (scaled * (root + 1) * (root + 1) < 1U << 28) {
            ++root;
        }
        table.at(operand) = static_cast<std::uint16_t>((root + 1) / 2);
    }
    return table;
}();

} // namespace abide
