#include "emulator/linux/process.hpp"

#include "emulator/linux/deadlock.hpp"
#include "emulator/linux/exec.hpp"
#include "emulator/linux/fork.hpp"
#include "emulator/linux/futex.hpp"
#include "emulator/linux/signals.hpp"
#include "emulator/linux/system_call.hpp"
#include "emulator/memory/code.hpp"
#include <algorithm>

namespace abide::linux_os {
namespace {

/// User code may read MIDR_EL1 and the ID registers: the read traps, and the kernel answers it.
bool emulate_feature_register_read(Machine& machine) {
    const Address pc = machine.cpu.read_address(Register::pc);
    const Instruction instruction = decode_at(machine.memory, pc);
    if (instruction.opcode != Opcode::read_id_register) {
        return false;
    }
    if (instruction.d != Register::none) {
        machine.cpu.write(instruction.d, machine.cpu.model().feature_register(instruction.system_register));
    }
    machine.cpu.write(Register::pc, (pc + instruction_size).value);
    return true;
}

} // namespace

Process::Process(Machine& hardware, ProcessOptions given)
    : Guest(hardware, std::move(given)), scheduler(machine, host) {
    if (const auto& heritage = options.heritage) {
        memory_limits = heritage->memory_limits;
        is_forked = heritage->is_forked;
    }
    exec(*this);
    scheduler.current().stack = {machine.stack};
    scheduler.current().name = options.program.filename().native().substr(0, 15);
    inherit_signals(*this);
}

Process::~Process() {
    for (const auto& [id, thread] : scheduler.threads()) {
        release_robust_locks(*this, thread);
    }
    release_vfork_parent(*this);
    for (const auto& [id, timer] : timers) {
        syscall(SYS_timer_delete, id);
    }
}

bool Process::in_interpreter() const {
    return interpreter != nullptr && interpreter->range().contains(machine.cpu.read_address(Register::pc));
}

std::vector<Guest::ThreadView> Process::list_threads() {
    std::vector<ThreadView> views;
    for (auto& [id, thread] : scheduler.threads()) {
        views.push_back({thread.number, &thread != &scheduler.current() ? &thread.registers : nullptr});
    }
    return views;
}

std::string_view Process::buffered_output() {
    constexpr std::uint64_t write_pointers = 32; // In glibc's FILE: where the buffer begins, and how far it is filled.
    for (auto module = machine.modules.loaded().begin(); !standard_output_ && module != machine.modules.loaded().end();
         ++module) {
        const auto symbols = (*module)->image->symbols().all();
        if (const auto stream = std::ranges::find(symbols, "_IO_2_1_stdout_", &Symbol::name); stream != symbols.end()) {
            standard_output_ = (*module)->slid(stream->address);
        }
    }
    const auto held = machine.memory.try_read<AddressRange>(standard_output_ + write_pointers).value_or(AddressRange{});
    const std::uint64_t size =
        held.start < held.end ? machine.memory.accessible(held.start, held.size(), Access::read) : 0;
    return as_characters(machine.memory.bytes(held.start, size));
}

bool Process::shows_bad_pointer() const {
    return static_cast<std::int64_t>(machine.cpu.read(Register::x0)) == -EFAULT;
}

void Process::for_each_thread(const std::function<void(const std::string&)>& visit) {
    std::vector<Thread*> alive;
    for (auto& [id, thread] : scheduler.threads()) {
        if (!thread.has_ended) {
            alive.push_back(&thread);
        }
    }
    std::ranges::sort(alive, {}, &Thread::number);
    for (Thread* thread : alive) {
        scheduler.change_to(*thread);
        visit(describe_wait(*this, *thread));
    }
}

void Process::before_running() {
    while (!ending && !machine.cpu.is_halted()) {
        collect_signals(*this);
        if (!scheduler.choose()) {
            if (is_deadlocked(*this)) {
                ending = {.kind = Ending::Kind::deadlock};
            } else {
                scheduler.idle();
                attend_steppers();
            }
            continue;
        }
        if (scheduler.current().progress.is_resumed) {
            dispatch_system_call(*this, scheduler.current());
        }
        if (Thread& thread = scheduler.current(); !thread.progress.is_resumed) {
            return deliver_signals(*this, thread);
        }
    }
}

void Process::on_supervisor_call() {
    collect_signals(*this);
    if (next_signal(*this, scheduler.current()) != 0) {
        // It came while the thread ran, so it must not interrupt this call.
        repeat_system_call(machine.cpu);
    } else {
        dispatch_system_call(*this, scheduler.current());
    }
    // In the child of a clone the thread that made the call may be gone.
    if (Thread& thread = scheduler.current(); !thread.progress.is_resumed && !thread.has_ended) {
        deliver_signals(*this, thread);
    }
}

void Process::on_fault(const Fault& fault) {
    if (fault.kind == Fault::Kind::undefined_instruction && !machine.cpu.has_aborted() &&
        emulate_feature_register_read(machine)) {
        return;
    }
    if (!handle_fault(*this, fault)) {
        ending = ending_by(fault);
    }
}

void Process::on_fatal_signal(int number) {
    ending = {.kind = Ending::Kind::signalled, .code = number, .from_outside = true};
}

} // namespace abide::linux_os
