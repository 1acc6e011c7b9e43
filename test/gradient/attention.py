"""The derived gradient of attention, whose five products share one kernel, is right at every size."""

import subprocess
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
import harness  # noqa: E402
from harness import call, open_entry, options, place, random  # noqa: E402

SOURCE = """
func f[D = 64, WINDOW = 0](q: bf16[H, S, D], k: bf16[G, L, D], v: bf16[G, L, D]) -> bf16[H, S, D]:
    group, behind = arange(H) // (H // G), arange(S)[:, None] - arange(L)
    scores = q @ k[group].T / sqrt(D)
    return bf16(softmax(where((0 <= behind) & (behind < WINDOW), scores, -inf) if WINDOW else scores)) @ v[group]
"""


def passes(*flags):
    """Both, as they are planned for long sequences, and whether they add atomically."""
    source, module = (Path(harness.scratch.name, name) for name in ("f.tile", "".join([*flags, ".ptx"])))
    source.write_text(SOURCE)
    command = [options.build / "bin" / "tilec", source, "--grad", "--arch", options.arch, *flags, "-o", module]
    subprocess.run([*command, "--like", "q=zeros:64x2048x64", "--like", "k=zeros:32x2048x64"], check=True)
    return open_entry(module, "f_forward"), open_entry(module, "f_backward"), "reduce.async" in module.read_text()


def expected(q, k, v, seed, window):
    repeats = len(q) // len(k)
    keys, values = (np.repeat(x, repeats, axis=0) for x in (k, v))
    behind = np.arange(q.shape[1])[:, None] - np.arange(k.shape[1])
    weights = np.exp(q @ keys.mT / 8) * (((behind >= 0) & (behind < window)) if window else 1)
    weights /= np.maximum(weights.sum(-1, keepdims=True), 1e-300)
    slopes = seed @ values.mT
    slopes = weights * (slopes - (weights * slopes).sum(-1, keepdims=True)) / 8
    dk, dv = (x.reshape(len(k), repeats, *k.shape[1:]).sum(1) for x in (slopes.mT @ q, weights.mT @ seed))
    return slopes @ keys, dk, dv


class Attention(harness.ExampleTest):
    def check_sizes(self, forward, backward, window):
        for heads, groups, queries, keys in [(2, 1, 150, 270), (2, 2, 270, 131), (3, 1, 5, 3)]:
            shapes = [(heads, queries, 64), (groups, keys, 64), (groups, keys, 64), (heads, queries, 64)]
            *arguments, seed = tensors = [place("bf16", random.standard_normal(shape)) for shape in shapes]
            gradients = call(backward, *arguments, *call(forward, *arguments), seed)
            for got, wanted in zip(gradients, expected(*(x.values for x in tensors), window), strict=True):
                with self.subTest(sizes=shapes[:2]):
                    self.assertLess(np.linalg.norm(got.download()[0] - wanted) / np.linalg.norm(wanted), 1e-2)

    def test_five_products(self):
        for window in 0, 100:
            forward, backward, adds = passes(f"-DWINDOW={window}")
            self.assertEqual(adds, options.arch == "sm_90a")
            self.check_sizes(forward, backward, window)

    def test_seven_products_if_the_bits_must_be_the_same(self):
        forward, backward, adds = passes("-DWINDOW=100", "--deterministic")
        self.assertFalse(adds)
        self.check_sizes(forward, backward, 100)


if __name__ == "__main__":
    harness.main()
