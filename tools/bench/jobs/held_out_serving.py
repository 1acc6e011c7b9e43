"""Held-out jobs from serving language, retrieval and recommendation models. They are model-written."""

import functools
import math

import torch
import torch.nn.functional as F
from job import Job, Make
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention

Inputs = tuple[Tensor, ...]

SANDWICH_NORM = """
    func main[T = bf16](x: T[M, C], residual: T[M, C], after: T[C], before: T[C]) -> (T[M, C], T[M, C]):
        "Gemma 2 normalises a block's output, adds it to the stream, and normalises that for the next block."
        stream = T(residual + rms_norm(x, 1 + after, 1e-6))
        return stream, rms_norm(stream, 1 + before, 1e-6)
"""


def sandwich_norm_inputs(make: Make) -> Inputs:
    tokens, width = make.size(8192, 5), make.size(3584, 96)
    return *(make.randn(tokens, width) for _ in range(2)), *(make.randn(width, scale=0.1) for _ in range(2))


def sandwich_norm(x: Tensor, residual: Tensor, after: Tensor, before: Tensor) -> Inputs:
    stream = residual + F.rms_norm(x, after.shape, 1 + after, 1e-6)
    return stream, F.rms_norm(stream, before.shape, 1 + before, 1e-6)


GATED_NORM = """
    func main[T = bf16, G = 8](x: T[M, C], gate: T[M, C], weight: T[C]) -> T[M, C]:
        "The end of a Mamba-2 mixer."
        groups = reshape(x * silu(gate), [M, G, C // G])
        return reshape(rms_norm(groups, 1, 1e-5), [M, C]) * weight
"""


def gated_norm_inputs(make: Make) -> Inputs:
    tokens, width = make.size(4096, 3), make.size(8192, 192)
    return make.randn(tokens, width), make.randn(tokens, width), make.randn(width)


def gated_norm(x: Tensor, gate: Tensor, weight: Tensor) -> Tensor:
    groups = (x * F.silu(gate)).unflatten(-1, (8, -1))
    return F.rms_norm(groups, groups.shape[-1:], eps=1e-5).flatten(-2) * weight


STATE_UPDATE = """
    func main[T = bf16, P = 64, N = 128](
        state: inout f32[B, H, P, N], x: T[B, H, P], dt: T[B, H], a: f32[H], b: T[B, G, N], c: T[B, G, N], d: f32[H],
    ) -> T[B, H, P]:
        "One token of Mamba-2 decoding."
        step, group = log1p(exp(dt))[:, :, None, None], arange(H) // (H // G)
        new = state * exp(-step * exp(a)[:, None, None]) + step * x[..., None] * b[:, group, None, :]
        state[...] = new
        return sum(new * c[:, group, None, :], axis=-1) + d[:, None] * x
"""


def state_update_inputs(make: Make) -> Inputs:
    batch, heads, groups = make.size(32, 2), make.size(128, 4), make.size(8, 2)
    a, d = (make.randn(heads, dtype=torch.float32) for _ in "ad")
    b, c = (make.randn(batch, groups, 128) for _ in "bc")
    state = make.randn(batch, heads, 64, 128, dtype=torch.float32)
    return state, make.randn(batch, heads, 64), make.randn(batch, heads), a, b, c, d


