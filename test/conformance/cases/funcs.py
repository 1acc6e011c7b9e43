"""Everyday `func` programs, at awkward sizes, and then the rules that are a `func`'s own."""

import math

import numpy as np
from case import Case, bf16

rng = np.random.default_rng(202)
BF16 = {"T": "bf16"}


def randn(*shape, scale=1.0, shift=0.0):
    return (rng.standard_normal(shape) * scale + shift).astype(np.float32)


def f64(x):
    return np.asarray(x, np.float64)


def softmax(scores):
    return np.exp(scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True))


def normalised(x, eps):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)


def products(q, k):
    return np.einsum("...sd,...ld->...sl", f64(q), f64(k))


def elementwise_chain():
    x, gate, bias = randn(37, 301, scale=2), randn(37, 1), randn(301)
    source = """
        func chain(x: f32[M, N], gate: f32[M, 1], bias: f32[N], slope: f32) -> f32[M, N]:
            y = x * sigmoid(gate) + bias
            return clamp(where(y > 0, y, slope * expm1(y)), -0.4, 3.0) + sqrt(abs(x))
    """
    y = f64(x) / (1 + np.exp(-f64(gate))) + bias
    want = np.clip(np.where(y > 0, y, 0.5 * (np.exp(y) - 1)), -0.4, 3) + np.abs(f64(x)) ** 0.5
    return Case("func_elementwise_chain", source, dict(x=x, gate=gate, bias=bias, slope=0.5), dict(result=want), 1e-5)


def matmul_bias_gelu():
    x, w, bias = bf16(randn(2, 75, 136)), bf16(randn(136, 152, scale=0.1)), bf16(randn(152))
    source = """
        func linear_gelu[T = bf16](x: T[B, S, K], w: T[K, N], bias: T[N]) -> T[B, S, N]:
            return gelu(x @ w + bias)
    """
    z = f64(x) @ f64(w) + bias
    want = z * (1 + np.vectorize(math.erf)(z / math.sqrt(2))) / 2
    return Case("func_matmul_bias_gelu", source, dict(x=x, w=w, bias=bias), dict(result=want), 1e-2, BF16)


def row_softmax():
    x = randn(13, 1100, scale=2)
    x[1] += 100
    x[2] -= 100
    x[3, :1050] = -np.inf
    want = softmax(f64(x))
    x[4], want[4] = -np.inf, 0
    source = """
        func row_softmax(x: f32[M, N]) -> f32[M, N]:
            return softmax(x)
    """
    return Case("func_softmax", source, dict(x=x), dict(result=want), 1e-4)


def layer_norm_residual():
    x, residual = bf16(randn(21, 520)), randn(21, 520, shift=3)
    weight, bias = bf16(randn(520)), bf16(randn(520))
    source = """
        func add_norm[T = bf16](
            x: T[M, N], residual: f32[M, N], weight: T[N], bias: T[N], eps: f32 = 1e-5,
        ) -> (T[M, N], f32[M, N]):
            stream = x + residual
            return layer_norm(stream, weight, bias, eps), stream
    """
    stream = f64(x) + f64(residual)
    want = dict(result0=normalised(stream, 1e-5) * weight + bias, result1=stream)
    return Case(
        "func_layer_norm_residual", source, dict(x=x, residual=residual, weight=weight, bias=bias), want, 1e-2, BF16
    )


def column_sum():
    # The tolerance refuses a sum kept in bf16.
    x = bf16(randn(517, 75))
    source = """
        func column_sum[T = bf16](x: T[M, N]) -> f32[N]:
            return sum(x, axis=0)
    """
    return Case("func_column_sum", source, dict(x=x), dict(result=f64(x).sum(0)), 2e-5, BF16)


def whole_sum():
    # Every element is large enough to be missed.
    x = rng.uniform(1, 2, (3, 41, 163)).astype(np.float32)
    source = """
        func whole_sum(x: f32[A, B, C]) -> f32[]:
            return sum(x)
    """
    return Case("func_whole_sum", source, dict(x=x), dict(result=np.array(f64(x).sum())), 1e-5)


def long_cumsum():
    x = randn(20011, shift=0.05)
    source = """
        func running_sum(x: f32[N]) -> f32[N]:
            return cumsum(x)
    """
    return Case("func_long_cumsum", source, dict(x=x), dict(result=np.cumsum(f64(x))), 2e-5)


