#!/usr/bin/env python3
"""Measures what Tile costs besides its kernels: the time to a first result, cold and warm, and a launch from C++.

Each first result is timed in a new process, from loading libtile.so to reading the result, less the creation of the
CUDA context and of the tensors. Needs a GPU and a C++ compiler, and for the comparison PyTorch and Triton.
"""

import argparse
import ctypes
import json
import math
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import libtile

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SOURCES = {
    "matmul kernel": ROOT / "examples" / "matmul.tile",
    "matmul func": HERE / "formulas.tile",
    "attention kernel": ROOT / "examples" / "attn.tile",
    "attention func": HERE / "formulas.tile",
}
T = TypeVar("T")


class Phases(dict[str, float]):
    def time(self, name: str, work: Callable[[], T]) -> T:
        start = time.perf_counter()
        result = work()
        self[name] = 1e3 * (time.perf_counter() - start)
        return result


def bf16(value: float) -> bytes:
    return struct.pack("<f", value)[2:]


def first_tile_result(build: Path, case: str, size: int) -> Phases:
    phases, name = Phases(), case.split()[0]
    library = phases.time("library", lambda: libtile.Library(build))
    device = libtile.Device(library, "cuda")
    shape, inputs, wanted = ([size, size], 2, size) if name == "matmul" else ([1, 1, size, 128], 3, 1)
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    buffers = [libtile.Buffer(device, bf16(value) * math.prod(shape)) for value in [1] * inputs + [0]]
    tensors = [libtile.Tensor(buffer.address, "bf16", shape, strides) for buffer in buffers]
    found = ctypes.create_string_buffer(2)

    entry = phases.time("open", lambda: libtile.Entry(library, SOURCES[case], {}, name=name))
    phases.time("prepare", lambda: entry.prepare(device, *tensors))
    phases.time("call", lambda: entry(device, 0, *tensors))
    phases.time("read", lambda: library.call("tile_buffer_read", buffers[-1].handle, 0, found, 2))
    if found.raw != bf16(wanted):
        sys.exit(f"{case} gave a wrong result")
    return phases


def first_triton_result(name: str, size: int) -> Phases:
    """One configuration, with no tuning. `start` is what Triton does once for any first kernel."""
    import torch
    import triton
    import triton_peers
    from triton.tools.tensor_descriptor import TensorDescriptor

    phases = Phases()
    x, y = (torch.ones(size, size if name == "matmul" else 128, dtype=torch.bfloat16, device="cuda") for _ in "xy")
    torch.cuda.synchronize()

    def launch() -> None:
        block = TensorDescriptor.from_tensor
        if name == "matmul":
            blocks = block(x, [128, 64]), block(x, [64, 256]), block(y, [128, 256])
            triton_peers._matmul.fn[(32,)](*blocks, size, size, size, 32, 128, 256, 64, num_warps=8, num_stages=3)
        else:
            tensors = [block(each, [128, 128]) for each in (x, x, x, y)]
            kernel = triton_peers._attention.fn[(size // 128, 1)]
            kernel(*tensors, size, 0.1, 128, False, 128, 128, num_warps=8, num_stages=3)
        torch.cuda.synchronize()

    phases.time("start", lambda: triton.runtime.driver.active.get_current_target())
    phases.time("kernel", launch)
    return phases


def in_new_process(options: argparse.Namespace, case: str, caches: str) -> dict[str, float]:
    folders = {name: f"{caches}/{name}" for name in ("TILE_CACHE_DIR", "CUDA_CACHE_PATH", "TRITON_CACHE_DIR")}
    words = [sys.executable, "-B", __file__, "--build", options.build, "--size", str(options.size), "--child", case]
    output = subprocess.check_output(words, env=os.environ | folders | {"CUDA_CACHE_DISABLE": "0"})
    return dict(json.loads(output))


def report(name: str, runs: list[dict[str, float]]) -> float:
    total = statistics.median(sum(run.values()) for run in runs)
    parts = ", ".join(f"{phase} {statistics.median(run[phase] for run in runs):.1f}" for phase in runs[0])
    print(f"{name:26} {total:8.1f} ms  ({parts})", flush=True)
    return total


def first_results(options: argparse.Namespace) -> None:
    triton = {}
    for name in () if options.no_triton else ("matmul", "attention"):
        with tempfile.TemporaryDirectory() as caches:
            triton[name] = report(f"{name} Triton, cold", [in_new_process(options, name, caches)])
    for case in SOURCES:
        cold, warm = [], []
        for _ in range(options.repeats):
            with tempfile.TemporaryDirectory() as caches:
                cold.append(in_new_process(options, case, caches))
                warm.append(in_new_process(options, case, caches))
        total = report(f"{case}, cold", cold)
        if peer := triton.get(case.split()[0]):
            print(f"{'':26} {total / peer:8.2f} x Triton's; goal: 0.6")
        report(f"{case}, warm", warm)
    print("The goal for a warm start is 20 ms.", flush=True)


def launches(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        program, libraries = Path(folder, "launch"), options.build.resolve() / "lib"
        flags = [f"-I{ROOT}/api/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltile", "-ldl"]
        compiler = os.environ.get("CXX", "g++")
        subprocess.run([compiler, "-std=c++17", "-O2", HERE / "launch.cpp", "-o", program, *flags], check=True)
        subprocess.run([program, ROOT, str(options.launches)], check=True, env=os.environ | {"TILE_CACHE_DIR": ""})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the folder that holds lib/libtile.so")
    parser.add_argument("--only", choices=("first", "launch"))
    parser.add_argument("--no-triton", action="store_true")
    parser.add_argument("--size", type=int, default=1024, help="of the matrices and the sequence; a power of two")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--launches", type=int, default=200, help="in each timed batch")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child in SOURCES:
        print(json.dumps(first_tile_result(options.build, options.child, options.size)))
    elif options.child:
        print(json.dumps(first_triton_result(options.child, options.size)))
    else:
        if options.only != "launch":
            first_results(options)
        if options.only != "first":
            launches(options)


if __name__ == "__main__":
    main()
