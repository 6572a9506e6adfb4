// The text of the files in /proc that describe the guest. See proc(5).
#pragma once

#include "emulator/linux/process.hpp"

namespace abide::linux_os {

/// /proc/cpuinfo.
std::string processor_list(const CpuModel& model);

/// Of the file with that name in /proc/self, or in the thread's folder. Nothing if the host's will do.
std::optional<std::string> proc_contents(Process& process, const Thread& thread, bool is_of_thread,
                                         std::string_view name);

} // namespace abide::linux_os
