// poll, select and epoll. Each asks the host without blocking, and waits in the scheduler.
#include "emulator/linux/system_call.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <cstring>

namespace abide::linux_os {
namespace {

/// `time` is the argument whose timespec gets the time that is left.
std::int64_t finish_or_wait(const SystemCall& call, std::int64_t ready, std::vector<pollfd> descriptors,
                            std::optional<unsigned> time) {
    const auto deadline = call.thread.progress.deadline;
    if (time && deadline &&
        call.memory().accessible(call.address(*time), sizeof(timespec), Access::write) == sizeof(timespec)) {
        call.memory().write(call.address(*time), time_left(*deadline));
    }
    if (ready != 0 && ready != -EINTR) {
        return ready;
    }
    return has_passed(deadline)
               ? 0
               : call.wait({.descriptors = std::move(descriptors), .until = deadline, .restarts = false});
}

std::int64_t poll_list(SystemCall& call) {
    static_cast<void>(call.deadline_after(2));
    call.replace_mask(call.address(3), call.number(4));
    const auto count = static_cast<std::uint32_t>(call.number(1));
    if (std::cmp_greater(count, getdtablesize())) {
        return -EINVAL;
    }
    const auto list = call.memory().writable_bytes(call.address(0), count * sizeof(pollfd));
    std::vector<pollfd> descriptors(count);
    std::ranges::copy(list, std::as_writable_bytes(std::span(descriptors)).begin());
    const std::int64_t ready = result_of(poll(descriptors.data(), count, 0));
    std::ranges::copy(std::as_bytes(std::span(descriptors)), list.begin());
    return finish_or_wait(call, ready, std::move(descriptors), 2);
}

std::int64_t select_sets(SystemCall& call) {
    struct MaskArgument {
        Address mask;
        std::uint64_t size;
    };
    if (call.integer(0) < 0) {
        return -EINVAL;
    }
    static_cast<void>(call.deadline_after(4));
    const MaskArgument mask = call.address(5) ? call.memory().read<MaskArgument>(call.address(5)) : MaskArgument{};
    call.replace_mask(untagged(mask.mask), mask.size);

    const int count = std::min(call.integer(0), getdtablesize());
    constexpr std::array<short, 3> events{POLLIN, POLLOUT, POLLPRI};
    std::array<std::vector<std::byte>, 3> sets;
    std::vector<pollfd> descriptors;
    for (unsigned index = 0; index < sets.size(); ++index) {
        const auto given = call.memory().writable_bytes(
            call.address(index + 1), call.address(index + 1) ? (static_cast<std::size_t>(count) + 63) / 64 * 8 : 0);
        sets.at(index).assign(given.begin(), given.end());
        for (int number = 0; number < count && !given.empty(); ++number) {
            if ((given[static_cast<std::size_t>(number / 8)] >> number % 8 & std::byte{1}) != std::byte{0}) {
                descriptors.push_back({number, events.at(index)});
            }
        }
    }
    const auto host_set = [&](std::size_t index) { return sets.at(index).empty() ? nullptr : sets.at(index).data(); };
    timespec at_once{};
    const std::int64_t ready =
        result_of(syscall(SYS_pselect6, count, host_set(0), host_set(1), host_set(2), &at_once, nullptr));
    const std::int64_t result = finish_or_wait(call, ready, std::move(descriptors), 4);
    for (unsigned index = 0; index < sets.size() && result >= 0; ++index) {
        call.memory().write_bytes(call.address(index + 1), sets.at(index));
    }
    return result;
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
    constexpr int most_at_once = 1024;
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
    return finish_or_wait(call, ready, {{call.descriptor(0), POLLIN}}, std::nullopt);
}

std::int64_t wait_on_epoll_for_milliseconds(SystemCall& call) {
    static_cast<void>(call.deadline_in(call.integer(3) >= 0 ? std::optional(std::chrono::milliseconds(call.integer(3)))
                                                            : std::nullopt));
    return wait_on_epoll(call);
}

std::int64_t wait_on_epoll_for_time(SystemCall& call) {
    static_cast<void>(call.deadline_after(3));
    return wait_on_epoll(call);
}

constexpr auto poll_rows = std::to_array<SystemCallRow>({
    {"ppoll", poll_list},
    {"pselect6", select_sets},
    forwarded("epoll_create1", SYS_epoll_create1),
    {"epoll_ctl", control_epoll},
    {"epoll_pwait", wait_on_epoll_for_milliseconds},
    {"epoll_pwait2", wait_on_epoll_for_time},
});

} // namespace

std::span<const SystemCallRow> poll_calls() {
    return poll_rows;
}

} // namespace abide::linux_os
