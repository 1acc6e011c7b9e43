#!/usr/bin/env python3
"""Runs five unchanged models under `torch.compile(backend="tile")`. Needs PyTorch, transformers, timm and `tile`.

check  compares outputs and gradients with PyTorch's in the next wider type. An error is the norm of the difference over
       the reference's, and Tile's may be three times PyTorch's own. Without a GPU, tiny models run on the simulator.
race   times inference and training against Inductor's default mode, both in CUDA graphs, and each cold compilation.
"""

import argparse
import copy
import itertools
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from threading import Barrier, Lock
from typing import Any

import models
import tile
import torch

# The batch, and the tokens in each sequence.
SIZES = {"gpt2": (8, 1024), "smollm2": (8, 1024), "bert": (16, 512), "vit": (64, 0), "resnet18": (128, 0)}


def step(job: models.Job, call: Callable[..., Any], trains: bool) -> list[torch.Tensor]:
    """The logits, and then any gradients."""
    with torch.set_grad_enabled(trains):
        output = call(**{name: each for name, each in job.inputs.items() if trains or name != "labels"})
        gradients = torch.autograd.grad(job.loss(output), list(job.model.parameters())) if trains else ()
    return [getattr(output, "logits", output).detach(), *gradients]


def error(found: Sequence[torch.Tensor], wanted: Sequence[torch.Tensor]) -> float:
    ours, theirs = (torch.cat([each.double().flatten() for each in tensors]) for tensors in (found, wanted))
    return float((ours - theirs).norm() / theirs.norm())


def check(name: str, options: argparse.Namespace) -> bool:
    torch.compiler.reset()
    torch.backends.cudnn.allow_tf32 = False
    dtype, on_gpu = getattr(torch, options.dtype), torch.cuda.is_available()
    batch, tokens, device = (4, 250, "cuda") if on_gpu else (2, 11, "cpu")
    job = models.make(name, batch, tokens, tiny=not on_gpu, attention=options.attention, dtype=dtype, device=device)
    wide = torch.float64 if dtype == torch.float32 else torch.float32
    inputs = {key: each.to(wide) if each.is_floating_point() else each for key, each in job.inputs.items()}
    reference, backend = models.Job(copy.deepcopy(job.model).to(wide), inputs, job.loss), tile.Backend()
    exact, theirs = step(reference, reference.model, True), step(job, job.model, True)
    ours, passed = step(job, torch.compile(job.model, backend=backend), True), True
    for title, part in [("logits", slice(1)), ("gradients", slice(1, None))]:
        found, allowed = error(ours[part], exact[part]), error(theirs[part], exact[part])
        print(f"{name:9} {title:10} Tile's error {found:.1e}, PyTorch's {allowed:.1e}", flush=True)
        passed &= found <= 3 * allowed
    for line in backend.left:
        print(f"{name:9} left       {line}")
    return passed


def race(name: str, mode: str, options: argparse.Namespace, ready: Barrier, turn: Lock) -> list[tuple[float, float]]:
    """For Tile and then Inductor: seconds for the first call, and milliseconds for a replay."""
    from timing import elapsed_ms

    trains = mode == "training"
    job = models.make(
        name, *SIZES[name], attention=options.attention, dtype=getattr(torch, options.dtype), device="cuda"
    )
    job.model.train(trains)
    firsts, graphs = [], []
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        stream.wait_stream(torch.cuda.default_stream())
        step(job, torch.compile(job.model, backend="eager"), trains)  # Neither pays for starting Dynamo or CUDA.
        for backend in (tile.Backend(), "inductor"):
            run, start = partial(step, job, torch.compile(job.model, backend=backend), trains), time.perf_counter()
            run()
            stream.synchronize()
            firsts.append(time.perf_counter() - start)
            run()
            graphs.append(torch.cuda.CUDAGraph())
            with torch.cuda.graph(graphs[-1], stream=stream):
                run()
        ready.wait()
        with turn:
            times = [[elapsed_ms(graph.replay) for graph in graphs] for _ in range(15)]
    return list(zip(firsts, map(statistics.median, zip(*times, strict=True)), strict=True))


def race_cold(name: str, mode: str, options: argparse.Namespace, ready: Barrier, turn: Lock) -> Any:
    """It has a process of its own, and so only needs an empty folder."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache, TRITON_CACHE_DIR=cache)
        try:
            return race(name, mode, options, ready, turn)
        except BaseException:
            ready.abort()
            raise


def race_all(options: argparse.Namespace) -> None:
    print(f"{torch.cuda.get_device_name()}; Tile / Inductor")
    os.environ.update(TILE_CACHE_DIR="", CUDA_CACHE_DISABLE="1")
    cases, speeds = list(itertools.product(options.models, options.modes)), []
    context = multiprocessing.get_context("spawn")
    for first in range(0, len(cases), options.workers):
        batch = cases[first : first + options.workers]
        with context.Manager() as manager, ProcessPoolExecutor(len(batch), context) as pool:
            ready, turn = manager.Barrier(len(batch)), manager.Lock()
            futures = [pool.submit(race_cold, *case, options, ready, turn) for case in batch]
            for (name, mode), future in zip(batch, futures, strict=True):
                ours, theirs = future.result()
                speeds.append(theirs[1] / ours[1])
                times = f"{ours[1]:7.2f} / {theirs[1]:7.2f} ms, speed {speeds[-1]:.2f}"
                print(f"{name:9} {mode:10} {times}; first call {ours[0]:5.1f} / {theirs[0]:5.1f} s", flush=True)
    print(f"geometric mean of the speeds {statistics.geometric_mean(speeds):.2f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=["check", "race"])
    parser.add_argument("--models", nargs="+", choices=list(SIZES), default=list(SIZES))
    parser.add_argument("--modes", nargs="+", choices=["inference", "training"], default=["inference", "training"])
    parser.add_argument("--attention", choices=["sdpa", "eager"], default="sdpa", help="of the language models")
    parser.add_argument("--dtype", choices=["bfloat16", "float32"], default="bfloat16")
    parser.add_argument("--workers", type=int, default=1, help="how many races compile at once; they are timed in turn")
    options = parser.parse_args()
    if options.task == "check":
        return 0 if all([check(name, options) for name in options.models]) else 1
    if not torch.cuda.is_available():
        parser.error("`race` needs a GPU")
    race_all(options)
    return 0


if __name__ == "__main__":
    sys.exit(main())
