#include "emulator/darwin/process.hpp"

#include "emulator/darwin/libsystem.hpp"
#include "emulator/darwin/signals.hpp"
#include "emulator/darwin/system_calls.hpp"
#include "emulator/host_signals.hpp"
#include "emulator/loading.hpp"

#include "emulator/darwin/float_environment.hpp"
#include "emulator/darwin/streams.hpp"
#include <stdio_ext.h>
#include <sys/time.h>
#include <unistd.h>

namespace abide::darwin {

Process::Process(Machine& hardware, ProcessOptions given)
    : Guest(hardware, std::move(given)), heap(*this), threads(machine), stubs(*this), dyld(*this, stubs) {
    dyld.load_program();
    thread().handle = heap.allocate_zeroed(sizeof(int));
    thread().stack = machine.stack;
    inherit_signals(*this);
    build_stack();
}

/// From sp upwards: argc, argv, null, envp, null, and Apple's own strings with a null.
void Process::build_stack() {
    StackBuilder stack(memory(), machine.stack.end - sizeof(Address));
    const auto apple = stack.push_all({"executable_path=" + options.program.native()});
    const auto environment = stack.push_all(options.environment);
    const auto arguments = stack.push_all(options.arguments);
    std::vector<std::uint64_t> words{options.arguments.size()};
    for (const auto& list : {arguments, environment, apple}) {
        words.insert(words.end(), list.begin(), list.end());
    }
    const Address sp = stack.push(std::as_bytes(std::span(words)), 16);
    memory().write(stubs.address_of("environ"), sp + (1 + arguments.size()) * sizeof(Address));
    cpu().write(Register::sp, sp.value);

    const LinkedImage& program = dyld.program();
    const bool has_main{program.image->linkage().main};
    cpu().write(Register::pc,
                (has_main ? stubs.address_of("start") : program.module->slid(program.image->plan().entry)).value);
}

Address Process::constant(const std::string& string) {
    Address& copy = constants_[string];
    return copy = copy ? copy : heap.copy_of(string);
}

template <typename Work>
int Process::guarded(Work work, std::uint64_t failure_value) {
    errno = 0;
    try {
        work();
        return errno;
    } catch (const Abort& abort) {
        ending = {.kind = Ending::Kind::signalled, .code = SIGABRT, .cause = abort.cause};
        return 0;
    } catch (const std::system_error& failure) {
        // The kernel refuses a bad pointer, and the library trips over it.
        if (const auto* bad = dynamic_cast<const BadPointer*>(&failure);
            bad != nullptr && !in_system_call && !wraps_system_call(*this)) {
            on_fault({.pc = cpu().read_address(Register::pc) - instruction_size,
                      .page = bad->address,
                      .access = bad->access});
            return 0;
        }
        cpu().write(Register::x0, failure_value);
        return failure.code().value();
    }
}

int Process::carry_out(const Export& function) {
    const std::uint64_t first_argument = cpu().read(Register::x0);
    const Address next = cpu().read_address(Register::pc);
    before_restart_ = nullptr;
    const GuestRounding rounding(cpu());
    const int error = guarded([&] { function.call(*this); }, function.failure_value);
    if (error == EINTR && before_restart_ && restarts_calls(*this)) {
        before_restart_();
        cpu().write(Register::x0, first_argument);
        cpu().write(Register::pc, (next - instruction_size).value);
        return 0;
    }
    return error;
}

void Process::open_call(Task task) {
    thread().open_calls.push_back(
        {std::move(task), cpu().read_address(Register::pc) - instruction_size, cpu().read_address(Register::sp)});
    resume_call();
    errno = 0;
}

void Process::resume_call() {
    std::vector<OpenCall>& calls = thread().open_calls;
    if (calls.empty()) {
        ending = {.kind = Ending::Kind::signalled,
                  .code = SIGABRT,
                  .cause = "it has returned into a call to libSystem that had already ended"};
        return;
    }
    Thread& caller = thread();
    const int error = guarded(
        [&] {
            calls.back().task.resume();
            errno = 0;
        },
        ~std::uint64_t{0});
    if (calls.back().task.is_done()) {
        calls.pop_back();
    }
    if (!caller.has_ended) {
        set_errno(error);
    }
}

void Process::set_errno(int host_error) const {
    if (host_error != 0 && memory().accessible(thread().handle, sizeof(int), Access::write) == sizeof(int)) {
        memory().write(thread().handle, darwin_errno(host_error));
    }
}

void Process::on_supervisor_call() {
    const Address instruction = cpu().read_address(Register::pc) - instruction_size;
    if (const Export* function = stubs.entered_at(instruction)) {
        set_errno(carry_out(*function));
    } else if (stubs.contains(instruction)) {
        resume_call();
    } else {
        dispatch_system_call(*this);
    }
    charge_bytes(memory().take_work());
}

void Process::before_running() {
    collect_signals(*this);
    while (!ending && !cpu().is_halted() &&
           (std::exchange(wants_switch_, false) || thread().wait || thread().has_ended)) {
        switch_threads();
        attend_steppers();
    }
    if (!ending && !cpu().is_halted()) {
        deliver_signal(*this);
    }
}

void Process::switch_threads() {
    if (threads.run_next(pending_signals)) {
        // A wait that no signal ends goes on after the handler.
        if (const auto wait = std::exchange(thread().wait, std::nullopt);
            wait && !wait->ends_by_signal && !wait->has_ended()) {
            deliver_signal(*this, wait);
        } else if (wait) {
            resume_call();
        }
        return;
    }
    const auto deadline = threads.earliest_deadline();
    // A watchdog's alarm may still come.
    if (itimerval alarm{}; !deadline && getitimer(ITIMER_REAL, &alarm) == 0 &&
                           (alarm.it_value.tv_sec != 0 || alarm.it_value.tv_usec != 0)) {
        HostSignals::sleep(std::nullopt);
        return collect_signals(*this);
    }
    if (!deadline) {
        ending = {.kind = Ending::Kind::deadlock};
        return;
    }
    HostSignals::sleep(*deadline - Clock::now());
    collect_signals(*this);
}

std::vector<Guest::ThreadView> Process::list_threads() {
    std::vector<ThreadView> views;
    for (Thread& each : threads.all()) {
        if (!each.has_ended || &each == &thread()) {
            views.push_back({each.number, each.context ? &*each.context : nullptr});
        }
    }
    return views;
}

std::string_view Process::buffered_output() try {
    FILE* stream = state<Streams>().standard(STDOUT_FILENO);
    return {stream->_IO_write_base, __fpending(stream)};
} catch (...) {
    return {}; // The program has closed it.
}

bool Process::shows_bad_pointer() const {
    constexpr std::uint64_t carry = 1U << 29;
    return machine.cpu.read(Register::x0) == EFAULT && (machine.cpu.read(Register::nzcv) & carry) != 0;
}

void Process::for_each_thread(const std::function<void(const std::string&)>& visit) {
    threads.for_each([&] { visit(text("thread {} waits", thread().number + 1)); });
}

void Process::on_fault(const Fault& fault) {
    if (const std::string_view name = stubs.absent_at(fault.page); !name.empty()) {
        throw ToolFailure(options.program, text("uses {}, which abide's libSystem does not have", name),
                          "do without it: `abide sdk --list` shows what there is");
    }
    ending = ending_by(fault);
    // Darwin keeps SIGSEGV for an address at which nothing is mapped.
    if (fault.kind == Fault::Kind::memory && memory().find(fault.page) != nullptr) {
        ending->code = SIGBUS;
    }
    if (signal_actions.at(static_cast<std::size_t>(to_darwin(signal_numbers(), ending->code).value_or(0)))
            .is_caught()) {
        note_unsupported(text("running the program's handler for {}", signal_name(ending->code)));
    }
}

void Process::on_fatal_signal(int number) {
    ending = {.kind = Ending::Kind::signalled, .code = number, .from_outside = true};
}

} // namespace abide::darwin
