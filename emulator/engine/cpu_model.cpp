// The engine's "max" CPU is QEMU 5.0's. It claims SVE, and aborts the host if that is switched on, so SVE is left out.
// Pointer authentication and BTI are left out too; their instructions in the hint space run as no-ops.
#include "emulator/engine/cpu_model.hpp"

#include "support/error.hpp"

#include <algorithm>
#include <array>

namespace abide {
namespace {

constexpr std::uint32_t processor_features = 040; // ID_AA64PFR0_EL1
constexpr std::uint32_t attributes_0 = 060;       // ID_AA64ISAR0_EL1
constexpr std::uint32_t attributes_1 = 061;       // ID_AA64ISAR1_EL1

struct Feature {
    std::string_view name;
    unsigned bit; ///< In AT_HWCAP.
    std::uint32_t id_register = 0;
    unsigned field = 0;     ///< Counts the register's groups of four bits.
    std::uint64_t step = 1; ///< What it adds to the field.
};

constexpr auto cpu_features = std::to_array<Feature>({
    {"fp", 0},
    {"asimd", 1},
    {"aes", 3, attributes_0, 1},
    {"pmull", 4, attributes_0, 1},
    {"sha1", 5, attributes_0, 2},
    {"sha2", 6, attributes_0, 3},
    {"crc32", 7, attributes_0, 4},
    {"atomics", 8, attributes_0, 5, 2},
    {"fphp", 9, processor_features, 4},
    {"asimdhp", 10, processor_features, 5},
    {"cpuid", 11},
    {"asimdrdm", 12, attributes_0, 7},
    {"jscvt", 13, attributes_1, 3},
    {"fcma", 14, attributes_1, 4},
    {"lrcpc", 15, attributes_1, 5},
    {"sha3", 17, attributes_0, 8},
    {"sm3", 18, attributes_0, 9},
    {"sm4", 19, attributes_0, 10},
    {"asimddp", 20, attributes_0, 11},
    {"sha512", 21, attributes_0, 3},
    {"asimdfhm", 23, attributes_0, 12},
    {"ilrcpc", 26, attributes_1, 5},
    {"flagm", 27, attributes_0, 13},
    {"sb", 29, attributes_1, 9},
});

constexpr std::uint64_t capabilities_of(std::initializer_list<std::string_view> names) {
    std::uint64_t bits = 0;
    for (const std::string_view name : names) {
        bits |= std::uint64_t{1} << std::ranges::find(cpu_features, name, &Feature::name)->bit;
    }
    return bits;
}

constexpr std::uint64_t armv8_0 = capabilities_of({"fp", "asimd", "aes", "pmull", "sha1", "sha2", "crc32", "cpuid"});
constexpr std::uint64_t armv8_2 = armv8_0 | capabilities_of({"atomics", "fphp", "asimdhp", "asimdrdm"});
constexpr std::uint64_t with_dot_product = armv8_2 | capabilities_of({"lrcpc", "asimddp"});
constexpr std::uint64_t armv8_4 = with_dot_product | capabilities_of({"jscvt", "fcma", "sha3", "sm3", "sm4", "sha512",
                                                                      "asimdfhm", "ilrcpc", "flagm"});
constexpr std::uint64_t armv8_5 = armv8_4 | capabilities_of({"sb"});

using Engine = CpuModel::Engine;

constexpr auto cpu_models = std::to_array<CpuModel>({
    // QEMU's own implementer and part, so that no library tunes for a real core.
    {"max", Engine::max, 0x000f'0510, armv8_5},
    {"cortex-a35", Engine::cortex_a53, 0x411f'd040, armv8_0},
    {"cortex-a53", Engine::cortex_a53, 0x410f'd034, armv8_0},
    {"cortex-a55", Engine::max, 0x412f'd050, with_dot_product},
    {"cortex-a57", Engine::cortex_a57, 0x411f'd070, armv8_0},
    {"cortex-a72", Engine::cortex_a72, 0x410f'd083, armv8_0},
    {"cortex-a76", Engine::max, 0x414f'd0b1, with_dot_product},
    {"cortex-a710", Engine::max, 0x412f'd471, armv8_5},
    {"neoverse-n1", Engine::max, 0x414f'd0c1, with_dot_product},
    {"neoverse-n2", Engine::max, 0x410f'd493, armv8_5},
    {"neoverse-v1", Engine::max, 0x411f'd402, armv8_4},
    {"a64fx", Engine::max, 0x461f'0010, armv8_2 | capabilities_of({"fcma"})},
});

} // namespace

std::uint64_t CpuModel::feature_register(SystemRegister id) const {
    const auto which = static_cast<std::uint32_t>(id) - static_cast<std::uint32_t>(SystemRegister::midr); // CRm:op2
    constexpr std::uint32_t affinity = 005;                                                               // MPIDR_EL1
    if (which == 0 || which == affinity) {
        return which == 0 ? identity : 0x8000'0000;
    }
    std::uint64_t value = which == processor_features ? 0x11 : 0; // EL0 and EL1.
    for (const Feature& feature : cpu_features) {
        value +=
            feature.id_register == which ? (capabilities >> feature.bit & 1) * feature.step << 4 * feature.field : 0;
    }
    return value;
}

std::vector<std::string> CpuModel::feature_names() const {
    std::vector<std::string> names;
    for (const Feature& feature : cpu_features) {
        if ((capabilities >> feature.bit & 1) != 0) {
            names.emplace_back(feature.name);
        }
    }
    return names;
}

const CpuModel& default_cpu() {
    return cpu_models.front();
}

const CpuModel& cpu_named(std::string_view spelling) {
    // QEMU's properties all concern extensions that abide lacks anyway.
    const std::string_view name = spelling.substr(0, spelling.find(','));
    const auto* model = std::ranges::find(cpu_models, name == "any" ? "max" : name, &CpuModel::name);
    if (model == cpu_models.end()) {
        throw Error(text("-cpu {}", spelling), "no such core", "name one of " + join(cpu_names(), ", "));
    }
    return *model;
}

std::vector<std::string> cpu_names() {
    std::vector<std::string> names(cpu_models.size());
    std::ranges::transform(cpu_models, names.begin(), &CpuModel::name);
    return names;
}

} // namespace abide
