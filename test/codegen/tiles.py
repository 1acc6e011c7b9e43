"""Small kernels at seeded, awkward tile sizes, with NumPy's answers: cases for conformance/run.py.

They reach the paths that the examples do not: padding, every swizzle and transposition, odd counts of warps,
exchanges between layouts, gathers, and buffers reused round a loop.
"""

import numpy as np
from draws import CASES, add, ints, pick, randn, rng

__all__ = ["CASES"]


def size():
    """Of a tensor: half the time its rows are aligned."""
    return int(rng.integers(1, 30)) * 8 - pick(0, 0, 0, 1, 3, 5)


def product():
    m, n, k = size(), size(), size()
    a, b = ints(m, k), ints(k, n)
    flip_a, flip_b = pick(False, True), pick(False, True)
    left, right = "a[ks, rows].T" if flip_a else "a[rows, ks]", "b[cols, ks].T" if flip_b else "b[ks, cols]"
    # A computed operand passes through registers. Adding one also shows any padding that is not cleared.
    more_a, more_b = pick(0, 0, 1), pick(0, 0, 1)
    left = f"where(ks[None, :] < K, T({left} + 1), 0)" if more_a else left
    right = f"where(ks[:, None] < K, T({right} + 1), 0)" if more_b else right
    source = f"""
        @grid(cdiv(M, BM), cdiv(N, BN))
        kernel product[T = bf16, R = f32, BM = 64, BN = 64, BK = 64](
            a: T[{"K, M" if flip_a else "M, K"}], b: T[{"N, K" if flip_b else "K, N"}], c: out R[M, N],
        ):
            rows, cols = program_id(0) * BM + arange(BM), program_id(1) * BN + arange(BN)
            acc = zeros([BM, BN], f32)
            for k in range(0, K, BK):
                ks = k + arange(BK)
                acc += {left} @ {right}
            c[rows, cols] = acc
    """
    args = dict(a=np.ascontiguousarray(a.T if flip_a else a), b=pick(np.array, np.asfortranarray)(b.T if flip_b else b))
    bm, bn = pick(
        (1, 64), (5, 7), (16, 256), (64, 16), (64, 48), (64, 96), (64, 304), (100, 40), (128, 128), (192, 64), (320, 32)
    )
    tiles = dict(
        T=pick("bf16", "bf16", "f16", "f32"), R=pick("f32", "f16"), BM=bm, BN=bn, BK=pick(8, 16, 24, 32, 48, 64)
    )
    add("product", source, args, dict(c=(a + more_a) @ (b + more_b)), warps=pick(None, None, 4, 8, 12, 16), **tiles)


def chained_products():
    s, d, e = pick(16, 50, 64, 128, 192), pick(16, 24, 64, 80), pick(8, 32, 72, 128)
    q, k, v = ints(3, s, d), ints(3, s, d), ints(3, s, e)
    flip = pick("", ".T")
    source = f"""
        @grid(H)
        kernel chained[T = f16, S = 64, D = 64, E = 64](
            q: T[H, S, D], k: T[H, S, D], v: T[H, S, E], o: out f32[H, S, E], norms: out f32[H, D],
        ):
            h = program_id(0)
            keys = k[h, :, :]
            scores = q[h, :, :] @ keys.T
            o[h, :, :] = T(scores - max(scores, axis=0)[None, :]){flip} @ v[h, :, :]
            norms[h, :] = sum(keys * keys, axis=0)
    """
    scores = q @ k.swapaxes(1, 2)
    scores -= scores.max(1, keepdims=True)
    expect = dict(o=(scores.swapaxes(1, 2) if flip else scores) @ v, norms=(k * k).sum(1))
    add("chained", source, dict(q=q, k=k, v=v), expect, warps=pick(None, 8, 12), T="f16")