def state_update(state: Tensor, x: Tensor, dt: Tensor, a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Inputs:
    step = F.softplus(dt.float())[:, :, None, None]
    b, c = (t.repeat_interleave(len(a) // t.shape[1], 1)[:, :, None] for t in (b, c))
    state.copy_(state * torch.exp(-step * a.exp()[:, None, None]) + step * x[..., None] * b)
    return ((state * c).sum(-1) + d[:, None] * x).to(x.dtype), state


KEY_QUANT = """
    func main[T = f16, D = 128, GROUP = 32](k: T[B, H, S, D]) -> (
        u8[B, H, S, D // 2], T[B, H, S // GROUP, D], T[B, H, S // GROUP, D],
    ):
        "KIVI keeps keys in 4 bits, with a range for each channel of each group of tokens."
        groups = reshape(k, [B, H, S // GROUP, GROUP, D])
        low, high = min(groups, axis=3), max(groups, axis=3)
        scale = maximum(high - low, 1e-5) / 15
        levels = reshape(u8(round((groups - low[:, :, :, None, :]) / scale[:, :, :, None, :])), [B, H, S, D])
        return levels[..., 0::2] | levels[..., 1::2] << 4, scale, low
"""


def key_quant(k: Tensor) -> Inputs:
    groups = k.float().unflatten(2, (-1, 32))
    low, high = groups.amin(3), groups.amax(3)
    scale = (high - low).clamp(min=1e-5) / 15
    levels = ((groups - low[:, :, :, None]) / scale[:, :, :, None]).round().to(torch.uint8).flatten(2, 3)
    return levels[..., 0::2] | levels[..., 1::2] << 4, scale.to(k.dtype), low.to(k.dtype)


GROUP_ROUTER = """
    func main[E = 256, G = 8, KEPT = 4, K = 8](logits: f32[M, E], bias: f32[E]) -> (f32[M, K], i64[M, K]):
        "DeepSeek-V3 picks the best groups of experts, and then the best experts in them."
        scores = sigmoid(logits)
        biased = reshape(scores + bias, [M, G, E // G])
        best_groups = topk(sum(topk(biased, 2)[0], axis=-1), KEPT)[1]
        allowed = any(best_groups[:, None, :] == arange(G)[:, None], axis=-1)
        experts = topk(reshape(where(allowed[:, :, None], biased, -inf), [M, E]), K)[1]
        weights = take_along(scores, experts)
        return 2.5 * weights / sum(weights, axis=-1, keepdims=true), experts
"""


def group_router_inputs(make: Make) -> Inputs:
    return make.randn(make.size(8192, 3), 256, dtype=torch.float32), make.randn(256, dtype=torch.float32, scale=0.1)


def group_router(logits: Tensor, bias: Tensor) -> Inputs:
    scores = logits.sigmoid()
    biased = (scores + bias).unflatten(-1, (8, -1))
    worth = biased.topk(2).values.sum(-1)
    allowed = torch.zeros_like(worth, dtype=torch.bool).scatter(1, worth.topk(4).indices, True)
    experts = biased.masked_fill(~allowed[:, :, None], -math.inf).flatten(1).topk(8).indices
    weights = scores.gather(1, experts)
    return 2.5 * weights / weights.sum(-1, keepdim=True), experts


BEAM_STEP = """
    func main[W = 5](logits: f32[B, W, V], so_far: f32[B, W]) -> (f32[B, 2 * W], i64[B, 2 * W], i64[B, 2 * W]):
        "The best continuations of each utterance's beams: their scores, beams and tokens."
        scores, best = topk(reshape(log_softmax(logits) + so_far[:, :, None], [B, W * V]), 2 * W)
        return scores, best // V, best % V
"""


def beam_step_inputs(make: Make) -> Inputs:
    batch = make.size(32, 2)
    logits = make.randn(batch, 5, make.size(51866, 150), dtype=torch.float32, scale=3.0)
    return logits, make.randn(batch, 5, dtype=torch.float32)


def beam_step(logits: Tensor, so_far: Tensor) -> Inputs:
    scores, best = (logits.log_softmax(-1) + so_far[:, :, None]).flatten(1).topk(10)
    return scores, best // logits.shape[-1], best % logits.shape[-1]


ALIBI_ATTENTION = """
    func main[T = bf16, D = 128](q: T[B, H, S, D], k: T[B, H, S, D], v: T[B, H, S, D], slopes: f32[H]) -> T[B, H, S, D]:
        "MPT-7B's attention."
        distance = arange(S)[:, None] - arange(S)
        scores = q @ k.T / sqrt(D) - slopes[:, None, None] * distance
        return T(softmax(where(distance >= 0, scores, -inf))) @ v
"""


def alibi_inputs(make: Make) -> Inputs:
    heads = make.size(32, 2)
    slopes = 2 ** (-8 * torch.arange(1, heads + 1, device=make.device) / heads)
    return *(make.randn(make.size(2, 1), heads, make.size(2048, 40), 128) for _ in "qkv"), slopes


def alibi_attention(q: Tensor, k: Tensor, v: Tensor, slopes: Tensor) -> Tensor:
    at = torch.arange(q.shape[2], device=q.device)
    distance = at[:, None] - at
    bias = (-slopes[:, None, None] * distance).masked_fill(distance < 0, -math.inf)
    return F.scaled_dot_product_attention(q, k, v, bias[None].to(q.dtype))


@functools.cache
def causal_blocks(tokens: int) -> BlockMask:
    return create_block_mask(lambda b, h, i, j: j <= i, None, None, tokens, tokens)


@torch.compile(dynamic=False)
def flex_alibi(q: Tensor, k: Tensor, v: Tensor, slopes: Tensor, blocks: BlockMask) -> Tensor:
    return flex_attention(q, k, v, lambda score, b, h, i, j: score - slopes[h] * (i - j), blocks)


PADDED_ATTENTION = """
    func main[T = f16, D = 64](qkv: T[B, S, 3, H, D], real: bool[B, S]) -> T[B, S, H * D]:
        "BERT-large's attention, on the output of one projection and with a mask of padding."
        parts = permute(qkv, [2, 0, 3, 1, 4])
        q, k, v = parts[0, ...], parts[1, ...], parts[2, ...]
        weights = softmax(where(real[:, None, None, :], q @ k.T / sqrt(D), -inf))
        return reshape(permute(T(weights) @ v, [0, 2, 1, 3]), [B, S, H * D])
"""


def padded_attention_inputs(make: Make) -> Inputs:
    batch, tokens = make.size(64, 2), make.size(384, 24)
    real = torch.arange(tokens, device=make.device) < make.randint(tokens // 2, tokens + 1, batch, 1)
    return make.randn(batch, tokens, 3, make.size(16, 2), 64, dtype=torch.float16), real


def padded_attention(qkv: Tensor, real: Tensor) -> Tensor:
    q, k, v = qkv.permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(q, k, v, real[:, None, None]).transpose(1, 2).flatten(2)


GEGLU = """
    func main[T = f16](x: T[B, S, C], gain: T[C], shift: T[C], w: T[F, C], bias: T[F]) -> T[B, S, F // 2]:
        "The first half of a feed-forward block in SDXL."
        both = T(layer_norm(x, gain, shift, 1e-5)) @ w.T + bias
        return both[..., :F // 2] * gelu(both[..., F // 2:F // 2 * 2])
"""


def geglu_inputs(make: Make) -> Inputs:
    randn, width = functools.partial(make.randn, dtype=torch.float16), make.size(640, 32)
    x = randn(make.size(4, 2), make.size(4096, 9), width)
    return x, randn(width), randn(width), randn(8 * width, width, scale=width**-0.5), randn(8 * width)


def geglu(x: Tensor, gain: Tensor, shift: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    value, gate = F.linear(F.layer_norm(x, gain.shape, gain, shift), w, bias).chunk(2, -1)
    return value * F.gelu(gate)


MAX_SIM = """
    func main[T = f16, D = 128](queries: T[Q, S, D], documents: T[N, L, D]) -> f32[Q, N]:
        "ColBERT matches each token of a query with its nearest in a document."
        return sum(max(queries[:, None, :, :] @ documents.T, axis=-1), axis=-1)
"""


def max_sim_inputs(make: Make) -> Inputs:
    shapes = (make.size(16, 2), 32, 128), (make.size(1000, 3), make.size(180, 20), 128)
    return tuple(make.randn(*shape, dtype=torch.float16, scale=128**-0.5) for shape in shapes)


def max_sim(queries: Tensor, documents: Tensor) -> Tensor:
    return torch.einsum("qsd,nld->qnsl", queries, documents).amax(-1).float().sum(-1)


INTERACTION = """
    func main[T = f16, D = 128](dense: T[B, D], sparse: T[B, F, D], rows: i64[P], cols: i64[P]) -> T[B, D + P]:
        "DLRM multiplies each pair of a sample's features."
        features = concat([dense[:, None, :], sparse], axis=1)
        pairs = features @ features.T
        return concat([dense, T(pairs.at[:, rows, cols])], axis=1)
"""


def interaction_inputs(make: Make) -> Inputs:
    batch, fields = make.size(16384, 3), make.size(26, 6)
    dense, sparse = (make.randn(batch, *shape, 128, dtype=torch.float16, scale=0.3) for shape in ((), (fields,)))
    return dense, sparse, *torch.tril_indices(fields + 1, fields + 1, -1, device=make.device)


def interaction(dense: Tensor, sparse: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
    features = torch.cat([dense[:, None], sparse], 1)
    return torch.cat([dense, (features @ features.mT)[:, rows, cols]], 1)


EMBEDDING_BAG = """
    func main(table: f32[V, D], ids: i64[B, L], weights: f32[B, L]) -> f32[B, D]:
        "Pools the items in each user's history."
        return sum(table[ids, :] * weights[:, :, None], axis=1)
"""


def embedding_bag_inputs(make: Make) -> Inputs:
    items, bags = make.size(1_000_000, 40), (make.size(16384, 5), make.size(50, 7))
    table, weights = make.randn(items, 64, dtype=torch.float32), make.randn(*bags, dtype=torch.float32)
    return table, make.randint(0, items, *bags, dtype=torch.int64), weights


CROSS_LAYER = """
    func main[T = bf16](first: T[B, C], x: T[B, C], down: T[R, C], up: T[C, R], bias: T[C]) -> T[B, C]:
        "A low-rank layer of DCN-v2."
        return first * (T(x @ down.T) @ up.T + bias) + x
"""


def cross_layer_inputs(make: Make) -> Inputs:
    batch, width, rank = make.size(8192, 7), make.size(3456, 72), make.size(512, 16)
    down, up = make.randn(rank, width, scale=width**-0.5), make.randn(width, rank, scale=rank**-0.5)
    return make.randn(batch, width), make.randn(batch, width), down, up, make.randn(width)


JOBS = [
    Job("sandwich_norm", SANDWICH_NORM, sandwich_norm_inputs, sandwich_norm),
    Job("gated_group_norm", GATED_NORM, gated_norm_inputs, gated_norm),
    Job(
        "state_update",
        STATE_UPDATE,
        state_update_inputs,
        state_update,
        call=lambda module, state, *rest: (module.main(state, *rest), state),
    ),
    Job(
        "key_quant_int4",
        KEY_QUANT,
        lambda make: (make.randn(make.size(8, 1), make.size(8, 2), make.size(4096, 64), 128, dtype=torch.float16),),
        key_quant,
    ),
    Job("group_router", GROUP_ROUTER, group_router_inputs, group_router),
    Job("beam_step", BEAM_STEP, beam_step_inputs, beam_step),
    Job(
        "alibi_attention",
        ALIBI_ATTENTION,
        alibi_inputs,
        alibi_attention,
        {"flex": lambda q, k, v, slopes: flex_alibi(q, k, v, slopes, causal_blocks(q.shape[2]))},
    ),
    Job(
        "padded_attention",
        PADDED_ATTENTION,
        padded_attention_inputs,
        padded_attention,
        {"cudnn": sdpa_kernel(SDPBackend.CUDNN_ATTENTION)(padded_attention)},
    ),
    Job("norm_geglu", GEGLU, geglu_inputs, geglu),
    Job("max_sim", MAX_SIM, max_sim_inputs, max_sim),
    Job("feature_interaction", INTERACTION, interaction_inputs, interaction),
    Job(
        "embedding_bag",
        EMBEDDING_BAG,
        embedding_bag_inputs,
        lambda table, ids, weights: (table[ids] * weights[:, :, None]).sum(1),
        {"library": lambda table, ids, weights: F.embedding_bag(ids, table, mode="sum", per_sample_weights=weights)},
    ),
    Job(
        "cross_layer",
        CROSS_LAYER,
        cross_layer_inputs,
        lambda first, x, down, up, bias: first * F.linear(F.linear(x, down), up, bias) + x,
    ),
]
