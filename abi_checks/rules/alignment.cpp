// sp-aligned-call and sp-aligned-access. Both blame the instruction that misaligned sp, so all that follows from it
// makes one finding.
#include "abi_checks/rules/rules.hpp"
#include "abi_checks/stories/stack_stories.hpp"

namespace abide {
namespace {

/// `callee` is null for a load or a store.
void report(const Scene& scene, Address use, Address callee, Address cause, Address sp) {
    const Address culprit = cause ? cause : use;
    const Rule rule = callee ? Rule::sp_aligned_call : Rule::sp_aligned_access;
    scene.context.log.report({rule, culprit, scene.entry_of(culprit)}, [&] {
        const std::uint64_t alignment = scene.context.policy.platform.stack_alignment;
        Story story = tell_misaligned_sp(scene.namer(), {use, callee ? scene.routine(callee) : "", culprit,
                                                         scene.decode(culprit), sp.value % alignment, sp});
        std::size_t depth = scene.stack.depth();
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
        if (frame->entry_sp.aligned_to(scene.context.policy.platform.stack_alignment)) {
            break;
        }
    }
    return false;
}

} // namespace

Misalignment trace_misalignment(const Scene& scene, Address stop, Address sp_at_stop) {
    const std::uint64_t alignment = scene.context.policy.platform.stack_alignment;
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
              (entry_sp != cause.owner || !scene.context.log.has_seen(Rule::sp_aligned_call, cause.instruction))))) {
            cause = {step.instruction, before, entry_sp};
        }
        before = after;
    }
    return cause;
}

void report_misaligned_call(const Scene& scene, const Block& caller) {
    const Address cause = scene.stack.misalignment.instruction;
    if (follows_from_other_fault(scene) || (!cause && caller.origin.trusted) ||
        scene.context.log.has_seen(Rule::sp_aligned_call, cause)) {
        return;
    }
    report(scene, caller.last_instruction(), scene.frame().entry->start, cause, scene.sp);
}

void report_misaligned_access(const Scene& scene, Address instruction, Address sp) {
    const Address cause = trace_misalignment(scene, instruction, sp).instruction;
    const bool is_wild = scene.memory().find(sp) == nullptr; // The access is about to fault, which says more.
    if (is_wild || follows_from_other_fault(scene) || scene.context.log.has_seen(Rule::sp_aligned_access, cause)) {
        return;
    }
    report(scene, instruction, {}, cause, sp);
}

} // namespace abide
