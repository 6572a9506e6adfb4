#include "cli/exit_status.hpp"

#include "harness/input_kind.hpp"
#include "loader/identify.hpp"

#include <sys/prctl.h>

#include <csignal>

namespace abide {
namespace {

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

} // namespace

int status_of(const RunResult& result) {
    if (result.count(Severity::error) != 0) {
        return status_abi_error;
    }
    if (result.failure) {
        return status_cannot_do_job;
    }
    if (result.ending.kind == Ending::Kind::limit_reached) {
        return status_limit_reached;
    }
    return result.ending.kind == Ending::Kind::signalled ? die_of(result.ending.code) : result.ending.code;
}

void refuse_to_overwrite_inputs(const std::optional<Path>& report) {
    std::error_code absent;
    if (report && std::filesystem::is_regular_file(*report, absent) &&
        (is_linked_image(*report) || is_build_input(*report) || report->extension() == ".h")) {
        throw Error(*report, "is a source or a program, and a report would overwrite it",
                    "put the name of the report after its option");
    }
}

} // namespace abide
