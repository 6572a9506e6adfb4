// libFuzzer's entry. FUZZ_TARGET names the target.

#include "fuzz/targets.hpp"

#include <cstdint>
#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming,misc-use-internal-linkage)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const char* name = std::getenv("FUZZ_TARGET");
    static const auto target = abide::test::fuzz_targets().at(name != nullptr ? name : "elf");
    target({reinterpret_cast<const char*>(data), size});
    return 0;
}
