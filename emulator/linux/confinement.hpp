// A confined guest computes, and uses its standard streams. It reaches no file, network or other process, but for its
// libraries and, if it owns the current folder, what lies there. A system call's row names one of these tests.
#pragma once

#include "emulator/linux/system_call.hpp"

namespace abide::linux_os::allowed {

bool always(const SystemCall& call);
bool if_it_owns_folder(const SystemCall& call);
bool on_own_descriptor(const SystemCall& call);
bool on_own_file(const SystemCall& call);
bool on_own_files(const SystemCall& call);
bool on_own_file_or_library(const SystemCall& call);
bool on_own_status(const SystemCall& call);
bool on_own_path(const SystemCall& call);
bool on_own_process(const SystemCall& call);
bool on_own_thread(const SystemCall& call);
bool on_own_process_and_thread(const SystemCall& call);
bool for_private_memory(const SystemCall& call);
bool for_descriptor_flags(const SystemCall& call);
bool for_terminal_test(const SystemCall& call);
bool for_thread(const SystemCall& call);
bool for_reading_limit(const SystemCall& call);

} // namespace abide::linux_os::allowed
