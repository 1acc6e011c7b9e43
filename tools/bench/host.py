#!/usr/bin/env python3
"""Measures the time and peak memory of the compiler and the simulator, each as a whole process. Needs no GPU."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# The data stays the same size as the grid grows, since a write past the end is dropped.
GRID_SOURCE = """
@grid(programs)
kernel total(programs: int, x: f32[1024], y: out f32[1]):
    y[program_id(0)] = sum(x[:])
"""

# A step of each long program. Every step has its own constant, so that none folds into another.
LONG_SOURCE = """
@grid(1)
kernel long(x: f16[M, 64], y: out f32[M, 64]):
    t = f32(x[:64, :])
{steps}
    y[:64, :] = t
"""
STEPS = {
    "arithmetic": "t = t * t + {i}",
    "accesses": "y[{i} * 64 + arange(64), :] = f32(x[{i} * 64 + arange(64), :]) + t",
    "reductions": "t -= sum(t * {i}, axis=0)[None, :]",
    "products": "t = f16(t) @ x[{i} * 64 + arange(64), :]",
}
SHORT = 20


def run(tilec: Path, *words: str | Path) -> tuple[float, float]:
    """Seconds and megabytes."""
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(tilec, (tilec, *words), os.environ, file_actions=quiet), 0)
    if status != 0:
        sys.exit(f"tilec {' '.join(map(str, words))} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the folder that holds bin/tilec")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    os.environ["TILE_CACHE_DIR"] = ""
    tilec = options.build / "bin" / "tilec"

    def report(name: str, goal: str, *words: str | Path) -> float:
        seconds, megabytes = zip(*(run(tilec, *words) for _ in range(options.repeats)), strict=True)
        print(f"{name:36} {statistics.median(seconds):6.2f} s {max(megabytes):6.0f} MB   {goal}".rstrip(), flush=True)
        return statistics.median(seconds)

    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder, "module.ptx")
        simulate = ["run", str(module), "--device", "sim"]
        for name in ("vector_add", "softmax", "matmul", "attn"):
            goal = "goal: 2 s, 300 MB" if name == "attn" else ""
            report(f"compile {name}.tile", goal, ROOT / "examples" / f"{name}.tile", "-o", module)

        source = Path(folder, "long.tile")
        for name, step in STEPS.items():
            times = []
            for count in (SHORT, 10 * SHORT):
                steps = "\n".join("    " + step.format(i=i + 1) for i in range(count))
                source.write_text(LONG_SOURCE.format(steps=steps))
                times.append(report(f"compile {count} steps of {name}", "", source, "-o", module))
            print(f"{'  ten times the steps take':36} {times[1] / times[0]:6.1f} times as long   goal: about 10")

        run(tilec, ROOT / "examples" / "attn.tile", "-D", "D=64", "-o", module)
        report("simulate attention 2x256x64", "goal: 2 s", *simulate, *(f"{x}=randn:1x2x256x64" for x in "qkv"))
        run(tilec, ROOT / "examples" / "matmul.tile", "-o", module)
        report("simulate matmul 512x512x512", "goal: 5 s", *simulate, "a=randn:512x512", "b=randn:512x512")

        source = Path(folder, "total.tile")
        source.write_text(GRID_SOURCE)
        run(tilec, source, "-o", module)
        for programs in (100, 1000, 10_000):
            name = f"simulate a grid of {programs}"
            report(name, "goal: the same memory", *simulate, f"programs={programs}", "x=rand:1024")


if __name__ == "__main__":
    main()
