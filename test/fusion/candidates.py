"""A step's schedules all give what the unfused formula gives: on ordinary values, special ones, and empty axes.

Most would be picked only at sizes too large to simulate, so some ranks are forced in turn.
"""

import checks
import numpy as np
from checks import BF16, F32
from harness import ATTENTION_FACTOR, Placed, call, entry_of, options, place, random

RANKS = 0, 1, 3, 6, 11, 19
ATTENTION = """
func attention[D = 16](
    q: bf16[H, S, D], k: bf16[G, L, D], v: bf16[G, L, D], bias: f32[S, L], window: int,
) -> (bf16[H, S, D], f32[H, S]):
    group = arange(H) // max(H // max(G, 1), 1)
    distance = arange(S)[:, None] + (L - S) - arange(L)
    s = where((0 <= distance) & (distance < window), q @ k[group, :, :].T / sqrt(D) + bias, -inf)
    return bf16(softmax(s)) @ v[group, :, :], logsumexp(s)
"""
SOFTMAX = """
func rows(x: f32[M, N]) -> f32[M, N]:
    return softmax(x)
"""
BY_HAND = """
func rows(x: f32[M, N]) -> f32[M]:
    top = max(x, axis=1)
    return log(sum(exp(x - top[:, None]), axis=1)) + top
"""
COLUMNS = """
func columns(x: f32[M, N]) -> (f32[N], f32[N]):
    return sum(x, axis=0), max(x, axis=0)
"""
GUARDED = """
func rows(x: f32[M, N]) -> (f32[M], f32[M]):
    visible = x != -inf
    e = exp(x - max(x, axis=1, keepdims=true))
    total = sum(where(visible, e, 0), axis=1)
    return total, sum(where(visible, e / total[:, None], 0) * arange(N), axis=1)
"""
SCAN = """
func scans(x: f32[{0}]) -> f32[{0}]:
    return cumsum(x, axis=0)
"""
PRODUCT = """
func product(a: bf16[M, K], b: bf16[K, N], bias: f32[N]) -> f32[M, N]:
    return relu(a @ b + bias)
"""
SPREAD = """
func spread(x: bf16[1, 32, 9, 16], w: bf16[32, 32, {0}, {0}]) -> f32[1, 32, 18 + {2}, 32 + {2}]:
    return conv_transpose(x, w, stride=2, padding={1})
"""
GATHERED = """
func product(a: bf16[V, K], ids: i32[M], b: bf16[K, N]) -> f32[M, N]:
    return load(a[ids, :]) @ b
"""


def special_rows(rows, length):
    """Ordinary values, under a first few rows that are each awkward in a way of their own."""
    x = random.standard_normal((rows, length))
    if rows < 14 or not length:
        return x
    middle = length // 2
    x[0] = -np.inf
    x[1, :middle] = -np.inf
    x[2, middle + 1 :] = -np.inf
    x[3, 0], x[4, middle] = np.inf, np.inf
    x[5, 0], x[6, middle] = np.nan, np.nan
    x[7], x[7, middle] = -np.inf, np.nan
    x[8] += 1e4
    x[9] -= 1e4
    x[10, :middle] -= 1e4
    x[11, middle] = 1e4
    x[12] += np.linspace(-60, 60, length)  # The running maximum moves in every block.
    x[13] += np.linspace(0, 5, length)  # It stays, though the maximum grows.
    return x


