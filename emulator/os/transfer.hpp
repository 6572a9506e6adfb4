// Reading, writing and waiting on descriptors. Where a call could hold up other threads, its thread waits in the
// scheduler until the descriptor is ready. All flags and structures here are the host's.
#pragma once

#include "emulator/os/process.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

namespace abide::os {

using Spans = std::vector<iovec>;

/// As in the kernel, a transfer may name more memory than there is, and fails only if it cannot begin.
iovec host_span(AddressSpace& memory, Address start, std::uint64_t size, Access access);
/// From the guest's array of struct iovec.
Spans host_spans(AddressSpace& memory, Address array, std::uint64_t count, Access access);

/// Whether a call on the descriptor could hold up other threads. `events` is POLLIN or POLLOUT.
bool may_hold_up(const Process& process, int descriptor, short events);
bool is_ready(int descriptor, short events);
/// EAGAIN once a socket's own time limit has passed.
std::int64_t wait_until_ready(Process& process, int descriptor, short events);

/// `access` is what is done to the guest's memory.
std::int64_t read_or_write(Process& process, int descriptor, Spans spans, Access access);
/// sendmsg or recvmsg. Updates the sizes and the flags in `message`.
std::int64_t exchange_message(Process& process, int descriptor, msghdr& message, Spans spans, int flags, bool sends);
std::int64_t accept_peer(Process& process, int descriptor, void* name, socklen_t* size, int flags);
std::int64_t connect_to_peer(Process& process, int descriptor, const void* name, socklen_t size);

// These three wait up to the call's deadline.

/// `ready` is what the host has just said without blocking.
std::int64_t finish_or_wait(Process& process, std::int64_t ready, std::vector<pollfd> descriptors);
std::int64_t poll_list(Process& process, Address list, std::uint32_t count);
/// Each set is made of words of `word_size` bytes, and may be null.
std::int64_t select_among(Process& process, int count, std::array<Address, 3> places, std::size_t word_size);

} // namespace abide::os
