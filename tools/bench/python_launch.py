#!/usr/bin/env python3
"""Measures the host's time for a call from Python against Triton's launch, and the time to import `tile`.

Needs a GPU, PyTorch, Triton and the `tile` package. The tensors are tiny and each batch fits in the stream's queue, so
the GPU never holds a call up.
"""

import gc
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import tile
import torch
import triton
import triton.language as tl

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
SIZE, CALLS, ROUNDS = 4096, 200, 41


@triton.jit
def triton_add(x, y, z, n, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(z + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


def microseconds(cases: dict[str, Callable[[], object]]) -> dict[str, float]:
    """The cases take turns, so that all meet the same clock speeds."""
    times: dict[str, list[float]] = {name: [] for name in cases}
    gc.disable()
    for _ in range(ROUNDS):
        for name, call in cases.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(CALLS):
                call()
            times[name].append(1e6 * (time.perf_counter() - start) / CALLS)
    gc.enable()
    torch.cuda.synchronize()
    return {name: statistics.median(each) for name, each in times.items()}


def import_milliseconds() -> float:
    script = "import time; start = time.perf_counter(); import tile; print(time.perf_counter() - start)"
    return 1e3 * statistics.median(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5))


def main() -> None:
    print(f"import tile: {import_milliseconds():.1f} ms; goal: 50", flush=True)
    if not torch.cuda.is_available():
        sys.exit("Timing a launch needs a GPU.")
    add, attention = tile.load(EXAMPLES / "vector_add.tile").vector_add, tile.load(EXAMPLES / "attn.tile").attention
    x, y, z = (torch.randn(SIZE, device="cuda") for _ in range(3))
    q, k, v, o = (torch.randn(1, 1, 128, 128, device="cuda", dtype=torch.bfloat16) for _ in range(4))
    grid = (SIZE // 1024,)

    def triton_new() -> torch.Tensor:
        new = torch.empty_like(x)
        triton_add[grid](x, y, new, SIZE, BLOCK=1024)
        return new

    if not (torch.equal(add(x, y), x + y) and torch.equal(triton_new(), x + y)):
        sys.exit("A sum is wrong.")
    times = microseconds(
        {
            "Triton": lambda: triton_add[grid](x, y, z, SIZE, BLOCK=1024),
            "Tile": lambda: add(x, y, z),
            "Tile, with a parameter": lambda: add(x, y, z, BLOCK=1024),
            "Triton, new output": triton_new,
            "Tile, new output": lambda: add(x, y),
            "Tile, attention": lambda: attention(q, k, v, o, CAUSAL=True),
            "torch.add": lambda: torch.add(x, y, out=z),
        }
    )
    peers = {"Tile": "Triton", "Tile, with a parameter": "Triton", "Tile, new output": "Triton, new output"}
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, Triton {triton.__version__}")
    for name, each in times.items():
        ratio = f"  {each / times[peers[name]]:.2f} x Triton's; goal: 0.5" if name in peers else ""
        print(f"{name:24} {each:6.2f} us{ratio}")


if __name__ == "__main__":
    main()
