// Pointer authentication, which compiled code does in every function. It follows interpreter/signature.hpp, and leaves
// a signature that is wrong to the interpreter.
#include "emulator/engine/interpreter/signature.hpp"
#include "emulator/engine/translator/instruction_writer.hpp"

namespace abide::x64 {

using namespace Xbyak::util;

void write_signing_of_rax(InstructionWriter& writer, const Signing& signing) {
    Assembler& as = writer.as;
    const auto key = static_cast<unsigned>(signing.key);
    as.test(Assembler::in_state(offsetof(CpuState, enabled_keys), 8), 1U << key);
    const Jump is_disabled = as.jump(If::equal);
    as.mov(rcx, ~signature_bits);
    as.and_(rcx, rax);
    as.xor_(rcx, Assembler::in_state(offsetof(CpuState, keys) + key * sizeof(std::uint64_t), 64));
    as.add(rcx, as.use(signing.modifier, rdx));
    as.imul(rcx, as.constant64(signature::factor));
    as.shr(rcx, 64 - signature::hash_bits);
    as.or_(ecx, static_cast<std::uint32_t>(signature::mark_of(signing.key)));
    as.shl(rcx, signature::position);
    as.xor_(rax, rcx);
    if (signing.action == Signing::Action::authenticate) {
        as.test(as.constant64(signature_bits << 1 | signature_bits), rax);
        writer.step_if(If::not_equal);
    }
    as.land(is_disabled);
}

bool write_signing(InstructionWriter& writer, const Instruction& in) {
    const Signing& signing = in.signing;
    if (in.memory || (signing.action != Signing::Action::sign && signing.action != Signing::Action::authenticate)) {
        return false;
    }
    writer.clobber_flags();
    writer.as.load(rax, signing.pointer);
    write_signing_of_rax(writer, signing);
    writer.as.store(signing.pointer, rax);
    return true;
}

} // namespace abide::x64
