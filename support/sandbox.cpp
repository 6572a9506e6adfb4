#include "support/sandbox.hpp"

#include "support/error.hpp"

#include <algorithm>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace abide {
namespace {

long landlock_version() {
    return syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

[[noreturn]] void fail_to_confine() {
    throw ToolFailure("Landlock", describe_errno(errno), "use Linux 5.13 or later, with Landlock switched on");
}

void allow_access(const Descriptor& rules, const Path& path, std::uint64_t rights) {
    constexpr std::uint64_t rights_of_files =
        LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE;
    const Descriptor place(open(path.c_str(), O_PATH | O_CLOEXEC));
    std::error_code absent;
    const landlock_path_beneath_attr rule{
        std::filesystem::is_directory(path, absent) ? rights : rights & rights_of_files, place.number()};
    if (place.number() >= 0 &&
        syscall(SYS_landlock_add_rule, rules.number(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
        fail_to_confine();
    }
}

} // namespace

bool has_landlock() {
    return landlock_version() > 0;
}

Descriptor rules_of(const Sandbox& sandbox) {
    if (!sandbox.is_enforced) {
        return {};
    }
    // The first version has 13 rights. The next two add those to move a file between folders and to truncate one.
    const std::uint64_t every_right = (std::uint64_t{1} << std::clamp(12 + landlock_version(), 13L, 15L)) - 1;
    const landlock_ruleset_attr handled{.handled_access_fs = every_right};
    Descriptor rules(static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
    if (rules.number() < 0) {
        fail_to_confine();
    }
    for (const Path& path : sandbox.readable) {
        allow_access(rules, path,
                     LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR);
    }
    allow_access(rules, "/dev/null", every_right);
    allow_access(rules, sandbox.writable,
                 every_right & ~(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_MAKE_CHAR |
                                 LANDLOCK_ACCESS_FS_MAKE_BLOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO));
    return rules;
}

bool submit_to(const Descriptor& rules) {
    return rules.number() < 0 ||
           (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_landlock_restrict_self, rules.number(), 0) == 0);
}

} // namespace abide