def reduction():
    shape = pick((1, 1, 1), (3, 5, 7), (1, 4, 768), (2, 33, 64), (1, 130, 9), (1, 1, 3000), (17, 16, 8))
    axis, kind = pick(0, 1, 2), pick("sum", "max", "min")
    element = pick("f32", "bf16", "f64", "i8", "i64")
    x = ints(*shape) + {"sum": 0, "max": -9, "min": 9}[kind]  # Padding of zeros would win.
    x = x.astype(np.int8) if element[0] == "i" else x
    source = f"""
        @grid(1)
        kernel reduction[T = f32](x: T{list(shape)}, y: out f64{list(shape)}, total: out f64[]):
            tile = x[...]
            y[...] = tile - {kind}(tile, axis={axis}, keepdims=true)
            total[] = {kind}(tile)
    """
    reduce = getattr(np, kind)
    expect = dict(y=x - reduce(x, axis, keepdims=True).astype(float), total=np.array(float(reduce(x))))
    add(f"{kind}{axis}", source, dict(x=x), expect, warps=pick(None, 1, 3, 4, 6, 32), T=element)


def rearrangement():
    a, b, c = pick((2, 3, 5), (4, 16, 32), (1, 64, 64), (6, 1, 40), (8, 8, 24))
    order = [int(axis) for axis in rng.permutation(3)]
    x = ints(a, b, c)
    source = f"""
        @grid(1)
        kernel rearrange[T = f32](
            x: T[{a}, {b}, {c}], y: out T{[x.shape[axis] for axis in order]}, z: out bool[{c}, {a * b}],
        ):
            turned = permute(x[...], {order})
            y[...] = turned
            z[...] = reshape(turned > 0, [{c}, {a * b}])
    """
    expect = dict(y=x.transpose(order), z=(x.transpose(order) > 0).reshape(c, a * b))
    add("rearrange", source, dict(x=x), expect, warps=pick(None, 2, 12), T=pick("f32", "f16", "f64"))


def shifted_window():
    m, n = size(), size()
    down, right, diagonal = pick(-70, -1, 0, 3), pick(-16, -3, 0, 8), pick(-40, 0, 25)
    x, y = ints(m, n), ints(m, n)
    source = f"""
        @grid(cdiv(M, BM), cdiv(N, BN))
        kernel shifted[T = f32, BM = 8, BN = 8](x: T[M, N], y: inout T[M, N]):
            rows, cols = program_id(0) * BM + arange(BM), program_id(1) * BN + arange(BN)
            moved = load(x[rows + {down}, cols + {right}], mask=(rows % 3 != 1)[:, None], other=7)
            band = (cols[None, :] <= rows[:, None] + {diagonal}) & ~(2 * cols[None, :] < rows[:, None])
            store(y[rows, cols], where(band, moved, -1) + y[rows, cols], mask=(cols < N - 5)[None, :])
    """
    rows, cols = np.indices((m, n))
    moved = np.pad(x, 100, constant_values=7)[rows + down + 100, cols + right + 100]
    moved = np.where(rows % 3 != 1, moved, 7)
    band = (cols <= rows + diagonal) & ~(2 * cols < rows)
    expect = dict(y=np.where(cols < n - 5, np.where(band, moved, -1) + y, y))
    tiles = dict(T=pick("f32", "bf16"), BM=pick(1, 7, 32, 64), BN=pick(3, 24, 64, 100))
    add("shifted", source, dict(x=x, y=y), expect, warps=pick(None, 3), **tiles)


def carried_offset():
    """A variable that a loop carries has neither the range nor the alignment of the loop's counter."""
    x, a = ints(900, 64), ints(64, 64)
    source = """
        @grid(1)
        kernel carried(x: f16[N, 64], a: f16[64, 64], row: f32[L], y: out f32[4, 1024], z: out f32[64, 64], n: int):
            at, acc = -37, zeros([64, 64], f32)
            for i in range(0, n * 4, 4):
                y[i // 4, :] = row[at:at + 1024]
                acc += a[:, :] @ x[at:at + 64, :]
                at += 301
            z[:, :] = acc
    """
    row = ints(1500)
    starts = [1024 - 37 + 301 * i for i in range(4)]
    y = np.stack([np.pad(row, 1024)[at : at + 1024] for at in starts])
    z = sum(a @ np.pad(x, [(1024, 1024), (0, 0)])[at : at + 64] for at in starts)
    add("carried", source, dict(x=x, a=a, row=row, n=4), dict(y=y, z=z))


