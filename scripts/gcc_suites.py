"""The suites of scripts/stand-in that are built from C: GCC's own tests, and a test of glibc's string routines."""

import random
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from outside import ROOT, gcc_tests, on_all_cores, succeeds, torture_sources
from suites import Outcome, Suite

GCC = "aarch64-linux-gnu-gcc"
CLANG = "clang-19 -std=gnu89 --target=aarch64-linux-gnu -fuse-ld=lld"
VECTOR_BITS = [128, 256, 512, 2048]


@dataclass
class Program:
    name: str
    source: Path
    compiler: list[str]
    cores: list[str] = field(default_factory=lambda: ["max"])  # It runs once on each.
    arguments: list[str] = field(default_factory=list)


def with_vector_bits(bits: int) -> str:
    return f"max,sve-default-vector-length={bits // 8}"


def suite_of(programs: list[Program], scratch: Path) -> Suite:
    """Leaves out those that do not build."""

    def builds(program: Program) -> bool:
        return succeeds([*program.compiler, "-w", "-g", str(program.source), "-lm", "-o", program.name], scratch, 600)

    runs = [(program, core) for program, is_built in zip(programs, on_all_cores(builds, programs)) if is_built for core in program.cores]

    def run(runner: list[str]) -> Outcome:
        def passes(each: tuple[Program, str]) -> bool:
            program, core = each
            return succeeds([*runner, "-L", "/usr/aarch64-linux-gnu", "-cpu", core, str(scratch / program.name), *program.arguments], scratch)

        outcome = Outcome()
        for (program, core), passed in zip(runs, on_all_cores(passes, runs)):
            outcome.add(program.name if core == "max" else f"{program.name} on {core}", passed)
        return outcome

    return run


def asked_for_by(source: Path) -> list[str]:
    """Without these options some of the tests have undefined behaviour, or test nothing."""
    return [option for option in ("-fwrapv", "-fno-strict-overflow", "-finstrument-functions") if option.encode() in source.read_bytes()]


def torture(compiler: str, sample_size: int | None, scratch: Path) -> Suite:
    sources = torture_sources()
    chosen = random.Random(compiler).sample(sources, sample_size) if sample_size else sources
    return suite_of([Program(source.stem, source, compiler.split() + asked_for_by(source)) for source in chosen], scratch)


def sve_tests(sample_size: int | None, scratch: Path) -> Suite:
    """Those of gcc.target/aarch64/sve that are meant to be run, with the options and the vector length that each asks for."""
    folder = gcc_tests("gcc-aarch64") / "sve"
    programs = []
    for source in sorted(folder.rglob("*.c")):
        text = source.read_text()
        if demand := re.search(r"dg-do run .*aarch64_sve(\d*)_hw", text):
            lengths = [int(demand[1])] if demand[1] else VECTOR_BITS
            options = re.findall(r'dg-options "([^"]*)" }', text)[-1:] + re.findall(r'dg-additional-options "([^"]*)" }', text)
            compiler = [GCC, "-march=armv8.2-a+sve", *shlex.split(" ".join(options))]
            name = "-".join(source.relative_to(folder).with_suffix("").parts)
            programs.append(Program(name, source, compiler, [with_vector_bits(bits) for bits in lengths]))
    return suite_of(random.Random(1).sample(programs, sample_size) if sample_size else programs, scratch)


def sve_strings(quick: bool, scratch: Path) -> Suite:
    """glibc has routines for any core with SVE, and others for the A64FX."""
    source = ROOT / "scripts/guests/sve_strings.c"
    cores = ["a64fx", *map(with_vector_bits, VECTOR_BITS[:1] if quick else range(128, 2049, 128))]
    dynamic = Program("dynamic", source, [GCC, "-O2", "-fno-builtin"], cores, ["needs SVE"])
    return suite_of([dynamic] if quick else [dynamic, Program("static", source, [*dynamic.compiler, "-static"], cores)], scratch)
