"""Sizes that only a GPU can run. Any other device gets small ones, to check this script."""

import checks
import harness
import numpy as np
from harness import ATTENTION_FACTOR, call, options, place, random

GROUPED = """
func grouped(q: bf16[B, H, S, 128], k: bf16[B, G, S, 128], v: bf16[B, G, S, 128]) -> bf16[B, H, S, 128]:
    group = arange(H) // (H // G)
    scores = where(arange(S) <= arange(S)[:, None], q @ k[:, group, :, :].T / sqrt(128), -inf)
    return bf16(softmax(scores)) @ v[:, group, :, :]
"""


class Large(checks.FusionTest):
    def size(self, large):
        return large if options.name.startswith("cuda") else large // 500

    def test_causal_attention(self):
        tokens = self.size(131072)
        q, k, v = (place("bf16", (1, heads, tokens, 128)) for heads in (2, 1, 1))
        [o] = call("attention", q, k, v)
        result, _ = o.download()
        self.assertTrue(np.isfinite(result).all())
        for row in [0, 1, 127, 128, tokens - 1, *random.integers(0, tokens, 16)]:
            expected = harness.attention(q.values[0, :, row], k.values[0, 0, : row + 1], v.values[0, 0, : row + 1])
            tolerance = ATTENTION_FACTOR * checks.BF16
            np.testing.assert_allclose(
                result[0, :, row], expected, tolerance, tolerance * expected.std(), err_msg=str(row)
            )

    def test_heads_that_share_a_tile(self):
        """Some of these ranks give loops in which `ptxas` would overwrite queries that were held in registers."""
        tokens, heads = (512, 32) if options.name.startswith("cuda") else (16, 4)
        q, k, v = (place("bf16", (1, each, tokens, 128)) for each in (heads, heads // 4, heads // 4))
        expected = harness.attention(q.values, *(np.repeat(each.values, 4, axis=1) for each in (k, v)), CAUSAL=True)
        for rank in range(16):
            with self.subTest(rank=rank):
                [o] = call(checks.forced(GROUPED, rank), q, k, v)
                self.compare(o, expected, ATTENTION_FACTOR * checks.BF16)

    def test_scan(self):
        x = place("i32", random.integers(-9, 10, self.size(30_000_001)))
        [y] = call("func f(x: i32[N]) -> i32[N]:\n    return cumsum(x)", x)
        self.compare(y, np.cumsum(x.values))


if __name__ == "__main__":
    checks.main()