def attention():
    q, k, v = bf16(randn(1, 2, 140, 64)), bf16(randn(1, 2, 150, 64)), bf16(randn(1, 2, 150, 64))
    source = """
        func attention[T = bf16, D = 64](q: T[B, H, S, D], k: T[B, H, L, D], v: T[B, H, L, D]) -> T[B, H, S, D]:
            return T(softmax(q @ k.T / sqrt(D))) @ v
    """
    want = softmax(products(q, k) / 8) @ f64(v)
    return Case("func_attention", source, dict(q=q, k=k, v=v), dict(result=want), 2e-2, BF16)


def causal_grouped_attention():
    q, k, v = bf16(randn(1, 4, 70, 64)), bf16(randn(1, 2, 141, 64)), bf16(randn(1, 2, 141, 64))
    source = """
        func attention[T = bf16, D = 64](q: T[B, H, S, D], k: T[B, G, L, D], v: T[B, G, L, D]) -> T[B, H, S, D]:
            assert H % G == 0, "each key head serves a whole number of query heads"
            group = arange(H) // (H // G)
            scores = q @ k[:, group, :, :].T / sqrt(D)
            visible = arange(L)[None, :] <= arange(S)[:, None] + (L - S)
            return T(softmax(where(visible, scores, -inf))) @ v[:, group, :, :]
    """
    scores = np.where(np.tri(70, 141, 71, dtype=bool), products(q, np.repeat(k, 2, 1)) / 8, -np.inf)
    want = softmax(scores) @ f64(np.repeat(v, 2, 1))
    return Case("func_attention_causal_gqa", source, dict(q=q, k=k, v=v), dict(result=want), 2e-2, BF16)


def alibi_softcap_attention():
    q, k, v = bf16(randn(1, 2, 135, 64, scale=2)), bf16(randn(1, 2, 135, 64)), bf16(randn(1, 2, 135, 64))
    slopes = np.array([2**-3, 2**-6], np.float32)
    source = """
        func attention[T = bf16, D = 64](
            q: T[B, H, S, D], k: T[B, H, S, D], v: T[B, H, S, D], slopes: f32[H], cap: f32,
        ) -> T[B, H, S, D]:
            distance = arange(S)[:, None] - arange(S)[None, :]
            scores = cap * tanh(q @ k.T / (sqrt(D) * cap)) - slopes[:, None, None] * distance
            return T(softmax(where(distance >= 0, scores, -inf))) @ v
    """
    scores = 4 * np.tanh(products(q, k) / 8 / 4) + f64(slopes).reshape(2, 1, 1) * np.arange(
        135
    )  # A row's shift is free.
    want = softmax(np.where(np.tri(135, dtype=bool), scores, -np.inf)) @ f64(v)
    return Case(
        "func_attention_alibi_softcap",
        source,
        dict(q=q, k=k, v=v, slopes=slopes, cap=4.0),
        dict(result=want),
        2e-2,
        BF16,
    )


def cross_entropy():
    logits, labels = bf16(randn(19, 1237, scale=3)), rng.integers(0, 1237, 19)
    labels[[0, 1, 7, 18]] = [0, 1236, -100, -100]
    source = """
        func cross_entropy[T = bf16](logits: T[M, V], labels: i64[M], ignore: i64 = -100) -> (f32[M], f32[]):
            counted = labels != ignore
            losses = where(counted, logsumexp(logits) - logits.at[arange(M), labels], 0.0)
            return losses, sum(losses) / sum(counted)
    """
    losses = np.array(
        [0 if label < 0 else -math.log(row[label]) for row, label in zip(softmax(f64(logits)), labels, strict=True)]
    )
    want = dict(result0=losses, result1=np.array(losses.sum() / 17))
    return Case("func_cross_entropy", source, dict(logits=logits, labels=labels), want, 1e-5, BF16)


