#include "emulator/linux/system_call.hpp"

#include "emulator/linux/confinement.hpp"
#include "emulator/linux/proc_files.hpp"

#include "emulator/linux/signals.hpp"
#include "emulator/linux/strace.hpp"
#include <algorithm>
#include <climits>

namespace abide::linux_os {
namespace {

constexpr std::size_t table_size = 512;

const SystemCallRow* row_for(std::uint64_t number) {
    static std::array<const SystemCallRow*, table_size> known{};
    if (number >= table_size) {
        return nullptr;
    }
    if (known[number] == nullptr) {
        for (const auto rows : all_system_calls()) {
            if (const auto row = std::ranges::find(rows, system_call_name(number), &SystemCallRow::name);
                row != rows.end()) {
                known[number] = &*row;
            }
        }
    }
    return known[number];
}

std::uint64_t host_buffer(const SystemCall& call, unsigned index, Argument argument) {
    std::uint64_t size = argument.size;
    if (argument.count >= 0 &&
        __builtin_mul_overflow(size, call.number(static_cast<unsigned>(argument.count)), &size)) {
        fail_with(EINVAL);
    }
    const Address start = call.address(index);
    if (!start) {
        return 0;
    }
    return reinterpret_cast<std::uintptr_t>(argument.kind == Argument::Kind::input
                                                ? call.memory().bytes(start, size).data()
                                                : call.memory().writable_bytes(start, size).data());
}

std::optional<std::chrono::nanoseconds> read_time(const SystemCall& call, unsigned index) {
    constexpr std::int64_t longest = 4'000'000'000; // Seconds. Twice this still fits the clock.
    if (!call.address(index)) {
        return std::nullopt;
    }
    const auto time = call.memory().read<timespec>(call.address(index));
    if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= std::nano::den) {
        fail_with(EINVAL);
    }
    return std::chrono::seconds(std::min(time.tv_sec, longest)) + std::chrono::nanoseconds(time.tv_nsec);
}

/// A call is repeated if no handler is going to run, or if the handler asks for that.
bool is_repeated(Process& process, const Thread& thread, std::int64_t result) {
    collect_signals(process);
    const int number = next_signal(process, thread);
    return number == 0 || !action_for(process, number).is_caught() ||
           (result == -EINTR && (action_for(process, number).flags & SA_RESTART) != 0);
}

std::int64_t carry_out(SystemCall& call, std::uint32_t number) {
    const SystemCallRow* row = row_for(number);
    if (row == nullptr) {
        const std::string_view name = system_call_name(number);
        if (number == 0) {
            return call.unsupported("system call 0 (io_setup); if another was meant, its number belongs in x8, and x16 "
                                    "is for --target macos",
                                    ENOSYS);
        }
        return call.unsupported(name.empty() ? text("system call {}, which AArch64 Linux does not have", number)
                                             : text("system call {} ({})", name, number),
                                ENOSYS);
    }
    try {
        if (const auto answer = call.process.options.confined ? answer_confined(call, row->name) : std::nullopt) {
            return *answer;
        }
        return row->handler != nullptr ? row->handler(call) : forward(call, row->host_number, row->signature);
    } catch (const std::system_error& failure) {
        return -failure.code().value();
    }
}

} // namespace

std::vector<std::span<const SystemCallRow>> all_system_calls() {
    return {descriptor_calls(), path_calls(),   terminal_calls(), memory_calls(), time_calls(),
            process_calls(),    signal_calls(), transfer_calls(), poll_calls(),   socket_calls(),
            thread_calls(),     futex_calls(),  child_calls()};
}

int SystemCall::descriptor(unsigned index) const {
    if (HiddenDescriptor::all().contains(integer(index))) {
        fail_with(EBADF);
    }
    return integer(index);
}

std::string SystemCall::path(unsigned index) const {
    return memory().read_string(address(index), PATH_MAX);
}

std::string SystemCall::path_to_read(unsigned index) const {
    const std::string name = path(index);
    return own_proc_file(name) == "exe" ? process.executable.native() : process.sysroot.resolve(name);
}

std::int64_t SystemCall::unsupported(const std::string& what, int error_number) const {
    process.note_unsupported(what);
    return -error_number;
}

std::int64_t SystemCall::wait(Wait wait) const {
    if (next_signal(process, thread) != 0) {
        return wait.restarts ? -EINTR : interrupted_for_good;
    }
    process.scheduler.park(std::move(wait));
    return still_waiting;
}

