"""The rows of scripts/bench for `abide check`."""

import statistics
import subprocess
import time
from pathlib import Path

from libraries import libraries

TIMED = ("libc.so.6", "libcrypto.a", "libavcodec.so", "libpython3", "libQt5Gui.so", "libstd-", "libsqlite3.so", "libopenblas-r", "libx265.so", "libz3.so", "libgtk-3.so", "libz.so")


def seconds_for(command: list[str | Path]) -> float:
    start = time.perf_counter()
    status = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
    if status not in (0, 86):
        raise SystemExit(f"{command}: status {status}")
    return time.perf_counter() - start


def scaled_sources(size: int) -> dict[str, str]:
    frame = "stp x29, x30, [sp, #-32]!\nstr x19, [sp, #16]\nmov x29, sp\n{}mov sp, x29\nldr x19, [sp, #16]\nldp x29, x30, [sp], #32\nret\n"
    choice = "tbz x19, #3, 1f\nadd x19, x19, x0\n1:\n"
    return {
        "5,000 routines": "".join(f".globl f{n}\nf{n}: " + frame.format(choice + "bl other\n") for n in range(5000 * size)),
        "One routine with 2,000 branches": ".globl f\nf: " + frame.format(choice * 2000 * size),
        "One with 500 branches that each move sp": ".globl f\nf: " + frame.format("".join(f"tbz x0, #3, 1f\nsub sp, sp, #{16 + n % 200 * 16}\n1:\n" for n in range(500 * size))),
    }


def check_speed(abide: str, rounds: int, folder: Path) -> None:
    print("\n| `abide check` of | MB | `llvm-objdump -d`, s | abide, s | Ratio |\n|---|--:|--:|--:|--:|")
    files = libraries(False)
    ratios = []
    for library in (next(each for each in files if each.name.startswith(name)) for name in TIMED):
        pairs = [(seconds_for(["llvm-objdump-19", "-d", library]), seconds_for([abide, "check", library])) for _ in range(rounds)]
        other, own = (statistics.median(times) for times in zip(*pairs))
        ratios.append(own / other)
        print(f"| {library.name} | {library.stat().st_size / 1e6:.1f} | {other:.2f} | {own:.2f} | {own / other:.2f}x |", flush=True)
    print(f"| **Geometric mean of {len(ratios)}** | | | | **{statistics.geometric_mean(ratios):.2f}x** |")

    print("\n| `abide check` of | ms | Ten times as many: ms |\n|---|--:|--:|")
    for name in scaled_sources(1):
        row = f"| {name} |"
        for size in (1, 10):
            (folder / "scaled.s").write_text(scaled_sources(size)[name])
            subprocess.run(["aarch64-linux-gnu-as", "scaled.s", "-o", "scaled.o"], cwd=folder, check=True)
            row += f" {1000 * statistics.median(seconds_for([abide, 'check', folder / 'scaled.o']) for _ in range(rounds)):.0f} |"
        print(row, flush=True)
