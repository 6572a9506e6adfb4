// Corrects the instructions that Unicorn gets wrong, and adds those whose work it leaves out.
//
// | Instruction                        | Unicorn                            | Correction                      |
// |------------------------------------|------------------------------------|---------------------------------|
// | ldar, ldapr, stlr                  | Never faults on alignment          | Translated as ldaxr and swpl    |
// | ldsmax, ldsmin below 64 bits       | Compares as unsigned               | Carried out here                |
// | Some reserved encodings            | Executes them, or aborts           | Translated as undefined         |
// | SVE and other new extensions       | Lacks them                         | Given to the interpreter        |
// | ic ivau                            | Does nothing                       | Carried out here                |
// | mrs of the counter, or of RNDR     | Differs from run to run            | Carried out here, in grading    |
// | fcvtzs h, fjcvtzs, fcmla by a lane | A wrong upper part, Z flag or FPSR | Unicorn's helper is wrapped     |
//
// A hook on each such instruction would slow down every other hook, since Unicorn walks their list. So the linker sends
// Unicorn's own fetch of an instruction word here instead, and Unicorn sees another word than the one in memory:
// an instruction that does the right thing, or else one that traps. That costs nothing where no such word occurs.
#pragma once

#include "emulator/engine/engine.hpp"

namespace abide {

/// The core for which this host thread's translations are made. Set it before Unicorn may translate.
void translate_for(const Core& core);

/// Whether Unicorn has to stop at the instruction, so that `correct` can carry it out.
bool is_trapped(const Core& core, const Instruction& instruction);

/// For a fault that Unicorn has stopped with. Returns the fault that the guest is to see, or nothing if the instruction
/// has now had its effect. Only a branch has then moved pc. `before_store` is told of a store that is about to be made.
std::optional<Fault> correct(Core& core, const Instruction& instruction, Fault fault,
                             const std::function<void(Address)>& before_store);

} // namespace abide
