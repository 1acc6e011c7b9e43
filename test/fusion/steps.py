"""What passes between a func's steps: layers that repeat, kernels that start early, and parts written in place."""

import itertools

import checks
import numpy as np
from checks import BF16, F32
from harness import bf16, blank, call, place, random


class Repeats(checks.FusionTest):
    def test_each_layer_takes_its_own_slices(self):
        """The later steps look alike, but differ in which slices are the same."""
        source = """
func f(x: f32[M, 24], w: f32[6, 24, 24], b: f32[7, 24], state: inout f32[6, M, 24]) -> f32[M, 24]:
    for i in unroll(6):
        x = softmax(x @ w[5 - i] + b[i + 1] - b[i if i > 2 else 0] * 2) + state[i % 3]
        state[i] = x
    return x
"""
        x, w, b, state = (place("f32", shape) for shape in ((37, 24), (6, 24, 24), (7, 24), (6, 37, 24)))
        wanted, states = x.values, state.values.copy()
        for i in range(6):
            terms = np.exp(wanted @ w.values[5 - i] + b.values[i + 1] - b.values[i if i > 2 else 0] * 2)
            wanted = states[i] = terms / terms.sum(1, keepdims=True) + states[i % 3]
        self.compare(call(source, x, w, b, state)[0], wanted, 64 * F32)
        self.compare(state, states, 64 * F32)


class EarlyReads(checks.FusionTest):
    SOURCE = """
func f(x: bf16[M, K], up: bf16[F, K], down: bf16[K, F], first: out f32[E]) -> bf16[M, K]:
    first[...] = 1
    return x + bf16(relu(bf16(rms_norm(x, None, 1e-5)) @ up.T)) @ down.T
"""

    def test_weights_are_read_early_at_any_length(self):
        """The simulator fails an early read of anything else. With `E` of 0, the first kernel is left out."""
        for (rows, width), count, rank in itertools.product([(1, 2600), (1, 520), (70, 328)], (0, 1), (0, 2)):
            x, up, down = (place("bf16", shape) for shape in ((rows, 200), (width, 200), (200, width)))
            (y,) = call(checks.forced(self.SOURCE, rank), x, up, down, blank("f32", (count,)))
            normal = bf16(x.values / np.sqrt((x.values**2).mean(1, keepdims=True) + 1e-5))
            self.compare(y, x.values + bf16(np.maximum(normal @ up.values.T, 0)) @ down.values.T, 2 * BF16)


class Pieces(checks.FusionTest):
    def test_a_concatenation_of_parts_that_may_be_empty(self):
        source = """
func f(a: f32[M, A], b: f32[M, B], c: f32[C, M]) -> f32[M, A + B + C + 1]:
    return concat([a * 2, exp(b), zeros([M, 1], f32), c.T], axis=1)
"""
        for widths in (4100, 1030, 70), (0, 5, 3), (3, 0, 0):
            a, b, c = place("f32", (33, widths[0])), place("f32", (33, widths[1])), place("f32", (widths[2], 33))
            wanted = np.concatenate([a.values * 2, np.exp(b.values), np.zeros((33, 1)), c.values.T], 1)
            self.compare(call(source, a, b, c)[0], wanted, 4 * F32)

    def test_the_gradients_of_slices_of_one_projection(self):
        source = """
func f(x: bf16[S, C], w: bf16[3 * C, C], seed: bf16[C // 16, S, 16]) -> f32[3 * C, C]:
    parts = permute(reshape(bf16(x @ w.T), [S, 3, C // 16, 16]), [1, 2, 0, 3])
    return grad(bf16(softmax(parts[0] @ parts[1].T / 4)) @ parts[2], w, seed)
"""
        x, w, seed = (
            place("bf16", (70, 32)),
            place("bf16", random.normal(size=(96, 32)) / 6),
            place("bf16", (2, 70, 16)),
        )
        (found,), (wanted,) = call(source, x, w, seed), checks.interpret(source, x, w, seed)
        self.assertLess(np.linalg.norm(found.download()[0] - wanted) / np.linalg.norm(wanted), 1e-2)


class Images(checks.FusionTest):
    def test_a_convolution_and_its_gradient_under_several_schedules(self):
        """Several rows of an image may share one tile of a product."""
        source = """
func f(x: bf16[N, H, W, C], w: bf16[K, C, 3, 3], seed: bf16[N, K, H, W]) -> (bf16[N, K, H, W], bf16[N, C, H, W]):
    image = permute(x, [0, 3, 1, 2])
    y = conv(image, w, padding=1)
    return y, grad(y, image, seed * 2)
"""
        x, w, seed = (place("bf16", shape) for shape in ((2, 7, 24, 64), (72, 64, 3, 3), (2, 72, 7, 24)))

        def convolved(image, filters):
            windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, [(0,), (0,), (1,), (1,)]), (3, 3), (2, 3))
            return np.einsum("nchwrs,kcrs->nkhw", windows, filters, optimize=True)

        flipped = w.values.swapaxes(0, 1)[..., ::-1, ::-1]
        wanted = convolved(x.values.transpose(0, 3, 1, 2), w.values), convolved(seed.values * 2, flipped)
        for rank in 0, 1, 4:
            for found, each in zip(call(checks.forced(source, rank), x, w, seed), wanted, strict=True):
                self.compare(found, each, 2 * BF16)


if __name__ == "__main__":
    checks.main()
