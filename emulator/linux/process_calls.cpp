// The process itself: its identity and its limits.
#include "emulator/linux/system_call.hpp"

#include <sys/prctl.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>

namespace abide::linux_os {
namespace {

std::int64_t name_system(SystemCall& call) {
    utsname names{};
    uname(&names);
    std::strncpy(&names.machine[0], "aarch64", sizeof names.machine);
    if (const std::string& release = call.process.options.kernel_release; !release.empty()) {
        std::ranges::fill(names.release, '\0');
        release.copy(&names.release[0], sizeof names.release - 1);
    }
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
        call.thread.name = call.memory().string(call.address(1), name_size - 1);
        return call.thread.id == getpid() ? result_of(prctl(PR_SET_NAME, call.thread.name.c_str())) : 0;
    case PR_GET_NAME: {
        std::array<char, name_size> name{};
        call.thread.name.copy(name.data(), name_size - 1);
        call.memory().write(call.address(1), name);
        return 0;
    }
    case PR_GET_PDEATHSIG:
    case PR_GET_CHILD_SUBREAPER:
        return forward(call, SYS_prctl, {arg::number, arg::output(sizeof(int))});
    // Runtimes try these, and do without.
    case PR_SET_VMA:
    case PR_SVE_GET_VL:
    case PR_SET_PTRACER:
        return -EINVAL;
    // Tags are always allowed.
    case PR_SET_TAGGED_ADDR_CTRL:
        return call.number(1) <= PR_TAGGED_ADDR_ENABLE ? 0 : -EINVAL;
    case PR_GET_TAGGED_ADDR_CTRL:
        return PR_TAGGED_ADDR_ENABLE;
    case PR_SET_DUMPABLE:
    case PR_SET_CHILD_SUBREAPER:
    case PR_GET_KEEPCAPS:
    case PR_SET_KEEPCAPS:
    case PR_CAP_AMBIENT:
    case PR_GET_TIMERSLACK:
    case PR_SET_TIMERSLACK:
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
    {"uname", name_system},
    {"getrandom", random_bytes},
    {"prlimit64", exchange_limit},
    {"getrlimit", get_limit},
    {"setrlimit", set_limit},
    {"prctl", control_process},
    {"getgroups", list_groups},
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
    forwarded("personality", SYS_personality),
    forwarded("unshare", SYS_unshare),
    forwarded("setns", SYS_setns, {arg::descriptor}),
    forwarded("capget", SYS_capget, {arg::output(8), arg::output(24)}),
    forwarded("capset", SYS_capset, {arg::output(8), arg::input(24)}),
    forwarded("sysinfo", SYS_sysinfo, {arg::output(sizeof(struct sysinfo))}),
});

} // namespace

std::span<const SystemCallRow> process_calls() {
    return process_rows;
}

} // namespace abide::linux_os
