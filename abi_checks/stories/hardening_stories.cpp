#include "abi_checks/stories/hardening_stories.hpp"

#include "abi_checks/stories/stack_stories.hpp"

namespace abide {
namespace {

std::string stated_place(UnwindRow::Place place, Register reg) {
    switch (place.kind) {
    case UnwindRow::Place::Kind::on_stack:
        return text("at the frame's address {:+}", place.where);
    case UnwindRow::Place::Kind::in_register:
        return "in " + name_of(register_of_column(static_cast<unsigned>(place.where)));
    default:
        return text("still in {}", name_of(reg));
    }
}

Story tell_wrong_frame_address(const WrongUnwindRow& wrong) {
    const Register base = wrong.mismatch.reg;
    Story story{.message = "has the wrong address for its frame",
                .notes = {text("the table says that sp at the call was {}{:+}", name_of(base), wrong.row.cfa_offset)}};
    for (const Register reg : {base, Register::sp, Register::fp}) {
        if (const Value& value = wrong.state[reg]; value.is_entry_of(Register::sp)) {
            story.label = text("after this, sp at the call is {}{:+}", name_of(reg), -value.offset);
            story.fix = text("put `.cfi_def_cfa {}, {}` after this instruction", name_of(reg), -value.offset);
            return story;
        }
    }
    story.label = text("after this, {} is at no fixed distance from sp at the call", name_of(base));
    story.fix = "set x29 with `mov x29, sp` before this, and put `.cfi_def_cfa_register x29` after that";
    return story;
}

Story tell_wrong_place(const WrongUnwindRow& wrong) {
    const Register reg = wrong.mismatch.reg;
    const std::string name = name_of(reg);
    Story story{.message = text("has the wrong place for the caller's {}", name),
                .operand = reg,
                .label = text("after this, it is in {}", name),
                .notes = {text("the table says that it is {}", stated_place(place_in_row(wrong.row, reg), reg))},
                .fix = text("put `.cfi_restore {}` after this instruction", name)};
    for (const StackSlot& slot : wrong.state.slots()) {
        if (slot.value.kind != Value::Kind::opaque && slot.value.all_traces().contains(reg) &&
            slot.base == index_of(Register::sp)) {
            story.label = text("saves {} at the frame's address {:+}", name, slot.offset);
            story.fix = text("put `.cfi_offset {}, {}` after this instruction", name, slot.offset);
        }
    }
    return story;
}

} // namespace

Story tell_unbalanced_signing(const Namer& namer, const UnbalancedSigning& found) {
    const auto& [pc, signing, is_signed, was_key_b, has_same_key, sp, sp_when_signed, signed_at] = found;
    const std::string routine = namer.routine(pc);
    const char key = was_key_b ? 'b' : 'a';
    Story story{.message = text("{} leaves with its return address still signed", routine),
                .location = namer.locate(pc),
                .label = "x30 has not been authenticated on this path",
                .notes = {signed_at ? text("x30 was signed at {}", namer.place(signed_at)) : ""},
                .fix = text("put `auti{}sp` before this instruction", key)};
    if (signing.action == Signing::Action::sign) {
        story.message = text("{} signs its return address twice", routine);
        story.label = "x30 is signed already";
        story.fix = "sign it once, on entry, and jump past that instruction";
    } else if (!is_signed) {
        story.message = text("{} authenticates a return address that is not signed", routine);
        story.label = "x30 has no signature on this path";
        story.notes.clear();
        story.fix =
            text("sign it on entry with `paci{}sp`, and authenticate it once", signing.uses_key_b() ? 'b' : 'a');
    } else if (signing.action == Signing::Action::authenticate) {
        story.message =
            text("{} authenticates its return address with another {}", routine, has_same_key ? "sp" : "key");
        story.label = has_same_key && sp_when_signed
                          ? text("sp is {} than it was then", describe_distance(sp, *sp_when_signed))
                          : "this does not match the instruction that signed it";
        story.fix = has_same_key ? "sign before the frame is made, and authenticate after it is freed"
                                 : text("use `paci{0}sp` and `auti{0}sp`", key);
    }
    std::erase(story.notes, "");
    return story;
}

Story tell_lost_variant_register(const Namer& namer, const LostVariantRegister& lost, const Instruction& culprit) {
    std::vector<std::string> names;
    names.reserve(lost.registers.size());
    for (const Register reg : lost.registers) {
        names.push_back(is_vector(reg) ? (lost.is_sve_pcs ? 'z' : 'v') + name_of(reg).substr(1) : name_of(reg));
    }
    const Register first = lost.registers.front();
    const std::string whole = name_of(first, lost.is_sve_pcs ? largest_vector_size : segment_size);
    Story story{.message = text("{} does not preserve all of {}", namer.routine(lost.culprit), prose_list(names)),
                .location = namer.locate(lost.culprit),
                .operand = first,
                .label = "overwritten here",
                .notes = {lost.is_sve_pcs
                              ? "it follows the SVE PCS, so its caller may keep values in z8-z23 and p4-p15"
                              : "it is marked `.variant_pcs`, so its caller may keep whole vectors in v8-v23",
                          text("it was called at {}", namer.place(lost.call))},
                .fix = text("save it with `str {0}` and restore it with `ldr {0}`, or use {1}", whole,
                            is_vector(first) ? "one of the registers 24 to 31" : "one of p0-p3")};
    if (culprit.is_call()) {
        story.label = "this callee need not preserve it";
        story.fix = text("save it with `str {}` before the call, as all the others that the caller may rely on", whole);
    } else if (culprit.memory && culprit.memory->base == Register::sp) {
        story.label = "this restores only a part, and clears the rest";
    }
    return story;
}

Story tell_missing_pad(const Namer& namer, Address target, Address jump, std::string why) {
    return {.message =
                text("{} has no landing pad{}", namer.routine(target), jump ? " where an indirect jump arrives" : ""),
            .location = namer.locate(target),
            .label = text("an indirect {} to this instruction raises SIGILL", jump ? "jump" : "call"),
            .notes = {text("its file claims BTI, and {}",
                           jump ? text("the jump at {} can come here", namer.place(jump)) : std::move(why))},
            .fix = jump ? "put `bti j` before it, which any assembler takes as `hint #36`"
                        : "put `bti c` before it, which any assembler takes as `hint #34`"};
}

Story tell_wrong_unwind_row(const Namer& namer, const WrongUnwindRow& wrong) {
    Story story{
        .message = "is wrong about whether x30 is signed",
        .label = text("after this, x30 is {}signed", wrong.row.is_link_signed ? "not " : ""),
        .fix = "put `.cfi_negate_ra_state` after each instruction that signs or authenticates x30, and nowhere else"};
    if (wrong.mismatch.kind == UnwindMismatch::Kind::frame_address) {
        story = tell_wrong_frame_address(wrong);
    } else if (wrong.mismatch.kind == UnwindMismatch::Kind::place_of_register) {
        story = tell_wrong_place(wrong);
    }
    story.message = text("the unwind table of {} {}", namer.routine(wrong.instruction), story.message);
    story.location = namer.locate(wrong.culprit);
    story.notes.push_back(text("an exception or a backtrace goes wrong at {}", namer.place(wrong.instruction)));
    if (wrong.is_compact) {
        story.notes.emplace_back(
            "the table is Apple's compact encoding, which the assembler works out from the .cfi directives");
    }
    return story;
}

Story tell_wrong_go_frame_size(const Namer& namer, Address culprit, std::int64_t stated, std::int64_t actual) {
    return {.message = text("Go's table has the wrong size for the frame of {}", namer.routine(culprit)),
            .location = namer.locate(culprit),
            .label = text("after this the frame has {} bytes, and the table says {}", actual, stated),
            .notes = {"the garbage collector, a traceback and the growth of a stack all go by that size"},
            .fix = "ask for stack space on the TEXT line, as in $32-24, and leave RSP alone"};
}

Story tell_missing_unwind_table(const Namer& namer, Address call) {
    return {.message = text("{} makes calls and has no unwind table", namer.routine(call)),
            .location = namer.locate(call),
            .label = "an exception or a backtrace from this callee stops here",
            .fix = "put the routine between `.cfi_startproc` and `.cfi_endproc`, and describe its frame with "
                   "`.cfi_def_cfa_offset` and `.cfi_offset`"};
}

} // namespace abide
