// sp-aligned-call and sp-aligned-access. Both blame the instruction that misaligned sp, so all that follows from it
// makes one finding.
#include "abi_checks/rules/rules.hpp"

namespace abide {
namespace {

std::string alignment_fix(const Scene& scene, Address culprit) {
    const auto alignment = static_cast<std::int64_t>(scene.inquiry.policy.platform.stack_alignment);
    const Instruction instruction = scene.decode(culprit);
    if (!instruction.sum || instruction.sum->source != Register::sp || instruction.sum->result != Register::sp) {
        return text("round the new value down to a multiple of {} before it goes into sp", alignment);
    }
    const std::int64_t amount = std::abs(instruction.sum->constant);
    return text("move sp by {} and not by {}, here and where this is undone{}",
                (amount + alignment - 1) / alignment * alignment, amount,
                instruction.memory && amount < alignment ? "; or push two registers at a time with `stp`" : "");
}

void report(const Scene& scene, Rule rule, Address culprit, Address sp, std::size_t depth,
            const std::function<Story()>& consequence) {
    scene.inquiry.log.report({rule, culprit, scene.entry_of(culprit)}, [&] {
        const std::uint64_t alignment = scene.inquiry.policy.platform.stack_alignment;
        Story story = consequence();
        story.location = scene.locate(culprit);
        story.operand = Register::sp;
        story.label = text("leaves sp {} off a multiple of {}", counted(sp.value % alignment, "byte"), alignment);
        story.fix = alignment_fix(scene, culprit);
        // The calls to show are those of the routine that holds the culprit.
        while (depth > 0 && !scene.stack.frames()[depth].entry_sp.aligned_to(alignment)) {
            --depth;
        }
        story.calls = scene.callers(depth);
        return story;
    });
}

/// sp is misaligned because of a wrong sp or x29 that a callee left, which has been reported.
bool follows_from_other_fault(const Scene& scene) {
    const auto frames = scene.stack.frames();
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
        if (frame->damaged.intersects({Register::sp, Register::fp})) {
            return true;
        }
        if (frame->entry_sp.aligned_to(scene.inquiry.policy.platform.stack_alignment)) {
            break;
        }
    }
    return false;
}

} // namespace

Misalignment trace_misalignment(const Scene& scene, Address stop, Address sp_at_stop) {
    const std::uint64_t alignment = scene.inquiry.policy.platform.stack_alignment;
    const Address entry_sp = scene.frame().entry_sp;
    Misalignment cause = scene.stack.misalignment;
    Address before = scene.sp;
    for (const SpStep& step : scene.block.sp_steps) {
        if (step.instruction >= stop) {
            break;
        }
        const Address after = step.level ? scene.sp.moved(*step.level) : sp_at_stop;
        // Pushes of 8 bytes, and the pops that undo them, misalign sp every second time. Only the first is a cause.
        if (before.aligned_to(alignment) && !after.aligned_to(alignment) &&
            (before >= cause.from_sp ||
             (entry_sp.aligned_to(alignment) &&
              (entry_sp != cause.owner || !scene.inquiry.log.has_seen(Rule::sp_aligned_call, cause.instruction))))) {
            cause = {step.instruction, before, entry_sp};
        }
        before = after;
    }
    return cause;
}

void report_misaligned_call(const Scene& scene, const Block& caller) {
    const Address cause = scene.stack.misalignment.instruction;
    if (follows_from_other_fault(scene) || (!cause && caller.origin.trusted) ||
        scene.inquiry.log.has_seen(Rule::sp_aligned_call, cause)) {
        return;
    }
    const Address call = caller.last_instruction();
    report(scene, Rule::sp_aligned_call, cause ? cause : call, scene.sp, scene.stack.depth(), [&] {
        return Story{.message = text("{} calls {} with sp misaligned", scene.routine(call),
                                     scene.routine(scene.frame().entry->start)),
                     .notes = {text("at the call, {}, sp is {}; on hardware the callee's first use of it raises SIGBUS",
                                    scene.place(call), scene.sp)}};
    });
}

void report_misaligned_access(const Scene& scene, Address instruction, Address sp) {
    const Address cause = trace_misalignment(scene, instruction, sp).instruction;
    const bool is_wild = scene.memory().find(sp) == nullptr; // The access is about to fault, which says more.
    if (is_wild || follows_from_other_fault(scene) || scene.inquiry.log.has_seen(Rule::sp_aligned_access, cause)) {
        return;
    }
    report(scene, Rule::sp_aligned_access, cause ? cause : instruction, sp, scene.stack.depth(), [&] {
        return Story{.message = text("{} accesses memory through a misaligned sp", scene.routine(instruction)),
                     .notes = {text("at the access, {}, sp is {}; on hardware this raises SIGBUS",
                                    scene.place(instruction), sp)}};
    });
}

} // namespace abide