def two_pass_reduction():
    x = randn(9001)
    source = """
        @grid(cdiv(N, BLOCK))
        kernel partial_squares[BLOCK = 1024](x: f32[N], parts: out f32[cdiv(N, BLOCK)]):
            values = x[program_id(0) * BLOCK + arange(BLOCK)]
            parts[program_id(0)] = sum(values * values)

        @grid(1)
        kernel finish[BLOCK = 32](parts: f32[P], norm: out f32[]):
            acc = zeros([BLOCK], f32)
            for start in range(0, P, BLOCK):
                acc += parts[start + arange(BLOCK)]
            norm[] = sqrt(sum(acc))

        func clip_by_norm(x: f32[N], limit: f32) -> (f32[N], f32[]):
            parts = empty([cdiv(N, 256)], f32)
            norm = empty([], f32)
            partial_squares[BLOCK = 256](x, parts)
            finish(parts, norm)
            return x * minimum(limit / norm, 1.0), norm
    """
    norm = np.linalg.norm(f64(x))
    want = dict(result0=f64(x) * 2.5 / norm, result1=np.array(norm))
    return Case("func_two_pass_reduction", source, dict(x=x, limit=2.5), want, 1e-5, entry="clip_by_norm")


def gpt2_block():
    batch, length, width, heads = 2, 37, 64, 2
    args = dict(x=bf16(randn(batch, length, width)))
    for name in ("ln1", "ln2"):
        args[f"{name}_w"], args[f"{name}_b"] = bf16(randn(width, scale=0.2, shift=1)), bf16(randn(width, scale=0.2))
    for name, inputs, outputs in (("qkv", 1, 3), ("proj", 1, 1), ("up", 1, 4), ("down", 4, 1)):
        args[f"{name}_w"] = bf16(randn(inputs * width, outputs * width, scale=(inputs * width) ** -0.5))
        args[f"{name}_b"] = bf16(randn(outputs * width, scale=0.2))
    source = """
        def split_heads(x, H):
            B, S, C = x.shape
            return permute(reshape(x, [B, S, H, C // H]), [0, 2, 1, 3])

        def linear(x, weight, bias):
            return x.to(weight.dtype) @ weight + bias

        func gpt2_block[T = bf16, C = 768, H = 12](
            x: T[B, S, C],
            ln1_w: T[C], ln1_b: T[C], qkv_w: T[C, 3 * C], qkv_b: T[3 * C], proj_w: T[C, C], proj_b: T[C],
            ln2_w: T[C], ln2_b: T[C], up_w: T[C, 4 * C], up_b: T[4 * C], down_w: T[4 * C, C], down_b: T[C],
            eps: f32 = 1e-5,
        ) -> T[B, S, C]:
            qkv = T(linear(layer_norm(x, ln1_w, ln1_b, eps), qkv_w, qkv_b))
            q = split_heads(qkv[..., :C], H)
            k = split_heads(qkv[..., C:2 * C], H)
            v = split_heads(qkv[..., 2 * C:], H)
            scores = where(arange(S)[:, None] >= arange(S)[None, :], q @ k.T / sqrt(C // H), -inf)
            mixed = reshape(permute(T(softmax(scores)) @ v, [0, 2, 1, 3]), [B, S, C])
            stream = x + linear(mixed, proj_w, proj_b)
            hidden = gelu(linear(layer_norm(stream, ln2_w, ln2_b, eps), up_w, up_b), approximate=true)
            return stream + linear(hidden, down_w, down_b)
    """
    a = {name: f64(value) for name, value in args.items()}
    q, k, v = np.split((normalised(a["x"], 1e-5) * a["ln1_w"] + a["ln1_b"]) @ a["qkv_w"] + a["qkv_b"], 3, -1)
    mixed = []
    for qh, kh, vh in zip(*(np.split(part, heads, -1) for part in (q, k, v)), strict=True):
        scores = products(qh, kh) / math.sqrt(width / heads)
        mixed.append(softmax(np.where(np.tri(length, dtype=bool), scores, -np.inf)) @ vh)
    stream = a["x"] + np.concatenate(mixed, -1) @ a["proj_w"] + a["proj_b"]
    z = (normalised(stream, 1e-5) * a["ln2_w"] + a["ln2_b"]) @ a["up_w"] + a["up_b"]
    hidden = z / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3)))
    want = stream + hidden @ a["down_w"] + a["down_b"]
    return Case("func_gpt2_block", source, args, dict(result=want), 3e-2, {**BF16, "C": width, "H": heads})


