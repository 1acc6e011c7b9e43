"""Counters, masks and operands that the compiler rewrites give what they say, at the ends of their types too."""

import numpy as np
from case import Case, bf16

TOP, BOTTOM = 2**63 - 1, -(2**63)
X = np.arange(1, 36, dtype=np.float32).reshape(5, 7)


def comparisons(start):
    source = """
        @grid(1)
        kernel f(start: int, y: out bool[4, 9, 9]):
            wild, tame = start + arange(9)[:, None] - arange(9), arange(9) * 2 - 5
            y[0, ...] = wild < tame
            y[1, ...] = wild >= tame
            y[2, ...] = tame < wild
            y[3, ...] = tame <= broadcast_to(start, [9, 9])
    """
    wild, tame = np.int64(start) + (np.arange(9)[:, None] - np.arange(9)), np.arange(9) * 2 - 5
    want = [wild < tame, wild >= tame, tame < wild, np.tile(tame <= start, (9, 1))]
    return Case(f"spelling_comparison_from_{start}", source, dict(start=start), {"y": np.array(want)})


def counters(low, high, stride):
    source = """
        @grid(1)
        kernel f(low: int, high: int, stride: int, y: out int[8]):
            a, b, c, d, e, seen = 5, 0, i32(2 ** 31 - 10), arange(3), 0, 0
            for i in range(low, high, 4):
                seen = seen * 3 + a + b + c + d[2] + e
                a += 12
                b -= stride
                c += i32(stride) + 7
                d = 3 + d
                for j in range(high, low, -3):
                    e += 1
                e += 100
            y[:5] = stack([a, b, int(c), e, seen])
            y[5:] = d
    """
    a, b, c, d, e, seen = 5, 0, 2**31 - 10, np.arange(3), 0, 0
    for _ in range(low, high, 4):
        seen = seen * 3 + a + b + c + int(d[2]) + e
        a, b, c, d = a + 12, b - stride, (c + stride + 7 + 2**31) % 2**32 - 2**31, d + 3
        e += len(range(high, low, -3)) + 100
    args = dict(low=low, high=high, stride=stride)
    return Case(f"spelling_counters_from_{low}_to_{high}", source, args, {"y": np.array([a, b, c, e, seen, *d])})


def masks(margin):
    source = """
        @grid(1)
        kernel f[MARGIN = 0](x: f32[M, N], y: out f32[8, 9]):
            i, j = arange(8) - 1, arange(9) - 1
            inside = ((i >= MARGIN) & (i < M - MARGIN))[:, None] & (MARGIN <= j) & (N - MARGIN > j)
            y[...] = load(x[i, j], mask=inside, other=-1)
    """
    cut = max(margin, 0)
    want = np.pad(X[cut : 5 - cut, cut : 7 - cut], [(1 + cut, 2 + cut), (1 + cut, 1 + cut)], constant_values=-1)
    return Case(f"spelling_mask_with_a_margin_of_{margin}", source, dict(x=X), {"y": want}, defines={"MARGIN": margin})


def attention(name, mode, queries):
    """Threads put these queries in shared memory, which takes a barrier beside the warpgroups' turns."""
    source = f"""
        @grid(cdiv(S, 128))
        kernel f(q: {mode} bf16[S, 64], k: bf16[L, 64], v: bf16[L, 64], o: out f32[S, 64]):
            rows = program_id(0) * 128 + arange(128)
            queries, acc = {queries}, zeros([128, 64], f32)
            for start in range(0, L, 64):
                cols = start + arange(64)
                acc += bf16(relu(queries @ k[cols, :].T)) @ v[cols, :]
            o[rows, :] = acc
    """
    q, k, v = (np.float32(np.random.default_rng(rows).integers(-2, 3, (rows, 64))) for rows in (600, 150, 150))
    want = bf16(np.maximum((q * 2 if "* 2" in queries else q) @ k.T, 0)) @ v
    return Case(f"spelling_queries_that_are_{name}", source, dict(q=q, k=k, v=v), {"o": want})


CASES = [
    attention("scaled", "", "bf16(q[rows, :] * 2)"),
    attention("writable", "inout", "q[rows, :]"),
    *map(comparisons, [0, 3, TOP, TOP - 4, TOP - 8, BOTTOM, BOTTOM + 4, BOTTOM + 8, 2**61, -(2**62)]),
    *(counters(*each) for each in [(0, 17, 5), (-7, 9, -2), (3, 3, 1), (9, 2, 1)]),
    *map(masks, [-1, 0, 1]),
]
