// The cores that `--cpu` can name, and what each tells a program about itself.
//
// A model lists the features of the real core. A program is told only of those that abide executes, and any other
// instruction raises SIGILL. So a program that asks before it uses an extension runs on every model.
#pragma once

#include "emulator/a64/scalable.hpp"
#include "emulator/engine/cpu_features.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace abide {

/// A bit for each size that SVE's vectors may have, from 16 bytes in steps of 16.
using VectorSizes = std::uint16_t;

constexpr VectorSizes vector_size_bit(unsigned bytes) {
    return static_cast<VectorSizes>(1U << (bytes / segment_size - 1));
}

class CpuModel {
public:
    constexpr CpuModel(std::string_view spelling, std::uint32_t midr, FeatureSet features, VectorSizes sizes = 0)
        : name(spelling), identity(midr), vector_sizes(sizes), features_(features),
          extensions_(extensions_in(features)) {}

    std::string_view name; ///< With its properties, as the user has spelt it.

    std::uint64_t identity; ///< MIDR_EL1.
    VectorSizes vector_sizes;
    unsigned default_vector_size = 64; ///< Linux's, so that a signal frame fits where it always has.
    bool has_any_vector_size = false;  ///< It stands for no one core, and no property has chosen a size.

    /// Whether the real core has it.
    [[nodiscard]] bool has(Extension extension) const {
        return (extensions_ >> static_cast<unsigned>(extension) & 1) != 0;
    }
    [[nodiscard]] bool executes(Extension extension) const { return extension < Extension::sme && has(extension); }
    void remove(FeatureSet features);

    /// In bytes: the largest that is no more than `wanted`, or else the smallest. Without SVE it is 16.
    [[nodiscard]] unsigned vector_size_for(unsigned wanted) const;
    [[nodiscard]] unsigned first_vector_size() const { return vector_size_for(default_vector_size); }

    /// MIDR_EL1 or an ID register, as Linux shows it to a program.
    [[nodiscard]] std::uint64_t feature_register(SystemRegister id) const;
    /// AT_HWCAP and AT_HWCAP2.
    [[nodiscard]] std::array<std::uint64_t, 2> capabilities() const;
    /// As /proc/cpuinfo lists them.
    [[nodiscard]] std::vector<std::string> feature_names() const;
    /// What -march takes, in parts: an architecture, then extensions from the oldest to the newest.
    [[nodiscard]] std::vector<std::string> architecture() const;

private:
    static constexpr std::uint64_t extensions_in(FeatureSet features) {
        static_assert(static_cast<unsigned>(Extension::ls64) < 64);
        std::uint64_t extensions = 1; // `Extension::none`.
        for (std::size_t row = 0; row < cpu_features.size(); ++row) {
            extensions |= (features >> row & 1) << static_cast<unsigned>(cpu_features.at(row).extension);
        }
        return extensions;
    }
    /// Those that a program is told of.
    [[nodiscard]] std::vector<CpuFeature> executed_features() const;

    FeatureSet features_;
    std::uint64_t extensions_; ///< A bit for each `Extension`.
};

const CpuModel& default_cpu();
/// Takes QEMU's spelling, such as `cortex-a72` or `max,sve=off`. The model lasts as long as the process.
/// Throws an Error for an unknown core, and for a property that abide cannot honour.
const CpuModel& cpu_named(std::string_view spelling);
std::vector<std::string> cpu_names();

/// The same core as macOS shows it, which is without SVE.
const CpuModel& under_macos(const CpuModel& model);

} // namespace abide