def gather():
    n, d = size(), size()
    table, ids = ints(40, d), rng.integers(-3, 45, n)
    source = """
        @grid(cdiv(N, BN), cdiv(D, BD))
        kernel gather[T = f32, BN = 8, BD = 8](table: T[V, D], ids: i64[N], y: out T[N, D], z: out T[N, D]):
            rows, cols = program_id(0) * BN + arange(BN), program_id(1) * BD + arange(BD)
            found = table[ids[rows], cols]
            y[rows, cols] = found
            z[N - 1 - rows, D - 1 - cols] = found
    """
    found = np.where(((ids >= 0) & (ids < 40))[:, None], table[ids % 40], 0)
    tiles = dict(T=pick("f32", "bf16"), BN=pick(1, 5, 16), BD=pick(8, 50, 128))
    add("gather", source, dict(table=table, ids=ids), dict(y=found, z=found[::-1, ::-1]), **tiles)


def program_order():
    """Each round reads what other threads wrote in the one before."""
    n, rounds = pick(9, 48, 64), pick(0, 1, 5)
    x = ints(n, n)
    source = f"""
        @grid(1)
        kernel rounds(x: inout f32[{n}, {n}], count: int):
            done = 0
            while done < count:
                tile = x[:, :]
                if done % 2 == 0:
                    tile = tile.T + max(tile, axis=0)[None, :]
                x[{n - 1} - arange({n}), :] = tile
                done += 1
    """
    want = x
    for done in range(rounds):
        want = (want if done % 2 else want.T + want.max(0))[::-1]
    add("rounds", source, dict(x=x, count=rounds), dict(x=want), warps=pick(None, 6))


def uneven_loops():
    """Counts of iterations, some zero, that come from the grid or from memory; and a product under a branch."""
    groups, chunks = pick(1, 4, 7, 13), 6
    a, b, counts = ints(groups, 64, 32 * chunks), ints(32 * chunks, 32), rng.integers(0, chunks + 1, groups)
    from_memory, skips = pick(False, True), pick(False, True)
    source = f"""
        @grid(2, G)
        kernel uneven[T = bf16](a: T[G, 64, K], b: T[K, 32], counts: i64[G], c: out f32[2, G, 64, 32]):
            g = program_id(1)
            acc = zeros([64, 32], f32)
            for chunk in range({"counts[g]" if from_memory else "g"}):
                if {"chunk != 1" if skips else "true"}:
                    acc += a[g, :, 32 * chunk + arange(32)] @ b[32 * chunk + arange(32), :]
            c[program_id(0), g, :, :] = acc
    """
    chunk = np.arange(32 * chunks) // 32
    used = (chunk < (counts if from_memory else np.arange(groups))[:, None]) & ((chunk != 1) | (not skips))
    add("uneven", source, dict(a=a, b=b, counts=counts), dict(c=np.stack([(a * used[:, None]) @ b] * 2)), T="bf16")


def striped_grid():
    """More rows of programs than one stripe holds."""
    a, b = ints(37 * 8, 16), ints(16, 48)
    source = """
        @grid(cdiv(M, 8), cdiv(N, 16))
        kernel striped[T = bf16](a: T[M, K], b: T[K, N], c: out f32[M, N]):
            rows, cols = program_id(0) * 8 + arange(8), program_id(1) * 16 + arange(16)
            acc = zeros([8, 16], f32)
            for k in range(0, K, 16):
                acc += a[rows, k + arange(16)] @ b[k + arange(16), cols]
            c[rows, cols] = acc
    """
    add("striped", source, dict(a=a, b=b), dict(c=a @ b), T="bf16")


def unrolled_products():
    """A ring for each of the operands would not fit in shared memory."""
    a, b = ints(128, 512), ints(512, 128)
    source = """
        @grid(1)
        kernel unrolled[T = bf16](a: T[128, 512], b: T[512, 128], c: out f32[128, 128]):
            acc = zeros([128, 128], f32)
            for k in unroll(0, 512, 64):
                acc += a[:, k + arange(64)] @ b[k + arange(64), :]
            c[:, :] = acc
    """
    add("unrolled", source, dict(a=a, b=b), dict(c=a @ b), T="bf16")


