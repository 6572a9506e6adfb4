#pragma once

#include "emulator/guest.hpp"

namespace abide {

/// Does what execve does. Throws an Error if the program cannot be started.
std::unique_ptr<Guest> start_guest(Machine& machine, Target target, ProcessOptions options);

} // namespace abide
