#include "emulator/truncated_files.hpp"

#include "support/address.hpp"

#include <sys/mman.h>

#include "emulator/host_signals.hpp"
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdint>
#include <unistd.h>

namespace abide {
namespace {

std::atomic<std::byte*> missing_page = nullptr;
std::atomic<sigjmp_buf*> probe = nullptr;

void replace_page(int number, siginfo_t* info, void* /*context*/) {
    if (info->si_code <= 0 && info->si_pid != getpid()) {
        return HostSignals::accept(*info);
    }
    if (probe != nullptr) {
        siglongjmp(*probe, 1);
    }
    auto* byte = static_cast<std::byte*>(info->si_addr);
    std::byte* page = byte - reinterpret_cast<std::uintptr_t>(byte) % page_size;
    if (info->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) {
        std::signal(number, SIG_DFL);
        std::raise(number);
    }
    missing_page = page;
}

} // namespace

void survive_truncated_files() {
    struct sigaction action{};
    action.sa_sigaction = replace_page;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigaction(SIGBUS, &action, nullptr);
    missing_page = nullptr;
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
