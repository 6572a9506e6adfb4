// What a repeatable guest is told by the system calls that would describe the host: see host_view.hpp.
#pragma once

#include "emulator/linux/system_call.hpp"

namespace abide::linux_os {

std::int64_t tell_user(SystemCall& call);
std::int64_t tell_limit(SystemCall& call);
std::int64_t tell_usage(SystemCall& call);
std::int64_t tell_ticks(SystemCall& call);
std::int64_t tell_resolution(SystemCall& call);
std::int64_t tell_memory(SystemCall& call);
std::int64_t tell_processors(SystemCall& call);
std::int64_t tell_names(SystemCall& call);
std::int64_t tell_own_path(SystemCall& call);
std::int64_t list_folder(SystemCall& call);

} // namespace abide::linux_os
