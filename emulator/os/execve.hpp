#pragma once

#include "emulator/os/process.hpp"

namespace abide::os {

struct Invocation {
    std::string file;
    std::vector<std::string> arguments;
    std::vector<std::string> environment;
};

/// A list such as argv, which may be null. Throws E2BIG if it is too large for a new program.
std::vector<std::string> read_strings(const AddressSpace& memory, Address list);

/// execve. A program for this kind of guest goes on under abide, and any other is left to the host.
std::int64_t execute(Process& process, Invocation invocation);

} // namespace abide::os