std::int64_t SystemCall::try_again_soon() const {
    return wait({.until = Clock::now() + std::chrono::milliseconds(1)});
}

std::optional<Clock::time_point> SystemCall::deadline_after(unsigned index) const {
    return deadline_in(thread.progress.is_resumed ? std::nullopt : read_time(*this, index));
}

std::optional<Clock::time_point> SystemCall::deadline_at(unsigned index, clockid_t clock) const {
    const auto time = thread.progress.is_resumed ? std::nullopt : read_time(*this, index);
    const timespec now = time ? process.time_on(clock) : timespec{};
    return deadline_in(
        time ? std::optional(*time - std::chrono::seconds(now.tv_sec) - std::chrono::nanoseconds(now.tv_nsec))
             : std::nullopt);
}

std::optional<Clock::time_point> SystemCall::deadline_in(std::optional<std::chrono::nanoseconds> time) const {
    if (time && !thread.progress.deadline) {
        thread.progress.deadline = Clock::now() + *time;
    }
    return thread.progress.deadline;
}

void SystemCall::replace_mask(Address mask, std::uint64_t size) const {
    if (mask && !thread.mask_before_call) {
        if (size != sizeof(std::uint64_t)) {
            fail_with(EINVAL);
        }
        const auto wanted = memory().read<std::uint64_t>(mask);
        thread.mask_before_call = thread.blocked_signals;
        set_blocked(process, thread, wanted);
        collect_signals(process);
    }
}

timespec time_left(Clock::time_point deadline) {
    const std::int64_t left = std::max<std::int64_t>(std::chrono::nanoseconds(deadline - Clock::now()).count(), 0);
    return {left / std::nano::den, left % std::nano::den};
}

std::int64_t forward(const SystemCall& call, long host_number, const Signature& signature) {
    std::array<std::uint64_t, 6> host = call.arguments;
    std::array<std::string, 6> paths;
    for (unsigned index = 0; index < signature.size(); ++index) {
        switch (const Argument argument = signature[index]; argument.kind) {
        case Argument::Kind::number:
            break;
        case Argument::Kind::descriptor:
            host[index] = static_cast<std::uint64_t>(call.descriptor(index));
            break;
        case Argument::Kind::thread:
            host[index] = call.process.scheduler.find(call.integer(index)) != nullptr ? 0 : host[index];
            break;
        case Argument::Kind::path:
        case Argument::Kind::path_to_read:
            if (call.address(index)) {
                paths[index] = argument.kind == Argument::Kind::path ? call.path(index) : call.path_to_read(index);
            }
            host[index] = call.address(index) ? reinterpret_cast<std::uintptr_t>(paths[index].c_str()) : 0;
            break;
        case Argument::Kind::input:
        case Argument::Kind::output:
            host[index] = host_buffer(call, index, argument);
            break;
        }
    }
    return result_of(syscall(host_number, host[0], host[1], host[2], host[3], host[4], host[5]));
}

void dispatch_system_call(Process& process, Thread& thread) {
    Cpu& cpu = process.machine.cpu;
    SystemCall call{process, thread};
    for (unsigned index = 0; index < call.arguments.size(); ++index) {
        call.arguments[index] = cpu.read(x_register(index));
    }
    const auto number = static_cast<std::uint32_t>(cpu.read(Register::x8));
    const SystemCall as_made = call;
    std::int64_t result = carry_out(call, number);
    // The child of a clone may go on as another thread.
    Thread& caller = process.scheduler.current();
    if (result == still_waiting) {
        caller.progress.is_resumed = true;
        return;
    }
    caller.progress = {};
    if (process.options.events.on_system_call && &caller == &thread) {
        process.options.events.on_system_call(describe_system_call(as_made, number, result));
    }
    if (result == -EINTR || result == interrupted_for_good) {
        if (is_repeated(process, caller, result)) {
            return repeat_system_call(cpu);
        }
        result = -EINTR;
    } else if (const auto mask = std::exchange(caller.mask_before_call, std::nullopt)) {
        set_blocked(process, caller, *mask);
    }
    if (result != no_result) {
        cpu.write(Register::x0, static_cast<std::uint64_t>(result));
    }
}

void repeat_system_call(Cpu& cpu) {
    cpu.write(Register::pc, cpu.read(Register::pc) - instruction_size);
}

} // namespace abide::linux_os
