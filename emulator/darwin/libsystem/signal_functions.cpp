// The functions of <signal.h>. ../signals.cpp delivers the signals.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/darwin/signals.hpp"
#include <unistd.h>

#include <csignal>

namespace abide::darwin {
namespace {

constexpr std::array mask_changes{ABIDE_CONSTANT(SIG_BLOCK, 1), ABIDE_CONSTANT(SIG_UNBLOCK, 2),
                                  ABIDE_CONSTANT(SIG_SETMASK, 3)};
constexpr std::array action_flags{Constant{"SA_RESTART", sa_restart}, Constant{"SA_RESETHAND", sa_resethand},
                                  Constant{"SA_NODEFER", sa_nodefer}, Constant{"SA_SIGINFO", 0x40}};

int exchange_signal_action(Process& process, int number, Address wanted, Address old) {
    const SignalAction before = action_for(process, number);
    if (wanted) {
        set_action(process, number, process.memory().read<SignalAction>(wanted));
    }
    if (old) {
        process.memory().write(old, before);
    }
    return 0;
}

Word exchange_handler(Process& process, int number, Address handler) {
    const Address before = action_for(process, number).handler;
    set_action(process, number, {.handler = handler, .flags = sa_restart});
    return before.value;
}

int exchange_signal_mask(Process& process, int change, Address given, Address old) {
    const std::uint32_t before = process.thread().blocked_signals;
    if (given) {
        const int how = host_value(mask_changes, change);
        const auto mask = process.memory().read<std::uint32_t>(given);
        set_blocked_signals(process, (how == SIG_SETMASK ? 0 : before & ~mask) | (how == SIG_UNBLOCK ? 0 : mask));
    }
    if (old) {
        process.memory().write(old, before);
    }
    return 0;
}

int raise_in_thread(Process& process, int number) {
    action_for(process, number);
    process.thread().pending_signals |= mask_of(number);
    return 0;
}

int send_to_process(Process& process, pid_t target, int number) {
    if (target == process.host.process_id()) {
        return number == 0 ? 0 : raise_in_thread(process, number);
    }
    if (process.options.confined) {
        fail_with(EPERM);
    }
    return kill(target, number == 0 ? 0 : host_value(signal_numbers(), number));
}

Task wait_for_signal(Process& process) {
    co_await Until(process, {.deadline = Clock::time_point::max(), .ends_by_signal = true});
    fail_with(EINTR);
}

std::uint32_t member(Process& process, int number) {
    action_for(process, number);
    return mask_of(number);
}

} // namespace

Parts signal_parts() {
    return {{"signal.h",
             R"(typedef int sig_atomic_t;
typedef void (*sig_t)(int);
typedef struct { int si_signo, si_errno, si_code, si_pid, si_uid, si_status; void *si_addr; long si_rest[9]; } siginfo_t;
struct sigaction {
    union { sig_t sa_handler; void (*sa_sigaction)(int, siginfo_t *, void *); };
    sigset_t sa_mask;
    int sa_flags;
};
#define SIG_DFL ((sig_t)0)
#define SIG_IGN ((sig_t)1)
#define SIG_ERR ((sig_t)-1)
#define NSIG 32
)",
             {signal_numbers(), mask_changes, action_flags},
             {
                 function("sig_t signal(int, sig_t)", exchange_handler),
                 function("int sigaction(int, const struct sigaction *, struct sigaction *)", exchange_signal_action),
                 function("int sigprocmask(int, const sigset_t *, sigset_t *)", exchange_signal_mask),
                 function("int pthread_sigmask(int, const sigset_t *, sigset_t *)", exchange_signal_mask),
                 function("int raise(int)", raise_in_thread),
                 function("int kill(pid_t, int)", send_to_process),
                 function("int sigemptyset(sigset_t *)",
                          [](std::uint32_t* set) {
                              *set = 0;
                              return 0;
                          }),
                 function("int sigfillset(sigset_t *)",
                          [](std::uint32_t* set) {
                              *set = ~0U;
                              return 0;
                          }),
                 function("int sigaddset(sigset_t *, int)",
                          [](Process& process, std::uint32_t* set, int number) {
                              *set |= member(process, number);
                              return 0;
                          }),
                 function("int sigdelset(sigset_t *, int)",
                          [](Process& process, std::uint32_t* set, int number) {
                              *set &= ~member(process, number);
                              return 0;
                          }),
                 function("int sigismember(const sigset_t *, int)",
                          [](Process& process, Address set, int number) {
                              return (process.memory().read<std::uint32_t>(set) & member(process, number)) != 0;
                          }),
             }},
            {"unistd.h",
             "",
             {},
             {
                 function("unsigned alarm(unsigned)", alarm),
                 function("int pause(void)", wait_for_signal),
             }}};
}

} // namespace abide::darwin
