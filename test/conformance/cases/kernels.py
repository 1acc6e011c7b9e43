"""Everyday `kernel` programs, at awkward sizes that span several blocks."""

import math

import numpy as np
from case import Case, bf16

rng = np.random.default_rng(101)
BF16 = {"T": "bf16"}


def randn(*shape, scale=1.0, shift=0.0):
    return (rng.standard_normal(shape) * scale + shift).astype(np.float32)


def f64(*arrays):
    wide = [np.asarray(x, np.float64) for x in arrays]
    return wide[0] if len(wide) == 1 else wide


def softmax(scores):
    """The probabilities and the logsumexp of the last axis; 0 and -inf for a row of -inf."""
    lse = np.logaddexp.reduce(scores, axis=-1)
    return np.exp(scores - np.where(np.isfinite(lse), lse, 0.0)[..., None]), lse


def vector_add():
    x, y = randn(3333), randn(3333)
    source = """
        @grid(cdiv(N, BLOCK))
        kernel vector_add[BLOCK = 1024](x: f32[N], y: f32[N], z: out f32[N]):
            i = program_id(0) * BLOCK + arange(BLOCK)
            z[i] = x[i] + y[i]
    """
    return Case("kernel_vector_add", source, dict(x=x, y=y), dict(z=(f64(x) + f64(y)).astype(np.float32)))


def matrix_add():
    a, b = bf16(randn(70, 200)), bf16(randn(70, 200))
    source = """
        @grid(cdiv(M, BM), cdiv(N, BN))
        kernel matrix_add[T = bf16, BM = 32, BN = 128](a: T[M, N], b: T[M, N], c: out T[M, N]):
            rows = program_id(0) * BM + arange(BM)
            cols = program_id(1) * BN + arange(BN)
            c[rows, cols] = a[rows, cols] + b[rows, cols]
    """
    return Case("kernel_matrix_add", source, dict(a=a, b=b), dict(c=bf16(f64(a) + f64(b))), defines=BF16)


def reverse_in_place():
    x = randn(1501)
    source = """
        @grid(cdiv(N // 2, BLOCK))
        kernel reverse[BLOCK = 256](x: inout f32[N]):
            i = program_id(0) * BLOCK + arange(BLOCK)
            j = N - 1 - i
            mine = i < N // 2
            front = load(x[i], mask=mine)
            back = load(x[j], mask=mine)
            store(x[i], back, mask=mine)
            store(x[j], front, mask=mine)
    """
    return Case("kernel_reverse_in_place", source, dict(x=x), dict(x=x[::-1]))


def count_equal():
    # The key is 0, which is also what an index past the end reads.
    x = rng.integers(-3, 4, 4321).astype(np.int32)
    source = """
        @grid(cdiv(N, BLOCK))
        kernel count_equal[BLOCK = 1024](x: i32[N], key: i32, count: inout i32[]):
            i = program_id(0) * BLOCK + arange(BLOCK)
            atomic_add(count[], sum((x[i] == key) & (i < N)), order="relaxed")
    """
    args = dict(x=x, key=0, count=np.array(5, np.int32))
    return Case("kernel_count_equal", source, args, dict(count=np.array(5 + np.count_nonzero(x == 0))))


def block_sum():
    x = randn(9001, shift=0.5)
    source = """
        @grid(cdiv(N, CHUNK))
        kernel block_sum[CHUNK = 2048, BLOCK = 512](x: f32[N], sums: out f32[cdiv(N, CHUNK)]):
            assert CHUNK % BLOCK == 0, "a chunk is a whole number of blocks"
            first = program_id(0) * CHUNK
            acc = zeros([BLOCK], f32)
            for start in range(first, min(first + CHUNK, N), BLOCK):
                acc += x[start + arange(BLOCK)]
            sums[program_id(0)] = sum(acc)
    """
    return Case("kernel_block_sum", source, dict(x=x), dict(sums=np.add.reduceat(f64(x), range(0, 9001, 2048))), 1e-5)


def transpose():
    x = randn(100, 141)
    source = """
        @grid(cdiv(M, B), cdiv(N, B))
        kernel transpose[B = 64](x: f32[M, N], y: out f32[N, M]):
            rows = program_id(0) * B + arange(B)
            cols = program_id(1) * B + arange(B)
            y[cols, rows] = x[rows, cols].T
    """
    return Case("kernel_transpose", source, dict(x=x), dict(y=x.T))


