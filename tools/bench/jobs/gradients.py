"""A forward and a backward pass through autograd, where the user writes only the forward formula.

The last input is the result's gradient. A job gives the result, and then the gradient of each float input.
"""

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from job import Inputs, Job, Make, Side
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import AuxRequest, BlockMask, create_block_mask, flex_attention

EPS = 1e-5


def trained(forward: Side) -> Side:
    def both_passes(*inputs: Tensor) -> Inputs:
        arguments = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs[:-1]]
        y = forward(*arguments)
        return y.detach(), *torch.autograd.grad(y, [x for x in arguments if x.requires_grad], inputs[-1].to(y.dtype))

    return both_passes


@functools.cache
def operator_of(module: Any) -> Side:
    return trained(importlib.import_module("tile").torch_op(module.main))


def job(
    name: str,
    source: str,
    inputs: Callable[[Make], Inputs],
    forward: Side,
    peers: dict[str, Side] | None = None,
    plain: bool = True,
) -> Job:
    """`plain` says whether `forward` is a peer too, eager and under torch.compile."""
    sides = dict(peers or {})
    if plain:
        sides |= {"PyTorch": forward, "torch.compile": torch.compile(forward, dynamic=False)}
    return Job(
        f"grad_{name}",
        source,
        inputs,
        trained(forward),
        {side: trained(function) for side, function in sides.items()},
        lambda module, *given: operator_of(module)(*given),
        race_reference=False,
        tolerance=3e-2,
    )


def unit(make: Make) -> Tensor:
    return torch.ones((), device=make.device)


# Attention

ATTENTION = """
func main[T = bf16, D = %d](q: T[B, H, S, D], k: T[B, G, S, D], v: T[B, G, S, D]) -> T[B, H, S, D]:
    group, behind = arange(H) // (H // G), arange(S)[:, None] - arange(S)
    scores = q @ k[:, group, :, :].T / sqrt(D)
    return T(softmax(%s)) @ v[:, group, :, :]
"""


