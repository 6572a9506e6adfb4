// callee-saved-gpr, callee-saved-fpr, frame-pointer-restored, sp-restored and fpcr-preserved.
#include "abi_checks/rules/register_history.hpp"
#include "abi_checks/rules/rules.hpp"

#include <algorithm>

namespace abide {
namespace {

/// One return that is being judged.
struct Return {
    const Scene& scene;
    Address exit; ///< The `ret`, or the user's tail call if a library returned for it.
    bool by_tail_call;
    Severity severity;

    [[nodiscard]] Address entry() const { return scene.frame().entry->start; }
    [[nodiscard]] std::string exit_phrase() const {
        return text("{} at {}", by_tail_call ? "left by a tail call" : "returned", scene.place(exit));
    }
    [[nodiscard]] std::uint64_t entry_value(Register reg) const { return scene.entry_value(scene.stack.depth(), reg); }
    /// The routine that holds the instruction if it is public, and otherwise the one that the user's caller sees.
    [[nodiscard]] Address answerable_for(Address instruction) const {
        const Symbol* symbol = scene.context.locator.routine_at(instruction);
        return symbol != nullptr && symbol->visibility != Visibility::local && !symbol->name.starts_with("OUTLINED_")
                   ? scene.entry_of(instruction)
                   : entry();
    }
    void finish(Story& story) const {
        if (severity == Severity::warning) {
            story.notes.emplace_back("this is only a warning: the routine is reached through a pointer, and nothing "
                                     "shows that it is public");
        }
        story.calls = scene.callers();
    }
};

/// The register whose saved value this one got, if any.
Register mistaken_for(const Return& ending, Register reg) {
    const std::uint64_t value = ending.scene.cpu().read(reg);
    for (const Register other : ending.scene.frame().saved) {
        if (other != reg &&
            value == (other == Register::lr ? ending.scene.frame().return_address.value : ending.entry_value(other))) {
            return other;
        }
    }
    return Register::none;
}

Story tell_register(const Return& ending, Register reg, RegisterSet registers, const RegisterHistory& history) {
    const Scene& scene = ending.scene;
    std::vector<std::string> values;
    for (const Register each : registers) {
        values.push_back(text("{} = {:#x}", name_of(each), scene.cpu().read(each)));
    }
    Story story = tell_lost_register(scene.namer(), {reg, registers, history, ending.answerable_for(history.culprit),
                                                     ending.entry(), ending.exit, ending.entry_value(reg),
                                                     mistaken_for(ending, reg), scene.frame().last_call != nullptr});
    if (history.mistake == Mistake::slot_overwritten) {
        story.notes = with_suspect(scene, history, story.notes);
    }
    const bool by_luck = scene.cpu().read(reg) == ending.entry_value(reg);
    story.notes.push_back(
        text("{} with {}{}", ending.exit_phrase(), prose_list(values), by_luck ? ", the same value only by luck" : ""));
    ending.finish(story);
    return story;
}

bool restore_failed(const RegisterHistory& history) {
    return history.mistake == Mistake::wrong_slot || history.mistake == Mistake::slot_overwritten;
}

/// A restore that fails because sp, x29 or the slot is wrong is part of that other fault, and so is a missing pop.
bool follows_from_other_fault(const Return& ending, Register reg, const RegisterHistory& history) {
    const Frame& frame = ending.scene.frame();
    if (restore_failed(history)) {
        return ending.scene.sp != frame.entry_sp || ending.scene.has_misplaced_frame() ||
               frame.damaged.intersects({reg, Register::sp, Register::fp});
    }
    if (history.mistake == Mistake::not_restored) {
        return history.slot.start >= ending.scene.sp && history.slot.start < frame.entry_sp;
    }
    return frame.damaged.contains(reg) && history.mistake != Mistake::never_saved &&
           history.last_write == history.restore;
}

struct Cause {
    RegisterHistory history;
    Register reg; ///< The one that the history is about.
    RegisterSet registers;
    std::vector<Address> other_culprits;
};

/// One instruction may hit several registers, and one missing or misplaced load or store may stand for a whole
/// prologue or epilogue.
bool is_same_cause(const Scene& scene, const Cause& first, const Cause& second) {
    const RegisterHistory& one = first.history;
    const RegisterHistory& other = second.history;
    if (one.culprit == other.culprit || (restore_failed(one) && restore_failed(other))) {
        return true;
    }
    if (one.mistake != other.mistake) {
        return false;
    }
    if (one.mistake == Mistake::never_saved && rule_for_preserving(first.reg) == rule_for_preserving(second.reg) &&
        scene.entry_of(one.culprit) == scene.entry_of(other.culprit)) {
        return true;
    }
    return one.mistake == Mistake::not_restored || (one.restore && one.restore == other.restore);
}

/// Whether no finding has listed this cause beside another, on a path that wrote more registers.
bool is_new_cause(const Return& ending, const Cause& cause) {
    const Scene& scene = ending.scene;
    const Address culprit = cause.history.culprit;
    if (cause.history.mistake == Mistake::not_restored) {
        // Whichever write came first on this path, the missing restore is the same.
        return scene.is_first_at(Rule::callee_saved_gpr, ending.exit, culprit);
    }
    if (cause.history.mistake != Mistake::never_saved) {
        return true;
    }
    bool is_new = scene.is_first_at(rule_for_preserving(cause.reg), culprit, culprit);
    for (const Address other : cause.other_culprits) {
        is_new = scene.is_first_at(rule_for_preserving(cause.reg), other, culprit) || is_new;
    }
    return is_new;
}

void check_registers(const Return& ending, RegisterSet changed) {
    const Scene& scene = ending.scene;
    std::vector<Cause> suspects;
    for (const Register reg : changed) {
        if (const RegisterHistory history = history_of(scene, reg, ending.entry_value(reg));
            !follows_from_other_fault(ending, reg, history)) {
            suspects.push_back({history, reg, {reg}});
        }
    }
    std::ranges::sort(suspects, {}, [](const Cause& cause) { return std::pair(cause.history.culprit, cause.reg); });
    std::vector<Cause> causes;
    for (const Cause& suspect : suspects) {
        const auto same =
            std::ranges::find_if(causes, [&](const Cause& cause) { return is_same_cause(scene, cause, suspect); });
        if (same != causes.end()) {
            same->registers.add(suspect.reg);
            same->other_culprits.push_back(suspect.history.culprit);
        } else {
            causes.push_back(suspect);
        }
    }
    for (const Cause& cause : causes) {
        const Address culprit = cause.history.culprit;
        if (is_new_cause(ending, cause)) {
            scene.context.log.report(
                {cause.history.overwritten_by_callee ? Rule::saved_slot_overwrite : rule_for_preserving(cause.reg),
                 culprit, ending.answerable_for(culprit), ending.severity},
                [&] { return tell_register(ending, cause.reg, cause.registers, cause.history); });
        }
    }
}

void check_sp(const Return& ending, RegisterSet changed) {
    const Scene& scene = ending.scene;
    const Frame& frame = scene.frame();
    // An odd amount in the prologue alone has been reported where it misaligned sp.
    const Misalignment& misalignment = scene.stack.misalignment;
    const bool reported_as_misaligned =
        (scene.sp - frame.entry_sp) % scene.context.policy.platform.stack_alignment != 0 &&
        scene.context.log.has_reported(Rule::sp_aligned_call, misalignment.instruction) &&
        scene.entry_of(misalignment.instruction) == frame.entry->start;
    if (scene.sp == frame.entry_sp || frame.damaged.intersects({Register::sp, Register::fp}) ||
        reported_as_misaligned || (scene.has_misplaced_frame() && scene.sp > frame.entry_sp)) {
        return;
    }
    scene.context.log.report(
        {Rule::sp_restored, ending.exit, ending.answerable_for(ending.exit), ending.severity}, [&] {
            const bool low = scene.sp < frame.entry_sp;
            Story story = tell_unrestored_sp(scene.namer(), ending.answerable_for(ending.exit), ending.exit,
                                             scene.sp.distance_from(frame.entry_sp));
            story.label = text("sp is {}, and was {}", scene.sp, frame.entry_sp);
            if (const std::string moves = describe_sp_moves(scene); !moves.empty()) {
                story.notes.push_back(moves);
            }
            if (const auto left_on_stack = names_of(changed & frame.saved); low && !left_on_stack.empty()) {
                story.fix = text("restore {} and {}", prose_list(left_on_stack), story.fix);
            }
            if (const Block* helper = frame.unbalanced_return) {
                story.notes.push_back(describe_unbalanced(scene, *helper));
            }
            ending.finish(story);
            return story;
        });
}

std::string describe_fpcr_change(std::uint64_t before, std::uint64_t after) {
    struct Field {
        std::uint64_t mask;
        const char* name;
    };
    constexpr std::array<Field, 5> fields{{{3U << 22, "the rounding mode"},
                                           {1U << 24, "flush-to-zero"},
                                           {1U << 19, "half-precision flush-to-zero"},
                                           {1U << 25, "default-NaN mode"},
                                           {1U << 26, "the half-precision format"}}};
    std::vector<std::string> names;
    for (const Field& field : fields) {
        if (((before ^ after) & field.mask) != 0) {
            names.emplace_back(field.name);
        }
    }
    return names.empty() ? "reserved bits" : prose_list(names);
}

void check_fpcr(const Return& ending) {
    const Scene& scene = ending.scene;
    const std::uint64_t before = ending.entry_value(Register::fpcr);
    const Address culprit = history_of(scene, Register::fpcr, before).first_write;
    scene.context.log.report({Rule::fpcr_preserved, culprit, ending.answerable_for(culprit), ending.severity}, [&] {
        const std::uint64_t after = scene.cpu().read(Register::fpcr);
        Story story = tell_changed_fpcr(scene.namer(), ending.answerable_for(culprit), culprit,
                                        describe_fpcr_change(before, after), before);
        story.notes = {text("{} with FPCR = {:#x}", ending.exit_phrase(), after)};
        ending.finish(story);
        return story;
    });
}

/// Only debug information tells a preserve_none function from a faulty one, and it is read only when it matters.
bool has_own_convention(const Scene& scene) {
    const Block* entry = scene.frame().entry;
    const auto [known, is_new] = scene.context.has_own_convention.try_emplace(entry);
    if (const Module* module = entry->origin.module; is_new && entry->origin.author == Author::compiler) {
        known->second = module->image->debug_info().has_own_convention(module->unslid(entry->start));
    }
    return known->second;
}

} // namespace

bool check_preservation(const Scene& scene, const Block& last, Changes changes) {
    if (has_own_convention(scene)) {
        return false;
    }
    const Frame& frame = scene.frame();
    const Address exit = scene.exit_of(last);
    const Return ending{scene, exit, exit != last.last_instruction(),
                        frame.call_class == CallClass::doubtful ? Severity::warning : Severity::error};
    check_registers(ending, changes.registers);
    check_sp(ending, changes.registers);
    if (changes.fpcr) {
        check_fpcr(ending);
    }
    return true;
}

} // namespace abide
