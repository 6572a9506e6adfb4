// The optional parts of the architecture, and the ways in which a program or an assembler is told of each.
// See Linux's Documentation/arch/arm64/elf_hwcaps.rst and cpu-feature-registers.rst.
#pragma once

#include "emulator/a64/opcode.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace abide {

/// By CRm and op2, one octal digit each.
enum class IdRegister : std::uint8_t {
    midr = 000,
    mpidr = 005,
    pfr0 = 040,
    pfr1 = 041,
    zfr0 = 044,
    dfr0 = 050,
    isar0 = 060,
    isar1 = 061,
    isar2 = 062,
    mmfr0 = 070,
    mmfr2 = 072,
};

/// A feature raises a group of four bits in an ID register to at least a level.
struct IdField {
    IdRegister id_register{};
    unsigned group = 0;
    unsigned level = 0;
};

/// The capability of a feature that Linux has no name for.
constexpr unsigned unlisted = 128;

struct CpuFeature {
    std::string_view name; ///< In /proc/cpuinfo.
    unsigned capability;   ///< Its bit in AT_HWCAP, or 64 more than its bit in AT_HWCAP2.
    IdField field;
    Extension extension = Extension::none; ///< The instructions that it brings.
    std::string_view apples_name;          ///< After "hw.optional.arm.FEAT_".
    std::string_view assemblers_name;      ///< After a "+" in -march.
};