class Candidates(checks.FusionTest):
    def check_candidates(self, source, cases, tolerances):
        """Each case is a list of arguments. A module has other candidates than a call's own plan, so it runs too."""
        ways = {rank: checks.forced(source, rank) for rank in RANKS} | {"module": entry_of(source).emit("ptx")}
        work = set()
        for number, arguments in enumerate(cases):
            shapes = [each.values.shape for each in arguments if isinstance(each, Placed)]
            expected = checks.interpret(source, *arguments)
            for way, entry in ways.items():
                with self.subTest(way=way, shapes=shapes):
                    for result, values, tolerance in zip(call(entry, *arguments), expected, tolerances, strict=True):
                        self.compare(result, values, tolerance)
                    if checks.is_simulated() and number == 0:
                        work.add(tuple(options.device.counters().values()))
        if checks.is_simulated():
            self.assertGreater(len(work), 2, "the ranks do not give different kernels")

    def test_attention(self):
        def case(heads, groups, queries, keys, window=1000, scale=1):
            q, k, v = (random.standard_normal((*shape, 16)) for shape in [(heads, queries), *[(groups, keys)] * 2])
            if 14 < queries < keys:
                q[0, 14, 3], k[-1, -1, 0] = np.nan, np.nan  # Only the last query sees that key.
            bias = place("f32", special_rows(queries, keys))
            return [place("bf16", scale * q), place("bf16", k), place("bf16", v), bias, window]

        cases = [
            case(2, 1, 16, 300),
            case(5, 2, 16, 140),  # The last head is in no group.
            case(1, 1, 3, 700, window=150, scale=4000),
            case(1, 1, 3, 300, window=-5),
            case(2, 2, 5, 3),  # The first queries see nothing.
            case(2, 1, 2, 0),
            case(2, 1, 0, 8),
            case(0, 0, 2, 8),
        ]
        self.check_candidates(ATTENTION, cases, [ATTENTION_FACTOR * BF16, F32])

    def rows(self):
        return [[place("f32", special_rows(*shape))] for shape in [(14, 13), (14, 9001), (2, 0), (0, 5)]]

    def test_softmax(self):
        self.check_candidates(SOFTMAX, self.rows(), [4 * F32])

    def test_logsumexp_by_hand(self):
        """Unlike the prelude's, it is NaN for a row of -inf, and must stay so."""
        self.check_candidates(BY_HAND, self.rows(), [F32])

    def test_a_mask_hides_the_nan_of_a_fully_masked_row(self):
        self.check_candidates(GUARDED, self.rows(), [4 * F32, 4 * F32])

    def test_scans(self):
        for axes, shape in [("N", (20001,)), ("M, N", (41, 7))]:
            x = random.integers(-9, 10, shape).astype(float)
            x.flat[[x.size // 2, -99]] = np.inf, np.nan
            self.check_candidates(SCAN.format(axes), [[place("f32", each)] for each in (x, x[:13], x[:0])], [0])

    def test_columns(self):
        cases = [special_rows(21, 301).T, special_rows(300, 7).T, np.zeros((0, 3)), np.zeros((3, 0))]
        self.check_candidates(COLUMNS, [[place("f32", x)] for x in cases], [4 * F32, 0])

    def test_product(self):
        def case(m, k, n):
            a = random.standard_normal((m, k))
            a[:1, -1:], a[1:2, :1] = np.nan, np.inf
            return [place("bf16", a), place("bf16", (k, n)), place("f32", (n,))]

        cases = [case(70, 264, 136), case(2100, 72, 8), case(70, 67, 133), case(5, 0, 8), case(0, 8, 8)]
        self.check_candidates(PRODUCT, cases, [4 * F32])

    def test_an_infinity_reaches_only_its_own_taps(self):
        for taps, padding in [(3, 1), (4, 1), (4, 0)]:
            x = random.standard_normal((1, 32, 9, 16))
            x[0, 3, 4, 5], x[0, 7, 8, 15] = np.inf, np.nan
            case = [place("bf16", x), place("bf16", (32, 32, taps, taps))]
            self.check_candidates(SPREAD.format(taps, padding, taps - 2 - 2 * padding), [case], [4 * F32])

    def test_product_of_gathered_rows(self):
        def case(m, k, n):
            return [place("bf16", (50, k)), place("i32", random.integers(-3, 55, m)), place("bf16", (k, n))]

        cases = [case(70, 264, 136), case(2100, 72, 8), case(131, 67, 33), case(0, 8, 8)]
        self.check_candidates(GATHERED, cases, [4 * F32])


if __name__ == "__main__":
    checks.main()
