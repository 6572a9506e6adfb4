// Starting other programs, and waiting for children. ../../os/ does the work.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/files.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/darwin/signals.hpp"
#include "emulator/darwin/streams.hpp"
#include "emulator/os/execve.hpp"
#include "emulator/os/files.hpp"
#include "emulator/os/fork.hpp"

#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace abide::darwin {
namespace {

constexpr std::array wait_options{ABIDE_CONSTANT(WNOHANG, 1), ABIDE_CONSTANT(WUNTRACED, 2),
                                  ABIDE_CONSTANT(WCONTINUED, 0x10)};
constexpr int spawn_replaces_caller = 0x1'0000;
constexpr int spawn_closes_others = 0x2'0000;
constexpr std::array spawn_flags{ABIDE_CONSTANT(POSIX_SPAWN_RESETIDS, 1),
                                 ABIDE_CONSTANT(POSIX_SPAWN_SETPGROUP, 2),
                                 ABIDE_CONSTANT(POSIX_SPAWN_SETSIGDEF, 4),
                                 ABIDE_CONSTANT(POSIX_SPAWN_SETSIGMASK, 8),
                                 Constant{"POSIX_SPAWN_SETEXEC", 0x40, spawn_replaces_caller},
                                 ABIDE_CONSTANT(POSIX_SPAWN_SETSID, 0x400),
                                 Constant{"POSIX_SPAWN_CLOEXEC_DEFAULT", 0x4000, spawn_closes_others}};

std::int64_t fork_with(Process& process, std::uint64_t flags) {
    const std::int64_t child = fork_process(process, flags);
    if (child == 0) {
        std::erase_if(process.pthreads, [&](const auto& each) { return each.second.thread != &process.thread(); });
        close_all_kqueues(process);
    }
    return child;
}

struct ForkHandlers {
    explicit ForkHandlers(Process&) {}
    std::vector<std::array<Address, 3>> all; ///< Each for before the fork, for the parent, and for the child.
};

Task fork_with_handlers(Process& process, ForkHandlers& handlers) {
    const auto all = handlers.all;
    for (auto each = all.rbegin(); each != all.rend(); ++each) {
        if (each->front()) {
            co_await GuestCall(process, each->front());
        }
    }
    const std::int64_t child = fork_with(process, SIGCHLD);
    for (const auto& each : all) {
        if (const Address handler = each.at(child == 0 ? 2 : 1)) {
            co_await GuestCall(process, handler);
        }
    }
    if (child < 0) {
        fail_with(static_cast<int>(-child));
    }
    give(process, child);
}

std::vector<std::string> own_environment(Process& process) {
    return read_strings(process.memory(), process.memory().read<Address>(process.stubs.address_of("environ")));
}

/// With `searches`, a name without a slash is looked for along PATH.
std::int64_t execute_named(Process& process, Invocation invocation, bool searches) {
    if (!searches || invocation.file.find('/') != std::string::npos) {
        return execute(process, std::move(invocation));
    }
    std::string folders = "/usr/bin:/bin";
    for (const std::string& variable : own_environment(process)) {
        folders = variable.starts_with("PATH=") ? variable.substr(5) : folders;
    }
    folders = replaced(folders, ":", "\n");
    int error = ENOENT;
    for (const std::string_view folder : split_lines(folders)) {
        const Path place = Path(folder) / invocation.file;
        if (access(place.c_str(), F_OK) != 0) {
            continue;
        }
        if (access(place.c_str(), X_OK) == 0 && !std::filesystem::is_directory(place)) {
            invocation.file = place;
            return execute(process, std::move(invocation));
        }
        error = EACCES;
    }
    return -error;
}

template <bool Searches>
KernelResult execute_with_array(Process& process, const char* file, Address arguments) {
    return execute_named(process, {file, read_strings(process.memory(), arguments), own_environment(process)},
                         Searches);
}

template <bool Searches>
KernelResult execute_with_list(Process& process, const char* file, const char* first, Variadics rest) {
    Invocation invocation{file, {first}, own_environment(process)};
    for (unsigned index = 0; rest.address(index); ++index) {
        invocation.arguments.emplace_back(process.memory().c_string(rest.address(index)));
    }
    return execute_named(process, std::move(invocation), Searches);
}

/// What is done in the child before the new program starts.
struct SpawnPlan {
    int flags = 0; ///< The host's.
    pid_t group = 0;
    std::uint64_t default_signals = 0;
    std::uint64_t blocked_signals = 0;
    std::vector<std::function<void()>> file_actions; ///< Each throws its errno.
};

/// A posix_spawnattr_t or a posix_spawn_file_actions_t holds the number of one of these.
struct SpawnPlans {
    explicit SpawnPlans(Process&) {}
    std::map<Word, SpawnPlan> numbered;
    Word last = 0;

