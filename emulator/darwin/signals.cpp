// The layouts are those of XNU's bsd/sys/signal.h, bsd/sys/_types/_ucontext.h and osfmk/mach/arm/_structs.h.
#include "emulator/darwin/signals.hpp"

#include "emulator/darwin/arguments.hpp"

namespace abide::darwin {
namespace {

struct SignalDetails {
    int number = 0;
    int error = 0;
    int code = 0;
    int sender = 0;
    uid_t user = 0;
    int status = 0;
    Address address;
    std::array<std::uint64_t, 9> unused{};
};

struct MachineContext {
    Address fault_address;
    std::uint32_t syndrome = 0;
    std::uint32_t exception = 0;
    std::array<std::uint64_t, 32> x_and_sp{};
    std::uint64_t pc = 0;
    std::uint64_t state = 0;
    std::array<VectorValue, 32> vectors{};
    std::uint32_t fpsr = 0;
    std::uint32_t fpcr = 0;
    std::uint64_t padding = 0;
};
static_assert(sizeof(SignalDetails) == 104 && sizeof(MachineContext) == 816);

/// siginfo_t, ucontext_t, the registers that it points to, and a frame record.
struct SignalFrame {
    SignalDetails details;

    int is_on_other_stack = 0;
    std::uint32_t mask = 0;
    GuestSignalStack stack;
    Address link;
    std::uint64_t context_size = sizeof(MachineContext);
    Address context_place;

    MachineContext context;
    // These tell whether the handler has sent the thread elsewhere.
    std::uint64_t interrupted_pc = 0;
    std::uint64_t interrupted_sp = 0;
    std::array<std::uint64_t, 2> frame_record{};
};

SignalDetails details_of(const siginfo_t& info, const Fault* fault) {
    const int number = darwin_signal(info.si_signo);
    if (fault != nullptr) {
        // XNU gives SEGV_ACCERR for every SIGSEGV, and 1 for the other faults.
        return {.number = number,
                .code = info.si_signo == SIGSEGV ? 2 : 1,
                .address = std::bit_cast<Address>(info.si_addr)};
    }
    SignalDetails details{.number = number, .sender = info.si_pid, .user = info.si_uid};
    if (info.si_signo == SIGCHLD && info.si_code > 0) {
        details.code = info.si_code;
        details.status = info.si_code == CLD_EXITED ? info.si_status : darwin_signal(info.si_status);
    }
    return details;
}

} // namespace

int host_signal(int darwin) {
    return darwin == 0 ? 0 : host_value(signal_numbers(), darwin);
}

int darwin_signal(int host) {
    return to_darwin(signal_numbers(), host).value_or(0);
}

std::uint64_t host_mask_of(std::uint32_t darwin) {
    std::uint64_t mask = 0;
    for (const Constant& signal : signal_numbers()) {
        mask |= (darwin & signal_bit(signal.darwin)) != 0 ? signal_bit(signal.host) : 0;
    }
    return mask;
}

std::uint32_t darwin_mask_of(std::uint64_t host) {
    std::uint64_t mask = 0;
    for (const Constant& signal : signal_numbers()) {
        mask |= (host & signal_bit(signal.host)) != 0 ? signal_bit(signal.darwin) : 0;
    }
    return static_cast<std::uint32_t>(mask);
}

GuestSignalStack GuestSignalStack::from(SignalStack stack) {
    return {stack.start, stack.size, stack.flags == SignalStack::disabled ? disabled : stack.flags};
}

bool Process::push_signal_frame(const SignalAction& action, const siginfo_t& info, const Fault* fault) {
    constexpr std::uint64_t red_zone = 128;
    const CpuState& state = cpu().state();
    const bool was_on_other_stack = thread().signal_stack.holds({state.read(Register::sp)});
    const Address start = place_signal_frame(*this, action, fault, sizeof(SignalFrame), red_zone);
    if (!start) {
        return false;
    }
    const SignalDetails details = details_of(info, fault);
    const bool is_abort = fault != nullptr && (info.si_signo == SIGSEGV || info.si_signo == SIGBUS);
    memory().write(start,
                   SignalFrame{.details = details,
                               .is_on_other_stack = was_on_other_stack ? 1 : 0,
                               .mask = darwin_mask_of(thread().mask_before_call.value_or(thread().blocked_signals)),
                               .stack = GuestSignalStack::from(thread().signal_stack),
                               .context_place = start + offsetof(SignalFrame, context),
                               .context = {.fault_address = details.address,
                                           .syndrome = is_abort ? syndrome_of(*fault, info.si_signo == SIGBUS) : 0,
                                           .x_and_sp = state.general,
                                           .pc = state.pc().value,
                                           .state = state.read(Register::nzcv),
                                           .vectors = state.vectors,
                                           .fpsr = static_cast<std::uint32_t>(state.read(Register::fpsr)),
                                           .fpcr = static_cast<std::uint32_t>(state.read(Register::fpcr))},
                               .interrupted_pc = state.pc().value,
                               .interrupted_sp = state.read(Register::sp),
                               .frame_record = {state.read(Register::fp), state.read(Register::lr)}});
    cpu().write(Register::x0, static_cast<std::uint64_t>(details.number));
    cpu().write(Register::x1, start.value);
    cpu().write(x_register(2), start.value + offsetof(SignalFrame, is_on_other_stack));
    cpu().write(Register::fp, start.value + offsetof(SignalFrame, frame_record));
    cpu().write(Register::lr, stubs.address_of("_sigtramp").value);
    cpu().write(Register::sp, start.value);
    cpu().write(Register::pc, action.handler);
    return true;
}

void pop_signal_frame(Process& process) {
    constexpr std::uint64_t flag_bits = 0xf000'0000;
    const Address start = untagged(process.cpu().read_address(Register::sp));
    const auto frame = process.memory().try_read<SignalFrame>(start);
    const auto context = frame && frame->context_size == sizeof(MachineContext)
                             ? process.memory().try_read<MachineContext>(frame->context_place)
                             : std::nullopt;
    if (!frame || !context) {
        throw Abort{"a signal handler has returned with a wrong sp, or has overwritten its frame"};
    }
    CpuState state = process.cpu().state();
    state.general = context->x_and_sp;
    state.vectors = context->vectors;
    state[Register::pc] = context->pc;
    state[Register::nzcv] = context->state & flag_bits;
    state[Register::fpsr] = context->fpsr;
    state[Register::fpcr] = context->fpcr;
    process.cpu().restore(state);
    set_blocked(process, host_mask_of(frame->mask));
    if (Observer* observer = process.machine.observer) {
        observer->on_signal_return(start, context->pc == frame->interrupted_pc &&
                                              context->x_and_sp.back() == frame->interrupted_sp);
    }
    errno = 0;
}

} // namespace abide::darwin
