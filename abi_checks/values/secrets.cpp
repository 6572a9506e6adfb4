// What is different when the value flow follows secrets.
//
// A secret bit spreads through instructions exactly as an undefined one does, and is reported at the same uses. But a
// register has one origin for all of its bits, so secrets get an instance of their own. That instance hears of every
// instruction, compiled ones too. It hears of no call, since a call makes nothing secret.

#include "abi_checks/values/value_flow.hpp"

namespace abide {

void ValueFlow::follow_secrets(std::span<const GivenSecret> secrets) {
    secrets_ = secrets;
    memory_.cover_everything();
    registers_.define_all();
    expect({}, {});
    mark_secrets(false);
}

void ValueFlow::mark_secrets(bool only_unchanged) {
    memory_.define_all();
    for (std::size_t index = 0; index < secrets_.size(); ++index) {
        const GivenSecret& secret = secrets_[index];
        if (only_unchanged && !secret.is_read_only) {
            continue;
        }
        Event& event = run_->events.at(Event::Kind::secret, {index});
        event.secret = secret.name;
        registers_.set(secret.reg, {secret.bits, {.event = &event, .reg = secret.reg}});
        memory_.undefine(secret.bytes, {.event = &event});
    }
}

/// A library has run unseen, and may have overwritten any scratch register and any writable memory.
void ValueFlow::forget_secrets_within_reach() {
    registers_.define(registers_.undefined() - standard_pcs.callee_saved);
    registers_.define_predicates(registers_.undefined_predicates());
    mark_secrets(true);
}

void ValueFlow::check_division(const Scene& scene, const Instruction& instruction, Address pc) {
    if (instruction.opcode == Opcode::divide || instruction.opcode == Opcode::float_divide ||
        instruction.opcode == Opcode::square_root) {
        for (const Register reg : {instruction.n, instruction.m}) {
            use(scene, reg, low_bits(instruction.size * instruction.lanes), {Use::Kind::division, pc});
        }
    }
}

} // namespace abide
