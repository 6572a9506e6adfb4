#include "emulator/linux/process.hpp"

#include "emulator/linux/cpu_features.hpp"
#include "emulator/linux/exec.hpp"
#include "emulator/linux/signals.hpp"
#include "emulator/linux/system_call.hpp"

#include <unistd.h>

namespace abide::linux_os {

Process::Process(Machine& hardware, ProcessOptions given) : Guest(hardware, std::move(given)), thread_{.id = getpid()} {
    exec(*this);
    inherit_signals(*this, thread_);
}

bool Process::in_interpreter() const {
    return interpreter != nullptr && interpreter->range().contains(machine.cpu.read_address(Register::pc));
}

void Process::on_supervisor_call() {
    dispatch_system_call(*this, thread_);
    deliver_pending_signals(*this, thread_);
}

void Process::on_fault(const Fault& fault) {
    if (fault.kind != Fault::Kind::undefined_instruction || !emulate_feature_register_read(machine)) {
        end_by_signal(*this, ending_by(fault));
    }
}

void Process::on_fatal_signal(int number) {
    end_by_signal(*this, {.code = number, .from_outside = true});
}

} // namespace abide::linux_os
