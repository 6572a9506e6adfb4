#include "abi_checks/static/core_extensions.hpp"

#include <algorithm>
#include <map>

namespace abide {

bool has_extension(const CpuModel& core, Extension extension) {
    using enum Extension;
    // As /proc/cpuinfo names them. LOR has no name there, and came with LSE.
    static const std::map<Extension, std::string_view> emulated{
        {lse, "atomics"},   {lor, "atomics"},         {rcpc, "lrcpc"}, {rdm, "asimdrdm"}, {fp16, "fphp"},
        {fhm, "asimdfhm"},  {dot_product, "asimddp"}, {fcma, "fcma"},  {jscvt, "jscvt"},  {flagm, "flagm"},
        {sha512, "sha512"}, {sha3, "sha3"},           {sm3, "sm3"},    {sm4, "sm4"}};
    static const std::map<std::string_view, std::vector<Extension>> others{
        {"a64fx", {sve}},
        {"neoverse-v1", {sve, i8mm, bf16, pauth}},
        {"neoverse-n2", {sve, sve2, i8mm, bf16, pauth, frintts, mte}},
        {"cortex-a710", {sve, sve2, i8mm, bf16, pauth, frintts, mte}}};
    if (const auto feature = emulated.find(extension); feature != emulated.end()) {
        return std::ranges::count(core.feature_names(), feature->second) != 0;
    }
    const auto more = others.find(core.name);
    return &core == &default_cpu() || (more != others.end() && std::ranges::count(more->second, extension) != 0);
}

} // namespace abide
