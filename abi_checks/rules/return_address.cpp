// return-address.
#include "abi_checks/rules/register_history.hpp"
#include "abi_checks/rules/rules.hpp"

namespace abide {
namespace {

/// A story without its place, and the instruction that it is about.
struct Diagnosis {
    Address culprit;
    Story story;
};

Diagnosis diagnose_restore(const Scene& scene, const std::string& routine, const RegisterHistory& history) {
    const Frame& frame = scene.frame();
    const Address entry = frame.entry->start;
    if (!history.save) {
        return {history.restore, tell_misloaded_link(scene.namer(), entry, history)};
    }
    if (const Block* helper = frame.unbalanced_return; helper != nullptr && scene.sp != frame.entry_sp) {
        const Address exit = helper->last_instruction();
        return {exit,
                {.message = text("{} returns with sp changed, and {} then loads x30 from the wrong place",
                                 scene.routine(exit), routine),
                 .label = "sp is not what it was at the call",
                 .notes = {text("x30 is loaded at {}", scene.place(history.restore))},
                 .fix = "free exactly as much stack as was allocated, on every path to this instruction"}};
    }
    const bool is_of_slot =
        history.mistake == Mistake::slot_overwritten && (history.overwrite || scene.sp == frame.entry_sp);
    if (is_of_slot || history.mistake == Mistake::half_saved || history.mistake == Mistake::half_restored) {
        Story story = tell_misloaded_link(scene.namer(), entry, history);
        story.notes = is_of_slot ? with_suspect(scene, history, story.notes) : story.notes;
        return {history.culprit, story};
    }
    Story story = tell_misloaded_link(scene.namer(), entry, {.mistake = Mistake::wrong_slot, .save = history.save});
    if (scene.sp != frame.entry_sp) {
        story.notes.push_back(
            text("at the return sp is {} than it was at the call", describe_distance(scene.sp, frame.entry_sp)));
        story.notes.push_back(describe_sp_moves(scene));
        story.fix =
            "free exactly as much stack as was allocated, so that sp is back at the saved x30 when it is loaded";
    }
    return {history.restore, story};
}

Diagnosis diagnose(const Scene& scene, const Block& last, const RegisterHistory& history, Address target) {
    const Frame& frame = scene.frame();
    const std::string routine = scene.routine(frame.entry->start);
    if (returns_into_own_body(scene, target) &&
        !(history.save && history.restore && history.restore == history.last_write)) {
        return {target - instruction_size, tell_lost_link(scene.namer(), frame.entry->start, history)};
    }
    // The code that returns is the caller's own epilogue, reached by a jump.
    const std::size_t outer = scene.stack.find(scene.sp, target);
    if (const Block& call = *frame.call_site;
        outer != 0 && last.start >= call.end() && !frame.saved.contains(Register::lr) &&
        (frame.entry->origin.entry != Entry::linkable || last.start < frame.entry->start)) {
        return {
            call.last_instruction(),
            {.message = text("{} never returns from this call", routine),
             .label = "a call, which expects a return",
             .fix = text("if this is meant as a jump, write `b`; otherwise end {} with `ret`, and not with a jump back",
                         routine)}};
    }
    if (last.exit_register != Register::lr || !history.last_write) {
        return {scene.exit_of(last), tell_wrong_way_back(scene.namer(), frame.entry->start, last.exit_register)};
    }
    if (history.last_write == history.restore) {
        Diagnosis diagnosis = diagnose_restore(scene, routine, history);
        const RegisterHistory fp = history_of(scene, Register::fp, 0);
        if (last.sp_source == SpSource::frame_pointer && fp.first_write == fp.restore) {
            diagnosis.story.fix =
                "sp is taken from x29, which this routine never set: add `mov x29, sp` after the save";
        }
        return diagnosis;
    }
    return {history.last_write, tell_overwritten_link(scene.namer(), frame.entry->start, frame.return_address.value)};
}

} // namespace

bool returns_into_own_body(const Scene& scene, Address target) {
    const Frame& frame = scene.frame();
    if (frame.last_call == nullptr || frame.is_root()) {
        return false;
    }
    if (target == frame.last_call->end()) {
        return true;
    }
    // In a recursion, outer frames have return addresses in this routine too.
    const Symbol* routine = scene.context.locator.routine_at(target - instruction_size);
    return routine != nullptr && !frame.entry->origin.trusted &&
           routine == scene.context.locator.routine_at(frame.entry->start) &&
           scene.decode(target - instruction_size).is_call() && scene.stack.find(scene.sp, target) == 0 &&
           !frame.saved.contains(Register::lr);
}

bool report_bad_return(const Scene& scene, const Block& last, Address target) {
    const Frame& frame = scene.frame();
    RuleContext& context = scene.context;
    const RegisterHistory history = history_of(scene, Register::lr, frame.return_address.value);
    const bool lost_by_itself = returns_into_own_body(scene, target) && !history.restore;
    const RegisterSet relied_on = scene.decode(history.last_write).reads |
                                  RegisterSet{Register::sp, Register::fp, Register::lr, last.exit_register};
    const bool follows_from_other_fault =
        (frame.damaged.intersects(relied_on) || scene.has_misplaced_frame()) && !lost_by_itself;
    if (follows_from_other_fault) {
        return context.log.last_error().has_value(); // If there is none, the user allowed that fault.
    }
    Diagnosis diagnosis = diagnose(scene, last, history, target);
    return context.log.report({Rule::return_address, diagnosis.culprit, frame.entry->start}, [&] {
        Story& story = diagnosis.story;
        story.location = scene.locate(diagnosis.culprit);
        const bool is_code = scene.memory().accessible(target, 1, Access::execute) != 0;
        std::string destination =
            is_code ? "to " + scene.place(target) : text("to {} ({})", target, context.locator.describe_memory(target));
        if (target == diagnosis.culprit + instruction_size) {
            destination = "back to the instruction after this one";
        }
        story.notes.push_back(
            text("the return at {} goes {}, and not to the caller", scene.place(scene.exit_of(last)), destination));
        story.calls = scene.callers();
        return story;
    });
}

bool report_missing_return(const Scene& scene, Address last_instruction) {
    return scene.context.log.report({Rule::return_address, last_instruction, scene.entry_of(last_instruction)}, [&] {
        Story story = tell_missing_return(scene.namer(), last_instruction);
        story.calls = scene.callers();
        return story;
    });
}

} // namespace abide
