#!/usr/bin/env python3
"""Races the examples against their peers on a GPU, after checking every result against float64. Needs PyTorch."""

import argparse
import importlib.metadata
import itertools
import json
import sys
from functools import partial
from pathlib import Path

import libtile
import torch
from formulas import formulas
from results import Result, Results, verdict
from timing import duel
from training import trainings
from workloads import KERNEL, PLAIN, Peer, Program, Workload, kernels

ROOT = Path(__file__).resolve().parents[2]
TYPES = {torch.bfloat16: "bf16", torch.float32: "f32", torch.float8_e4m3fn: "f8e4m3"}
TYPES |= {torch.int8: "i8", torch.int32: "i32", torch.int64: "i64"}
TOLERANCE = 0.03  # Of each error, relative to |expected| + the root mean square of its row.


def view_of(tensor: torch.Tensor) -> libtile.Tensor:
    return libtile.Tensor(tensor.data_ptr(), TYPES[tensor.dtype], tensor.shape, tensor.stride())


class Launcher:
    """Calls an entry with tensors, on PyTorch's current stream."""

    def __init__(
        self, device: libtile.Device, program: Program, options: argparse.Namespace, name: str | None, tried: bool
    ) -> None:
        """The options' definitions and hints apply to an entry that is being `tried`."""
        self.device, self.tuned = device, program.tuned
        definitions, hints = (dict(options.D), dict(options.hint)) if tried else ({}, {})
        source = options.root / program.source
        self.entry = libtile.Entry(
            device.library, source, program.definitions | definitions, hints, name=name, arch=program.arch
        )
        self.takes_tensor = [bool(each.role) for each in self.entry.arguments()]  # Scalars keep their defaults.
        self.plan: libtile.Plan | None = None

    def __call__(self, *tensors: torch.Tensor) -> None:
        rest = iter(tensors)
        arguments = [view_of(next(rest)) if is_tensor else None for is_tensor in self.takes_tensor]
        if self.tuned and not self.plan:
            torch.cuda.synchronize()
            self.entry.tune(self.device, *arguments)
        self.plan = self.plan or self.entry.prepare(self.device, *arguments)
        workspace = tensors[0].new_empty(self.plan.workspace_bytes, dtype=torch.uint8)
        self.plan(torch.cuda.current_stream().cuda_stream, workspace.data_ptr(), *arguments)


def as_peer(device: libtile.Device, workload: Workload, program: Program, options: argparse.Namespace) -> Peer:
    """Like the other peers, a program allocates its results."""
    if program.steps:
        return program.steps(partial(Launcher, device, program, options))
    launch = Launcher(device, program, options, program.entry, True)

    def run(*inputs: torch.Tensor, poison: bool = False) -> torch.Tensor:
        results = [inputs[0].new_empty(workload.result, dtype=workload.types[1]) for _ in range(workload.results)]
        if poison:
            results[0].fill_(torch.nan if results[0].is_floating_point() else torch.iinfo(results[0].dtype).min)
        launch(*inputs[: len(inputs) - workload.spare], *results)
        return results[0]

    return run


def error_of(result: torch.Tensor, expected: torch.Tensor) -> float:
    scale = expected.abs() + expected.square().mean(-1, keepdim=True).sqrt()
    return float(((result - expected).abs() / scale).nan_to_num(torch.inf, torch.inf).max())


def peers_of(workload: Workload, options: argparse.Namespace) -> list[str]:
    """The names of those that the options race it against."""
    return [
        name
        for name in workload.peers
        if (not options.peer or name in options.peer) and (not options.marked or name in workload.goals)
    ]


def is_chosen(workload: Workload, options: argparse.Namespace) -> bool:
    def is_named(name: str) -> bool:
        return all(word in workload.name for word in name.split())

    named = any(map(is_named, options.names or [""])) and not any(map(is_named, options.skip))
    return named and bool(workload.usual or workload.goals or options.all) and bool(peers_of(workload, options))


