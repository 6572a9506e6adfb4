#include "cli/exit_status.hpp"

#include <sys/prctl.h>

#include <csignal>

namespace abide {

int die_of(int number) {
    prctl(PR_SET_DUMPABLE, 0); // A core file would be abide's, and of no use.
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    std::signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
    std::raise(number);
    return 128 + number;
}

int status_of(const RunResult& result) {
    // A child's status is for its parent, unless the child could not go on.
    if (result.is_of_child ? result.ending.kind == Ending::Kind::halted_by_observer
                           : result.count(Severity::error) != 0) {
        return status_abi_error;
    }
    if (result.failure) {
        return status_cannot_do_job;
    }
    if (result.ending.kind == Ending::Kind::limit_reached || result.ending.kind == Ending::Kind::deadlock) {
        return status_limit_reached;
    }
    return result.ending.kind == Ending::Kind::signalled ? die_of(result.ending.code) : result.ending.code;
}

} // namespace abide
