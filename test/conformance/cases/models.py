"""Whole layers and steps of language models, where `func`s call each other and launch kernels.

Where a result depends on a choice (an expert, a sampled token), the case checks that rounding cannot change it.
"""

import math

import numpy as np
from case import Case, bf16

CASES = []
BF16 = {"T": "bf16"}


def case(build):
    """Adds a case named after the function. Its random numbers depend on that name alone."""
    rng = np.random.default_rng(list(build.__name__.encode()))
    CASES.append(Case(name=f"model_{build.__name__}", **build(rng)))


def randn(rng, *shape, scale=1.0, shift=0.0):
    return (rng.standard_normal(shape) * scale + shift).astype(np.float32)


def weights(rng, *shape):
    """Matrices of [inputs, outputs] that keep a vector's size."""
    return bf16(randn(rng, *shape, scale=shape[-2] ** -0.5))


def f64(*arrays):
    wide = [np.asarray(x, np.float64) for x in arrays]
    return wide[0] if len(wide) == 1 else wide


def softmax(scores):
    return np.exp(scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True))


def attend(q, k, v, visible=True):
    return softmax(np.where(visible, q @ k.T / math.sqrt(q.shape[-1]), -np.inf)) @ v


def silu(x):
    return x / (1 + np.exp(-x))


def unit_rms(x, eps=1e-5):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps)


@case
def gpt2_decode_step(rng):
    source = """
        def linear(x, weight, bias):
            return x.to(weight.dtype) @ weight + bias

        # Appends one token to each sequence of one layer's cache, then attends to all that the sequence holds.
        func self_attention[T = bf16, LAYER = 0, H = 12, D = 64](
            x: f32[B, H * D], qkv_w: T[H * D, 3 * H * D], qkv_b: T[3 * H * D], proj_w: T[H * D, H * D],
            lengths: i32[B], cache: inout T[LAYERS, 2, B, H, L, D],
        ) -> f32[B, H * D]:
            qkv = T(reshape(linear(x, qkv_w, qkv_b), [B, 3, H, D]))
            cache.at[LAYER, 0, arange(B), :, lengths, :] = qkv[:, 1, :, :]
            cache.at[LAYER, 1, arange(B), :, lengths, :] = qkv[:, 2, :, :]
            scores = qkv[:, 0, :, None, :] @ cache[LAYER, 0, ...].T / sqrt(D)
            live = arange(L) <= lengths[:, None, None, None]
            mixed = T(softmax(where(live, scores, -inf))) @ cache[LAYER, 1, ...]
            return T(reshape(mixed, [B, H * D])) @ proj_w

        func mlp[T = bf16](x: f32[B, C], up_w: T[C, F], up_b: T[F], down_w: T[F, C]) -> f32[B, C]:
            return T(gelu(linear(x, up_w, up_b), approximate=true)) @ down_w

        func decode[T = bf16, LAYERS = 12, H = 12, D = 64, C = H * D](
            tokens: i32[B], lengths: inout i32[B], cache: inout T[LAYERS, 2, B, H, L, D],
            words: T[V, C], places: T[L, C], norm_w: T[2 * LAYERS + 1, C], norm_b: T[2 * LAYERS + 1, C],
            qkv_w: T[LAYERS, C, 3 * C], qkv_b: T[LAYERS, 3 * C], proj_w: T[LAYERS, C, C],
            up_w: T[LAYERS, C, 4 * C], up_b: T[LAYERS, 4 * C], down_w: T[LAYERS, 4 * C, C], eps: f32 = 1e-5,
        ) -> f32[B, V]:
            x = words[tokens, :] + places[lengths, :]
            for i in unroll(LAYERS):
                h = layer_norm(x, norm_w[2 * i, :], norm_b[2 * i, :], eps)
                x += self_attention[T = T, LAYER = i, H = H, D = D](h, qkv_w[i, ...], qkv_b[i, :], proj_w[i, ...], lengths, cache)
                h = layer_norm(x, norm_w[2 * i + 1, :], norm_b[2 * i + 1, :], eps)
                x += mlp[T = T](h, up_w[i, ...], up_b[i, :], down_w[i, ...])
            lengths[...] = lengths + 1
            return T(layer_norm(x, norm_w[-1, :], norm_b[-1, :], eps)) @ words.T
    """
    layers, heads, width, room = 2, 2, 64, 75
    tokens, lengths = np.array([130, 0, 57], np.int32), np.array([0, 74, 33], np.int32)
    args = dict(cache=bf16(randn(rng, layers, 2, 3, heads, room, 32)))
    args.update(words=bf16(randn(rng, 131, width)), places=bf16(randn(rng, room, width)))
    args.update(norm_w=bf16(randn(rng, 5, width, scale=0.2, shift=1)), norm_b=bf16(randn(rng, 5, width, scale=0.2)))
    for name, inputs, outputs in (("qkv", 1, 3), ("proj", 1, 1), ("up", 1, 4), ("down", 4, 1)):
        args[f"{name}_w"] = weights(rng, layers, inputs * width, outputs * width)
    args.update(
        qkv_b=bf16(randn(rng, layers, 3 * width, scale=0.2)), up_b=bf16(randn(rng, layers, 4 * width, scale=0.2))
    )
    a = {name: f64(value) for name, value in args.items()}

    def norm(x, i):
        return unit_rms(x - x.mean()) * a["norm_w"][i] + a["norm_b"][i]

    cache, logits = a["cache"], []
    for b, (token, n) in enumerate(zip(tokens, lengths, strict=True)):
        x = a["words"][token] + a["places"][n]
        for i in range(layers):
            keys, values = cache[i, :, b]
            q, keys[:, n], values[:, n] = (norm(x, 2 * i) @ a["qkv_w"][i] + a["qkv_b"][i]).reshape(3, heads, 32)
            x = (
                x
                + np.concatenate([attend(q[h], keys[h, : n + 1], values[h, : n + 1]) for h in range(heads)])
                @ a["proj_w"][i]
            )
            z = norm(x, 2 * i + 1) @ a["up_w"][i] + a["up_b"][i]
            x = x + z / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (z + 0.044715 * z**3))) @ a["down_w"][i]
        logits.append(a["words"] @ norm(x, 4))
    args.update(tokens=tokens, lengths=lengths)
    expect = dict(result=np.array(logits), cache=cache, lengths=lengths + 1)
    defines = {**BF16, "LAYERS": layers, "H": heads, "D": 32}
    return dict(source=source, entry="decode", args=args, defines=defines, expect=expect, tolerance=3e-2)