def sgemm():
    # The tolerance refuses tf32.
    a, b, c = randn(83, 45), randn(45, 70), randn(83, 70)
    source = """
        @grid(cdiv(M, BM), cdiv(N, BN))
        kernel sgemm[BM = 64, BN = 64, BK = 16](a: f32[M, K], b: f32[K, N], c: inout f32[M, N], alpha: f32, beta: f32):
            rows = program_id(0) * BM + arange(BM)
            cols = program_id(1) * BN + arange(BN)
            acc = zeros([BM, BN], f32)
            for k in range(0, K, BK):
                ks = k + arange(BK)
                acc += a[rows, ks] @ b[ks, cols]
            acc *= alpha
            if beta != 0:
                acc += beta * c[rows, cols]
            c[rows, cols] = acc
    """
    want = 1.5 * f64(a) @ f64(b) - 0.75 * f64(c)
    return Case("kernel_sgemm", source, dict(a=a, b=b, c=c, alpha=1.5, beta=-0.75), dict(c=want), 1e-5)


def matmul_bias_gelu():
    x, w, bias = bf16(randn(150, 136)), bf16(randn(104, 136, scale=0.1)), bf16(randn(104))
    source = """
        def grouped(index, tiles_m, tiles_n, GROUP):
            "Walks the tiles in bands of GROUP rows, so that neighbours share operands in the cache."
            first = index // (GROUP * tiles_n) * GROUP
            height = min(tiles_m - first, GROUP)
            within = index % (GROUP * tiles_n)
            return first + within % height, within // height

        @grid(cdiv(M, BM) * cdiv(N, BN))
        kernel linear_gelu[T = bf16, BM = 64, BN = 64, BK = 64, GROUP = 2](
            x: T[M, K], w: T[N, K], bias: T[N], y: out T[M, N],
        ):
            i, j = grouped(program_id(0), cdiv(M, BM), cdiv(N, BN), GROUP)
            rows = i * BM + arange(BM)
            cols = j * BN + arange(BN)
            acc = zeros([BM, BN], f32)
            for k in range(0, K, BK):
                ks = k + arange(BK)
                acc += x[rows, ks] @ w[cols, ks].T
            y[rows, cols] = gelu(acc + bias[cols])
    """
    z = f64(x) @ f64(w).T + f64(bias)
    want = z * (1 + np.vectorize(math.erf)(z / math.sqrt(2))) / 2
    return Case("kernel_matmul_bias_gelu", source, dict(x=x, w=w, bias=bias), dict(y=want), 1e-2, BF16)


def row_softmax():
    # One row overflows unless its maximum is subtracted; another vanishes beside a padding of zeros.
    x = randn(7, 781, scale=2)
    x[1] += 100
    x[2] -= 100
    source = """
        @grid(M)
        kernel row_softmax[BLOCK = 1024](x: f32[M, N], y: out f32[M, N]):
            assert N <= BLOCK, "a row must fit in one block"
            row = program_id(0)
            cols = arange(BLOCK)
            values = load(x[row, cols], other=-inf)
            e = exp(values - max(values))
            y[row, cols] = e / sum(e)
    """
    return Case("kernel_softmax", source, dict(x=x), dict(y=softmax(f64(x))[0]), 1e-4)


def online_softmax():
    x = randn(4, 2900, scale=2)
    x[0] += np.linspace(0, 8, 2900, dtype=np.float32)  # The maximum keeps rising.
    x[1, :1100] = -np.inf  # The first blocks hold nothing.
    x[2] -= 50
    source = """
        @grid(M)
        kernel online_softmax[BLOCK = 512](x: f32[M, N], y: out f32[M, N]):
            row = program_id(0)
            top = -inf
            total = 0.0
            for start in range(0, N, BLOCK):
                values = load(x[row, start + arange(BLOCK)], other=-inf)
                new_top = max(top, max(values))
                if new_top == -inf:
                    continue
                total = total * exp(top - new_top) + sum(exp(values - new_top))
                top = new_top
            # Backwards, since the end of the row is what the cache still holds.
            for block in range(cdiv(N, BLOCK) - 1, -1, -1):
                cols = block * BLOCK + arange(BLOCK)
                y[row, cols] = exp(x[row, cols] - top) / total
    """
    return Case("kernel_online_softmax", source, dict(x=x), dict(y=softmax(f64(x))[0]), 1e-4)