def whole(*shape):
    return rng.integers(1, 100, shape).astype(np.int32)


def optional_tensors():
    x, bias = whole(5, 37), whole(37)
    source = """
        func affine(x: i32[M, N], gain: i32[N] = None, bias: i32[N] = None) -> i32[M, N]:
            y = x if gain is None else x * gain
            return y if bias is None else y + bias

        func f(x: i32[M, N], gain: i32[N] = None, bias: i32[N] = None) -> (i32[M, N], i32[M, N], i32[M, N]):
            return affine(x, gain, bias), affine(x, bias), affine(x, None, x[0, :])
    """
    want = dict(result0=x + bias, result1=x * bias, result2=x + x[0])
    return Case("func_optional_tensors", source, dict(x=x, bias=bias), want, entry="f")


def offset_dimension():
    starts = np.cumsum(whole(41), dtype=np.int32)
    source = """
        func lengths(starts: i32[B + 1]) -> i32[B]:
            return starts[1:] - starts[:B]

        func f(starts: i32[N]) -> i32[N - 1]:
            return lengths(starts) + starts[1:]
    """
    return Case(
        "func_offset_dimension", source, dict(starts=starts), dict(result=np.diff(starts) + starts[1:]), entry="f"
    )


def unclamped_slices():
    x = whole(3, 37)
    source = """
        func f(x: i32[M, N]) -> (i32[M, N + 3], i32[M, N]):
            return load(x[:, :N + 3]), load((x + 100)[:, 2:N + 2])
    """
    want = dict(result0=np.pad(x, ((0, 0), (0, 3))), result1=np.pad(x[:, 2:] + 100, ((0, 0), (0, 2))))
    return Case("func_unclamped_slices", source, dict(x=x), want)


def extents_from_scalars():
    k = whole(2, 50, 6)
    source = """
        func f(k: i32[H, L, D], n: i32) -> (i32[H, D], i32[H, n + 1]):
            return sum(k[:, :n, :] * arange(n)[:, None], axis=1), k[:, :n + 1, 0] + k[:, 1:n + 2, 1]
    """
    want = dict(result0=np.einsum("hld,l->hd", k[:, :19], np.arange(19)), result1=k[:, :20, 0] + k[:, 1:21, 1])
    return Case("func_extents_from_scalars", source, dict(k=k, n=19), want)


def extents_checked_at_launch():
    a, b, c = whole(6, 10), whole(10, 4), whole(3, 4)
    source = """
        func f(a: i32[M, K], b: i32[L, N], c: i32[R, C]) -> i32[C, M + R]:
            return reshape(concat([a @ b, c], axis=0), [N, M + R])
    """
    return Case(
        "func_extents_checked_at_launch", source, dict(a=a, b=b, c=c), dict(result=np.vstack([a @ b, c]).reshape(4, 9))
    )


def stores_into_temporaries():
    x = whole(7, 37)
    source = """
        func f(x: i32[M, N], row: int) -> (i32[M + 2, N], i32[M + 2, N], i32[2, N]):
            padded = zeros([M + 2, N], i32)
            padded[1:-1, :] = x
            earlier = padded
            padded[row, :] = -1
            padded[1:, :] += padded[:-1, :]
            ends = empty([2, N], i32)
            ends[0, :] = padded[0, :] + 5
            ends[1, :] = padded[-1, :]
            return earlier, padded, ends
    """
    earlier = np.pad(x, ((1, 1), (0, 0)))
    marked = np.where(np.arange(9)[:, None] == 3, -1, earlier)
    padded = marked + np.pad(marked[:-1], ((1, 0), (0, 0)))
    want = dict(result0=earlier, result1=padded, result2=np.stack([padded[0] + 5, padded[-1]]))
    return Case("func_stores_into_temporaries", source, dict(x=x, row=3), want)


def stores_in_order():
    cache, k = whole(2, 9, 37), whole(2, 37)
    source = """
        func f(cache: inout i32[H, L, D], k: i32[H, D], pos: int) -> (i32[H, D], i32[H, D]):
            old, replaced = cache, cache[:, pos, :]
            cache[:, pos, :] = k
            store(cache[:, pos + L, :], 0)
            return sum(cache - old, axis=1), replaced
    """
    after = cache.copy()
    after[:, 4] = k
    want = dict(cache=after, result0=k - cache[:, 4], result1=cache[:, 4])
    return Case("func_stores_in_order", source, dict(cache=cache, k=k, pos=4), want)


