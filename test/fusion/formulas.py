"""Fused formulas agree with NumPy at sizes that leave partial tiles, and move no more than they need to."""

import itertools

import checks
import harness
import numpy as np
from checks import BF16, F32, counted
from harness import call, launch, place, random
from layouts import backwards, dense, transposed


class Rows(checks.FusionTest):
    def assert_reads_once(self, size, slack=0):
        """`slack` is for weights, which each program reads for itself."""
        self.assert_launches(1)
        if checks.is_simulated():
            self.assertTrue(size <= counted("global_load_bytes") <= size + slack, counted("global_load_bytes"))
            self.assertEqual(counted("workspace_bytes"), 0)

    def test_softmax_reads_once(self):
        for shape in [(67, 24), (19, 1000), (3, 5000)]:
            x = place("f32", shape)
            [y] = call("func f(x: f32[M, N]) -> f32[M, N]:\n    return softmax(x)", x)
            self.assert_reads_once(4 * x.values.size)
            self.compare(y, harness.softmax(x.values), F32)

    def test_layer_norm_reads_once(self):
        source = "func f(x: f32[M, N], w: bf16[N]) -> f32[M, N]:\n    return layer_norm(x, w, 1, 0.5)"
        x, w = place("f32", (19, 1000)), place("bf16", (1000,))
        [y] = call(source, x, w)
        self.assert_reads_once(4 * x.values.size, slack=2 * x.values.size)
        centred = x.values - x.values.mean(1, keepdims=True)
        self.compare(y, centred / np.sqrt(centred.var(1, keepdims=True) + 0.5) * w.values + 1, F32)

    def test_a_logsumexp_too_long_to_hold_reads_once(self):
        x = place("bf16", (2, 70000))
        [y] = call("func f(x: bf16[M, N]) -> f32[M]:\n    return logsumexp(x)", x)
        self.compare(y, harness.logsumexp(x.values), F32)
        if checks.is_simulated():
            self.assertTrue(1 <= counted("global_load_bytes") / (2 * x.values.size) < 1.1)

    def test_in_place(self):
        for shape in [(67, 24), (2, 40001)]:
            x = place("f32", shape)
            launch("func f(x: inout f32[M, N]):\n    x[...] = softmax(x)", x)
            self.compare(x, harness.softmax(x.values), F32)

    def test_a_state_is_overwritten_and_reduced_under_every_schedule(self):
        source = """
func f(x: inout f32[M, 130], u: f32[M]) -> f32[M]:
    new = x * 0.5 + u[:, None]
    x[...] = new
    return sum(new, axis=1)
"""
        for rank in range(12):
            x, u = place("f32", (37, 130)), place("f32", (37,))
            [y] = call(checks.forced(source, rank), x, u)
            new = x.values * 0.5 + u.values[:, None]
            self.compare(x, new, F32)
            self.compare(y, new.sum(1), F32)

    def test_a_sum_equals_its_own_maximum_under_every_schedule(self):
        source = """
func f(x: f32[M, N, 32]) -> f32[M, N]:
    s = sum(x * x, axis=2)
    return f32(s == max(s, axis=1, keepdims=true))
"""
        x = place("f32", (8, 32, 32))
        sums = (x.values**2).sum(2)
        for rank in range(8, 22):
            self.compare(*call(checks.forced(source, rank), x), sums == sums.max(1, keepdims=True))

    def test_the_largest_sums_under_every_schedule(self):
        source = "func f(x: f32[M, 32, 32]) -> i64[M, 3]:\n    return topk(sum(x * x * x, axis=2), 3)[1]"
        x = place("f32", (8, 32, 32))
        for rank in range(41):
            self.compare(*call(checks.forced(source, rank), x), np.argsort(-(x.values**3).sum(2))[:, :3])

    def test_an_unrolled_stencil_under_every_schedule(self):
        source = """
func f(x: f32[H, W, C], w: f32[C, 3, 3]) -> f32[H, W, C]:
    total = 1.0
    for r in unroll(3):
        for s in unroll(3):
            total = total + x[arange(H)[:, None] + r - 1, arange(W) + s - 1, :] * w[:, r, s]
    return total
"""
        x, w = place("f32", (27, 25, 12)), place("f32", (12, 3, 3))
        padded = np.pad(x.values, [(1, 1), (1, 1), (0, 0)])
        want = 1 + sum(padded[r : r + 27, s : s + 25] * w.values[:, r, s] for r in range(3) for s in range(3))
        for rank in range(0, 48, 4):
            self.compare(call(checks.forced(source, rank), x, w)[0], want, F32)

    def test_a_masked_product_beside_a_write_along_its_depth(self):
        source = """
func f(s: bf16[B, M], v: bf16[M, K]) -> (f32[B, K], f32[B, M]):
    return where(arange(M) >= M // 2, s, bf16(0)) @ v, relu(s)
"""
        s, v = (place("bf16", random.integers(-9, 10, shape)) for shape in ((3, 8192), (8192, 17)))
        for rank in range(16):
            y, z = call(checks.forced(source, rank), s, v)
            self.compare(y, s.values[:, 4096:] @ v.values[4096:])
            self.compare(z, np.maximum(s.values, 0))

    def test_a_wholly_masked_row_less_its_logsumexp_is_nan(self):
        source = """
func f(x: f32[N, 16], w: f16[16, 16]) -> f32[N, 16]:
    s = where(arange(N)[:, None] + (16 - N) >= arange(16), x, -inf)
    return f16(exp(s - logsumexp(s, axis=1)[:, None])) @ w.T
"""
        x, w = place("f32", (129, 16)), place("f16", (16, 16))
        for rank in range(8):
            [y] = call(checks.forced(source, rank), x, w)
            self.assertEqual(np.isnan(y.download()[0]).all(axis=1).tolist(), [True] * 113 + [False] * 16)

    def test_scans_along_both_axes_under_every_schedule(self):
        source = """
func f(x: f32[N, M]) -> (f32[N, M], f32[N, M]):
    return cumsum(x.T, axis=1).T, cumsum(x, axis=1)
"""
        x = place("f32", random.integers(-9, 10, (16, 192)))
        for rank in range(0, 48, 2):
            for axis, result in enumerate(call(checks.forced(source, rank), x)):
                self.compare(result, x.values.cumsum(axis))

    def test_a_result_over_an_argument_with_odd_rows(self):
        x = place("f32", (37, 3))
        launch("func f(x: f32[M, N], y: out f32[M, N]):\n    y[...] = flip(x, axis=1) + tanh(x)", x, x)
        self.compare(x, x.values[:, ::-1] + np.tanh(x.values), F32)

    def test_in_place_from_a_reduction_inside_another(self):
        source = (
            "func f(x: inout f32[N], c: f32[K, N]):\n    x[...] -= sum(sum(c * x, axis=1, keepdims=true) * c, axis=0)"
        )
        x, c = place("f32", (20000,)), place("f32", random.standard_normal((3, 20000)) / 100)
        launch(source, x, c)
        self.compare(x, x.values - c.values @ x.values @ c.values, 4 * F32)

    def test_squared_weights_do_not_overflow(self):
        source = "func f(x: f32[M, N]) -> f32[M]:\n    return sum((x / sum(x, axis=1, keepdims=true)) ** 2, axis=1)"
        x = place("f32", 1e25 * random.random((2, 20001)))
        [y] = call(source, x)
        np.testing.assert_allclose(y.download()[0], ((x.values / x.values.sum(1, keepdims=True)) ** 2).sum(1), F32)

    def test_rows_and_columns_in_turn(self):
        source = """
func f(x: f32[M, N]) -> f32[M, N]:
    for i in unroll(6):
        x = x - logsumexp(x, axis=1)[:, None]
        x = x - logsumexp(x, axis=0)[None, :]
    return x
"""
        x = place("f32", (37, 53))
        [y], want = call(source, x), x.values
        for _ in range(12):
            want = (want - harness.logsumexp(want)[:, None]).T
        self.compare(y, want, 4 * F32)

    def test_indices_wrap_as_they_do_unfused(self):
        source = """
func f(x: i32[N], n: int) -> (i32[N], i32[N]):
    i, m = arange(N), max(n, 0)
    return x[i * m], i32(i + m < m)
"""
        picked, wrapped = call(source, place("i32", np.full(50, 7)), 2**63 - 1)
        self.compare(picked, 7 * (np.arange(50) == 0))
        self.compare(wrapped, 1 * (np.arange(50) > 0))

    def test_statistics_beside_their_rows(self):
        source = "func f(x: f32[M, N]) -> (f32[M, N], f32[M]):\n    m = mean(x, axis=1)\n    return x - m[:, None], m"
        for shape in [(67, 24), (2, 40001)]:
            x = place("f32", 1 + random.random(shape))
            centred, mean = call(source, x)
            self.compare(mean, x.values.mean(1), F32)
            self.compare(centred, x.values - x.values.mean(1, keepdims=True), 4 * F32)

    def test_a_long_sum_is_split(self):
        x = place("i32", random.integers(-9, 10, 300001))
        [total] = call("func f(x: i32[N]) -> i32[]:\n    return sum(x)", x)
        self.assert_launches(2)
        self.compare(total, x.values.sum())

    def test_a_long_variance_far_from_zero_under_every_schedule(self):
        source = "func f(x: f32[M, N]) -> f32[N]:\n    return var(x, axis=0)"
        values = random.standard_normal((9001, 5)) * [1, 1, 1e-20, 0, 1] + [0, 1000, 1e-17, 0.1, 0]
        values[0, 4] = 1e6
        x = place("f32", values.astype(np.float32))
        for rank in range(8):
            found = call(checks.forced(source, rank), x)[0].download()[0]
            np.testing.assert_allclose(found[[0, 1, 4]], x.values.var(0)[[0, 1, 4]], rtol=1e-4)
            self.assertTrue(np.all((0 <= found[2:4]) & (found[2:4] < 1e-12)), found)

    def test_a_norm_that_is_scaled_so_as_not_to_overflow(self):
        source = """
func f(x: f32[M, N]) -> f32[M]:
    top = max(abs(x), axis=1)
    return top * sqrt(sum((x / top[:, None]) ** 2, axis=1))
"""
        for scale in (1e25, 1e-25):
            x = place("f32", scale * random.standard_normal((2, 20001)))
            [y] = call(source, x)
            np.testing.assert_allclose(y.download()[0], np.linalg.norm(x.values, axis=1), F32)

    def test_argmax_takes_the_first_of_a_tie_in_any_block(self):
        for shape in [(9, 77), (2, 40001)]:
            x = place("f32", random.integers(0, 3000, shape))
            [y] = call("func f(x: f32[M, N]) -> i64[M]:\n    return argmax(x, axis=1)", x)
            self.compare(y, x.values.argmax(1))


