// conda-forge's Unicorn calls the C library to classify each floating-point operand. The linker sends those calls to
// these shorter functions.

#include <bit>
#include <cmath>
#include <cstdint>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage): the linker sets
// these names.
extern "C" {

int __wrap___fpclassify(double value) {
    const std::uint64_t exponent = std::bit_cast<std::uint64_t>(value) << 1 >> 53;
    return exponent - 1 < 0x7fe ? FP_NORMAL
                                : __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, value);
}

int __wrap___isinf(double value) {
    if (std::bit_cast<std::uint64_t>(value) << 1 != 0x7ffULL << 53) [[likely]] {
        return 0;
    }
    return value < 0 ? -1 : 1;
}

int __wrap___isinff(float value) {
    if (std::bit_cast<std::uint32_t>(value) << 1 != 0xffU << 24) [[likely]] {
        return 0;
    }
    return value < 0 ? -1 : 1;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