def views_passed_to_be_written():
    x, cache = whole(37), whole(3, 4, 37)
    source = """
        @grid(cdiv(N, 16))
        kernel double(x: i32[N], y: out i32[N]):
            i = program_id(0) * 16 + arange(16)
            y[i] = 2 * x[i]

        func layer(x: i32[N], rows: inout i32[R, N]):
            rows[...] = rows + x
            double(x, rows[0, :])

        func f(x: i32[N], cache: inout i32[3, R, N], which: int, y: out i32[N, 2]) -> i32[2 * N]:
            layer(x, cache[which, 1:, :])
            for i in unroll(2):
                double(x + i, y[:, i])
            both = zeros([2 * N], i32)
            double(cache[which, -1, :], both[1::2])
            return both
    """
    after, both = cache.copy(), np.zeros(74, np.int32)
    after[1, 1], after[1, 2:] = 2 * x, cache[1, 2:] + x
    both[1::2] = 2 * after[1, 3]
    want = dict(cache=after, y=np.stack([2 * x, 2 * x + 2], axis=1), result=both)
    return Case("func_views_passed_to_be_written", source, dict(x=x, cache=cache, which=1), want, entry="f")


def parameters_left_open():
    x = whole(5, 24).astype(np.float16)
    source = """
        @grid(M)
        kernel running[T = f32, D = 8](x: T[M, D], y: out f32[M, D]):
            y[program_id(0), :] = cumsum(x[program_id(0), :])

        func f(x: f16[M, 24], y: out f32[M, 24]):
            running(x, y)
    """
    return Case("func_parameters_left_open", source, dict(x=x), dict(y=f64(x).cumsum(1)), entry="f")


def quantising_keeps_its_scale():
    # Without its scale a small row would round to zero and a large one saturate. Powers of two keep the scaling exact.
    scales = 2.0 ** np.array([20, -14, 0, 18, -12] * 4)[:, None]
    x, w = (randn(20, 64, scale=60) / scales).astype(np.float32), rng.integers(-4, 5, (64, 24)).astype(np.float32)
    source = """
        func f(x: f32[M, K], scales: f32[M, 1], w: f8e4m3[K, N]) -> (f32[M, N], f32[M, K]):
            codes = f8e4m3(x * scales)
            return codes @ w, x * scales - codes
    """
    scaled = f64(x) * scales
    spacing = 2.0 ** np.maximum(np.frexp(scaled)[1] - 4, -9)
    codes = np.clip(np.rint(scaled / spacing) * spacing, -448, 448)
    args = dict(x=x, scales=scales.astype(np.float32), w=w)
    return Case("func_quantising_keeps_its_scale", source, args, dict(result0=codes @ w, result1=scaled - codes), 5e-3)


def f16_cast_keeps_its_scale():
    # Without the scale these operands would overflow f16.
    whole_x, w = rng.integers(-9, 10, (20, 48)), rng.integers(-4, 5, (48, 24)).astype(np.float16)
    source = """
        func f(x: f32[M, K], w: f16[K, N]) -> f32[M, N]:
            return f16(x / 1048576.0) @ w
    """
    x = (whole_x * 2.0**20).astype(np.float32)
    return Case("func_f16_cast_keeps_its_scale", source, dict(x=x, w=w), dict(result=whole_x @ f64(w)), 1e-6)


CASES = [
    elementwise_chain(),
    matmul_bias_gelu(),
    row_softmax(),
    layer_norm_residual(),
    column_sum(),
    whole_sum(),
    long_cumsum(),
    attention(),
    causal_grouped_attention(),
    alibi_softcap_attention(),
    cross_entropy(),
    two_pass_reduction(),
    gpt2_block(),
    optional_tensors(),
    offset_dimension(),
    unclamped_slices(),
    extents_from_scalars(),
    extents_checked_at_launch(),
    stores_into_temporaries(),
    stores_in_order(),
    views_passed_to_be_written(),
    parameters_left_open(),
    quantising_keeps_its_scale(),
    f16_cast_keeps_its_scale(),
]