def batched_product():
    batch, m, n, k = pick((2, 16, 16, 16), (3, 20, 40, 24), (4, 64, 32, 48), (6, 48, 16, 32))
    a, b = ints(batch, m, k), ints(batch, n, k)
    left = pick("a[...]", "T(a[...] * 1)")
    source = f"""
        @grid(1)
        kernel batched[T = bf16](a: T{[batch, m, k]}, b: T{[batch, n, k]}, c: out f32{[batch, m, n]}):
            c[...] = {left} @ b[...].T
    """
    args = dict(a=pick(np.array, np.asfortranarray)(a), b=b)
    add("batched", source, args, dict(c=a @ b.swapaxes(1, 2)), warps=pick(None, 4, 12), T=pick("bf16", "f16"))


def huge_maximum():
    """Folded into one `fma`, the exponent of each row's maximum would be far from zero."""
    x = randn(6, 256) * np.array([1, 100, 1e4, 1e10, 1e20, 1e36], np.float32)[:, None]
    source = """
        @grid(1)
        kernel huge(x: f32[6, 256], y: out f32[6, 256]):
            scores = x[:, :] * 0.3
            y[:, :] = exp(scores - max(scores, axis=1, keepdims=true))
    """
    scores = (x * np.float32(0.3)).astype(np.float64)
    add("huge", source, dict(x=x), dict(y=np.exp(scores - scores.max(1, keepdims=True))), 1e-4)


def larger_than_shared_memory():
    """A tile that is gathered from in rounds, and a product that would not fit if padded to 64 rows."""
    x, rows, a, b = ints(250, 251), rng.integers(-5, 260, 9), ints(16, 1536), ints(1536, 16)
    source = """
        @grid(1)
        kernel rounds(x: f32[250, 251], rows: i64[9], y: out f32[9, 9], last: out f32[]):
            tile = x[:, :]
            y[:, :] = tile[rows[:], rows[:]]
            last[] = tile[-1, -1]
    """
    picked = np.pad(x, 10)[np.ix_(rows + 10, rows + 10)]
    add("in_rounds", source, dict(x=x, rows=rows), dict(y=picked, last=np.array(x[-1, -1])))
    source = """
        @grid(1)
        kernel deep[T = f16](a: T[16, 1536], b: T[1536, 16], c: out f32[16, 16]):
            c[:, :] = a[:, :] @ b[:, :]
    """
    add("deep", source, dict(a=a, b=b), dict(c=a @ b), T="f16")


def exchanges_in_rounds():
    """Tiles that shared memory cannot hold, one of them not even a slice at a time."""
    for shape, order, reshaped in [
        ([125, 251], [1, 0], [25, 5, 251]),
        ([6, 5, 6, 5, 6, 6], [5, 1, 2, 3, 4, 0], [32400]),
    ]:
        x = rng.standard_normal(shape)
        turned = x.transpose(order)
        source = f"""
            @grid(1)
            kernel large(x: f64{shape}, y: out f64{list(turned.shape)}, z: out f64{reshaped}):
                tile = x[...]
                y[...] = permute(tile, {order})
                z[...] = reshape(tile, {reshaped})
        """
        add("exchanged", source, dict(x=x), dict(y=turned, z=x.reshape(reshaped)))


def lowest_short():
    """Its negation wraps to itself, which ptxas forgets when the result is widened."""
    x = np.array([-32768, -32767, -1, 0, 5, 32767], np.int16)
    source = """
        @grid(1)
        kernel lowest(x: i16[6], sizes: out i32[6], negated: out i64[6]):
            sizes[:] = abs(x[:])
            negated[:] = -x[:]
    """
    add("lowest", source, dict(x=x), dict(sizes=abs(x), negated=-x))


