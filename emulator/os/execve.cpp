#include "emulator/os/execve.hpp"

#include "emulator/os/fork.hpp"
#include "emulator/os/signals.hpp"

#include <algorithm>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace abide::os {
namespace {

/// Throws what execve would, if the file is absent or not executable. Null if it cannot be read.
std::unique_ptr<MappedFile> open_executable(const std::string& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || faccessat(AT_FDCWD, path.c_str(), X_OK, AT_EACCESS) != 0) {
        fail_with(errno);
    }
    if (!S_ISREG(status.st_mode)) {
        fail_with(EACCES);
    }
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    return file.number() >= 0 ? std::make_unique<MappedFile>(file.number(), path) : nullptr;
}

/// Follows `#!` lines. Returns whether they end at a program for the guest.
bool follow_interpreters(Process& process, Invocation& invocation) {
    constexpr int most_scripts = 4;
    constexpr std::size_t longest_line = 255;
    for (int scripts = 0; scripts <= most_scripts; ++scripts) {
        auto file = open_executable(invocation.file);
        if (!file || !file->characters().starts_with("#!")) {
            return file && process.is_guest_program(std::move(file));
        }
        const std::string_view start = file->characters().substr(0, longest_line);
        const std::string_view line = start.substr(2, start.find('\n') - 2);
        const std::string_view words = line.substr(std::min(line.find_first_not_of(" \t"), line.size()));
        const std::string interpreter(words.substr(0, words.find_first_of(" \t")));
        if (interpreter.empty()) {
            fail_with(ENOEXEC);
        }
        std::vector<std::string>& arguments = invocation.arguments;
        arguments.front() = invocation.file;
        if (const std::string_view option = trimmed(words.substr(interpreter.size())); !option.empty()) {
            arguments.emplace(arguments.begin(), option);
        }
        arguments.insert(arguments.begin(), interpreter);
        invocation.file = process.resolve(interpreter);
    }
    fail_with(ELOOP);
}

/// With `only_marked`, those that execve closes.
void close_guests_descriptors(bool only_marked) {
    std::vector<int> numbers;
    std::error_code no_proc;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", no_proc)) {
        numbers.push_back(std::stoi(entry.path().filename()));
    }
    for (int number = 0; no_proc && number < getdtablesize(); ++number) {
        numbers.push_back(number);
    }
    for (const int number : numbers) {
        if (!HiddenDescriptor::all().contains(number) && (!only_marked || (fcntl(number, F_GETFD) & FD_CLOEXEC) != 0)) {
            close(number);
        }
    }
}

std::int64_t go_on_as(Process& process, Invocation invocation) {
    ProcessOptions next = process.options;
    Heritage heritage{ignored_signals(process),
                      process.thread().blocked_signals,
                      process.pending_signals.all(),
                      process.memory_limits,
                      process.is_forked,
                      process.thread().size_after_exec};
    std::ranges::copy(process.thread().pending_signals.all(), std::back_inserter(heritage.pending_signals));
    // A name such as /proc/self/fd/3 is about to lose its meaning, and a file in memory has no other.
    if (invocation.file.starts_with("/proc/self/fd/") || invocation.file.starts_with("/dev/fd/")) {
        heritage.program = std::make_shared<HiddenDescriptor>(open_for_reading(invocation.file).number());
        invocation.file = text("/proc/self/fd/{}", heritage.program->number());
    }
    next.program = invocation.file;
    next.arguments = std::move(invocation.arguments);
    next.environment = std::move(invocation.environment);
    next.seed = process.entropy.next();
    next.limits.seconds.reset(); // The timer runs on.
    next.limits.instructions = next.limits.instructions ? std::optional(process.instructions_left()) : std::nullopt;
    next.heritage = std::move(heritage);

    process.awaited_signals = 0;
    for (int number = 1; number <= last_signal; ++number) {
        if (SignalAction& action = action_for(process, number); !action.is_ignored()) {
            action = {};
        }
        mirror_action(process, number);
    }
    close_guests_descriptors(true);
    process.successor = std::move(next);
    process.ending = {.kind = Ending::Kind::replaced};
    return no_result;
}

