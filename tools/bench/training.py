"""Attention's forward and backward passes together, as one step of training takes them."""

import itertools
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend
from workloads import Opener, Peer, Program, Workload, sdpa

TOKENS, ROWS_JUDGED_TOGETHER = 4096, 64
Gradients = tuple[Tensor, ...]  # Of q, k and v.


def in_tile(open_entry: Opener) -> Peer:
    """The command line's definitions and hints reach only the backward pass."""
    forward, backward = open_entry("forward", False), open_entry("backward", True)

    def step(q: Tensor, k: Tensor, v: Tensor, do: Tensor, poison: bool = False) -> Gradients:
        o, lse = torch.empty_like(q), q.new_empty(q.shape[:-1], dtype=torch.float32)
        gradients = tuple(torch.empty_like(each) for each in (q, k, v))
        if poison:
            for each in (o, lse, *gradients):
                each.fill_(torch.nan)
        forward(q, k, v, o, lse)
        backward(q, k, v, o, lse, do, *gradients)
        return gradients

    return step


def in_torch(backend: SDPBackend, causal: bool, q: Tensor, k: Tensor, v: Tensor, do: Tensor) -> Gradients:
    leaves = [each.detach().requires_grad_() for each in (q, k, v)]
    return torch.autograd.grad(sdpa(backend, causal, *leaves), leaves, do)


def exactly(causal: bool, *inputs: Tensor) -> Tensor:
    """[heads, 3, tokens, depth], a head at a time, so that the scores fit in memory."""
    heads = []
    for q, k, v, do in zip(*(each.flatten(0, 1) for each in inputs), strict=True):
        scale = q.shape[1] ** -0.5
        scores = q @ k.T * scale
        if causal:
            scores.masked_fill_(torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf)
        p, dp = scores.softmax(1), do @ v.T
        ds = p * (dp - (p * dp).sum(1, keepdim=True)) * scale
        heads.append(torch.stack([ds @ k, ds.T @ q, p.T @ do]))
    return torch.stack(heads)


def some_heads(tensor: Tensor) -> Tensor:
    return tensor[:, ::5]


def error_of(gradients: Gradients, expected: Tensor) -> float:
    """The worst relative error of a block of rows. One row will not do: a causal dq starts with zeros."""
    if not all(each.isfinite().all() for each in gradients):
        return torch.inf
    result = torch.stack([some_heads(each).flatten(0, 1) for each in gradients], dim=1)
    block = ROWS_JUDGED_TOGETHER * expected.shape[-1]
    errors, sizes = (each.reshape(-1, block).norm(dim=1) for each in (result - expected, expected))
    return float((errors / sizes).max())


def trainings() -> Iterator[Workload]:
    """The backward pass counts as 2.5 times the forward one, as in the FlashAttention papers."""
    for d, causal in itertools.product((64, 128), (False, True)):
        shape = (4, 2048 // d, TOKENS, d)
        yield Workload(
            f"training d{d} s{TOKENS} {'causal' if causal else 'plain'}",
            3.5 * 4 * 4 * 2048 * TOKENS**2 / (1 + causal),
            "TFLOP/s",
            [shape] * 4,
            Program("examples/attn_backward.tile", definitions={"CAUSAL": causal}, steps=in_tile),
            partial(exactly, causal),
            {
                "cudnn": partial(in_torch, SDPBackend.CUDNN_ATTENTION, causal),
                "flash2": partial(in_torch, SDPBackend.FLASH_ATTENTION, causal),
            },
            {"cudnn": 0.8, "flash2": 1.3},
            shape,
            group="attention, forward and backward",
            sample=some_heads,
            error=error_of,
        )
