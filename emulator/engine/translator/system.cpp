// Hints, barriers and system registers.
#include "emulator/engine/engine.hpp"
#include "emulator/engine/translator/instruction_writer.hpp"

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

bool read_system_register(InstructionWriter& writer, const Instruction& in) {
    Assembler& as = writer.as;
    if (in.system_register == SystemRegister::dczid) {
        as.store_constant(in.d, 4); // `dc zva` clears 16 words.
        return true;
    }
    const Reg32e place = Assembler::place_for(in.d, rax);
    if (in.system_register == read_only_pointer_register) {
        as.mov(place, as.at(writer.context.read_only_pointer));
    } else if (in.system_register == SystemRegister::tpidr || in.system_register == SystemRegister::fpcr) {
        as.load(place, in.system_register == SystemRegister::tpidr ? Register::tpidr : Register::fpcr);
    } else {
        return false;
    }
    as.store(in.d, place);
    return true;
}

} // namespace

bool write_system(InstructionWriter& writer, const Instruction& in) {
    Assembler& as = writer.as;
    switch (in.opcode) {
    case Opcode::hint:
    case Opcode::instruction_barrier:
        return true;
    case Opcode::memory_barrier: // Another process may share the memory.
        as.xchg(qword[rsp - 8], rcx);
        return true;
    case Opcode::clear_exclusive:
        as.mov(rcx, no_exclusive_address);
        as.mov(as.at(writer.context.exclusive_address), rcx);
        return true;
    case Opcode::read_system_register:
        return read_system_register(writer, in);
    case Opcode::write_system_register:
        if (in.system_register == SystemRegister::tpidr) {
            as.store(Register::tpidr, as.use(in.n, rax));
        }
        return in.system_register == SystemRegister::tpidr;
    default:
        return false;
    }
}

} // namespace abide::x64
