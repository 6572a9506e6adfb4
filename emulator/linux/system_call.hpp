// A system call is `svc #0` with its number in x8 and its arguments in x0-x5. The result, or a negated errno, goes to
// x0. Numbers and structures are those of Linux's include/uapi/asm-generic; errno and signal numbers equal x86-64's.
//
// Each call is one `SystemCallRow`, at the end of its family's file. The types of its arguments say how they reach the
// host, how `--strace` prints them, and which of their bits the checker requires to be defined.
#pragma once

#include "emulator/linux/process.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <variant>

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

    // These two set the call's deadline and return it. The argument points to a timespec, or is null for never.
    // NOLINTBEGIN(modernize-use-nodiscard)
    std::optional<Clock::time_point> deadline_after(unsigned index) const;
    std::optional<Clock::time_point> deadline_at(unsigned index, clockid_t clock) const;
    // NOLINTEND(modernize-use-nodiscard)
    /// Until the call ends. Does nothing if `mask` is null.
    void replace_mask(Address mask, std::uint64_t size) const;
};

struct Argument {
    enum class Kind : std::uint8_t {
        none,
        // These have 32 bits.
        integer,
        mode,
        descriptor,
        thread, ///< The host knows all of the guest's threads as one.
        signal,
        open_flags,
        protection,
        map_flags,
        // These have 64 bits.
        number,
        pointer, ///< Only in a row whose function checks it.
        strings,
        path, ///< Or any other string.
        path_to_read,
        time,
        input,
        output, ///< The host may read it as well.
    };
    Kind kind = Kind::none;
    std::uint16_t size = 0;   ///< Of the buffer, or of one element if `count` is set. A null buffer stays null.
    std::int8_t count = -1;   ///< The argument that gives the number of elements.
    bool is_optional = false; ///< It and those after it are not always used.

    [[nodiscard]] constexpr unsigned bytes_in_register() const { return kind < Kind::number ? 4 : 8; }
};

namespace arg {
constexpr Argument integer{Argument::Kind::integer};
constexpr Argument mode{Argument::Kind::mode};
constexpr Argument descriptor{Argument::Kind::descriptor};
constexpr Argument thread{Argument::Kind::thread};
constexpr Argument signal_number{Argument::Kind::signal};
constexpr Argument open_flags{Argument::Kind::open_flags};
constexpr Argument protection{Argument::Kind::protection};
constexpr Argument map_flags{Argument::Kind::map_flags};
constexpr Argument number{Argument::Kind::number};
constexpr Argument pointer{Argument::Kind::pointer};
constexpr Argument strings{Argument::Kind::strings};
constexpr Argument path{Argument::Kind::path};
constexpr Argument path_to_read{Argument::Kind::path_to_read};
constexpr Argument time_in{Argument::Kind::time, sizeof(timespec)};
constexpr Argument input(std::size_t size, std::int8_t count = -1) {
    return {Argument::Kind::input, static_cast<std::uint16_t>(size), count};
}
constexpr Argument output(std::size_t size, std::int8_t count = -1) {
    return {Argument::Kind::output, static_cast<std::uint16_t>(size), count};
}
constexpr Argument maybe(Argument argument) {
    argument.is_optional = true;
    return argument;
}
} // namespace arg

using Signature = std::array<Argument, 6>;

/// Checks and translates the arguments, and makes the host's call.
std::int64_t forward(const SystemCall& call, long host_number, const Signature& signature);

/// Why abide does not carry out a call.
struct Refusal {
    std::string_view reason;
    int error = ENOSYS;
    bool is_expected = false; ///< Libraries try the call and do without, so a failed run does not name it.
};

struct SystemCallRow {
    using Handler = std::int64_t (*)(SystemCall&);

    std::uint16_t number;
    std::string_view name;
    Signature signature;
    /// A function; or the number of the host's call, where the two kernels agree on every layout.
    std::variant<Handler, long, Refusal> action;
    bool (*if_confined)(const SystemCall&) = nullptr; ///< Whether a confined guest may make the call. Null for never.
    Handler if_repeatable = nullptr;                  ///< Answers in place of `action`.
};

using SystemCallRows = std::span<const SystemCallRow>;

SystemCallRows descriptor_calls();
SystemCallRows path_calls();
SystemCallRows terminal_calls();
SystemCallRows memory_calls();
SystemCallRows time_calls();
SystemCallRows process_calls();
SystemCallRows signal_calls();
SystemCallRows transfer_calls();
SystemCallRows poll_calls();
SystemCallRows socket_calls();
SystemCallRows thread_calls();
SystemCallRows futex_calls();
SystemCallRows child_calls();
SystemCallRows ipc_calls();
SystemCallRows refused_calls();

std::vector<SystemCallRows> all_system_calls();
/// Null if Linux has no such call.
const SystemCallRow* find_system_call(std::uint32_t number);

} // namespace abide::linux_os
