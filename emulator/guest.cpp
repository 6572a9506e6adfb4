#include "emulator/guest.hpp"

#include "emulator/memory/host_faults.hpp"

#include <algorithm>
#include <sys/resource.h>
#include <unistd.h>

namespace abide {
namespace {

constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

std::uint64_t slice_length(Random& schedule) {
    constexpr std::uint64_t shortest = 20'000;
    return shortest + schedule.below(8 * shortest);
}

} // namespace

Guest::Guest(Machine& hardware, ProcessOptions given)
    : machine(hardware), options(std::move(given)), entropy(options.seed, Random::Purpose::guest_entropy),
      schedule_(options.seed, Random::Purpose::schedule), instructions_left_(options.limits.instructions) {
    if (options.is_repeatable) {
        machine.observers_memory_limit = options.limits.memory;
        const auto counter = [this] {
            constexpr std::int64_t nanoseconds_a_tick = 16; // What the engine's CNTFRQ_EL0 says.
            const timespec now = time_on(CLOCK_MONOTONIC);
            return static_cast<std::uint64_t>((now.tv_sec * std::nano::den + now.tv_nsec) / nanoseconds_a_tick);
        };
        machine.cpu.make_repeatable({counter, [this] { return entropy.next(); }});
    }
    if (options.takes_shortcuts) {
        machine.cpu.allow_translator();
    }
    if (options.events.make_steppers) {
        machine.cpu.step_through(options.events.make_steppers(*this));
    }
}

void Guest::attend_steppers() const {
    for (Stepper* stepper : machine.cpu.steppers()) {
        stepper->while_waiting();
    }
}

void Guest::note_unsupported(const std::string& what) {
    constexpr std::size_t most_worth_naming = 16;
    if (unsupported.size() < most_worth_naming && std::ranges::find(unsupported, what) == unsupported.end()) {
        unsupported.push_back(what);
    }
}

void Guest::require_own_file(std::string_view name) {
    constexpr unsigned most_names = 200; // With the limit on a file's size, this bounds the disk space.
    const Path path = name;
    if (options.confined && (!options.owns_folder || path.is_absolute() || std::ranges::count(path, Path("..")) != 0 ||
                             ++files_named_ > most_names)) {
        fail_with(EACCES);
    }
}

void Guest::charge_bytes(std::uint64_t bytes) {
    constexpr std::uint64_t bytes_for_an_instruction = 16;
    if (instructions_left_) {
        *instructions_left_ -= std::min(*instructions_left_, bytes / bytes_for_an_instruction);
    }
}

rusage Guest::usage(int who) {
    rusage used = host.usage(who);
    if (options.is_repeatable && who != RUSAGE_CHILDREN) {
        const timespec now = time_on(CLOCK_PROCESS_CPUTIME_ID);
        used.ru_utime = {now.tv_sec, now.tv_nsec / 1000};
    }
    return used;
}

timespec Guest::time_on(clockid_t clock) {
    timespec now{};
    if (clock_gettime(clock, &now) != 0) {
        fail_with(EINVAL);
    }
    if (options.is_repeatable) {
        repeatable_time_ += std::chrono::milliseconds(1); // So that a loop which watches the clock ends.
        now = {(clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ? HostView::first_second : 0) +
                   repeatable_time_.count() / std::nano::den,
               repeatable_time_.count() % std::nano::den};
    } else if (clock == CLOCK_THREAD_CPUTIME_ID) {
        const std::int64_t used = processor_time_of_thread().count();
        now = {used / std::nano::den, used % std::nano::den};
    }
    return now;
}

void Guest::skip_time(timespec length) {
    const std::chrono::seconds century = std::chrono::years(100);
    repeatable_time_ = std::min<std::chrono::nanoseconds>(
        century, repeatable_time_ + std::clamp(std::chrono::seconds(length.tv_sec), {}, century) +
                     std::chrono::nanoseconds(std::clamp(length.tv_nsec, 0L, std::nano::den)));
}

void Guest::start_time_slices() {
    if (!slice_left_) {
        slice_left_ = slice_length(schedule_);
    }
}

void Guest::lay_out(std::uint64_t stack_size, bool executable_stack) {
    stack_size = machine.memory.whole_pages({}, options.stack_size.value_or(stack_size)).size();
    layout = choose_layout(options.aslr ? std::optional(options.seed) : std::nullopt, stack_size);
    layout.stack_top = layout.stack_top.rounded_down(machine.memory.guest_page_size);
    machine.stack = {layout.stack_top - stack_size, layout.stack_top};
    machine.memory.map(machine.stack, {.read = true, .write = true, .execute = executable_stack}, {.name = "[stack]"});
}

Ending Guest::run() {
    run_to({});
    host_signals_.reset();
    return ending.value_or(Ending{});
}

bool Guest::run_to(Address trap) {
    if (!host_signals_) {
        host_signals_ = HostSignals::shared();
        HostSignals::limit_time(options.limits.seconds);
    }
    HostSignals::halt_on_signal(&machine.cpu);
    pause_at_ = trap;
    for (is_paused_ = false; !ending && !is_paused_;) {
        before_running();
        if (!ending) {
            step();
        }
    }
    for (Stepper* stepper : ending || has_paused_ ? machine.cpu.steppers() : std::span<Stepper* const>{}) {
        stepper->on_end();
    }
    has_paused_ = has_paused_ || is_paused_;
    return is_paused_;
}

void Guest::begin_again(std::uint64_t instructions) {
    ending.reset();
    options.limits.instructions = instructions;
    instructions_left_ = instructions;
    HostSignals::limit_time(options.limits.seconds);
    machine.cpu.resume();
}

bool Guest::can_begin_again() const {
    return !machine.cpu.has_aborted() &&
           !(ending && (ending->kind == Ending::Kind::exited || ending->kind == Ending::Kind::deadlock ||
                        (ending->kind == Ending::Kind::limit_reached && ending->limit != Limit::instructions)));
}

void Guest::step() {
    // Mapping costs the host nothing until the guest touches the pages, so this is early enough.
    const std::uint64_t writable = machine.memory.writable_size();
    if (const auto limit = options.limits.memory;
        limit && writable - std::min(writable, machine.stack.size()) > *limit) {
        ending = {.kind = Ending::Kind::limit_reached, .limit = Limit::memory};
        return;
    }
    const Stop stop = run_within_budget();
    if (const auto* fault = std::get_if<Fault>(&stop)) {
        on_fault(*fault);
    } else if (const std::byte* page = take_page_without_contents()) {
        // The file was cut while the page was in the TLB, so the access itself has gone by.
        on_fault({.kind = Fault::Kind::past_end_of_file,
                  .pc = machine.cpu.read_address(Register::pc) - instruction_size,
                  .page = {static_cast<std::uint64_t>(page - machine.memory.window())}});
    } else if (std::holds_alternative<SupervisorCall>(stop)) {
        is_paused_ = pause_at_ && machine.cpu.read_address(Register::pc) == pause_at_ + instruction_size;
        if (!is_paused_) {
            ++supervisor_calls;
            // Otherwise a loop of them would take a hundred times as long to reach the limit.
            if (constexpr std::uint64_t cost = 100; options.is_repeatable && instructions_left_) {
                *instructions_left_ -= std::min(*instructions_left_, cost);
            }
            const Address next = machine.cpu.read_address(Register::pc);
            on_supervisor_call();
            if (machine.observer != nullptr && !ending && shows_bad_pointer() &&
                machine.cpu.read_address(Register::pc) == next) {
                machine.observer->on_bad_pointer();
            }
        }
    } else if (std::holds_alternative<BudgetSpent>(stop) && !ending) {
        slice_left_ = slice_length(schedule_);
        on_slice_end();
    } else if (std::holds_alternative<Halted>(stop) && !ending) {
        on_halt();
    }
    for (Stepper* stepper : machine.cpu.steppers()) {
        stepper->after_stop(std::holds_alternative<Fault>(stop));
    }
}

Stop Guest::run_within_budget() {
    if (!instructions_left_ && !slice_left_) {
        return machine.cpu.run();
    }
    machine.cpu.set_budget(std::min(instructions_left_.value_or(unlimited), slice_left_.value_or(unlimited)));
    const std::int64_t budget = machine.cpu.budget();
    const Stop stop = machine.cpu.run();
    const auto spent = static_cast<std::uint64_t>(budget - machine.cpu.budget());
    // An engine runs on to the end of a loop's round. A system call or a fault on the way there comes too late.
    if (spent > instructions_left_.value_or(unlimited) && !std::holds_alternative<Halted>(stop)) {
        ending = {.kind = Ending::Kind::limit_reached, .limit = Limit::instructions};
    }
    for (std::optional<std::uint64_t>* left : {&instructions_left_, &slice_left_}) {
        if (*left) {
            **left -= std::min(**left, spent);
        }
    }
    return ending ? BudgetSpent{} : stop;
}

void Guest::on_halt() {
    if (HostSignals::timed_out()) {
        ending = {.kind = Ending::Kind::limit_reached, .limit = Limit::time};
    } else if (std::exchange(machine.is_observer_out_of_memory, false)) {
        ending = {.kind = Ending::Kind::limit_reached, .limit = Limit::memory};
    } else if (const int number = HostSignals::received()) {
        ending = {.kind = Ending::Kind::signalled, .code = number, .from_outside = true};
    } else {
        ending = {.kind = Ending::Kind::halted_by_observer};
    }
}

int signal_for(Fault::Kind kind) {
    switch (kind) {
    case Fault::Kind::memory:
        return SIGSEGV;
    case Fault::Kind::undefined_instruction:
    case Fault::Kind::missing_landing_pad:
    case Fault::Kind::failed_authentication:
        return SIGILL;
    case Fault::Kind::breakpoint:
        return SIGTRAP;
    default:
        return SIGBUS;
    }
}

std::uint64_t usual_stack_size() {
    constexpr std::uint64_t usual = 8 * mebibyte;
    rlimit limit{};
    getrlimit(RLIMIT_STACK, &limit);
    return limit.rlim_cur == RLIM_INFINITY
               ? usual
               : std::clamp<std::uint64_t>(limit.rlim_cur, usual, largest_stack) / page_size * page_size;
}

} // namespace abide
