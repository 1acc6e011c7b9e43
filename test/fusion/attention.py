"""Attention and its variants are right, are one kernel or two, and need memory linear in the sequence."""

import ctypes
from dataclasses import dataclass

import checks
import harness
import numpy as np
from checks import BF16, counted
from harness import ATTENTION_FACTOR, TOLERANCE, call, libtile, options, place, random, softmax

SOURCE = """
func attention[T = bf16, D = 64](q: T[B, H, S, D], k: T[B, G, L, D], v: T[B, G, L, D], {more}) -> {results}:
    group = arange(H) // max(H // G, 1)
    keys, values = {heads}
    s = q @ keys.T / sqrt(D)
    distance = arange(S)[:, None] + (L - S) - arange(L)[None, :]
    {body}
"""
WINDOW, LONG = 50, 131072
CAUSAL = "s = where(distance >= 0, s, -inf)"


@dataclass
class Variant:
    """`weights` takes the scores, each key's distance behind its query, and the values of `more`."""

    body: str
    weights: object = lambda s, distance: softmax(s)
    more: str = ""
    kind: str = "bf16"
    depth: int = 32
    heads: tuple = (2, 2)
    results: str = "T[B, H, S, D]"
    extra: object = None  # From S and L to the type and the shape of `more`.

    @property
    def source(self):
        grouped = self.heads[0] != self.heads[1]
        lines = [line.strip() for line in self.body.split(";")]
        lines += [] if "return" in self.body else ["return T(softmax(s)) @ values"]
        heads = "k[:, group, :, :], v[:, group, :, :]" if grouped else "k, v"
        text = SOURCE.format(more=self.more, results=self.results, heads=heads, body="\n    ".join(lines))
        return text if grouped else text.replace("G", "H")

    def operands(self, queries, keys):
        shapes = [(1, self.heads[0], queries, self.depth), *[(1, self.heads[1], keys, self.depth)] * 2]
        return [(self.kind, shape) for shape in shapes] + ([self.extra(queries, keys)] if self.extra else [])


def masked(s, visible):
    return softmax(np.where(visible, s, -np.inf))


def causal(s, distance):
    return masked(s, distance >= 0)


