#pragma once

// A function of libSystem is an ordinary C++ function, often the host's own. The types of its parameters say how each
// argument is taken from the guest and checked. It fails by setting the host's errno, or by throwing it.

#include "emulator/darwin/libsystem.hpp"
#include "emulator/darwin/process.hpp"

#include <bit>

namespace abide::darwin {

/// The `...` of a call. Apple puts them all on the stack, eight bytes to each; the kernel takes them in registers.
class Variadics {
public:
    Variadics(const Process& process, Address slots, unsigned first_register = 0)
        : process_(&process), slots_(slots), first_register_(first_register) {}

    [[nodiscard]] std::uint64_t at(unsigned index) const {
        return first_register_ != 0 ? process_->cpu().read(x_register(first_register_ + index))
                                    : process_->memory().read<std::uint64_t>(slots_ + index * sizeof(std::uint64_t));
    }
    [[nodiscard]] int integer(unsigned index) const { return static_cast<int>(at(index)); }
    [[nodiscard]] Address address(unsigned index) const { return untagged({at(index)}); }

private:
    const Process* process_;
    Address slots_;
    unsigned first_register_;
};

/// The same, handed on as a va_list, which is a pointer to the next slot.
struct VaList : Variadics {
    using Variadics::Variadics;
};

/// A file descriptor that the guest may use.
struct Fd {
    int number;
    operator int() const { return number; } // NOLINT(google-explicit-constructor)
};

/// Throws EBADF if it may not.
Fd usable_descriptor(const Process& process, int number);

/// The name of a file that the guest may reach.
struct FileName {
    const char* name;
    operator const char*() const { return name; } // NOLINT(google-explicit-constructor)
};

/// A function pointer of the guest's, or a value that is only handed back. Its top byte is kept.
using Word = std::uint64_t;

/// What a function returns that may wait in the scheduler: see os/process.hpp.
struct KernelResult {
    KernelResult(std::int64_t result) : value(result) {} // NOLINT(google-explicit-constructor)
    std::int64_t value;
};

__extension__ using Int128 = __int128;
__extension__ using Unsigned128 = unsigned __int128;

/// Takes a call's arguments in order.
class Arguments {
public:
    explicit Arguments(Process& process) : process_(&process) {}

    template <typename T>
    T take() {
        using Plain = std::remove_cvref_t<T>;
        if constexpr (std::is_reference_v<T>) {
            return part<Plain>();
        } else if constexpr (std::is_floating_point_v<T>) {
            using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
            return std::bit_cast<T>(static_cast<Bits>(process_->cpu().read(v_register(next_v_++))));
        } else if constexpr (std::is_same_v<T, Int128> || std::is_same_v<T, Unsigned128>) {
            const Unsigned128 low = word();
            return static_cast<T>(Unsigned128{word()} << 64 | low);
        } else if constexpr (std::is_integral_v<T>) {
            return static_cast<T>(word());
        } else if constexpr (std::is_pointer_v<T> && !std::is_same_v<T, const char*>) {
            return reinterpret_cast<T>(process_->memory().writable_bytes(untagged({word()}), sizeof *T{}).data());
        } else {
            return take_other(std::type_identity<T>{});
        }
    }

private:
    std::uint64_t word() { return process_->cpu().read(x_register(next_x_++)); }

    template <typename T>
    T& part() {
        if constexpr (std::is_same_v<T, Process>) {
            return *process_;
        } else if constexpr (std::is_same_v<T, AddressSpace>) {
            return process_->memory();
        } else if constexpr (requires { T::taken_from(*process_, Address{}); }) {
            return T::taken_from(*process_, untagged({word()}));
        } else {
            return process_->state<T>();
        }
    }

    Address take_other(std::type_identity<Address>) { return untagged({word()}); }
    const char* take_other(std::type_identity<const char*>);
    Fd take_other(std::type_identity<Fd>);
    FileName take_other(std::type_identity<FileName>);
    Variadics take_other(std::type_identity<Variadics>);
    VaList take_other(std::type_identity<VaList>) { return {*process_, untagged({word()})}; }

