#include "emulator/engine/cpu_model.hpp"

#include "emulator/engine/cpu_properties.hpp"
#include "support/error.hpp"

#include <bit>
#include <map>

namespace abide {
namespace {

constexpr FeatureSet armv8_0 = features_named("fp asimd crc32 cpuid");
constexpr FeatureSet with_crypto = armv8_0 | features_named("aes pmull sha1 sha2");
constexpr FeatureSet armv8_2 = with_crypto | features_named("atomics lor fphp asimdhp asimdrdm dcpop");
constexpr FeatureSet cortex_a76 = armv8_2 | features_named("lrcpc asimddp ssbs1");
constexpr FeatureSet neoverse_n1 = cortex_a76 | features_named("ssbs");
constexpr FeatureSet armv8_4 =
    neoverse_n1 | features_named("jscvt fcma sha3 sha512 asimdfhm dit uscat ilrcpc flagm paca pacg dcpodp");
constexpr FeatureSet armv8_5 = armv8_4 | features_named("sb flagm2 frint");
constexpr FeatureSet of_sve_cores = features_named("sve svei8mm svebf16 i8mm bf16 pauth2");
constexpr FeatureSet of_servers = features_named("dgh rng");
constexpr FeatureSet neoverse_v1 = armv8_4 | of_sve_cores | of_servers | features_named("sm3 sm4");
constexpr FeatureSet armv9_0 =
    armv8_5 | of_sve_cores | features_named("sve2 sveaes svepmull svebitperm svesha3 bti fpac");
constexpr FeatureSet cortex_a710 = armv9_0 | features_named("sm3 sm4 svesm4 mte");

constexpr VectorSizes only_128_bits = vector_size_bit(16);
constexpr VectorSizes up_to_256_bits = only_128_bits | vector_size_bit(32);

/// It has QEMU's own implementer and part, so that no library tunes for a real core.
constexpr CpuModel max_cpu = [] {
    CpuModel model("max", 0x000f'0510, all_features, 0xffff);
    model.has_any_vector_size = true;
    return model;
}();

constexpr auto cpu_models = std::to_array<CpuModel>({
    max_cpu,
    // QEMU's cores.
    {"a64fx", 0x461f'0010, armv8_2 | features_named("fcma sve"), up_to_256_bits | vector_size_bit(64)},
    {"cortex-a35", 0x411f'd040, with_crypto},
    {"cortex-a53", 0x410f'd034, with_crypto},
    {"cortex-a55", 0x412f'd050, cortex_a76},
    {"cortex-a57", 0x411f'd070, with_crypto},
    {"cortex-a710", 0x412f'd471, cortex_a710, only_128_bits},
    {"cortex-a72", 0x410f'd083, with_crypto},
    {"cortex-a76", 0x414f'd0b1, cortex_a76},
    {"cortex-a78ae", 0x410f'd423, cortex_a76 | features_named("uscat ilrcpc flagm")},
    {"neoverse-n1", 0x414f'd0c1, neoverse_n1},
    {"neoverse-n2", 0x410f'd493, cortex_a710 | of_servers, only_128_bits},
    {"neoverse-v1", 0x411f'd402, neoverse_v1, up_to_256_bits},
    // Whole machines, with what Linux lists on each.
    {"apple-m1", 0x611f'0231, armv8_5},
    {"graviton2", 0x413f'd0c1, neoverse_n1},
    {"graviton3", 0x411f'd401, neoverse_v1, up_to_256_bits},
    {"graviton4", 0x410f'd4f1, armv9_0 | of_servers, only_128_bits},
    {"raspberry-pi-4", 0x410f'd083, armv8_0},
    {"raspberry-pi-5", 0x414f'd0b1, cortex_a76},
});

/// Keeps a model that is not in the table, and its name, for as long as the process lasts.
const CpuModel& kept_model(const std::string& name, const CpuModel& model) {
    static std::map<std::string, CpuModel> models;
    auto& [kept_name, kept] = *models.try_emplace(name, model).first;
    kept.name = kept_name;
    return kept;
}

} // namespace

void CpuModel::remove(FeatureSet features) {
    features_ &= ~features;
    extensions_ = extensions_in(features_);
    if (!has(Extension::sve)) {
        vector_sizes = 0;
        has_any_vector_size = false;
    }
}

unsigned CpuModel::vector_size_for(unsigned wanted) const {
    if (!executes(Extension::sve)) {
        return segment_size;
    }
    const unsigned fitting = vector_sizes & ((1U << std::min(wanted, largest_vector_size) / segment_size) - 1);
    return segment_size *
           static_cast<unsigned>(fitting != 0 ? 32 - std::countl_zero(fitting) : std::countr_zero(vector_sizes) + 1);
}

std::vector<CpuFeature> CpuModel::executed_features() const {
    std::vector<CpuFeature> rows;
    for (std::size_t row = 0; row < cpu_features.size(); ++row) {
        if ((features_ >> row & 1) != 0 && executes(cpu_features.at(row).extension)) {
            rows.push_back(cpu_features.at(row));
        }
    }
    return rows;
}

std::uint64_t CpuModel::feature_register(SystemRegister id) const {
    const auto which = static_cast<IdRegister>(static_cast<unsigned>(id) - static_cast<unsigned>(SystemRegister::midr));
    // What Linux shows whatever the core has.
    const std::map<IdRegister, std::uint64_t> fixed{{IdRegister::midr, identity},
                                                    {IdRegister::mpidr, 0x8000'0000},
                                                    {IdRegister::pfr0, 0x11},
                                                    {IdRegister::dfr0, 6},
                                                    {IdRegister::mmfr0, 0xff00'0000}};
    std::uint64_t value = fixed.contains(which) ? fixed.at(which) : 0;
    for (const CpuFeature& feature : executed_features()) {
        const unsigned shift = 4 * feature.field.group;
        if (const std::uint64_t level = value >> shift & 0xf;
            feature.field.id_register == which && feature.field.level > level) {
            value += (feature.field.level - level) << shift;
        }
    }
    return value;
}

std::array<std::uint64_t, 2> CpuModel::capabilities() const {
    std::array<std::uint64_t, 2> words{};
    for (const CpuFeature& feature : executed_features()) {
        if (feature.capability != unlisted) {
            words.at(feature.capability / 64) |= std::uint64_t{1} << feature.capability % 64;
        }
    }
    return words;
}

std::vector<std::string> CpuModel::feature_names() const {
    std::vector<std::string> names;
    for (const CpuFeature& feature : executed_features()) {
        if (feature.capability != unlisted) {
            names.emplace_back(feature.name);
        }
    }
    return names;
}

std::vector<std::string> CpuModel::architecture() const {
    std::vector<std::string> parts{"armv8-a"};
    for (const auto& [mark, version] : {std::pair{Extension::lse, "armv8.2-a"},
                                        {Extension::dit, "armv8.4-a"},
                                        {Extension::frintts, "armv8.5-a"},
                                        {Extension::wfxt, "armv8.7-a"}}) {
        if (has(mark)) {
            parts.front() = version;
        }
    }
    for (const CpuFeature& feature : executed_features()) {
        if (!feature.assemblers_name.empty()) {
            parts.emplace_back(feature.assemblers_name);
        }
    }
    return parts;
}

const CpuModel& default_cpu() {
    return cpu_models.front();
}

const CpuModel& cpu_named(std::string_view spelling) {
    const std::string_view name = spelling.substr(0, spelling.find(','));
    const auto* model = std::ranges::find(cpu_models, name == "any" ? "max" : name, &CpuModel::name);
    if (model == cpu_models.end()) {
        throw Error(text("--cpu {}", spelling), "no such core", "name one of " + join(cpu_names(), ", "));
    }
    return name == spelling ? *model : kept_model(std::string(spelling), with_properties(*model, spelling));
}

std::vector<std::string> cpu_names() {
    std::vector<std::string> names(cpu_models.size());
    std::ranges::transform(cpu_models, names.begin(), &CpuModel::name);
    return names;
}

const CpuModel& under_macos(const CpuModel& model) {
    if (!model.has(Extension::sve)) {
        return model; // NOLINT(bugprone-return-const-ref-from-parameter): models last for the whole run
    }
    CpuModel shown = model;
    shown.remove(sve_features);
    return kept_model(text("{} under macOS", model.name), shown);
}

} // namespace abide
