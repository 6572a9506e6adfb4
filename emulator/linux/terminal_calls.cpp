// ioctl. Request numbers and structures for terminals, sockets and files are the same on AArch64 and x86-64. A request
// that is not listed is never passed on, since nobody knows what memory it touches.
#include "emulator/linux/confinement.hpp"
#include "emulator/linux/system_call.hpp"

#include <linux/fs.h>
#include <linux/random.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <net/if.h>

namespace abide::linux_os {
namespace {

struct Request {
    std::uint32_t number;
    Argument argument;
};

// The kernel's structures, which are not the C library's.
constexpr std::size_t termios_size = 36;
constexpr std::size_t termios2_size = 44;
constexpr std::uint32_t tcgets2 = 0x802c542a;
constexpr std::uint32_t tcsets2 = 0x402c542b;

constexpr auto requests = std::to_array<Request>({
    {TCGETS, arg::output(termios_size)},
    {TCSETS, arg::input(termios_size)},
    {TCSETSW, arg::input(termios_size)},
    {TCSETSF, arg::input(termios_size)},
    {tcgets2, arg::output(termios2_size)},
    {tcsets2, arg::input(termios2_size)},
    {tcsets2 + 1, arg::input(termios2_size)},
    {tcsets2 + 2, arg::input(termios2_size)},
    {TCSBRK, arg::number},
    {TCXONC, arg::number},
    {TCFLSH, arg::number},
    {TIOCSCTTY, arg::number},
    {TIOCNOTTY, arg::number},
    {TIOCGPGRP, arg::output(sizeof(int))},
    {TIOCSPGRP, arg::input(sizeof(int))},
    {TIOCGSID, arg::output(sizeof(int))},
    {TIOCOUTQ, arg::output(sizeof(int))},
    {TIOCGWINSZ, arg::output(sizeof(winsize))},
    {TIOCSWINSZ, arg::input(sizeof(winsize))},
    {TIOCGPTN, arg::output(sizeof(int))},
    {TIOCSPTLCK, arg::input(sizeof(int))},
    {TIOCGPTPEER, arg::number},
    {FIONREAD, arg::output(sizeof(int))},
    {FIONBIO, arg::input(sizeof(int))},
    {FIOASYNC, arg::input(sizeof(int))},
    {SIOCATMARK, arg::output(sizeof(int))},
    {SIOCGIFNAME, arg::output(sizeof(ifreq))},
    {SIOCGIFINDEX, arg::output(sizeof(ifreq))},
    {SIOCGIFFLAGS, arg::output(sizeof(ifreq))},
    {SIOCGIFMTU, arg::output(sizeof(ifreq))},
    {SIOCGIFADDR, arg::output(sizeof(ifreq))},
    {SIOCGIFHWADDR, arg::output(sizeof(ifreq))},
    {SIOCGIFNETMASK, arg::output(sizeof(ifreq))},
    {SIOCGIFBRDADDR, arg::output(sizeof(ifreq))},
    {SIOCGIFDSTADDR, arg::output(sizeof(ifreq))},
    {SIOCGIFMETRIC, arg::output(sizeof(ifreq))},
    {SIOCGIFTXQLEN, arg::output(sizeof(ifreq))},
    {SIOCGIFMAP, arg::output(sizeof(ifreq))},
    {SIOCSIFFLAGS, arg::input(sizeof(ifreq))},
    {SIOCSIFADDR, arg::input(sizeof(ifreq))},
    {SIOCSIFNETMASK, arg::input(sizeof(ifreq))},
    {SIOCSIFMTU, arg::input(sizeof(ifreq))},
    {SIOCGPGRP, arg::output(sizeof(int))},
    {SIOCOUTQNSD, arg::output(sizeof(int))},
    {TIOCGETD, arg::output(sizeof(int))},
    {TIOCMGET, arg::output(sizeof(int))},
    {TIOCGEXCL, arg::output(sizeof(int))},
    {BLKSSZGET, arg::output(sizeof(int))},
    {FIGETBSZ, arg::output(sizeof(int))},
    {FS_IOC_GETFLAGS, arg::output(sizeof(int))},
    {RNDGETENTCNT, arg::output(sizeof(int))},
    {SIOCSPGRP, arg::input(sizeof(int))},
    {TIOCSETD, arg::input(sizeof(int))},
    {TIOCPKT, arg::input(sizeof(int))},
    {TIOCMSET, arg::input(sizeof(int))},
    {TIOCMBIS, arg::input(sizeof(int))},
    {TIOCMBIC, arg::input(sizeof(int))},
    {FS_IOC_SETFLAGS, arg::input(sizeof(int))},
    {SIOCGSTAMP_OLD, arg::output(sizeof(timeval))},
    {SIOCGSTAMPNS_OLD, arg::output(sizeof(timespec))},
    {BLKGETSIZE64, arg::output(sizeof(std::uint64_t))},
    {FICLONE, arg::descriptor},
    {TCSBRKP, arg::number},
    {TIOCEXCL, arg::number},
    {TIOCNXCL, arg::number},
    {FIOCLEX, arg::number},
    {FIONCLEX, arg::number},
});

std::int64_t list_interfaces(const SystemCall& call) {
    auto list = call.memory().read<ifconf>(call.address(2));
    if (const Address buffer = untagged(std::bit_cast<Address>(list.ifc_buf))) {
        const auto size = static_cast<std::uint64_t>(std::max(list.ifc_len, 0));
        list.ifc_buf = reinterpret_cast<char*>(call.memory().writable_bytes(buffer, size).data());
    } else {
        list.ifc_buf = nullptr;
    }
    const std::int64_t result = result_of(ioctl(call.descriptor(0), SIOCGIFCONF, &list));
    call.memory().write(call.address(2), list.ifc_len);
    return result;
}

std::int64_t control_device(SystemCall& call) {
    const auto number = static_cast<std::uint32_t>(call.number(1));
    if (number == SIOCGIFCONF) {
        return list_interfaces(call);
    }
    const auto* request = std::ranges::find(requests, number, &Request::number);
    if (request == requests.end()) {
        return call.unsupported(text("ioctl request {:#x}", number), ENOTTY);
    }
    return forward(call, SYS_ioctl, {arg::descriptor, arg::number, request->argument});
}

} // namespace

SystemCallRows terminal_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {29, "ioctl", {descriptor, integer, maybe(pointer)}, control_device, allowed::for_terminal_test},
    });
    return rows;
}

} // namespace abide::linux_os