VARIANTS = {
    "plain": Variant("s = s"),
    "causal": Variant(CAUSAL, causal),
    "sliding window": Variant(
        f"s = where((0 <= distance) & (distance < {WINDOW}), s, -inf)",
        lambda s, distance: masked(s, (0 <= distance) & (distance < WINDOW)),
    ),
    "ALiBi": Variant(
        f"s = s - exp2(-8.0 * (arange(H) + 1) / H)[:, None, None] * distance; {CAUSAL}",
        lambda s, distance: causal(s - np.array([2.0**-4, 2.0**-8])[:, None, None] * distance, distance),
    ),
    "soft cap": Variant(f"s = 2 * tanh(s / 2); {CAUSAL}", lambda s, distance: causal(2 * np.tanh(s / 2), distance)),
    "bias": Variant(
        "s = s + bias", lambda s, _, bias: softmax(s + bias), "bias: T[S, L]", extra=lambda s, keys: ("bf16", (s, keys))
    ),
    "documents": Variant(
        "s = where(ids[arange(S) + (L - S)][:, None] == ids[None, :], s, -inf)",
        lambda s, _, ids: masked(s, ids[-s.shape[2] :, None] == ids),
        "ids: i32[L]",
        extra=lambda _, keys: ("i32", (keys,)),
    ),
    "grouped heads": Variant(CAUSAL, causal, heads=(4, 2)),
    "heads left over": Variant(CAUSAL, causal, heads=(5, 2)),
    "more key heads than query heads": Variant(CAUSAL, causal, heads=(1, 2)),
    "sigmoid": Variant("return T(sigmoid(s - 2)) @ values", lambda s, _: harness.sigmoid(s - 2)),
    "80 wide": Variant(CAUSAL, causal, depth=80, heads=(1, 1)),
    "96 wide": Variant(CAUSAL, causal, depth=96, heads=(1, 1)),
    "256 wide": Variant(CAUSAL, causal, depth=256, heads=(1, 1)),
    "f16": Variant(CAUSAL, causal, kind="f16"),
    "f32": Variant(CAUSAL, causal, kind="f32", depth=16, heads=(1, 1)),
    "by hand": Variant(
        "e = exp(s - max(s, axis=-1, keepdims=true)); return T(e / sum(e, axis=-1, keepdims=true)) @ values"
    ),
    "divided last": Variant(
        "e = exp(s - max(s, axis=3)[..., None]); return T(e) @ values / sum(e, axis=3)[..., None]",
    ),
    "in base 2, by a reciprocal": Variant(
        "s = s * log2(exp(1.0)); e = exp2(s - max(s, axis=-1, keepdims=true));"
        "return T(1 / sum(e, axis=-1, keepdims=true) * e) @ values"
    ),
    "scaled after the shift, with rows of -1e30": Variant(
        "s = where(distance >= 150, s, -1e30); e = exp2((s - max(s, axis=-1, keepdims=true)) * 1.442695);"
        "return T(e) @ values / sum(e, axis=-1, keepdims=true)",
        lambda s, distance: softmax(np.where(distance >= 150, s, -1e30)),
    ),
    "through the logsumexp": Variant("return T(exp(s - logsumexp(s)[..., None])) @ values"),
    "masked after the exponential": Variant(
        "e = where(distance >= 0, exp(s - max(s, axis=-1, keepdims=true)), 0);"
        "return T(e / sum(e, axis=-1, keepdims=true)) @ values",
        causal,
    ),
    "with its logsumexp": Variant(
        f"{CAUSAL}; return T(softmax(s)) @ values, logsumexp(s)", causal, results="(T[B, H, S, D], f32[B, H, S])"
    ),
}


