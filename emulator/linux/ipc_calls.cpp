// System V's shared memory, semaphores and message queues, and POSIX's message queues. The host's kernel holds them.
#include "emulator/linux/system_call.hpp"

#include <mqueue.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include <algorithm>

namespace abide::linux_os {
namespace {

/// None of System V's calls is made again after a handler.
std::int64_t unrepeated(std::int64_t result) {
    return result == -EINTR ? interrupted_for_good : result;
}

/// The host cannot poll these objects, so with other threads the call asks again and again.
std::int64_t ask_again(const SystemCall& call) {
    return has_passed(call.thread.progress.deadline) ? -EAGAIN : unrepeated(call.process.try_again_soon());
}

std::int64_t attach_segment(SystemCall& call) {
    AddressSpace& memory = call.memory();
    const int flags = call.integer(2);
    shmid_ds status{};
    if (shmctl(call.integer(0), IPC_STAT, &status) != 0) {
        return -errno;
    }
    const std::uint64_t size = memory.whole_pages({}, status.shm_segsz).size();
    Address start = (flags & SHM_RND) != 0 ? call.address(1).rounded_down(memory.guest_page_size) : call.address(1);
    if (!start && (flags & SHM_REMAP) == 0) {
        start = memory.find_free(size, call.process.layout.mappings_top);
    } else if (!start || !start.aligned_to(memory.guest_page_size) ||
               ((flags & SHM_REMAP) == 0 && !memory.is_free({start, start + size}))) {
        return -EINVAL;
    }
    memory.map({start, start + size}, {true, (flags & SHM_RDONLY) == 0, (flags & SHM_EXEC) != 0},
               {.shared = true,
                .reserves_swap = false,
                .name = text("/SYSV{:08x} (deleted)", static_cast<unsigned>(status.shm_perm.__key)),
                .segment = call.integer(0)});
    call.process.attached_segments[start] = size;
    call.process.start_time_slices(); // So that its turn at the memory ends.
    return static_cast<std::int64_t>(start.value);
}

std::int64_t detach_segment(SystemCall& call) {
    const auto attached = call.process.attached_segments.extract(call.address(0));
    const Mapping* mapping = call.memory().find(call.address(0));
    if (!attached || mapping == nullptr || !mapping->name.starts_with("/SYSV")) {
        return -EINVAL;
    }
    call.memory().unmap({attached.key(), attached.key() + attached.mapped()});
    return 0;
}

/// shmctl and msgctl. The three families number their own commands in one sequence.
template <long HostNumber, typename Status, typename Limits, typename Totals, int StatusByIndex>
std::int64_t control_object(SystemCall& call) {
    Argument buffer = arg::output(sizeof(Status));
    if (const int command = call.integer(1); command == IPC_SET) {
        buffer = arg::input(sizeof(Status));
    } else if (command == IPC_INFO || command == StatusByIndex + 1) {
        buffer = arg::output(command == IPC_INFO ? sizeof(Limits) : sizeof(Totals));
    } else if (command != IPC_STAT && command != StatusByIndex && command != StatusByIndex + 2) {
        call.arguments[2] = 0;
    }
    return forward(call, HostNumber, {arg::integer, arg::integer, buffer});
}

/// x86-64 has padding after each time.
struct SemaphoreStatus {
    ipc_perm permissions;
    std::time_t operated;
    std::time_t changed;
    std::uint64_t count;
    std::array<std::uint64_t, 2> unused;
};

std::int64_t control_semaphores(SystemCall& call) {
    const auto forward_with = [&](Argument last) {
        return forward(call, SYS_semctl, {arg::integer, arg::integer, arg::integer, last});
    };
    semid_ds host{};
    switch (const int command = call.integer(2)) {
    case IPC_SET:
        host.sem_perm = call.memory().read<ipc_perm>(call.address(3));
        return result_of(syscall(SYS_semctl, call.integer(0), 0, command, &host));
    case IPC_STAT:
    case SEM_STAT:
    case SEM_STAT_ANY: {
        const std::int64_t result = result_of(syscall(SYS_semctl, call.integer(0), 0, command, &host));
        if (result >= 0) {
            call.memory().write(call.address(3),
                                SemaphoreStatus{host.sem_perm, host.sem_otime, host.sem_ctime, host.sem_nsems});
        }
        return result;
    }
    case GETALL:
    case SETALL:
        if (syscall(SYS_semctl, call.integer(0), 0, IPC_STAT, &host) != 0) {
            return -errno;
        }
        call.arguments[4] = host.sem_nsems;
        return forward_with(command == GETALL ? arg::output(sizeof(short), 4) : arg::input(sizeof(short), 4));
    case IPC_INFO:
    case SEM_INFO:
        return forward_with(arg::output(sizeof(seminfo)));
    default:
        call.arguments[3] = command == SETVAL ? call.number(3) : 0;
        return forward_with(arg::number);
    }
}

template <bool HasTime>
std::int64_t operate_semaphores(SystemCall& call) {
    const auto deadline = HasTime ? call.deadline_after(3) : std::nullopt;
    const auto count = static_cast<std::uint32_t>(call.number(2));
    const std::byte* operations = call.memory().bytes(call.address(1), count * sizeof(sembuf)).data();
    bool polls = !call.process.is_alone();
    for (std::uint32_t index = 0; index < count; ++index) {
        polls &= (call.memory().read<sembuf>(call.address(1) + index * sizeof(sembuf)).sem_flg & IPC_NOWAIT) == 0;
    }
    const timespec longest = polls || !deadline ? timespec{} : time_left(*deadline);
    const std::int64_t result =
        result_of(syscall(SYS_semtimedop, call.integer(0), operations, count, polls || deadline ? &longest : nullptr));
    return polls && result == -EAGAIN ? ask_again(call) : unrepeated(result);
}

/// A message begins with its type, which its size leaves out.
template <bool Sends>
std::int64_t exchange_queued_message(SystemCall& call) {
    constexpr unsigned flags = Sends ? 3 : 4;
    if (static_cast<std::int64_t>(call.number(2)) < 0) {
        return -EINVAL;
    }
    const bool polls = !call.process.is_alone() && (call.integer(flags) & IPC_NOWAIT) == 0;
    call.arguments[flags] |= polls ? IPC_NOWAIT : 0;
    call.arguments[5] = call.number(2) + sizeof(long);
    const std::int64_t result =
        forward(call, Sends ? SYS_msgsnd : SYS_msgrcv, {arg::integer, Sends ? arg::input(1, 5) : arg::output(1, 5)});
    return polls && result == (Sends ? -EAGAIN : -ENOMSG) ? ask_again(call) : unrepeated(result);
}

template <bool Sends>
std::int64_t exchange_posix_message(SystemCall& call) {
    const auto deadline = call.deadline_at(4, CLOCK_REALTIME);
    constexpr timespec long_ago{};
    call.arguments[4] = reinterpret_cast<std::uintptr_t>(&long_ago);
    const std::int64_t result =
        Sends ? forward(call, SYS_mq_timedsend, {arg::descriptor, arg::input(1, 2)})
              : forward(call, SYS_mq_timedreceive,
                        {arg::descriptor, arg::output(1, 2), arg::number, arg::output(sizeof(int))});
    if (result != -ETIMEDOUT || has_passed(deadline)) {
        return result;
    }
    return call.process.wait({.descriptors = {{call.descriptor(0), Sends ? POLLOUT : POLLIN}}, .until = deadline});
}

/// For SIGEV_THREAD the C library gives a netlink socket, and a pointer to what the kernel is to send there.
std::int64_t ask_for_notice(SystemCall& call) {
    constexpr std::uint64_t cookie_size = 32;
    sigevent event = call.address(1) ? call.memory().read<sigevent>(call.address(1)) : sigevent{};
    if (event.sigev_notify == SIGEV_THREAD) {
        const Address cookie = untagged(std::bit_cast<Address>(event.sigev_value));
        event.sigev_value.sival_ptr = const_cast<std::byte*>(call.memory().bytes(cookie, cookie_size).data());
    }
    return result_of(syscall(SYS_mq_notify, call.descriptor(0), call.address(1) ? &event : nullptr));
}

std::int64_t open_queue(SystemCall& call) {
    call.arguments[3] = (call.integer(1) & O_CREAT) != 0 ? call.number(3) : 0;
    return forward(call, SYS_mq_open, {arg::path, arg::integer, arg::mode, arg::input(sizeof(mq_attr))});
}

} // namespace

SystemCallRows ipc_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {194, "shmget", {integer, number, integer}, SYS_shmget},
        {195,
         "shmctl",
         {integer, integer, maybe(pointer)},
         control_object<SYS_shmctl, shmid_ds, shminfo, shm_info, SHM_STAT>},
        {196, "shmat", {integer, pointer, integer}, attach_segment},
        {197, "shmdt", {pointer}, detach_segment},
        {190, "semget", {integer, integer, integer}, SYS_semget},
        {191, "semctl", {integer, integer, integer, maybe(pointer)}, control_semaphores},
        {192, "semtimedop", {integer, pointer, integer, time_in}, operate_semaphores<true>},
        {193, "semop", {integer, pointer, integer}, operate_semaphores<false>},
        {186, "msgget", {integer, integer}, SYS_msgget},
        {187,
         "msgctl",
         {integer, integer, maybe(pointer)},
         control_object<SYS_msgctl, msqid_ds, msginfo, msginfo, MSG_STAT>},
        {188, "msgrcv", {integer, pointer, number, number, integer}, exchange_queued_message<false>},
        {189, "msgsnd", {integer, pointer, number, integer}, exchange_queued_message<true>},
        {180, "mq_open", {path, integer, maybe(integer), pointer}, open_queue},
        {181, "mq_unlink", {path}, SYS_mq_unlink},
        {182, "mq_timedsend", {descriptor, input(1, 2), number, integer, time_in}, exchange_posix_message<true>},
        {183, "mq_timedreceive", {descriptor, pointer, number, pointer, time_in}, exchange_posix_message<false>},
        {184, "mq_notify", {descriptor, pointer}, ask_for_notice},
        {185, "mq_getsetattr", {descriptor, input(sizeof(mq_attr)), output(sizeof(mq_attr))}, SYS_mq_getsetattr},
    });
    return rows;
}

} // namespace abide::linux_os
