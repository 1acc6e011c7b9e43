"""The workloads that exist only as funcs: products of other types, streams, variants of attention, and layers."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend
from workloads import BANDWIDTH, PLAIN, Peer, Program, Workload, example, formula, sdpa

B, H, S, D = 2, 16, 8192, 128
ScoreChange = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]  # The score, b, head, i and j.


def lazily(make: Callable[[], Peer]) -> Peer:
    """A peer that is built only if it is raced."""
    made = cache(make)
    return lambda *inputs: made()(*inputs)


def flex(window: int, change: ScoreChange | None) -> Peer:
    """It gets its block mask ready made."""
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention  # This takes seconds.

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
            group="variants of attention",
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
            {"cudnn": 0.97},
            (b, 32, 1, D),
            group="decoding",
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

        compiled = lazily(lambda: partial(first_of, torch.compile(function, dynamic=False)))
        peers: dict[str, Peer | Program] = {"compiled": compiled}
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


def f32_product(precision: str, a: Tensor, b: Tensor) -> Tensor:
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(precision)
    try:
        return a @ b
    finally:
        torch.set_float32_matmul_precision(before)


def fp8_product(fast: bool) -> Peer:
    one = torch.ones((), device="cuda")
    return lambda a, b: torch._scaled_mm(a, b.T, one, one, out_dtype=torch.bfloat16, use_fast_accum=fast)


def products() -> Iterator[Workload]:
    def square(
        name: str,
        n: int,
        entry: str,
        reference: Peer,
        cublas: Peer,
        goal: float | None = None,
        types: tuple[torch.dtype, torch.dtype] = (torch.bfloat16, torch.bfloat16),
    ) -> Workload:
        return Workload(
            f"func matmul {name} {n}x{n}x{n}",
            2 * n**3,
            "TFLOP/s",
            [(n, n)] * 2,
            formula(entry),
            reference,
            {"cublas": cublas},
            {"cublas": goal} if goal else {},
            (n, n),
            types=types,
            group="matmul, other types",
        )

    def by_rows(a: Tensor, b: Tensor) -> Tensor:
        return a.double() @ b.double().T

    f32, fp8, int8 = (torch.float32, torch.float32), (torch.float8_e4m3fn, torch.bfloat16), (torch.int8, torch.int32)
    yield square("tf32", 4096, "matmul_tf32", torch.matmul, partial(f32_product, "high"), 0.8, f32)
    yield square("f32", 4096, "matmul", torch.matmul, partial(f32_product, "highest"), 0.8, f32)
    yield square("fp8", 8192, "matmul_fp8", by_rows, lazily(partial(fp8_product, False)), 0.95, fp8)
    yield square("fp8 fast", 8192, "matmul_fp8_fast", by_rows, lazily(partial(fp8_product, True)), 0.95, fp8)
    yield square("int8", 8192, "matmul_int8", by_rows, lambda a, b: torch._int_mm(a, b.T), None, int8)
    pairs: dict[str, Peer] = {"nt": lambda a, b: a @ b.T, "tn": lambda a, b: a.T @ b, "tt": lambda a, b: a.T @ b.T}
    for name, product in pairs.items():
        yield square(f"transposed {name}", 4096, f"matmul_{name}", product, product)


def streams() -> Iterator[Workload]:
    def stream(
        name: str,
        entry: str,
        function: Peer,
        shapes: list[tuple[int, ...]],
        result: tuple[int, ...],
        element: torch.dtype = torch.float32,
    ) -> Workload:
        """`PLAIN` reads and writes as many bytes: its own tensor, unless the one input is the size of the result."""
        moved, operands = sum(map(math.prod, [*shapes, result])) // 2, len(shapes)
        spare: list[tuple[int, ...]] = [] if operands == 1 and math.prod(shapes[0]) == moved else [(moved,)]
        return Workload(
            name,
            2 * moved * element.itemsize,
            "TB/s",
            shapes + spare,
            formula(entry),
            function,
            {PLAIN: lambda *inputs: torch.neg(inputs[-1]), "torch": lambda *inputs: function(*inputs[:operands])},
            {PLAIN: 0.92},
            result,
            spare=len(spare),
            types=(element, element),
            group=BANDWIDTH,
        )

    softmax = partial(torch.softmax, dim=1)
    for m, n in ((4096, 50257), (1024, 131072)):
        yield stream(f"func softmax {m}x{n}", "row_softmax", softmax, [(m, n)], (m, n), torch.bfloat16)
    m, n = 8192, 16384
    yield stream(f"func add f32 {m * n}", "add", torch.add, [(m * n,)] * 2, (m * n,))
    yield stream(f"func sum f32 {m * n}", "total", torch.sum, [(m * n,)], ())
    yield stream(f"func transpose f32 {m}x{n}", "transposed", lambda x: x.T.contiguous(), [(m, n)], (n, m))
    scan = stream(f"cumsum f32 {m * n}", "running_sum", partial(torch.cumsum, dim=0), [(m * n,)], (m * n,))
    scan.goals = {"torch": 1.1}
    yield scan


def formulas() -> Iterator[Workload]:
    yield from products()
    yield from streams()
    yield from decodes()
    yield from variants()
    yield from fused()
