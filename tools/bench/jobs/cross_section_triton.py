"""The cross-section's peer in Triton. It is imported on its first call, so that checking the jobs needs no Triton."""

import torch
import triton
import triton.language as tl


# Triton gives a meaning to the annotations of a kernel's arguments.
@triton.jit
def _grouped(  # type: ignore[no-untyped-def]
    x, w, tokens, ends, owners, starts, y, N: tl.constexpr, K: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    expert, cols, ks = tl.load(owners + tl.program_id(1)), tl.program_id(0) * BN + tl.arange(0, BN), tl.arange(0, 64)
    rows = tl.load(starts + tl.program_id(1)) + tl.arange(0, BM)
    mine = rows < tl.load(ends + expert)
    left = x + tl.load(tokens + rows, mine, 0)[:, None] * K + ks
    right = w + (expert.to(tl.int64) * N + cols) * K + ks[:, None]
    acc = tl.zeros([BM, BN], tl.float32)
    for k in range(0, K, 64):
        acc = tl.dot(tl.load(left + k), tl.load(right + k), acc)
    tl.store(y + rows[:, None] * N + cols, acc, mine[:, None])


def grouped(*inputs: torch.Tensor, block_rows: int) -> torch.Tensor:
    x, w, tokens, _, _, starts = inputs
    _, n, k = w.shape
    y, block = x.new_empty(len(tokens), n), min(n, 256)
    _grouped[n // block, len(starts)](*inputs, y, n, k, block_rows, block, num_warps=8, num_stages=4)
    return y
