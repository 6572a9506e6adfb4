"""What the campaigns share: the outside test programs, and running things side by side."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parent.parent
DEPS = ROOT / ".deps"
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
QEMU_10 = str(DEPS / "qemu10/bin/qemu-execve-aarch64")

Item = TypeVar("Item")
Result = TypeVar("Result")


def campaign_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="a small sample, the same each time")
    parser.add_argument("--abide", type=Path, help="use this program, and neither install nor build")
    return parser


def prepared_abide(given: Path | None) -> str:
    for step in [] if given else [["setup", "test"], ["fetch-programs"], ["build", "abide"]]:
        subprocess.run([ROOT / "scripts" / step[0], *step[1:]], check=True)
    return str((given or ROOT / "build/abide").resolve())


def succeeds(command: list[str], folder: Path, seconds: int = 120) -> bool:
    limited = ["timeout", "--kill-after=1", str(seconds), *command]
    return subprocess.run(limited, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(work, items))


def gcc_tests(name: str) -> Path:
    """A folder of GCC's tests, from Debian's source package. Unpacking that takes long, so all are taken at once."""
    folders = {"torture": "gcc.c-torture/execute", "gcc-aarch64": "gcc.target/aarch64"}
    if not (DEPS / name).exists():
        with tempfile.TemporaryDirectory(dir=DEPS) as scratch:
            patterns = " ".join(f"'*/gcc/testsuite/{folder}'" for folder in folders.values())
            subprocess.run(
                "apt-get -qq download gcc-12-source && dpkg-deb --extract gcc-12-source*.deb . && "
                f"tar xf usr/src/gcc-12/gcc-*.tar.xz --strip-components=3 --wildcards {patterns}",
                shell=True, cwd=scratch, check=True,
            )
            for each, folder in folders.items():
                if not (DEPS / each).exists():
                    (Path(scratch) / folder).rename(DEPS / each)
    return DEPS / name


def torture_sources() -> list[Path]:
    return sorted(gcc_tests("torture").glob("*.c"))