@case
def llama_block(rng):
    source = """
        def rotate(x, angles):
            half = x.shape[-1] // 2
            re, im = x[..., :half], x[..., half:]
            return concat([re * cos(angles) - im * sin(angles), re * sin(angles) + im * cos(angles)], axis=-1)

        def heads(x, G, R, D):
            "From [B, S, G * R * D] to [B, G, R, S, D]. With R = 1 a key head broadcasts over its group."
            return permute(reshape(x, [x.shape[0], x.shape[1], G, R, D]), [0, 2, 3, 1, 4])

        func llama_block[T = bf16, G = 8, R = 4, D = 128](
            x: T[B, S, C], positions: i32[B, S], attention_norm: T[C], mlp_norm: T[C],
            wq: T[C, G * R * D], wk: T[C, G * D], wv: T[C, G * D], wo: T[G * R * D, C],
            gate: T[C, F], up: T[C, F], down: T[F, C], theta: f32 = 10000.0, eps: f32 = 1e-5,
        ) -> T[B, S, C]:
            h = T(rms_norm(x, attention_norm, eps))
            angles = positions[:, None, None, :, None] * theta ** (-2 * arange(D // 2) / D)
            q = T(rotate(heads(h @ wq, G, R, D), angles))
            k = T(rotate(heads(h @ wk, G, 1, D), angles))
            v = T(heads(h @ wv, G, 1, D))
            scores = where(arange(S)[:, None] >= arange(S), q @ k.T / sqrt(D), -inf)
            mixed = permute(T(softmax(scores)) @ v, [0, 3, 1, 2, 4])
            stream = x + T(reshape(mixed, [B, S, G * R * D])) @ wo
            h = T(rms_norm(stream, mlp_norm, eps))
            return stream + T(silu(h @ gate) * (h @ up)) @ down
    """
    length, width, hidden = 41, 72, 104
    positions = np.stack([np.arange(length), 300 + 2 * np.arange(length)]).astype(np.int32)
    args = dict(x=bf16(randn(rng, 2, length, width)))
    args.update({name: bf16(randn(rng, width, scale=0.2, shift=1)) for name in ("attention_norm", "mlp_norm")})
    shapes = dict(wq=(width, 192), wk=(width, 64), wv=(width, 64), wo=(192, width))
    shapes.update(gate=(width, hidden), up=(width, hidden), down=(hidden, width))
    args.update({name: weights(rng, *shape) for name, shape in shapes.items()})
    a, want = {name: f64(value) for name, value in args.items()}, []

    def turned(x, places):
        z = (x[:, :16] + 1j * x[:, 16:]) * np.exp(1j * np.outer(places, 1e4 ** (-np.arange(16) / 16)))
        return np.hstack([z.real, z.imag])

    for x, places in zip(a["x"], positions, strict=True):
        h = unit_rms(x) * a["attention_norm"]
        q, k, v = (np.split(h @ a[name], count, axis=1) for name, count in (("wq", 6), ("wk", 2), ("wv", 2)))
        mixed = [
            attend(turned(q[i], places), turned(k[i // 3], places), v[i // 3], np.tri(length, dtype=bool))
            for i in range(6)
        ]
        x = x + np.hstack(mixed) @ a["wo"]
        h = unit_rms(x) * a["mlp_norm"]
        want.append(x + (silu(h @ a["gate"]) * (h @ a["up"])) @ a["down"])
    defines = {**BF16, "G": 2, "R": 3, "D": 32}
    return dict(
        source=source,
        args=dict(args, positions=positions),
        defines=defines,
        expect=dict(result=np.array(want)),
        tolerance=4e-2,
    )


@case
def split_kv_decode(rng):
    source = """
        # Each program takes an equal share of one sequence, whose length only the device knows.
        @grid(SPLITS, G, B)
        kernel shares[T = bf16, R = 4, D = 64, BN = 32](
            q: T[B, G, R, D], k: T[B, L, G, D], v: T[B, L, G, D], lengths: i32[B],
            parts: out f32[B, G, R, SPLITS, D], lse: out f32[B, G, R, SPLITS],
        ):
            split, g, b = program_id(0), program_id(1), program_id(2)
            share = cdiv(lengths[b], SPLITS * BN) * BN
            stop = min((split + 1) * share, lengths[b])
            queries = q[b, g, :, :]
            top, total, acc = full([R, 1], -inf, f32), zeros([R, 1], f32), zeros([R, D], f32)
            for start in range(split * share, stop, BN):
                ts = start + arange(BN)
                s = where(ts < stop, queries @ k[b, ts, g, :].T / sqrt(D), -inf)
                higher = maximum(top, max(s, axis=1, keepdims=true))
                p, fade = exp(s - higher), exp(top - higher)
                total = fade * total + sum(p, axis=1, keepdims=true)
                acc = fade * acc + T(p) @ load(v[b, ts, g, :], mask=ts[:, None] < stop, other=0)
                top = higher
            parts[b, g, :, split, :] = where(total > 0, acc / total, 0.0)
            lse[b, g, :, split] = (top + log(total))[:, 0]

        func decode[T = bf16, R = 4, D = 64](
            q: T[B, G * R, D], k: T[B, L, G, D], v: T[B, L, G, D], lengths: i32[B],
        ) -> T[B, G * R, D]:
            parts, lse = empty([B, G, R, cdiv(L, 64), D], f32), empty([B, G, R, cdiv(L, 64)], f32)
            shares[T = T, R = R, D = D](reshape(q, [B, G, R, D]), k, v, lengths, parts, lse)
            return reshape(sum(softmax(lse)[..., None] * parts, axis=3), [B, G * R, D])
    """
    lengths = np.array([170, 0, 1, 97], np.int32)
    q, k, v = bf16(randn(rng, 4, 6, 64)), bf16(randn(rng, 4, 170, 2, 64)), bf16(randn(rng, 4, 170, 2, 64))
    want = np.zeros(q.shape)
    for b, n in enumerate(lengths):
        k[b, n:] = v[b, n:] = np.nan  # What an earlier request left.
        for h in range(6 if n else 0):
            want[b, h] = attend(*f64(q[b, h], k[b, :n, h // 3], v[b, :n, h // 3]))
    args = dict(q=q, k=k, v=v, lengths=lengths)
    return dict(
        source=source, entry="decode", args=args, defines={**BF16, "R": 3}, expect=dict(result=want), tolerance=2e-2
    )


@case
def attention_training_step(rng):
    source = """
        def causal_scores(queries, keys, rows, cols):
            return where(rows[:, None] >= cols, queries @ keys.T / sqrt(keys.shape[1]), -inf)

        def gradients(q, k, v, do, lse, delta, h, g, rows, cols):
            "The probabilities of one block, and the gradient of its unscaled scores."
            p = exp(causal_scores(q[h, rows, :], k[g, cols, :], rows, cols) - lse[h, rows, None])
            ds = p * (do[h, rows, :] @ v[g, cols, :].T - delta[h, rows, None]) / sqrt(q.shape[2])
            return p.to(q.dtype), ds.to(q.dtype)

        @grid(cdiv(S, BLOCK), H)
        kernel forward[T = bf16, D = 64, BLOCK = 64](q: T[H, S, D], k: T[G, S, D], v: T[G, S, D], o: out T[H, S, D], lse: out f32[H, S]):
            h = program_id(1)
            g, rows = h // (H // G), program_id(0) * BLOCK + arange(BLOCK)
            level, acc = full([BLOCK], -inf, f32), zeros([BLOCK, D], f32)
            for block in range(program_id(0) + 1):
                cols = block * BLOCK + arange(BLOCK)
                s = causal_scores(q[h, rows, :], k[g, cols, :], rows, cols)
                raised = logsumexp(stack([level, logsumexp(s)], axis=1))
                acc = acc * exp(level - raised)[:, None] + T(exp(s - raised[:, None])) @ v[g, cols, :]
                level = raised
            o[h, rows, :] = acc
            lse[h, rows] = level

        # No atomics: a program sums its block of dq, then, if its head leads a group, that block of dk and dv.
        @grid(cdiv(S, BLOCK), H)
        kernel backward[T = bf16, D = 64, BLOCK = 64](
            q: T[H, S, D], k: T[G, S, D], v: T[G, S, D], do: T[H, S, D], lse: f32[H, S], delta: f32[H, S],
            dq: out T[H, S, D], dk: out T[G, S, D], dv: out T[G, S, D],
        ):
            h, group = program_id(1), H // G
            g, mine = h // group, program_id(0) * BLOCK + arange(BLOCK)
            dq_sum = zeros([BLOCK, D], f32)
            for block in range(program_id(0) + 1):
                cols = block * BLOCK + arange(BLOCK)
                p, ds = gradients(q, k, v, do, lse, delta, h, g, mine, cols)
                dq_sum += ds @ k[g, cols, :]
            dq[h, mine, :] = dq_sum
            if h % group != 0:
                return
            dk_sum, dv_sum = zeros([BLOCK, D], f32), zeros([BLOCK, D], f32)
            for member in range(h, h + group):
                for block in range(program_id(0), num_programs(0)):
                    rows = block * BLOCK + arange(BLOCK)
                    p, ds = gradients(q, k, v, do, lse, delta, member, g, rows, mine)
                    dk_sum += ds.T @ q[member, rows, :]
                    dv_sum += p.T @ do[member, rows, :]
            dk[g, mine, :] = dk_sum
            dv[g, mine, :] = dv_sum

        func step[T = bf16, D = 64](
            q: T[H, S, D], k: T[G, S, D], v: T[G, S, D], do: T[H, S, D], dq: out T[H, S, D], dk: out T[G, S, D], dv: out T[G, S, D],
        ) -> (T[H, S, D], f32[H, S]):
            assert H % G == 0, "each key head serves a whole number of query heads"
            o, lse = empty([H, S, D], T), empty([H, S], f32)
            forward[T = T, D = D](q, k, v, o, lse)
            backward[T = T, D = D, BLOCK = 32](q, k, v, do, lse, sum(o * do, axis=-1), dq, dk, dv)
            return o, lse
    """
    q, do = (bf16(randn(rng, 4, 77, 32)) for _ in range(2))
    k, v = (bf16(randn(rng, 2, 77, 32)) for _ in range(2))
    want = {name: np.zeros(like.shape) for name, like in dict(result0=q, result1=q[..., 0], dq=q, dk=k, dv=v).items()}
    for h in range(4):
        queries, keys, values, grads = f64(q[h], k[h // 2], v[h // 2], do[h])
        scores = np.where(np.tri(77, dtype=bool), queries @ keys.T / math.sqrt(32), -np.inf)
        p = softmax(scores)
        ds = np.array(
            [(np.diag(row) - np.outer(row, row)) @ (values @ grad) for row, grad in zip(p, grads, strict=True)]
        ) / math.sqrt(32)
        want["result0"][h], want["result1"][h], want["dq"][h] = (
            p @ values,
            np.logaddexp.reduce(scores, axis=1),
            ds @ keys,
        )
        want["dk"][h // 2] += ds.T @ queries
        want["dv"][h // 2] += p.T @ grads
    return dict(
        source=source,
        entry="step",
        args=dict(q=q, k=k, v=v, do=do),
        defines={**BF16, "D": 32},
        expect=want,
        tolerance=4e-2,
    )


@case
def packed_encoder_attention(rng):
    source = """
        # Sequences lie end to end, and a token sees all of its own. Tokens past the last sequence are padding.
        func encode[T = bf16, D = 64](qkv: T[N, 3, H, D], cu_seqlens: i32[B + 1], first_slots: i32[B]) -> (T[N, H, D], T[B, H, D]):
            owner = sum(arange(N)[:, None] >= cu_seqlens[1:], axis=1)
            together = (owner[:, None] == owner) & (owner < B)
            split = permute(qkv, [1, 2, 0, 3])
            scores = where(together, split[0, ...] @ split[1, ...].T / sqrt(D), -inf)
            mixed = permute(T(softmax(scores)) @ split[2, ...], [1, 0, 2])
            return mixed, load(mixed[first_slots, :, :])
    """
    bounds, qkv = np.array([0, 5, 5, 83, 84, 140], np.int32), bf16(randn(rng, 147, 3, 2, 32))
    first_slots, want = np.where(np.diff(bounds) > 0, bounds[:-1], -1).astype(np.int32), np.zeros((147, 2, 32))
    for lo, hi in zip(bounds[:-1], bounds[1:], strict=True):
        for h in range(2 if hi > lo else 0):
            want[lo:hi, h] = attend(*f64(qkv[lo:hi, :, h]).swapaxes(0, 1))
    expect = dict(result0=want, result1=np.array([want[slot] * (slot >= 0) for slot in first_slots]))
    args = dict(qkv=qkv, cu_seqlens=bounds, first_slots=first_slots)
    return dict(source=source, args=args, defines={**BF16, "D": 32}, expect=expect, tolerance=3e-2)


@case
def mixture_of_experts(rng):
    source = """
        # Rows come in blocks of BM that each belong to one expert. A source of -1 is padding.
        @grid(BLOCKS, cdiv(N, BN))
        kernel expert_product[T = bf16, BM = 16, BN = 64, BK = 32, ACTIVATE = false](
            x: T[M, K], w: T[E, K, N], owners: i32[BLOCKS], sources: i32[BLOCKS * BM], y: out T[BLOCKS * BM, N],
        ):
            expert = owners[program_id(0)]
            if expert == E:
                return
            rows, cols = program_id(0) * BM + arange(BM), program_id(1) * BN + arange(BN)
            acc = zeros([BM, BN], f32)
            for k in range(0, K, BK):
                acc += x[sources[rows], k + arange(BK)] @ w[expert, k + arange(BK), cols]
            y[rows, cols] = silu(acc) if ACTIVATE else acc

        # Notes in each slot the token that goes there, counting from 1 so that 0 can mean none.
        @grid(cdiv(M, 32))
        kernel invert[TOP = 2](slots: i32[M, TOP], sources: inout i32[ROWS]):
            tokens = program_id(0) * 32 + arange(32)
            store(sources[slots[tokens, :]], tokens[:, None] + 1, mask=tokens[:, None] < M)

        func moe[T = bf16, E = 8, TOP = 2, BM = 16](x: T[M, C], router: T[C, E], up: T[E, C, F], down: T[E, F, C]) -> (T[M, C], i32[E]):
            logits, chosen = topk(x @ router, TOP)
            picked = any(chosen[:, :, None] == arange(E), axis=1)
            counts = sum(picked, axis=0)
            ends = cumsum(cdiv(counts, BM))
            slots = i32(take_along((ends - cdiv(counts, BM)) * BM + cumsum(picked, axis=0) - 1, chosen, axis=1))

            blocks = cdiv(M * TOP, BM) + E  # The most that any routing needs.
            owners = sum(arange(blocks)[:, None] >= ends, axis=1)
            sources = zeros([blocks * BM], i32)
            invert[TOP = TOP](slots, sources)

            hidden, outputs = empty([blocks * BM, F], T), empty([blocks * BM, C], T)
            expert_product[T = T, BM = BM, ACTIVATE = true](x, up, owners, sources - 1, hidden)
            expert_product[T = T, BM = BM](hidden, down, owners, i32(arange(blocks * BM)), outputs)
            return sum(softmax(logits)[:, :, None] * outputs[slots, :], axis=1), counts
    """
    x, router, up, down = (
        bf16(randn(rng, 45, 40)),
        weights(rng, 40, 6),
        weights(rng, 6, 40, 72),
        weights(rng, 6, 72, 40),
    )
    x[:, 0], router[0] = 1, [1.5, 0, 0, -20, 0, -1]  # One expert is crowded and one gets nothing.
    logits, want, counts = f64(x) @ f64(router), np.zeros(x.shape), np.zeros(6, int)
    assert np.diff(np.sort(logits)[:, -3:-1]).min() > 1e-3, "rounding could change an expert"
    for t, row in enumerate(logits):
        best = np.argsort(-row)[:2]
        counts[best] += 1
        want[t] = softmax(row[best]) @ np.array([silu(f64(x[t]) @ f64(up[e])) @ f64(down[e]) for e in best])
    args, expect = dict(x=x, router=router, up=up, down=down), dict(result0=want, result1=counts)
    return dict(source=source, entry="moe", args=args, defines={**BF16, "E": 6}, expect=expect, tolerance=3e-2)


@case
def codebook_linear(rng):
    source = """
        # A byte holds two 4-bit codes, the first in its low half. A code names a level, which its group's scale stretches.
        func codebook_linear[T = bf16, GROUP = 64](
            x: T[M, K], packed: u8[N, K // 2], levels: f32[16], scales: f16[N, cdiv(K, GROUP)],
        ) -> T[M, N]:
            assert K % 2 == 0, "bytes are full"
            ks = arange(K)
            codes = (packed[:, ks // 2] >> (ks % 2 * 4)) & 15
            return x @ T(levels[codes] * scales[:, ks // GROUP]).T
    """
    x, codes = bf16(randn(rng, 3, 202)), rng.integers(0, 16, (75, 202))
    levels, scales = (
        np.sinh(np.linspace(-1.5, 1.5, 16)).astype(np.float32),
        rng.uniform(0.01, 0.05, (75, 4)).astype(np.float16),
    )
    packed = (codes[:, 0::2] + 16 * codes[:, 1::2]).astype(np.uint8)
    want = f64(x) @ (f64(levels)[codes] * np.repeat(f64(scales), 64, axis=1)[:, :202]).T
    args = dict(x=x, packed=packed, levels=levels, scales=scales)
    return dict(source=source, args=args, defines=BF16, expect=dict(result=want), tolerance=2e-2)


@case
def microscaled_fp8_linear(rng):
    source = """
        const STRIP = 32

        def power_of_two(biased):
            return bitcast(i32(biased) << 23, f32)

        # Each strip shares a power of two, kept as its biased exponent, that brings its largest element into [256, 512).
        @grid(cdiv(M, ROWS), cdiv(K, STRIPS * STRIP))
        kernel quantise[T = bf16, ROWS = 16, STRIPS = 4](x: T[M, K], codes: out f8e4m3[M, K], exponents: out u8[M, cdiv(K, STRIP)]):
            rows, strips = program_id(0) * ROWS + arange(ROWS), program_id(1) * STRIPS + arange(STRIPS)
            cols = program_id(1) * STRIPS * STRIP + arange(STRIPS * STRIP)
            values = f32(reshape(x[rows, cols], [ROWS, STRIPS, STRIP]))
            biased = maximum((bitcast(max(abs(values), axis=2), i32) >> 23) - 8, 1)
            codes[rows, cols] = reshape(values * power_of_two(254 - biased)[:, :, None], [ROWS, STRIPS * STRIP])
            exponents[rows, strips] = biased

        @grid(cdiv(M, BM), cdiv(N, BN))
        kernel product[BM = 64, BN = 32](a: f8e4m3[M, K], a_exponents: u8[M, S], b: f8e4m3[N, K], b_exponents: u8[N, S], c: out f32[M, N]):
            rows, cols = program_id(0) * BM + arange(BM), program_id(1) * BN + arange(BN)
            acc = zeros([BM, BN], f32)
            for s in range(S):
                ks = s * STRIP + arange(STRIP)
                acc += a[rows, ks] @ b[cols, ks].T * power_of_two(a_exponents[rows, s, None]) * power_of_two(b_exponents[cols, s])
            c[rows, cols] = acc

        func linear[T = bf16](x: T[M, K], w: T[N, K], y: out f32[M, N]) -> (f8e4m3[M, K], u8[M, cdiv(K, STRIP)]):
            a, a_exponents = empty([M, K], f8e4m3), empty([M, cdiv(K, STRIP)], u8)
            b, b_exponents = empty([N, K], f8e4m3), empty([N, cdiv(K, STRIP)], u8)
            quantise[T = T](x, a, a_exponents)
            quantise[T = T, STRIPS = 2](w, b, b_exponents)
            product(a, a_exponents, b, b_exponents, y)
            return a, a_exponents
    """
    x = bf16(randn(rng, 70, 150) * np.repeat(2.0 ** rng.integers(-3, 2, (70, 5)), 32, axis=1)[:, :150])
    w = bf16(randn(rng, 43, 150, scale=0.05))
    x[3, 32:64] = 0

    def quantised(matrix):
        peaks = np.maximum.reduceat(np.abs(f64(matrix)), range(0, 150, 32), axis=1)
        powers = np.floor(np.log2(np.maximum(peaks, 2.0**-118))).astype(int) - 8
        scales = np.repeat(2.0**powers, 32, axis=1)[:, :150]
        spacing = 2.0 ** np.maximum(np.frexp(matrix / scales)[1] - 4, -9)
        codes = np.clip(np.rint(matrix / scales / spacing) * spacing, -448, 448)
        return codes, powers + 127, codes * scales

    codes, exponents, rounded = quantised(x)
    expect = dict(y=rounded @ quantised(w)[2].T, result0=codes, result1=exponents)
    return dict(source=source, entry="linear", args=dict(x=x, w=w), defines=BF16, expect=expect, tolerance=1e-2)


@case
def fused_head_loss_and_gradients(rng):
    source = """
        # The logits are made twice and never stored. A negative label is ignored; dw must start at zero.
        @grid(cdiv(M, BM))
        kernel head[T = bf16, C = 64, BM = 32, BV = 64](
            x: T[M, C], w: T[V, C], labels: i32[M], share: f32[], losses: out f32[M], dx: out T[M, C], dw: inout f32[V, C],
        ):
            rows = program_id(0) * BM + arange(BM)
            inputs, wanted = x[rows, :], load(labels[rows], other=-1)
            lse = full([BM], -inf, f32)
            for start in range(0, V, BV):
                words = start + arange(BV)
                logits = where(words < V, inputs @ w[words, :].T, -inf)
                lse = logsumexp(stack([lse, logsumexp(logits)], axis=1))
            losses[rows] = where(wanted >= 0, lse - sum(inputs * w[wanted, :], axis=1), 0.0)

            acc = zeros([BM, C], f32)
            for start in range(0, V, BV):
                words = start + arange(BV)
                table = w[words, :]
                error = exp(inputs @ table.T - lse[:, None]) - f32(words == wanted[:, None])
                error = T(where((wanted[:, None] >= 0) & (words < V), error, 0.0))
                acc += error @ table
                atomic_add(dw[words, :], error.T @ inputs * share[])
            dx[rows, :] = acc * share[]

        func loss[T = bf16, C = 64](x: T[M, C], w: T[V, C], labels: i32[M], dx: out T[M, C]) -> (f32[], f32[V, C]):
            share = 1 / sum(labels >= 0)
            losses, dw = empty([M], f32), zeros([V, C], f32)
            head[T = T, C = C](x, w, labels, share, losses, dx, dw)
            return sum(losses) * share, dw
    """
    x, w, labels = (
        bf16(randn(rng, 70, 48)),
        bf16(randn(rng, 203, 48, scale=0.2)),
        rng.integers(0, 203, 70).astype(np.int32),
    )
    labels[[0, 1, 40, 69]] = [0, 202, -100, -100]
    counted, p = np.flatnonzero(labels >= 0), softmax(f64(x) @ f64(w).T)
    error = np.zeros(p.shape)
    error[counted] = (p[counted] - np.eye(203)[labels[counted]]) / len(counted)
    expect = dict(
        result0=np.array(-np.log(p[counted, labels[counted]]).mean()), result1=error.T @ f64(x), dx=error @ f64(w)
    )
    return dict(
        source=source,
        entry="loss",
        args=dict(x=x, w=w, labels=labels),
        defines={**BF16, "C": 48},
        expect=expect,
        tolerance=2e-2,
    )


@case
def mamba_mixer(rng):
    source = """
        def follow(earlier, later):
            keep_a, add_a = earlier
            keep_b, add_b = later
            return keep_a * keep_b, add_a * keep_b + add_b

        # Takes one more piece of each sequence. `recent` and `state` carry the convolution and the scan between pieces.
        func mixer[N = 16, W = 4](
            x: f32[B, L, D], taps: f32[W, D], project: f32[D, 2 * N + 1], step_bias: f32[D], log_rates: f32[D, N],
            recent: inout f32[B, W - 1, D], state: inout f32[B, D, N],
        ) -> f32[B, L, D]:
            history = concat([recent, x], axis=1)
            recent[...] = history[:, L:, :]
            u = zeros([B, L, D], f32)
            for tap in unroll(W):
                u += taps[tap, :] * history[:, tap:tap + L, :]
            u = silu(u)

            selected = u @ project
            dt = log1p(exp(selected[..., -1:] + step_bias))
            keep = exp(-dt[..., None] * exp(log_rates))
            add = (dt * u)[..., None] * selected[:, :, None, :N]
            kept, added = scan((keep, add), follow, axis=1)
            states = kept * state[:, None, :, :] + added
            state[...] = states[:, -1, :, :]
            return sum(states * selected[:, :, None, N:2 * N], axis=-1) + u
    """
    args = dict(x=randn(rng, 2, 45, 11), taps=randn(rng, 4, 11, scale=0.5), project=randn(rng, 11, 9, scale=0.4))
    args.update(
        step_bias=randn(rng, 11, shift=-2),
        log_rates=randn(rng, 11, 4),
        recent=randn(rng, 2, 3, 11),
        state=randn(rng, 2, 11, 4),
    )
    x, taps, project, step_bias, log_rates, recent, state = f64(*args.values())
    y = np.zeros(x.shape)
    for t in range(45):
        window = np.concatenate([recent, x[:, t, None]], axis=1)
        u, recent = silu((window * taps).sum(1)), window[:, 1:]
        write, read, step = np.split(u @ project, [4, 8], axis=1)
        dt = np.logaddexp(0, step + step_bias)
        state = state * np.exp(-dt[:, :, None] * np.exp(log_rates)) + np.einsum("bd,bn->bdn", dt * u, write)
        y[:, t] = np.einsum("bdn,bn->bd", state, read) + u
    return dict(
        source=source, args=args, defines=dict(N=4), expect=dict(result=y, recent=recent, state=state), tolerance=1e-4
    )


ADAM = """
    # Clips by the whole gradient's norm, and changes nothing if that overflowed. The host never learns which.
    func adam(
        master: inout f32[R, C], grad: f16[R, C], m: inout f32[R, C], v: inout f32[R, C], steps: inout i32[], scale: inout f32[],
        lr: f32, limit: f32 = 1.0, beta1: f32 = 0.9, beta2: f32 = 0.99, eps: f32 = 1e-8,
    ):
        g = grad / scale
        norm = sqrt(sum(g * g))
        sound = ~(isnan(norm) | isinf(norm))
        g *= minimum(limit / norm, 1.0)
        steps[] = steps + i32(sound)
        scale[] = where(sound, scale, scale / 2)
        m[...] = where(sound, m + (1 - beta1) * (g - m), m)
        v[...] = where(sound, v + (1 - beta2) * (g * g - v), v)
        change = lr * sqrt(1 - beta2 ** steps) / (1 - beta1 ** steps) * m / (sqrt(v) + eps)
        master[...] = where(sound, master - change, master)
"""


def adam_arguments(rng):
    args = dict(master=randn(rng, 37, 141, scale=0.1), grad=randn(rng, 37, 141, scale=30).astype(np.float16))
    args.update(m=randn(rng, 37, 141, scale=0.01), v=rng.uniform(1e-5, 1e-4, (37, 141)).astype(np.float32))
    return dict(args, steps=np.array(19, np.int32), scale=np.array(512, np.float32), lr=0.01)


@case
def clipped_adam_step(rng):
    args = adam_arguments(rng)
    g = f64(args["grad"]) / np.linalg.norm(f64(args["grad"]))
    m, v = 0.9 * f64(args["m"]) + 0.1 * g, 0.99 * f64(args["v"]) + 0.01 * g * g
    master = f64(args["master"]) - 0.01 * (m / (1 - 0.9**20)) / ((np.sqrt(v) + 1e-8) / math.sqrt(1 - 0.99**20))
    expect = dict(master=master, m=m, v=v, steps=np.array(20), scale=np.array(512.0))
    return dict(source=ADAM, args=args, expect=expect, tolerance=1e-4)


@case
def adam_step_skipped_on_overflow(rng):
    args = adam_arguments(rng)
    args["grad"][36, 140] = np.inf
    expect = {name: args[name] for name in ("master", "m", "v", "steps")}
    return dict(source=ADAM, args=args, expect=dict(expect, scale=np.array(256.0)), tolerance=1e-5)


@case
def top_k_top_p_sampling(rng):
    source = """
        # Each request has its own settings, and `draws` are uniform in [0, 1). A temperature of 0 is greedy.
        func sample[T = bf16, MOST = 64](
            logits: T[B, V], temperature: f32[B], top_k: i32[B], top_p: f32[B], draws: f32[B],
        ) -> (i32[B], f32[B]):
            best, words = topk(logits, MOST)
            allowed = arange(MOST) < where(temperature > 0, top_k, 1)[:, None]
            p = softmax(where(allowed, best / where(temperature > 0, temperature, 1.0)[:, None], -inf))
            p = where(cumsum(p) - p < top_p[:, None], p, 0.0)
            place = sum(cumsum(p) <= (draws * sum(p, axis=1))[:, None], axis=1)
            token = words.at[arange(B), place]
            return token, log_softmax(logits).at[arange(B), token]
    """
    logits = bf16(randn(rng, 7, 1531, scale=2))  # Rounding makes ties, which the lowest index wins.
    temperature, top_k = np.array([1, 0.7, 0, 1.5, 1, 2, 1], np.float32), np.array([20, 20, 20, 5, 1, 20, 13], np.int32)
    top_p, draws = (
        np.array([2, 0.9, 0.9, 2, 0.5, 0.8, 0.01], np.float32),
        np.array([0.93, 0.6, 0.9, 0.7, 0.4, 0.85, 0.99], np.float32),
    )
    tokens = []
    for row, heat, k, mass, draw in zip(f64(logits), f64(temperature), top_k, top_p, draws, strict=True):
        words = np.argsort(-row, kind="stable")[: k if heat else 1]
        running = softmax(row[words] / (heat or 1)).cumsum()
        kept = running[: np.searchsorted(running, mass) + 1]
        assert min(abs(running - mass).min(), abs(kept - draw * kept[-1]).min()) > 1e-4, "rounding could change a token"
        tokens.append(words[np.searchsorted(kept, draw * kept[-1])])
    expect = dict(result0=np.array(tokens), result1=np.log(softmax(f64(logits))[np.arange(7), tokens]))
    args = dict(logits=logits, temperature=temperature, top_k=top_k, top_p=top_p, draws=draws)
    return dict(source=source, args=args, defines={**BF16, "MOST": 20}, expect=expect, tolerance=1e-4)
