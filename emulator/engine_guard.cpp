#include "emulator/engine_guard.hpp"

#include <unistd.h>

#include "emulator/host_signals.hpp"
#include <csetjmp>
#include <csignal>

namespace abide {
namespace {

sigjmp_buf* escape = nullptr;

void on_abort(int number, siginfo_t* info, void* /*context*/) {
    if (escape != nullptr && info->si_code == SI_TKILL && info->si_pid == getpid()) {
        siglongjmp(*escape, 1);
    }
    if (info->si_code <= 0 && info->si_pid != getpid()) {
        return HostSignals::accept(*info);
    }
    std::signal(number, SIG_DFL);
    std::raise(number);
}

} // namespace

bool survive_abort(const std::function<void()>& work) {
    [[maybe_unused]] static const int installed = [] {
        struct sigaction action{};
        action.sa_sigaction = on_abort;
        action.sa_flags = SA_SIGINFO | SA_NODEFER;
        return sigaction(SIGABRT, &action, nullptr);
    }();
    sigjmp_buf here;
    if (sigsetjmp(here, 0) != 0) {
        escape = nullptr;
        return false;
    }
    escape = &here;
    work();
    escape = nullptr;
    return true;
}

} // namespace abide
