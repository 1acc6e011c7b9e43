"""The cross-section's plain operations, at the sizes and layouts of real models, and its convolution from vision."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from job import Inputs, Job, Make
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

CONVOLUTION = """
    func main[T = bf16, R = 3, STRIDE = 1, PAD = 1](
        x: T[N, C, H, W], w: T[K, C, R, R], bias: T[K],
        y: out T[N, K, (H + 2 * PAD - R) // STRIDE + 1, (W + 2 * PAD - R) // STRIDE + 1],
    ):
        rows, cols = arange(y.shape[2]) * STRIDE - PAD, arange(y.shape[3]) * STRIDE - PAD
        pixels = permute(x, [0, 2, 3, 1])
        total = bias
        for r in range(R):
            for s in range(R):
                total = total + pixels[:, rows + r, cols + s, :] @ w[:, :, r, s].T
        y[...] = permute(relu(total), [0, 3, 1, 2])
"""

ATTENTION = """
    func main[T = bf16, D = 128, CAUSAL = %s](q: T[B, H, S, D], k: T[B, G, L, D], v: T[B, G, L, D]) -> T[B, H, S, D]:
        group = arange(H) // (H // G)
        scores = q @ k[:, group, :, :].T / sqrt(D)
        if CAUSAL:
            scores = where(arange(L)[None, :] <= arange(S)[:, None], scores, -inf)
        return T(softmax(scores)) @ v[:, group, :, :]
"""


def convolution_inputs(make: Make) -> Inputs:
    """A layer of a diffusion model's decoder, with its channels last."""
    channels, side = make.size(256, 16), make.size(128, 9)
    x, w = make.randn(make.size(4, 1), channels, side, side), make.randn(channels, channels, 3, 3, scale=0.05)
    return *(each.contiguous(memory_format=torch.channels_last) for each in (x, w)), make.randn(channels)


def convolve(module: Any, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    y = torch.empty_like(x)
    module.main(x, w, bias, y)
    return y


def attention(b: int, h: int, g: int, s: int, d: int, causal: bool, dtype: torch.dtype) -> Job:
    """Tokens lie outside heads, as they do after a projection."""

    def inputs(make: Make) -> Inputs:
        shapes = ((make.size(b, 1), make.size(s, 70), make.size(heads, heads // g), d) for heads in (h, g, g))
        return tuple(make.randn(*shape, dtype=dtype).transpose(1, 2) for shape in shapes)

    def reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        k, v = (x.repeat_interleave(h // g, dim=1) for x in (k, v))
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal)

    def sdpa(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=h != g)

    return Job(
        f"attention_b{b}_h{h}_g{g}_s{s}_d{d}{'_causal' * causal}",
        ATTENTION % str(causal).lower(),
        inputs,
        reference,
        {"cudnn": partial(sdpa, SDPBackend.CUDNN_ATTENTION), "flash2": partial(sdpa, SDPBackend.FLASH_ATTENTION)},
        race_reference=False,
    )


def linear(m: int, n: int, k: int) -> Job:
    return Job(
        f"linear_{m}x{n}x{k}",
        """
        func main[T = bf16](x: T[M, K], w: T[N, K]) -> T[M, N]:
            return x @ w.T
        """,
        lambda make: tuple(make.randn(rows, make.size(k, 72)) for rows in (make.size(m, min(m, 70)), make.size(n, 40))),
        F.linear,
        {"cublas": F.linear},
        race_reference=False,
    )


JOBS = [
    Job(
        "conv_decoder_128px_256c",
        CONVOLUTION,
        convolution_inputs,
        lambda x, w, bias: F.conv2d(x, w, bias, 1, 1).relu(),
        call=convolve,
    ),
    attention(1, 32, 8, 512, 128, causal=True, dtype=torch.bfloat16),
    attention(8, 20, 20, 1500, 64, causal=False, dtype=torch.float16),
    linear(1, 4096, 4096),
    linear(1000, 5120, 5120),
    Job(
        "batched_64x512x512x512",
        """
        func main[T = bf16](a: T[B, M, K], b: T[B, K, N]) -> T[B, M, N]:
            return a @ b
        """,
        lambda make: tuple(make.randn(make.size(64, 2), make.size(512, 40), make.size(512, 40)) for _ in "ab"),
        torch.bmm,
        {"cublas": torch.bmm},
        race_reference=False,
    ),
    Job(
        "softmax_8192x5120",
        """
        func main[T = bf16](x: T[M, N]) -> T[M, N]:
            return softmax(x)
        """,
        lambda make: (make.randn(make.size(8192, 9), make.size(5120, 300)),),
        partial(torch.softmax, dim=1),
    ),
]
