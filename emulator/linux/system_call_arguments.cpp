// What the arguments of the system calls are.
#include "emulator/linux/system_call.hpp"
#include <algorithm>

namespace abide::linux_os {
namespace {

struct CallsWithArguments {
    std::string_view letters;
    std::string_view names; ///< Each between spaces.
};

constexpr auto argument_rows = std::to_array<CallsWithArguments>({
    {"", " getpid getppid gettid getuid geteuid getgid getegid sched_yield setsid sync rt_sigreturn "},
    {"f", " close dup fsync fdatasync fchdir syncfs "},
    {"i", " exit exit_group setuid setgid getpgid getsid epoll_create1 timer_delete "},
    {"o", " umask "},
    {"p", " brk uname times sysinfo set_tid_address "},
    {"s", " chdir "},
    {"ff?i", " dup3 "},
    {"fi", " flock listen shutdown "},
    {"fi?p", " fcntl ioctl "},
    {"fl", " ftruncate "},
    {"fo", " fchmod "},
    {"fp", " fstat fstatfs "},
    {"fbl", " write "},
    {"fbll", " pwrite64 "},
    {"fpl", " read "},
    {"fpll", " pread64 "},
    {"fpi", " readv writev getdents64 bind connect sendmsg recvmsg "},
    {"fpp", " accept getsockname getpeername "},
    {"fppi", " accept4 "},
    {"fblip?i", " sendto "},
    {"fplip?p", " recvfrom "},
    {"fiipi", " setsockopt "},
    {"fiipp", " getsockopt "},
    {"fif?p", " epoll_ctl "},
    {"fpiip?l", " epoll_pwait "},
    {"fli", " lseek "},
    {"fsi", " unlinkat faccessat "},
    {"fsii", " faccessat2 "},
    {"fso", " mkdirat fchmodat "},
    {"fsO?o", " openat "},
    {"fspi", " newfstatat readlinkat utimensat "},
    {"fsiip", " statx "},
    {"fsfs", " renameat "},
    {"fsfsi", " renameat2 linkat "},
    {"sfs", " symlinkat "},
    {"sl", " truncate "},
    {"sp", " statfs "},
    {"svv", " execve "},
    {"ig", " kill tkill "},
    {"iig", " tgkill "},
    {"ii", " setpgid eventfd2 getpriority "},
    {"iii", " socket "},
    {"iiip", " socketpair "},
    {"ip", " clock_gettime clock_getres getrusage getrlimit setrlimit getitimer "},
    {"ipp", " setitimer timer_create "},
    {"iitp", " clock_nanosleep "},
    {"iipp", " prlimit64 timer_settime "},
    {"iip", " sched_getaffinity sched_setaffinity "},
    {"ipip", " wait4 "},
    {"iipip", " waitid "},
    {"gppl", " rt_sigaction "},
    {"ippl", " rt_sigprocmask "},
    {"i?pppp", " prctl "},
    {"pi", " pipe2 "},
    {"pl", " getcwd munmap set_robust_list rt_sigsuspend "},
    {"tp", " nanosleep "},
    {"pp", " gettimeofday sigaltstack "},
    {"plP", " mprotect "},
    {"pli", " madvise msync getrandom "},
    {"plli?p", " mremap "},
    {"plPM?fl", " mmap "},
    {"pii?ppi", " futex "},
    {"pit?pl", " ppoll "},
    {"ippppp", " pselect6 "},
    {"pp?ppp", " clone "},
});

} // namespace

std::string_view system_call_arguments(std::string_view name) {
    const std::string wanted = text(" {} ", name);
    const auto* row = std::ranges::find_if(argument_rows, [&](const CallsWithArguments& each) {
        return each.names.find(wanted) != std::string_view::npos;
    });
    return row != argument_rows.end() ? row->letters : "?ppp";
}

} // namespace abide::linux_os
