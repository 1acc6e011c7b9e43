"""A forward pass that saves a part of a vocabulary's logits gives the loss and the gradients of the formula."""

import math
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
import harness  # noqa: E402
from harness import call, libtile, options, place, random  # noqa: E402

SOURCE = """
func f(x: bf16[B, M, C], w: bf16[V, C], bias: f32[V], labels: i32[B, M]) -> f32[]:
    logits = (x @ w.T + bias) / 2
    return sum(cross_entropy(logits, labels) + 0.01 * logsumexp(logits) - 0.1 * mean(logits, axis=-1))
"""
MASKED = SOURCE.replace(" - 0.1 * mean(logits, axis=-1)", "")
RESPELLED = SOURCE.replace(
    "cross_entropy(logits, labels)",
    "where(labels < 0, 0, -take_along(log_softmax(logits), maximum(labels, 0)[..., None])[..., 0])",
)


def passes(source, wrt=()):
    library = options.device.library
    return [
        libtile.Entry(library, source, {}, name=f"f_{way}", arch=options.arch, grad=1, wrt=wrt)
        for way in ("forward", "backward")
    ]


def imagined(layouts):
    """Dense tensors that lie apart, and have no memory."""
    return [
        libtile.Tensor((place + 1) << 36, kind, shape, [math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
        for place, (kind, shape) in enumerate(layouts)
    ]


def expected(x, w, bias, labels, smoothing):
    logits, counts = (x @ w.T + bias) / 2, labels >= 0
    chosen = (np.arange(len(w)) == labels[..., None]) * 1.0
    losses = (counts + 0.01) * harness.logsumexp(logits) - np.where(chosen, logits, 0).sum(-1)
    slopes = ((counts + 0.01)[..., None] * harness.softmax(logits) - chosen - smoothing / len(w)) / 2
    loss = losses.sum() - (smoothing and smoothing * logits.mean(-1).sum())
    return loss, slopes @ w, np.einsum("bmv,bmc->vc", slopes, x), slopes.sum((0, 1))


class Logits(harness.ExampleTest):
    def check_loss(self, source, depth, bias, saved):
        forward, backward = passes(source)
        classes = len(bias)
        x, w = (place("bf16", random.standard_normal((*n, depth)) / 2) for n in [(2, 3), (classes,)])
        labels = np.array([[0, classes - 1, -100], [3583, 3584, 1000]])
        arguments = x, w, place("f32", bias), place("i32", labels)
        given = call(forward, *arguments)
        self.assertEqual(max(each.view.size for each in given), max(6 * saved, 6))
        found = [given[0], *call(backward, *arguments, *given, place("f32", np.array(1.0)))]
        wanted = expected(x.values, w.values, arguments[2].values, labels, 0.1 * (source != MASKED))
        for got, want, tolerance in zip(found, wanted, [1e-4, 6e-3, 6e-3, 3e-3], strict=True):
            self.assertLess(np.linalg.norm(got.download()[0] - want) / np.linalg.norm(want), tolerance)

    def test_a_deep_product_is_saved_in_part(self):
        self.check_loss(SOURCE, 584, random.standard_normal(4133), 3584)

    def test_so_is_one_that_goes_to_log_softmax(self):
        self.check_loss(RESPELLED, 584, random.standard_normal(4133), 3584)

    def test_a_shallow_product_is_not_saved(self):
        self.check_loss(SOURCE, 24, random.standard_normal(4133), 0)

    def test_logits_that_are_far_from_zero_or_masked_by_whole_blocks(self):
        bias = random.standard_normal(4133) * 40 - 600
        bias[256:800] = -np.inf
        self.check_loss(MASKED, 584, bias, 3584)

    def test_a_weight_far_below_the_largest_of_its_block_is_not_lost(self):
        forward, backward = passes(MASKED)
        bias = 40.0 * (np.arange(4133) == 7)
        x, w = (place("bf16", np.zeros((*n, 584))) for n in [(1, 1), (4133,)])
        arguments = x, w, place("f32", bias), place("i32", np.array([[1000]]))
        slopes = call(backward, *arguments, *call(forward, *arguments), place("f32", np.array(1.0)))[2]
        self.assertAlmostEqual(slopes.download()[0][8] / (1.01 / 2 * np.exp(-20)), 1, delta=0.01)

    def test_a_grad_in_the_func_keeps_its_variable(self):
        forward, _ = passes("""
func f(x: bf16[M, C], w: f32[C, V], labels: i32[M]) -> f32[C, V]:
    narrow = bf16(w)
    return grad(sum(cross_entropy(x @ narrow, labels)), narrow)
""")
        x, labels = place("bf16", (3, 8)), np.array([0, 15, 4])
        slopes = call(forward, x, place("f32", np.zeros((8, 16))), place("i32", labels))[0]
        self.compare(slopes, x.values.T @ (1 / 16 - np.eye(16)[labels]), 4 * harness.TOLERANCE["bf16"])

    def test_both_passes_take_bounded_memory(self):
        plain = SOURCE.replace("(x @ w.T + bias) / 2", "x @ w.T")
        for source, rows, classes, most in [
            (plain, 4096, 65536, 0.9e9),
            (plain, 4800, 128256, 0.9e9),
            (SOURCE, 4800, 128256, 1.1e9),
            (SOURCE, 8192, 128256, 0.5e9),
        ]:
            forward, backward = passes(source, wrt=["x", "w"])
            shapes = [("bf16", [1, rows, 2048]), ("bf16", [classes, 2048]), ("f32", [classes]), ("i32", [1, rows])]
            given = list(forward.results(*imagined(shapes)).values())
            seeded = [*shapes, *given, ("f32", [])]
            calls = [(forward, shapes + given), (backward, [*seeded, *backward.results(*imagined(seeded)).values()])]
            workspace = max(entry.prepare(options.device, *imagined(each)).workspace_bytes for entry, each in calls)
            saved = sum(np.prod(shape) * np.dtype(harness.STORAGE[kind]).itemsize for kind, shape in given)
            self.assertLess(saved + workspace, most)


if __name__ == "__main__":
    harness.main()
