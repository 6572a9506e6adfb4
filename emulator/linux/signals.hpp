// How a signal gets from its sender to a thread. signal_calls.cpp has the system calls, and signal_frame.cpp the frame.
#pragma once

#include "emulator/linux/process.hpp"

namespace abide::linux_os {

constexpr std::uint64_t unblockable = signal_bit(SIGKILL) | signal_bit(SIGSTOP);

/// Throws EINVAL for a bad number.
SignalAction& action_for(Process& process, int number);
std::uint64_t ignored_signals(const Process& process);

/// A program starts with the signals ignored, blocked and pending that were left so.
void inherit_signals(Process& process);
/// These pass a change on to the host, which drops a signal or holds it back when all threads would.
void mirror_action(Process& process, int number);
void mirror_masks(Process& process);
void set_blocked(Process& process, Thread& thread, std::uint64_t mask);

/// Makes the signal pending for that thread, or for the process if it is null, and wakes a thread that can take it.
void post_signal(Process& process, Thread* thread, const siginfo_t& info);
/// Posts those that the host has caught.
void collect_signals(Process& process);
/// The one that the thread is to take now, or 0.
int next_signal(const Process& process, const Thread& thread);
std::optional<siginfo_t> take_signal(Process& process, Thread& thread, std::uint64_t set);
/// Starts the handlers of the current thread's signals, or takes their default actions.
void deliver_signals(Process& process, Thread& thread);
/// Starts the handler for a fault of the current thread. False if the fault is fatal.
bool handle_fault(Process& process, const Fault& fault);

} // namespace abide::linux_os
