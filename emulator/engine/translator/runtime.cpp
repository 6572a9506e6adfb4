#include "emulator/engine/translator/runtime.hpp"

#include "loader/layout.hpp"

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

/// The host's signal handlers run on the same stack, below the entries for the guest's calls.
constexpr std::size_t room_for_calls = 2 * mebibyte;
constexpr std::size_t room_for_handlers = 256 * kibibyte;

constexpr std::uint64_t fpsr_saturated = 1U << 27;
constexpr std::uint32_t mxcsr_masking_all = 0x1f80;

} // namespace

Runtime::Runtime(Assembler& assembler, const Core& core)
    : context(assembler.allocate<Context>()), interpreter_calls(assembler, context, core), assembler_(&assembler) {
    stack_bottom = assembler.allocate_bytes(room_for_handlers + room_for_calls, page_size) + room_for_handlers;
    stack_top = stack_bottom + room_for_calls;
    context.outside_memory = ~(address_space_end.value - 1);
    context.exclusive_address = no_exclusive_address;
    for (const auto& [host, nzcv] : {std::pair{0x00U, 0b0010U}, {0x01U, 0b1000U}, {0x40U, 0b0110U}, {0x41U, 0b0011U}}) {
        context.flags_of_comparison.at(host) = host_flags_of(nzcv);
    }

    const std::array kept{rbx, rbp, r12, r13, r14, r15};
    enter_ = reinterpret_cast<Enter>(assembler.here());
    for (const Reg64& reg : kept) {
        assembler.push(reg);
    }
    assembler.mov(assembler.at(context.callers_stack_pointer), rsp);
    assembler.mov(rsp, assembler.at(context.stack_pointer));
    assembler.mov(rax, rdi);
    assembler.mov(rbp, rsi);
    assembler.mov(r15, rdx);
    assembler.ldmxcsr(assembler.at(context.mxcsr));
    assembler.transfer_pinned(false);
    assembler.jmp(rax);

    leave_ = assembler.here();
    assembler.mov(assembler.at(context.target), rax);
    assembler.transfer_pinned(true);
    assembler.stmxcsr(assembler.at(context.mxcsr));
    assembler.mov(assembler.at(context.stack_pointer), rsp);
    assembler.mov(rsp, assembler.at(context.callers_stack_pointer));
    assembler.mov(rax, rcx);
    for (auto reg = kept.rbegin(); reg != kept.rend(); ++reg) {
        assembler.pop(*reg);
    }
    assembler.ret();
}

const ExitRecord& Runtime::enter(const std::uint8_t* code, CpuState& state, std::byte* window) {
    const ExitRecord& record = *enter_(code, reinterpret_cast<std::byte*>(&state) + Assembler::state_bias, window);
    state[Register::nzcv] = nzcv_of(context.flags) << 28;
    return record;
}

void Runtime::import_status(const CpuState& state) const {
    constexpr std::array<std::uint32_t, 4> host_rounding{0, 2, 1, 3};
    context.flags = host_flags_of(static_cast<unsigned>(state.read(Register::nzcv) >> 28));
    context.mxcsr = mxcsr_masking_all | host_rounding.at(state.read(Register::fpcr) >> 22 & 3) << 13;
    context.saturated = {};
}

/// The host has the same exceptions in the same order, and one more, for a subnormal operand, in bit 1.
void Runtime::export_status(CpuState& state) const {
    state[Register::fpsr] |=
        (context.mxcsr & 1) | (context.mxcsr >> 1 & 0x1e) | (context.saturated != VectorValue{} ? fpsr_saturated : 0);
    __builtin_ia32_ldmxcsr(mxcsr_masking_all);
}

void Runtime::emit_exit(ExitRecord record) const {
    constexpr std::size_t lea_size = 7;
    assembler_->lea(rcx, ptr[rip + (assembler_->here() + lea_size + Assembler::jump_size)]);
    assembler_->jump(leave_);
    assembler_->db(reinterpret_cast<const std::uint8_t*>(&record), sizeof record);
}

} // namespace abide::x64
