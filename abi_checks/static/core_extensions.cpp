#include "abi_checks/static/core_extensions.hpp"

namespace abide {

bool has_extension(const CpuModel& core, Extension extension) {
    return core.has(extension);
}

} // namespace abide
