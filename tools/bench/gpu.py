#!/usr/bin/env python3
"""Races the examples against their peers on a GPU, after checking every result against float64. Needs PyTorch."""

import argparse
import itertools
import json
import sys
from pathlib import Path

import libtile
import torch
import triton
from formulas import formulas
from timing import duel
from workloads import PLAIN, Program, Workload, kernels

ROOT = Path(__file__).resolve().parents[2]
TYPES = {torch.bfloat16: "bf16", torch.float32: "f32", torch.int64: "i64"}
TOLERANCE = 0.03  # Of each error, relative to |expected| + the root mean square of its row.


def view_of(tensor: torch.Tensor) -> libtile.Tensor:
    return libtile.Tensor(tensor.data_ptr(), TYPES[tensor.dtype], tensor.shape, tensor.stride())


class Ours:
    """A program as a peer. Like the others, it allocates its results and runs on PyTorch's current stream."""

    def __init__(
        self, device: libtile.Device, workload: Workload, program: Program, options: argparse.Namespace
    ) -> None:
        self.device, self.workload = device, workload
        definitions, hints = program.definitions | dict(options.D), dict(options.hint)
        self.entry = libtile.Entry(
            device.library, options.root / program.source, definitions, hints, name=program.entry
        )
        self.takes_tensor = [bool(each.role) for each in self.entry.arguments()]  # Scalars keep their defaults.
        self.plan: libtile.Plan | None = None

    def __call__(self, *inputs: torch.Tensor, poison: bool = False) -> torch.Tensor:
        workload = self.workload
        results = [inputs[0].new_empty(workload.result, dtype=workload.types[1]) for _ in range(workload.results)]
        if poison:
            results[0].fill_(torch.nan)
        tensors = iter([*inputs[: len(inputs) - workload.spare], *results])
        arguments = [view_of(next(tensors)) if is_tensor else None for is_tensor in self.takes_tensor]
        self.plan = self.plan or self.entry.prepare(self.device, *arguments)
        workspace = inputs[0].new_empty(self.plan.workspace_bytes, dtype=torch.uint8)
        self.plan(torch.cuda.current_stream().cuda_stream, workspace.data_ptr(), *arguments)
        return results[0]


def error_of(result: torch.Tensor, expected: torch.Tensor) -> float:
    scale = expected.abs() + expected.square().mean(-1, keepdim=True).sqrt()
    return float(((result - expected).abs() / scale).nan_to_num(torch.inf, torch.inf).max())


def measure(device: libtile.Device, workload: Workload, options: argparse.Namespace) -> bool:
    """Prints a line for each peer, and says whether every result was right."""
    ours = Ours(device, workload, workload.program, options)
    peers = {
        name: Ours(device, workload, peer, options) if isinstance(peer, Program) else peer
        for name, peer in workload.peers.items()
        if not options.peer or name in options.peer
    }
    inputs = workload.inputs()
    wide = [each.double() if each.is_floating_point() else each for each in inputs]
    expected = workload.reference(*wide[: len(inputs) - workload.spare])
    errors = {"tile": error_of(ours(*inputs, poison=True), expected)}
    errors |= {name: error_of(peer(*inputs), expected) for name, peer in peers.items() if name != PLAIN}
    del inputs, wide, expected
    wrong = {name: error for name, error in errors.items() if error > TOLERANCE}
    for name, error in wrong.items():
        print(f"{workload.name:34} {name} is WRONG: its error is {error:.3g}", flush=True)
    for name, peer in peers.items():
        if "tile" in wrong or name in wrong:
            continue
        race = duel(workload, ours, peer)
        goal = workload.goals.get(name) if workload.usual else None
        verdict = f"  {'meets' if race.ratio >= goal else 'MISSES'} {goal}" if goal else ""
        print(f"{workload.name:34} {workload.unit:7} tile / {name:8} {race}{verdict}", flush=True)
    return not wrong


def setting(text: str) -> tuple[str, libtile.Constant]:
    name, value = text.split("=")
    return name, json.loads(value)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only workloads whose name holds all the words of one of these")
    parser.add_argument("--all", action="store_true", help="also the shapes that have no goal")
    parser.add_argument("--peer", action="append", default=[], help="only this peer; may be repeated")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the folder that holds lib/libtile.so")
    parser.add_argument("--root", type=Path, default=ROOT, help="the folder that holds examples/ and tools/")
    parser.add_argument("-D", type=setting, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--hint", type=setting, action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_intermixed_args()
    chosen = [
        workload
        for workload in itertools.chain(kernels(), formulas())
        if (workload.usual or options.all)
        and any(all(word in workload.name for word in name.split()) for name in options.names or [""])
    ]
    if not chosen:
        parser.error("no workload has such a name")

    device = libtile.Device(libtile.Library(options.build), f"cuda:{torch.cuda.current_device()}")
    versions = f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}, Triton {triton.__version__}"
    print(f"{device.description}; {versions}", flush=True)
    right = True
    for workload in chosen:
        try:
            right &= measure(device, workload, options)
        except libtile.TileError as error:
            print(f"{workload.name:34} FAILED: {error}", flush=True)
            right = False
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
