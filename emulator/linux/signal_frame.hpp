// The frame that Linux builds for a signal handler: arch/arm64/kernel/signal.c and uapi/asm/sigcontext.h.
#pragma once

#include "emulator/linux/process.hpp"

namespace abide::linux_os {

/// MINSIGSTKSZ, which has room for the frame.
constexpr std::uint64_t least_signal_stack = 5120;

/// rt_sigreturn. False if sp does not point to a frame.
bool pop_signal_frame(Process& process);

} // namespace abide::linux_os
