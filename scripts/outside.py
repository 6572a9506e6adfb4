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
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, items))


def torture_sources() -> list[Path]:
    """GCC's gcc.c-torture/execute, from Debian's source package."""
    folder = DEPS / "torture"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=DEPS) as scratch:
            subprocess.run(
                "apt-get -qq download gcc-12-source && dpkg-deb --extract gcc-12-source*.deb . && mkdir execute && "
                "tar xf usr/src/gcc-12/gcc-*.tar.xz -C execute --strip-components=5 --wildcards "
                "'*/gcc/testsuite/gcc.c-torture/execute'",
                shell=True, cwd=scratch, check=True,
            )
            (Path(scratch) / "execute").rename(folder)
    return sorted(folder.glob("*.c"))
