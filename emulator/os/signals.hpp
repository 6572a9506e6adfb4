// How a signal gets from its sender to a thread.
//
// A signal is pending for one thread, or for the process while every thread blocks it. It is delivered between runs of
// the engine, when its thread is the current one. The host's dispositions and mask mirror the guest's, so the host's
// kernel drops or holds a signal from outside just when the guest's would.
#pragma once

#include "emulator/os/process.hpp"

namespace abide::os {

constexpr std::uint64_t unblockable = signal_bit(SIGKILL) | signal_bit(SIGSTOP);

/// These two throw EINVAL for a bad number.
SignalAction& action_for(Process& process, int number);
void set_action(Process& process, int number, const SignalAction& action);
std::uint64_t ignored_signals(const Process& process);
/// A program starts with the signals ignored, blocked and pending that were left so.
void inherit_signals(Process& process);
/// These pass a change on to the host.
void mirror_action(Process& process, int number);
void mirror_masks(Process& process);

// These are for the current thread.
void set_blocked(Process& process, std::uint64_t mask);
/// `how` is sigprocmask's.
void change_blocked(Process& process, int how, std::uint64_t signals);
std::uint64_t all_pending(const Process& process);
/// sigaltstack. Returns the stack that there was.
SignalStack exchange_signal_stack(Process& process, std::optional<SignalStack> wanted, std::uint64_t least_size);
/// The signal that is to be taken now, or 0.
int next_signal(const Process& process);
std::optional<siginfo_t> take_signal(Process& process, std::uint64_t set);
/// sigtimedwait, up to the call's deadline. The result is the signal's number.
std::int64_t await_signal(Process& process, std::uint64_t set, siginfo_t& info);
/// Starts the handlers of the pending signals, or takes their default actions.
void deliver_signals(Process& process);
/// Whether the signal that a fault raises would go to a handler.
bool catches_fault(Process& process, const Fault& fault);
/// Starts that handler. False if the fault is fatal.
bool handle_fault(Process& process, const Fault& fault);
/// Chooses where a signal's frame starts, and tells the observer of the handler. Null if there is no room.
Address place_signal_frame(Process& process, const SignalAction& action, const Fault* fault, std::uint64_t size,
                           std::uint64_t red_zone);
/// ESR_EL1's class, and for a data abort whether it was a write, which is what runtimes look at.
std::uint32_t syndrome_of(const Fault& fault, bool is_mapped);

/// What comes with a signal that the process sends to itself, or to one of its threads.
siginfo_t own_signal(int number, const Thread* receiver);
/// Makes the signal pending for that thread, or for the process if it is null, and wakes a thread that can take it.
void post_signal(Process& process, Thread* thread, const siginfo_t& info);
/// Posts those that the host has caught.
void collect_signals(Process& process);

} // namespace abide::os
