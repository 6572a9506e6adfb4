#pragma once

// Numbers and masks here are Darwin's. A handler runs between two blocks, or when a call into libSystem has returned.

#include "emulator/darwin/process.hpp"

namespace abide::darwin {

constexpr int sa_restart = 0x2;
constexpr int sa_resethand = 0x4;
constexpr int sa_nodefer = 0x10;

constexpr std::uint32_t mask_of(int number) {
    return 1U << (number - 1);
}

/// A program starts with the signals ignored that its parent left so.
void inherit_signals(Process& process);
/// Throws EINVAL for a number that is no signal's.
SignalAction& action_for(Process& process, int number);
void set_action(Process& process, int number, SignalAction action);
void set_blocked_signals(Process& process, std::uint32_t mask);

/// Makes the signals that the host has caught pending.
void collect_signals(Process& process);
/// Whether a call that those interrupted is to be made again.
bool restarts_calls(Process& process);
/// Acts on one pending signal that the current thread does not block. Afterwards the thread waits again for `resumed`.
void deliver_signal(Process& process, const std::optional<Wait>& resumed = {});

} // namespace abide::darwin