class Attention(checks.FusionTest):
    def attend(self, variant, queries, keys):
        arguments = [
            place(kind, np.sort(random.integers(0, 4, shape)) if kind == "i32" else shape)
            for kind, shape in variant.operands(queries, keys)
        ]
        results = call(variant.source, *arguments)
        self.assert_launches(1, 2)

        q, k, v, *more = (each.values for each in arguments)
        heads, groups = variant.heads
        group = np.arange(heads) // max(heads // groups, 1)
        k, v = (np.pad(each, [(0, 0), (0, heads), (0, 0), (0, 0)])[:, group] for each in (k, v))  # 0 beyond G.
        s = q @ k.swapaxes(2, 3) / np.sqrt(variant.depth)
        distance = np.arange(queries)[:, None] + keys - queries - np.arange(keys)
        self.compare(results[0], variant.weights(s, distance, *more) @ v, ATTENTION_FACTOR * TOLERANCE[variant.kind])
        for result in results[1:]:
            self.compare(result, harness.logsumexp(np.where(distance >= 0, s, -np.inf)), checks.F32)

    def test_variants(self):
        for name, variant in VARIANTS.items():
            with self.subTest(name):
                self.attend(variant, 70, 203)

    def test_memory_is_linear(self):
        """The plan is only prepared, so the tensors are never touched."""
        library, size = options.device.library, 4 * LONG * 256
        buffers = [library.create("tile_buffer_create", options.device.handle, size) for _ in range(3)]
        read, *written = (library.get("tile_buffer_data", ctypes.c_void_p, each) for each in buffers)

        def tensor(address, kind, shape):
            strides = [int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
            return libtile.Tensor(address, kind, shape, [0, 1] if shape == (LONG, LONG) else strides)

        for name, variant in VARIANTS.items():
            with self.subTest(name):
                entry = harness.entry_of(variant.source)
                arguments = [tensor(read, *each) for each in variant.operands(LONG, LONG)]
                results = [tensor(written[n], *each) for n, each in enumerate(entry.results(*arguments).values())]
                plan = entry.prepare(options.device, *arguments, *results)
                self.assertLessEqual(plan.workspace_bytes, 16 * LONG * variant.heads[0] * variant.depth)

    def test_masked_blocks_are_skipped(self):
        self.needs_counters()
        flops = {}
        for name in ("plain", "causal", "sliding window"):
            self.attend(Variant(VARIANTS[name].body, VARIANTS[name].weights, heads=(1, 1)), 1024, 1024)
            flops[name] = counted("tensor_core_flops")
        self.assertGreaterEqual(flops["plain"], 4 * 1024 * 1024 * 32)
        self.assertLess(flops["causal"], 0.7 * flops["plain"])
        self.assertLess(flops["sliding window"], 0.4 * flops["plain"])

    def test_decoding_packs_heads_and_splits_the_keys(self):
        self.attend(Variant(CAUSAL, causal, depth=64, heads=(16, 2)), 1, 4001)
        self.assert_launches(2)
        if checks.is_simulated():
            cache = 2 * 2 * 4001 * 64 * 2  # Each of 8 heads would read all of it, if they were not packed.
            self.assertLess(counted("global_load_bytes"), 2 * cache)
            self.assertLess(counted("workspace_bytes"), cache)

    def test_heads_wider_than_an_accumulator(self):
        for depth in (320, 512, 576):
            for rank in range(3):
                with self.subTest(depth=depth, rank=rank):
                    q, k, v = (place("bf16", (1, 1, length, depth)) for length in (70, 203, 203))
                    [o] = call(checks.forced(VARIANTS["plain"].source, rank), q, k, v)
                    self.compare(o, harness.attention(q.values, k.values, v.values), ATTENTION_FACTOR * BF16)

    def test_a_head_size_that_is_known_only_at_launch(self):
        source = VARIANTS["plain"].source.replace(", D = 64", "")
        for depth in (24, 136):
            q, k, v = (place("bf16", (1, 1, length, depth)) for length in (70, 203, 203))
            [o] = call(source, q, k, v)
            self.assert_launches(1, 2)
            self.compare(o, harness.attention(q.values, k.values, v.values), ATTENTION_FACTOR * BF16)


class Shared(checks.FusionTest):
    def test_a_split_keeps_together_the_sums_that_share_a_running_maximum(self):
        source = """
func f(q: bf16[S, 16], k: bf16[L, 16], w: bf16[L]) -> f32[S]:
    weights = bf16(softmax(q @ k.T / 4))
    return max(weights @ k, axis=1) + weights @ w
"""
        q, w = place("bf16", (5, 16)), place("bf16", (900,))
        k = place("bf16", random.standard_normal((900, 16)) * np.linspace(0.5, 2, 900)[:, None])
        weights = softmax(q.values @ k.values.T / 4)
        for rank in range(0, 24, 2):
            [y] = call(checks.forced(source, rank), q, k, w)
            self.compare(y, (weights @ k.values).max(1) + weights @ w.values, 2 * BF16)

    def test_wide_keys_that_are_the_values_too_fit_in_shared_memory(self):
        source = """
func f(x: f64[B, S, 64], n: i32[B], y: out f64[B, S, 64]):
    for b in parallel(B):
        s, at = x[b, :n[b]], arange(len(x[b, :n[b]]))
        y[b, :n[b]] = softmax(where(abs(at - at[:, None]) < 9, s @ s.T / 8, -inf)) @ s
"""
        x, at = place("f64", (1, 192, 64)), np.arange(192)
        scores = np.where(abs(at - at[:, None]) < 9, x.values @ x.values.swapaxes(1, 2) / 8, -np.inf)
        for rank in range(4):
            y = harness.blank("f64", x.values.shape)
            call(checks.forced(source, rank), x, place("i32", np.array([192])), y)
            self.compare(y, softmax(scores) @ x.values, 1e-12)


if __name__ == "__main__":
    checks.main()
