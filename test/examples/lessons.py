"""The examples that teach one thing each agree with NumPy, at awkward sizes, dense and strided."""

import itertools
import re

import harness
import numpy as np
from harness import ATTENTION_FACTOR, TOLERANCE, blank, call, launch, place, random
from layouts import backwards, dense, misaligned, transposed
from numpy.lib.stride_tricks import sliding_window_view

F32, BF16 = TOLERANCE["f32"], TOLERANCE["bf16"]


def philox(seed, index):
    """The first word of Philox4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3"."""
    words = [index.astype(np.uint64), *np.zeros((3, len(index)), np.uint64)]
    key = [seed % 2**32, seed >> 32]
    for _ in range(10):
        first, second = words[0] * np.uint64(0xD2511F53), words[2] * np.uint64(0xCD9E8D57)
        words = [second >> 32 ^ words[1] ^ key[0], second % 2**32, first >> 32 ^ words[3] ^ key[1], first % 2**32]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return words[0]


def flip(x):
    return x.swapaxes(-1, -2)


def causal(q, k, v):
    """Tokens come before heads, and the queries are the last tokens."""
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], axis=1) for x in (k, v))
    seen = np.arange(len(k)) <= np.arange(len(q))[:, None] + len(k) - len(q)
    scores = np.where(seen, np.einsum("shd,lhd->hsl", q, k) / np.sqrt(q.shape[2]), -np.inf)
    return np.einsum("hsl,lhd->shd", harness.softmax(scores), v) if len(q) and len(k) else np.zeros(q.shape)


