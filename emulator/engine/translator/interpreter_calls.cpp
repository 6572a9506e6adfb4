#include "emulator/engine/translator/interpreter_calls.hpp"

#include "emulator/engine/interpreter/interpreter.hpp"
#include "emulator/engine/translator/instruction_writer.hpp"
#include "emulator/memory/code.hpp"

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

bool call_interpreter(interpreter::Interpreter& interpreter, const interpreter::Operation& operation,
                      Context& context) noexcept {
    interpreter.host_has_guests_status = true;
    std::uint64_t& flags = interpreter.state[Register::nzcv];
    flags = nzcv_of(context.flags) << 28;
    const bool has_run = interpreter.execute(operation);
    context.flags = host_flags_of(static_cast<unsigned>(flags >> 28));
    return has_run;
}

} // namespace

InterpreterCalls::InterpreterCalls(Assembler& assembler, Context& context, const Core& core)
    : core_(&core), routine_(assembler.here()) {
    constexpr std::uint32_t alignment_mask = ~std::uint32_t{15};
    assembler.transfer_pinned(true);
    assembler.mov(rbx, rsp);
    assembler.and_(rsp, alignment_mask);
    assembler.mov(rdi, std::bit_cast<std::uint64_t>(core.interpreter));
    assembler.mov(rsi, rax);
    assembler.mov(rdx, std::bit_cast<std::uint64_t>(&context));
    assembler.mov(rax, std::bit_cast<std::uint64_t>(&call_interpreter));
    assembler.call(rax);
    assembler.mov(rsp, rbx);
    assembler.transfer_pinned(false);
    assembler.ret();
}

void InterpreterCalls::write(InstructionWriter& writer, const Instruction& in) const {
    writer.clobber_flags();
    writer.as.mov(rax, std::bit_cast<std::uint64_t>(&core_->interpreter->prepared(word_at(*core_->memory, writer.pc))));
    writer.as.call_code(routine_);
    if (in.memory || in.signing.action == Signing::Action::authenticate) {
        writer.as.test(al, al);
        writer.step_if(If::equal);
    }
}

} // namespace abide::x64
