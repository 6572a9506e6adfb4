// Branch target identification. In a guarded page an indirect call or jump has to arrive at a landing pad of its kind.
#include "emulator/engine/engine.hpp"
#include "emulator/memory/code.hpp"
#include "emulator/memory/guarded_pages.hpp"

namespace abide {

std::optional<Fault> landing_fault(const AddressSpace& memory, Address branch, Address target) {
    target = untagged(target);
    if (!target.aligned_to(instruction_size) || !is_guarded(memory, target)) {
        return std::nullopt;
    }
    const Instruction from = decode_at(memory, branch);
    const Instruction first = decode_at(memory, target);
    // A PLT entry or a veneer passes a call on through x16 or x17, and unguarded code is not held to any register.
    const bool may_be_call =
        from.is_call() || from.target == Register::x16 || from.target == Register::x17 || !is_guarded(memory, branch);
    const bool is_welcome = first.landing_pad == LandingPad::both ||
                            (first.landing_pad == LandingPad::calls && may_be_call) ||
                            (first.landing_pad == LandingPad::jumps && !from.is_call());
    if (is_welcome || first.opcode == Opcode::raise_exception) {
        return std::nullopt;
    }
    return Fault{.kind = Fault::Kind::missing_landing_pad, .pc = target, .branch = branch};
}

} // namespace abide