    Process* process_;
    unsigned next_x_ = 0;
    unsigned next_v_ = 0;
};

/// Puts a result where the guest expects it. A host pointer must point into guest memory.
template <typename T>
void give(Process& process, T value) {
    Cpu& cpu = process.cpu();
    if constexpr (std::is_same_v<T, Task>) {
        process.open_call(std::move(value));
    } else if constexpr (std::is_same_v<T, KernelResult>) {
        errno = 0;
        cpu.write(Register::x0, static_cast<std::uint64_t>(std::max<std::int64_t>(value.value, -1)));
        process.note_kernel_result(value.value);
    } else if constexpr (std::is_same_v<T, Address>) {
        cpu.write(Register::x0, value.value);
    } else if constexpr (std::is_pointer_v<T>) {
        cpu.write(Register::x0, process.memory().address_of(value).value);
    } else if constexpr (std::is_same_v<T, Int128> || std::is_same_v<T, Unsigned128>) {
        cpu.write(Register::x0, static_cast<std::uint64_t>(value));
        cpu.write(Register::x1, static_cast<std::uint64_t>(value >> 64));
    } else if constexpr (std::is_integral_v<T>) {
        cpu.write(Register::x0, static_cast<std::uint64_t>(value));
    } else if constexpr (std::is_floating_point_v<T>) {
        cpu.write_whole(Register::v0,
                        {std::bit_cast<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>(value), 0});
    } else { // A pair of floating-point numbers.
        give(process, value.second);
        cpu.write_whole(v_register(1), cpu.read_whole(Register::v0));
        give(process, value.first);
    }
}

template <typename Result, typename... Parameters>
Export function_from(std::string_view declaration, Result (*implementation)(Parameters...)) {
    const auto adapter = [](Process& process, Export::AnyFunction erased) {
        [[maybe_unused]] Arguments arguments(process);
        std::tuple<Parameters...> values{arguments.take<Parameters>()...};
        const auto typed = reinterpret_cast<Result (*)(Parameters...)>(erased);
        if constexpr (std::is_void_v<Result>) {
            std::apply(typed, values);
        } else {
            give(process, std::apply(typed, values));
        }
    };
    return {declaration, adapter, reinterpret_cast<Export::AnyFunction>(implementation),
            std::is_pointer_v<Result> || std::is_same_v<Result, Address> ? 0 : ~std::uint64_t{0},
            declared_name(declaration)};
}

/// A row of the table, from a function or a lambda that captures nothing.
template <typename Function>
Export function(std::string_view declaration, Function implementation) {
    return function_from(declaration, +implementation);
}

/// It starts as zeros, and has a page to itself.
inline Export variable(std::string_view declaration) {
    return {.declaration = declaration, .identifier = declared_name(declaration)};
}

/// `co_await` it to call a function of the guest's and get x0.
class GuestCall {
public:
    template <typename... Values>
    GuestCall(Process& process, Address target, Values... values)
        : process_(&process), target_(target), arguments_{Address{values}.value...} {}

    static bool await_ready() { return false; }
    void await_suspend(std::coroutine_handle<>) const;
    // NOLINTNEXTLINE(modernize-use-nodiscard): a callback may return nothing
    std::uint64_t await_resume() const { return process_->cpu().read(Register::x0); }

private:
    Process* process_;
    Address target_;
    std::array<std::uint64_t, 5> arguments_;
};

/// `co_await` it to let other threads run. A signal's handler may run meanwhile, and then ends the wait early. Gives
/// whether another thread has ended it through its futex.
class Waking {
public:
    Waking(Process& process, Address futex, bool is_for_lock, std::optional<Clock::time_point> until = {})
        : process_(&process), futex_(futex), until_(until), is_for_lock_(is_for_lock) {}

    static bool await_ready() { return false; }
    void await_suspend(std::coroutine_handle<>) const;
    // NOLINTNEXTLINE(modernize-use-nodiscard)
    bool await_resume() const { return std::exchange(process_->thread().progress.was_woken, false); }

private:
    Process* process_;
    Address futex_;
    std::optional<Clock::time_point> until_;
    bool is_for_lock_;
};

/// The moment so much later, or a century later if that is sooner.
Clock::time_point deadline_after(timespec length);

/// Guest memory for the host's functions.
inline const char* input(const AddressSpace& memory, Address start, std::uint64_t size) {
    return as_characters(memory.bytes(start, size)).data();
}
inline char* output(AddressSpace& memory, Address start, std::uint64_t size) {
    return reinterpret_cast<char*>(memory.writable_bytes(start, size).data());
}

/// Stores as much of the string as fits, and a NUL, unless there is no room at all.
void put_string(AddressSpace& memory, Address buffer, std::string_view string,
                std::uint64_t room = address_space_end.value);
/// What the `_chk` functions add: aborts if the compiler knew the buffer to be smaller.
void require_room(std::uint64_t needed, std::uint64_t room);
/// Throws the errno of a host call that has failed.
template <typename T>
T succeeded(T result) {
    if (result < 0) {
        fail_with(errno);
    }
    return result;
}
/// The host's value of a constant. Throws EINVAL if there is none.
int host_value(Constants table, int darwin);

} // namespace abide::darwin
