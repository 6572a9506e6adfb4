// A thread must not block on the host while others could run. It waits in the scheduler until its descriptor is ready.
#pragma once

#include "emulator/linux/system_call.hpp"

#include <sys/uio.h>

namespace abide::linux_os {

using Spans = std::vector<iovec>;

/// Like Linux, a transfer may name more memory than there is, and fails only if it cannot begin.
iovec host_span(AddressSpace& memory, Address start, std::uint64_t size, Access access);
/// From the guest's array of struct iovec.
Spans host_spans(AddressSpace& memory, Address array, std::uint64_t count, Access access);

/// Whether a call on the descriptor could hold up other threads. `events` is POLLIN or POLLOUT.
bool may_hold_up(const SystemCall& call, int descriptor, short events);
bool is_ready(int descriptor, short events);
/// EAGAIN once a socket's own time limit has passed.
std::int64_t wait_until_ready(const SystemCall& call, int descriptor, short events);

/// Makes one host call. Its second argument is MSG_DONTWAIT for a socket that must not block, and otherwise 0.
using Attempt = std::function<std::int64_t(Spans&, int)>;
/// With `wants_all` it goes on until everything has been moved, as a blocking write does.
std::int64_t transfer(const SystemCall& call, int descriptor, short events, Spans spans, bool wants_all,
                      const Attempt& attempt);

} // namespace abide::linux_os
