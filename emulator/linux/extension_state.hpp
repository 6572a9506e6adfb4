// What Linux keeps for a thread of SVE and of pointer authentication.
// See Documentation/arch/arm64/sve.rst and pointer-authentication.rst.
#pragma once

#include "emulator/linux/system_call.hpp"

namespace abide::linux_os {

/// Gives a program that starts its vector length and new keys.
void start_extension_state(Process& process);

/// A system call clears the predicates, and each vector but for its low 128 bits.
void discard_scalable_state(Cpu& cpu);

/// Whether the call is a prctl with one of the options PR_SVE_* and PR_PAC_*. These concern only the thread's
/// registers.
bool controls_extension(const SystemCall& call);
std::int64_t control_extension(SystemCall& call);

} // namespace abide::linux_os
