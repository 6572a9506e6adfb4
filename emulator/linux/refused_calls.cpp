// The system calls that abide does not carry out, each with its reason. docs/linux.md has the same list.
#include "emulator/linux/system_call.hpp"

namespace abide::linux_os {

SystemCallRows refused_calls() {
    constexpr Refusal has_fallback{"The C libraries fall back on older calls", ENOSYS, true};
    constexpr Refusal for_numa{"The guest's memory is one node, as in a kernel without NUMA", ENOSYS, true};
    constexpr Refusal administers{"They would change the whole machine", EPERM};
    constexpr Refusal reaches_abide{"They would act on abide, and not on the guest"};
    constexpr Refusal asynchronous{"The kernel would use the guest's memory after the call has returned"};
    constexpr Refusal obsolete{"Obsolete, or only for the kernel's own use"};
    constexpr Refusal recent{"Optional in a kernel, and absent from qemu-aarch64 7.2 too"};
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {435, "clone3", {}, has_fallback},
        {293, "rseq", {}, has_fallback},
        {235, "mbind", {}, for_numa},
        {236, "get_mempolicy", {}, for_numa},
        {237, "set_mempolicy", {}, for_numa},
        {238, "migrate_pages", {}, for_numa},
        {239, "move_pages", {}, for_numa},
        {450, "set_mempolicy_home_node", {}, for_numa},
        {142, "reboot", {}, administers},
        {104, "kexec_load", {}, administers},
        {294, "kexec_file_load", {}, administers},
        {105, "init_module", {}, administers},
        {273, "finit_module", {}, administers},
        {106, "delete_module", {}, administers},
        {224, "swapon", {}, administers},
        {225, "swapoff", {}, administers},
        {89, "acct", {}, administers},
        {58, "vhangup", {}, administers},
        {112, "clock_settime", {}, administers},
        {170, "settimeofday", {}, administers},
        {161, "sethostname", {}, administers},
        {162, "setdomainname", {}, administers},
        {117, "ptrace", {}, reaches_abide},
        {277, "seccomp", {}, reaches_abide},
        {280, "bpf", {}, reaches_abide},
        {241, "perf_event_open", {}, reaches_abide},
        {282, "userfaultfd", {}, reaches_abide},
        {440, "process_madvise", {}, reaches_abide},
        {288, "pkey_mprotect", {}, reaches_abide},
        {289, "pkey_alloc", {}, reaches_abide},
        {290, "pkey_free", {}, reaches_abide},
        {444, "landlock_create_ruleset", {}, reaches_abide},
        {445, "landlock_add_rule", {}, reaches_abide},
        {446, "landlock_restrict_self", {}, reaches_abide},
        {0, "io_setup", {}, asynchronous},
        {1, "io_destroy", {}, asynchronous},
        {2, "io_submit", {}, asynchronous},
        {3, "io_cancel", {}, asynchronous},
        {4, "io_getevents", {}, asynchronous},
        {292, "io_pgetevents", {}, asynchronous},
        {425, "io_uring_setup", {}, asynchronous},
        {426, "io_uring_enter", {}, asynchronous},
        {427, "io_uring_register", {}, asynchronous},
        {18, "lookup_dcookie", {}, obsolete},
        {42, "nfsservctl", {}, obsolete},
        {234, "remap_file_pages", {}, obsolete},
        {128, "restart_syscall", {}, obsolete},
        {60, "quotactl", {}, recent},
        {443, "quotactl_fd", {}, recent},
        {217, "add_key", {}, recent},
        {218, "request_key", {}, recent},
        {219, "keyctl", {}, recent},
        {428, "open_tree", {}, recent},
        {429, "move_mount", {}, recent},
        {430, "fsopen", {}, recent},
        {431, "fsconfig", {}, recent},
        {432, "fsmount", {}, recent},
        {433, "fspick", {}, recent},
        {442, "mount_setattr", {}, recent},
        {447, "memfd_secret", {}, recent},
        {448, "process_mrelease", {}, recent},
        {449, "futex_waitv", {}, recent},
        {451, "cachestat", {}, recent},
    });
    return rows;
}

} // namespace abide::linux_os