class Scans(checks.FusionTest):
    def test_a_long_scan_takes_one_pass(self):
        for shape, layout in [((1, 100004), dense), ((3, 9001), backwards), ((77, 13), dense)]:
            x = place("i32", random.integers(-9, 10, shape), layout)
            [y] = call("func f(x: i32[M, N]) -> i32[M, N]:\n    return cumsum(2 * x) + 1", x)
            self.compare(y, np.cumsum(2 * x.values, 1) + 1)
            if checks.is_simulated() and shape[0] == 1:
                self.assertLess(counted("global_load_bytes"), 1.5 * 4 * x.values.size)

    def test_down_the_columns(self):
        x = place("i32", random.integers(-9, 10, (301, 70)))
        [y] = call("func f(x: i32[M, N]) -> i32[M, N]:\n    return cumsum(x, axis=0)", x)
        self.compare(y, np.cumsum(x.values, 0))

    def test_a_recurrence_keeps_its_order_in_both_directions(self):
        source = """
def then(left, right):
    return left[0] * right[0], left[1] * right[0] + right[1]

func f[REVERSE = false](a: i32[N], b: i32[N]) -> i32[N]:
    return scan((a, b), then, reverse=REVERSE)[1]
"""
        a, b = place("i32", random.choice([-1, 1], 9001)), place("i32", random.integers(-9, 10, 9001))
        for reverse in (False, True):
            expected, state = np.zeros(9001), 0
            for at in range(9001)[:: -1 if reverse else 1]:
                expected[at] = state = state * a.values[at] + b.values[at]
            self.compare(call(source, a, b, REVERSE=reverse)[0], expected)

    def test_what_follows_a_backward_scan_or_picks_from_one(self):
        source = """
def then(left, right):
    return left[0] * right[0], left[1] * right[0] + right[1]

func f(a: i32[M, N], b: i32[M, N]) -> (i32[M, N], i32[M], i32[M]):
    gain, state = reduce((a, b), then, axis=1)
    return cumsum(b, reverse=true) * a, gain * 1000 + state + 1, load(cumsum(a * b, reverse=true)[:, 5])
"""
        for shape, rank in itertools.product([(37, 301), (3, 9001), (5, 4), (5, 0)], range(0, 12, 4)):
            a, b = random.choice([-1, 1], shape), random.integers(-9, 10, shape)
            state = np.zeros(shape[0])
            for gains, addends in zip(a.T, b.T, strict=True):
                state = state * gains + addends
            last = a.prod(1) * 1000 * (a.size > 0) + state + 1
            expected = b[:, ::-1].cumsum(1)[:, ::-1] * a, last, (a * b)[:, 5:].sum(1)
            results = call(checks.forced(source, rank), place("i32", a), place("i32", b))
            for result, wanted in zip(results, expected, strict=True):
                self.compare(result, wanted)