// clang-format off
inline constexpr auto cpu_features = [] {
    using enum Extension;
    using enum IdRegister;
    return std::to_array<CpuFeature>({
        {"fp",         0,       {}},
        {"asimd",      1,       {}},
        {"aes",        3,       {isar0, 1, 1},  aes,          "AES",     "aes"},
        {"pmull",      4,       {isar0, 1, 2},  pmull,        "PMULL"},
        {"sha1",       5,       {isar0, 2, 1},  sha1,         "SHA1"},
        {"sha2",       6,       {isar0, 3, 1},  sha256,       "SHA256",  "sha2"},
        {"crc32",      7,       {isar0, 4, 1},  crc32,        "CRC32",   "crc"},
        {"atomics",    8,       {isar0, 5, 2},  lse,          "LSE"},
        {"fphp",       9,       {pfr0, 4, 1},   fp16,         "FP16",    "fp16"},
        {"asimdhp",    10,      {pfr0, 5, 1},   fp16},
        {"cpuid",      11,      {}},
        {"asimdrdm",   12,      {isar0, 7, 1},  rdm,          "RDM"},
        {"jscvt",      13,      {isar1, 3, 1},  jscvt,        "JSCVT"},
        {"fcma",       14,      {isar1, 4, 1},  fcma,         "FCMA"},
        {"lrcpc",      15,      {isar1, 5, 1},  rcpc,         "LRCPC",   "rcpc"},
        {"dcpop",      16,      {isar1, 0, 1},  dpb,          "DPB"},
        {"sha3",       17,      {isar0, 8, 1},  sha3,         "SHA3",    "sha3"},
        {"sm3",        18,      {isar0, 9, 1},  sm3},
        {"sm4",        19,      {isar0, 10, 1}, sm4,          "",        "sm4"},
        {"asimddp",    20,      {isar0, 11, 1}, dot_product,  "DotProd", "dotprod"},
        {"sha512",     21,      {isar0, 3, 2},  sha512,       "SHA512"},
        {"sve",        22,      {pfr0, 8, 1},   sve,          "",        "sve"},
        {"asimdfhm",   23,      {isar0, 12, 1}, fhm,          "FHM",     "fp16fml"},
        {"dit",        24,      {pfr0, 12, 1},  dit,          "DIT"},
        {"uscat",      25,      {mmfr2, 8, 1},  lse2,         "LSE2"},
        {"ilrcpc",     26,      {isar1, 5, 2},  rcpc2,        "LRCPC2"},
        {"flagm",      27,      {isar0, 13, 1}, flagm,        "FlagM",   "flagm"},
        {"ssbs",       28,      {pfr1, 1, 2},   ssbs,         "SSBS",    "ssbs"},
        {"sb",         29,      {isar1, 9, 1},  sb,           "SB"},
        {"paca",       30,      {isar1, 2, 1},  pauth,        "PAuth"},
        {"pacg",       31,      {isar1, 7, 1},  pauth},
        {"dcpodp",     64 + 0,  {isar1, 0, 2},  dpb2,         "DPB2"},
        {"sve2",       64 + 1,  {zfr0, 0, 1},   sve2,         "",        "sve2"},
        {"sveaes",     64 + 2,  {zfr0, 1, 1},   sve_aes,      "",        "sve2-aes"},
        {"svepmull",   64 + 3,  {zfr0, 1, 2},   sve_pmull},
        {"svebitperm", 64 + 4,  {zfr0, 4, 1},   sve_bitperm,  "",        "sve2-bitperm"},
        {"svesha3",    64 + 5,  {zfr0, 8, 1},   sve_sha3,     "",        "sve2-sha3"},
        {"svesm4",     64 + 6,  {zfr0, 10, 1},  sve_sm4,      "",        "sve2-sm4"},
        {"flagm2",     64 + 7,  {isar0, 13, 2}, flagm2,       "FlagM2"},
        {"frint",      64 + 8,  {isar1, 8, 1},  frintts,      "FRINTTS"},
        {"svei8mm",    64 + 9,  {zfr0, 11, 1},  i8mm},
        {"svef32mm",   64 + 10, {zfr0, 13, 1},  f32mm,        "",        "f32mm"},
        {"svef64mm",   64 + 11, {zfr0, 14, 1},  f64mm,        "",        "f64mm"},
        {"svebf16",    64 + 12, {zfr0, 5, 1},   bf16},
        {"i8mm",       64 + 13, {isar1, 13, 1}, i8mm,         "I8MM",    "i8mm"},
        {"bf16",       64 + 14, {isar1, 11, 1}, bf16,         "BF16",    "bf16"},
        {"dgh",        64 + 15, {isar1, 12, 1}},
        {"rng",        64 + 16, {isar0, 15, 1}, rng,          "",        "rng"},
        {"bti",        64 + 17, {pfr1, 0, 1},   bti,          "BTI"},
        {"mte",        64 + 18, {pfr1, 2, 2},   mte},
        {"sme",        64 + 23, {pfr1, 6, 1},   sme,          "SME"},
        {"wfxt",       64 + 31, {isar2, 0, 2},  wfxt,         "WFxT"},
        {"cssc",       64 + 34, {isar2, 13, 1}, cssc,         "CSSC",    "cssc"},
        {"mops",       64 + 43, {isar2, 4, 1},  mops,         "",        "mops"},
        {"lrcpc3",     64 + 46, {isar1, 5, 3},  rcpc3},
        {"lse128",     64 + 47, {isar0, 5, 3},  lse128},
        {"lor",        unlisted, {},            lor},
        {"ssbs1",      unlisted, {pfr1, 1, 1},  ssbs},
        {"pauth2",     unlisted, {isar1, 2, 3}, pauth,        "PAuth2"},
        {"fpac",       unlisted, {isar1, 2, 5}, fpac,         "FPAC"},
        {"ls64",       unlisted, {},            ls64},
    });
}();
// clang-format on

/// A bit for each row of `cpu_features`.
using FeatureSet = std::uint64_t;
static_assert(cpu_features.size() < 64);

/// The names are separated by spaces. One that is not in the table does not compile.
consteval FeatureSet features_named(std::string_view names) {
    FeatureSet set = 0;
    while (!names.empty()) {
        const std::string_view name = names.substr(0, names.find(' '));
        const auto row =
            static_cast<std::size_t>(std::ranges::find(cpu_features, name, &CpuFeature::name) - cpu_features.begin());
        names.remove_prefix(std::min(cpu_features.at(row).name.size() + 1, names.size()));
        set |= FeatureSet{1} << row;
    }
    return set;
}

inline constexpr FeatureSet all_features = (FeatureSet{1} << cpu_features.size()) - 1;
inline constexpr FeatureSet sve_features =
    features_named("sve sve2 sveaes svepmull svebitperm svesha3 svesm4 svei8mm svef32mm svef64mm svebf16");

} // namespace abide