def distant_window():
    """Subscripts so far away that 32 bits, or a careless subtraction, would bring them back inside."""
    a = ints(64, 64)
    source = """
        @grid(1)
        kernel distant[T = bf16](a: T[64, 64], first: int, y: out f32[64, 64]):
            rows = first + arange(64)
            y[:, :] = a[rows, :] @ a[:, :] + a[arange(64), rows] + where(rows < 0, 1.0, 0.0)[:, None]
    """
    for first in (2**32, -(2**32), 2**63 - 9, -(2**63) + 1):
        wrapped = np.int64(first) + np.arange(64)
        add("distant", source, dict(a=a, first=first), dict(y=np.zeros((64, 64)) + (wrapped < 0)[:, None]), T="bf16")


def affine_scan():
    """Composing `state * gain + term` does not commute, so every operand must be in its place."""
    shape = pick((1, 1, 4096), (1, 1, 3001), (3, 5, 7), (1, 4, 768), (2, 33, 64), (1, 130, 9), (64, 16, 8), (1, 1, 1))
    axis, reverse = pick(int(np.argmax(shape)), 1, 2), pick(False, True)
    gains, terms = rng.choice([-1, 1], shape), rng.integers(-9, 10, shape)
    source = f"""
        def then(left, right):
            return left[0] * right[0], left[1] * right[0] + right[1]

        @grid(1)
        kernel affine[T = i32](gains: T{list(shape)}, terms: T{list(shape)}, y: out T{list(shape)}):
            y[...] = scan((gains[...], terms[...]), then, axis={axis}, reverse={str(reverse).lower()})[1]
    """
    states, state = np.zeros(shape, int), 0
    for place in range(shape[axis])[:: -1 if reverse else 1]:
        at = (slice(None),) * axis + (place,)
        states[at] = state = state * gains[at] + terms[at]
    add(
        "affine",
        source,
        dict(gains=gains, terms=terms),
        dict(y=states),
        warps=pick(None, 1, 3, 8),
        T=pick("i32", "i64"),
    )


def rows_over_a_cluster():
    """On Hopper, several blocks hold each row: in one pass, and with reductions that repeat in a loop."""
    for n, rounds in [(16385, "unroll(1)"), (50257, "unroll(2)"), (131072, "unroll(1)"), (40000, "range(count)")]:
        x = ints(2, n)
        source = f"""
            @grid(M)
            kernel long_rows[T = f32](x: T[M, {n}], count: int, y: out T[M, {n}], totals: out f32[M]):
                row = f32(x[program_id(0), :])
                totals[program_id(0)] = sum(row)
                for _ in {rounds}:
                    row = max(row) - 2 * row
                y[program_id(0), :] = row
        """
        y = x
        for _ in range(1 if rounds == "unroll(1)" else 2):
            y = y.max(1, keepdims=True) - 2 * y
        add("cluster", source, dict(x=x, count=2), dict(y=y, totals=x.sum(1)), T=pick("f32", "bf16"))


def skewed_rows():
    """Odd rows start anywhere in a line. The tile may have room for that, or not; and tensors may be out of step."""
    for n, kind, result in [
        (20001, "bf16", "bf16"),
        (24571, "bf16", "bf16"),
        (17003, "f16", "f64"),
        (20003, "i8", "f32"),
    ]:
        for shift in (0, 3):
            x = ints(5, n + shift).astype(np.int8 if kind == "i8" else np.float32) - 9
            source = """
                @grid(M)
                kernel skewed[T = f32, U = f32](x: T[M, W], y: out U[M, W], totals: out f32[M], shift: int):
                    cols = arange(24576)
                    row = load(x[program_id(0), cols], other=-100)
                    totals[program_id(0)] = sum(f32(row))
                    y[(program_id(0) + shift) % M, cols] = row - max(row)
            """
            expect = dict(y=np.roll(x - x.max(1, keepdims=True), shift, 0))
            expect["totals"] = x.sum(1) - 100.0 * (24576 - n - shift)
            add("skewed", source, dict(x=x, shift=shift), expect, T=kind, U=result)