class Products(checks.FusionTest):
    def test_a_deep_product_is_split(self):
        a, b = place("bf16", (33, 8200)), place("bf16", (8200, 40))
        [c] = call("func f(a: bf16[M, K], b: bf16[K, N]) -> bf16[M, N]:\n    return relu(a @ b)", a, b)
        self.assert_launches(2)
        self.compare(c, np.maximum(a.values @ b.values, 0), BF16)

    def test_dequantising_and_a_residual(self):
        source = """
func f(x: bf16[M, K], w: i8[N, K], scale: f32[N], residual: bf16[M, N]) -> bf16[M, N]:
    return x @ bf16(w * scale[:, None]).T + residual
"""
        x, w = place("bf16", (77, 80)), place("i8", random.integers(-127, 128, (136, 80)))
        scale, residual = place("f32", 2.0 ** random.integers(-9, -5, 136)), place("bf16", (77, 136))
        [y] = call(source, x, w, scale, residual)
        self.assert_launches(1)
        self.compare(y, x.values @ (w.values * scale.values[:, None]).T + residual.values, BF16)
        if checks.is_simulated():
            self.assertGreaterEqual(counted("tensor_core_flops"), 2 * 77 * 80 * 136)

    def test_a_prologue_that_is_not_zero_beyond_the_edge(self):
        source = "func f(a: bf16[M, K], b: bf16[K, N]) -> f32[M, N]:\n    return bf16(1 / a) @ bf16(b + 1)"
        a, b = place("bf16", 2.0 ** random.integers(-3, 3, (37, 77))), place("bf16", random.integers(-9, 9, (77, 45)))
        self.compare(call(source, a, b)[0], (1 / a.values) @ (b.values + 1))

    def test_layers_reuse_their_workspace(self):
        source = """
func f[LAYERS = 4](x: bf16[M, C], w: bf16[LAYERS, C, C]) -> bf16[M, C]:
    h = x
    for layer in unroll(LAYERS):
        h = bf16(clamp(h @ w[layer, :, :], -8, 8))
    return h
"""
        x, w = place("bf16", random.integers(-1, 2, (37, 40))), place("bf16", random.integers(-1, 2, (6, 40, 40)))
        expected = x.values
        for layer in w.values:
            expected = np.clip(expected @ layer, -8, 8)
        self.compare(call(source, x, w)[0], expected)
        if checks.is_simulated():
            self.assertLess(counted("workspace_bytes"), 3 * 2 * x.values.size)  # Of five values, two are alive.


