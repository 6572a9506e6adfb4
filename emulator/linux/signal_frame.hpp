// The frame that Linux builds for a signal handler: arch/arm64/kernel/signal.c and uapi/asm/sigcontext.h.
//
//   sp ──> siginfo_t
//          ucontext_t, as far as the general registers
//          records: FPSIMD, ESR after a bad access, SVE, and an empty one at the end
//          a frame record
//
// ucontext_t has room for 4 KiB of records. Long vectors need more, and the frame then grows. An `extra_context` and an
// empty record come before SVE's, so that a program that does not know of this stops within the 4 KiB.
#pragma once

#include "emulator/linux/process.hpp"

namespace abide::linux_os {

/// MINSIGSTKSZ, the least that sigaltstack takes.
constexpr std::uint64_t least_signal_stack = 5120;

/// AT_MINSIGSTKSZ, which has room for a frame with the core's longest vectors.
std::uint64_t sufficient_signal_stack(const CpuModel& model);

/// rt_sigreturn. False if sp does not point to a frame.
bool pop_signal_frame(Process& process);

} // namespace abide::linux_os
