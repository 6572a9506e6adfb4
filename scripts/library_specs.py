"""Puts the spec files of scripts/specs/ beside the libraries that they describe, and times verify for scripts/bench."""

import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from debian import shell
from outside import QEMU, ROOT
from shipped import x264

SPECS = ROOT / "scripts/specs"
GLIBC_OBJECTS = (
    "memchr_generic memchr_nosimd memcmp memcpy_advsimd memcpy_falkor memcpy_generic memcpy_sve memcpy_a64fx memcpy_thunderx memrchr "
    "memset_a64fx memset_emag memset_falkor memset_generic memset_kunpeng stpcpy strchr strchrnul strcmp strcpy strlen_asimd strlen_mte "
    "strncmp strnlen strrchr"
)


def x264_spec(folder: Path) -> Path:
    """The folder gets a copy of the library, which may then be changed."""
    for file in (x264() / "libx264.a", SPECS / "x264_setup.c", SPECS / "x264.toml"):
        shutil.copy(file, folder)
    return folder / "x264.toml"


def glibc_spec(folder: Path) -> Path:
    shell("aarch64-linux-gnu-ar x /usr/aarch64-linux-gnu/lib/libc.a " + " ".join(f"{name}.o" for name in GLIBC_OBJECTS.split()), folder)
    for file in (SPECS / "strings.c", SPECS / "glibc.toml"):
        shutil.copy(file, folder)
    return folder / "glibc.toml"


def timed(command: list[str], rounds: int) -> tuple[float, float]:
    """The median seconds on the clock, and of CPU time."""

    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    samples = []
    for _ in range(rounds):
        clock, cpu = time.perf_counter(), cpu_seconds()
        subprocess.run(command, check=True, capture_output=True)
        samples.append((time.perf_counter() - clock, cpu_seconds() - cpu))
    return statistics.median(each[0] for each in samples), statistics.median(each[1] for each in samples)


def verify_rows(abide: str, rounds: int) -> str:
    calls = 10_000_000
    add_seven = [str(ROOT / "examples/add_seven/add_seven.s"), "--proto", "long add_seven(long n)", "--runs", str(calls)]
    clock, cpu = timed([abide, "verify", *add_seven], rounds)
    lines = [f"\n`abide verify` makes {calls / clock:,.0f} calls a second on add_seven, with the build ({calls / cpu:,.0f} a CPU second).\n"]
    lines.append("| x264's routines | Seconds | CPU seconds |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, command in (
            ("`abide verify x264.toml`, with its two links", [abide, "verify", str(x264_spec(Path(scratch))), "--seed", "1"]),
            ("checkasm under QEMU, already linked", [*QEMU, str(x264() / "checkasm8"), "1"]),
        ):
            lines.append("| {} | {:.2f} | {:.2f} |".format(name, *timed(command, rounds)))
    return "\n".join(lines)
