// The functions of <signal.h>.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/files.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/darwin/signals.hpp"
#include <unistd.h>

#include <csignal>

namespace abide::darwin {
namespace {

constexpr std::array mask_changes{ABIDE_CONSTANT(SIG_BLOCK, 1), ABIDE_CONSTANT(SIG_UNBLOCK, 2),
                                  ABIDE_CONSTANT(SIG_SETMASK, 3)};
constexpr std::array action_flags{ABIDE_CONSTANT(SA_ONSTACK, 1),
                                  ABIDE_CONSTANT(SA_RESTART, 2),
                                  Constant{"SA_RESETHAND", 4, static_cast<int>(SA_RESETHAND)},
                                  ABIDE_CONSTANT(SA_NOCLDSTOP, 8),
                                  ABIDE_CONSTANT(SA_NODEFER, 0x10),
                                  ABIDE_CONSTANT(SA_NOCLDWAIT, 0x20),
                                  ABIDE_CONSTANT(SA_SIGINFO, 0x40)};

struct GuestAction {
    Word handler;
    std::uint32_t mask;
    int flags;
};

int exchange_signal_action(Process& process, int number, Address wanted, Address old) {
    const SignalAction before = action_for(process, host_signal(number));
    if (wanted) {
        const auto given = process.memory().read<GuestAction>(wanted);
        set_action(process, host_signal(number),
                   {.handler = given.handler,
                    .flags = static_cast<unsigned>(flags_to_host(action_flags, given.flags)),
                    .mask = host_mask_of(given.mask)});
    }
    if (old) {
        process.memory().write(old, GuestAction{before.handler, darwin_mask_of(before.mask),
                                                flags_to_darwin(action_flags, static_cast<int>(before.flags))});
    }
    return 0;
}

Word exchange_handler(Process& process, int number, Word handler) {
    const Word before = action_for(process, host_signal(number)).handler;
    set_action(process, host_signal(number), {.handler = handler, .flags = SA_RESTART});
    return before;
}

int exchange_signal_mask(Process& process, int change, Address given, Address old) {
    const std::uint32_t before = darwin_mask_of(process.thread().blocked_signals);
    if (given) {
        change_blocked(process, host_value(mask_changes, change),
                       host_mask_of(process.memory().read<std::uint32_t>(given)));
    }
    if (old) {
        process.memory().write(old, before);
    }
    return 0;
}

int send_to_self(Process& process, Thread* receiver, int number) {
    if (number != 0) {
        post_signal(process, receiver, own_signal(host_signal(number), receiver));
    }
    return 0;
}

int send_to_process(Process& process, pid_t target, int number) {
    if (target == process.host.process_id()) {
        return send_to_self(process, nullptr, number);
    }
    if (process.options.confined) {
        fail_with(EPERM);
    }
    return kill(target, host_signal(number));
}

KernelResult wait_for_handler(Process& process) {
    return process.wait({.restarts = false});
}

std::uint32_t member(int number) {
    return darwin_mask_of(signal_bit(host_value(signal_numbers(), number)));
}

int exchange_alternate_stack(Process& process, Address given_place, Address old) {
    constexpr std::uint64_t least_size = 8 * kibibyte; // XNU takes less than MINSIGSTKSZ.
    std::optional<SignalStack> wanted;
    if (given_place) {
        const auto given = process.memory().read<GuestSignalStack>(given_place);
        if ((given.flags & ~GuestSignalStack::disabled) != 0) {
            fail_with(EINVAL);
        }
        wanted = {.start = given.start, .flags = given.flags != 0 ? SignalStack::disabled : 0, .size = given.size};
    }
    const SignalStack before = exchange_signal_stack(process, wanted, least_size);
    if (old) {
        process.memory().write(old, GuestSignalStack::from(before));
    }
    return 0;
}

KernelResult suspend_with_mask(Process& process, Address mask) {
    process.replace_mask(host_mask_of(process.memory().read<std::uint32_t>(mask)));
    return wait_for_handler(process);
}

/// A handler for another signal does not end the wait.
KernelResult take_awaited_signal(Process& process, Address set, int* number) {
    siginfo_t info{};
    const std::int64_t result = await_signal(process, host_mask_of(process.memory().read<std::uint32_t>(set)), info);
    if (result == interrupted_for_good) {
        process.repeat_call();
        return no_result;
    }
    *number = darwin_signal(info.si_signo);
    return std::min<std::int64_t>(result, 0);
}

int exchange_timer(AddressSpace& memory, unsigned which, Address given, Address old) {
    const auto kind = static_cast<__itimer_which>(std::min(which, 3U));
    itimerval before{};
    succeeded(getitimer(kind, &before));
    if (given) {
        const auto [interval, value] = memory.read<std::array<TimeValue, 2>>(given);
        const itimerval wanted{interval.on_host(), value.on_host()};
        succeeded(setitimer(kind, &wanted, &before));
    }
    if (old) {
        memory.write(old, std::array{TimeValue::from(before.it_interval), TimeValue::from(before.it_value)});
    }
    return 0;
}

} // namespace

Parts signal_parts() {
    return {
        {"signal.h",
         R"(typedef int sig_atomic_t;
typedef void (*sig_t)(int);
typedef struct { int si_signo, si_errno, si_code, si_pid, si_uid, si_status; void *si_addr; long si_rest[9]; } siginfo_t;
struct sigaction {
    union { sig_t sa_handler; void (*sa_sigaction)(int, siginfo_t *, void *); };
    sigset_t sa_mask;
    int sa_flags;
};
typedef struct { void *ss_sp; size_t ss_size; int ss_flags; } stack_t;
typedef struct __darwin_mcontext64 {
    struct { uint64_t __far; uint32_t __esr, __exception; } __es;
    struct { uint64_t __x[29], __fp, __lr, __sp, __pc; uint32_t __cpsr, __pad; } __ss;
    struct { __uint128_t __v[32]; uint32_t __fpsr, __fpcr; } __ns;
} *mcontext_t;
typedef struct __darwin_ucontext {
    int uc_onstack;
    sigset_t uc_sigmask;
    stack_t uc_stack;
    struct __darwin_ucontext *uc_link;
    size_t uc_mcsize;
    mcontext_t uc_mcontext;
} ucontext_t;
#define SS_ONSTACK 1
#define SS_DISABLE 4
#define MINSIGSTKSZ 32768
#define SIGSTKSZ 131072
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
             function("int raise(int)",
                      [](Process& process, int number) { return send_to_self(process, &process.thread(), number); }),
             function("int kill(pid_t, int)", send_to_process),
             function("int killpg(pid_t, int)",
                      [](pid_t group, int number) { return killpg(group, host_signal(number)); })
                 .unconfined(),
             function("int sigaltstack(const stack_t *, stack_t *)", exchange_alternate_stack),
             function("int sigsuspend(const sigset_t *)", suspend_with_mask),
             function("int sigwait(const sigset_t *, int *)", take_awaited_signal),
             function("int sigpending(sigset_t *)",
                      [](Process& process, std::uint32_t* set) {
                          *set = darwin_mask_of(all_pending(process));
                          return 0;
                      }),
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
                      [](std::uint32_t* set, int number) {
                          *set |= member(number);
                          return 0;
                      }),
             function("int sigdelset(sigset_t *, int)",
                      [](std::uint32_t* set, int number) {
                          *set &= ~member(number);
                          return 0;
                      }),
             function("int sigismember(const sigset_t *, int)",
                      [](Process& process, Address set, int number) {
                          return (process.memory().read<std::uint32_t>(set) & member(number)) != 0;
                      }),
         }},
        {"sys/ucontext.h", "#include <signal.h>\n"},
        {"string.h",
         "",
         {},
         {function("char *strsignal(int)",
                   [](Process& process, int number) {
                       const auto host = to_host(signal_numbers(), number);
                       return process.constant(text("{}: {}", host ? sigdescr_np(*host) : "Unknown signal", number));
                   })}},
        {"sys/time.h",
         "#define ITIMER_REAL 0\n#define ITIMER_VIRTUAL 1\n#define ITIMER_PROF 2\nstruct itimerval { struct timeval "
         "it_interval, it_value; };\n",
         {},
         {
             function("int setitimer(int, const struct itimerval *, struct itimerval *)", exchange_timer).unconfined(),
             function("int getitimer(int, struct itimerval *)",
                      [](AddressSpace& memory, unsigned which, Address old) {
                          return exchange_timer(memory, which, {}, old);
                      })
                 .unconfined(),
         }},
        {"unistd.h",
         "",
         {},
         {
             function("unsigned alarm(unsigned)", alarm),
             function("int pause(void)", wait_for_handler),
         }}};
}

} // namespace abide::darwin
