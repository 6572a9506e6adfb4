// poll, select and epoll. Each asks the host without blocking, and waits in the scheduler.
#include "emulator/linux/system_call.hpp"
#include "emulator/os/transfer.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <cstring>

namespace abide::linux_os {
namespace {

/// `time` is the argument whose timespec gets the time that is left.
std::int64_t with_time_left(const SystemCall& call, unsigned time, std::int64_t result) {
    if (const auto deadline = call.thread.progress.deadline;
        deadline && call.memory().accessible(call.address(time), sizeof(timespec), Access::write) == sizeof(timespec)) {
        call.memory().write(call.address(time), time_left(*deadline));
    }
    return result;
}

std::int64_t poll_with_mask(SystemCall& call) {
    call.deadline_after(2);
    call.replace_mask(call.address(3), call.number(4));
    return with_time_left(call, 2,
                          poll_list(call.process, call.address(0), static_cast<std::uint32_t>(call.number(1))));
}

std::int64_t select_with_mask(SystemCall& call) {
    struct MaskArgument {
        Address mask;
        std::uint64_t size;
    };
    call.deadline_after(4);
    const MaskArgument mask = call.address(5) ? call.memory().read<MaskArgument>(call.address(5)) : MaskArgument{};
    call.replace_mask(untagged(mask.mask), mask.size);
    return with_time_left(
        call, 4,
        select_among(call.process, call.integer(0), {call.address(1), call.address(2), call.address(3)}, sizeof(long)));
}

/// x86-64 packs it into 12 bytes.
struct GuestEvent {
    std::uint32_t events;
    std::uint32_t padding;
    std::uint64_t data;
};

std::int64_t control_epoll(SystemCall& call) {
    const GuestEvent given =
        call.integer(1) != EPOLL_CTL_DEL ? call.memory().read<GuestEvent>(call.address(3)) : GuestEvent{};
    epoll_event event{given.events, {.u64 = given.data}};
    return result_of(epoll_ctl(call.descriptor(0), call.integer(1), call.descriptor(2), &event));
}

std::int64_t wait_on_epoll(SystemCall& call) {
    constexpr int most_at_once = 65536;
    call.replace_mask(call.address(4), call.number(5));
    if (call.integer(2) <= 0) {
        return -EINVAL;
    }
    std::vector<epoll_event> events(static_cast<std::size_t>(std::min(call.integer(2), most_at_once)));
    static_cast<void>(call.memory().writable_bytes(call.address(1), events.size() * sizeof(GuestEvent)));
    const std::int64_t ready =
        result_of(epoll_wait(call.descriptor(0), events.data(), static_cast<int>(events.size()), 0));
    for (std::size_t index = 0; std::cmp_less(index, ready); ++index) {
        call.memory().write(call.address(1) + index * sizeof(GuestEvent),
                            GuestEvent{events[index].events, 0, events[index].data.u64});
    }
    return finish_or_wait(call.process, ready, {{call.descriptor(0), POLLIN}});
}

std::int64_t wait_on_epoll_for_milliseconds(SystemCall& call) {
    if (call.integer(3) >= 0) {
        call.process.limit_wait(as_timespec(std::chrono::milliseconds(call.integer(3))));
    }
    return wait_on_epoll(call);
}

std::int64_t wait_on_epoll_for_time(SystemCall& call) {
    call.deadline_after(3);
    return wait_on_epoll(call);
}

} // namespace

SystemCallRows poll_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {73, "ppoll", {pointer, integer, time_in, maybe(pointer), number}, poll_with_mask},
        {72, "pselect6", {integer, pointer, pointer, pointer, pointer, pointer}, select_with_mask},
        {20, "epoll_create1", {integer}, SYS_epoll_create1},
        {21, "epoll_ctl", {descriptor, integer, descriptor, maybe(pointer)}, control_epoll},
        {22,
         "epoll_pwait",
         {descriptor, pointer, integer, integer, pointer, maybe(number)},
         wait_on_epoll_for_milliseconds},
        {441, "epoll_pwait2", {descriptor, pointer, integer, time_in, pointer, maybe(number)}, wait_on_epoll_for_time},
    });
    return rows;
}

} // namespace abide::linux_os