    SpawnPlan& at(Word number) {
        if (!numbered.contains(number)) {
            fail_with(EINVAL);
        }
        return numbered[number];
    }
};

void prepare_for_spawn(Process& process, const SpawnPlan& plan) {
    if ((plan.flags & POSIX_SPAWN_SETSID) != 0) {
        succeeded(setsid());
    }
    if ((plan.flags & POSIX_SPAWN_SETPGROUP) != 0) {
        succeeded(setpgid(0, plan.group));
    }
    if ((plan.flags & POSIX_SPAWN_RESETIDS) != 0) {
        succeeded(setegid(getgid()));
        succeeded(seteuid(getuid()));
    }
    if ((plan.flags & POSIX_SPAWN_SETSIGMASK) != 0) {
        set_blocked(process, plan.blocked_signals);
    }
    for (int number = 1; number <= last_signal && (plan.flags & POSIX_SPAWN_SETSIGDEF) != 0; ++number) {
        if ((plan.default_signals & ~unblockable & signal_bit(number)) != 0) {
            set_action(process, number, {});
        }
    }
    if ((plan.flags & spawn_closes_others) != 0) {
        close_range(0, ~0U, CLOSE_RANGE_CLOEXEC);
    }
    for (const auto& action : plan.file_actions) {
        action();
    }
}

/// Returns the child's id, or 0 in the child, which has then ended or been replaced. Throws the child's errno, which
/// comes back through the memory that a vfork shares.
pid_t spawn(Process& process, const SpawnPlan& plan, Invocation invocation, bool searches) {
    const Address error_place = process.pthread().handle;
    process.memory().write(error_place, 0);
    const bool forks = (plan.flags & spawn_replaces_caller) == 0;
    const std::int64_t child = forks ? fork_with(process, CLONE_VM | CLONE_VFORK | SIGCHLD) : 0;
    int error = child < 0 ? static_cast<int>(-child) : process.memory().read<int>(error_place);
    if (child == 0) {
        try {
            prepare_for_spawn(process, plan);
            const std::int64_t result = execute_named(process, std::move(invocation), searches);
            error = result == no_result ? 0 : static_cast<int>(-result);
        } catch (const std::system_error& failure) {
            error = failure.code().value();
        }
        if (error != 0 && forks) {
            process.memory().write(error_place, std::exchange(error, 0));
            process.ending = {.kind = Ending::Kind::exited, .code = 127};
        }
    } else if (child > 0 && error != 0) {
        waitpid(static_cast<pid_t>(child), nullptr, 0);
    }
    if (error != 0) {
        fail_with(error);
    }
    return static_cast<pid_t>(child);
}

template <bool Searches>
void spawn_program(Process& process, SpawnPlans& plans, Address id, const char* file, Address actions,
                   Address attributes, Address arguments, Address environment) {
    const AddressSpace& memory = process.memory();
    SpawnPlan plan = attributes ? plans.at(memory.read<Word>(attributes)) : SpawnPlan{};
    if (actions) {
        plan.file_actions = plans.at(memory.read<Word>(actions)).file_actions;
    }
    const pid_t child =
        spawn(process, plan, {file, read_strings(memory, arguments), read_strings(memory, environment)}, Searches);
    if (id && child != 0) {
        process.memory().write(id, child);
    }
}

void make_plan(SpawnPlans& plans, Word* number) {
    plans.numbered[*number = ++plans.last];
}

void drop_plan(SpawnPlans& plans, Word* number) {
    plans.numbered.erase(std::exchange(*number, 0));
}

std::function<void()> duplication(int from, int to) {
    return [=] { succeeded(from == to ? fcntl(to, F_SETFD, 0) : dup2(from, to)); };
}

void add_opening(SpawnPlans& plans, const Word* number, Fd descriptor, const char* name, int flags,
                 std::uint16_t mode) {
    plans.at(*number).file_actions.emplace_back([=, path = std::string(name)] {
        Descriptor file(open_on_host(AT_FDCWD, path.c_str(), host_open_flags(flags), mode));
        duplication(file.number(), descriptor)();
        if (file.number() == descriptor) {
            file.release();
        }
    });
}

int darwin_status(int host) {
    constexpr int stopped = 0x7f;
    if (WIFSTOPPED(host) || WIFCONTINUED(host)) {
        return darwin_signal(WIFSTOPPED(host) ? WSTOPSIG(host) : SIGCONT) << 8 | stopped;
    }
    return WIFSIGNALED(host) ? (host & WCOREFLAG) | darwin_signal(WTERMSIG(host)) : host;
}

KernelResult wait_for_child(Process& process, pid_t which, Address status_place, int darwin_options,
                            Address usage_place) {
    const int options = flags_to_host(wait_options, darwin_options);
    const bool polls = !process.is_alone() && (options & WNOHANG) == 0;
    int status = 0;
    rusage usage{};
    const std::int64_t child = result_of(wait4(which, &status, options | (polls ? WNOHANG : 0), &usage));
    usage.ru_maxrss *= static_cast<long>(kibibyte);
    if (child > 0 && status_place) {
        process.memory().write(status_place, darwin_status(status));
    }
    if (child > 0 && usage_place) {
        process.memory().write(usage_place, usage);
    }
    return polls && child == 0 ? process.try_again_soon() : child;
}

/// Gives the status. No signal ends this wait.
Task await_child(Process& process, pid_t child) {
    int status = 0;
    for (pid_t ended = 0; child != 0 && (ended = waitpid(child, &status, process.is_alone() ? 0 : WNOHANG)) <= 0;) {
        if (ended < 0 && errno != EINTR) {
            fail_with(errno);
        }
        co_await Waking(process, {}, false, Clock::now() + std::chrono::milliseconds(1));
    }
    give(process, darwin_status(status));
}

pid_t spawn_shell(Process& process, const SpawnPlan& plan, const char* command) {
    return spawn(process, plan, {"/bin/sh", {"sh", "-c", command}, own_environment(process)}, false);
}

Task run_shell(Process& process, Address command) {
    // Without a command it asks whether there is a shell, for which a status other than 0 means yes.
    return await_child(process, spawn_shell(process, {}, command ? process.memory().c_string(command) : "exit 1"));
}

struct PipedChildren {
    explicit PipedChildren(Process&) {}
    std::map<Address, pid_t> by_stream;
};

Address open_pipe(Process& process, Streams& streams, PipedChildren& children, const char* command, const char* mode) {
    const bool reads = *mode == 'r';
    if (!reads && *mode != 'w') {
        fail_with(EINVAL);
    }
    std::array<int, 2> ends{};
    succeeded(pipe2(ends.data(), O_CLOEXEC));
    Descriptor own(ends.at(reads ? 0 : 1));
    Descriptor other(ends.at(reads ? 1 : 0));
    const pid_t child = spawn_shell(
        process, {.file_actions = {duplication(other.number(), reads ? STDOUT_FILENO : STDIN_FILENO)}}, command);
    if (child == 0) { // Both are closed by now.
        own.release();
        other.release();
        return {};
    }
    const Address stream = streams.open(own.release(), reads ? "r" : "w");
    children.by_stream[stream] = child;
    return stream;
}

Task close_pipe(Process& process, Streams& streams, PipedChildren& children, Address stream) {
    const auto child = children.by_stream.extract(stream);
    if (!child) {
        fail_with(ECHILD);
    }
    streams.close(stream);
    return await_child(process, child.mapped());
}

} // namespace

