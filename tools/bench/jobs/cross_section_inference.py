"""The cross-section's pieces of an inference server, at the shapes of Llama-3-8B, Qwen3-MoE, DeepSeek-V3, gpt-oss."""

import functools
import importlib
import itertools
import math
from typing import Any

import torch
import torch.nn.functional as F
from job import Inputs, Job, Make
from torch import Tensor
from torch.nn.attention.flex_attention import AuxRequest, BlockMask, create_block_mask, flex_attention

aten = torch.ops.aten
FP8_MAX = 448.0
MOE_BLOCK = 128


def positive(make: Make, *shape: int, scale: float = 1.0) -> Tensor:
    return ((torch.rand(shape, device=make.device) + 0.5) * scale).bfloat16()


# Attention with sinks

SINKS = """
    func main[T = bf16, D = 64](q: T[B, H, S, D], k: T[B, G, S, D], v: T[B, G, S, D], sinks: f32[H]) -> T[B, H, S, D]:
        "Each head has one more score, which takes weight and has no value."
        group = arange(H) // (H // G)
        scores = where(arange(S) <= arange(S)[:, None], q @ k[:, group, :, :].T / sqrt(D), -inf)
        top = max(scores, axis=-1, keepdims=true)
        weights = exp(scores - top)
        total = sum(weights, axis=-1, keepdims=true) + exp(sinks[:, None, None] - top)
        return T(weights) @ v[:, group, :, :] / total
"""


def sinks_inputs(make: Make) -> Inputs:
    batch, heads, groups, tokens = make.size(2, 1), make.size(64, 2), make.size(8, 1), make.size(4096, 80)
    q, k, v = (make.randn(batch, count, tokens, 64) for count in (heads, groups, groups))
    return q, k, v, make.randn(heads, dtype=torch.float32) + 4


def attention_sinks(q: Tensor, k: Tensor, v: Tensor, sinks: Tensor) -> Tensor:
    """A key head at a time, to save memory."""
    tokens, share = q.shape[2], q.shape[1] // k.shape[1]
    hidden = torch.ones(tokens, tokens, dtype=torch.bool, device=q.device).triu(1)
    parts = []
    for g in range(k.shape[1]):
        heads = slice(g * share, (g + 1) * share)
        scores = (q[:, heads] @ k[:, g : g + 1].mT / math.sqrt(q.shape[-1])).masked_fill(hidden, -math.inf)
        total = torch.logaddexp(scores.logsumexp(-1, keepdim=True), sinks[heads, None, None])
        parts.append((scores - total).exp().to(v.dtype) @ v[:, g : g + 1])
    return torch.cat(parts, 1)


@torch.compile(dynamic=False)
def drain(out: Tensor, lse: Tensor, sinks: Tensor) -> Tensor:
    return (out * torch.sigmoid(lse.reshape(out.shape[:3]) - sinks[:, None])[..., None]).to(out.dtype)


def cudnn_sinks(q: Tensor, k: Tensor, v: Tensor, sinks: Tensor) -> Tensor:
    out, lse = aten._scaled_dot_product_cudnn_attention(q, k, v, None, True, 0.0, True)[:2]
    return drain(out, lse, sinks)


@functools.cache
def causal_blocks(tokens: int, device: torch.device) -> BlockMask:
    return create_block_mask(lambda b, h, i, j: j <= i, None, None, tokens, tokens, device=device)


@torch.compile(dynamic=False)
def flex_and_drain(q: Tensor, k: Tensor, v: Tensor, sinks: Tensor, blocks: BlockMask) -> Tensor:
    out, aux = flex_attention(q, k, v, block_mask=blocks, enable_gqa=True, return_aux=AuxRequest(lse=True))
    return (out * torch.sigmoid(aux.lse - sinks[:, None])[..., None]).to(q.dtype)


def flex_sinks(q: Tensor, k: Tensor, v: Tensor, sinks: Tensor) -> Tensor:
    return flex_and_drain(q, k, v, sinks, causal_blocks(q.shape[2], q.device))


# Quantisation

GROUP_QUANT = """
    def quantise(x):
        scale = maximum(max(abs(f32(x)), axis=-1), 1e-10) / 448
        return f8e4m3(x / scale[..., None]), scale

    func main[T = bf16, GROUP = 128](x: T[M, K]) -> (f8e4m3[M, K], f32[M, K // GROUP]):
        values, scales = quantise(reshape(x, [M, K // GROUP, GROUP]))
        return reshape(values, [M, K]), scales
"""


def group_quant(x: Tensor) -> tuple[Tensor, Tensor]:
    groups = x.unflatten(1, (-1, 128)).float()
    scale = groups.abs().amax(-1, keepdim=True).clamp(min=1e-10) / FP8_MAX
    return (groups / scale).clamp(-FP8_MAX, FP8_MAX).to(torch.float8_e4m3fn).flatten(1), scale[..., 0]


