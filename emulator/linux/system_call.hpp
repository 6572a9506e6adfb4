// A system call is `svc #0` with its number in x8 and its arguments in x0-x5. The result, or a negated errno, goes to
// x0. Numbers and structures are those of Linux's include/uapi/asm-generic; errno and signal numbers equal x86-64's.
#pragma once

#include "emulator/linux/process.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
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
};

/// How an argument reaches the host when the two kernels agree on its layout.
struct Argument {
    enum class Kind : std::uint8_t { number, descriptor, path, path_to_read, input, output };
    Kind kind = Kind::number;
    std::uint16_t size = 0; ///< Of the buffer, or of one element if `count` is set. A null buffer stays null.
    std::int8_t count = -1; ///< The argument that gives the number of elements.
};

namespace arg {
constexpr Argument number{};
constexpr Argument descriptor{Argument::Kind::descriptor};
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
std::vector<std::span<const SystemCallRow>> all_system_calls();

/// Empty if Linux has no such call.
std::string_view system_call_name(std::uint64_t number);

/// A letter for each: i an int, o one in octal, f a descriptor, g a signal, l a long, p a pointer, s a string, b bytes
/// whose count follows. Those after a question mark are not always used.
std::string_view system_call_arguments(std::string_view name);

/// Carries out the call that the registers describe.
void dispatch_system_call(Process& process, Thread& thread);

} // namespace abide::linux_os