def report_failure(what: str, error: Exception) -> None:
    print(f"{what} FAILED: {type(error).__name__}: {error}", flush=True)


def measure(device: libtile.Device, workload: Workload, options: argparse.Namespace, results: Results) -> bool:
    """Prints a line for each peer and records it, and says whether every result was right."""
    label, card = f"{workload.name:40}", torch.cuda.get_device_name()
    inputs = workload.inputs()
    operands = map(workload.sample, inputs[: len(inputs) - workload.spare])
    expected = workload.reference(*(each.double() if each.is_floating_point() else each for each in operands))

    def is_right(name: str, result: torch.Tensor) -> bool:
        if workload.error:
            error = workload.error(result, expected)
        else:
            error = error_of(workload.sample(result), expected) if result.isfinite().all() else torch.inf
        if error > TOLERANCE:
            print(f"{label} {name} is WRONG: its error is {error:.3g}", flush=True)
        return error <= TOLERANCE

    def race(name: str, peer: Peer) -> bool:
        if name != PLAIN and not is_right(name, peer(*inputs)):
            return False
        rates, mark = duel(workload, ours, peer, options.repeats), workload.goals.get(name)
        print(f"{label} {workload.unit:7} tile / {name:8} {rates}{verdict(rates.ratio, mark)}", flush=True)
        group = "a func, against our own kernel" if name == KERNEL else workload.group or workload.name.split()[0]
        results.add(
            Result(card, group, workload.name, name, workload.unit, rates.first, rates.second, rates.ratio, mark)
        )
        return True

    ours = as_peer(device, workload, workload.program, options)
    if not is_right("tile", ours(*inputs, poison=True)):
        return False
    right = True
    for name in peers_of(workload, options):
        peer = workload.peers[name]
        try:
            right &= race(name, as_peer(device, workload, peer, options) if isinstance(peer, Program) else peer)
        except Exception as error:
            report_failure(f"{label} the race against {name}", error)
            right = False
    return right


def versions() -> str:
    triton = next((f", Triton {each.version}" for each in importlib.metadata.distributions(name="triton")), "")
    return f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}{triton}"


def setting(text: str) -> tuple[str, libtile.Constant]:
    name, value = text.split("=")
    return name, json.loads(value)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only workloads whose name holds all the words of one of these")
    parser.add_argument("--all", action="store_true", help="also the shapes that have no goal")
    parser.add_argument("--peer", action="append", default=[], help="only this peer; may be repeated")
    parser.add_argument("--skip", action="append", default=[], metavar="NAME", help="not the workloads of this name")
    parser.add_argument("--marked", action="store_true", help="only the races that have a goal")
    parser.add_argument("--repeats", type=int, default=3, help="how many races a ratio is the median of")
    parser.add_argument("--list", action="store_true", help="name the races and their goals, and run nothing")
    parser.add_argument("--save", type=Path, metavar="FILE", help="merge the results into this JSON file")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the folder that holds lib/libtile.so")
    parser.add_argument("--root", type=Path, default=ROOT, help="the folder that holds examples/ and tools/")
    parser.add_argument("-D", type=setting, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--hint", type=setting, action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_intermixed_args()
    chosen = [
        workload for workload in itertools.chain(kernels(), formulas(), trainings()) if is_chosen(workload, options)
    ]
    if not chosen:
        parser.error("no workload has such a name and peer")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    if options.list:
        for workload in chosen:
            races = (f"{name} {workload.goals.get(name, '')}".strip() for name in peers_of(workload, options))
            print(f"{workload.name:40} {', '.join(races)}")
        return 0

    results = Results(options.save)
    device = libtile.Device(libtile.Library(options.build), f"cuda:{torch.cuda.current_device()}")
    print(f"{device.description}; {versions()}", flush=True)
    right = True
    for workload in chosen:
        try:
            right &= measure(device, workload, options, results)
        except Exception as error:
            report_failure(f"{workload.name:40}", error)
            right = False
    for mean in results.means():
        print(mean)
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