def accumulators_from_any_row():
    """Stored and added where some warps' rows lie below 0, and where 0 cuts a warp's rows."""
    a, b, start = ints(128, 32), ints(32, 64), ints(100, 64)
    for step in (16, 12):
        source = f"""
            @grid(1)
            kernel above[T = f32](a: bf16[128, 32], b: bf16[32, 64], n: int, y: out T[100, 64], z: inout T[100, 64]):
                product, rows = a[:, :] @ b[:, :], arange(128) - n * {step}
                y[rows, :] = product
                atomic_add(z[rows, :], product)
        """
        y = (a @ b)[step:][:100]
        add("above", source, dict(a=a, b=b, n=1, z=start), dict(y=y, z=start + y), T=pick("f32", "f16"))


def small_quotients():
    """Of numbers that are known to fit 32 bits, or only to have no sign, or neither."""
    width, offset = pick(0, 1, 7, 50), pick(0, 0, -20, 2**31, 2**32 - 30, 2**40)
    source = f"""
        @grid(2)
        kernel divide(x: f32[W], y: out int[4, 80]):
            at = program_id(0) % 2 * 40 + arange(40)
            n = at + {offset}
            y[0, at], y[1, at], y[2, at], y[3, at] = n // W // 3, n % (W + 1), cdiv(n, W), int(n < 2 * W)
    """
    n, safe = np.arange(80) + offset, max(width, 1)
    want = np.stack([n // safe * (width > 0) // 3, n % (width + 1), -(-n // safe) * (width > 0), n < 2 * width])
    add("divide", source, dict(x=np.zeros(width, np.float32)), dict(y=want))


def packed_rows():
    """Fields of several widths, with an offset, times a vector."""
    rows, count, word = pick(1, 4, 5), pick(32, 100, 512), pick("u8", "i8", "u16", "i32", "u32", "i64")
    dtype = np.dtype(("uint" if word[0] == "u" else "int") + word[1:])
    bits, offset = pick(2, 4), pick(0, 3, -8)
    fields = min(8, 8 * dtype.itemsize // bits)
    words, x = rng.integers(0, 2**63, (rows, count)).astype(dtype), ints(count * fields)
    source = f"""
        @grid(1)
        kernel packed[T = f32](x: bf16[{len(x)}], words: {word}[{rows}, {count}], y: out f32[{rows}]):
            levels = words[:, :][..., None] >> {word}({bits} * arange({fields})) & {2**bits - 1}
            weights = T({"i32(levels)" if word in ("u16", "u32") else "levels"} {"-+"[offset >= 0]} {abs(offset)})
            y[:] = sum(sum(weights * f32(reshape(x[:], [{count}, {fields}])), axis=2), axis=1)
    """
    levels = (words[..., None] >> (bits * np.arange(fields)).astype(dtype) & 2**bits - 1).astype(np.int64) + offset
    want = levels.reshape(rows, -1) @ x
    add("fields", source, dict(x=x, words=words), dict(y=want), T=pick("f32", "bf16", "f16"))


def largest_of_short_rows():
    rows, count = pick(3, 8, 24), pick(40, 128, 256)
    x = np.stack([rng.permutation(count) for _ in range(rows)]).astype(np.float32)
    source = f"""
        @grid(1)
        kernel largest(x: f32[{rows}, {count}], y: out int[{rows}, 3]):
            left = x[:, :]
            for rank in unroll(3):
                y[:, rank] = argmax(left, axis=1)
                left = where(arange({count}) == argmax(left, axis=1, keepdims=true), -inf, left)
    """
    add("largest", source, dict(x=x), dict(y=np.argsort(-x)[:, :3]), warps=pick(None, 1, 3))


for make, count in [
    (product, 36),
    (chained_products, 8),
    (reduction, 16),
    (rearrangement, 8),
    (shifted_window, 10),
    (gather, 4),
    (program_order, 4),
    (uneven_loops, 6),
    (striped_grid, 1),
    (huge_maximum, 1),
    (distant_window, 1),
    (unrolled_products, 1),
    (batched_product, 6),
    (lowest_short, 1),
    (larger_than_shared_memory, 1),
    (exchanges_in_rounds, 1),
    (affine_scan, 16),
    (rows_over_a_cluster, 1),
    (skewed_rows, 1),
    (accumulators_from_any_row, 2),
    (carried_offset, 1),
    (small_quotients, 8),
    (packed_rows, 10),
    (largest_of_short_rows, 4),
]:
    for _ in range(count):
        make()
