// Translates one block in a single pass: the inline checks, each instruction, and the edges that leave it.
#pragma once

#include "emulator/engine/engine.hpp"
#include "emulator/engine/translator/code_cache.hpp"
#include "emulator/engine/translator/instruction_writer.hpp"

namespace abide::x64 {

class BlockWriter {
public:
    /// `checks` may be null. `index` is that of the translation, whose instructions are given.
    BlockWriter(Assembler& assembler, const Runtime& runtime, CodeCache& cache, const Core& core, InlineChecks* checks,
                Habits habits, std::uint32_t index, std::span<const Instruction> instructions);

    void write();
    /// Writes only from that instruction on, which has been checked already.
    void write_rest(std::size_t first);

private:
    [[nodiscard]] Address address_of(std::size_t index) const {
        return translation_.range.start + index * instruction_size;
    }
    [[nodiscard]] bool are_flags_live(std::size_t index);
    [[nodiscard]] bool may_read_flags(Address pc, int& reach) const;

    void write_instructions(std::size_t first, bool is_short_form, bool is_first_checked);
    void write_check(std::size_t index, bool is_short_form);
    void write_exit(const Instruction& last);
    If write_test(const Instruction& branch);
    void write_conditional_exit(const Instruction& branch, Address target);
    void write_indirect_exit(const Instruction& branch);
    Edge& write_jump(Flow flow, Address target);
    void write_budget_test(const Edge& edge);

    Assembler& as_;
    const Runtime& runtime_;
    CodeCache& cache_;
    const Core& core_;
    InlineChecks* checks_;
    std::uint32_t index_;
    Translation& translation_;
    std::span<const Instruction> instructions_;
    InstructionWriter writer_;
    std::optional<bool> are_flags_live_at_end_;
    /// The jumps from the short form into the long one, each with the number of its instruction.
    std::multimap<std::size_t, Jump> into_long_form_;
};

} // namespace abide::x64
