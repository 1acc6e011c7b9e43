"""The workloads that the project's speed is judged on, their peers and their references."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import torch
import torch.nn.functional as F
import triton_peers
from torch.nn.attention import SDPBackend, sdpa_kernel

Peer = Callable[..., torch.Tensor]
PLAIN = "neg"  # A peer that only reads and writes as many bytes: the practical limit.


@dataclass
class Program:
    source: str  # Relative to the repository's root.
    entry: str | None = None
    definitions: dict[str, bool] = field(default_factory=dict)


def example(name: str, **definitions: bool) -> Program:
    return Program(f"examples/{name}.tile", None, definitions)


def formula(entry: str, **definitions: bool) -> Program:
    return Program("tools/bench/formulas.tile", entry, definitions)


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

    def inputs(self) -> list[torch.Tensor]:
        inputs = [torch.randn(shape, device="cuda").to(self.types[0]) for shape in self.shapes]
        if self.labels:
            inputs[-1] = torch.randint(self.labels, self.shapes[-1], device="cuda")
        return inputs

    def as_func(self, program: Program) -> "Workload":
        """The same work, from a formula, against this kernel."""
        peers = {"kernel": self.program} | ({} if self.usual else self.peers)
        return replace(self, name=f"func {self.name}", program=program, peers=peers, goals={"kernel": 0.97})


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
    others = [(1024,) * 3, (2048,) * 3, (8192, 768, 3072), (16, 14336, 4096), (256, 256, 65536), (4095, 4097, 4099)]
    for m, n, k in usual + others:
        workload = Workload(
            f"matmul {m}x{n}x{k}",
            2 * m * n * k,
            "TFLOP/s",
            [(m, k), (k, n)],
            example("matmul"),
            torch.matmul,
            {"cublas": torch.matmul} | ({"triton": triton_peers.matmul} if n % 8 == k % 8 == 0 else {}),
            {"cublas": 0.92},
            (m, n),
            usual=(m, n, k) in usual,
        )
        yield from (workload, workload.as_func(formula("matmul")))


def attentions() -> Iterator[Workload]:
    """16k tokens and 2048 hidden units, as in the FlashAttention papers."""
    for d in (64, 128):
        for s in (1024, 4096, 16384):
            for causal in (False, True):
                shape = (16384 // s, 2048 // d, s, d)
                workload = Workload(
                    f"attention d{d} s{s} {'causal' if causal else 'plain'}",
                    4 * 16384 * 2048 * s / (1 + causal),
                    "TFLOP/s",
                    [shape] * 3,
                    example("attn", CAUSAL=causal),
                    partial(plain_attention, causal),
                    {
                        "cudnn": partial(sdpa, SDPBackend.CUDNN_ATTENTION, causal),
                        "triton": partial(triton_peers.attention, causal=causal),
                        "flash2": partial(sdpa, SDPBackend.FLASH_ATTENTION, causal),
                    },
                    {"cudnn": 0.8, "triton": 1.0},
                    shape,
                    usual=s > 1024,
                )
                yield from (workload, workload.as_func(formula("attention", CAUSAL=causal)))


def layer_norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return F.layer_norm(x, weight.shape, weight, bias)


def streams() -> Iterator[Workload]:
    n = 1 << 27
    softmax = partial(torch.softmax, dim=1)
    for columns in (1024, 2048, 4096, 8192, 16384):
        shape = (n // columns, columns)
        peers: dict[str, Peer | Program] = {PLAIN: torch.neg, "torch": softmax, "triton": triton_peers.softmax}
        name = f"softmax {shape[0]}x{columns}"
        workload = Workload(name, 4 * n, "TB/s", [shape], example("softmax"), softmax, peers, {PLAIN: 0.92}, shape)
        yield from (workload, workload.as_func(formula("row_softmax")))
    for shape in ((131072, 768), (32768, 4096)):
        name, work = f"layer norm {shape[0]}x{shape[1]}", 4 * shape[0] * shape[1]
        peers = {PLAIN: lambda x, weight, bias: torch.neg(x), "torch": layer_norm}
        operands = [shape, shape[1:], shape[1:]]
        workload = Workload(
            name, work, "TB/s", operands, example("layer_norm"), layer_norm, peers, {PLAIN: 0.92}, shape
        )
        yield from (workload, workload.as_func(formula("normalize")))
    peers = {PLAIN: lambda x, y, spare: torch.neg(spare), "torch": lambda x, y, spare: x + y}
    shapes: list[tuple[int, ...]] = [(n,), (n,), (3 * n // 2,)]
    yield Workload(
        f"add {n}", 6 * n, "TB/s", shapes, example("vector_add"), torch.add, peers, {PLAIN: 0.92}, (n,), spare=1
    )


def kernels() -> Iterator[Workload]:
    yield from matmuls()
    yield from attentions()
    yield from streams()
