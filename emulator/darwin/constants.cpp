#include "emulator/darwin/constants.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

namespace abide::darwin {
namespace {

constexpr std::array error_table{
    ABIDE_CONSTANT(EPERM, 1),
    ABIDE_CONSTANT(ENOENT, 2),
    ABIDE_CONSTANT(ESRCH, 3),
    ABIDE_CONSTANT(EINTR, 4),
    ABIDE_CONSTANT(EIO, 5),
    ABIDE_CONSTANT(ENXIO, 6),
    ABIDE_CONSTANT(E2BIG, 7),
    ABIDE_CONSTANT(ENOEXEC, 8),
    ABIDE_CONSTANT(EBADF, 9),
    ABIDE_CONSTANT(ECHILD, 10),
    ABIDE_CONSTANT(EDEADLK, 11),
    ABIDE_CONSTANT(ENOMEM, 12),
    ABIDE_CONSTANT(EACCES, 13),
    ABIDE_CONSTANT(EFAULT, 14),
    ABIDE_CONSTANT(ENOTBLK, 15),
    ABIDE_CONSTANT(EBUSY, 16),
    ABIDE_CONSTANT(EEXIST, 17),
    ABIDE_CONSTANT(EXDEV, 18),
    ABIDE_CONSTANT(ENODEV, 19),
    ABIDE_CONSTANT(ENOTDIR, 20),
    ABIDE_CONSTANT(EISDIR, 21),
    ABIDE_CONSTANT(EINVAL, 22),
    ABIDE_CONSTANT(ENFILE, 23),
    ABIDE_CONSTANT(EMFILE, 24),
    ABIDE_CONSTANT(ENOTTY, 25),
    ABIDE_CONSTANT(ETXTBSY, 26),
    ABIDE_CONSTANT(EFBIG, 27),
    ABIDE_CONSTANT(ENOSPC, 28),
    ABIDE_CONSTANT(ESPIPE, 29),
    ABIDE_CONSTANT(EROFS, 30),
    ABIDE_CONSTANT(EMLINK, 31),
    ABIDE_CONSTANT(EPIPE, 32),
    ABIDE_CONSTANT(EDOM, 33),
    ABIDE_CONSTANT(ERANGE, 34),
    ABIDE_CONSTANT(EAGAIN, 35),
    ABIDE_CONSTANT(EWOULDBLOCK, 35),
    ABIDE_CONSTANT(EINPROGRESS, 36),
    ABIDE_CONSTANT(EALREADY, 37),
    ABIDE_CONSTANT(ENOTSOCK, 38),
    ABIDE_CONSTANT(EDESTADDRREQ, 39),
    ABIDE_CONSTANT(EMSGSIZE, 40),
    ABIDE_CONSTANT(EPROTOTYPE, 41),
    ABIDE_CONSTANT(ENOPROTOOPT, 42),
    ABIDE_CONSTANT(EPROTONOSUPPORT, 43),
    ABIDE_CONSTANT(ENOTSUP, 45),
    ABIDE_CONSTANT(EAFNOSUPPORT, 47),
    ABIDE_CONSTANT(EADDRINUSE, 48),
    ABIDE_CONSTANT(EADDRNOTAVAIL, 49),
    ABIDE_CONSTANT(ENETDOWN, 50),
    ABIDE_CONSTANT(ENETUNREACH, 51),
    ABIDE_CONSTANT(ENETRESET, 52),
    ABIDE_CONSTANT(ECONNABORTED, 53),
    ABIDE_CONSTANT(ECONNRESET, 54),
    ABIDE_CONSTANT(ENOBUFS, 55),
    ABIDE_CONSTANT(EISCONN, 56),
    ABIDE_CONSTANT(ENOTCONN, 57),
    ABIDE_CONSTANT(ETIMEDOUT, 60),
    ABIDE_CONSTANT(ECONNREFUSED, 61),
    ABIDE_CONSTANT(ELOOP, 62),
    ABIDE_CONSTANT(ENAMETOOLONG, 63),
    ABIDE_CONSTANT(EHOSTUNREACH, 65),
    ABIDE_CONSTANT(ENOTEMPTY, 66),
    ABIDE_CONSTANT(EDQUOT, 69),
    ABIDE_CONSTANT(ESTALE, 70),
    ABIDE_CONSTANT(ENOLCK, 77),
    ABIDE_CONSTANT(ENOSYS, 78),
    ABIDE_CONSTANT(EOVERFLOW, 84),
    ABIDE_CONSTANT(ECANCELED, 89),
    ABIDE_CONSTANT(EIDRM, 90),
    ABIDE_CONSTANT(ENOMSG, 91),
    ABIDE_CONSTANT(EILSEQ, 92),
    ABIDE_CONSTANT(EBADMSG, 94),
    ABIDE_CONSTANT(ENODATA, 96),
    ABIDE_CONSTANT(EPROTO, 100),
    ABIDE_CONSTANT(ETIME, 101),
    ABIDE_CONSTANT(EOPNOTSUPP, 102),
    ABIDE_CONSTANT(ESOCKTNOSUPPORT, 44),
    ABIDE_CONSTANT(EPFNOSUPPORT, 46),
    ABIDE_CONSTANT(ESHUTDOWN, 58),
    ABIDE_CONSTANT(EHOSTDOWN, 64),
};

constexpr std::array signal_table{
    ABIDE_CONSTANT(SIGHUP, 1),       ABIDE_CONSTANT(SIGINT, 2),   ABIDE_CONSTANT(SIGQUIT, 3),
    ABIDE_CONSTANT(SIGILL, 4),       ABIDE_CONSTANT(SIGTRAP, 5),  ABIDE_CONSTANT(SIGABRT, 6),
    ABIDE_CONSTANT(SIGFPE, 8),       ABIDE_CONSTANT(SIGKILL, 9),  ABIDE_CONSTANT(SIGBUS, 10),
    ABIDE_CONSTANT(SIGSEGV, 11),     ABIDE_CONSTANT(SIGSYS, 12),  ABIDE_CONSTANT(SIGPIPE, 13),
    ABIDE_CONSTANT(SIGALRM, 14),     ABIDE_CONSTANT(SIGTERM, 15), ABIDE_CONSTANT(SIGURG, 16),
    ABIDE_CONSTANT(SIGSTOP, 17),     ABIDE_CONSTANT(SIGTSTP, 18), ABIDE_CONSTANT(SIGCONT, 19),
    ABIDE_CONSTANT(SIGCHLD, 20),     ABIDE_CONSTANT(SIGTTIN, 21), ABIDE_CONSTANT(SIGTTOU, 22),
    ABIDE_CONSTANT(SIGIO, 23),       ABIDE_CONSTANT(SIGXCPU, 24), ABIDE_CONSTANT(SIGXFSZ, 25),
    ABIDE_CONSTANT(SIGVTALRM, 26),   ABIDE_CONSTANT(SIGPROF, 27), ABIDE_CONSTANT(SIGWINCH, 28),
    ABIDE_CONSTANT(SIGUSR1, 30),     ABIDE_CONSTANT(SIGUSR2, 31), Constant{"SIGEMT", 7, SIGSTKFLT},
    Constant{"SIGINFO", 29, SIGPWR},
};

std::optional<int> translate(Constants table, int value, int Constant::* from, int Constant::* to) {
    const auto found = std::ranges::find(table, value, from);
    return found != table.end() ? std::optional((*found).*to) : std::nullopt;
}

int translate_bits(Constants table, int flags, int Constant::* from, int Constant::* to) {
    int result = 0;
    for (const Constant& flag : table) {
        result |= flag.*from != 0 && (flags & flag.*from) == flag.*from ? flag.*to : 0;
    }
    return result;
}

} // namespace

std::optional<int> to_host(Constants table, int darwin) {
    return translate(table, darwin, &Constant::darwin, &Constant::host);
}

std::optional<int> to_darwin(Constants table, int host) {
    return translate(table, host, &Constant::host, &Constant::darwin);
}

int flags_to_host(Constants table, int darwin) {
    return translate_bits(table, darwin, &Constant::darwin, &Constant::host);
}

int flags_to_darwin(Constants table, int host) {
    return translate_bits(table, host, &Constant::host, &Constant::darwin);
}

Constants error_numbers() {
    return error_table;
}

Constants signal_numbers() {
    return signal_table;
}

int darwin_errno(int host) {
    return host == 0 ? 0 : to_darwin(error_table, host).value_or(EIO);
}

} // namespace abide::darwin