INT4 = """
    func main[T = bf16, GROUP = 128](
        x: T[M, K], packed: u8[N, K // 2], scales: T[K // GROUP, N], offsets: T[K // GROUP, N],
    ) -> T[M, N]:
        levels = reshape(stack([packed >> 4, packed & 15], axis=-1), [N, K // GROUP, GROUP])
        return x @ reshape(T((levels - 8) * scales.T[:, :, None] + offsets.T[:, :, None]), [N, K]).T
"""


def int4_inputs(make: Make) -> Inputs:
    """Two weights to a byte, the first in the high bits. The last two inputs are the same, as the peer wants them."""
    n, k = make.size(14336, 64), make.size(4096, 256)
    packed = make.randint(0, 256, n, k // 2, dtype=torch.uint8)
    scales, offsets = positive(make, k // 128, n, scale=4e-3), make.randn(k // 128, n, scale=2e-3)
    tiled = aten._convert_weight_to_int4pack(packed, 8) if packed.is_cuda else packed
    return make.randn(256, k), packed, scales, offsets, tiled, torch.stack([scales, offsets], -1)


def int4_linear(x: Tensor, packed: Tensor, scales: Tensor, offsets: Tensor, *_: Tensor) -> Tensor:
    levels = torch.stack([packed >> 4, packed & 15], -1).view(packed.shape[0], -1, 128).to(x.dtype) - 8
    return x @ (levels * scales.T[..., None] + offsets.T[..., None]).flatten(1).T


# A mixture of experts

GROUPED = """
    func main[T = bf16, BM = 128](
        x: T[M, K], w: T[E, N, K], tokens: i32[R], ends: i32[E], owners: i32[B], starts: i32[B], y: out T[R, N],
    ):
        rows = starts[:, None] + arange(BM)
        mine = rows < load(ends[owners])[:, None]
        store(y[rows, :], x[load(tokens[rows]), :] @ load(w[owners, :, :]).T, mask=mine[:, :, None])
"""


def grouped_inputs(make: Make) -> Inputs:
    """Rows are sorted by expert: `tokens` gives each one's input, and `ends` where each expert's rows end."""
    count, experts, n, k = make.size(4096, 20), make.size(128, 3), make.size(1536, 128), make.size(2048, 128)
    top = make.size(8, 2)
    choices = torch.rand(count, experts).topk(top).indices.flatten()
    ends = choices.bincount(minlength=experts).cumsum(0).tolist()
    spans = enumerate(itertools.pairwise([0, *ends]))
    blocks = [(expert, start) for expert, (begin, end) in spans for start in range(begin, end, MOE_BLOCK)]
    owners, starts = zip(*blocks, strict=True)
    tokens = (choices.argsort(stable=True) // top).tolist()
    tables = (torch.tensor(each, dtype=torch.int32, device=make.device) for each in (tokens, ends, owners, starts))
    return make.randn(count, k), make.randn(experts, n, k, scale=k**-0.5), *tables


def grouped(x: Tensor, w: Tensor, tokens: Tensor, ends: Tensor, *_: Tensor) -> Tensor:
    shares = tokens.tensor_split(ends[:-1].tolist())
    return torch.cat([x[rows] @ weight.T for rows, weight in zip(shares, w, strict=True)])


def grouped_mm(x: Tensor, w: Tensor, tokens: Tensor, ends: Tensor, *_: Tensor) -> Tensor:
    return torch._grouped_mm(x.index_select(0, tokens), w.mT, ends)


def triton_grouped(*inputs: Tensor) -> Tensor:
    return importlib.import_module("cross_section_triton").grouped(*inputs, block_rows=MOE_BLOCK)


# A whole decoder layer

DECODE_LAYER = """
    def rotate(x, angles):
        "Turns the two halves of each head. `angles` holds the cosines and then the sines."
        half = x.shape[-1] // 2
        a, b, c, s = x[..., :half], x[..., half:], angles[..., :half], angles[..., half:]
        return concat([a * c - b * s, b * c + a * s], axis=-1)

    def split_heads(x: T[M, C], gain, w_qkv, angles, G, D):
        H = C // D
        qkv = reshape(T(T(rms_norm(x, gain, 1e-5)) @ w_qkv.T), [M, H + 2 * G, D])
        turned = T(rotate(qkv[:, :H + G, :], angles[:, None, :]))
        return turned[:, :H, :], turned[:, H:, :], qkv[:, H + G:, :]

    def feed_forward(x: T[M, C], gain, w_gate, w_up, w_down):
        h = T(rms_norm(x, gain, 1e-5))
        return x + T(silu(h @ w_gate.T) * (h @ w_up.T)) @ w_down.T

    func main[T = bf16, C = 4096, G = 8, D = 128](
        x: T[B, C], gain1: T[C], gain2: T[C], w_qkv: T[C + 2 * G * D, C], w_out: T[C, C],
        w_gate: T[F, C], w_up: T[F, C], w_down: T[C, F], table: f32[L, D],
        k_cache: inout T[B, G, L, D], v_cache: inout T[B, G, L, D], positions: i64[B],
    ) -> T[B, C]:
        q, k, v = split_heads(x, gain1, w_qkv, table[positions, :], G, D)
        k_cache.at[arange(B), :, positions, :] = k
        v_cache.at[arange(B), :, positions, :] = v
        scores = reshape(q, [B, G, C // D // G, D]) @ k_cache.T / sqrt(D)
        mixed = T(softmax(where(arange(L) <= positions[:, None, None, None], scores, -inf))) @ v_cache
        return feed_forward(T(x + reshape(T(mixed), [B, C]) @ w_out.T), gain2, w_gate, w_up, w_down)
"""


def layer_inputs(make: Make) -> Inputs:
    """One new token for each sequence, whose earlier ones fill at least three quarters of its cache."""
    batch, room = make.size(32, 2), make.size(2048, 24)
    heads, groups, inner = make.size(32, 2), make.size(8, 1), make.size(14336, 128)
    width = heads * 128
    shapes = ((heads + 2 * groups) * 128, width), (width, width), (inner, width), (inner, width), (width, inner)
    weights = (make.randn(*shape, scale=shape[1] ** -0.5) for shape in shapes)
    gains = (positive(make, width) for _ in range(2))
    rates = 500_000.0 ** -(torch.arange(0, 128, 2, device=make.device) / 128)
    angles = torch.arange(room, device=make.device)[:, None] * rates
    table = torch.cat([angles.cos(), angles.sin()], -1)
    caches = (make.randn(batch, groups, room, 128) for _ in "kv")
    positions = make.randint(room * 3 // 4, room, batch, dtype=torch.int64)
    return make.randn(batch, width, scale=0.25), *gains, *weights, table, *caches, positions


def rotate(x: Tensor, angles: Tensor) -> Tensor:
    (a, b), (c, s) = x.chunk(2, -1), angles.chunk(2, -1)
    return torch.cat([a * c - b * s, b * c + a * s], -1).to(x.dtype)


def decode_layer(*inputs: Tensor) -> tuple[Tensor, ...]:
    x, gain1, gain2, w_qkv, w_out, w_gate, w_up, w_down, table, k_cache, v_cache, positions = inputs
    batch, groups, room, depth = k_cache.shape
    qkv = F.linear(F.rms_norm(x, gain1.shape, gain1, 1e-5), w_qkv).unflatten(-1, (-1, depth))
    q, k, v = qkv.split([qkv.shape[-2] - 2 * groups, groups, groups], -2)
    angles, each = table[positions][:, None], torch.arange(batch, device=x.device)
    q, k = rotate(q, angles), rotate(k, angles)
    k_cache[each, :, positions], v_cache[each, :, positions] = k, v
    visible = torch.arange(room, device=x.device) <= positions[:, None, None, None]
    mixed = F.scaled_dot_product_attention(q.unflatten(1, (groups, -1)), k_cache, v_cache, visible)
    x = x + F.linear(mixed.flatten(1), w_out)
    h = F.rms_norm(x, gain2.shape, gain2, 1e-5)
    return x + F.linear(F.silu(F.linear(h, w_gate)) * F.linear(h, w_up), w_down), k_cache, v_cache


def with_caches(module: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
    k_cache, v_cache = inputs[-3:-1]
    return module.main(*inputs), k_cache, v_cache


JOBS = [
    Job(
        "attention_sinks",
        SINKS,
        sinks_inputs,
        attention_sinks,
        {"cudnn": cudnn_sinks, "flex": flex_sinks},
        race_reference=False,
    ),
    Job(
        "group_quant_fp8",
        GROUP_QUANT,
        lambda make: (make.randn(make.size(8192, 3), make.size(7168, 384)),),
        group_quant,
    ),
    Job(
        "int4_m256",
        INT4,
        int4_inputs,
        int4_linear,
        {"int4pack_mm": lambda x, *rest: aten._weight_int4pack_mm(x, rest[-2], 128, rest[-1])},
        call=lambda module, *inputs: module.main(*inputs[:4]),
    ),
    Job(
        "moe_grouped_gemm",
        GROUPED,
        grouped_inputs,
        grouped,
        {"gather + grouped_mm": grouped_mm, "triton": triton_grouped},
        race_reference=False,
    ),
    Job("llama_layer_decode", DECODE_LAYER, layer_inputs, decode_layer, call=with_caches),
]
