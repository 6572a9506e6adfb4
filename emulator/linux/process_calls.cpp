// The process itself: its identity and its limits.
#include "emulator/linux/confinement.hpp"
#include "emulator/linux/extension_state.hpp"
#include "emulator/linux/repeatable.hpp"
#include "emulator/linux/system_call.hpp"
#include "emulator/os/transfer.hpp"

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
    const AddressRange growth{
        (machine.stack.end - std::min(size, largest_stack)).rounded_up(machine.memory.guest_page_size),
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
    if (controls_extension(call)) {
        return control_extension(call);
    }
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

constexpr Argument id_out = arg::output(sizeof(uid_t));

/// KCMP_EPOLL_TFD, which is the last kind, takes a pointer.
std::int64_t compare_processes(SystemCall& call) {
    constexpr unsigned plain_kinds = 7;
    return static_cast<unsigned>(call.integer(2)) < plain_kinds ? forward(call, SYS_kcmp, {}) : -EINVAL;
}

/// Another guest's memory lies elsewhere in its host process, so only the process's own can be named.
template <bool Writes>
std::int64_t copy_process_memory(SystemCall& call) {
    if (call.process.scheduler.find(call.integer(0)) == nullptr) {
        return call.unsupported("access to another process's memory", EPERM);
    }
    const Spans local =
        host_spans(call.memory(), call.address(1), call.number(2), Writes ? Access::read : Access::write);
    const Spans remote =
        host_spans(call.memory(), call.address(3), call.number(4), Writes ? Access::write : Access::read);
    return result_of(syscall(Writes ? SYS_process_vm_writev : SYS_process_vm_readv, getpid(), local.data(),
                             local.size(), remote.data(), remote.size(), call.number(5)));
}

} // namespace

SystemCallRows process_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {160, "uname", {pointer}, name_system, allowed::always, tell_names},
        {278, "getrandom", {pointer, number, integer}, random_bytes, allowed::always},
        {261,
         "prlimit64",
         {integer, integer, pointer, pointer},
         exchange_limit,
         allowed::for_reading_limit,
         tell_limit},
        {163, "getrlimit", {integer, pointer}, get_limit},
        {164, "setrlimit", {integer, pointer}, set_limit},
        {167, "prctl", {integer, maybe(pointer), pointer, pointer, pointer}, control_process, controls_extension},
        {158, "getgroups", {integer, maybe(output(sizeof(gid_t), 0))}, SYS_getgroups},
        {172,
         "getpid",
         {},
         [](SystemCall& call) -> std::int64_t { return call.process.host.process_id(); },
         allowed::always},
        {173, "getppid", {}, SYS_getppid},
        {174, "getuid", {}, SYS_getuid, allowed::always, tell_user},
        {175, "geteuid", {}, SYS_geteuid, allowed::always, tell_user},
        {176, "getgid", {}, SYS_getgid, allowed::always, tell_user},
        {177, "getegid", {}, SYS_getegid, allowed::always, tell_user},
        {148, "getresuid", {id_out, id_out, id_out}, SYS_getresuid},
        {150, "getresgid", {id_out, id_out, id_out}, SYS_getresgid},
        {146, "setuid", {integer}, SYS_setuid},
        {144, "setgid", {integer}, SYS_setgid},
        {145, "setreuid", {integer, integer}, SYS_setreuid},
        {143, "setregid", {integer, integer}, SYS_setregid},
        {147, "setresuid", {integer, integer, integer}, SYS_setresuid},
        {149, "setresgid", {integer, integer, integer}, SYS_setresgid},
        {151, "setfsuid", {integer}, SYS_setfsuid},
        {152, "setfsgid", {integer}, SYS_setfsgid},
        {159, "setgroups", {integer, maybe(input(sizeof(gid_t), 0))}, SYS_setgroups},
        {155, "getpgid", {integer}, SYS_getpgid},
        {154, "setpgid", {integer, integer}, SYS_setpgid},
        {156, "getsid", {integer}, SYS_getsid},
        {157, "setsid", {}, SYS_setsid},
        {92, "personality", {integer}, SYS_personality},
        {97, "unshare", {number}, SYS_unshare},
        {268, "setns", {descriptor, integer}, SYS_setns},
        {90, "capget", {output(8), output(24)}, SYS_capget},
        {91, "capset", {output(8), input(24)}, SYS_capset},
        {179, "sysinfo", {output(sizeof(struct sysinfo))}, SYS_sysinfo, allowed::always, tell_memory},
        {116, "syslog", {integer, maybe(output(1, 2)), integer}, SYS_syslog},
        {272, "kcmp", {integer, integer, integer, maybe(number), number}, compare_processes},
        {270, "process_vm_readv", {integer, pointer, number, pointer, number, number}, copy_process_memory<false>},
        {271, "process_vm_writev", {integer, pointer, number, pointer, number, number}, copy_process_memory<true>},
    });
    return rows;
}

} // namespace abide::linux_os