class Views(checks.FusionTest):
    def test_heads_are_cut_out_of_a_projection_and_merged_again(self):
        source = """
def heads(x, H, D):
    return permute(reshape(x, [x.shape[0], H, D]), [1, 0, 2])

func f[H = 3, D = 16](qkv: bf16[S, 3 * H * D]) -> bf16[S, H * D]:
    C = H * D
    q, k, v = heads(qkv[:, :C], H, D), heads(qkv[:, C:2 * C], H, D), heads(qkv[:, 2 * C:], H, D)
    return reshape(permute(bf16(softmax(q @ k.T / sqrt(D))) @ v, [1, 0, 2]), [S, C])
"""
        qkv = place("bf16", (77, 144))
        [o] = call(source, qkv)
        self.assert_launches(1)
        expected = harness.attention(*qkv.values.reshape(77, 3, 3, 16).transpose(1, 2, 0, 3))
        self.compare(o, expected.swapaxes(0, 1).reshape(77, 48), harness.ATTENTION_FACTOR * BF16)

    def test_a_chain_of_views_is_one_kernel(self):
        source = "func f(x: f32[M, N], b: f32[M]) -> f32[N - 1, M]:\n    return flip(x.T + b, axis=1)[1:, :]"
        for layout in (dense, transposed):
            x, b = place("f32", (131, 70), layout), place("f32", (131,))
            [y] = call(source, x, b)
            self.assert_launches(1)
            self.compare(y, (x.values.T + b.values)[1:, ::-1], F32)

    def test_a_store_sees_the_old_elements_of_its_own_tensor(self):
        x = place("f32", random.integers(-9, 10, (150, 150)))
        launch("func f(x: inout f32[N, N]):\n    x[...] = x.T\n    x[1:, :] += x[:-1, :]", x)
        self.compare(x, x.values.T + np.pad(x.values.T, [(1, 0), (0, 0)])[:-1])


if __name__ == "__main__":
    checks.main()
