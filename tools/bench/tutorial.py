#!/usr/bin/env python3
"""Measures the time and memory of the tutorial's naive attention and FlashAttention on a GPU. Needs PyTorch."""

import argparse
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import libtile
import torch
from timing import elapsed_ms

ROOT = Path(__file__).resolve().parents[2]
BATCH, HEADS, DEPTH = 4, 16, 128
LENGTHS = [1024, 4096, 16384]
TOLERANCE = 0.05  # Of the largest error in one head, relative to its largest element.


class Attention:
    """Both ways, each of which allocates all that it writes."""

    def __init__(self, build: Path) -> None:
        library = libtile.Library(build)
        self.device = libtile.Device(library, "cuda")
        naive = ROOT / "examples" / "naive_attention.tile"
        self.entries = {name: libtile.Entry(library, naive, {}, name=name) for name in ("scores", "weights", "mix")}
        self.entries["attention"] = libtile.Entry(library, ROOT / "examples" / "attn.tile", {})

    def launch(self, name: str, *tensors: torch.Tensor) -> torch.Tensor:
        views = [libtile.Tensor(each.data_ptr(), "bf16", each.shape, each.stride()) for each in tensors]
        self.entries[name](self.device, torch.cuda.current_stream().cuda_stream, *views)
        return tensors[-1]

    def naive(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        s = self.launch("scores", q, k, q.new_empty(*q.shape[:-1], k.shape[-2]))
        return self.launch("mix", self.launch("weights", s), v, torch.empty_like(q))

    def flash(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        return self.launch("attention", q, k, v, torch.empty_like(q))


def measure(run: Callable[[], torch.Tensor], expected: torch.Tensor) -> str:
    """The median time, and the most memory held beyond the inputs."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    result = run()
    megabytes = (torch.cuda.max_memory_allocated() - before) / 1e6
    error = float((result[-1, -1] - expected).abs().max() / expected.abs().max())
    if not error < TOLERANCE:
        sys.exit(f"A result is wrong: its error is {error:.3g}")
    milliseconds = statistics.median(elapsed_ms(lambda: [run() for _ in range(4)]) / 4 for _ in range(5))
    return f"{milliseconds:.3g} ms | {megabytes:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    attention = Attention(parser.parse_args().build)
    print(f"{attention.device.description}: bf16, batch {BATCH}, {HEADS} heads, depth {DEPTH}\n")
    print("| Length | Naive time | Naive memory | Flash time | Flash memory |\n" + "| --- " * 5 + "|")
    for length in LENGTHS:
        inputs = [torch.randn(BATCH, HEADS, length, DEPTH, dtype=torch.bfloat16, device="cuda") for _ in range(3)]
        q, k, v = (each[-1, -1].double() for each in inputs)
        expected = (q @ k.T / DEPTH**0.5).softmax(-1) @ v
        cells = [measure(partial(way, *inputs), expected) for way in (attention.naive, attention.flash)]
        print(f"| {length:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
