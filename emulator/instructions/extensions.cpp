#include "emulator/instructions/extensions.hpp"

#include "emulator/disassembler.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <sstream>

namespace abide {
namespace {

struct ExtensionByBits {
    std::uint32_t mask;
    std::uint32_t match;
    std::string_view name;
};

constexpr auto extensions_by_bits = std::to_array<ExtensionByBits>({
    {0xffff'f0ff, 0xd503'407f, "SME"},
    {0x9e00'0000, 0x8000'0000, "SME"},
    {0x1e00'0000, 0x0400'0000, "SVE"},
    {0x7ff0'0000, 0x11c0'0000, "CSSC"},
    {0x7fe0'f000, 0x1ac0'6000, "CSSC"},
    {0x7fff'f800, 0x5ac0'1800, "CSSC"},
    {0x7fff'fc00, 0x5ac0'2000, "CSSC"},
    {0xff20'4c00, 0x1920'0000, "LSE128"},
    {0xbfa0'ec00, 0x9900'0800, "RCPC3"},
    {0x3b20'0c00, 0x1900'0400, "MOPS"},
});

struct ExtensionByText {
    std::string_view patterns; ///< For fnmatch, with an underscore for a space.
    std::string_view name;
};

constexpr auto extensions_by_text = std::to_array<ExtensionByText>({
    {"[su]mmla_* usmmla_* usdot_* sudot_*", "I8MM"},
    {"bfdot_* bfmmla_* bfmlal* bfcvt*", "BF16"},
    {"irg_* gmi_* addg_* subg_* subp* cmpp_* stg* stzg* st2g_* stz2g_* ldg*", "MTE"},
    {"ld64b* st64b*", "LS64"},
    {"wf[ei]t_*", "WFxT"},
    {"ldapr* ldapur* stlur*", "RCPC"},
    {"cas* swp* ??add* ??clr* ??eor* ??set* ??[su]m[ai][xn]*", "LSE"},
    {"[su]dot_*", "DotProd"},
    {"sqrdml[as]h_*", "RDM"},
    {"sha512*", "SHA512"},
    {"eor3_* rax1_* xar_* bcax_*", "SHA3"},
    {"sm3*", "SM3"},
    {"sm4*", "SM4"},
    {"fcmla_* fcadd_*", "FCMA"},
    {"fjcvtzs_*", "JSCVT"},
    {"fml[as]l*", "FHM"},
    {"pac* aut* xpac* reta[ab] bra[ab]* blra[ab]* ldra[ab]_*", "PAuth"},
    {"f*_h[0-9]* f*.[48]h*", "FP16"},
});

} // namespace

std::string_view extension_of(std::uint32_t word) {
    for (const ExtensionByBits& row : extensions_by_bits) {
        if ((word & row.mask) == row.match) {
            return row.name;
        }
    }
    std::string instruction = disassemble(word, {});
    std::ranges::replace(instruction, ' ', '_');
    for (const ExtensionByText& row : extensions_by_text) {
        std::istringstream patterns{std::string(row.patterns)};
        for (std::string pattern; patterns >> pattern;) {
            if (fnmatch(pattern.c_str(), instruction.c_str(), 0) == 0) {
                return row.name;
            }
        }
    }
    return {};
}

} // namespace abide
