#pragma once

#include "emulator/linux/system_call.hpp"

namespace abide::linux_os {

/// For a repeatable guest, the answer to a system call that would tell it about the host: see host_view.hpp.
/// Nothing for any other call.
std::optional<std::int64_t> answer_repeatable(SystemCall& call, std::string_view name);

} // namespace abide::linux_os
