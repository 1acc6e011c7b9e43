"""Gradients through `parallel` loops, against finite differences of the forward formula and against NumPy."""

import itertools
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
import harness  # noqa: E402
from harness import ROOT, Placed, call, dense, libtile, options, place, random  # noqa: E402

STARTS = np.array([2, 2, 3, 40, 47, 47, 68])
FRAME = """
@gradient(doubled)
def twice(x):
    return 2 * x

def doubled(x, y, dy):
    return dy * 2 * len(x) / max(len(y), 1)

func f(x: f64[M, 4], w: f64[B, 4, 4], starts: i64[B + 1], order: i64[M]) -> f64[M, 4]:
    y = zeros([M, 4], f64)
    {before}
    for b in parallel(B):
        lo, hi = starts[b], starts[b + 1]
{body}
    return y
"""


def entries(source, *names, **flags):
    return [
        libtile.Entry(options.device.library, source, {}, name=name, arch=options.arch, quiet=True, **flags)
        for name in names
    ]


def both_passes(source, arguments, seed, device=None, **flags):
    forward, backward = entries(source, "f_forward", "f_backward", grad=int(isinstance(source, str)), **flags)
    saved = call(forward, *arguments, device=device)
    return [each.download()[0] for each in call(backward, *arguments, *saved, seed, device=device)]


class Bodies(harness.ExampleTest):
    def check_body(self, body, before="pass", **flags):
        source = FRAME.format(body=textwrap.indent(body, " " * 8), before=before)
        interpreter = libtile.Device(options.device.library, "interp")
        x, w, seed = (random.standard_normal(shape) / 2 for shape in ((70, 4), (6, 4, 4), (70, 4)))
        order = random.permutation(70)

        def put(device, *arrays):
            return [Placed(device, "f64" if a.dtype == float else "i64", dense, a.shape, a) for a in arrays]

        def loss(x, w):
            (y,) = call(source, *put(interpreter, x, w, STARTS, order), name="f", device=interpreter)
            return (y.download()[0] * seed).sum()

        steps = [(random.standard_normal(x.shape), 0 * w), (0 * x, random.standard_normal(w.shape))]
        slopes = [(loss(x + 1e-6 * a, w + 1e-6 * b) - loss(x - 1e-6 * a, w - 1e-6 * b)) / 2e-6 for a, b in steps]
        for device in interpreter, options.device:
            with self.subTest(body, device=device.description):
                dx, dw = both_passes(source, put(device, x, w, STARTS, order), *put(device, seed), device, **flags)
                np.testing.assert_allclose([(dx * a).sum() + (dw * b).sum() for a, b in steps], slopes, 1e-5, 1e-6)

    def test_slices_and_a_matrix_for_each(self):
        self.check_body("y[lo:hi] = tanh(x[lo:hi] @ w[b]) @ w[b].T")

    def test_reductions_and_a_scan_along_the_slice(self):
        self.check_body("s = x[lo:hi]\ny[lo:hi] = softmax(s @ w[b], axis=0) + cumsum(s, axis=0) * max(s, axis=0)")
        self.check_body("y[b] = sum(x[lo:hi] ** 2, axis=0) / max(len(x[lo:hi]), 1) + sum(w[b], axis=0)")

    def test_reads_that_rounds_share(self):
        for deterministic in 0, 1:
            self.check_body(
                "y[lo:hi] = x[order[lo:hi] // 2] @ w[0] * scale + sum(outer[:hi], axis=0)",
                before="outer, scale = sin(x), sum(w) / 9",
                deterministic=deterministic,
            )

    def test_stores_that_are_read_or_overwritten(self):
        self.check_body("h[lo:hi] = sin(x[lo:hi] @ w[b])\ny[order[lo:hi]] = h[lo:hi] ** 2", "h = empty([M, 4], f64)")
        self.check_body("y[lo:hi] *= y[lo:hi] @ w[b]\ny[lo:hi, 1:3] = x[lo:hi, :2]", before="y[...] = x + 1")

    def test_rows_between_the_slices_get_no_gradient(self):
        self.check_body("y[lo:hi] = outer[lo:hi] * 2", before="outer = sin(x)")

    def test_a_scan_goes_back_along_its_slice_and_not_along_the_rounds(self):
        source = """
func f(x: f64[M, 4], starts: i64[B + 1]) -> f64[M, 4]:
    y, outer = zeros([M, 4], f64), x @ x.T
    for b in parallel(B):
        lo, hi = starts[b], starts[b + 1]
        y[lo:hi, :1] = reduce(outer[lo:hi, lo:hi], logaddexp, axis=1, keepdims=true)
    return grad(sum(y), x)
"""
        x, expected = place("f64", (70, 4)), np.zeros((70, 4))
        for lo, hi in itertools.pairwise(np.unique(STARTS)):
            weights = harness.softmax(x.values[lo:hi] @ x.values[lo:hi].T)
            expected[lo:hi] = (weights + weights.T) @ x.values[lo:hi]
        self.compare(call(source, x, place("i64", STARTS))[0], expected, 1e-12)

    def test_atomics_and_a_rule(self):
        self.check_body("atomic_add(y[:hi], twice(x[:hi] @ w[b]) ** 2)")

    def test_neighbours_within_a_slice(self):
        self.check_body("s = x[lo:hi]\ny[b] = sum(s[1:] * s[:-1], axis=0) @ w[b]")


class Attention(harness.ExampleTest):
    def test_packed_sequences_among_which_some_are_empty(self):
        source = (ROOT / "examples" / "packed_attention.tile").read_text().replace("packed_attention", "f")
        starts = [0, 0, 150, 151, 151, 190]
        q, k, v, seed = (place("bf16", (193, heads, 64)) for heads in (4, 2, 2, 4))
        expected = [np.zeros(x.values.shape) for x in (q, k, v)]
        for (lo, hi), head in itertools.product(itertools.pairwise(starts), range(4)):
            query, back, keys, values = (x.values[lo:hi, head // n] for x, n in ((q, 1), (seed, 1), (k, 2), (v, 2)))
            weights = np.tril(np.exp(query @ keys.T / 8))
            weights /= weights.sum(1, keepdims=True)
            slopes = back @ values.T
            slopes = weights * (slopes - (weights * slopes).sum(1, keepdims=True)) / 8
            expected[0][lo:hi, head] = slopes @ keys
            expected[1][lo:hi, head // 2] += slopes.T @ query
            expected[2][lo:hi, head // 2] += weights.T @ back
        arguments = q, k, v, place("i32", np.array(starts))
        # The result is not saved a second time.
        self.assertEqual(len(call(*entries(source, "f_forward", grad=1), *arguments)), 2)
        # A module that is planned for long sequences takes five products.
        module = Path(harness.scratch.name, "packed.ptx")
        module.with_suffix(".tile").write_text(source)
        flags = ["--grad", "--arch", options.arch, "-DH=4", "-DG=2", "-DD=64"]
        flags += ["--like", "q=zeros:400000x4x64", "--like", "starts=zeros:13"]
        subprocess.run([options.build / "bin" / "tilec", module.with_suffix(".tile"), *flags, "-o", module], check=True)
        self.assertEqual("reduce.async" in module.read_text(), options.arch == "sm_90a")
        for found in both_passes(source, arguments, seed, options.device), both_passes(module, arguments, seed):
            for got, wanted in zip(found, expected, strict=True):
                self.assertLess(np.linalg.norm(got - wanted) / np.linalg.norm(wanted), 1e-2)


if __name__ == "__main__":
    harness.main()
