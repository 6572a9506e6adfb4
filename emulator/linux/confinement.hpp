#pragma once

// A confined guest computes, and uses its standard streams. It reaches no file, network or other process.

#include "emulator/linux/system_call.hpp"

namespace abide::linux_os {

/// Throws EACCES or EBADF for a call that a confined guest may not make.
void require_harmless(const SystemCall& call, std::string_view name);

} // namespace abide::linux_os
