"""The workloads that exist only as funcs: variants of attention, decoding, and fused layers."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from workloads import PLAIN, Peer, Program, Workload, example, formula, sdpa

B, H, S, D = 2, 16, 8192, 128
ScoreChange = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]  # The score, b, head, i and j.


def lazily(make: Callable[[], Peer]) -> Peer:
    """A peer that is built only if it is raced."""
    made = cache(make)
    return lambda *inputs: made()(*inputs)


def flex(window: int, change: ScoreChange | None) -> Peer:
    """It gets its block mask ready made."""
    mask = create_block_mask(lambda b, head, i, j: (j <= i) & (i - j < window), None, None, S, S)
    return partial(torch.compile(flex_attention, dynamic=False), score_mod=change, block_mask=mask)


def plain_variant(window: int, change: ScoreChange | None, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    j = torch.arange(S, device=q.device)
    i, result = j[:, None], torch.empty_like(q)
    for b in range(B):
        for head in range(H):
            scores = q[b, head] @ k[b, head].T / D**0.5
            scores = change(scores, j[b], j[head], i, j) if change else scores
            result[b, head] = scores.masked_fill((j > i) | (i - j >= window), -torch.inf).softmax(1) @ v[b, head]
    return result


def variants() -> Iterator[Workload]:
    cases: list[tuple[str, int, ScoreChange | None]] = [
        ("sliding window", 1024, None),
        ("alibi", S, lambda score, b, head, i, j: score + (j - i) * torch.exp2(-8 * (head + 1) / H)),
        ("soft cap", S, lambda score, b, head, i, j: 30 * torch.tanh(score / 30)),
    ]
    for name, window, change in cases:
        visible = window * (window + 1) // 2 + (S - window) * window
        yield Workload(
            f"variant {name}",
            4 * B * H * D * visible,
            "TFLOP/s",
            [(B, H, S, D)] * 3,
            formula(name.replace(" ", "_")),
            partial(plain_variant, window, change),
            {"flex": lazily(partial(flex, window, change))},
            {"flex": 1.2},
            (B, H, S, D),
        )


def plain_decode(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    grouped = q.view(*k.shape[:2], -1, D)
    return ((grouped @ k.mT / D**0.5).softmax(-1) @ v).view(q.shape)


def decodes() -> Iterator[Workload]:
    """One query for each of 32 heads, which share 8 heads of keys."""
    for b, s in ((1, 32768), (32, 4096)):
        yield Workload(
            f"decode b{b} s{s}",
            4 * b * 8 * s * D,
            "TB/s",
            [(b, 32, 1, D), (b, 8, s, D), (b, 8, s, D)],
            example("attention"),
            plain_decode,
            {
                "cudnn": partial(sdpa, SDPBackend.CUDNN_ATTENTION, False),
                "flash2": partial(sdpa, SDPBackend.FLASH_ATTENTION, False),
            },
            {"cudnn": 0.9},
            (b, 32, 1, D),
        )


def linear_gelu(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(x @ w + bias)


def swiglu(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(x @ gate) * (x @ up)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    stream = x + residual
    return F.rms_norm(stream, weight.shape, weight, 1e-5), stream


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits.to(torch.promote_types(logits.dtype, torch.float32)), labels, reduction="none")


def fused() -> Iterator[Workload]:
    def layer(
        name: str,
        work: float,
        unit: str,
        shapes: list[tuple[int, ...]],
        result: tuple[int, ...],
        function: Callable[..., Tensor | tuple[Tensor, Tensor]],
        goal: float,
    ) -> Workload:
        def first_of(run: Callable[..., Tensor | tuple[Tensor, Tensor]], *inputs: Tensor) -> Tensor:
            results = run(*inputs)
            return results[0] if isinstance(results, tuple) else results

        peers: dict[str, Peer | Program] = {"compiled": partial(first_of, torch.compile(function, dynamic=False))}
        program, reference = example(function.__name__), partial(first_of, function)
        return Workload(f"fused {name}", work, unit, shapes, program, reference, peers, {"compiled": goal}, result)

    m, n, k = 8192, 3072, 768
    yield layer(f"bias gelu {m}x{n}x{k}", 2 * m * n * k, "TFLOP/s", [(m, k), (k, n), (n,)], (m, n), linear_gelu, 1.1)
    n, k = 14336, 4096
    yield layer(f"swiglu {m}x{n}x{k}", 4 * m * n * k, "TFLOP/s", [(m, k), (k, n), (k, n)], (m, n), swiglu, 0.97)
    n = 50257
    loss = layer(f"cross entropy {m}x{n}", 2 * m * n, "TB/s", [(m, n), (m,)], (m,), cross_entropy, 1.8)
    loss.labels, loss.types = n, (torch.bfloat16, torch.float32)
    yield loss
    m, n = 32768, 4096
    norm = layer(f"add rms norm {m}x{n}", 8 * m * n, "TB/s", [(m, n), (m, n), (n,)], (m, n), add_rms_norm, 0.97)
    norm.results = 2
    yield norm


def scans() -> Iterator[Workload]:
    n, cumsum = 1 << 27, partial(torch.cumsum, dim=0)
    peers: dict[str, Peer | Program] = {"torch": cumsum, PLAIN: torch.neg}
    program, types = formula("running_sum"), (torch.float32, torch.float32)
    yield Workload(f"cumsum f32 {n}", 8 * n, "TB/s", [(n,)], program, cumsum, peers, {}, (n,), types=types)


def formulas() -> Iterator[Workload]:
    yield from variants()
    yield from decodes()
    yield from fused()
    yield from scans()
