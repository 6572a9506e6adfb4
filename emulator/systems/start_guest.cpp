#include "emulator/systems/start_guest.hpp"

#include "emulator/darwin/process.hpp"
#include "emulator/linux/process.hpp"

namespace abide {

std::unique_ptr<Guest> start_guest(Machine& machine, Target target, ProcessOptions options) {
    if (target == Target::macos) {
        return std::make_unique<darwin::Process>(machine, std::move(options));
    }
    return std::make_unique<linux_os::Process>(machine, std::move(options));
}

} // namespace abide
