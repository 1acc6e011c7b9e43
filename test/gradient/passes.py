"""What passes from a forward pass to a backward one loses nothing that the gradient needs."""

import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
import harness  # noqa: E402
from harness import call, libtile, options, place, random  # noqa: E402


def gradients(source, arguments, *seeds):
    forward, backward = (
        libtile.Entry(options.device.library, source, {}, name=name, arch=options.arch, grad=1, quiet=True)
        for name in ("f_forward", "f_backward")
    )
    return [each.download()[0] for each in call(backward, *arguments, *call(forward, *arguments), *seeds)]


class Passes(harness.ExampleTest):
    def assert_near(self, got, wanted):
        self.assertLess(np.linalg.norm(got - wanted) / np.linalg.norm(wanted), 1e-2)

    def test_a_sum_still_equals_its_maximum(self):
        source = """
func f[K = 64](x: f32[M, K], w: f32[K, N]) -> (f32[M, N], f32[M, 1]):
    s = x @ w
    top = max(s, axis=1, keepdims=true)
    return where(s == top, s, 0), top
"""
        x, w, seed = (place("f32", shape) for shape in ((4, 64), (64, 300), (4, 300)))
        dx, _ = gradients(source, (x, w), seed, place("f32", np.zeros((4, 1))))
        sums = x.values @ w.values
        self.assert_near(dx, (seed.values * (sums == sums.max(1, keepdims=True))) @ w.values.T)

    def test_a_router_keeps_its_best_two(self):
        source = """
func f[K = 32](x: bf16[M, K], w: bf16[K, N]) -> f32[M, N]:
    p = softmax(x @ w)
    best, chosen = topk(p, 2)
    return where(p >= best[:, 1:], p, 0)
"""
        x, w, seed = place("bf16", (24, 32)), place("bf16", random.normal(size=(32, 8)) / 4), place("f32", (24, 8))
        dx, _ = gradients(source, (x, w), seed)
        p = harness.softmax(x.values @ w.values)
        slopes = seed.values * (p >= np.sort(p)[:, -2:-1])
        self.assert_near(dx, p * (slopes - (p * slopes).sum(1, keepdims=True)) @ w.values.T)

    def test_a_small_difference_of_large_activations(self):
        source = """
func f(x: bf16[M, K], w: bf16[K, N], r: f32[M, N], t: f32[M, N]) -> f32[]:
    return sum(((x @ w + r) / 2 - t) ** 2)
"""
        x, w, r = place("bf16", (9, 16)), place("bf16", (16, 24)), place("f32", random.normal(1000, 1, (9, 24)))
        half = (x.values @ w.values + r.values) / 2
        t = place("f32", half + random.normal(0, 0.1, half.shape))
        self.assert_near(gradients(source, (x, w, r, t), place("f32", np.array(1.0)))[2], half - t.values)


if __name__ == "__main__":
    harness.main()
