#include "emulator/engine/unicorn/abort_guard.hpp"

#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>

namespace abide {
namespace {

thread_local sigjmp_buf* escape = nullptr;
std::atomic<void (*)(const siginfo_t&)> on_sent_abort = nullptr;

void on_abort(int number, siginfo_t* info, void* /*context*/) {
    if (escape != nullptr && info->si_code == SI_TKILL && info->si_pid == getpid()) {
        siglongjmp(*escape, 1);
    }
    if (const auto handler = on_sent_abort.load();
        handler != nullptr && info->si_code <= 0 && info->si_pid != getpid()) {
        return handler(*info);
    }
    std::signal(number, SIG_DFL);
    std::raise(number);
}

bool install_abort_handler() {
    struct sigaction action{};
    action.sa_sigaction = on_abort;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    return sigaction(SIGABRT, &action, nullptr) == 0;
}

} // namespace

void forward_sent_aborts(void (*handler)(const siginfo_t&)) {
    on_sent_abort = handler;
    install_abort_handler();
}

bool survive_abort(const std::function<void()>& work) {
    [[maybe_unused]] static const bool is_installed = install_abort_handler();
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