def heads(make: Make, batch: int, count: int, groups: int, tokens: int, depth: int) -> list[Tensor]:
    """Queries, keys, values and the result's gradient."""
    counts = [make.size(n, n // groups) for n in (count, groups, groups, count)]
    return [make.randn(make.size(batch, 1), n, make.size(tokens, 80), depth) for n in counts]


def sdpa(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, **options: Any) -> Tensor:
    with sdpa_kernel(backend):
        return F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=q.shape[1] != k.shape[1], **options)


def attention(batch: int, count: int, groups: int, tokens: int, depth: int, causal: bool) -> Job:
    def forward(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        k, v = (x.repeat_interleave(count // groups, 1) for x in (k, v))
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal)

    backends = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "FlashAttention-2": SDPBackend.FLASH_ATTENTION}
    return job(
        f"attention_h{count}_g{groups}_s{tokens}_d{depth}{'_causal' * causal}",
        ATTENTION % (depth, "where(behind >= 0, scores, -inf)" if causal else "scores"),
        lambda make: tuple(heads(make, batch, count, groups, tokens, depth)),
        forward,
        {name: functools.partial(sdpa, backend, is_causal=causal) for name, backend in backends.items()},
        plain=False,
    )


def behind(q: Tensor) -> Tensor:
    places = torch.arange(q.shape[2], device=q.device)
    return places[:, None] - places


def scores_of(q: Tensor, k: Tensor) -> Tensor:
    return q @ k.mT / math.sqrt(q.shape[-1])


@functools.cache
def window_blocks(tokens: int, window: int, device: torch.device) -> BlockMask:
    return create_block_mask(lambda b, h, i, j: (j <= i) & (i - j < window), None, None, tokens, tokens, device=device)


def capped_window(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    scores = 50 * torch.tanh(scores_of(q, k) / 50)
    return scores.masked_fill((behind(q) < 0) | (behind(q) >= 1024), -math.inf).softmax(-1) @ v


@torch.compile(dynamic=False)
def _flex_capped(q: Tensor, k: Tensor, v: Tensor, blocks: BlockMask) -> Tensor:
    return flex_attention(q, k, v, lambda score, b, h, i, j: 50 * torch.tanh(score / 50), blocks)


def with_sinks(q: Tensor, k: Tensor, v: Tensor, sinks: Tensor) -> Tensor:
    scores = scores_of(q, k).masked_fill(behind(q) < 0, -math.inf)
    total = torch.logaddexp(scores.logsumexp(-1, keepdim=True), sinks[:, None, None])
    return (scores - total).exp() @ v


@torch.compile(dynamic=False)
def _flex_sinks(q: Tensor, k: Tensor, v: Tensor, sinks: Tensor, blocks: BlockMask) -> Tensor:
    out, aux = flex_attention(q, k, v, block_mask=blocks, return_aux=AuxRequest(lse=True))
    return (out * torch.sigmoid(aux.lse - sinks[:, None])[..., None]).to(q.dtype)


def sinks_inputs(make: Make) -> Inputs:
    q, k, v, seed = heads(make, 2, 16, 16, 2048, 64)
    return q, k, v, make.randn(q.shape[1], dtype=torch.float32) + 4, seed


def bias_inputs(make: Make) -> Inputs:
    q, k, v, seed = heads(make, 16, 12, 12, 512, 64)
    return q, k, v, make.randn(q.shape[1], q.shape[2], q.shape[2]), seed


# Norms, layers and losses


def norm_inputs(make: Make, rows: int, width: int, vectors: int) -> Inputs:
    shape = make.size(rows, 37), make.size(width, 96)
    return make.randn(*shape), *(make.randn(shape[1]) for _ in range(vectors)), make.randn(*shape)


def liger_rms_norm(x: Tensor, w: Tensor) -> Tensor:
    return importlib.import_module("liger_kernel.ops.rms_norm").LigerRMSNormFunction.apply(
        x, w, EPS, 0.0, "llama", False
    )


def liger_layer_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return importlib.import_module("liger_kernel.ops.layer_norm").LigerLayerNormFunction.apply(x, w, b, EPS)


def weights(make: Make, *shape: int) -> Tensor:
    return make.randn(*shape, scale=shape[-1] ** -0.5)


def mlp_inputs(make: Make) -> Inputs:
    m, c, f = make.size(8192, 24), make.size(2048, 32), make.size(8192, 72)
    return make.randn(m, c), weights(make, f, c), weights(make, f, c), weights(make, c, f), make.randn(m, c)


def mlp(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return (F.silu(x @ gate.T) * (x @ up.T)) @ down.T


def head_inputs(make: Make) -> Inputs:
    m, c, v = make.size(4096, 24), make.size(2048, 32), make.size(65536, 328)
    return make.randn(m, c), weights(make, v, c), make.randint(0, v, m, dtype=torch.int64), unit(make)


def distillation(student: Tensor, teacher: Tensor) -> Tensor:
    log_q, log_p = student.float().log_softmax(-1), teacher.float().log_softmax(-1)
    return (log_p.exp() * (log_p - log_q)).sum(-1).mean()


def contrastive(a: Tensor, b: Tensor) -> Tensor:
    scores = (a @ b.T).float()
    return (scores.logsumexp(1) + scores.logsumexp(0) - 2 * scores.diagonal()).mean() / 2


def conv_inputs(make: Make) -> Inputs:
    n, c, side = make.size(32, 1), make.size(128, 16), make.size(56, 9)
    tensors = make.randn(n, c, side, side), make.randn(c, c, 3, 3, scale=(9 * c) ** -0.5), make.randn(n, c, side, side)
    return tuple(x.contiguous(memory_format=torch.channels_last) for x in tensors)


def embedding_inputs(make: Make) -> Inputs:
    m, c, v = make.size(16384, 24), make.size(2048, 32), make.size(32000, 10)
    return make.randn(v, c), make.randint(0, v, m, dtype=torch.int64), make.randn(m, c)


BLOCK = """
func main[T = bf16, D = 128](
    x: T[B, S, C], gain1: T[C], qkv: T[3 * C, C], project: T[C, C],
    gain2: T[C], gate: T[F, C], up: T[F, C], down: T[C, F],
) -> T[B, S, C]:
    parts = permute(reshape(T(T(rms_norm(x, gain1, 1e-5)) @ qkv.T), [B, S, 3, C // D, D]), [2, 0, 3, 1, 4])
    scores = where(arange(S) <= arange(S)[:, None], parts[0, ...] @ parts[1, ...].T / sqrt(D), -inf)
    x = T(x + reshape(permute(T(T(softmax(scores)) @ parts[2, ...]), [0, 2, 1, 3]), [B, S, C]) @ project.T)
    h = T(rms_norm(x, gain2, 1e-5))
    return x + T(silu(h @ gate.T) * (h @ up.T)) @ down.T
"""


def block_inputs(make: Make) -> Inputs:
    shape, f = (make.size(4, 1), make.size(2048, 20), make.size(2048, 128)), make.size(5632, 64)
    c = shape[-1]
    gain1, gain2 = (make.randn(c, scale=0.1) + 1 for _ in range(2))
    attention_weights = weights(make, 3 * c, c), weights(make, c, c)
    mlp_weights = weights(make, f, c), weights(make, f, c), weights(make, c, f)
    return make.randn(*shape), gain1, *attention_weights, gain2, *mlp_weights, make.randn(*shape)


def block(x: Tensor, gain1: Tensor, qkv: Tensor, project: Tensor, gain2: Tensor, *mlp_weights: Tensor) -> Tensor:
    parts = (F.rms_norm(x, gain1.shape, gain1, EPS) @ qkv.T).unflatten(-1, (3, -1, 128)).permute(2, 0, 3, 1, 4)
    x = x + F.scaled_dot_product_attention(*parts, is_causal=True).transpose(1, 2).flatten(2) @ project.T
    return x + mlp(F.rms_norm(x, gain2.shape, gain2, EPS), *mlp_weights)


JOBS = [
    attention(4, 32, 32, 4096, 64, causal=False),
    attention(16, 32, 32, 1024, 64, causal=True),
    attention(4, 16, 16, 4096, 128, causal=False),
    attention(2, 32, 8, 4096, 128, causal=True),
    job(
        "attention_capped_window",
        ATTENTION % (128, "where((behind >= 0) & (behind < 1024), 50 * tanh(scores / 50), -inf)"),
        lambda make: tuple(heads(make, 1, 8, 8, 4096, 128)),
        capped_window,
        {"FlexAttention": lambda q, k, v: _flex_capped(q, k, v, window_blocks(q.shape[2], 1024, q.device))},
        plain=False,
    ),
    job(
        "attention_sinks",
        """
        func main[T = bf16, D = 64](
            q: T[B, H, S, D], k: T[B, H, S, D], v: T[B, H, S, D], sinks: f32[H],
        ) -> T[B, H, S, D]:
            scores = where(arange(S) <= arange(S)[:, None], q @ k.T / sqrt(D), -inf)
            top = max(scores, axis=-1, keepdims=true)
            terms = exp(scores - top)
            return T(terms) @ v / (sum(terms, axis=-1, keepdims=true) + exp(sinks[:, None, None] - top))
        """,
        sinks_inputs,
        with_sinks,
        {
            "FlexAttention": lambda q, k, v, sinks: _flex_sinks(
                q, k, v, sinks, window_blocks(q.shape[2], q.shape[2], q.device)
            )
        },
        plain=False,
    ),
    job(
        "attention_learned_bias",
        """
        func main[T = bf16, D = 64](
            q: T[B, H, S, D], k: T[B, H, S, D], v: T[B, H, S, D], bias: T[H, S, S],
        ) -> T[B, H, S, D]:
            return T(softmax(q @ k.T / sqrt(D) + bias)) @ v
        """,
        bias_inputs,
        lambda q, k, v, bias: (scores_of(q, k) + bias).softmax(-1) @ v,
        {"efficient attention": lambda q, k, v, bias: sdpa(SDPBackend.EFFICIENT_ATTENTION, q, k, v, bias[None])},
    ),
    job(
        "attention_sigmoid",
        """
        func main[T = bf16, D = 64](q: T[B, H, S, D], k: T[B, H, S, D], v: T[B, H, S, D]) -> T[B, H, S, D]:
            return T(sigmoid(q @ k.T / sqrt(D) - log(S))) @ v
        """,
        lambda make: tuple(heads(make, 2, 16, 16, 2048, 64)),
        lambda q, k, v: torch.sigmoid(scores_of(q, k) - math.log(q.shape[2])) @ v,
    ),
    job(
        "rms_norm",
        "func main[T = bf16](x: T[M, N], w: T[N]) -> T[M, N]:\n    return rms_norm(x, w, 1e-5)\n",
        lambda make: norm_inputs(make, 16384, 4096, 1),
        lambda x, w: F.rms_norm(x, w.shape, w, EPS),
        {"Liger": liger_rms_norm},
    ),
    job(
        "layer_norm",
        "func main[T = bf16](x: T[M, N], w: T[N], b: T[N]) -> T[M, N]:\n    return layer_norm(x, w, b, 1e-5)\n",
        lambda make: norm_inputs(make, 65536, 1024, 2),
        lambda x, w, b: F.layer_norm(x, w.shape, w, b, EPS),
        {"Liger": liger_layer_norm},
    ),
    job(
        "swiglu_mlp",
        """
        func main[T = bf16](x: T[M, C], gate: T[F, C], up: T[F, C], down: T[C, F]) -> T[M, C]:
            return T(silu(x @ gate.T) * (x @ up.T)) @ down.T
        """,
        mlp_inputs,
        mlp,
    ),
    job(
        "linear_cross_entropy",
        """
        func main[T = bf16](x: T[M, C], w: T[V, C], labels: i64[M]) -> f32[]:
            return mean(cross_entropy(x @ w.T, labels))
        """,
        head_inputs,
        lambda x, w, labels: F.cross_entropy((x @ w.T).float(), labels),
    ),
    job(
        "distillation",
        """
        func main[T = bf16](student: T[M, V], teacher: T[M, V]) -> f32[]:
            return mean(sum(softmax(teacher) * (log_softmax(teacher) - log_softmax(student)), axis=-1))
        """,
        lambda make: (*(make.randn(make.size(1024, 7), make.size(65536, 328), scale=2) for _ in "st"), unit(make)),
        distillation,
    ),
    job(
        "contrastive",
        """
        func main[T = bf16, D = 256](a: T[M, D], b: T[M, D]) -> f32[]:
            scores = a @ b.T
            return mean(logsumexp(scores) + logsumexp(scores, axis=0) - 2 * sum(a * b, axis=1)) / 2
        """,
        lambda make: (*(make.randn(make.size(16384, 40), 256, scale=0.25) for _ in "ab"), unit(make)),
        contrastive,
    ),
    job(
        "conv_silu",
        """
        func main[T = bf16](x: T[N, C, H, W], w: T[K, C, 3, 3]) -> T[N, K, H, W]:
            return silu(conv(x, w, padding=1))
        """,
        conv_inputs,
        lambda x, w: F.silu(F.conv2d(x, w, padding=1)),
    ),
    job(
        "embedding",
        "func main[T = bf16](table: T[V, C], ids: i64[M]) -> T[M, C]:\n    return table[ids, :]\n",
        embedding_inputs,
        lambda table, ids: F.embedding(ids, table),
    ),
    job("llama_block", BLOCK, block_inputs, block),
]
