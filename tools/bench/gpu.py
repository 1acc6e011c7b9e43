#!/usr/bin/env python3
"""Races the examples against their peers on a GPU, after checking every result against float64. Needs PyTorch."""

import argparse
import json
import sys
from pathlib import Path

import libtile
import torch
import triton
from timing import duel
from workloads import PLAIN, Workload, workloads

ROOT = Path(__file__).resolve().parents[2]
TOLERANCE = 0.03  # Of each error, relative to |expected| + the root mean square of its row.


class Ours:
    """An example as a peer. Like the others, it allocates its result and runs on PyTorch's current stream."""

    def __init__(self, device: libtile.Device, workload: Workload, options: argparse.Namespace) -> None:
        self.device, self.workload = device, workload
        definitions = workload.definitions | dict(options.D)
        source = options.examples / f"{workload.example}.tile"
        self.entry = libtile.Entry(device.library, source, definitions, dict(options.hint))

    def __call__(self, *inputs: torch.Tensor, poison: bool = False) -> torch.Tensor:
        result = inputs[0].new_empty(self.workload.result)
        if poison:
            result.fill_(torch.nan)
        tensors = [*inputs[: len(inputs) - self.workload.spare], result]
        views = [libtile.Tensor(each.data_ptr(), "bf16", each.shape, each.stride()) for each in tensors]
        self.entry(self.device, torch.cuda.current_stream().cuda_stream, *views)
        return result


def error_of(result: torch.Tensor, expected: torch.Tensor) -> float:
    scale = expected.abs() + expected.square().mean(-1, keepdim=True).sqrt()
    return float(((result - expected).abs() / scale).nan_to_num(torch.inf, torch.inf).max())


def measure(workload: Workload, ours: Ours, wanted: list[str]) -> bool:
    """Prints a line for each peer, and says whether every result was right."""
    peers = {name: peer for name, peer in workload.peers.items() if not wanted or name in wanted}
    inputs = workload.inputs()
    expected = workload.reference(*(each.double() for each in inputs[: len(inputs) - workload.spare]))
    errors = {"tile": error_of(ours(*inputs, poison=True), expected)}
    errors |= {name: error_of(peer(*inputs), expected) for name, peer in peers.items() if name != PLAIN}
    del inputs, expected
    wrong = {name: error for name, error in errors.items() if error > TOLERANCE}
    for name, error in wrong.items():
        print(f"{workload.name:29} {name} is WRONG: its error is {error:.3g}", flush=True)
    for name, peer in peers.items():
        if "tile" in wrong or name in wrong:
            continue
        race = duel(workload, ours, peer)
        goal = workload.goals.get(name) if workload.usual else None
        verdict = f"  {'meets' if race.ratio >= goal else 'MISSES'} {goal}" if goal else ""
        print(f"{workload.name:29} {workload.unit:7} tile / {name:6} {race}{verdict}", flush=True)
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
    parser.add_argument("--examples", type=Path, default=ROOT / "examples", help="the folder of .tile files")
    parser.add_argument("-D", type=setting, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--hint", type=setting, action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_intermixed_args()
    chosen = [
        workload
        for workload in workloads()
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
            right &= measure(workload, Ours(device, workload, options), options.peer)
        except libtile.TileError as error:
            print(f"{workload.name:29} FAILED: {error}", flush=True)
            right = False
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
