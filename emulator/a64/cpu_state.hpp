#pragma once

#include "emulator/a64/registers.hpp"
#include "emulator/a64/scalable.hpp"
#include "support/address.hpp"

#include <array>
#include <cstdint>

namespace abide {

/// The keys for pointer authentication, in the order of Linux's PR_PAC_APIAKEY and its kin.
enum class Key : std::uint8_t { instruction_a, instruction_b, data_a, data_b, generic };

/// The bits of PSTATE that a program may set, besides the flags. Neither changes what an instruction computes.
namespace pstate {
constexpr std::uint64_t ssbs = 1U << 12;
constexpr std::uint64_t dit = 1U << 24;
} // namespace pstate

/// All the registers of one thread.
struct CpuState {
    std::array<std::uint64_t, 32> general{}; ///< x0-x30, then sp.
    alignas(16) std::array<VectorValue, 32> vectors{};
    std::array<std::uint64_t, 5> special{}; ///< From FPCR to pc, in the order of `Register`.
    std::uint64_t modes = 0;                ///< Of `pstate`.
    std::array<std::uint64_t, 5> keys{};    ///< By `Key`.
    unsigned enabled_keys = 0; ///< A bit for each of the first four. With another key, signing changes nothing.
    unsigned vector_size = segment_size; ///< Of SVE's vectors, in bytes. See `set_vector_size`.
    alignas(32) std::array<Predicate, predicate_count> predicates{};
    UpperSegments upper;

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

    [[nodiscard]] Predicate& predicate(Register reg) { return predicates[index_of(reg) - index_of(Register::p0)]; }
    [[nodiscard]] const Predicate& predicate(Register reg) const {
        return predicates[index_of(reg) - index_of(Register::p0)];
    }
    /// The z register, with zeros past its size.
    [[nodiscard]] ScalableVector read_scalable(Register reg) const;
    void write_scalable(Register reg, const ScalableVector& value);
    /// Also clears the predicates, and each vector but for its low 128 bits.
    void set_vector_size(unsigned bytes);

    friend bool operator==(const CpuState& left, const CpuState& right);
};

/// Linux lets a pointer carry a tag in its top byte.
constexpr Address untagged(Address address) {
    return {address.value << 8 >> 8};
}

/// The bits of a pointer that hold its signature.
constexpr std::uint64_t signature_bits = 0x007f'0000'0000'0000;

/// A pointer into the guest's memory, without its signature.
constexpr Address stripped(Address address) {
    return {address.value & ~signature_bits};
}

} // namespace abide
