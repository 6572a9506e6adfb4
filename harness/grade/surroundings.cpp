#include "harness/grade/surroundings.hpp"

#include "emulator/host_view.hpp"
#include "support/address.hpp"
#include "support/error.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace abide {

void use_standard_surroundings() {
    umask(S_IWGRP | S_IWOTH);
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = std::min(HostView(true).limit(RLIMIT_NOFILE).rlim_cur, files.rlim_max);
    setrlimit(RLIMIT_NOFILE, &files);
}

void give_up_privileges(const Path& work_folder) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> held{};
    if (syscall(SYS_capget, &header, held.data()) != 0) {
        return;
    }
    auto none = held;
    for (__user_cap_data_struct& set : none) {
        set.effective = 0;
    }
    syscall(SYS_capset, &header, none.data());
    // Under sudo, $TMPDIR may lie in a folder that only its owner can enter.
    if (struct stat status{}; stat(work_folder.c_str(), &status) != 0) {
        syscall(SYS_capset, &header, held.data());
    }
}

void require_free_space() {
    // A tool that fails removes what it has written, so there is some room afterwards.
    constexpr off_t least = 2 * mebibyte;
    const char* name = ".abide-room";
    const Descriptor file(open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR));
    const int failure = file.number() < 0 ? errno : posix_fallocate(file.number(), 0, least);
    unlink(name);
    if (failure == ENOSPC || failure == EDQUOT) {
        throw ToolFailure("the temporary folder", describe_errno(failure),
                          "free some space or set TMPDIR, and grade it again");
    }
}

} // namespace abide
