"""Ways to break correct AArch64 assembly for Linux, and a witness that tells without abide whether a break happens."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

KEPT = r"(?:x(?:19|2\d|30)|d(?:8|9|1[0-5]))"
TRANSFER = re.compile(rf"^(st|ld)[pr] ({KEPT}(?:, {KEPT})?), \[sp(?:, #?(-?\d+))?\](!|, #?\d+)?$")
EXTENSIONS = [
    (r"^[su]xtw x(\d+), w([0-7])$", r"mov x\1, x\2"),
    (r"^[su]xt[bh] w(\d+), w([0-7])$", r"mov w\1, w\2"),
    (r"^[su]xt[bh] x(\d+), w([0-7])$", r"mov x\1, x\2"),
    (r"^and ([wx]\d+, [wx][0-7]), #?(?:255|65535|0xff|0xffff)$", r"mov \1"),
    (r"^(.*x\d+), w([0-7]), [su]xtw #?(\d)(\]?)$", r"\1, x\2, lsl \3\4"),
    (r"^(.*x\d+), w([0-7]), [su]xt[bhw](\]?)$", r"\1, x\2\3"),
    (r"^[su]bfiz (x\d+, x[0-7], #?\d), #?(?:8|16|32)$", r"lsl \1"),
]


@dataclass
class Routine:
    """A global routine. Lines count from 0, and `code` holds its instructions in one spelling."""

    name: str
    label: int
    code: dict[int, str] = field(default_factory=dict)

    def naming(self, registers: list[str]) -> set[int]:
        patterns = [("[wx]" if each[0] == "x" else "[bhsdqv]") + each[1:] for each in registers]
        return {line for line, text in self.code.items() if re.search(rf"\b({'|'.join(patterns)})\b", text)}

    def matching(self, pattern: str) -> set[int]:
        return {line for line, text in self.code.items() if re.search(pattern, text)}


@dataclass
class Transfer:
    line: int
    registers: list[str]
    offset: int
    moves_sp_by: int


@dataclass
class Mutant:
    kind: str
    routine: Routine
    edits: dict[int, str]
    rules: set[str]  # The right ones.
    lines: set[int]  # The right ones.
    traps: dict[int, str] = field(default_factory=dict)  # More edits, with which the witness makes the break show.


def routines_in(lines: list[str]) -> list[Routine]:
    texts = [" ".join(line.split("//")[0].split()) for line in lines]
    exported = {text.split()[1] for text in texts if text.startswith((".globl ", ".global "))}
    found = [Routine("", 0)]
    for number, text in enumerate(texts):
        if label := re.fullmatch(r"([A-Za-z_][\w.$]*):", text):
            found.append(Routine(label[1], number))
        elif re.match(r"[a-z]", text):
            found[-1].code[number] = text
    return [routine for routine in found if routine.name in exported and routine.code]


def saves_and_restores(routine: Routine) -> Iterator[tuple[Transfer, list[Transfer]]]:
    stores: list[Transfer] = []
    loads: list[Transfer] = []
    for line, text in routine.code.items():
        if match := TRANSFER.match(text):
            offset, tail = int(match[3] or 0), match[4] or ""
            moved = offset if tail == "!" else int(tail.strip(", #") or 0)
            (stores if match[1] == "st" else loads).append(Transfer(line, match[2].split(", "), 0 if moved else offset, moved))
    for store in stores:
        restores = [load for load in loads if (load.registers, load.offset) == (store.registers, store.offset)]
        if restores and store.line == min(routine.naming(store.registers)):
            yield store, restores


def rules_for(registers: list[str]) -> set[str]:
    special = {"x29": "frame-pointer-restored", "x30": "return-address"}
    return {special.get(each, "callee-saved-gpr" if each[0] == "x" else "callee-saved-fpr") for each in registers}


def without(transfer: Transfer) -> str:
    return f"add sp, sp, {transfer.moves_sp_by}" if transfer.moves_sp_by else "nop"


def broken_saves(routine: Routine) -> Iterator[Mutant]:
    calls = routine.matching(r"^blr? ")
    for save, restores in saves_and_restores(routine):
        rules = rules_for(save.registers)
        # A line that is gone cannot be pointed at, so a use of its registers is right. A call writes x30.
        uses = routine.naming(save.registers) | (calls if "x30" in save.registers else set())
        yield Mutant("Drop a save", routine, {save.line: without(save)}, rules, uses)
        halves = ", ".join({"x": "w", "d": "s"}[each[0]] + each[1:] for each in save.registers)
        halved = routine.code[save.line].replace(", ".join(save.registers), halves)
        yield Mutant("Save half a register", routine, {save.line: halved}, rules, {save.line})
        for restore in restores:
            yield Mutant("Drop a restore", routine, {restore.line: without(restore)}, rules, uses)
            if len(save.registers) == 2:
                swapped = routine.code[restore.line].replace(", ".join(save.registers), ", ".join(save.registers[::-1]))
                yield Mutant("Swap a pair", routine, {restore.line: swapped}, rules, {restore.line})


def broken_frames(routine: Routine) -> Iterator[Mutant]:
    kind = "Change a frame's size"
    pairs = list(saves_and_restores(routine))
    for save, restores in pairs:
        size = -save.moves_sp_by
        if size <= 0 or any(restore.moves_sp_by != size for restore in restores):
            continue

        def resized(transfers: list[Transfer], by: int) -> dict[int, str]:
            return {each.line: re.sub(rf"{size}(\]!)?$", rf"{size + by}\1", routine.code[each.line]) for each in transfers}

        exits = routine.matching(r"^(ret|br? )")
        # What was pushed before is then popped from the wrong place.
        rules = {"sp-restored"}.union(*(rules_for(other.registers) for other, _ in pairs if other.line < save.line))
        yield Mutant(kind, routine, resized([save], 16), rules, {save.line} | exits)
        yield Mutant(kind, routine, resized(restores, -16), rules, {each.line for each in restores} | exits)
        # The witness cannot see these two, so it only has to reach the next use of sp.
        if uses := sorted(line for line in routine.matching(r"\[sp|^blr? ") if line > save.line):
            rules = {"sp-aligned-access", "sp-aligned-call"}
            yield Mutant(kind, routine, resized([save, *restores], 8), rules, {save.line}, {uses[0]: "brk 0"})
        if outside := {other.line for other, _ in pairs if other.offset >= size - 16 > 0 and other.line > save.line}:
            rules = {"caller-frame-write", "saved-slot-overwrite"}
            lines = {save.line} | routine.matching(r"^st.*\[(sp|x29)")
            yield Mutant(kind, routine, resized([save, *restores], -16), rules, lines, {min(outside): "brk 0"})


def broken_homes(routine: Routine, private: set[str]) -> Iterator[Mutant]:
    free = [number for number in range(9, 16) if not routine.naming([f"x{number}"])]
    # The convention does not bind a call to a local routine.
    calls = {line for line in routine.matching(r"^blr? ") if routine.code[line].split()[1] not in private}
    for save, restores in saves_and_restores(routine) if free and calls else []:
        for register in (each for each in save.registers if re.fullmatch(r"x(19|2[0-8])", each)):
            lines = routine.naming([register]) - {each.line for each in [save, *restores]}
            edits = {line: re.sub(rf"\b([wx]){register[1:]}\b", rf"\g<1>{free[0]}", routine.code[line]) for line in lines}
            traps = {line: f"{edits.get(line, routine.code[line])}; mov x{free[0]}, 0x5555555555555555" for line in calls}
            yield Mutant("Keep a value in a scratch register", routine, edits, {"caller-saved-use"}, lines, traps)


def dropped_extensions(routine: Routine, argument_bits: list[int]) -> Iterator[Mutant]:
    junk = "; ".join(f"eor x{number}, x{number}, {0xFFFF_FFFF_FFFF_FFFF >> bits << bits:#x}" for number, bits in enumerate(argument_bits) if bits < 64)
    for line, text in routine.code.items():
        for pattern, replacement in EXTENSIONS if junk else []:
            if re.match(pattern, text):
                edits = {line: re.sub(pattern, replacement, text)}
                yield Mutant("Drop an extension", routine, edits, {"narrow-argument-bits"}, {line}, {routine.label: f"{routine.name}: {junk}"})


def mutants_of(lines: list[str], argument_bits: dict[str, list[int]]) -> Iterator[Mutant]:
    routines = routines_in(lines)
    private = {line.split(":")[0] for line in lines if re.match(r"[\w.$]+:", line)} - {routine.name for routine in routines}
    for routine in routines:
        yield from broken_saves(routine)
        yield from broken_frames(routine)
        yield from broken_homes(routine, private)
        yield from dropped_extensions(routine, argument_bits.get(routine.name, []))


def hardening_mutants(lines: list[str]) -> Iterator[Mutant]:
    """For a compiler's output with unwind tables and -mbranch-protection=standard. Each is a break by the way that it is made."""
    texts = [" ".join(line.split("//")[0].replace("#", "").split()) for line in lines]
    signs, authenticates, pads = r"^(paciasp|hint #?25)$", r"^(autiasp|hint #?29)$", r"^(bti c|hint #?34)$"
    for routine in routines_in(lines):
        first, last = min(routine.code), max(routine.code)
        if re.match(pads, routine.code[first]):
            yield Mutant("Drop a landing pad", routine, {first: "nop"}, {"bti-landing-pad"}, {first})
        for line in routine.matching(r"^(bti j|hint #?36)$") if routine.matching(r"^br ") and not routine.matching(r"^blr? .*(setjmp|alloca)") else []:
            yield Mutant("Drop a landing pad", routine, {line: "nop"}, {"bti-landing-pad"}, {line})
        exits = routine.matching(authenticates)
        rules = {"pac-balanced"}
        for line in exits:
            yield Mutant("Drop an authentication", routine, {line: "nop"}, rules, routine.matching(r"^(ret|br? )"))
            yield Mutant("Authenticate with the other key", routine, {line: "hint 31"}, rules, {line})
        for line in routine.matching(signs) if exits else []:
            yield Mutant("Drop a signing", routine, {line: "hint 34"}, rules, exits)
        # The directives that stand before the first branch hold on every path, and so at every call.
        calls = {line for line in routine.matching(r"^bl ") if not routine.code[line].split()[1].startswith(".L")}
        straight_end = min(routine.matching(r"^(b|bl|blr|br|b\.?\w\w|[ct]bn?z|ret)\b") | {last})
        for line in range(first, straight_end) if calls else []:
            if match := re.fullmatch(r"(\.cfi_def_cfa_offset|\.cfi_def_cfa \w+,|\.cfi_offset \w+,) (-?\d+)", texts[line]):
                kind = "Misplace a saved register" if "cfi_offset" in match[1] else "Misstate a frame's size"
                yield Mutant(kind, routine, {line: f"{match[1]} {int(match[2]) + 16}"}, {"unwind-info"}, set(routine.code))
            if re.fullmatch(r"\.cfi_offset w?30, -?\d+", texts[line]):
                yield Mutant("Drop an unwind directive", routine, {line: ""}, {"unwind-info"}, set(routine.code))
            if texts[line] in (".cfi_window_save", ".cfi_negate_ra_state"):
                yield Mutant("Drop an unwind directive", routine, {line: ""}, {"unwind-info"}, set(routine.code))


