"""The correct programs that are mutated, and the choice of the mutants whose break is shown to happen."""

import random
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from mutations import Mutant, edited, mutants_of, with_witness
from outside import QEMU, ROOT, on_all_cores, succeeds, torture_sources

Result = TypeVar("Result")

GCC = ["aarch64-linux-gnu-gcc", "-w", "-fno-ipa-ra"]
CLANG = ["clang-19", "--target=aarch64-linux-gnu", "-w", "-std=gnu89", "-fno-addrsig"]
COMPILERS = [[*GCC, "-O2"], [*GCC, "-Os"], [*GCC, "-O1", "-fomit-frame-pointer"], [*CLANG, "-O2"]]
HAND_WRITTEN = ROOT / "testcases/programs/routines"

NARROW_TYPES = {"int": 32, "unsigned": 32, "short": 16, "unsigned short": 16, "signed char": 8, "unsigned char": 8}
KERNELS = [
    "return table[n] + k;",
    "return table[n] ^ table[k];",
    "return (long)n * 8 + k;",
    "return k + n;",
    "return n < k ? table[1] : table[2];",
    "long sum = 0; for (long i = 0; i < n; ++i) sum += table[i]; return sum;",
    "return ((const char*)table)[n];",
    "return table + n > table + k;",
]


@dataclass
class Original:
    name: str
    lines: list[str]
    objects: list[str] = field(default_factory=list)  # The compiled part of the program.
    argument_bits: dict[str, list[int]] = field(default_factory=dict)


class Workshop:
    """A folder in which one program is built and run at a time."""

    def __init__(self, original: Original, folder: Path) -> None:
        self.original, self.folder = original, folder

    def builds(self, lines: list[str]) -> bool:
        (self.folder / "code.s").write_text("\n".join(lines) + "\n")
        return succeeds([*GCC, "-g", "code.s", *self.original.objects, "-lm", "-o", "program"], self.folder)

    def passes_under_qemu(self) -> bool:
        return succeeds([*QEMU, "./program"], self.folder, 1)

    def shows(self, mutant: Mutant) -> bool:
        """Whether the break is shown to happen. Then the mutant is left built."""
        lines = edited(self.original.lines, mutant.edits)
        return self.builds(with_witness(edited(lines, mutant.traps), mutant.routine)) and not self.passes_under_qemu() and self.builds(lines)

    def real_mutants(self, most: int, only: str, is_fit: Callable[[], bool]) -> Iterator[Mutant]:
        """Up to `most` of each kind. `is_fit` is asked while the original is built."""
        chosen = some_of_each_kind(self.original, list(mutants_of(self.original.lines, self.original.argument_bits)), most, only)
        if not chosen or not self.builds(self.original.lines) or not self.passes_under_qemu() or not is_fit():
            return
        routines = {each.routine.name: each.routine for each in chosen}.values()
        sound = {each.name for each in routines if self.builds(with_witness(self.original.lines, each)) and self.passes_under_qemu()}
        yield from (each for each in chosen if each.routine.name in sound and self.shows(each))


def some_of_each_kind(original: Original, mutants: list[Mutant], most: int, only: str) -> list[Mutant]:
    """Each kind gets its turn, however many places there are for the others."""
    choices = random.Random(original.name)
    by_kind = [[each for each in mutants if each.kind == kind] for kind in sorted({each.kind for each in mutants if only in each.kind})]
    return [each for same in by_kind for each in choices.sample(same, min(most, len(same)))]


def assembly_of(source: Path, compiler: list[str], has_tables: bool = False) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        tables = [] if has_tables else ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
        flags = ["-S", *tables, "-fno-ident", str(source), "-o", "code.s"]
        lines = Path(scratch, "code.s").read_text().splitlines() if succeeds([*compiler, *flags], Path(scratch)) else []
    return [line for line in lines if not line.lstrip().startswith(".file")]


def compiled_caller(source: Path, scratch: Path) -> list[str]:
    succeeds([*GCC, "-g", "-c", str(source), "-o", source.stem + ".o"], scratch)
    return [str(scratch / (source.stem + ".o"))]


def narrow_kernels(scratch: Path) -> list[Original]:
    """Small functions with narrow arguments, whose prototypes abide has from their caller."""
    originals = []
    for number, (name, bits) in enumerate(NARROW_TYPES.items()):
        heads = [f"long kernel{index}(const long* table, {name} n, long k)" for index in range(len(KERNELS))]
        (scratch / "kernels.c").write_text("".join(f"{head} {{ {body} }}\n" for head, body in zip(heads, KERNELS)))
        copies = "".join(f"static {head.replace('kernel', 'copy')} {{ {body} }}\n{head};\n" for head, body in zip(heads, KERNELS))
        checks = " | ".join(f"(kernel{index}(t, 3, 5) != copy{index}(t, 3, 5))" for index in range(len(KERNELS)))
        caller = scratch / f"caller{number}.c"
        caller.write_text(f"{copies}int main(void) {{ const long t[] = {{2, 3, 5, 7, 11, 13}}; return {checks}; }}")
        widths = {f"kernel{index}": [64, bits, 64] for index in range(len(KERNELS))}
        for compiler in (COMPILERS[0], COMPILERS[-1]):
            lines = assembly_of(scratch / "kernels.c", compiler)
            originals.append(Original(f"{name} kernels by {compiler[0]}", lines, compiled_caller(caller, scratch), widths))
    return originals


def for_each_original(is_quick: bool, attempt: Callable[[Original, int], list[Result]]) -> list[Result]:
    """`attempt` gets an original, and the most mutants of each kind to make of it."""
    sources = random.Random(1).sample(torture_sources(), 6 if is_quick else 520)

    def from_torture(number: int) -> list[Result]:
        compiler = COMPILERS[number % len(COMPILERS)]
        return attempt(Original(f"{sources[number].name} by {compiler[0]} {compiler[-1]}", assembly_of(sources[number], compiler)), 1)

    with tempfile.TemporaryDirectory() as scratch:
        lines = (HAND_WRITTEN / "routines.s").read_text().splitlines()
        widths = {"sum_mapped": [64, 32, 64], "count_byte": [64, 8], "polynomial": [64, 32]}
        own = [Original("routines.s", lines, compiled_caller(HAND_WRITTEN / "main.c", Path(scratch)), widths), *narrow_kernels(Path(scratch))]
        groups = on_all_cores(lambda each: attempt(each, 2 if is_quick else 100), own[:2] if is_quick else own)
    return [each for group in groups + on_all_cores(from_torture, range(len(sources))) for each in group]
