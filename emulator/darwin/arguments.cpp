#include "emulator/darwin/arguments.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace abide::darwin {

const char* Arguments::take_other(std::type_identity<const char*>) {
    return process_->memory().c_string(untagged({word()}));
}

Fd Arguments::take_other(std::type_identity<Fd>) {
    return usable_descriptor(*process_, static_cast<int>(word()));
}

Fd usable_descriptor(const Process& process, int number) {
    constexpr int current_folder = -2;
    if (HiddenDescriptor::all().contains(number) ||
        (process.options.confined && !process.options.owns_folder && number > STDERR_FILENO)) {
        fail_with(EBADF);
    }
    return {number == current_folder ? AT_FDCWD : std::max(number, -1)};
}

FileName Arguments::take_other(std::type_identity<FileName>) {
    try {
        const char* name = take<const char*>();
        process_->require_own_file(name);
        return {name};
    } catch (const BadPointer&) {
        fail_with(EFAULT); // Only the kernel reads a name.
    }
}

Variadics Arguments::take_other(std::type_identity<Variadics>) {
    return {*process_, process_->cpu().read_address(Register::sp), process_->in_system_call ? next_x_ : 0};
}

void GuestCall::await_suspend(std::coroutine_handle<>) const {
    Cpu& cpu = process_->cpu();
    for (unsigned index = 0; index < arguments_.size(); ++index) {
        cpu.write(x_register(index), arguments_[index]);
    }
    cpu.write(Register::x16, target_.value);
    cpu.write(Register::pc, (process_->stubs.start_of(cpu.read_address(Register::pc)) + Stubs::callback_offset).value);
}

void Waking::await_suspend(std::coroutine_handle<>) const {
    Cpu& cpu = process_->cpu();
    cpu.write(Register::pc, (process_->stubs.start_of(cpu.read_address(Register::pc)) + Stubs::resume_offset).value);
    static_cast<void>(process_->wait({.until = until_, .futex = futex_, .is_for_lock = is_for_lock_}));
}

Clock::time_point deadline_after(timespec length) {
    const std::chrono::seconds century = std::chrono::years(100);
    return Clock::now() + std::clamp(std::chrono::seconds(length.tv_sec), -century, century) +
           std::chrono::nanoseconds(length.tv_nsec);
}

void put_string(AddressSpace& memory, Address buffer, std::string_view string, std::uint64_t room) {
    if (room != 0) {
        string = string.substr(0, room - 1);
        char* start = output(memory, buffer, string.size() + 1);
        memory.note_work(string.size());
        std::char_traits<char>::move(start, string.data(), string.size());
        start[string.size()] = '\0';
    }
}

void require_room(std::uint64_t needed, std::uint64_t room) {
    if (needed > room) {
        throw Abort{text("it asks to store {} in a buffer of {}", counted(needed, "byte"), room)};
    }
}

int host_value(Constants table, int darwin) {
    const std::optional<int> value = to_host(table, darwin);
    if (!value) {
        fail_with(EINVAL);
    }
    return *value;
}

} // namespace abide::darwin