def edited(lines: list[str], edits: dict[int, str]) -> list[str]:
    return [edits.get(number, line) for number, line in enumerate(lines)]


def with_witness(lines: list[str], routine: Routine) -> list[str]:
    """Wraps the routine in one that fills the callee-saved registers with junk, and traps if they or sp come back changed."""
    kept = [*(f"x{number}" for number in range(19, 30)), *(f"d{number}" for number in range(8, 16))]
    size = 8 * (len(kept) + 2)

    def record(moved_by: int, start: int) -> list[str]:
        return [
            "adrp x16, .Lwitness", "add x16, x16, :lo12:.Lwitness", "ldr x17, [x16]", f"add x9, x17, {moved_by}", "str x9, [x16]",
            "add x17, x17, x16", f"add x17, x17, {start}",
        ]

    def junk(slot: int) -> str:
        return f"movz x9, {slot + 1}, lsl 48; movk x9, {slot + 77}"

    wrapper = [f"{routine.name}:", *record(size, 8), "mov x9, sp", f"stp x9, x30, [x17, {size - 16}]"]
    for slot, register in enumerate(kept):
        wrapper += [f"str {register}, [x17, {8 * slot}]", junk(slot), f"{'mov' if register[0] == 'x' else 'fmov'} {register}, x9"]
    wrapper += ["bl .Lwitnessed", *record(-size, 8 - size), f"ldp x9, x30, [x17, {size - 16}]", "cmp sp, x9", "b.ne .Lbroken"]
    for slot, register in enumerate(kept):
        wrapper += [junk(slot), f"{'mov' if register[0] == 'x' else 'fmov'} x10, {register}", "cmp x9, x10", "b.ne .Lbroken"]
        wrapper += [f"ldr {register}, [x17, {8 * slot}]"]
    wrapper += ["ret", ".Lbroken: brk 0", lines[routine.label].replace(f"{routine.name}:", ".Lwitnessed:", 1)]
    return [*lines[: routine.label], *wrapper, *lines[routine.label + 1 :], ".bss", ".p2align 3", ".Lwitness: .zero 1 << 24"]
