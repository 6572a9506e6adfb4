// Darwin's signal numbers, masks and frame. os/signals.hpp delivers the signals.
#pragma once

#include "emulator/darwin/process.hpp"
#include "emulator/os/signals.hpp"

namespace abide::darwin {

/// Throws EINVAL for a number that is no signal's. 0 stays 0.
int host_signal(int darwin);
int darwin_signal(int host);
std::uint64_t host_mask_of(std::uint32_t darwin);
std::uint32_t darwin_mask_of(std::uint64_t host);

/// stack_t.
struct GuestSignalStack {
    static constexpr std::uint32_t disabled = 4;

    Address start;
    std::uint64_t size = 0;
    std::uint32_t flags = 0;
    std::uint32_t padding = 0;

    static GuestSignalStack from(SignalStack stack);
};

/// For the stub that a handler returns to. sp points to the frame.
void pop_signal_frame(Process& process);

} // namespace abide::darwin
