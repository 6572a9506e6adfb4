#pragma once

#include "emulator/linux/system_call.hpp"

namespace abide::linux_os {

/// `412 openat(AT_FDCWD, "data", O_RDONLY) = -1 ENOENT (No such file or directory)`, with a newline.
std::string describe_system_call(const SystemCall& call, std::uint32_t number, std::int64_t result);

} // namespace abide::linux_os
