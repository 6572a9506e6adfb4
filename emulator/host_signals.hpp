#pragma once

#include <poll.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace abide {

class Cpu;

/// While one exists, the time limit and the host signals that would kill abide halt the CPU and interrupt a blocking
/// system call instead, so that the reports still get written. Guests share one.
class HostSignals {
public:
    HostSignals();
    HostSignals(const HostSignals&) = delete;
    HostSignals& operator=(const HostSignals&) = delete;
    ~HostSignals();

    static std::shared_ptr<HostSignals> shared();
    /// A child has none of its parent's timers and signals, and the same time limit.
    static void after_fork();
    static void halt_on_signal(Cpu* cpu);
    /// From now, to within a hundredth.
    static void limit_time(std::optional<double> seconds);
    [[nodiscard]] static bool timed_out();
    /// The signal that came, or 0.
    [[nodiscard]] static int received();

    /// These mirror the guest's choices, so that the host's kernel drops or holds a signal for it.
    enum class Disposition : std::uint8_t { by_default, ignored, caught };
    static void set_disposition(int number, Disposition disposition, int flags = 0);
    static void set_blocked(std::uint64_t mask);
    /// For the handlers of the signals that also report a fault in abide: another process has sent one.
    static void accept(const siginfo_t& info);
    /// Leaves the host's signals as a program that replaces abide has to find them.
    static void prepare_for_exec(std::uint64_t ignored, std::uint64_t blocked);

    /// The caught signals that have come since the last call. Each also interrupts a blocking system call.
    [[nodiscard]] static std::vector<siginfo_t> take_caught();
    /// Input on the descriptor interrupts a blocking call or a sleep, and `take_input` then says so once.
    static void notice_input(int descriptor);
    [[nodiscard]] static bool take_input();
    /// For a timer of the guest's, whose expiries then count as caught whatever is blocked.
    [[nodiscard]] static sigevent timer_event();
    /// Sleeps until the time is up, a descriptor is ready, or any signal has come that has not been taken.
    static void sleep(std::optional<std::chrono::nanoseconds> longest, std::span<pollfd> descriptors = {});

private:
    std::vector<std::pair<int, struct sigaction>> previous_actions_;
    sigset_t previous_mask_{};
};

constexpr int last_signal = 64;

/// Whether the signal ends a process that has not chosen otherwise.
bool is_fatal_by_default(int number);
std::string signal_name(int number);

constexpr std::uint64_t signal_bit(int number) {
    return std::uint64_t{1} << (number - 1);
}

} // namespace abide
