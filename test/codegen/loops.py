"""Loops of products at seeded sizes, with NumPy's answers: cases for conformance/run.py.

They reach each engine of a copy, with each kind of index map, and each way of scheduling a loop. What a mask or a
length hides is NaN, so that reading it shows.
"""

import numpy as np
from draws import CASES, add, ints, pick, randn, rng

__all__ = ["CASES"]


def vary():
    return dict(warps=pick(None, None, 4, 8), stages=pick(None, None, None, 1, 2))


def taken(x, indices):
    """Rows of `x`, and zeros for those that it lacks."""
    inside = (indices >= 0) & (indices < len(x))
    return np.where(inside.reshape(inside.shape + (1,) * (x.ndim - 1)), x[indices % len(x)], 0)


def paged():
    page, d, m = pick(1, 4, 8, 16, 16, 32, 48), pick(32, 64, 128), pick(5, 64, 128)
    block = 96 if page == 48 else 64
    length = int(rng.integers(1, 4 * block))
    pages = -(-length // block) * block // page
    table = rng.permutation(pages + 2)[:pages].astype(np.int32)
    table[0] = pick(table[0], table[0], -1, 10**6)
    pool, weights = ints(pages + 2, page, 2, d), ints(m, length)
    rows = taken(pool, table)[:, :, 1].reshape(-1, d)[:length]
    by_reshape, masked = pick(False, True), pick(False, True)
    read = f"reshape(pool[table[start // {page} + arange({block // page})], :, 1, :], [{block}, {d}])"
    if by_reshape and page > 4 and pick(False, True):
        read = ", ".join(f"pool[table[start // {page} + {i}], :, 1, :]" for i in range(block // page))
        read = f"concat([{read}])"
    if not by_reshape:
        read = f"pool.at[table[cols // {page}], cols % {page}, 1, :]"
        if masked:
            read = f"load({read}, mask=cols[:, None] < n)"
            for position in range(length, pages * page):
                if 0 <= table[position // page] < len(pool):
                    pool[table[position // page], position % page] = np.nan
    source = f"""
        @grid(2)
        kernel paged(w: bf16[{m}, W], pool: bf16[P, {page}, 2, {d}], table: i32[N], n: i32, o: out f32[2, {m}, {d}]):
            acc = zeros([{m}, {d}], f32)
            for start in range(0, n, {block}):
                cols = start + arange({block})
                acc += w[:, cols] @ {read}
            o[program_id(0), :, :] = acc
    """
    args = dict(w=np.pad(weights, [(0, 0), (0, -length % 8)]), pool=pool, table=table, n=length)
    add("paged", source, args, dict(o=np.stack([weights @ rows] * 2)), **vary())


def gathered_rows():
    m, n, k, bk = pick(24, 64, 128), pick(16, 40, 128), 8 * int(rng.integers(1, 30)), pick(6, 24, 32, 64)
    a, b, rows = ints(50, k), ints(n, k), rng.integers(-2, 53, m).astype(np.int32)
    on_left = pick(False, True)
    product = "a[rows[:], ks] @ b[:, ks].T" if on_left else "b[:, ks] @ a[rows[:], ks].T"
    shape = [m, n] if on_left else [n, m]
    source = f"""
        @grid(1)
        kernel gathered[T = bf16](a: T[50, K], b: T[{n}, K], rows: i32[{m}], c: out f32{shape}):
            acc = zeros({shape}, f32)
            for k in range(0, K, {bk}):
                ks = k + arange({bk})
                acc += {product}
            c[:, :] = acc
    """
    want = taken(a, rows) @ b.T
    types = pick("bf16", "bf16", "f32", "f8e4m3")
    add("gathered", source, dict(a=a, b=b, rows=rows), dict(c=want if on_left else want.T), T=types, **vary())


def masked_operands():
    k, m = 200, pick(64, 128)
    a, b, live = ints(m, k), ints(k, 64), rng.integers(0, 2, k).astype(np.int32)
    low, high, ks = int(rng.integers(-5, 70)), int(rng.integers(60, 210)), np.arange(k)
    text, passes = pick(
        ("ks < high", ks < high),
        ("(ks >= low) & (ks < high)", (ks >= low) & (ks < high)),
        ("~(ks >= high)", ks < high),
        ("(ks < low) | (ks > high)", (ks < low) | (ks > high)),
        ("live[ks] != 0", live != 0),
        ("(live[ks // 16] != 0) & (ks < high)", (live[ks // 16] != 0) & (ks < high)),
        ("full([64], live[k] != 0, bool)", live[ks // 64 * 64] != 0),
    )
    spell = pick("load({}, mask={})", "where({1}, {0}, 0)", "where(~{1}, 0, {0})")
    source = f"""
        @grid(1)
        kernel masked(a: bf16[{m}, K], b: bf16[K, 64], live: i32[K], low: int, high: int, c: out f32[{m}, 64]):
            acc = zeros([{m}, 64], f32)
            for k in range(0, K, 64):
                ks = k + arange(64)
                mask = {text}
                acc += {spell.format("a[:, ks]", "mask[None, :]")} @ {spell.format("b[ks, :]", "mask[:, None]")}
            c[:, :] = acc
    """
    args = dict(a=np.where(passes, a, np.nan), b=np.where(passes[:, None], b, np.nan), live=live, low=low, high=high)
    add("masked", source, args, dict(c=(a * passes) @ b), **vary())


def converted_operands():
    m, n, k = pick(16, 64, 128), pick(32, 64, 128), 16 * int(rng.integers(1, 16))
    a, b, scales = ints(m, k), ints(k, n), ints(k)
    flipped = pick(False, True)
    read = "b[:, ks].T" if flipped else "b[ks, :]"
    text, factor = pick(
        (f"bf16({read})", 1),
        (f"bf16(f32({read}) * scale)", 2),
        (f"bf16(f32({read}) * scales[k])", scales[np.arange(k) // 64 * 64, None]),
        (f"bf16(f32({read}) * scales[ks][:, None])", scales[:, None]),
    )
    source = f"""
        @grid(3)
        kernel converted[T = i8](
            a: bf16[{m}, K], b: T[{f"{n}, K" if flipped else f"K, {n}"}], scales: f32[K], scale: f32,
            c: out f32[3, {m}, {n}],
        ):
            acc = zeros([{m}, {n}], f32)
            for k in range(0, K, 64):
                ks = k + arange(64)
                acc += a[:, ks] @ {text}
            c[program_id(0), :, :] = acc
    """
    stored = pick("i8", "f8e4m3", "f8e5m2", "f16", "f32")
    raw = np.ascontiguousarray(b.T if flipped else b).astype(np.int8 if stored == "i8" else np.float32)
    args = dict(a=a, b=raw, scales=scales, scale=2.0)
    add("converted", source, args, dict(c=np.stack([a @ (b * factor)] * 3)), T=stored, **vary())


def packed_weights():
    m, n, groups, skips = pick(8, 16, 64), pick(64, 100, 128), int(rng.integers(1, 6)), pick(False, True)
    x, levels, scales = ints(m, 128 * groups), rng.integers(0, 16, (n, 16 * groups, 8)), ints(groups, n)
    words = (levels << 4 * np.arange(8)).sum(2).astype(np.uint32).view(np.int32)
    source = f"""
        @grid(1)
        kernel packed(x: bf16[{m}, K], words: i32[N, K // 8], scales: bf16[K // 128, N], y: out f32[N, {m}]):
            cols, acc = arange(128), zeros([128, {m}], f32)
            for g in range(K // 128):
                if {"g != 1" if skips else "true"}:
                    levels = words[cols, g * 16 + arange(16)][..., None] >> i32(4 * arange(8)) & 15
                    weights = bf16(reshape(levels - 8, [128, 128]) * scales[g, cols][:, None])
                    acc += weights @ x[:, g * 128 + arange(128)].T
            y[cols, :] = acc
    """
    used = scales * ((np.arange(groups) != 1) | (not skips))[:, None]
    weights = (levels.reshape(n, -1) - 8) * np.repeat(used.T, 128, axis=1)
    add("packed", source, dict(x=x, words=words, scales=scales), dict(y=weights @ x.T), **vary())


def chained_bytes():
    """One product's result is narrowed to 8 bits, and so changes lanes on its way to the next."""
    m, n, blocks = pick(40, 64, 128), pick(32, 64), int(rng.integers(1, 4))
    q, k, v = (np.sign(ints(*shape)) for shape in [(m, 32), (64 * blocks, 32), (n, 64 * blocks)])
    kind, total = pick(("f8e4m3", "f32"), ("i8", "i32"))
    source = f"""
        @grid(1)
        kernel chained(q: {kind}[{m}, 32], k: {kind}[L, 32], vt: {kind}[{n}, L], o: out {total}[{m}, {n}]):
            queries, acc = q[:, :], zeros([{m}, {n}], {total})
            for start in range(0, L, 64):
                scores = minimum(maximum(queries @ k[start:start + 64, :].T, -7), 7)
                acc += {kind}(scores) @ vt[:, start:start + 64].T
            o[:, :] = acc
    """
    args = {name: x.astype(np.int8 if kind == "i8" else np.float32) for name, x in dict(q=q, k=k, vt=v).items()}
    add("bytes", source, args, dict(o=np.clip(q @ k.T, -7, 7) @ v.T), **vary())


def scaled_blocks():
    m, n, blocks = pick(50, 128), pick(64, 72), int(rng.integers(1, 7))
    a, b = ints(m, 64 * blocks), ints(64 * blocks, n)
    by_row, by_column, bias = ints(m, blocks), ints(blocks, n), ints(blocks, m, n)
    source = f"""
        @grid(1)
        kernel scaled(
            a: bf16[{m}, K], b: bf16[K, {n}], by_row: f32[{m}, G], by_column: f32[G, {n}], bias: f16[G, {m}, {n}],
            c: out f32[{m}, {n}],
        ):
            acc = zeros([{m}, {n}], f32)
            for g in range(G):
                ks = 64 * g + arange(64)
                acc += (a[:, ks] @ b[ks, :]) * by_row[:, g][:, None] * by_column[g, :] + bias[g, :, :]
            c[:, :] = acc
    """
    parts = np.einsum("mgk,gkn->gmn", a.reshape(m, blocks, 64), b.reshape(blocks, 64, n))
    want = (parts * by_row.T[:, :, None] * by_column[:, None] + bias).sum(0)
    add("scaled", source, dict(a=a, b=b, by_row=by_row, by_column=by_column, bias=bias), dict(c=want), **vary())


def convolution():
    """One product over the window and the channels, whose subscripts divide one index."""
    width, channels, dilation = pick(40, 64), pick(8, 16, 32), pick(1, 3)
    x, w = ints(width, channels), ints(5 * channels, 32)
    source = f"""
        @grid(1)
        kernel convolve(x: bf16[W, {channels}], w: bf16[K, 32], y: out f32[W, 32]):
            acc = zeros([64, 32], f32)
            for k in range(0, K, 32):
                ks = k + arange(32)
                acc += x.at[arange(64)[:, None] + (ks // {channels} - 2) * {dilation}, ks % {channels}] @ w[ks, :]
            y[arange(64), :] = acc
    """
    windows = taken(x, np.arange(width)[:, None] + (np.arange(5) - 2) * dilation).reshape(width, -1)
    add("convolve", source, dict(x=x, w=w), dict(y=windows @ w), **vary())


def in_place():
    """It overwrites what it has read, from a row that may be negative, under a mask."""
    x, w, shift, count = ints(200, 128), ints(128, 128), pick(0, 0, -7, 9), pick(200, 150, 64)
    source = """
        @grid(4)
        kernel update(x: inout bf16[M, 128], w: bf16[128, 128], y: inout f32[M, 128], shift: int, count: int):
            rows, acc, k = program_id(0) * 64 + shift + arange(64), zeros([64, 128], f32), 0
            while k < 128:
                acc += x[rows, k + arange(32)] @ w[k + arange(32), :]
                k += 32
            x[rows, :] = acc / 128
            store(y[rows, :], acc, mask=rows[:, None] < count)
    """
    rows = np.arange(200)[:, None]
    args = dict(x=x, w=w, y=np.zeros_like(x), shift=shift, count=count)
    stored = np.where((rows >= shift) & (rows < count), x @ w, 0)
    add("update", source, args, dict(x=np.where(rows >= shift, x @ w / 128, x), y=stored))


def linked_blocks():
    """Only scalars that the loop carries say which blocks it reads, and when it ends."""
    a, b, order = ints(64, 64), ints(9, 64, 32), rng.permutation(9)
    links, count, skipped = np.full(9, -1), int(rng.integers(0, 9)), int(rng.integers(0, 9))
    links[order[:-1]] = order[1:]
    loop, end = pick(
        ("for step in range(count)", "pass"),
        ("while done < count and block >= 0", "pass"),
        ("for step in range(100)", "if done == count:\n                    break"),
    )
    left = pick("left", "bf16(left * f32(done))")
    source = f"""
        @grid(5)
        kernel linked(
            a: bf16[64, 64], b: bf16[9, 64, 32], links: int[9], first: int, count: int, c: out f32[5, 64, 32],
        ):
            left, acc, block, done = a[:, :], zeros([64, 32], f32), first, 0
            {loop}:
                {end}
                if block != {skipped}:
                    acc += {left} @ b[block, :, :]
                block, done = links[block], done + 1
            c[program_id(0), :, :] = acc
    """
    weights = (order != skipped) * (np.arange(9) < count) * (1 if left == "left" else np.arange(9))
    want = a @ np.einsum("b,bkn->kn", weights, b[order])
    args = dict(a=a, b=b, links=links, first=int(order[0]), count=count)
    add("linked", source, args, dict(c=np.stack([want] * 5)), **vary())


def buffer_reused_after_a_loop():
    """The last product is still reading `w` when the loop ends, though a barrier has come since it started."""
    a, b, x = ints(128, 256), ints(64, 128), ints(256, 64)
    source = """
        @grid(1)
        kernel reuse(a: bf16[128, K], b: bf16[64, 128], x: f32[K, 64], c: out f32[128, 128], d: out f32[64, 32]):
            acc, w, total = zeros([128, 128], f32), bf16(b[:, :] * 2), sum(x[:64, :])
            for k in range(0, K, 64):
                acc += a[:, k:k + 64] @ w
                total += sum(x[k:k + 64, 0])
            d[:, :] = flip(x[:64, :32] * total, axis=0)
            c[:, :] = acc
    """
    total = x[:64].sum() + x[:, 0].sum()
    add("reuse", source, dict(a=a, b=b, x=x), dict(c=a.reshape(128, 4, 64).sum(1) @ b * 2, d=x[63::-1, :32] * total))


def too_large_to_copy():
    """Both operands would not fit in shared memory."""
    a, b = ints(128, 304), ints(304, 128)
    source = """
        @grid(1)
        kernel large(a: f32[128, K], b: f32[K, 128], n: int, c: out f32[128, 128]):
            acc = zeros([128, 128], f32)
            for k in range(0, K, 256):
                ks = k + arange(256)
                acc += dot(load(a[:, ks], mask=ks < n), b[ks, :], precision="tf32")
            c[:, :] = acc
    """
    add("large", source, dict(a=a, b=b, n=270), dict(c=a[:, :270] @ b[:270]))


def attention():
    m, length, d = pick(64, 128), int(rng.integers(1, 330)), pick(32, 64)
    q, k, v, extra = randn(m, d), randn(length, d), ints(length, d), randn(length, d)
    keep = np.append(pick(0, 1), rng.integers(0, 2, 5)).astype(np.int32) | pick(0, 0, 1)
    keep[(length - 1) // 64] = 1
    chained, exp, fill = pick(False, True), pick("exp", "exp2"), pick("-inf", "-1e30", "-50000.0")
    scale = pick(0.125, 0.3, -0.2, 0.0, 1e-12)
    source = f"""
        @grid(2)
        kernel attend[V = bf16](
            q: bf16[{m}, {d}], k: bf16[L, {d}], v: V[L, {d}], extra: bf16[L, {d}], keep: i32[6], scale: f32,
            o: out f32[2, {m}, {d}],
        ):
            queries = q[:, :]
            top, total, acc = full([{m}], -inf, f32), zeros([{m}], f32), zeros([{m}, {d}], f32)
            for start in range(0, L, 64):
                if {"false" if keep.all() else "keep[start // 64] == 0"}:
                    continue
                cols = start + arange(64)
                scores = queries @ k[cols, :].T{" + queries @ extra[cols, :].T" if chained else ""}
                scores = where(cols < L, scores * {pick("scale", scale)}, {fill})
                new_top = maximum(top, max(scores, axis=1))
                p, shrink = {exp}(scores - new_top[:, None]), {exp}(top - new_top)
                total = total * shrink + sum(p, axis=1)
                acc = acc * shrink[:, None] + bf16(p) @ bf16(v[cols, :])
                top = new_top
            o[program_id(0), :, :] = acc / total[:, None]
    """
    scores = q.astype(np.float64) @ (k + chained * extra).T * scale
    weights = getattr(np, exp)(scores) * keep[np.arange(length) // 64]
    want = weights @ v / weights.sum(1, keepdims=True)
    args = dict(q=q, k=k, v=v, extra=extra, keep=keep, scale=scale)
    add("attend", source, args, dict(o=np.stack([want] * 2)), 2e-2, V=pick("bf16", "bf16", "f8e4m3"), **vary())


def epilogues():
    """Several programs in each block, whose loops have from no iterations to more than a ring has stages."""
    m, n, step, splits = pick(64, 128, 192), pick(64, 128), pick(32, 48), pick(1, 1, 3)
    a, b, counts = ints(7, m, splits * 8 * step), ints(splits * 8 * step, n), rng.permutation(9)[:7].astype(np.int32)
    source = f"""
        @grid(7, {splits})
        kernel finish(a: bf16[7, {m}, K], b: bf16[K, {n}], counts: i32[7], c: inout f32[7, {m}, {n}]):
            acc, first = zeros([{m}, {n}], f32), program_id(1) * {8 * step}
            for k in range(first, first + counts[program_id(0)] * {step} - 5, {step}):
                acc += a[program_id(0), :, k:k + {step}] @ b[k:k + {step}, :]
            atomic_add(c[program_id(0), :, :], 2 * acc)
    """
    taken_by = np.arange(len(b)) % (8 * step) < counts[:, None] * step
    args = dict(a=a, b=b, counts=counts, c=np.ones((7, m, n), np.float32))
    want = 1 + 2 * (a * taken_by[:, None]) @ b
    add("finish", source, args, dict(c=want), warps=pick(None, 8, 12), stages=pick(None, None, 2, 3, 8))


def filled_bias():
    """`other` stands for what a mask hides, and for what is outside the tensor on any side."""
    m, length, shift, layer = pick(50, 128), 8 * int(rng.integers(1, 30)), pick(0, -8, 16), pick(0, 0, 1, -1, 2)
    a, b, bias, n = ints(m, 32), ints(256, 32), ints(2, m - 3, length), int(rng.integers(0, 256))
    cols, masked = np.arange(256), pick(False, True)
    source = f"""
        @grid(1)
        kernel biased(a: bf16[{m}, 32], b: bf16[256, 32], bias: f32[2, M, N], at: int, n: int, y: out f32[{m}, 64]):
            left, total = a[:, :], zeros([{m}, 64], f32)
            for start in range(0, 256, 64):
                cols = start + arange(64)
                added = load(bias[at, arange({m}), cols + {shift}], {"mask=cols < n, " * masked}other=-7)
                total += maximum(left @ b[cols, :].T, added)
            y[:, :] = total
    """
    filled = np.full((m, 256), -7.0)
    passes = (cols + shift >= 0) & (cols + shift < length) & ((cols < n) | (not masked))
    if 0 <= layer < 2:
        filled[: m - 3, passes] = bias[layer][:, cols[passes] + shift]
    want = np.maximum(a @ b.T, filled).reshape(m, 4, 64).sum(1)
    add("biased", source, dict(a=a, b=b, bias=bias, at=layer, n=n), dict(y=want), **vary())


def key_gradients():
    """Four products, with a shift for each column, which may be huge."""
    m, length, scale, offset = pick(64, 128), int(rng.integers(1, 200)), pick(0.125, 0.3), pick(0, 0, 4096)
    k, q, upstream = randn(m, 32), randn(length, 32), ints(length, 32)
    scores = (k.astype(np.float64) @ q.T + offset) * scale
    shift = scores.max(0).astype(np.float32)
    source = f"""
        @grid(1)
        kernel gradients(k: bf16[{m}, 32], q: bf16[N, 32], do: bf16[N, 32], shift: f32[N], y: out f32[2, {m}, 32]):
            keys, dv, dk = k[:, :], zeros([{m}, 32], f32), zeros([{m}, 32], f32)
            for n in range(0, N, 64):
                queries, upstream = q[n:n + 64, :], do[n:n + 64, :]
                scores, dp = keys @ queries.T + {offset}, keys @ upstream.T
                p = where(n + arange(64) < N, exp(scores * {scale} - shift[n:n + 64]), 0)
                dv += bf16(p) @ upstream
                dk += bf16(p * dp) @ queries
            y[0, :, :], y[1, :, :] = dv, dk / 8
    """
    p = np.exp(scores - shift)
    want = np.stack([p @ upstream, p * (k @ upstream.T) @ q / 8])
    add("gradients", source, dict(k=k, q=q, do=upstream, shift=shift), dict(y=want), 2e-2, **vary())


def tempered():
    q, k, v, temperature = randn(64, 32), randn(100, 32), ints(100, 32), pick(3.0, 8.0, -5.0, 1e12, np.inf)
    source = """
        @grid(1)
        kernel tempered(q: bf16[64, 32], k: bf16[100, 32], v: bf16[100, 32], by: f32, o: out bf16[64, 32]):
            o[:, :] = bf16(softmax(q[:, :] @ k[:, :].T / by)) @ v[:, :]
    """
    weights = np.exp(q.astype(np.float64) @ k.T / temperature)
    want = weights @ v / weights.sum(1, keepdims=True)
    add("tempered", source, dict(q=q, k=k, v=v, by=temperature), dict(o=want), 2e-2)


def two_stages():
    """Attention over two loops in a row, or two arms, whose rings are shared; with its masks and scales respelled."""
    m, length, middle = pick(64, 128), int(rng.integers(1, 500)), 64 * int(rng.integers(0, 5))
    q, k, v, end = randn(m, 32), randn(length, 32), ints(length, 32), int(rng.integers(1, length + 1))
    scores, inside = pick(
        ("where(cols < n, product * 0.25, -inf)", 1),
        ("product * 0.25 + where(cols < n, 0.0, -inf)", 1),
        ("where(cols >= n, -1e6, 0.0) + product / 4", 1),
        ("where(cols < n, product, -inf)", 0.25),
    )
    step = "top, total, acc = step(q[:, :], k, v, start, n, top, total, acc)"
    loops = pick(
        f"for start in range(0, min({middle}, n), 64):\n    {step}\nfor start in range({middle}, n, 64):\n    {step}",
        f"for start in range(0, n, 64):\n    if start % 192 == 64:\n        {step}\n    else:\n        {step}",
        f"for start in range(0, L, 64):\n    if start >= n:\n        break\n    {step}",
        f"start = 0\nwhile start <= n - 1:\n    {step}\n    start += 64",
    ).replace("\n", "\n" + " " * 12)
    source = f"""
        def step(queries, k, v, start, n, top, total, acc):
            cols = start + arange(64)
            product = queries @ k[cols, :].T
            scores = {scores}
            new_top = maximum(top, max(scores, axis=1))
            p, shrink = exp((scores - new_top[:, None]) * {inside}), exp((top - new_top) * {inside})
            return new_top, total * shrink + sum(f32(bf16(p)), axis=1), acc * shrink[:, None] + bf16(p) @ v[cols, :]

        @grid(7)
        kernel staged(q: bf16[{m}, 32], k: bf16[L, 32], v: bf16[L, 32], n: int, o: out f32[7, {m}, 32]):
            top, total, acc = full([{m}], -inf, f32), zeros([{m}], f32), zeros([{m}, 32], f32)
            {loops}
            o[program_id(0), :, :] = acc / total[:, None]
    """
    weights = np.exp(q.astype(np.float64) @ k[:end].T / 4)
    want = weights @ v[:end] / weights.sum(1, keepdims=True)
    add("staged", source, dict(q=q, k=k, v=v, n=end), dict(o=np.stack([want] * 7)), 2e-2, **vary())


def pairs():
    """Scaled products in programs of every length, odd and even."""
    m, n, first = pick(64, 100, 128, 192), pick(64, 128), pick(0, 64, -64)
    a, b, scales = ints(7, m, 512), ints(512, n), ints(7, m, 8)
    counts = rng.permutation(9)[:7].astype(np.int32)
    source = f"""
        @grid(7)
        kernel paired(
            a: bf16[7, {m}, K], b: bf16[K, {n}], s: f32[7, {m}, G], counts: i32[7], c: out f32[7, {m}, {n}],
            last: out int[7],
        ):
            acc, seen = zeros([{m}, {n}], f32), -1
            for k in range({first}, counts[program_id(0)] * 64 - 5, 64):
                ks = k + arange(64)
                acc += (a[program_id(0), :, ks] @ b[ks, :]) * s[program_id(0), :, k // 64][:, None]
                seen = k
            c[program_id(0), :, :], last[program_id(0)] = acc, seen
    """
    runs = (np.arange(8) < counts[:, None]) & (np.arange(8) * 64 >= first)
    want = (a * np.repeat(scales * runs[:, None], 64, axis=2)) @ b
    last = np.where((counts - 1) * 64 >= first, (counts - 1) * 64, -1)
    args = dict(a=a, b=b, s=scales, counts=counts)
    add("paired", source, args, dict(c=want, last=last), warps=pick(None, 4, 8), stages=pick(None, None, 3, 4))


def split_sums():
    """More programs than blocks add to each tile, after loops that are shorter or longer than their stores."""
    m, n, steps = pick(70, 256), pick(64, 200), pick(1, 3, 20)
    a, b, kept = ints(m, 3 * steps * 32), ints(3 * steps * 32, n), pick(m, m - 30)
    source = f"""
        @grid(cdiv(M, 128), cdiv(N, BN), 3)
        kernel split[BN = 64](a: bf16[M, K], b: bf16[K, N], kept: int, c: inout f32[M, N]):
            rows, cols = program_id(0) * 128 + arange(128), program_id(1) * BN + arange(BN)
            acc, first = zeros([128, BN], f32), program_id(2) * {steps * 32}
            for k in range(first, first + {steps * 32}, 32):
                acc += a[rows, k:k + 32] @ b[k:k + 32, cols]
            atomic_add(c[rows, cols], acc, mask=rows[:, None] < kept)
    """
    want = 1 + a @ b * (np.arange(m) < kept)[:, None]
    args = dict(a=a, b=b, kept=kept, c=np.ones((m, n), np.float32))
    add("split", source, args, dict(c=want), warps=pick(None, 4), BN=pick(32, 64, 128))


def running_sums():
    """Sums that a loop only adds to, along either axis and over padding. An infinite factor keeps its sum infinite."""
    rows, columns, axis, factor = pick(1, 5, 64), pick(7, 96, 700), pick(0, 1), pick("0.5", "1.0", "f")
    x, keep = np.abs(ints(5, rows, columns)) * (rng.random((5, rows, columns)) < 0.3), ints(5).astype(np.int32)
    x[:, 0, :] = x[:, :, 0] = 1
    length = (columns, rows)[axis]
    source = f"""
        @grid(1)
        kernel running(x: f32[N, {rows}, {columns}], keep: i32[N], f: f32, y: out f32[{length}]):
            total = zeros([{length}], f32)
            for i in range(N):
                if keep[i] >= 0:
                    total = total * ({factor} if i > 0 else 1.0) + sum(x[i, :, :], axis={axis})
                total -= sum(x[i, :, :] * -2, axis={axis})
            y[:] = total
    """
    if factor != "f":
        source = source.replace(f"({factor} if i > 0 else 1.0)", factor)
    want = np.zeros(length)
    for i, sums in enumerate(x.sum(1 + axis)):
        if keep[i] >= 0:
            want = want * (float(factor) if factor != "f" else np.inf if i else 1) + sums
        want += 2 * sums
    add("running", source, dict(x=x, keep=keep, f=np.inf), dict(y=want), warps=pick(None, 1, 3, 8))


def growing_sums():
    """Each row's terms cancel, so no part of the sum may grow."""
    x = np.zeros((200, 256), np.float32)
    x[:, 0], x[:, 200], x[-1, 100] = 1, -1, 3
    for doubled in ("total * 2", "total + total"):
        source = f"""
            @grid(1)
            kernel growing(x: f32[N, 256], y: out f32[1]):
                total = f32(0)
                for i in range(N):
                    total = {doubled} + sum(x[i, :])
                y[0] = total
        """
        add("growing", source, dict(x=x), dict(y=[3]))


def wide_products():
    n, transposed = pick(200, 256), pick(False, True)
    a, b = ints(192, 120), ints(120, n)
    source = f"""
        @grid(1)
        kernel wide(a: bf16[192, K], b: bf16[{f"{n}, K" if transposed else f"K, {n}"}], c: out f32[192, {n}]):
            acc = zeros([192, {n}], f32)
            for k in range(0, K, 32):
                acc += a[:, k:k + 32] @ {"b[:, k:k + 32].T" if transposed else "b[k:k + 32, :]"}
            c[:, :] = acc
    """
    add("wide", source, dict(a=a, b=b.T.copy() if transposed else b), dict(c=a @ b))


for kind, count in {
    paged: 18,
    gathered_rows: 8,
    masked_operands: 12,
    converted_operands: 12,
    packed_weights: 5,
    chained_bytes: 5,
    scaled_blocks: 4,
    convolution: 4,
    in_place: 4,
    linked_blocks: 8,
    attention: 14,
    buffer_reused_after_a_loop: 1,
    too_large_to_copy: 1,
    epilogues: 8,
    filled_bias: 8,
    key_gradients: 4,
    tempered: 4,
    two_stages: 16,
    pairs: 10,
    split_sums: 10,
    running_sums: 12,
    growing_sums: 1,
    wide_products: 4,
}.items():
    for _ in range(count):
        kind()
