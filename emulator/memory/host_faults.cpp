#include "emulator/memory/host_faults.hpp"

#include "emulator/memory/address_space.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <cstdint>

namespace abide {
namespace {

thread_local std::atomic<std::byte*> missing_page = nullptr;
thread_local std::atomic<sigjmp_buf*> probe = nullptr;
thread_local std::atomic<FaultCatcher*> current_catcher = nullptr;
std::atomic<void (*)(const siginfo_t&)> on_sent_fault = nullptr;

bool replace_by_zeros(const siginfo_t& info) {
    if (probe != nullptr) {
        siglongjmp(*probe, 1);
    }
    auto* byte = static_cast<std::byte*>(info.si_addr);
    missing_page = byte - reinterpret_cast<std::uintptr_t>(byte) % page_size;
    return info.si_code == BUS_ADRERR && mmap(missing_page, page_size, PROT_READ | PROT_WRITE,
                                              MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

bool survives(int number, const siginfo_t& info, ucontext_t& context) {
    if (info.si_code <= 0) {
        const auto handler = info.si_pid != getpid() ? on_sent_fault.load() : nullptr;
        if (handler != nullptr) {
            handler(info);
        }
        return handler != nullptr;
    }
    if (number == SIGSEGV && AddressSpace::lift_protection_at(info.si_addr)) {
        return true;
    }
    FaultCatcher* catcher = current_catcher;
    return (catcher != nullptr && catcher->catch_fault(info, context)) || (number == SIGBUS && replace_by_zeros(info));
}

void on_host_fault(int number, siginfo_t* info, void* context) {
    const int saved_errno = errno;
    if (!survives(number, *info, *static_cast<ucontext_t*>(context))) {
        std::signal(number, SIG_DFL);
        std::raise(number);
    }
    errno = saved_errno;
}

} // namespace

void FaultCatcher::install(FaultCatcher* catcher) {
    current_catcher.store(catcher, std::memory_order_relaxed);
}

void handle_host_faults() {
    struct sigaction action{};
    action.sa_sigaction = on_host_fault;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigset_t both;
    sigemptyset(&both);
    for (const int number : {SIGSEGV, SIGBUS}) {
        sigaction(number, &action, nullptr);
        sigaddset(&both, number);
    }
    sigprocmask(SIG_UNBLOCK, &both, nullptr); // The kernel kills a process that faults with its signal blocked.
    missing_page = nullptr;
}

void forward_sent_faults(void (*handler)(const siginfo_t&)) {
    on_sent_fault = handler;
}

bool page_has_contents(const std::byte* page) {
    sigjmp_buf here;
    if (sigsetjmp(here, 0) != 0) {
        probe = nullptr;
        return false;
    }
    probe = &here;
    static_cast<void>(*static_cast<const volatile std::byte*>(page));
    probe = nullptr;
    return true;
}

const std::byte* take_page_without_contents() {
    return missing_page != nullptr ? missing_page.exchange(nullptr) : nullptr;
}

} // namespace abide
