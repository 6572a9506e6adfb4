// The process itself: its end, its identity, its limits, and what a C library sets up for its first thread.
#include "emulator/linux/system_call.hpp"

#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>

namespace abide::linux_os {
namespace {

[[noreturn]] void explain_interpreter_failure(const Process& process) {
    // "prog: error while loading shared libraries: libz.so.1: cannot open shared object file: No such file..."
    const std::string_view complaint = trimmed(process.interpreter_complaint);
    const auto name_end = complaint.find(": cannot open shared object file");
    const Path& sysroot = process.sysroot.folder();
    if (name_end == std::string_view::npos) {
        throw Error(process.options.program, "the dynamic linker could not load it",
                    "give -L a sysroot with the libraries that it was linked against");
    }
    const std::string_view before = complaint.substr(0, name_end);
    throw Error(process.options.program,
                text("needs the library {}, which is not in the sysroot {}", before.substr(before.rfind(": ") + 2),
                     sysroot.empty() ? "/" : sysroot),
                "give -L a sysroot that holds it, or add its folder to LD_LIBRARY_PATH");
}

std::int64_t exit_process(SystemCall& call) {
    const int status = static_cast<std::uint8_t>(call.number(0));
    if (status != 0 && call.process.in_interpreter()) {
        explain_interpreter_failure(call.process);
    }
    call.process.ending = {.kind = Ending::Kind::exited, .code = status};
    return 0;
}

std::int64_t thread_id(SystemCall& call) {
    return call.thread.id;
}

/// With one thread nobody is there to wake, and a wait can only time out. The host's futex does just that.
std::int64_t wait_or_wake(SystemCall& call) {
    switch (const int operation = call.integer(1) & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        return forward(call, SYS_futex,
                       {arg::input(sizeof(int)), arg::number, arg::number, arg::input(sizeof(timespec))});
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        return forward(call, SYS_futex, {arg::input(sizeof(int))});
    default:
        return call.unsupported(text("futex operation {}", operation), ENOSYS);
    }
}

std::int64_t name_system(SystemCall& call) {
    utsname names{};
    uname(&names);
    std::strncpy(&names.machine[0], "aarch64", sizeof names.machine);
    call.memory().write(call.address(0), names);
    return 0;
}

std::int64_t random_bytes(SystemCall& call) {
    if (!call.process.options.seeded_entropy) {
        return forward(call, SYS_getrandom, {arg::output(1, 1)});
    }
    const auto bytes = call.memory().writable_bytes(call.address(0), call.number(1));
    call.process.entropy.fill(bytes);
    return std::ssize(bytes);
}

void grow_stack(Machine& machine, std::uint64_t size) {
    const AddressRange growth{machine.stack.end - std::min(size, largest_stack) / page_size * page_size,
                              machine.stack.start};
    if (const Mapping* stack = machine.memory.find(growth.end); stack != nullptr && machine.memory.is_free(growth)) {
        machine.memory.map(growth, stack->permissions, {.reserves_swap = false, .name = stack->name});
        machine.stack.start = growth.start;
    }
}

std::int64_t exchange_limit(SystemCall& call) {
    const int resource = call.integer(1);
    const bool is_own = call.integer(0) == 0 || call.integer(0) == getpid();
    if (!is_own || (resource != RLIMIT_AS && resource != RLIMIT_DATA && resource != RLIMIT_STACK &&
                    resource != RLIMIT_SIGPENDING)) {
        return forward(call, SYS_prlimit64,
                       {arg::number, arg::number, arg::input(sizeof(rlimit)), arg::output(sizeof(rlimit))});
    }
    rlimit old{};
    syscall(SYS_getrlimit, resource, &old);
    old = call.process.memory_limits.try_emplace(resource, old).first->second;
    if (call.address(2)) {
        const auto wanted = call.memory().read<rlimit>(call.address(2));
        if (wanted.rlim_cur > wanted.rlim_max) {
            return -EINVAL;
        }
        call.process.memory_limits[resource] = wanted;
        if (resource == RLIMIT_STACK) {
            grow_stack(call.process.machine, wanted.rlim_cur);
        }
    }
    if (call.address(3)) {
        call.memory().write(call.address(3), old);
    }
    return 0;
}

std::int64_t get_limit(SystemCall& call) {
    call.arguments = {0, call.number(0), 0, call.number(1)};
    return exchange_limit(call);
}

std::int64_t set_limit(SystemCall& call) {
    call.arguments = {0, call.number(0), call.number(1), 0};
    return exchange_limit(call);
}

std::int64_t control_process(SystemCall& call) {
    constexpr std::size_t name_size = 16;
    switch (const int option = call.integer(0)) {
    case PR_SET_NAME:
        return forward(call, SYS_prctl, {arg::number, arg::path});
    case PR_GET_NAME:
        return forward(call, SYS_prctl, {arg::number, arg::output(name_size)});
    case PR_GET_DUMPABLE:
    case PR_SET_PDEATHSIG:
    case PR_CAPBSET_READ:
    case PR_GET_NO_NEW_PRIVS:
    case PR_SET_NO_NEW_PRIVS:
        return forward(call, SYS_prctl, {});
    default:
        return call.unsupported(text("prctl option {}", option), EINVAL);
    }
}

std::int64_t list_groups(SystemCall& call) {
    call.arguments[0] = static_cast<std::uint32_t>(call.number(0));
    return forward(call, SYS_getgroups, {arg::number, arg::output(sizeof(gid_t), 0)});
}

constexpr Argument id_out = arg::output(sizeof(uid_t));

constexpr auto process_rows = std::to_array<SystemCallRow>({
    {"exit", exit_process},
    {"exit_group", exit_process},
    {"gettid", thread_id},
    // These three tell the kernel what to do when a thread ends or is pre-empted. glibc does without rseq.
    {"set_tid_address", thread_id},
    {"set_robust_list", [](SystemCall&) -> std::int64_t { return 0; }},
    {"rseq", [](SystemCall&) -> std::int64_t { return -ENOSYS; }},
    {"futex", wait_or_wake},
    {"uname", name_system},
    {"getrandom", random_bytes},
    {"prlimit64", exchange_limit},
    {"getrlimit", get_limit},
    {"setrlimit", set_limit},
    {"prctl", control_process},
    {"getgroups", list_groups},
    forwarded("wait4", SYS_wait4, {arg::number, arg::output(sizeof(int)), arg::number, arg::output(sizeof(rusage))}),
    forwarded("getpid", SYS_getpid),
    forwarded("getppid", SYS_getppid),
    forwarded("getuid", SYS_getuid),
    forwarded("geteuid", SYS_geteuid),
    forwarded("getgid", SYS_getgid),
    forwarded("getegid", SYS_getegid),
    forwarded("getresuid", SYS_getresuid, {id_out, id_out, id_out}),
    forwarded("getresgid", SYS_getresgid, {id_out, id_out, id_out}),
    forwarded("setuid", SYS_setuid),
    forwarded("setgid", SYS_setgid),
    forwarded("setreuid", SYS_setreuid),
    forwarded("setregid", SYS_setregid),
    forwarded("setresuid", SYS_setresuid),
    forwarded("setresgid", SYS_setresgid),
    forwarded("setfsuid", SYS_setfsuid),
    forwarded("setfsgid", SYS_setfsgid),
    forwarded("setgroups", SYS_setgroups, {arg::number, arg::input(sizeof(gid_t), 0)}),
    forwarded("getpgid", SYS_getpgid),
    forwarded("setpgid", SYS_setpgid),
    forwarded("getsid", SYS_getsid),
    forwarded("setsid", SYS_setsid),
    forwarded("getpriority", SYS_getpriority),
    forwarded("setpriority", SYS_setpriority),
    forwarded("sysinfo", SYS_sysinfo, {arg::output(sizeof(struct sysinfo))}),
    forwarded("getcpu", SYS_getcpu, {arg::output(sizeof(int)), arg::output(sizeof(int)), arg::output(0)}),
    forwarded("sched_yield", SYS_sched_yield),
    forwarded("sched_getaffinity", SYS_sched_getaffinity, {arg::number, arg::number, arg::output(1, 1)}),
    forwarded("sched_setaffinity", SYS_sched_setaffinity, {arg::number, arg::number, arg::input(1, 1)}),
    forwarded("sched_getscheduler", SYS_sched_getscheduler),
    forwarded("sched_getparam", SYS_sched_getparam, {arg::number, arg::output(sizeof(int))}),
    forwarded("sched_get_priority_max", SYS_sched_get_priority_max),
    forwarded("sched_get_priority_min", SYS_sched_get_priority_min),
});

} // namespace

std::span<const SystemCallRow> process_calls() {
    return process_rows;
}

} // namespace abide::linux_os
