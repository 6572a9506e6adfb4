#pragma once

// A confined guest computes, and uses its standard streams. It reaches no file, network or other process.

#include "emulator/linux/system_call.hpp"

namespace abide::linux_os {

/// Throws EACCES for a call that a confined guest may not make. Returns the result of one that must not be carried out.
std::optional<std::int64_t> answer_confined(SystemCall& call, std::string_view name);

} // namespace abide::linux_os
