"""What a race does not show of the derived gradients, on a GPU: a first call, memory, and the deterministic form.

It also checks packed attention on one very long sequence among short ones. It needs PyTorch and the `tile` package.
"""

import importlib
import os
import sys
import time
from functools import partial
from pathlib import Path

import gradients
import serving
import torch
from job import Inputs, Job, Make, Side

sys.path.append(str(Path(__file__).parent.parent))

import timing  # noqa: E402

MAKE = Make("cuda", small=False)
LOSS = next(job for job in gradients.JOBS if job.name == "grad_linear_cross_entropy")


def first_call(job: Job) -> None:
    inputs = job.inputs(MAKE)
    gradients.trained(torch.sin)(inputs[0], inputs[0])  # PyTorch starts its own autograd.
    torch.cuda.synchronize()
    start = time.monotonic()
    job.ours()(*inputs)
    torch.cuda.synchronize()
    print(f"{job.name}: a first call takes {time.monotonic() - start:.2f} s")


def memory(what: str, side: Side, inputs: Inputs) -> None:
    torch.cuda.reset_peak_memory_stats()
    results = side(*inputs)
    extra = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    finite = all(bool(each.isfinite().all()) for each in results)
    print(f"{what}: {extra / 1e9:.2f} GB beyond its arguments, results and gradients; finite: {finite}")


def deterministic(job: Job) -> None:
    module = importlib.import_module("tile").compile(job.source, deterministic=True)
    sides = {"tile": gradients.operator_of(module), "cuDNN": job.peers["cuDNN"]}
    times = timing.milliseconds(partial(job.inputs, MAKE), sides, 5, set())
    print(f"{job.name}: the deterministic form runs at {times['cuDNN'] / times['tile']:.2f} of cuDNN")


def long_among_short() -> None:
    starts = serving.integers(MAKE, [0, 3, 100_003, 100_003, 100_023])
    q, k, v = (MAKE.randn(100_023, heads, 128) for heads in (4, 2, 2))
    got = importlib.import_module("tile").compile(serving.PACKED).main(q, k, v, starts).float()
    want = torch.ops.aten._flash_attention_forward(q, k, v, starts, starts, 100_000, 100_000, 0.0, True, False)[0]
    worst = ((got - want).norm(dim=-1) / want.float().norm(dim=-1)).max()
    print(f"packed attention at 100,000 tokens: no row is further than {worst:.1e} from FlashAttention's")


def main() -> None:
    os.environ.update(TILE_CACHE_DIR="", CUDA_CACHE_DISABLE="1")
    attentions = [job for job in gradients.JOBS if job.name.startswith("grad_attention_h")]
    first_call(attentions[-1])
    memory("attention at 131,072 tokens", attentions[-1].ours(), tuple(gradients.heads(MAKE, 1, 8, 8, 131072, 128)))
    for rows, depth, classes in [(8192, 4096, 128256), (4096, 2048, 65536)]:
        x, w = MAKE.randn(rows, depth), MAKE.randn(classes, depth, scale=depth**-0.5)
        labels = MAKE.randint(0, classes, rows, dtype=torch.int64)
        memory(f"a loss of {rows:,} x {classes:,} logits", LOSS.ours(), (x, w, labels, gradients.unit(MAKE)))
    for job in attentions:
        deterministic(job)
    long_among_short()


if __name__ == "__main__":
    main()
