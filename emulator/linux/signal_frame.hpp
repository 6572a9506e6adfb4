// The frame that Linux builds for a signal handler: arch/arm64/kernel/signal.c and uapi/asm/sigcontext.h.
#pragma once

#include "emulator/linux/process.hpp"

namespace abide::linux_os {

/// Saves the current thread's registers on its stack and points them at the handler. False if there is no room.
bool push_signal_frame(Process& process, Thread& thread, const SignalAction& action, const siginfo_t& info,
                       const Fault* fault);

/// rt_sigreturn. False if sp does not point to a frame.
bool pop_signal_frame(Process& process, Thread& thread);

} // namespace abide::linux_os
