// The host's arithmetic for the commonest floating-point operations. It is right wherever the result is an ordinary
// number, and then raises the same exceptions. It is used only from generated code, so the host has AVX2 and FMA.
#pragma once

#include "emulator/engine/interpreter/interpreter.hpp"

namespace abide::interpreter {

/// Computes the active lanes of `operands.result`. Returns false if the instruction, or some lane, needs `FloatUnit`.
bool compute_on_host(const Interpreter& core, const Operation& operation, const KernelOperands& operands,
                     const Predicate& active);

} // namespace abide::interpreter
