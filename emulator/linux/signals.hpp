#pragma once

#include "emulator/linux/process.hpp"

namespace abide::linux_os {

/// A program starts with the signals ignored and blocked that its parent left so.
void inherit_signals(Process& process, Thread& thread);

/// Acts on the signals that the guest sent itself and does not block.
void deliver_pending_signals(Process& process, Thread& thread);

/// Every signal that takes effect comes through here. `ending` holds its number and its origin.
void end_by_signal(Process& process, Ending ending);

} // namespace abide::linux_os