def layernorm_forward():
    # The mean is large beside the spread, so E[x^2] - E[x]^2 would not do.
    x, weight, bias = randn(11, 600, scale=0.5, shift=30), randn(600), randn(600)
    x = np.round(x * 256) / 256  # A row's sum is exact in any order.
    source = """
        @grid(cdiv(M, ROWS))
        kernel layernorm[N = 768, ROWS = 4](
            x: f32[M, N], weight: f32[N], bias: f32[N],
            y: out f32[M, N], mu: out f32[M], rstd: out f32[M], eps: f32 = 1e-5,
        ):
            rows = program_id(0) * ROWS + arange(ROWS)
            values = x[rows, :]
            centre = mean(values, axis=1)
            centred = values - centre[:, None]
            scale = rsqrt(mean(centred * centred, axis=1) + eps)
            y[rows, :] = centred * scale[:, None] * weight[:] + bias[:]
            mu[rows] = centre
            rstd[rows] = scale
    """
    mu, rstd = f64(x).mean(1), 1 / np.sqrt(f64(x).var(1) + 1e-3)
    y = (f64(x) - mu[:, None]) * rstd[:, None] * weight + bias
    args = dict(x=x, weight=weight, bias=bias, eps=1e-3)
    return Case("kernel_layernorm_forward", source, args, dict(y=y, mu=mu, rstd=rstd), 1e-4, {"N": 600})


def conv1d():
    x, w = randn(1700), randn(13)
    source = """
        @grid(cdiv(N - W + 1, BLOCK))
        kernel conv1d[BLOCK = 512](x: f32[N], w: f32[W], y: out f32[N - W + 1]):
            i = program_id(0) * BLOCK + arange(BLOCK)
            acc = zeros([BLOCK], f32)
            for tap in range(W):
                acc += x[i + tap] * w[tap]
            y[i] = acc
    """
    return Case("kernel_conv1d", source, dict(x=x, w=w), dict(y=np.correlate(f64(x), f64(w), "valid")), 1e-5)


