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

    def report(name: str, goal: str, *words: str | Path) -> None:
        seconds, megabytes = zip(*(run(tilec, *words) for _ in range(options.repeats)), strict=True)
        print(f"{name:36} {statistics.median(seconds):6.2f} s {max(megabytes):6.0f} MB   {goal}".rstrip(), flush=True)

    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder, "module.ptx")
        simulate = ["run", str(module), "--device", "sim"]
        for name in ("vector_add", "softmax", "matmul", "attn"):
            goal = "goal: 2 s, 300 MB" if name == "attn" else ""
            report(f"compile {name}.tile", goal, ROOT / "examples" / f"{name}.tile", "-o", module)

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
