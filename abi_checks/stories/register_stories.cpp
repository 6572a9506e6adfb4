#include "abi_checks/stories/register_stories.hpp"

namespace abide {
namespace {

constexpr const char* save_link_fix = "save x30 on entry with `stp x29, x30, [sp, #-16]!`, and restore it before "
                                      "returning with `ldp x29, x30, [sp], #16`";

std::string held_on_entry(std::optional<std::uint64_t> value, const std::string& routine) {
    return text("held {} when {} was called", value ? text("{:#x}", *value) : "the caller's value", routine);
}

std::string never_saved_fix(Register reg, const std::string& names, bool several, bool needs_saves) {
    if (reg == Register::fp) {
        return "save it with `stp x29, x30, [sp, #-16]!` on entry and restore it with `ldp x29, x30, [sp], #16`";
    }
    const std::string fix = text("save {} on entry and restore {} before `ret`", names, several ? "them" : "it");
    return needs_saves ? fix
                       : text("{}, or use {}{}", fix, several ? "" : "one of ", is_vector(reg) ? "v16-v31" : "x9-x15");
}

Story tell_mistake(const Namer& namer, const LostRegister& loss) {
    constexpr std::size_t scratch_registers = 7;
    const Register reg = loss.reg;
    const RegisterHistory& history = loss.history;
    const std::vector<std::string> all_names = names_of(loss.registers);
    const std::string names = prose_list(all_names);
    const bool several = all_names.size() > 1;
    const std::string routine = namer.routine(loss.routine);
    const std::string name = name_of(reg);
    const std::string held = held_on_entry(loss.entry_value, routine);
    const std::string unrestored =
        text("{} overwrites {} and returns without restoring {}", routine, names, several ? "them" : "it");
    const std::string saved_at = history.save ? text("{} was saved at {}", name, namer.place(history.save)) : "";
    switch (history.mistake) {
    case Mistake::never_saved:
        return {.message = unrestored,
                .label = held,
                .fix = never_saved_fix(reg, names, several, loss.makes_calls || all_names.size() > scratch_registers)};
    case Mistake::not_restored:
        return {.message = unrestored,
                .label = held,
                .notes = {saved_at + ", and is not loaded again on this path"},
                .fix = text("restore {} before {}", names, namer.place(loss.exit))};
    case Mistake::written_after_restore:
        return {.message = unrestored,
                .label = held,
                .notes = {saved_at, text("it was last loaded at {}, before this", namer.place(history.restore))},
                .fix = text("restore {} from where it was saved, after its last use", names)};
    case Mistake::saved_too_late:
        return {.message = text("{} overwrites {} before saving it", routine, names),
                .label = held,
                .notes = {text("the store at {} saves the new value", namer.place(history.save))},
                .fix = "move the save above this instruction"};
    case Mistake::half_saved:
        return {
            .message = text("{} saves only part of {}", routine, names),
            .label = text("all 64 bits {}", held),
            .fix = text("save and restore {}, not {}", name, name_of(reg, static_cast<unsigned>(history.slot.size())))};
    case Mistake::half_restored:
        return {.message = text("{} restores only part of {}", routine, names),
                .label = text("all 64 bits {}", held),
                .notes = {saved_at},
                .fix = text("load the whole of {}", name)};
    case Mistake::slot_overwritten:
        return {.message = history.overwritten_by_callee
                               ? text("{} overwrites the {} that {} saved", routine, names, namer.routine(loss.owner))
                               : text("{} restores {} from a slot that has been overwritten", routine, names),
                .label = history.overwrite ? text("this store hits the saved {}", name)
                                           : text("the slot no longer holds {:#x}", loss.entry_value.value_or(0)),
                .notes = {saved_at},
                .fix = "keep variables and buffers clear of the save slots; the frame may be too small"};
    case Mistake::wrong_slot:
        break;
    }
    const Register other = loss.mistaken_for;
    return {.message = text("{} restores {} from the wrong place", routine, names),
            .label = other != Register::none ? text("gets the saved {}", name_of(other)) : held,
            .notes = {saved_at},
            .fix = wrong_slot_fix};
}

} // namespace

Rule rule_for_preserving(Register reg) {
    if (reg == Register::fp) {
        return Rule::frame_pointer_restored;
    }
    return is_vector(reg) ? Rule::callee_saved_fpr : Rule::callee_saved_gpr;
}

Story tell_lost_register(const Namer& namer, const LostRegister& loss) {
    Story story = tell_mistake(namer, loss);
    story.location = namer.locate(loss.history.culprit);
    story.operand = loss.history.overwrite ? Register::none : loss.reg;
    if (namer.entry_of(loss.history.culprit) != loss.routine) {
        story.notes.push_back(text("{} is private and may change registers, but {} lets the change out",
                                   story.location.routine(), namer.routine(loss.routine)));
    }
    return story;
}

Story tell_lost_link(const Namer& namer, Address routine, const RegisterHistory& history) {
    const std::string name = namer.routine(routine);
    Story story{.message = text("{} loses its return address", name),
                .label = "overwrites x30, the return address",
                .fix = save_link_fix};
    if (history.save && history.restore) {
        story.message = text("{} makes this call after it has restored x30", name);
        story.notes = {text("x30 was restored at {}", namer.place(history.restore))};
        story.fix = "move the epilogue below the call; or, if nothing is left to do, jump with `b`";
    } else if (history.save) {
        story.message = text("{} returns without reloading x30 after this call", name);
        story.notes = {text("x30 was saved at {}", namer.place(history.save))};
        story.fix = "load x30 from the stack before every `ret` and tail call";
    }
    return story;
}

Story tell_misloaded_link(const Namer& namer, Address routine, const RegisterHistory& history) {
    const std::string name = namer.routine(routine);
    if (!history.save) {
        return {.message = text("{} loads x30 from the stack, where it never saved it", name),
                .operand = Register::lr,
                .label = "this is not the return address",
                .fix = "save x30 on entry, on every path that comes here, or do not load it"};
    }
    const std::string saved_at = text("x30 was saved at {}", namer.place(history.save));
    switch (history.mistake) {
    case Mistake::half_saved:
    case Mistake::half_restored:
        return {.message = text("{} keeps only half of its return address", name),
                .operand = Register::lr,
                .label = "an address has 64 bits",
                .fix = "save and restore x30, not w30"};
    case Mistake::slot_overwritten:
        return {
            .message = text("the return address that {} saved is overwritten", name),
            .label = history.overwrite ? "this store hits the saved x30" : "the slot has changed since the save",
            .notes = {saved_at},
            .fix = "keep variables and buffers clear of the saved x29 and x30; the frame or a buffer may be too small"};
    default:
        return {.message = text("{} restores x30 from the wrong place", name),
                .operand = Register::lr,
                .label = "this is not the return address",
                .notes = {saved_at},
                .fix = wrong_slot_fix};
    }
}

Story tell_overwritten_link(const Namer& namer, Address routine, std::optional<std::uint64_t> entry_value) {
    return {.message = text("{} overwrites x30, its return address", namer.routine(routine)),
            .operand = Register::lr,
            .label = held_on_entry(entry_value, namer.routine(routine)),
            .fix = text("use another register, or {}", save_link_fix)};
}

Story tell_wrong_way_back(const Namer& namer, Address routine, Register target) {
    return {.message = text("{} does not return to its caller", namer.routine(routine)),
            .operand = target,
            .label = "does not hold the return address",
            .fix = "keep the value that x30 has on entry where no call changes it, and return to that"};
}

Story tell_missing_return(const Namer& namer, Address last_instruction) {
    return {.message = text("{} runs off the end of its code", namer.routine(last_instruction)),
            .location = namer.locate(last_instruction),
            .label = "the last instruction, and no return",
            .notes = {"execution goes on into whatever the linker put next"},
            .fix = "add `ret` after it"};
}

Story tell_changed_fpcr(const Namer& namer, Address routine, Address write, std::string_view part,
                        std::optional<std::uint64_t> entry_value) {
    return {.message = text("{} changes {}{}FPCR and returns without restoring it", namer.routine(routine), part,
                            part.empty() ? "" : " in "),
            .location = namer.locate(write),
            .operand = Register::fpcr,
            .label = held_on_entry(entry_value, namer.routine(routine)),
            .fix = "keep the old value with `mrs`, and put it back with `msr` before `ret`"};
}

Story tell_reserved_register(const Namer& namer, Address instruction, Register reg, bool is_written) {
    return {.message = text("{} {} {}, which macOS reserves", namer.routine(instruction),
                            is_written ? "writes" : "relies on", name_of(reg)),
            .location = namer.locate(instruction),
            .operand = reg,
            .label = "the system may change it at any instruction",
            .notes = {"saving and restoring it does not help"},
            .fix = "use one of x9-x17 for it throughout the routine, or save one of x19-x28 and use that"};
}

} // namespace abide
