#include "emulator/linux/process.hpp"

#include "emulator/host_signals.hpp"
#include "emulator/linux/cpu_features.hpp"
#include "emulator/linux/exec.hpp"
#include "emulator/linux/signals.hpp"
#include "emulator/linux/system_call.hpp"
#include "emulator/truncated_files.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace abide::linux_os {
namespace {

int signal_for(Fault::Kind kind) {
    switch (kind) {
    case Fault::Kind::memory:
        return SIGSEGV;
    case Fault::Kind::undefined_instruction:
        return SIGILL;
    case Fault::Kind::breakpoint:
        return SIGTRAP;
    default:
        return SIGBUS;
    }
}

} // namespace

void Process::note_unsupported(const std::string& what) {
    constexpr std::size_t most_worth_naming = 16;
    if (unsupported.size() < most_worth_naming && std::ranges::find(unsupported, what) == unsupported.end()) {
        unsupported.push_back(what);
    }
}

bool Process::in_interpreter() const {
    return interpreter != nullptr && interpreter->range().contains(machine.cpu.read_address(Register::pc));
}

Guest::Guest(Machine& machine, ProcessOptions options)
    : process_{.machine = machine, .entropy = Random(options.seed, Random::Purpose::guest_entropy)},
      thread_{.id = getpid()} {
    process_.options = std::move(options);
    exec(process_);
    inherit_signals(process_, thread_);
    if (const auto budget = process_.options.limits.instructions) {
        machine.cpu.set_budget(*budget);
    }
}

Ending Guest::run() {
    const HostSignals host_signals(process_.machine.cpu, process_.options.limits.seconds);
    while (!process_.ending) {
        step();
    }
    return *process_.ending;
}

void Guest::step() {
    Machine& machine = process_.machine;
    // Mapping costs the host nothing until the guest touches the pages, so this is early enough.
    const std::uint64_t writable = machine.memory.writable_size();
    if (const auto limit = process_.options.limits.memory;
        limit && writable - std::min(writable, machine.stack.size()) > *limit) {
        process_.ending = {.kind = Ending::Kind::limit_reached, .limit = Limit::memory};
        return;
    }
    const Stop stop = machine.cpu.run();
    if (const auto* fault = std::get_if<Fault>(&stop)) {
        handle_fault(*fault);
    } else if (const std::byte* page = page_without_contents()) {
        // The file was cut while the page was in the TLB, so the access itself has gone by.
        handle_fault({.kind = Fault::Kind::past_end_of_file,
                      .pc = machine.cpu.read_address(Register::pc) - instruction_size,
                      .page = {static_cast<std::uint64_t>(page - machine.memory.window())}});
    } else if (std::holds_alternative<SupervisorCall>(stop)) {
        dispatch_system_call(process_, thread_);
        deliver_pending_signals(process_, thread_);
    } else if (std::holds_alternative<BudgetSpent>(stop)) {
        process_.ending = {.kind = Ending::Kind::limit_reached, .limit = Limit::instructions};
    } else {
        handle_halt();
    }
}

void Guest::handle_fault(const Fault& fault) {
    Machine& machine = process_.machine;
    if (fault.kind == Fault::Kind::undefined_instruction && emulate_feature_register_read(machine)) {
        return;
    }
    if (machine.observer != nullptr) {
        machine.observer->on_fatal_fault(fault);
    }
    end_by_signal(process_, {.code = signal_for(fault.kind), .fault = fault});
}

void Guest::handle_halt() {
    if (HostSignals::timed_out()) {
        process_.ending = {.kind = Ending::Kind::limit_reached, .limit = Limit::time};
    } else if (const int number = HostSignals::received()) {
        end_by_signal(process_, {.code = number, .from_outside = true});
    } else {
        process_.ending = {.kind = Ending::Kind::halted_by_observer};
    }
}

} // namespace abide::linux_os
