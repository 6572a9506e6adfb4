// A system call is `svc #0` with its number in x8 and its arguments in x0-x5. The result, or a negated errno, goes to
// x0. Numbers and structures are those of Linux's include/uapi/asm-generic; errno and signal numbers equal x86-64's.
#pragma once

#include "emulator/linux/process.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>

namespace abide::linux_os {

/// One call in progress. The accessors check what they return, and throw std::system_error with the errno.
struct SystemCall {
    Process& process;
    Thread& thread;
    std::array<std::uint64_t, 6> arguments{};

    [[nodiscard]] AddressSpace& memory() const { return process.machine.memory; }
    [[nodiscard]] std::uint64_t number(unsigned index) const { return arguments.at(index); }
    [[nodiscard]] int integer(unsigned index) const { return static_cast<int>(number(index)); }
    [[nodiscard]] Address address(unsigned index) const { return untagged({number(index)}); }
    /// abide's own descriptors do not exist for the guest.
    [[nodiscard]] int descriptor(unsigned index) const;
    [[nodiscard]] std::string path(unsigned index) const;
    /// A path that is only read, and so may lead into the sysroot.
    [[nodiscard]] std::string path_to_read(unsigned index) const;
    /// Notes what abide lacks, to be named if the run fails, and returns the negated errno.
    [[nodiscard]] std::int64_t unsupported(const std::string& what, int error_number) const;

    template <typename T>
    void write_if_asked(unsigned index, const T& value) const {
        if (address(index)) {
            memory().write(address(index), value);
        }
    }

    /// Whether the call may block on the host, since no other thread could run meanwhile.
    [[nodiscard]] bool is_alone() const { return process.scheduler.has_one_thread(); }
    /// Parks the thread, unless a signal interrupts the call. Return its result at once; the handler is called again
    /// when the wait is over, and finds its `thread.progress`.
    [[nodiscard]] std::int64_t wait(Wait wait) const;
    /// For what the host offers no way to poll.
    [[nodiscard]] std::int64_t try_again_soon() const;
    /// These remember the answer from the call's first round. The argument points to a timespec, or is null for never.
    [[nodiscard]] std::optional<Clock::time_point> deadline_after(unsigned index) const;
    [[nodiscard]] std::optional<Clock::time_point> deadline_at(unsigned index, clockid_t clock) const;
    [[nodiscard]] std::optional<Clock::time_point> deadline_in(std::optional<std::chrono::nanoseconds> time) const;
    /// Until the call ends. Does nothing if `mask` is null.
    void replace_mask(Address mask, std::uint64_t size) const;
};

// Results that the guest never sees.
constexpr std::int64_t no_result = std::numeric_limits<std::int64_t>::min(); ///< The registers stay as they are.
constexpr std::int64_t still_waiting = no_result + 1;
constexpr std::int64_t interrupted_for_good = no_result + 2; ///< EINTR whatever SA_RESTART says.

inline bool has_passed(std::optional<Clock::time_point> deadline) {
    return deadline && *deadline <= Clock::now();
}
timespec time_left(Clock::time_point deadline);

/// How an argument reaches the host when the two kernels agree on its layout.
struct Argument {
    enum class Kind : std::uint8_t { number, descriptor, thread, path, path_to_read, input, output };
    Kind kind = Kind::number;
    std::uint16_t size = 0; ///< Of the buffer, or of one element if `count` is set. A null buffer stays null.
    std::int8_t count = -1; ///< The argument that gives the number of elements.
};

namespace arg {
constexpr Argument number{};
constexpr Argument descriptor{Argument::Kind::descriptor};
/// The host knows all of the guest's threads as one.
constexpr Argument thread{Argument::Kind::thread};
constexpr Argument path{Argument::Kind::path};
constexpr Argument path_to_read{Argument::Kind::path_to_read};
constexpr Argument input(std::size_t size, std::int8_t count = -1) {
    return {Argument::Kind::input, static_cast<std::uint16_t>(size), count};
}
/// The host may read it as well.
constexpr Argument output(std::size_t size, std::int8_t count = -1) {
    return {Argument::Kind::output, static_cast<std::uint16_t>(size), count};
}
} // namespace arg

using Signature = std::array<Argument, 6>;

/// Checks and translates the arguments, and makes the host's call.
std::int64_t forward(const SystemCall& call, long host_number, const Signature& signature);

/// A row of the table: a function, or else a host call to forward to.
struct SystemCallRow {
    std::string_view name;
    std::int64_t (*handler)(SystemCall&) = nullptr;
    long host_number = -1;
    Signature signature{};
};

constexpr SystemCallRow forwarded(std::string_view name, long host_number, Signature signature = {}) {
    return {name, nullptr, host_number, signature};
}

/// Turns a C library result into a kernel one.
inline std::int64_t result_of(long host_result) {
    return host_result == -1 ? -errno : host_result;
}

std::span<const SystemCallRow> descriptor_calls();
std::span<const SystemCallRow> path_calls();
std::span<const SystemCallRow> terminal_calls();
std::span<const SystemCallRow> memory_calls();
std::span<const SystemCallRow> time_calls();
std::span<const SystemCallRow> process_calls();
std::span<const SystemCallRow> signal_calls();
std::span<const SystemCallRow> transfer_calls();
std::span<const SystemCallRow> poll_calls();
std::span<const SystemCallRow> socket_calls();
std::span<const SystemCallRow> thread_calls();
std::span<const SystemCallRow> futex_calls();
std::span<const SystemCallRow> child_calls();

std::vector<std::span<const SystemCallRow>> all_system_calls();

/// Empty if Linux has no such call.
std::string_view system_call_name(std::uint64_t number);

/// A letter for each: i an int, o one in octal, f a descriptor, g a signal, l a long, p a pointer, s a string, b bytes
/// whose count follows, v a list of strings, t a time, O the flags of open, P and M those of mmap. Those after a
/// question mark are not always used.
std::string_view system_call_arguments(std::string_view name);

/// Carries out the call that the registers describe, or goes on with it.
void dispatch_system_call(Process& process, Thread& thread);
/// Steps back to the `svc`.
void repeat_system_call(Cpu& cpu);

} // namespace abide::linux_os