Parts process_parts() {
    return unconfined({
        {"unistd.h",
         "",
         {},
         {
             function("pid_t fork(void)", fork_with_handlers),
             function("pid_t vfork(void)", fork_with_handlers),
             function("int execve(const char *, char *const *, char *const *)",
                      [](Process& process, FileName file, Address arguments, Address environment) -> KernelResult {
                          return execute(process, {file.name, read_strings(process.memory(), arguments),
                                                   read_strings(process.memory(), environment)});
                      }),
             function("int execv(const char *, char *const *)", execute_with_array<false>),
             function("int execvp(const char *, char *const *)", execute_with_array<true>),
             function("int execl(const char *, const char *, ...)", execute_with_list<false>),
             function("int execlp(const char *, const char *, ...)", execute_with_list<true>),
         }},
        {"pthread.h",
         "",
         {},
         {function("int pthread_atfork(void (*)(void), void (*)(void), void (*)(void))",
                   [](ForkHandlers& handlers, Address before, Address parent, Address child) {
                       handlers.all.push_back({before, parent, child});
                   })
              .returning_errno()}},
        {"stdlib.h", "", {}, {function("int system(const char *)", run_shell)}},
        {"stdio.h",
         "",
         {},
         {function("FILE *popen(const char *, const char *)", open_pipe), function("int pclose(FILE *)", close_pipe)}},
        {"sys/wait.h",
         R"(#include <signal.h>
#include <sys/resource.h>
#define WEXITSTATUS(status) ((status) >> 8 & 0xff)
#define WTERMSIG(status) ((status) & 0x7f)
#define WSTOPSIG(status) ((status) >> 8)
#define WCOREDUMP(status) ((status) & 0x80)
#define WIFEXITED(status) (WTERMSIG(status) == 0)
#define WIFSIGNALED(status) (WTERMSIG(status) != 0 && WTERMSIG(status) != 0x7f)
#define WIFCONTINUED(status) ((status) == (SIGCONT << 8 | 0x7f))
#define WIFSTOPPED(status) (WTERMSIG(status) == 0x7f && !WIFCONTINUED(status))
)",
         {wait_options},
         {
             function("pid_t wait4(pid_t, int *, int, struct rusage *)", wait_for_child),
             function("pid_t wait3(int *, int, struct rusage *)",
                      [](Process& process, Address status, int options, Address usage) {
                          return wait_for_child(process, -1, status, options, usage);
                      }),
             function("pid_t waitpid(pid_t, int *, int)",
                      [](Process& process, pid_t which, Address status, int options) {
                          return wait_for_child(process, which, status, options, {});
                      }),
             function("pid_t wait(int *)",
                      [](Process& process, Address status) { return wait_for_child(process, -1, status, 0, {}); }),
         }},
        {"spawn.h",
         "typedef void *posix_spawnattr_t, *posix_spawn_file_actions_t;\n",
         {spawn_flags},
         returning_errno({
             function("int posix_spawn(pid_t *, const char *, const posix_spawn_file_actions_t *, const "
                      "posix_spawnattr_t *, char *const *, char *const *)",
                      spawn_program<false>),
             function("int posix_spawnp(pid_t *, const char *, const posix_spawn_file_actions_t *, const "
                      "posix_spawnattr_t *, char *const *, char *const *)",
                      spawn_program<true>),
             function("int posix_spawnattr_init(posix_spawnattr_t *)", make_plan),
             function("int posix_spawnattr_destroy(posix_spawnattr_t *)", drop_plan),
             function("int posix_spawnattr_setflags(posix_spawnattr_t *, short)",
                      [](SpawnPlans& plans, const Word* number, short flags) {
                          plans.at(*number).flags = flags_to_host(spawn_flags, flags);
                      }),
             function("int posix_spawnattr_setpgroup(posix_spawnattr_t *, pid_t)",
                      [](SpawnPlans& plans, const Word* number, pid_t group) { plans.at(*number).group = group; }),
             function("int posix_spawnattr_setsigdefault(posix_spawnattr_t *, const sigset_t *)",
                      [](AddressSpace& memory, SpawnPlans& plans, const Word* number, Address set) {
                          plans.at(*number).default_signals = host_mask_of(memory.read<std::uint32_t>(set));
                      }),
             function("int posix_spawnattr_setsigmask(posix_spawnattr_t *, const sigset_t *)",
                      [](AddressSpace& memory, SpawnPlans& plans, const Word* number, Address set) {
                          plans.at(*number).blocked_signals = host_mask_of(memory.read<std::uint32_t>(set));
                      }),
             function("int posix_spawn_file_actions_init(posix_spawn_file_actions_t *)", make_plan),
             function("int posix_spawn_file_actions_destroy(posix_spawn_file_actions_t *)", drop_plan),
             function(
                 "int posix_spawn_file_actions_addopen(posix_spawn_file_actions_t *, int, const char *, int, mode_t)",
                 add_opening),
             function("int posix_spawn_file_actions_adddup2(posix_spawn_file_actions_t *, int, int)",
                      [](SpawnPlans& plans, const Word* number, Fd from, Fd to) {
                          plans.at(*number).file_actions.push_back(duplication(from, to));
                      }),
             function("int posix_spawn_file_actions_addinherit_np(posix_spawn_file_actions_t *, int)",
                      [](SpawnPlans& plans, const Word* number, Fd kept) {
                          plans.at(*number).file_actions.push_back(duplication(kept, kept));
                      }),
             function("int posix_spawn_file_actions_addclose(posix_spawn_file_actions_t *, int)",
                      [](SpawnPlans& plans, const Word* number, Fd descriptor) {
                          plans.at(*number).file_actions.emplace_back([=] { close(descriptor); });
                      }),
             function("int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t *, const char *)",
                      [](SpawnPlans& plans, const Word* number, const char* name) {
                          plans.at(*number).file_actions.emplace_back(
                              [path = std::string(name)] { succeeded(chdir(path.c_str())); });
                      }),
         })},
    });
}

} // namespace abide::darwin
