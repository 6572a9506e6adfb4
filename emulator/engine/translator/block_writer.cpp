#include "emulator/engine/translator/block_writer.hpp"

#include "emulator/memory/code.hpp"

namespace abide::x64 {

using namespace Xbyak::util;

BlockWriter::BlockWriter(Assembler& assembler, const Runtime& runtime, CodeCache& cache, const Core& core,
                         InlineChecks* checks, Habits habits, std::uint32_t index,
                         std::span<const Instruction> instructions)
    : as_(assembler), runtime_(runtime), cache_(cache), core_(core), checks_(checks), index_(index),
      translation_(cache.translation(index)), instructions_(instructions), writer_(assembler, runtime, habits, index) {}

void BlockWriter::write() {
    translation_.entry = as_.here();
    if (checks_ != nullptr) {
        checks_->emit_entry([&] { return writer_.exit_stub(ExitRecord::Reason::entry); });
    }
    translation_.body = as_.here();
    if (writer_.habits.has_budget) {
        as_.sub(as_.at(runtime_.context.budget), static_cast<std::uint32_t>(instructions_.size()));
    }
    if (checks_ != nullptr && checks_->checks_instructions()) {
        for (const Jump fails : checks_->emit_test_for_short_form()) {
            into_long_form_.emplace(0, fails);
        }
        if (!into_long_form_.empty()) {
            write_instructions(0, true, false);
        }
    }
    write_instructions(0, false, false);
}

void BlockWriter::write_rest(std::size_t first) {
    translation_.entry = translation_.body = as_.here();
    write_instructions(first, false, true);
}

void BlockWriter::write_instructions(std::size_t first, bool is_short_form, bool is_first_checked) {
    writer_.note_flags_in_memory();
    writer_.forget_known_registers();
    for (std::size_t index = first; index < instructions_.size(); ++index) {
        const Instruction& instruction = instructions_[index];
        writer_.begin(instruction, address_of(index), index, [this, index] { return are_flags_live(index); });
        if (checks_ != nullptr && checks_->checks_instructions() && (!is_first_checked || index != first)) {
            write_check(index, is_short_form);
        }
        if (instruction.memory) {
            cache_.note_instruction({index_, static_cast<std::uint16_t>(index), ExitRecord::Reason::host_fault});
        }
        if (!core_.executes(instruction) || (instruction.flow == Flow::next && !writer_.write())) {
            writer_.hand_to_unicorn();
        }
        writer_.finish();
    }
    write_exit(instructions_.back());
}

void BlockWriter::write_check(std::size_t index, bool is_short_form) {
    const auto free_flags = [&] { writer_.clobber_flags(); };
    if (is_short_form) {
        for (const Jump fails : checks_->emit_instruction(index, true, free_flags)) {
            into_long_form_.emplace(index, fails);
        }
        return;
    }
    for (auto [jump, end] = into_long_form_.equal_range(index); jump != end; ++jump) {
        free_flags();
        as_.land(jump->second);
        writer_.forget_known_registers();
    }
    if (const std::vector<Jump> failures = checks_->emit_instruction(index, false, free_flags); !failures.empty()) {
        Code checked = as_.here();
        Code stub = writer_.exit_stub(ExitRecord::Reason::check);
        as_.cold([&] { as_.jump(checked); });
        for (const Jump fails : failures) {
            fails.point_to(stub);
        }
    }
}

/// Before the instruction with that number; or, past the last, wherever the block leads.
bool BlockWriter::are_flags_live(std::size_t index) {
    for (const Instruction& later : instructions_.subspan(index)) {
        if (later.reads_flags() || later.sets_all_flags()) {
            return later.reads_flags();
        }
    }
    if (!are_flags_live_at_end_) {
        int reach = 24;
        const Instruction& last = instructions_.back();
        const Address branch = address_of(instructions_.size() - 1);
        const bool may_go_on = last.flow == Flow::conditional || !last.ends_block();
        const bool may_branch = last.flow == Flow::conditional || last.flow == Flow::jump;
        are_flags_live_at_end_ = (!may_go_on && !may_branch) ||
                                 (may_go_on && may_read_flags(translation_.range.end, reach)) ||
                                 (may_branch && may_read_flags(branch.moved(last.distance), reach));
    }
    return *are_flags_live_at_end_;
}

/// Looks only within the block's page, since all the translations of a page are forgotten together.
bool BlockWriter::may_read_flags(Address pc, int& reach) const {
    while (pc.rounded_down(page_size) == translation_.range.start.rounded_down(page_size) && reach-- > 0) {
        const Instruction instruction = decode_at(*core_.memory, pc);
        if (instruction.reads_flags() || instruction.sets_all_flags()) {
            return instruction.reads_flags();
        }
        if (instruction.flow == Flow::conditional ? may_read_flags(pc.moved(instruction.distance), reach)
                                                  : instruction.flow != Flow::jump && instruction.ends_block()) {
            return true;
        }
        pc = instruction.flow == Flow::jump ? pc.moved(instruction.distance) : pc + instruction_size;
    }
    return true;
}

void BlockWriter::write_budget_test(const Edge& edge) {
    as_.cmp(as_.at(runtime_.context.budget), 0);
    as_.jump(If::less, edge.stub);
}

Edge& BlockWriter::write_jump(Flow flow, Address target) {
    Edge& edge = cache_.add_edge({.from = &translation_, .target = target, .flow = flow});
    if (may_close_loop(flow, address_of(instructions_.size() - 1), target)) {
        write_budget_test(edge);
    }
    edge.jump = as_.jump(edge.stub);
    return edge;
}

void BlockWriter::write_exit(const Instruction& last) {
    const std::size_t count = instructions_.size();
    writer_.begin(last, address_of(count - 1), count - 1, [this, count] { return are_flags_live(count); });
    writer_.preserve_flags();
    const Address target = writer_.pc.moved(last.distance);
    switch (last.flow) {
    case Flow::next:
        write_jump(last.flow, translation_.range.end);
        break;
    case Flow::trap:
        runtime_.emit_exit({index_, 0, ExitRecord::Reason::system_call});
        break;
    case Flow::conditional:
        write_conditional_exit(last, target);
        break;
    case Flow::call:
        as_.store_constant(Register::lr, translation_.range.end.value);
        [[fallthrough]];
    case Flow::jump:
        write_jump(last.flow, target);
        break;
    default:
        write_indirect_exit(last);
    }
}

/// Returns the host's condition for taking the branch.
If BlockWriter::write_test(const Instruction& branch) {
    if (branch.condition) {
        return writer_.condition(*branch.condition);
    }
    const Reg32e value = as_.use(branch.n, sized(rax, branch.size));
    If is_zero = If::equal;
    if (branch.opcode == Opcode::branch_on_zero) {
        as_.test(value, value);
    } else if (branch.amount < 32) {
        as_.test(value.cvt32(), 1U << branch.amount);
    } else {
        as_.bt(value, static_cast<std::uint8_t>(branch.amount));
        is_zero = If::above_or_equal;
    }
    return branch.has(trait::inverts) ? !is_zero : is_zero;
}

void BlockWriter::write_conditional_exit(const Instruction& branch, Address target) {
    if (constexpr unsigned always = 14; branch.condition >= always) {
        write_jump(branch.flow, target);
        return;
    }
    // The jump that comes last is the one that can test the budget first.
    const bool is_backward = target <= writer_.pc;
    const If is_taken = write_test(branch);
    Edge& first = cache_.add_edge(
        {.from = &translation_, .target = is_backward ? translation_.range.end : target, .flow = branch.flow});
    first.jump = as_.jump(is_backward ? !is_taken : is_taken, first.stub);
    Edge& second = write_jump(branch.flow, is_backward ? target : translation_.range.end);
    first.other_way = is_backward ? nullptr : &second;
}

void BlockWriter::write_indirect_exit(const Instruction& branch) {
    Edge& edge = cache_.add_edge({.from = &translation_, .flow = branch.flow});
    as_.load(rax, branch.target);
    if (branch.signing.action == Signing::Action::authenticate) {
        write_signing_of_rax(writer_, branch.signing);
        writer_.finish();
    }
    if (branch.flow == Flow::indirect_call) {
        as_.store_constant(Register::lr, translation_.range.end.value);
    }
    if (branch.flow == Flow::ret) {
        if (writer_.habits.has_budget) {
            write_budget_test(edge);
        }
        const bool may_link = checks_ == nullptr || checks_->emit_return(edge.stub);
        as_.cmp(rax, ptr[rsp + offsetof(CallEntry, return_address)]);
        const Jump is_unmatched = as_.jump(If::not_equal, edge.stub);
        as_.ret();
        if (!may_link) {
            return;
        }
        as_.land(is_unmatched);
    }
    write_budget_test(edge);
    cache_.write_indirect_jump(edge);
}

} // namespace abide::x64
