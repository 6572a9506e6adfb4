#include "emulator/os/process.hpp"

#include "emulator/memory/code.hpp"
#include "emulator/memory/guarded_pages.hpp"
#include "emulator/os/deadlock.hpp"
#include "emulator/os/fork.hpp"
#include "emulator/os/signals.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace abide::os {
namespace {

std::chrono::nanoseconds checked_length(timespec time) {
    constexpr std::int64_t longest = 4'000'000'000; // Seconds. Twice this still fits the clock.
    if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= std::nano::den) {
        fail_with(EINVAL);
    }
    return std::chrono::seconds(std::min(time.tv_sec, longest)) + std::chrono::nanoseconds(time.tv_nsec);
}

/// An interrupted call is made again if no handler is going to run, or if the handler asks for that.
bool is_repeated(Process& process, std::int64_t result) {
    collect_signals(process);
    const int number = next_signal(process);
    return number == 0 || !action_for(process, number).is_caught() ||
           (result == -EINTR && (action_for(process, number).flags & SA_RESTART) != 0);
}

bool misses_landing_pad(const Process& process) {
    const BranchType type = process.thread().branch_type;
    const Address pc = process.cpu().read_address(Register::pc);
    if (type == BranchType::none || !is_guarded(process.memory(), pc)) {
        return false;
    }
    const LandingPad pad = decode_at(process.memory(), pc).landing_pad;
    return pad == LandingPad::none || (pad == LandingPad::calls && type == BranchType::jump) ||
           (pad == LandingPad::jumps && type == BranchType::call);
}

} // namespace

Process::Process(Machine& hardware, ProcessOptions given)
    : Guest(hardware, std::move(given)), scheduler(machine, host) {
    if (const auto& heritage = options.heritage) {
        memory_limits = heritage->memory_limits;
        is_forked = heritage->is_forked;
    }
    thread().name = options.program.filename().native().substr(0, 15);
    inherit_signals(*this);
}

Process::~Process() {
    send_changes_to_vfork_parent(*this);
    for (const auto& [id, timer] : timers) {
        syscall(SYS_timer_delete, id);
    }
}

std::int64_t Process::wait(Wait wait) {
    if (next_signal(*this) != 0) {
        return wait.restarts ? -EINTR : interrupted_for_good;
    }
    scheduler.park(std::move(wait));
    return still_waiting;
}

std::int64_t Process::try_again_soon() {
    return wait({.until = Clock::now() + std::chrono::milliseconds(1)});
}

std::int64_t Process::sleep_until(Clock::time_point deadline) {
    if (options.is_repeatable) {
        skip_time(time_left(deadline));
        scheduler.yield();
        return 0;
    }
    return has_passed(deadline) && thread().progress.is_resumed ? 0 : wait({.until = deadline, .restarts = false});
}

void Process::limit_wait(timespec length) const {
    if (auto& deadline = thread().progress.deadline; !deadline) {
        deadline = Clock::now() + checked_length(length);
    }
}

void Process::limit_wait_until(timespec moment, clockid_t clock) {
    if (auto& deadline = thread().progress.deadline; !deadline) {
        const auto length = checked_length(moment) - checked_length(time_on(clock));
        deadline = Clock::now() + length;
    }
}

void Process::replace_mask(std::uint64_t mask) {
    if (!thread().mask_before_call) {
        thread().mask_before_call = thread().blocked_signals;
        set_blocked(*this, mask);
        collect_signals(*this);
    }
}

std::optional<std::int64_t> Process::finish_call(std::int64_t result) {
    if (result == still_waiting) {
        thread().progress.is_resumed = true;
        return std::nullopt;
    }
    thread().progress = {};
    if (result == -EINTR || result == interrupted_for_good) {
        if (!is_repeated(*this, result)) {
            return -EINTR;
        }
        repeat_call();
        return std::nullopt;
    }
    if (const auto mask = std::exchange(thread().mask_before_call, std::nullopt)) {
        set_blocked(*this, *mask);
    }
    return result != no_result ? std::optional(result) : std::nullopt;
}

void Process::repeat_call() const {
    cpu().write(Register::pc, cpu().read(Register::pc) - instruction_size);
}

void Process::end_thread() {
    thread().has_ended = true;
    scheduler.yield();
    mirror_masks(*this);
}

std::vector<Guest::ThreadView> Process::list_threads() {
    std::vector<ThreadView> views;
    for (auto& [id, each] : scheduler.threads()) {
        views.push_back({each.number, &each != &thread() ? &each.registers : nullptr});
    }
    return views;
}

void Process::for_each_thread(const std::function<void(const std::string&)>& visit) {
    std::vector<Thread*> alive;
    for (auto& [id, each] : scheduler.threads()) {
        if (!each.has_ended) {
            alive.push_back(&each);
        }
    }
    std::ranges::sort(alive, {}, &Thread::number);
    for (Thread* each : alive) {
        scheduler.change_to(*each);
        visit(describe_wait(*this, *each));
    }
}

std::chrono::nanoseconds Process::processor_time_of_thread() const {
    return scheduler.processor_time(thread());
}

void Process::before_running() {
    while (!ending && !cpu().is_halted()) {
        collect_signals(*this);
        if (!scheduler.choose()) {
            if (is_deadlocked(*this)) {
                ending = {.kind = Ending::Kind::deadlock};
            } else {
                scheduler.idle();
                attend_steppers();
            }
            continue;
        }
        if (thread().progress.is_resumed) {
            make_call();
        }
        if (!thread().progress.is_resumed) {
            before_turn();
            deliver_signals(*this);
            if (ending || !misses_landing_pad(*this)) {
                thread().branch_type = BranchType::none;
                return;
            }
            on_fault({.kind = Fault::Kind::missing_landing_pad, .pc = cpu().read_address(Register::pc)});
        }
    }
}

void Process::on_supervisor_call() {
    collect_signals(*this);
    if (next_signal(*this) != 0 && !is_signal_return(cpu().read_address(Register::pc) - instruction_size)) {
        repeat_call(); // The signal came while the thread ran, so it must not interrupt this call.
    } else {
        make_call();
    }
    if (!thread().progress.is_resumed && !thread().has_ended) {
        deliver_signals(*this);
    }
}

void Process::on_fault(const Fault& fault) {
    if (!handle_fault(*this, fault)) {
        if (machine.observer != nullptr) {
            machine.observer->on_fatal_fault(fault);
        }
        ending = {.kind = Ending::Kind::signalled, .code = signal_of(fault), .fault = fault};
    }
}

} // namespace abide::os
