// Users, groups, sessions and priorities. The host's /etc/passwd is the user database.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/resource.h>
#include <unistd.h>

namespace abide::darwin {
namespace {

struct UserRecord {
    Address name;
    Address password;
    uid_t user;
    gid_t group;
    std::time_t change;
    Address login_class;
    Address full_name;
    Address home;
    Address shell;
    std::time_t expiry;
};

/// By name if there is one, and otherwise by id. A confined guest knows only itself, and no name for that.
std::optional<UserRecord> find_user(Process& process, const char* name, uid_t user) {
    const Address nothing = process.constant("");
    if (process.options.confined) {
        const UserRecord own{nothing, nothing, user,   process.host.group(getgid()), 0, nothing,
                             nothing, nothing, nothing};
        return name == nullptr && user == process.host.user(getuid()) ? std::optional(own) : std::nullopt;
    }
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen("/etc/passwd", "re"), std::fclose);
    std::optional<UserRecord> found;
    for (const passwd* entry = nullptr; !found && file && (entry = fgetpwent(file.get())) != nullptr;) {
        if (name != nullptr ? std::string_view(name) == entry->pw_name : user == entry->pw_uid) {
            found = {process.constant(entry->pw_name),
                     process.constant("*"),
                     entry->pw_uid,
                     entry->pw_gid,
                     0,
                     nothing,
                     process.constant(entry->pw_gecos),
                     process.constant(entry->pw_dir),
                     process.constant(entry->pw_shell)};
        }
    }
    errno = 0;
    return found;
}

Address shared_record(Process& process, const std::optional<UserRecord>& record) {
    return record ? process.constant(std::string(as_characters(std::as_bytes(std::span(&*record, 1))))) : Address{};
}

/// The strings never change, so they need none of the caller's buffer.
int own_record(Process& process, const std::optional<UserRecord>& record, Address place, Address* result) {
    if (record) {
        process.memory().write(place, *record);
    }
    *result = record ? place : Address{};
    return 0;
}

} // namespace

Parts identity_parts() {
    Parts parts = unconfined({
        {"unistd.h",
         "",
         {},
         {
             function("int setuid(uid_t)", setuid),
             function("int seteuid(uid_t)", seteuid),
             function("int setreuid(uid_t, uid_t)", setreuid),
             function("int setgid(gid_t)", setgid),
             function("int setegid(gid_t)", setegid),
             function("int setregid(gid_t, gid_t)", setregid),
             function("int getgroups(int, gid_t *)",
                      [](AddressSpace& memory, unsigned count, Address list) {
                          return getgroups(static_cast<int>(count),
                                           reinterpret_cast<gid_t*>(output(memory, list, count * sizeof(gid_t))));
                      }),
             function("int setgroups(int, const gid_t *)",
                      [](AddressSpace& memory, unsigned count, Address list) {
                          return setgroups(count,
                                           reinterpret_cast<const gid_t*>(input(memory, list, count * sizeof(gid_t))));
                      }),
             function("pid_t getpgid(pid_t)", getpgid),
             function("int setpgid(pid_t, pid_t)", setpgid),
             function("pid_t setpgrp(void)", setpgrp),
             function("pid_t getsid(pid_t)", getsid),
             function("pid_t setsid(void)", setsid),
             function("int nice(int)", nice),
         }},
        {"sys/resource.h",
         "#define PRIO_PROCESS 0\n#define PRIO_PGRP 1\n#define PRIO_USER 2\n",
         {},
         {
             function("int getpriority(int, unsigned)",
                      [](int kind, id_t which) { return getpriority(static_cast<__priority_which>(kind & 3), which); }),
             function("int setpriority(int, unsigned, int)",
                      [](int kind, id_t which, int value) {
                          return setpriority(static_cast<__priority_which>(kind & 3), which, value);
                      }),
         }},
    });
    parts.push_back({"pwd.h",
                     R"(struct passwd {
    char *pw_name, *pw_passwd;
    uid_t pw_uid;
    gid_t pw_gid;
    time_t pw_change;
    char *pw_class, *pw_gecos, *pw_dir, *pw_shell;
    time_t pw_expire;
};
)",
                     {},
                     {
                         function("struct passwd *getpwuid(uid_t)",
                                  [](Process& process, uid_t user) {
                                      return shared_record(process, find_user(process, nullptr, user));
                                  }),
                         function("struct passwd *getpwnam(const char *)",
                                  [](Process& process, const char* name) {
                                      return shared_record(process, find_user(process, name, 0));
                                  }),
                         function("int getpwuid_r(uid_t, struct passwd *, char *, size_t, struct passwd **)",
                                  [](Process& process, uid_t user, Address place, Word, Word, Address* result) {
                                      return own_record(process, find_user(process, nullptr, user), place, result);
                                  }),
                         function("int getpwnam_r(const char *, struct passwd *, char *, size_t, struct passwd **)",
                                  [](Process& process, const char* name, Address place, Word, Word, Address* result) {
                                      return own_record(process, find_user(process, name, 0), place, result);
                                  }),
                     }});
    return parts;
}

} // namespace abide::darwin
