// How generated code calls the interpreter. It is the one C++ code that is called without leaving: it needs nothing of
// the translator or the checker, and reports a fault only by its result. The instruction is then stepped, as any that
// goes wrong is.
#pragma once

#include "emulator/engine/engine.hpp"
#include "emulator/engine/translator/assembler.hpp"

namespace abide::x64 {

class InstructionWriter;
struct Context;

class InterpreterCalls {
public:
    /// Writes the routine that the calls go through, so it comes before `Assembler::mark`.
    InterpreterCalls(Assembler& assembler, Context& context, const Core& core);

    void write(InstructionWriter& writer, const Instruction& in) const;

private:
    const Core* core_;
    Code routine_;
};

} // namespace abide::x64
