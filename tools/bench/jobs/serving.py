"""Serving's ragged work, as loops over slices, and products of a few rows with 4-bit weights.

Three jobs have no peer, and are there to measure others by: `dense_prefill`, its gradient, and `plain_read`.
"""

import itertools
import math
import random
from functools import partial

import cross_section_inference as inference
import gradients
import torch
from job import Inputs, Job, Make
from torch import Tensor

CAUSAL = """
def causal(q: T[S, H, D], k: T[L, G, D], v: T[L, G, D]):
    "The queries are the last tokens."
    group = arange(H) // (H // G)
    scores = permute(q, [1, 0, 2]) @ permute(k[:, group], [1, 2, 0]) / sqrt(D)
    scores = where(arange(L) <= arange(S)[:, None] + (L - S), scores, -inf)
    return permute(T(softmax(scores)) @ permute(v[:, group], [1, 0, 2]), [1, 0, 2])
"""


def integers(make: Make, values: list[int]) -> Tensor:
    return torch.tensor(values, dtype=torch.int32, device=make.device)


def uneven(count: int, low: int, high: int) -> list[int]:
    generator = random.Random(count)
    return [high] + [generator.randint(low, high) for _ in range(count - 1)]


def causal(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """On [tokens, heads, depth]."""
    keys, values = (x.repeat_interleave(q.shape[1] // k.shape[1], 1).transpose(0, 1) for x in (k, v))
    hidden = torch.ones(len(q), len(k), dtype=torch.bool, device=q.device).triu(len(k) - len(q) + 1)
    scores = q.transpose(0, 1) @ keys.mT / math.sqrt(q.shape[-1])
    return (scores.masked_fill(hidden, -math.inf).softmax(-1) @ values).transpose(0, 1)


# Packed sequences

LONGEST = 2560
PACKED = f"""{CAUSAL}
func main[T = bf16, D = 128](q: T[S, H, D], k: T[S, G, D], v: T[S, G, D], starts: i32[B + 1]) -> T[S, H, D]:
    o = empty([S, H, D], T)
    for b in parallel(B):
        lo, hi = starts[b], starts[b + 1]
        o[lo:hi] = causal(q[lo:hi], k[lo:hi], v[lo:hi])
    return o
"""
DENSE = gradients.ATTENTION % (128, "where(behind >= 0, scores, -inf)")


def packed_inputs(make: Make, even: bool, trains: bool) -> Inputs:
    count = make.size(8 if even else 12, 3)
    lengths = [make.size(2048, 70)] * count if even else uneven(count, make.size(100, 5), make.size(LONGEST, 140))
    heads, groups = make.size(32, 2), make.size(8, 1)
    q, k, v, seed = (make.randn(sum(lengths), each, 128) for each in (heads, groups, groups, heads))
    return q, k, v, integers(make, list(itertools.accumulate(lengths, initial=0))), *[seed] * trains


def packed(q: Tensor, k: Tensor, v: Tensor, starts: Tensor) -> Tensor:
    return torch.cat([causal(q[lo:hi], k[lo:hi], v[lo:hi]) for lo, hi in itertools.pairwise(starts.tolist())])


def flash(q: Tensor, k: Tensor, v: Tensor, starts: Tensor) -> Tensor:
    return torch.ops.aten._flash_attention_forward(q, k, v, starts, starts, LONGEST, LONGEST, 0.0, True, False)[0]


def dense_inputs(make: Make, trains: bool) -> Inputs:
    return tuple(gradients.heads(make, 8, 32, 8, 2048, 128)[: 3 + trains])


def dense(*inputs: Tensor) -> Tensor:
    return torch.stack([causal(*(x.transpose(0, 1) for x in one)).transpose(0, 1) for one in zip(*inputs, strict=True)])


def packed_jobs(name: str, even: bool) -> list[Job]:
    inputs, peers = partial(packed_inputs, even=even), {"FlashAttention-2": flash}
    return [
        Job(name, PACKED, partial(inputs, trains=False), packed, {**peers}, race_reference=False),
        gradients.job(name, PACKED, partial(inputs, trains=True), packed, {**peers}, plain=False),
    ]


# Paged caches. The long ones hold 1.2 GB, as much as `plain_read` takes.

PAGED = f"""{CAUSAL}
def unpaged(cache: T[P, PAGE, G, D], pages: i32[W], length):
    return reshape(cache[pages], [W * PAGE, G, D])[:length]

func main[T = bf16, D = 128, PAGE = 16](
    q: T[B, H, D], k: T[P, PAGE, G, D], v: T[P, PAGE, G, D], table: i32[B, W], lengths: i32[B], o: out T[B, H, D],
):
    for b in parallel(B):
        o[b] = causal(q[b, None], unpaged(k, table[b], lengths[b]), unpaged(v, table[b], lengths[b]))[0]
"""
LATENT = """
func main[T = bf16, D = 576, C = 512, PAGE = 64](
    q: T[B, H, D], cache: T[P, PAGE, D], table: i32[B, W], lengths: i32[B], o: out T[B, H, C],
):
    for b in parallel(B):
        keys = reshape(cache[table[b]], [W * PAGE, D])[:lengths[b]]
        o[b] = T(softmax(q[b] @ keys.T / sqrt(192))) @ keys[:, :C]
"""


def pages(make: Make, count: int, length: int, page: int) -> tuple[int, Tensor, Tensor]:
    """The size of a pool, a table that scatters equal sequences over it, and their lengths."""
    count, length = make.size(count, 2), make.size(length, 70)
    pool = count * -(-length // page)
    return pool, torch.randperm(pool).view(count, -1).int().to(make.device), integers(make, [length] * count)


def paged_inputs(make: Make) -> Inputs:
    pool, table, lengths = pages(make, 32, 9216, 16)
    groups = make.size(8, 2)
    return make.randn(len(table), 4 * groups, 128), *(make.randn(pool, 16, groups, 128) for _ in "kv"), table, lengths


def skewed_inputs(make: Make) -> Inputs:
    """One long cache among 63 short ones."""
    q, k, v, _, _ = paged_inputs(make)
    lengths = [make.size(100_000, 300), *uneven(make.size(63, 2), make.size(100, 5), make.size(6000, 40))]
    counts = [-(-each // 16) for each in lengths]
    rows = (torch.randperm(sum(counts)) % len(k)).split(counts)
    table = torch.nn.utils.rnn.pad_sequence(list(rows), batch_first=True).int().to(make.device)
    return make.randn(len(lengths), *q.shape[1:]), k, v, table, integers(make, lengths)


def paged(q: Tensor, k: Tensor, v: Tensor, table: Tensor, lengths: Tensor) -> Tensor:
    rounds = zip(q, table, lengths, strict=True)
    return torch.cat([causal(one[None], *(x[row].flatten(0, 1)[:n] for x in (k, v))) for one, row, n in rounds])


def latent_inputs(make: Make, heads: int) -> Inputs:
    pool, table, lengths = pages(make, 64, 16384, 64)
    return make.randn(len(table), make.size(heads, 16), 576), make.randn(pool, 64, 576), table, lengths


def latent(q: Tensor, cache: Tensor, table: Tensor, lengths: Tensor) -> Tensor:
    keys = (cache[row].flatten(0, 1)[:n] for row, n in zip(table, lengths, strict=True))
    return torch.stack([(one @ k.T / math.sqrt(192)).softmax(-1) @ k[:, :512] for one, k in zip(q, keys, strict=True)])


def int4_inputs(make: Make, rows: int) -> Inputs:
    x, *rest = inference.int4_inputs(make)
    return x[:rows], *rest


INT4 = next(job for job in inference.JOBS if job.source == inference.INT4)

JOBS = [
    *packed_jobs("packed_prefill", even=False),
    *packed_jobs("packed_prefill_even", even=True),
    Job("dense_prefill", DENSE, partial(dense_inputs, trains=False), dense, race_reference=False),
    gradients.job("dense_prefill", DENSE, partial(dense_inputs, trains=True), dense, plain=False),
    Job("paged_decode", PAGED, paged_inputs, paged, race_reference=False),
    Job("paged_decode_skewed", PAGED, skewed_inputs, paged, race_reference=False),
    *(
        Job(f"latent_decode_h{heads}", LATENT, partial(latent_inputs, heads=heads), latent, race_reference=False)
        for heads in (16, 128)
    ),
    Job(
        "plain_read",
        "func main(x: bf16[M, N]) -> bf16[M]:\n    return max(x, axis=1)\n",
        lambda make: (make.randn(make.size(147456, 3), 4096),),
        lambda x: x.amax(1),
        race_reference=False,
    ),
    *(
        Job(f"int4_m{rows}", INT4.source, partial(int4_inputs, rows=rows), INT4.reference, INT4.peers, INT4.call, False)
        for rows in (1, 16)
    ),
]
