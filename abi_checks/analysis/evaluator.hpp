// Carries a FrameState across one instruction.
//
// Two things are taken on trust. A store through a pointer that is not known to point into the frame leaves the saved
// registers alone, and so does a callee.
#pragma once

#include "abi_checks/analysis/frame_state.hpp"
#include "abi_checks/analysis/jump_table.hpp"
#include "abi_checks/analysis/routines.hpp"
#include "emulator/a64/instruction.hpp"

#include <map>
#include <set>

namespace abide {

/// One serves one routine, since it keeps what a `Value` has no room for.
class Evaluator {
public:
    explicit Evaluator(const Routines& routines) : routines_(&routines), view_(&routines.view()) {}

    /// For a branch or a call, this does only what happens before control moves on.
    void step(FrameState& state, const Instruction& instruction, Address pc);
    /// Whether the conditional branch is taken, if that is known.
    [[nodiscard]] static std::optional<bool> decide(const FrameState& state, const Instruction& branch);
    /// Adds what the branch's going that way shows.
    static void assume(FrameState& state, const Instruction& branch, bool is_taken);
    /// Of the first byte.
    [[nodiscard]] Value address_of(const FrameState& state, const MemoryAccess& access, Address pc);

    [[nodiscard]] const JumpTable& table_of(const Value& value) const { return *tables_.at(value.base); }

private:
    /// sp was lowered from `from` by `amount`.
    struct Lowering {
        Value from;
        Value amount;
    };

    // evaluator.cpp
    [[nodiscard]] Value result_of(const FrameState& state, const Instruction& instruction, Address pc);
    [[nodiscard]] Value sum_of(const FrameState& state, const Instruction& instruction, Address pc);
    [[nodiscard]] std::optional<Value> sum_of_registers(const FrameState& state, const Instruction& instruction,
                                                        Address pc);
    [[nodiscard]] Value field_of(const FrameState& state, const Instruction& instruction, Address pc);
    [[nodiscard]] std::optional<Value> moved_sp(const Value& from, const Value& amount, bool is_subtracted, Address pc);
    /// The address plus or minus a value that may be a table's entry, or its index.
    [[nodiscard]] std::optional<Value> indexed(const FrameState& state, Address origin, const Value& index,
                                               unsigned shift, unsigned sign_bits, bool is_subtracted);
    /// The same for a value that is taken as an index.
    [[nodiscard]] std::optional<Value> element_of(const FrameState& state, Address origin, const Value& index,
                                                  unsigned shift, bool is_subtracted = false);
    [[nodiscard]] Value as_value(const JumpTable& table);
    [[nodiscard]] Value placed(Value address) const;

    // evaluator_memory.cpp
    void access_memory(FrameState& state, const Instruction& instruction, const MemoryAccess& access, Address pc);

    [[nodiscard]] Value load(const FrameState& state, const MemoryAccess& access, const Value& address, Address pc);
    [[nodiscard]] std::optional<Value> load_from_file(const MemoryAccess& access, const Value& address);

    const Routines* routines_;
    const CodeView* view_;
    std::map<JumpTable, std::uint32_t> table_numbers_;
    std::vector<const JumpTable*> tables_;
    std::map<std::uint32_t, Lowering> lowerings_; ///< By the base of the lowered sp.
};

/// A value that only the instruction at `pc` makes, in that register.
inline Value made_at(Address pc, Register reg, RegisterSet traces = {}) {
    const std::uint32_t name = mixed(pc.value, index_of(reg));
    return {.base = name, .traces = traces, .number = name};
}

Value plus(Value value, std::int64_t constant);
/// NZCV after `cmp`, as a number below 16.
std::uint64_t flags_of_difference(std::uint64_t left, std::uint64_t right, unsigned size);

/// The same for two values that are known to be equal, and 0 for a constant or a value with no name.
inline std::uint32_t identity_of(const Value& value) {
    const bool has_name = value.kind == Value::Kind::entry || (value.kind == Value::Kind::opaque && value.base != 0);
    return has_name ? mixed(value.base, value.bits()) : 0;
}

/// The `base` of a signed link: which key signed it, and whether with sp or with zero.
inline std::uint32_t key_of(const Signing& signing) {
    return (signing.uses_key_b() ? 1U : 0U) | (signing.modifier == Register::none ? 2U : 0U);
}

} // namespace abide
