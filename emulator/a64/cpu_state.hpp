#pragma once

#include "emulator/a64/registers.hpp"
#include "support/address.hpp"

#include <array>
#include <cstdint>

namespace abide {

/// A vector register, the low half first.
using VectorValue = std::array<std::uint64_t, 2>;

/// All the registers of one thread.
struct CpuState {
    std::array<std::uint64_t, 32> general{}; ///< x0-x30, then sp.
    alignas(16) std::array<VectorValue, 32> vectors{};
    std::array<std::uint64_t, 5> special{}; ///< From FPCR to pc, in the order of `Register`.

    /// For a vector register, its low 64 bits.
    [[nodiscard]] std::uint64_t& operator[](Register reg) {
        if (reg < Register::v0) {
            return general[index_of(reg)];
        }
        return is_vector(reg) ? vector(reg)[0] : special[(index_of(reg) - index_of(Register::fpcr)) % special.size()];
    }
    [[nodiscard]] VectorValue& vector(Register reg) { return vectors[index_of(reg) % vectors.size()]; }
    [[nodiscard]] const VectorValue& vector(Register reg) const { return vectors[index_of(reg) % vectors.size()]; }
    [[nodiscard]] std::uint64_t read(Register reg) const { return const_cast<CpuState&>(*this)[reg]; }
    [[nodiscard]] VectorValue read_whole(Register reg) const {
        return is_vector(reg) ? vector(reg) : VectorValue{read(reg)};
    }
    void write_whole(Register reg, VectorValue value) {
        if (is_vector(reg)) {
            vector(reg) = value;
        } else {
            (*this)[reg] = value[0];
        }
    }
    [[nodiscard]] Address pc() const { return {special.back()}; }

    friend bool operator==(const CpuState&, const CpuState&) = default;
};

/// Linux lets a pointer carry a tag in its top byte.
constexpr Address untagged(Address address) {
    return {address.value << 8 >> 8};
}

} // namespace abide
