"""The workloads that the project's speed is judged on, their peers and their references."""

import importlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from results import FUNC_ATTENTION, KERNEL_ATTENTION, LARGE_MATMUL
from torch.nn.attention import SDPBackend, sdpa_kernel

Peer = Callable[..., Any]  # It gives a tensor, unless its workload has an `error` of its own.
Opener = Callable[[str, bool], Callable[..., None]]  # An entry by its name, and whether the options apply to it.
PLAIN = "neg"  # A peer that only reads and writes as many bytes: the practical limit.
KERNEL = "kernel"  # The peer of a func that is our own kernel for the same work.
BANDWIDTH = "bandwidth"


@dataclass
class Program:
    source: str  # Relative to the repository's root.
    entry: str | None = None
    definitions: dict[str, bool] = field(default_factory=dict)
    arch: str | None = None  # The target, if not the one that suits the GPU.
    tuned: bool = False  # Whether its `@tune` line is used first.
    steps: Callable[[Opener], Peer] | None = None  # Makes it, if it calls several entries.


def example(name: str, **definitions: bool) -> Program:
    return Program(f"examples/{name}.tile", None, definitions)


def formula(entry: str, **definitions: bool) -> Program:
    return Program("tools/bench/formulas.tile", entry, definitions)


def in_triton(name: str, **settings: bool) -> Peer:
    """Triton is imported only if it is raced."""
    return lambda *inputs: getattr(importlib.import_module("triton_peers"), name)(*inputs, **settings)


def random_tensor(shape: tuple[int, ...], element: torch.dtype) -> torch.Tensor:
    if element == torch.int8:
        return torch.randint(-128, 128, shape, dtype=element, device="cuda")
    return torch.randn(shape, device="cuda").to(element)


@dataclass
class Workload:
    name: str
    work: float  # Floating-point operations, or bytes that must move.
    unit: str
    shapes: list[tuple[int, ...]]
    program: Program
    reference: Peer  # Takes and gives float64.
    peers: dict[str, Peer | Program]
    goals: dict[str, float]  # The least ratio to a peer that counts as fast.
    result: tuple[int, ...]
    spare: int = 0  # How many of the last inputs only `PLAIN` reads.
    usual: bool = True
    results: int = 1  # All of one shape. The first is checked.
    types: tuple[torch.dtype, torch.dtype] = (torch.bfloat16, torch.bfloat16)  # Of inputs, and of results.
    labels: int = 0  # If there are any, the last input holds numbers below this.
    group: str = ""  # What it is averaged with, if not the first word of its name.
    sample: Peer = lambda tensor: tensor  # The part of each input, and of the result, that the reference sees.
    error: Callable[[Any, torch.Tensor], float] | None = None  # Of a whole result, against the reference's.

    def inputs(self) -> list[torch.Tensor]:
        inputs = [random_tensor(shape, self.types[0]) for shape in self.shapes]
        if self.labels:
            inputs[-1] = torch.randint(self.labels, self.shapes[-1], device="cuda")
        return inputs

    def as_func(self, program: Program, goals: dict[str, float], group: str) -> "Workload":
        """The same work from a formula, against this kernel and its peers. Of a usual kernel, it must keep the pace."""
        peers = {KERNEL: self.program} | self.peers
        goals = goals | ({KERNEL: 0.97} if self.usual else {})
        return replace(
            self, name=f"func {self.name}", program=program, peers=peers, goals=goals, usual=True, group=group
        )


def sdpa(backend: SDPBackend, causal: bool, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    with sdpa_kernel(backend):
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1])


def plain_attention(causal: bool, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """A head at a time, so that the scores fit in memory."""
    hidden = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool, device=q.device).triu(1)
    heads = []
    for queries, keys, values in zip(q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1), strict=True):
        scores = (queries / q.shape[3] ** 0.5) @ keys.T
        heads.append((scores.masked_fill_(hidden, -torch.inf) if causal else scores).softmax(1) @ values)
    return torch.stack(heads).view(q.shape)


def matmuls() -> Iterator[Workload]:
    usual = [(4096, 4096, 4096), (8192, 8192, 8192), (4096, 14336, 4096)]
    large = [(1024, 1024, 1024), (2048, 2048, 2048), *usual, (8192, 768, 3072)]
    awkward = {(16, 14336, 4096): 1.0, (256, 256, 65536): 0.9, (4095, 4097, 4099): 1.5}
    for (m, n, k), goal in (dict.fromkeys(large, 0.97) | awkward).items():
        workload = Workload(
            f"matmul {m}x{n}x{k}",
            2 * m * n * k,
            "TFLOP/s",
            [(m, k), (k, n)],
            example("matmul"),
            torch.matmul,
            {"cublas": torch.matmul} | ({"triton": in_triton("matmul")} if n % 8 == k % 8 == 0 else {}),
            {},
            (m, n),
            usual=(m, n, k) in usual,
        )
        group = LARGE_MATMUL if (m, n, k) in large else "matmul, other shapes"
        yield from (workload, workload.as_func(formula("matmul"), {"cublas": goal}, group))


