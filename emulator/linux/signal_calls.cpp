// System calls that send signals, wait for them, and say what they are to do.
#include "emulator/linux/confinement.hpp"
#include "emulator/linux/signal_frame.hpp"
#include "emulator/linux/system_call.hpp"
#include "emulator/os/signals.hpp"

#include <sys/signalfd.h>

namespace abide::linux_os {
namespace {

void require_mask_size(std::uint64_t size) {
    if (size != sizeof(std::uint64_t)) {
        fail_with(EINVAL);
    }
}

std::int64_t exchange_action(SystemCall& call) {
    require_mask_size(call.number(3));
    const SignalAction old = action_for(call.process, call.integer(0));
    if (call.address(1)) {
        set_action(call.process, call.integer(0), call.memory().read<SignalAction>(call.address(1)));
    }
    call.write_if_asked(2, old);
    return 0;
}

std::int64_t exchange_mask(SystemCall& call) {
    require_mask_size(call.number(3));
    const std::uint64_t old = call.thread.blocked_signals;
    if (call.address(1)) {
        change_blocked(call.process, call.integer(0), call.memory().read<std::uint64_t>(call.address(1)));
    }
    call.write_if_asked(2, old);
    return 0;
}

std::int64_t list_pending(SystemCall& call) {
    require_mask_size(call.number(1));
    call.memory().write(call.address(0), all_pending(call.process));
    return 0;
}

std::int64_t exchange_stack(SystemCall& call) {
    const auto wanted =
        call.address(0) ? std::optional(call.memory().read<SignalStack>(call.address(0))) : std::nullopt;
    call.write_if_asked(1, exchange_signal_stack(call.process, wanted, least_signal_stack));
    return 0;
}

std::int64_t return_from_handler(SystemCall& call) {
    if (!pop_signal_frame(call.process)) {
        call.process.ending = {.kind = Ending::Kind::signalled,
                               .code = SIGSEGV,
                               .cause = "a signal handler has returned with a wrong sp, or has overwritten its frame"};
    }
    return no_result;
}

/// Only the host's kernel can hand a signal to a signalfd.
void pass_to_host(const siginfo_t& info) {
    syscall(SYS_rt_sigqueueinfo, getpid(), info.si_signo, &info);
}

/// `details` is the argument that points to a siginfo_t, if there is one.
std::int64_t send_to_self(SystemCall& call, Thread* receiver, int number, std::optional<unsigned> details) {
    if (number == 0) {
        return 0;
    }
    action_for(call.process, number);
    siginfo_t info = own_signal(number, receiver);
    info = details ? call.memory().read<siginfo_t>(call.address(*details)) : info;
    info.si_signo = number;
    if ((call.process.descriptor_signals & call.process.host_mask.value_or(0) & signal_bit(number)) != 0) {
        pass_to_host(info);
    } else {
        post_signal(call.process, receiver, info);
    }
    return 0;
}

template <long HostNumber>
std::int64_t signal_process(SystemCall& call) {
    constexpr bool has_details = HostNumber == SYS_rt_sigqueueinfo;
    if (call.integer(0) != call.process.host.process_id()) {
        return forward(call, HostNumber,
                       {arg::number, arg::number, has_details ? arg::input(sizeof(siginfo_t)) : arg::number});
    }
    return send_to_self(call, nullptr, call.integer(1), has_details ? std::optional(2U) : std::nullopt);
}

template <long HostNumber>
std::int64_t signal_thread(SystemCall& call) {
    constexpr bool has_details = HostNumber == SYS_rt_tgsigqueueinfo;
    constexpr unsigned target = HostNumber == SYS_tkill ? 0 : 1;
    Thread* receiver = call.process.scheduler.find(call.integer(target));
    if (receiver == nullptr || (target == 1 && call.integer(0) != call.process.host.process_id())) {
        return call.integer(target) == getpid() ? -ESRCH
                                                : forward(call, HostNumber,
                                                          {arg::number, arg::number, arg::number,
                                                           has_details ? arg::input(sizeof(siginfo_t)) : arg::number});
    }
    return send_to_self(call, receiver, call.integer(target + 1), has_details ? std::optional(3U) : std::nullopt);
}

std::int64_t suspend(SystemCall& call) {
    call.replace_mask(call.address(0), call.number(1));
    return call.process.wait({.restarts = false});
}

std::int64_t wait_for_signal(SystemCall& call) {
    require_mask_size(call.number(3));
    call.deadline_after(2);
    siginfo_t info{};
    const std::int64_t result = await_signal(call.process, call.memory().read<std::uint64_t>(call.address(0)), info);
    if (result > 0) {
        call.write_if_asked(1, info);
    }
    return result;
}

std::int64_t open_signal_descriptor(SystemCall& call) {
    const std::int64_t result = forward(call, SYS_signalfd4, {arg::descriptor, arg::input(sizeof(std::uint64_t))});
    if (result >= 0) {
        Process& process = call.process;
        process.descriptor_signals |= call.memory().read<std::uint64_t>(call.address(1));
        mirror_masks(process);
        while (const auto info = take_signal(process, process.descriptor_signals & process.host_mask.value_or(0))) {
            pass_to_host(*info);
        }
    }
    return result;
}

} // namespace

SystemCallRows signal_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {134, "rt_sigaction", {signal_number, pointer, pointer, number}, exchange_action, allowed::always},
        {135, "rt_sigprocmask", {integer, pointer, pointer, number}, exchange_mask, allowed::always},
        {136, "rt_sigpending", {pointer, number}, list_pending},
        {139, "rt_sigreturn", {}, return_from_handler, allowed::always},
        {133, "rt_sigsuspend", {pointer, number}, suspend},
        {137, "rt_sigtimedwait", {pointer, pointer, time_in, number}, wait_for_signal},
        {132, "sigaltstack", {pointer, pointer}, exchange_stack, allowed::always},
        {74, "signalfd4", {descriptor, pointer, number, integer}, open_signal_descriptor},
        {129, "kill", {integer, signal_number}, signal_process<SYS_kill>, allowed::on_own_process},
        {138, "rt_sigqueueinfo", {integer, signal_number, pointer}, signal_process<SYS_rt_sigqueueinfo>},
        {130, "tkill", {integer, signal_number}, signal_thread<SYS_tkill>, allowed::on_own_thread},
        {131,
         "tgkill",
         {integer, integer, signal_number},
         signal_thread<SYS_tgkill>,
         allowed::on_own_process_and_thread},
        {240, "rt_tgsigqueueinfo", {integer, integer, signal_number, pointer}, signal_thread<SYS_rt_tgsigqueueinfo>},
        {424,
         "pidfd_send_signal",
         {descriptor, signal_number, input(sizeof(siginfo_t)), integer},
         SYS_pidfd_send_signal},
    });
    return rows;
}

} // namespace abide::linux_os
