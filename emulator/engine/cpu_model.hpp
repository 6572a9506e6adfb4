// The cores that `-cpu` can name, and what each tells a program about itself.
// See Linux's Documentation/arch/arm64/elf_hwcaps.rst and cpu-feature-registers.rst.
#pragma once

#include "emulator/a64/opcode.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace abide {

struct CpuModel {
    /// The engine can be one of three Armv8.0 cores, or have everything that it knows.
    enum class Engine : std::uint8_t { cortex_a53, cortex_a57, cortex_a72, max };

    std::string_view name;
    Engine engine = Engine::max;
    std::uint64_t identity = 0;     ///< MIDR_EL1.
    std::uint64_t capabilities = 0; ///< AT_HWCAP.

    [[nodiscard]] bool executes(Extension extension) const {
        return extension == Extension::none || (engine == Engine::max && extension < Extension::sve);
    }

    /// MIDR_EL1 or an ID register.
    [[nodiscard]] std::uint64_t feature_register(SystemRegister id) const;
    /// As /proc/cpuinfo lists them.
    [[nodiscard]] std::vector<std::string> feature_names() const;
};

const CpuModel& default_cpu();
/// Takes QEMU's spelling, such as `cortex-a72` or `max,sve=off`. Throws an Error that lists the cores.
const CpuModel& cpu_named(std::string_view spelling);
std::vector<std::string> cpu_names();

} // namespace abide
