// The headers that hold only types and macros.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"

namespace abide::darwin {

Parts type_parts() {
    return {
        {"sys/types.h", R"(#include <stddef.h>
#include <stdint.h>
typedef long ssize_t, time_t;
typedef long long off_t, blkcnt_t;
typedef unsigned long clock_t, u_long;
typedef unsigned long long ino_t;
typedef int pid_t, dev_t, blksize_t, suseconds_t;
typedef unsigned uid_t, gid_t, useconds_t, sigset_t, u_int;
typedef unsigned short mode_t, nlink_t, u_short;
typedef unsigned char u_char, u_int8_t;
typedef unsigned short ushort, u_int16_t;
typedef unsigned uint, u_int32_t;
typedef unsigned long long u_int64_t;
#define LITTLE_ENDIAN 1234
#define BIG_ENDIAN 4321
#define BYTE_ORDER LITTLE_ENDIAN
struct timespec { time_t tv_sec; long tv_nsec; };
struct timeval { time_t tv_sec; suseconds_t tv_usec; };
)"},
        {"limits.h", R"(#include <sys/syslimits.h>
#define SSIZE_MAX __LONG_MAX__
)"},
        {"sys/syslimits.h", "#define PATH_MAX 1024\n#define NAME_MAX 255\n"},
        {"alloca.h", "#define alloca(size) __builtin_alloca(size)\n"},
        {"sys/param.h", "#include <limits.h>\n#define MAXPATHLEN PATH_MAX\n#define MIN(a, b) ((a) < (b) ? (a) : "
                        "(b))\n#define MAX(a, b) ((a) > (b) ? (a) : (b))\n"},
        {"TargetConditionals.h",
         "#define TARGET_OS_MAC 1\n#define TARGET_OS_OSX 1\n#define TARGET_OS_IPHONE 0\n#define TARGET_CPU_ARM64 1\n"},
        {"strings.h", "#include <string.h>\n"},
        {"memory.h", "#include <string.h>\n"},
        {"sys/errno.h", "#include <errno.h>\n"},
    };
}

} // namespace abide::darwin