/// Returns only the errno.
int become_host_program(Process& process, Invocation& invocation) {
    const auto pointers = [](std::vector<std::string>& strings) {
        std::vector<char*> list(strings.size() + 1);
        std::ranges::transform(strings, list.begin(), [](std::string& each) { return each.data(); });
        return list;
    };
    HostSignals::prepare_for_exec(ignored_signals(process), process.thread().blocked_signals);
    execve(invocation.file.c_str(), pointers(invocation.arguments).data(), pointers(invocation.environment).data());
    const int cause = errno;
    process.host_mask.reset();
    mirror_masks(process);
    return cause;
}

/// Passes signals on, and ends as the host program does.
void stand_in_for(Process& process, pid_t child) {
    close_guests_descriptors(false);
    for (int number = 1; number <= last_signal; ++number) {
        if (is_fatal_by_default(number) || number == SIGCHLD) {
            HostSignals::set_disposition(number, HostSignals::Disposition::caught);
        }
    }
    HostSignals::set_blocked(0);
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
        for (const siginfo_t& info : HostSignals::take_caught()) {
            // What the terminal sends, the child gets by itself.
            if (info.si_code <= 0 || info.si_signo == SIGALRM) {
                kill(child, info.si_signo);
            }
        }
        if (HostSignals::timed_out()) {
            kill(child, SIGKILL);
        }
    }
    process.ending = {.kind = WIFEXITED(status) ? Ending::Kind::exited : Ending::Kind::signalled,
                      .code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                      .is_host_programs = true};
    if (HostSignals::timed_out()) {
        process.ending = {.kind = Ending::Kind::limit_reached, .limit = Limit::time};
    }
}

std::int64_t run_on_host(Process& process, Invocation invocation) {
    send_changes_to_vfork_parent(process);
    if (process.options.events.may_vanish()) {
        return -become_host_program(process, invocation);
    }
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        return -errno;
    }
    Descriptor from_child(ends[0]);
    Descriptor to_parent(ends[1]);
    const pid_t child = fork();
    int cause = child < 0 ? errno : 0;
    if (child == 0) {
        cause = become_host_program(process, invocation);
        _exit(write(to_parent.number(), &cause, sizeof cause) < 0 ? 1 : 0);
    }
    to_parent = Descriptor();
    while (read(from_child.number(), &cause, sizeof cause) < 0 && errno == EINTR) {
    }
    from_child = Descriptor();
    if (cause == 0) {
        stand_in_for(process, child);
    } else if (child > 0) {
        waitpid(child, nullptr, 0);
    }
    return cause == 0 ? no_result : -cause;
}

} // namespace

std::vector<std::string> read_strings(const AddressSpace& memory, Address list) {
    constexpr std::uint64_t longest = 32 * page_size;
    constexpr std::uint64_t most_in_all = 2 * mebibyte;
    std::vector<std::string> strings;
    for (std::uint64_t total = 0; list && memory.read<Address>(list); list = list + sizeof(Address)) {
        const std::string& added = strings.emplace_back(memory.string(untagged(memory.read<Address>(list)), longest));
        total += added.size() + 1 + sizeof(Address);
        if (added.size() == longest || total > most_in_all) {
            fail_with(E2BIG);
        }
    }
    return strings;
}

std::int64_t execute(Process& process, Invocation invocation) {
    invocation.arguments.resize(std::max<std::size_t>(invocation.arguments.size(), 1));
    Invocation followed = invocation;
    try {
        if (follow_interpreters(process, followed)) {
            return go_on_as(process, std::move(followed));
        }
    } catch (const Error&) {
        return -ENOEXEC;
    }
    return run_on_host(process, std::move(invocation));
}

} // namespace abide::os
