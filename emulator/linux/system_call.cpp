#include "emulator/linux/system_call.hpp"

#include "emulator/linux/extension_state.hpp"
#include "emulator/linux/proc_files.hpp"
#include "emulator/linux/strace.hpp"

#include <fcntl.h>

#include <climits>

namespace abide::linux_os {
namespace {

std::uint64_t host_buffer(const SystemCall& call, unsigned index, Argument argument, std::uint64_t count) {
    std::uint64_t size = 0;
    if (__builtin_mul_overflow(std::uint64_t{argument.size}, count, &size)) {
        fail_with(EINVAL);
    }
    const Address start = call.address(index);
    if (!start) {
        return 0;
    }
    return reinterpret_cast<std::uintptr_t>(argument.kind != Argument::Kind::output
                                                ? call.memory().bytes(start, size).data()
                                                : call.memory().writable_bytes(start, size).data());
}

std::int64_t refuse(const SystemCall& call, const SystemCallRow& row, Refusal refusal) {
    if (refusal.is_expected) {
        return -refusal.error;
    }
    return call.unsupported(row.number == 0 ? "system call 0 (io_setup); if another was meant, its number belongs in "
                                              "x8, and x16 is for --target macos"
                                            : text("system call {} ({})", row.name, row.number),
                            refusal.error);
}

std::int64_t carry_out(SystemCall& call, const SystemCallRow& row) try {
    const ProcessOptions& options = call.process.options;
    if (const auto* refusal = std::get_if<Refusal>(&row.action)) {
        return refuse(call, row, *refusal);
    }
    if (options.confined && (row.if_confined == nullptr || !row.if_confined(call))) {
        return call.process.has_paused() ? call.unsupported(text("{} in a routine under test", row.name), EACCES)
                                         : -EACCES;
    }
    if (options.is_repeatable && row.if_repeatable != nullptr) {
        return row.if_repeatable(call);
    }
    const auto* handler = std::get_if<SystemCallRow::Handler>(&row.action);
    return handler != nullptr ? (*handler)(call) : forward(call, std::get<long>(row.action), row.signature);
} catch (const std::system_error& failure) {
    return -failure.code().value();
}

} // namespace

std::vector<SystemCallRows> all_system_calls() {
    return {descriptor_calls(), path_calls(),   terminal_calls(), memory_calls(), time_calls(),
            process_calls(),    signal_calls(), transfer_calls(), poll_calls(),   socket_calls(),
            thread_calls(),     futex_calls(),  child_calls(),    ipc_calls(),    refused_calls()};
}

const SystemCallRow* find_system_call(std::uint32_t number) {
    static const auto by_number = [] {
        std::array<const SystemCallRow*, 512> table{};
        for (const SystemCallRows rows : all_system_calls()) {
            for (const SystemCallRow& row : rows) {
                table.at(row.number) = &row;
            }
        }
        return table;
    }();
    return number < by_number.size() ? by_number[number] : nullptr;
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
    const int folder = index == 1 ? integer(0) : AT_FDCWD;
    const std::string name = without_thread_id(process, folder, path(index));
    return is_own_executable(folder, name) ? process.executable.native() : process.sysroot.resolve(name);
}

std::int64_t SystemCall::unsupported(const std::string& what, int error_number) const {
    process.note_unsupported(what);
    return -error_number;
}

std::optional<Clock::time_point> SystemCall::deadline_after(unsigned index) const {
    if (address(index) && !thread.progress.is_resumed) {
        process.limit_wait(memory().read<timespec>(address(index)));
    }
    return thread.progress.deadline;
}

std::optional<Clock::time_point> SystemCall::deadline_at(unsigned index, clockid_t clock) const {
    if (address(index) && !thread.progress.is_resumed) {
        process.limit_wait_until(memory().read<timespec>(address(index)), clock);
    }
    return thread.progress.deadline;
}

void SystemCall::replace_mask(Address mask, std::uint64_t size) const {
    if (mask && size != sizeof(std::uint64_t)) {
        fail_with(EINVAL);
    }
    if (mask) {
        process.replace_mask(memory().read<std::uint64_t>(mask));
    }
}

std::int64_t forward(const SystemCall& call, long host_number, const Signature& signature) {
    std::array<std::uint64_t, 6> host = call.arguments;
    std::array<std::string, 6> paths;
    const auto count_of = [&](Argument buffer) -> std::uint64_t {
        const auto place = static_cast<std::uint8_t>(buffer.count);
        if (buffer.count < 0) {
            return 1;
        }
        return host.at(place) =
                   signature.at(place).kind == Argument::Kind::integer ? host.at(place) << 32 >> 32 : host.at(place);
    };
    for (unsigned index = 0; index < signature.size(); ++index) {
        switch (const Argument argument = signature[index]; argument.kind) {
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
        case Argument::Kind::time:
        case Argument::Kind::input:
        case Argument::Kind::output:
            host[index] = host_buffer(call, index, argument, count_of(argument));
            break;
        case Argument::Kind::pointer:
        case Argument::Kind::strings:
            fail_with(EFAULT); // A pointer of unknown extent never reaches the host.
        default:
            break;
        }
    }
    return result_of(syscall(host_number, host[0], host[1], host[2], host[3], host[4], host[5]));
}

void Process::make_call() {
    discard_scalable_state(cpu());
    SystemCall call{*this, thread()};
    for (unsigned index = 0; index < call.arguments.size(); ++index) {
        call.arguments[index] = cpu().read(x_register(index));
    }
    const auto number = static_cast<std::uint32_t>(cpu().read(Register::x8));
    const SystemCallRow* row = find_system_call(number);
    const SystemCall as_made = call;
    const std::int64_t result =
        row != nullptr ? carry_out(call, *row)
                       : call.unsupported(text("system call {}, which AArch64 Linux does not have", number), ENOSYS);
    // The child of a clone may go on as another thread.
    if (options.events.on_system_call && result != still_waiting && &call.thread == &thread()) {
        options.events.on_system_call(describe_system_call(as_made, number, result));
    }
    if (const auto given = finish_call(result)) {
        cpu().write(Register::x0, static_cast<std::uint64_t>(*given));
    }
}

} // namespace abide::linux_os