class Lessons(harness.ExampleTest):
    def test_every_example_has_a_test(self):
        for source in (harness.ROOT / "examples").glob("*.tile"):
            self.assertTrue(source.stem in harness.EXAMPLES or hasattr(self, f"test_{source.stem}"), source)

    def test_the_tutorial_quotes_the_examples(self):
        sources = [source.read_text() for source in (harness.ROOT / "examples").glob("*.tile")]
        listings = re.findall(r"```python\n(.*?)```", (harness.ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
        self.assertEqual(len(listings), 6)
        for listing in listings:
            self.assertTrue(any(listing in source for source in sources), listing)

    def test_matrix_add(self):
        for shape, layout in [((37, 260), dense), ((131, 19), transposed), ((1, 1), misaligned)]:
            a, b, c = place("f32", shape, layout), place("f32", shape), blank("f32", shape, layout)
            launch("matrix_add", a, b, c)
            self.compare(c, a.values + b.values, F32)

    def test_transpose(self):
        for shape, layout in [((68, 132), dense), ((77, 5), backwards)]:
            x, y = place("f32", shape, layout), blank("f32", shape[::-1])
            launch("transpose", x, y)
            self.compare(y, x.values.T)

    def test_reverse(self):
        for size, layout in [(1, dense), (1024, dense), (2501, dense), (1030, misaligned), (77, backwards)]:
            x = place("f32", (size,), layout)
            launch("reverse", x)
            self.compare(x, x.values[::-1])

    def test_count(self):
        for size, wanted, layout in [(9001, 0, dense), (77, 2, backwards)]:
            x, total = place("i32", random.integers(0, 4, size), layout), place("i32", np.array(5))
            launch("count", x, wanted, total)
            self.compare(total, 5 + np.sum(x.values == wanted))

    def test_sum(self):
        for size, programs, layout in [(20001, 3, dense), (77, 5, misaligned), (0, 1, dense)]:
            x, parts, total = place("f32", random.random(size), layout), blank("f32", (programs,)), blank("f32", ())
            launch("sum", x, parts, name="partial_sums")
            launch("sum", parts, total, name="final_sum")
            self.compare(total, x.values.sum(), F32)

    def test_scan(self):
        for shape, layout in [((3, 2500), dense), ((5, 77), transposed)]:
            x, y = place("f32", shape, layout), blank("f32", shape)
            launch("scan", x, y)
            self.compare(y, x.values.cumsum(axis=1), F32)

    def test_sort(self):
        for shape, layout in [((3, 256), dense), ((5, 77), backwards)]:
            x = place("f32", random.integers(-40, 40, shape) / 8, layout)
            y, origin = blank("f32", shape), blank("i32", shape)
            launch("sort", x, y, origin)
            self.compare(y, np.sort(x.values))
            self.compare(origin, np.argsort(x.values, kind="stable"))

    def test_histogram(self):
        for size, bins, layout in [(2501, 32, dense), (77, 7, misaligned)]:
            x, counts = place("i32", random.integers(-2, bins + 2, size), layout), place("i32", np.ones(bins))
            launch("histogram", x, counts)
            self.compare(counts, 1 + (x.values[:, None] == np.arange(bins)).sum(axis=0))

    def test_conv1d(self):
        for size, width, layout in [(2501, 7, dense), (77, 77, backwards)]:
            x, w, y = place("f32", (size,), layout), place("f32", (width,)), blank("f32", (size - width + 1,))
            launch("conv1d", x, w, y)
            self.compare(y, np.correlate(x.values, w.values), 4 * F32)

    def test_conv2d(self):
        for shape, side, layout in [((19, 77), 3, dense), ((9, 4), 5, transposed)]:
            image, taps, result = place("f32", shape, layout), place("f32", (side, side)), blank("f32", shape)
            launch("conv2d", image, taps, result)
            windows = sliding_window_view(np.pad(image.values, side // 2), (side, side))
            self.compare(result, (windows * taps.values).sum(axis=(2, 3)), F32)

    def test_layer_norm(self):
        for shape, layout in [((5, 1000), dense), ((7, 77), transposed)]:
            x, y = place("bf16", random.normal(30, 2, shape), layout), blank("bf16", shape)
            weight, bias = place("bf16", shape[1:]), place("bf16", shape[1:])
            launch("layer_norm", x, weight, bias, y)
            normal = (x.values - x.values.mean(1, keepdims=True)) / np.sqrt(x.values.var(1, keepdims=True) + 1e-5)
            self.compare(y, normal * weight.values + bias.values, BF16)

    def test_dropout(self):
        for size, seed, layout in [(2501, 7, dense), (77, 2**40 + 3, backwards)]:
            x, y = place("f32", (size,), layout), blank("f32", (size,))
            launch("dropout", x, 0.25, seed, y)
            kept = (philox(seed, np.arange(size)) >> 8) / 2**24 >= 0.25
            self.compare(y, np.where(kept, x.values / 0.75, 0), F32)

    def test_linear_attention(self):
        for shape, layout in [((1, 2, 200, 64), dense), ((2, 1, 77, 24), misaligned)]:
            q, k, v = (place("bf16", shape, layout) for _ in range(3))
            launch("linear_attention", q, k, v, o := blank("bf16", shape))
            self.compare(o, np.tril(q.values @ flip(k.values)) @ v.values, ATTENTION_FACTOR * BF16)

    def test_naive_attention(self):
        for (*heads, rows, keys, depth), layout in [((2, 2, 136, 200, 64), dense), ((1, 1, 9, 77, 24), misaligned)]:
            q, k, v = (place("bf16", (*heads, count, depth), layout) for count in (rows, keys, keys))
            s, o = blank("bf16", (*heads, rows, keys)), blank("bf16", (*heads, rows, depth))
            launch("naive_attention", q, k, s, name="scores")
            launch("naive_attention", s, name="weights")
            launch("naive_attention", s, v, o, name="mix")
            # It rounds the scores too, of which the largest are near 4.
            self.compare(o, harness.attention(q.values, k.values, v.values), 2 * ATTENTION_FACTOR * BF16)

    def test_attn_backward(self):
        cases = [((1, 2, 268, 136, 64), dense), ((1, 2, 140, 200, 128), dense), ((2, 1, 41, 19, 24), misaligned)]
        for ((*heads, rows, keys, depth), layout), causal in itertools.product(cases, (False, True)):
            q, k, v, do = (place("bf16", (*heads, count, depth), layout) for count in (rows, keys, keys, rows))
            visible = np.tri(rows, keys, dtype=bool) | (not causal)
            scores = np.where(visible, q.values @ flip(k.values) / np.sqrt(depth), -np.inf)
            p = harness.softmax(scores)
            o, lse = blank("bf16", q.values.shape), blank("f32", (*heads, rows))
            launch("attn_backward", q, k, v, o, lse, name="forward", CAUSAL=causal)
            dq, dk, dv = (blank("bf16", each.values.shape) for each in (q, k, v))
            launch("attn_backward", q, k, v, o, lse, do, dq, dk, dv, name="backward", CAUSAL=causal)
            self.compare(o, p @ v.values, ATTENTION_FACTOR * BF16)
            self.compare(lse, harness.logsumexp(scores) / np.log(2), F32)
            # A causal row can nearly cancel, so the reference takes `o` as it was rounded.
            centre = (do.values * o.download()[0]).sum(-1, keepdims=True)
            ds = p * (do.values @ flip(v.values) - centre) / np.sqrt(depth)
            for output, expected in [(dq, ds @ k.values), (dk, flip(ds) @ q.values), (dv, flip(p) @ do.values)]:
                result, untouched = output.download()
                self.assertTrue(untouched)
                # The first row of a causal dq is zero, but for the rounding of its f32 sums.
                scale = abs(expected) + np.sqrt(np.mean(expected**2, axis=-1, keepdims=True))
                np.testing.assert_array_less(abs(result - expected), ATTENTION_FACTOR * BF16 * scale + 4 * F32)

    def test_paged_decode(self):
        for group, page, depth, layout in [(16, 32, 128, dense), (3, 10, 24, misaligned)]:
            lengths, table = [1, 2 * page, 3 * page - 3], random.permutation(9).reshape(3, 3)
            q = place("bf16", (3, 2, group, depth), layout)
            caches = harness.bf16(random.standard_normal((2, 3, 2, 3 * page, depth)))
            pools = np.full((2, 9, 2, page, depth), np.nan)
            for b, length in enumerate(lengths):
                for at in range(length):
                    pools[:, table[b, at // page], :, at % page] = caches[:, b, :, at]
            k, v, o = place("bf16", pools[0], layout), place("bf16", pools[1], layout), blank("bf16", q.values.shape)
            launch("paged_decode", q, k, v, place("i32", table), place("i32", np.array(lengths)), o)
            expected = [harness.attention(q.values[b], *caches[:, b, :, :length]) for b, length in enumerate(lengths)]
            self.compare(o, np.array(expected), ATTENTION_FACTOR * BF16)

    def test_packed_attention(self):
        starts = [0, 0, 150, 151, 151, 190]
        q, k, v = (place("bf16", (190, heads, 64)) for heads in (4, 2, 2))
        (o,) = call("packed_attention", q, k, v, place("i32", np.array(starts)))
        parts = [causal(*(x.values[lo:hi] for x in (q, k, v))) for lo, hi in itertools.pairwise(starts)]
        self.compare(o, np.concatenate(parts), BF16 * ATTENTION_FACTOR)

    def test_paged_attention(self):
        """Pages that are unused hold NaN, and need not exist."""
        lengths, table = [37, 0, 64, 1], np.full((4, 5), -1)
        keys, values = np.full((2, 9, 16, 2, 64), np.nan)
        pages, sequences = iter(random.permutation(9)), []
        for row, length in zip(table, lengths, strict=True):
            sequences.append([place("bf16", (length, 2, 64)).values for _ in "kv"])
            for first in range(0, length, 16):
                row[first // 16] = page = next(pages)
                for cache, tokens in zip((keys, values), sequences[-1], strict=True):
                    cache[page, : min(length - first, 16)] = tokens[first : first + 16]
        q, o = place("bf16", (4, 2, 4, 64)), blank("bf16", (4, 2, 4, 64))
        caches = place("bf16", keys), place("bf16", values)
        launch("paged_attention", q, *caches, place("i32", table), place("i32", np.array(lengths)), o)
        rows = [causal(query.reshape(1, 8, 64), *tokens) for query, tokens in zip(q.values, sequences, strict=True)]
        self.compare(o, np.reshape(rows, q.values.shape), BF16 * ATTENTION_FACTOR)

    def test_experts(self):
        starts = [0, 3, 3, 200, 201, 300]
        x, w, y = place("bf16", (300, 200)), place("bf16", (5, 24, 200)), blank("bf16", (300, 24))
        launch("experts", x, w, place("i32", np.array(starts)), y)
        parts = [x.values[lo:hi] @ w.values[e].T for e, (lo, hi) in enumerate(itertools.pairwise(starts))]
        self.compare(y, np.concatenate(parts), BF16)

    def test_attention(self):
        for heads, groups, queries, keys, layout in [(4, 2, 70, 141, dense), (3, 1, 1, 300, misaligned)]:
            q = place("bf16", (2, heads, queries, 32), layout)
            k, v = (place("bf16", (2, groups, keys, 32), layout) for _ in range(2))
            k_all, v_all = (each.values.repeat(heads // groups, axis=1) for each in (k, v))
            for causal in (False, True):
                visible = np.tri(queries, keys, keys - queries, dtype=bool) | (not causal)
                weights = harness.softmax(np.where(visible, q.values @ flip(k_all) / np.sqrt(32), -np.inf))
                [o] = call("attention", q, k, v, CAUSAL=causal)
                self.compare(o, weights @ v_all, ATTENTION_FACTOR * BF16)

    def test_linear_gelu(self):
        for layout in (dense, transposed):
            x, w, bias = (place("bf16", shape, layout) for shape in [(77, 72), (72, 136), (136,)])
            [y] = call("linear_gelu", x, w, bias)
            self.compare(y, harness.gelu(x.values @ w.values + bias.values), BF16)

    def test_swiglu(self):
        for layout in (dense, misaligned):
            x, gate, up = (place("bf16", shape, layout) for shape in [(77, 72), (72, 136), (72, 136)])
            [y] = call("swiglu", x, gate, up)
            gated = x.values @ gate.values
            self.compare(y, gated * harness.sigmoid(gated) * (x.values @ up.values), BF16)

    def test_add_rms_norm(self):
        for shape, layout in [((9, 1000), dense), ((77, 45), backwards), ((2, 20001), dense)]:
            x, residual, weight = (place("bf16", each, layout) for each in [shape, shape, shape[1:]])
            normed, stream = call("add_rms_norm", x, residual, weight, 0.5)
            total = harness.bf16(x.values + residual.values).astype(np.float64)
            self.compare(stream, total)
            self.compare(normed, total / np.sqrt(np.mean(total**2, 1, keepdims=True) + 0.5) * weight.values, BF16)

    def test_cross_entropy(self):
        for (rows, classes), layout in [((77, 10), dense), ((9, 1001), transposed), ((3, 50257), dense)]:
            logits, labels = place("bf16", (rows, classes), layout), random.integers(0, classes, rows)
            [loss] = call("cross_entropy", logits, place("i64", labels))
            self.compare(loss, harness.logsumexp(logits.values) - logits.values[np.arange(rows), labels], F32)


if __name__ == "__main__":
    harness.main()
