#pragma once

// A system call is `svc #0x80` with its number in x16. On failure the carry flag is set, and x0 holds a positive errno.

#include "emulator/darwin/process.hpp"

namespace abide::darwin {

/// Carries out the call that the registers describe. Throws an Error if abide does not have it.
void dispatch_system_call(Process& process);

/// Whether the stub that has just trapped is one that, on a Mac, only makes a system call.
bool wraps_system_call(const Process& process);

struct SystemCallNumber {
    std::uint16_t number;
    std::string_view function; ///< The function of libSystem that does the same.
};

std::span<const SystemCallNumber> system_call_numbers();
/// Empty if abide does not have the call.
std::string_view system_call_function(std::uint64_t number);

} // namespace abide::darwin
