// What a program can ask about the machine, the user and itself.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/files.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include <algorithm>
#include <sys/resource.h>
#include <sys/times.h>
#include <unistd.h>

namespace abide::darwin {
namespace {

constexpr std::array configuration_names{
    ABIDE_CONSTANT(_SC_ARG_MAX, 1),           ABIDE_CONSTANT(_SC_CLK_TCK, 3),
    ABIDE_CONSTANT(_SC_OPEN_MAX, 5),          ABIDE_CONSTANT(_SC_PAGESIZE, 29),
    ABIDE_CONSTANT(_SC_PAGE_SIZE, 29),        ABIDE_CONSTANT(_SC_NPROCESSORS_CONF, 57),
    ABIDE_CONSTANT(_SC_NPROCESSORS_ONLN, 58), ABIDE_CONSTANT(_SC_PHYS_PAGES, 200),
    ABIDE_CONSTANT(_SC_NGROUPS_MAX, 4),       ABIDE_CONSTANT(_SC_IOV_MAX, 56),
    ABIDE_CONSTANT(_SC_GETGR_R_SIZE_MAX, 70), ABIDE_CONSTANT(_SC_GETPW_R_SIZE_MAX, 71),
    ABIDE_CONSTANT(_SC_HOST_NAME_MAX, 72)};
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

int get_resource_limit(Process& process, int resource, rlimit* limit) {
    constexpr rlim_t unlimited = std::numeric_limits<std::int64_t>::max();
    const int host = host_value(resources, resource & 0xff);
    *limit = process.memory_limits.contains(host) ? process.memory_limits[host] : process.host.limit(host);
    *limit = {std::min(limit->rlim_cur, unlimited), std::min(limit->rlim_max, unlimited)};
    return 0;
}

/// The layouts agree, but Darwin counts the resident size in bytes.
int get_usage(Process& process, int who, rusage* usage) {
    *usage = process.usage(who);
    usage->ru_maxrss *= static_cast<long>(kibibyte);
    return 0;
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

int set_resource_limit(Process& process, int resource, Address place) {
    const int host = host_value(resources, resource & 0xff);
    auto limit = process.memory().read<rlimit>(place);
    for (rlim_t* each : {&limit.rlim_cur, &limit.rlim_max}) {
        *each = *each >= INT64_MAX ? RLIM_INFINITY : *each;
    }
    if (host != RLIMIT_AS && host != RLIMIT_DATA && host != RLIMIT_STACK) {
        return setrlimit(static_cast<__rlimit_resource>(host), &limit);
    }
    process.memory_limits[host] = limit;
    return 0;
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
                 function("int getdtablesize(void)",
                          [](Process& process) { return process.host.limit(RLIMIT_NOFILE).rlim_cur; }),
                 function("int issetugid(void)", [] { return 0; }),
                 function("int getpagesize(void)", [] { return darwin_page_size; }),
             }},
            {"sys/resource.h",
             R"(typedef uint64_t rlim_t;
#define RLIM_INFINITY ((rlim_t)INT64_MAX)
#define RUSAGE_SELF 0
#define RUSAGE_CHILDREN (-1)
struct rlimit { rlim_t rlim_cur, rlim_max; };
struct rusage { struct timeval ru_utime, ru_stime; long ru_maxrss, ru_opaque[13]; };
)",
             {resources},
             {
                 function("int getrlimit(int, struct rlimit *)", get_resource_limit),
                 function("int setrlimit(int, const struct rlimit *)", set_resource_limit).unconfined(),
                 function("int getrusage(int, struct rusage *)", get_usage),
             }},
            {"sys/times.h",
             "struct tms { clock_t tms_utime, tms_stime, tms_cutime, tms_cstime; };\n",
             {},
             {function("clock_t times(struct tms *)", times).unconfined()}}};
}

} // namespace abide::darwin