def attention(d: int, s: int, causal: bool) -> Workload:
    """16k tokens and 2048 hidden units, as in the FlashAttention papers."""
    shape = (16384 // s, 2048 // d, s, d)
    return Workload(
        f"attention d{d} s{s} {'causal' if causal else 'plain'}",
        4 * 16384 * 2048 * s / (1 + causal),
        "TFLOP/s",
        [shape] * 3,
        example("attn", CAUSAL=causal),
        partial(plain_attention, causal),
        {
            "cudnn": partial(sdpa, SDPBackend.CUDNN_ATTENTION, causal),
            "triton": in_triton("attention", causal=causal),
            "flash2": partial(sdpa, SDPBackend.FLASH_ATTENTION, causal),
        },
        {"cudnn": 1.0},
        shape,
        usual=s > 1024,
        group=KERNEL_ATTENTION,
        sample=lambda tensor: tensor[:, ::5],
    )


def attentions() -> Iterator[Workload]:
    for d, s, causal in itertools.product((64, 128), (1024, 4096, 16384), (False, True)):
        workload = attention(d, s, causal)
        yield from (workload, workload.as_func(formula("attention", CAUSAL=causal), workload.goals, FUNC_ATTENTION))


def ampere_attentions() -> Iterator[Workload]:
    """The code for sm_80, against a peer that uses the same instructions."""
    for d, causal in itertools.product((64, 128), (False, True)):
        workload = attention(d, 4096, causal)
        for prefix, program in (
            ("", replace(workload.program, tuned=True)),
            ("func ", formula("attention", CAUSAL=causal)),
        ):
            yield replace(
                workload,
                name=f"{prefix}sm_80 {workload.name}",
                program=replace(program, arch="sm_80"),
                peers={"flash2": workload.peers["flash2"]},
                goals={"flash2": 0.85},
                group="attention, compiled for sm_80",
            )


def spellings() -> Iterator[Workload]:
    workload = attention(128, 4096, True)
    for entry in ("reordered", "with_defs", "with_keepdims", "by_block_number"):
        yield replace(
            workload,
            name=f"spelled {entry.replace('_', ' ')}",
            program=Program("tools/bench/spellings.tile", entry, {"CAUSAL": True}),
            peers={"example": workload.program},
            goals={"example": 0.97},
            group="attention, spelled another way",
        )


def layer_norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return F.layer_norm(x, weight.shape, weight, bias)


def streams() -> Iterator[Workload]:
    n = 1 << 27
    softmax = partial(torch.softmax, dim=1)
    for columns in (1024, 2048, 4096, 8192, 16384):
        shape = (n // columns, columns)
        peers: dict[str, Peer | Program] = {PLAIN: torch.neg, "torch": softmax, "triton": in_triton("softmax")}
        name = f"softmax {shape[0]}x{columns}"
        workload = Workload(name, 4 * n, "TB/s", [shape], example("softmax"), softmax, peers, {}, shape)
        yield from (workload, workload.as_func(formula("row_softmax"), {PLAIN: 0.92}, BANDWIDTH))
    for shape in ((131072, 768), (32768, 4096)):
        name, work = f"layer norm {shape[0]}x{shape[1]}", 4 * shape[0] * shape[1]
        peers = {PLAIN: lambda x, weight, bias: torch.neg(x), "torch": layer_norm}
        operands = [shape, shape[1:], shape[1:]]
        workload = Workload(name, work, "TB/s", operands, example("layer_norm"), layer_norm, peers, {}, shape)
        yield from (workload, workload.as_func(formula("normalize"), {PLAIN: 0.92}, BANDWIDTH))
    peers = {PLAIN: lambda x, y, spare: torch.neg(spare), "torch": lambda x, y, spare: x + y}
    shapes: list[tuple[int, ...]] = [(n,), (n,), (3 * n // 2,)]
    yield Workload(f"add {n}", 6 * n, "TB/s", shapes, example("vector_add"), torch.add, peers, {}, (n,), spare=1)


def kernels() -> Iterator[Workload]:
    yield from matmuls()
    yield from attentions()
    yield from ampere_attentions()
    yield from spellings()
    yield from streams()