def conv2d():
    x, w = bf16(randn(2, 13, 18, 40)), bf16(randn(3, 3, 40, 48, scale=0.1))
    source = """
        def extent(size, window, STRIDE, PAD):
            return (size + 2 * PAD - window) // STRIDE + 1

        # An implicit GEMM over NHWC. The padding is the zeros that lie outside the image.
        @grid(cdiv(B * extent(H, R, STRIDE, PAD) * extent(W, S, STRIDE, PAD), BM), cdiv(F, BN))
        kernel conv2d[T = bf16, STRIDE = 1, PAD = 1, BM = 64, BN = 32, BK = 32](
            x: T[B, H, W, C], w: T[R, S, C, F],
            y: out T[B, (H + 2 * PAD - R) // STRIDE + 1, (W + 2 * PAD - S) // STRIDE + 1, F],
        ):
            height, width = y.shape[1], y.shape[2]
            pixels = program_id(0) * BM + arange(BM)
            filters = program_id(1) * BN + arange(BN)
            n = (pixels // (height * width))[:, None]
            p = (pixels // width % height)[:, None]
            q = (pixels % width)[:, None]
            acc = zeros([BM, BN], f32)
            for r in range(R):
                for s in range(S):
                    for c in range(0, C, BK):
                        cs = c + arange(BK)
                        patch = x[n, p * STRIDE + r - PAD, q * STRIDE + s - PAD, cs[None, :]]
                        acc += patch @ w[r, s, cs, filters]
            y[n, p, q, filters[None, :]] = acc
    """
    padded = np.pad(f64(x), [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::2, ::2]
    want = np.einsum("npqcrs,rscf->npqf", windows, f64(w))
    return Case("kernel_conv2d", source, dict(x=x, w=w), dict(y=want), 1e-2, {**BF16, "STRIDE": 2})


def flash_forward(name, batch, heads, kv_heads, queries, keys):
    q = bf16(randn(batch, heads, queries, 64))
    k, v = bf16(randn(batch, kv_heads, keys, 64)), bf16(randn(batch, kv_heads, keys, 64))
    source = """
        def attend(top, total, acc, queries, k, v, b, h, lo, hi, last, scale, BN, MASKED):
            for start in range(lo, hi, BN):
                cols = start + arange(BN)
                s = queries @ k[b, h, cols, :].T * scale
                if MASKED:
                    s = where(cols[None, :] <= last[:, None], s, -inf)
                new_top = maximum(top, max(s, axis=1))
                base = where(new_top == -inf, 0.0, new_top) if MASKED else new_top
                p = exp(s - base[:, None])
                shrink = exp(top - base)
                total = total * shrink + sum(p, axis=1)
                acc = acc * shrink[:, None] + p.to(v.dtype) @ v[b, h, cols, :]
                top = new_top
            return top, total, acc

        # The last query sees every key, so with S > L the first S - L queries see none.
        @grid(cdiv(S, BM), H, B)
        kernel flash_forward[T = bf16, D = 64, BM = 64, BN = 64](
            q: T[B, H, S, D], k: T[B, G, L, D], v: T[B, G, L, D],
            o: out T[B, H, S, D], lse: out f32[B, H, S], scale: f32,
        ):
            assert H % G == 0, "each key head serves a whole number of query heads"
            block = num_programs(0) - 1 - program_id(0)  # The longest first.
            h, b = program_id(1), program_id(2)
            g = h // (H // G)
            rows = block * BM + arange(BM)
            last = rows + (L - S)
            diagonal = block * BM + L - S
            clear = max(diagonal + 1, 0) // BN * BN
            stop = min(diagonal + BM, L)

            queries = q[b, h, rows, :]
            top, total, acc = full([BM], -inf, f32), zeros([BM], f32), zeros([BM, D], f32)
            top, total, acc = attend(top, total, acc, queries, k, v, b, g, 0, clear, last, scale, BN, false)
            top, total, acc = attend(top, total, acc, queries, k, v, b, g, clear, stop, last, scale, BN, true)
            o[b, h, rows, :] = acc * where(total > 0, 1 / total, 0.0)[:, None]
            lse[b, h, rows] = top + log(total)
    """
    all_k, all_v = (np.repeat(f64(x), heads // kv_heads, axis=1) for x in (k, v))
    visible = np.tri(queries, keys, keys - queries, dtype=bool)
    p, lse = softmax(np.where(visible, np.einsum("bhsd,bhld->bhsl", f64(q), all_k) / 8, -np.inf))
    return Case(name, source, dict(q=q, k=k, v=v, scale=0.125), dict(o=p @ all_v, lse=lse), 2e-2, BF16)


def flash_backward():
    q, k, v, do = (bf16(randn(1, 2, 140, 64)) for _ in range(4))
    source = """
        # One program owns a block of keys. dq is summed across programs and must start at zero.
        @grid(cdiv(S, BN), H, B)
        kernel flash_backward[T = bf16, D = 64, BM = 64, BN = 64](
            q: T[B, H, S, D], k: T[B, H, S, D], v: T[B, H, S, D],
            do: T[B, H, S, D], lse: f32[B, H, S], delta: f32[B, H, S],
            dq: inout f32[B, H, S, D], dk: out T[B, H, S, D], dv: out T[B, H, S, D], scale: f32,
        ):
            h, b = program_id(1), program_id(2)
            cols = program_id(0) * BN + arange(BN)
            keys, values = k[b, h, cols, :], v[b, h, cols, :]
            dk_acc, dv_acc = zeros([BN, D], f32), zeros([BN, D], f32)
            for start in range(program_id(0) * BN // BM * BM, S, BM):
                rows = start + arange(BM)
                queries, grads = q[b, h, rows, :], do[b, h, rows, :]
                # Scores are held as [keys, queries], so both sums below take them as the left operand.
                p = exp(keys @ queries.T * scale - lse[b, h, rows][None, :])
                p = where(cols[:, None] <= rows[None, :], p, 0.0)
                ds = T(p * (values @ grads.T - delta[b, h, rows][None, :]))
                dv_acc += T(p) @ grads
                dk_acc += ds @ queries
                atomic_add(dq[b, h, rows, :], ds.T @ keys * scale)
            dk[b, h, cols, :] = dk_acc * scale
            dv[b, h, cols, :] = dv_acc
    """
    q64, k64, v64, do64 = f64(q, k, v, do)
    p, lse = softmax(np.where(np.tri(140, dtype=bool), np.einsum("bhsd,bhld->bhsl", q64, k64) / 8, -np.inf))
    dp = np.einsum("bhsd,bhld->bhsl", do64, v64)
    ds = p * (dp - (p * dp).sum(-1, keepdims=True)) / 8
    want = dict(dq=ds @ k64, dk=np.einsum("bhsl,bhsd->bhld", ds, q64), dv=np.einsum("bhsl,bhsd->bhld", p, do64))
    delta = (do64 * (p @ v64)).sum(-1).astype(np.float32)
    args = dict(q=q, k=k, v=v, do=do, lse=lse.astype(np.float32), delta=delta, dq=np.zeros_like(q), scale=0.125)
    return Case("kernel_flash_backward", source, args, want, 4e-2, BF16)


def linear_attention():
    q, k, v = bf16(randn(2, 150, 32, scale=0.5)), bf16(randn(2, 150, 32, scale=0.5)), bf16(randn(2, 150, 48))
    log_decay = np.log([0.9, 0.995]).astype(np.float32)
    source = """
        # state = decay * state + outer(k, v) and o = q @ state at each step, taken a chunk at a time.
        @grid(cdiv(E, BE), H)
        kernel linear_attention[T = bf16, D = 32, BE = 32, CHUNK = 64](
            q: T[H, S, D], k: T[H, S, D], v: T[H, S, E], log_decay: f32[H],
            o: out T[H, S, E], final: out f32[H, D, E],
        ):
            h = program_id(1)
            es = program_id(0) * BE + arange(BE)
            rate = log_decay[h]
            t = arange(CHUNK)
            gap = t[:, None] - t[None, :]
            fade = where(gap >= 0, exp(rate * gap), 0.0)
            state = zeros([D, BE], f32)
            for start in range(0, S, CHUNK):
                rows = start + t
                length = min(CHUNK, S - start)
                queries, keys, values = q[h, rows, :], k[h, rows, :], v[h, rows, es]
                earlier = queries @ T(state) * exp(rate * (t + 1))[:, None]
                o[h, rows, es] = earlier + T(queries @ keys.T * fade) @ values
                aged = T(keys * exp(rate * maximum(length - 1 - t, 0))[:, None])
                state = state * exp(rate * length) + aged.T @ values
            final[h, :, es] = state
    """
    state, o = np.zeros((2, 32, 48)), np.zeros((2, 150, 48))
    for t in range(150):
        state = np.exp(f64(log_decay))[:, None, None] * state + np.einsum("hd,he->hde", f64(k[:, t]), f64(v[:, t]))
        o[:, t] = np.einsum("hd,hde->he", f64(q[:, t]), state)
    return Case(
        "kernel_linear_attention", source, dict(q=q, k=k, v=v, log_decay=log_decay), dict(o=o, final=state), 2e-2, BF16
    )


def paged_decode():
    # Slots that no sequence owns hold NaN, as a recycled cache may.
    lengths, page, kv_heads, group = np.array([150, 1, 64, 0, 37], np.int32), 16, 2, 4
    q = bf16(randn(len(lengths), kv_heads * group, 64))
    k_cache, v_cache = (np.full((24, page, kv_heads, 64), np.nan, np.float32) for _ in range(2))
    table, free = np.full((len(lengths), 10), -1, np.int32), list(rng.permutation(24))
    want = np.zeros(q.shape)
    for b, length in enumerate(lengths):
        keys, values = bf16(randn(length, kv_heads, 64)), bf16(randn(length, kv_heads, 64))
        for t in range(length):
            if t % page == 0:
                table[b, t // page] = free.pop()
            k_cache[table[b, t // page], t % page] = keys[t]
            v_cache[table[b, t // page], t % page] = values[t]
        for h in range(kv_heads * group if length else 0):
            want[b, h] = softmax(f64(keys[:, h // group]) @ f64(q[b, h]) / 8)[0] @ f64(values[:, h // group])
    source = """
        @grid(B, G)
        kernel paged_decode[T = bf16, D = 64, PAGE = 16, GROUP = 4, BN = 64](
            q: T[B, H, D], k_cache: T[P, PAGE, G, D], v_cache: T[P, PAGE, G, D],
            table: i32[B, MAX_PAGES], lengths: i32[B], o: out T[B, H, D],
        ):
            assert H == G * GROUP, "GROUP must be the number of query heads for each key head"
            b, g = program_id(0), program_id(1)
            heads = g * GROUP + arange(GROUP)
            length = lengths[b]
            queries = q[b, heads, :]
            top, total, acc = full([GROUP], -inf, f32), zeros([GROUP], f32), zeros([GROUP, D], f32)
            for start in range(0, length, BN):
                tokens = start + arange(BN)
                live = tokens < length
                pages = table[b, tokens // PAGE]
                keys = k_cache.at[pages, tokens % PAGE, g, :]
                values = load(v_cache.at[pages, tokens % PAGE, g, :], mask=live[:, None], other=0)
                s = where(live[None, :], queries @ keys.T / sqrt(D), -inf)
                new_top = maximum(top, max(s, axis=1))
                p = exp(s - new_top[:, None])
                shrink = exp(top - new_top)
                total = total * shrink + sum(p, axis=1)
                acc = acc * shrink[:, None] + T(p) @ values
                top = new_top
            o[b, heads, :] = where(length > 0, acc / total[:, None], 0.0)
    """
    args = dict(q=q, k_cache=k_cache, v_cache=v_cache, table=table, lengths=lengths)
    return Case("kernel_paged_decode", source, args, dict(o=want), 2e-2, BF16)


def rope(name, interleaved):
    x, positions = bf16(randn(19, 5, 80)), rng.integers(0, 50, 19).astype(np.int32)
    angles = np.outer(np.arange(50), 10000.0 ** (-np.arange(32) / 32))
    cosines, sines = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    source = """
        # Turns the first 2 * HALF channels of each head in place and leaves the others.
        @grid(cdiv(N, BT), cdiv(H, BH))
        kernel rope[T = bf16, HALF = 32, INTERLEAVED = false, BT = 8, BH = 4](
            x: inout T[N, H, D], positions: i32[N], cosines: f32[P, HALF], sines: f32[P, HALF],
        ):
            assert 2 * HALF <= D, "the turned channels must lie inside a head"
            tokens = program_id(0) * BT + arange(BT)
            heads = program_id(1) * BH + arange(BH)
            if INTERLEAVED:
                first, second = 2 * arange(HALF), 2 * arange(HALF) + 1
            else:
                first, second = arange(HALF), arange(HALF, 2 * HALF)
            c = cosines[positions[tokens], None, :]
            s = sines[positions[tokens], None, :]
            re, im = x[tokens, heads, first], x[tokens, heads, second]
            x[tokens, heads, first] = re * c - im * s
            x[tokens, heads, second] = re * s + im * c
    """
    real, imaginary = (slice(0, 64, 2), slice(1, 64, 2)) if interleaved else (slice(0, 32), slice(32, 64))
    want = f64(x)
    turned = (want[..., real] + 1j * want[..., imaginary]) * np.exp(1j * angles[positions])[:, None]
    want[..., real], want[..., imaginary] = turned.real, turned.imag
    args = dict(x=x, positions=positions, cosines=cosines, sines=sines)
    return Case(name, source, args, dict(x=want), 1e-2, {**BF16, "INTERLEAVED": interleaved})


def embedding():
    table, ids = bf16(randn(90, 200)), rng.integers(0, 90, 45)
    ids[[3, 44]] = -1  # Padding.
    ids[20] = 90  # A row of the next shard.
    source = """
        @grid(cdiv(N, BT), cdiv(D, BD))
        kernel embedding[T = bf16, BT = 16, BD = 128](table: T[V, D], ids: i64[N], y: out T[N, D]):
            tokens = program_id(0) * BT + arange(BT)
            cols = program_id(1) * BD + arange(BD)
            y[tokens, cols] = table[ids[tokens], cols]
    """
    want = np.array([table[i] if 0 <= i < 90 else np.zeros(200, np.float32) for i in ids])
    return Case("kernel_embedding", source, dict(table=table, ids=ids), dict(y=want), defines=BF16)


def lookback_scan():
    x = rng.integers(-1000, 1000, 5000).astype(np.int32)
    source = """
        const NOTHING = 0
        const OWN_SUM = 1
        const PREFIX = 2

        # Blocks are numbered by ticket, so each waits only for programs that have started.
        @grid(cdiv(N, BLOCK))
        kernel lookback_scan[BLOCK = 512](
            x: i32[N], y: out i32[N], ticket: inout i32[],
            status: inout i32[cdiv(N, BLOCK)], own: inout i32[cdiv(N, BLOCK)], prefix: inout i32[cdiv(N, BLOCK)],
        ):
            block = atomic_add(ticket[], 1, order="relaxed")
            i = block * BLOCK + arange(BLOCK)
            local = cumsum(x[i])
            own[block] = local[-1]
            atomic_xchg(status[block], OWN_SUM, order="release")

            before = i32(0)
            for earlier in range(block - 1, -1, -1):
                seen = i32(NOTHING)
                while seen == NOTHING:
                    seen = atomic_or(status[earlier], 0, order="acquire")
                if seen == PREFIX:
                    before += prefix[earlier]
                    break
                before += own[earlier]

            prefix[block] = before + local[-1]
            atomic_xchg(status[block], PREFIX, order="release")
            y[i] = before + local
    """
    args = dict(
        x=x, ticket=np.array(0, np.int32), **{name: np.zeros(10, np.int32) for name in ("status", "own", "prefix")}
    )
    return Case("kernel_lookback_scan", source, args, dict(y=np.cumsum(x), ticket=np.array(10)))


def row_sort():
    x = np.round(randn(5, 100, scale=8)) + np.float32(0.5)  # Many ties.
    source = """
        @grid(cdiv(M, ROWS))
        kernel row_sort[ROWS = 2, BLOCK = 128](x: f32[M, N], values: out f32[M, N], order: out i32[M, N]):
            assert N <= BLOCK, "a row must fit in one block"
            rows = program_id(0) * ROWS + arange(ROWS)
            cols = arange(BLOCK)
            tile = load(x[rows, cols], other=inf)
            values[rows, cols] = sort(tile, axis=1)
            order[rows, cols] = argsort(tile, axis=1)
    """
    return Case("kernel_row_sort", source, dict(x=x), dict(values=np.sort(x), order=np.argsort(x, kind="stable")))


def row_topk():
    # Rounding to bf16 makes ties, which the lowest index wins.
    x = bf16(randn(6, 700, scale=0.2, shift=-9))
    source = """
        @grid(cdiv(M, ROWS))
        kernel row_topk[T = bf16, K = 5, ROWS = 4, BLOCK = 256](x: T[M, N], values: out T[M, K], indices: out i32[M, K]):
            rows = program_id(0) * ROWS + arange(ROWS)
            best = full([ROWS, K], -inf, T)
            best_at = zeros([ROWS, K], int)
            for start in range(0, N, BLOCK):
                found, found_at = topk(load(x[rows, start + arange(BLOCK)], other=-inf), K, axis=1)
                best, chosen = topk(concat([best, found], axis=1), K, axis=1)
                best_at = take_along(concat([best_at, start + found_at], axis=1), chosen, axis=1)
            values[rows, :] = best
            indices[rows, :] = best_at
    """
    indices = np.argsort(-x, kind="stable")[:, :5]
    return Case(
        "kernel_row_topk",
        source,
        dict(x=x),
        dict(values=np.take_along_axis(x, indices, 1), indices=indices),
        defines=BF16,
    )


CASES = [
    vector_add(),
    matrix_add(),
    reverse_in_place(),
    count_equal(),
    block_sum(),
    transpose(),
    sgemm(),
    matmul_bias_gelu(),
    row_softmax(),
    online_softmax(),
    layernorm_forward(),
    conv1d(),
    conv2d(),
    flash_forward("kernel_flash_forward_longer_keys", batch=1, heads=4, kv_heads=2, queries=75, keys=170),
    flash_forward("kernel_flash_forward_masked_rows", batch=2, heads=2, kv_heads=1, queries=150, keys=77),
    flash_backward(),
    linear_attention(),
    paged_decode(),
    rope("kernel_rope_halves", interleaved=False),
    rope("kernel_rope_interleaved", interleaved=True),
    embedding(),
    lookback_scan(),
    row_sort(),
    row_topk(),
]
