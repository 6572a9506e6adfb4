// What a program can ask about the machine, the user and itself.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/files.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include <algorithm>
#include <sys/resource.h>
#include <unistd.h>

namespace abide::darwin {
namespace {

constexpr std::array configuration_names{
    ABIDE_CONSTANT(_SC_ARG_MAX, 1),           ABIDE_CONSTANT(_SC_CLK_TCK, 3),
    ABIDE_CONSTANT(_SC_OPEN_MAX, 5),          ABIDE_CONSTANT(_SC_PAGESIZE, 29),
    ABIDE_CONSTANT(_SC_PAGE_SIZE, 29),        ABIDE_CONSTANT(_SC_NPROCESSORS_CONF, 57),
    ABIDE_CONSTANT(_SC_NPROCESSORS_ONLN, 58), ABIDE_CONSTANT(_SC_PHYS_PAGES, 200)};
constexpr std::array resources{
    ABIDE_CONSTANT(RLIMIT_CPU, 0),     ABIDE_CONSTANT(RLIMIT_FSIZE, 1), ABIDE_CONSTANT(RLIMIT_DATA, 2),
    ABIDE_CONSTANT(RLIMIT_STACK, 3),   ABIDE_CONSTANT(RLIMIT_CORE, 4),  ABIDE_CONSTANT(RLIMIT_AS, 5),
    ABIDE_CONSTANT(RLIMIT_MEMLOCK, 6), ABIDE_CONSTANT(RLIMIT_NPROC, 7), ABIDE_CONSTANT(RLIMIT_NOFILE, 8)};

long configuration(Process& process, int darwin_name) {
    constexpr long argument_bytes = mebibyte;
    switch (const int name = host_value(configuration_names, darwin_name)) {
    case _SC_PAGESIZE:
        return darwin_page_size;
    case _SC_PHYS_PAGES:
        return static_cast<long>(process.host.memory_size() / darwin_page_size);
    case _SC_NPROCESSORS_CONF:
    case _SC_NPROCESSORS_ONLN:
        return process.host.processors();
    case _SC_OPEN_MAX:
        return static_cast<long>(process.host.limit(RLIMIT_NOFILE).rlim_cur);
    case _SC_ARG_MAX:
        return argument_bytes;
    default:
        return sysconf(name);
    }
}

/// A number that sysctl knows.
struct Fact {
    std::string_view name;
    int hardware_index; ///< Under CTL_HW, or 0.
    std::size_t size;
    long value;
};

int tell_fact(Process& process, const std::function<bool(const Fact&)>& is_wanted, Address buffer, std::size_t* size) {
    const long processors = process.host.processors();
    const auto facts = std::to_array<Fact>({{"hw.ncpu", 3, 4, processors},
                                            {"hw.activecpu", 25, 4, processors},
                                            {"hw.logicalcpu", 0, 4, processors},
                                            {"hw.physicalcpu", 0, 4, processors},
                                            {"hw.pagesize", 7, *size == 4 ? 4U : 8U, darwin_page_size},
                                            {"hw.memsize", 24, 8, static_cast<long>(process.host.memory_size())},
                                            {"hw.optional.neon", 0, 4, 1},
                                            {"hw.optional.armv8_crc32", 0, 4, 1},
                                            {"hw.optional.armv8_1_atomics", 0, 4, 1},
                                            {"hw.optional.arm.FEAT_DotProd", 0, 4, 1}});
    const auto* fact = std::ranges::find_if(facts, is_wanted);
    if (fact == facts.end() || (buffer && *size < fact->size)) {
        fail_with(fact == facts.end() ? ENOENT : ENOMEM);
    }
    process.memory().write_bytes(buffer, std::as_bytes(std::span(&fact->value, 1)).first(buffer ? fact->size : 0));
    *size = fact->size;
    return 0;
}

int fact_by_number(Process& process, Address path, unsigned length, Address buffer, std::size_t* size) {
    constexpr int hardware = 6;
    const auto [group, index] = length == 2 ? process.memory().read<std::array<int, 2>>(path) : std::array{0, 0};
    return tell_fact(
        process,
        [&, asked_group = group, asked = index](const Fact& fact) {
            return asked_group == hardware && asked != 0 && fact.hardware_index == asked;
        },
        buffer, size);
}

int get_resource_limit(Process& process, int resource, rlimit* limit) {
    constexpr rlim_t unlimited = std::numeric_limits<std::int64_t>::max();
    *limit = process.host.limit(host_value(resources, resource & 0xff));
    *limit = {std::min(limit->rlim_cur, unlimited), std::min(limit->rlim_max, unlimited)};
    return 0;
}

/// The layouts agree, but Darwin counts the resident size in bytes.
int get_usage(Process& process, int who, rusage* usage) {
    *usage = process.usage(who);
    usage->ru_maxrss *= static_cast<long>(kibibyte);
    return 0;
}

int name_machine(std::array<std::array<char, 256>, 5>* names) {
    *names = {{{"Darwin"}, {"localhost"}, {"20.0.0"}, {"abide"}, {"arm64"}}};
    return 0;
}

/// There is no user database. The current user is described from the environment.
Address describe_user(Process& process, uid_t user) {
    const auto from = [&](const char* variable) {
        const char* value = process.options.confined ? nullptr : std::getenv(variable);
        return process.constant(value != nullptr ? value : "").value;
    };
    const std::uint64_t nothing = process.constant("").value;
    const std::array<std::uint64_t, 9> record{from("USER"),
                                              nothing,
                                              std::uint64_t{process.host.group(getgid())} << 32 | user,
                                              0,
                                              nothing,
                                              nothing,
                                              from("HOME"),
                                              from("SHELL"),
                                              0};
    return user == process.host.user(getuid())
               ? process.constant(std::string(as_characters(std::as_bytes(std::span(record)))))
               : Address{};
}

std::size_t configuration_string(Process& process, int name, Address buffer, std::size_t size) {
    constexpr int user_temporary_folder = 65537;
    if (name != user_temporary_folder) {
        fail_with(EINVAL);
    }
    const std::string folder = process.options.is_repeatable ? "/tmp/" : std::filesystem::temp_directory_path() / "";
    put_string(process.memory(), buffer, folder, size);
    return folder.size() + 1;
}

} // namespace

Parts system_parts() {
    return {{"unistd.h",
             "#define _CS_DARWIN_USER_TEMP_DIR 65537\n",
             {configuration_names},
             {
                 function("pid_t getpid(void)", [](Process& process) { return process.host.process_id(); }),
                 function("pid_t getppid(void)", [](Process& process) { return process.host.parent_id(); }),
                 function("pid_t getpgrp(void)", [](Process& process) { return process.host.group_of_process(); }),
                 function("uid_t getuid(void)", [](Process& process) { return process.host.user(getuid()); }),
                 function("uid_t geteuid(void)", [](Process& process) { return process.host.user(geteuid()); }),
                 function("gid_t getgid(void)", [](Process& process) { return process.host.group(getgid()); }),
                 function("gid_t getegid(void)", [](Process& process) { return process.host.group(getegid()); }),
                 function("long sysconf(int)", configuration),
                 function("size_t confstr(int, char *, size_t)", configuration_string).failing_with(0),
                 function("int getpagesize(void)", [] { return darwin_page_size; }),
             }},
            {"sys/sysctl.h",
             "#define CTL_HW 6\n#define HW_NCPU 3\n#define HW_PAGESIZE 7\n#define HW_MEMSIZE 24\n",
             {},
             {
                 function("int sysctl(int *, unsigned, void *, size_t *, void *, size_t)", fact_by_number),
                 function("int sysctlbyname(const char *, void *, size_t *, void *, size_t)",
                          [](Process& process, const char* name, Address buffer, std::size_t* size) {
                              return tell_fact(
                                  process, [&](const Fact& fact) { return fact.name == name; }, buffer, size);
                          }),
             }},
            {"sys/resource.h",
             R"(typedef uint64_t rlim_t;
#define RLIM_INFINITY ((rlim_t)INT64_MAX)
#define RUSAGE_SELF 0
struct rlimit { rlim_t rlim_cur, rlim_max; };
struct rusage { struct timeval ru_utime, ru_stime; long ru_maxrss, ru_opaque[13]; };
)",
             {resources},
             {
                 function("int getrlimit(int, struct rlimit *)", get_resource_limit),
                 function("int getrusage(int, struct rusage *)", get_usage),
             }},
            {"sys/utsname.h",
             "struct utsname { char sysname[256], nodename[256], release[256], version[256], machine[256]; };\n",
             {},
             {
                 function("int uname(struct utsname *)", name_machine),
             }},
            {"pwd.h",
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
             {function("struct passwd *getpwuid(uid_t)", describe_user)}}};
}

} // namespace abide::darwin
