#include "emulator/linux/signal_frame.hpp"

#include "emulator/os/signals.hpp"

#include <bit>

namespace abide::linux_os {
namespace {

struct VectorRecord {
    static constexpr std::uint32_t own_magic = 0x4650'8001;

    std::uint32_t magic = own_magic;
    std::uint32_t size = 528;
    std::uint32_t fpsr = 0;
    std::uint32_t fpcr = 0;
    std::array<VectorValue, 32> v{};
};

struct SyndromeRecord {
    std::uint32_t magic = 0;
    std::uint32_t size = 0;
    std::uint64_t syndrome = 0;
};

/// siginfo_t, ucontext_t and a frame record.
struct SignalFrame {
    siginfo_t info{};

    std::uint64_t flags = 0;
    Address link;
    SignalStack stack;
    std::uint64_t mask = 0;
    std::array<std::byte, 128> rest_of_mask{};
    Address fault_address;
    std::array<std::uint64_t, 32> x_and_sp{};
    std::uint64_t pc = 0;
    std::uint64_t state = 0;
    std::uint64_t padding = 0;
    VectorRecord vectors;
    SyndromeRecord syndrome;
    std::array<std::byte, 4096 - sizeof(VectorRecord) - sizeof(SyndromeRecord) - 16> unused{};
    // No record reaches this far. They tell whether the handler has sent the thread elsewhere.
    std::uint64_t interrupted_pc = 0;
    std::uint64_t interrupted_sp = 0;

    std::array<std::uint64_t, 2> frame_record{};
};
static_assert(sizeof(SignalFrame) == 128 + 4560 + 16);

/// Stands in for the vDSO's. Unwinders and debuggers know a signal frame by these two instructions.
Address map_signal_return_code(Process& process) {
    constexpr std::array<std::uint32_t, 3> nop_then_sigreturn{0xd503201f, 0xd2801168, 0xd4000001};
    AddressSpace& memory = process.machine.memory;
    if (!process.signal_return_code) {
        const AddressRange page =
            memory.whole_pages(memory.find_free(page_size, process.layout.mappings_top), page_size);
        memory.map(page, read_write, {.name = "[sigreturn]"});
        memory.write(page.start, nop_then_sigreturn);
        memory.protect(page, {.read = true, .execute = true});
        process.signal_return_code = page.start + instruction_size;
    }
    return process.signal_return_code;
}

SignalFrame frame_of(const Cpu& cpu, const Thread& thread, const siginfo_t& info) {
    SignalFrame frame{
        .info = info, .stack = thread.signal_stack, .mask = thread.mask_before_call.value_or(thread.blocked_signals)};
    for (unsigned index = 0; index < 32; ++index) {
        frame.x_and_sp.at(index) = cpu.read(x_register(index));
        frame.vectors.v.at(index) = cpu.read_whole(v_register(index));
    }
    frame.pc = frame.interrupted_pc = cpu.read(Register::pc);
    frame.interrupted_sp = cpu.read(Register::sp);
    frame.state = cpu.read(Register::nzcv);
    frame.vectors.fpsr = static_cast<std::uint32_t>(cpu.read(Register::fpsr));
    frame.vectors.fpcr = static_cast<std::uint32_t>(cpu.read(Register::fpcr));
    frame.frame_record = {cpu.read(Register::fp), cpu.read(Register::lr)};
    return frame;
}

} // namespace

bool Process::push_signal_frame(const SignalAction& action, const siginfo_t& info, const Fault* fault) {
    constexpr std::uint64_t has_restorer = 0x0400'0000;
    const Address start = place_signal_frame(*this, action, fault, sizeof(SignalFrame), 0);
    if (!start) {
        return false;
    }
    Cpu& cpu = machine.cpu;
    SignalFrame frame = frame_of(cpu, thread(), info);
    if (fault != nullptr && (fault->kind == Fault::Kind::memory || fault->kind == Fault::Kind::past_end_of_file)) {
        frame.fault_address = std::bit_cast<Address>(info.si_addr);
        frame.syndrome = {0x4553'5201, sizeof(SyndromeRecord), syndrome_of(*fault, info.si_code == SEGV_ACCERR)};
    }
    machine.memory.write(start, frame);
    if ((frame.stack.flags & SignalStack::disarms) != 0) {
        thread().signal_stack = {};
    }
    cpu.write(Register::x0, static_cast<std::uint64_t>(info.si_signo));
    cpu.write(Register::x1, start.value);
    cpu.write(x_register(2), start.value + offsetof(SignalFrame, flags));
    cpu.write(Register::fp, start.value + offsetof(SignalFrame, frame_record));
    cpu.write(Register::lr, (action.flags & has_restorer) != 0 ? action.restorer : map_signal_return_code(*this).value);
    cpu.write(Register::sp, start.value);
    cpu.write(Register::pc, action.handler);
    return true;
}

bool pop_signal_frame(Process& process) {
    Thread& thread = process.thread();
    constexpr std::uint64_t flag_bits = 0xf000'0000;
    Cpu& cpu = process.machine.cpu;
    const Address start = untagged(cpu.read_address(Register::sp));
    const auto frame = process.machine.memory.try_read<SignalFrame>(start);
    if (!frame || !start.aligned_to(16) || frame->vectors.magic != VectorRecord::own_magic) {
        return false;
    }
    for (unsigned index = 0; index < 32; ++index) {
        cpu.write(x_register(index), frame->x_and_sp.at(index));
        cpu.write_whole(v_register(index), frame->vectors.v.at(index));
    }
    cpu.write(Register::pc, frame->pc);
    cpu.write(Register::nzcv, frame->state & flag_bits);
    cpu.write(Register::fpsr, frame->vectors.fpsr);
    cpu.write(Register::fpcr, frame->vectors.fpcr);
    set_blocked(process, frame->mask);
    if (!thread.signal_stack.holds(start)) {
        thread.signal_stack = frame->stack;
    }
    if (Observer* observer = process.machine.observer) {
        observer->on_signal_return(start, frame->pc == frame->interrupted_pc &&
                                              frame->x_and_sp.back() == frame->interrupted_sp);
    }
    return true;
}

} // namespace abide::linux_os
