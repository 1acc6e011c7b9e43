"""`parallel` loops against loops in NumPy, on a device and on the interpreter."""

import itertools

import checks
import numpy as np
from checks import BF16, F32, libtile, options
from harness import ROOT, Placed, blank, call, dense, launch, place, softmax
from layouts import backwards, misaligned, stepped


def slices(starts, size):
    """As the loop clamps them."""
    return [slice(max(lo, 0), max(min(hi, size), 0)) for lo, hi in itertools.pairwise(starts)]


class Serving(checks.FusionTest):
    def test_experts_under_several_schedules_with_bounds_out_of_range(self):
        source = (ROOT / "examples" / "experts.tile").read_text()
        x, w = place("bf16", (300, 40)), place("bf16", (6, 24, 40))
        for rank, starts in itertools.product(range(6), ([0, 3, 3, 200, 201, 290, 300], [-9, 5, 70, 900, 400, 20, 20])):
            y, expected = blank("bf16", (300, 24)), np.full((300, 24), np.nan)
            call(checks.forced(source, rank), x, w, place("i32", np.array(starts)), y)
            for part, matrix in zip(slices(starts, 300), w.values, strict=True):
                expected[part] = x.values[part] @ matrix.T
            self.compare(y, expected, BF16)

    def test_values_that_start_the_rows_of_the_keys_share_their_buffer(self):
        source = """
func latent(q: bf16[B, H, 192], cache: bf16[P, 64, 192], table: i32[B, W], lengths: i32[B], o: out bf16[B, H, 128]):
    for b in parallel(B):
        keys = reshape(cache[table[b]], [W * 64, 192])[:lengths[b]]
        o[b] = bf16(softmax(q[b] @ keys.T / 14)) @ keys[:, :128]
"""
        table, lengths = np.array([[4, 1, 0], [2, 5, 3]]), np.array([150, 37])
        pool = place("bf16", (6, 64, 192)).values
        pool[0, 22:] = pool[2, 37:] = pool[5] = pool[3] = np.nan
        q, cache = place("bf16", (2, 13, 192)), place("bf16", pool)
        keys = [pool[row].reshape(-1, 192)[:length] for row, length in zip(table, lengths, strict=True)]
        expected = np.stack([softmax(one @ k.T / 14) @ k[:, :128] for one, k in zip(q.values, keys, strict=True)])
        for rank in range(4):
            o = blank("bf16", expected.shape)
            call(checks.forced(source, rank), q, cache, place("i32", table), place("i32", lengths), o)
            self.compare(o, expected, 5 * BF16)

    def test_one_long_cache_among_short_ones(self):
        source = (ROOT / "examples" / "paged_attention.tile").read_text()
        lengths = np.array([3, 100_000, 0, 20])
        table = np.arange(4 * 6250).reshape(4, 6250) * 7 % 50
        q, k, v = place("bf16", (4, 1, 4, 16)), place("bf16", (50, 16, 1, 16)), place("bf16", (50, 16, 1, 16))
        o, expected = blank("bf16", (4, 1, 4, 16)), np.zeros((4, 1, 4, 16))
        call(source, q, k, v, place("i32", table), place("i32", lengths), o, D=16)
        for b in np.flatnonzero(lengths):
            keys, values = (x.values[table[b]].reshape(-1, 16)[: lengths[b]] for x in (k, v))
            expected[b, 0] = softmax(q.values[b, 0] @ keys.T / 4) @ values
        self.compare(o, expected, 5 * BF16)

    def test_splits_follow_the_lengths(self):
        """A table that could hold long caches has each one split in proportion to its length."""
        source = (ROOT / "examples" / "paged_attention.tile").read_text()
        table = np.arange(8 * 6250).reshape(8, 6250) * 7 % 50
        q, k, v = place("bf16", (8, 2, 4, 128)), place("bf16", (50, 16, 2, 128)), place("bf16", (50, 16, 2, 128))
        for lengths in ([3, 2900, 0, 20, 1025, 513, 0, 16], [1100, 1025] * 4, [0] * 8):
            o, expected = blank("bf16", (8, 2, 4, 128)), np.zeros((8, 2, 4, 128))
            call(source, q, k, v, place("i32", table), place("i32", np.array(lengths)), o)
            for b, group in itertools.product(np.flatnonzero(lengths), range(2)):
                keys, values = (x.values[table[b, :200], :, group].reshape(-1, 128)[: lengths[b]] for x in (k, v))
                expected[b, group] = softmax(q.values[b, group] @ keys.T / np.sqrt(128)) @ values
            self.compare(o, expected, 5 * BF16)

    def test_large_gathered_operands_that_are_not_aligned(self):
        source = """
@grid(1)
kernel f(p: bf16[8, 128], v: bf16[P, 16, D], table: i32[8], n: i64, shift: i64, o: out f32[8, 128]):
    at, columns = arange(128), shift + arange(128)
    values = v[table[at // 16][:, None], (at % 16)[:, None], columns[None, :]]
    o[:, :] = p[:, :] @ where((at < n)[:, None], values, 0)
"""
        table, pool, p = (
            np.array([4, 1, 9, 0, -1, 2, 5, 3]),
            place("bf16", (6, 16, 117)).values,
            place("bf16", (8, 128)),
        )
        pool[3] = pool[5, 3:] = np.nan
        padded = np.pad(pool, [(0, 4), (0, 0), (16, 32)])
        for layout, shift in itertools.product((dense, misaligned, stepped, backwards), (0, -3, 5)):
            o = blank("f32", (8, 128))
            launch(source, p, place("bf16", pool, layout), place("i32", table), 99, shift, o)
            values = padded[table].reshape(128, -1)[:99, 16 + shift :][:, :128]
            self.compare(o, p.values[:, :99] @ values, 100 * F32)

    def test_a_page_is_checked_only_if_a_token_lies_on_it(self):
        self.needs_counters()  # On a GPU, a failed check ends the context.
        source = (ROOT / "examples" / "paged_attention.tile").read_text()
        table = np.zeros((2, 300), int)
        table[1, 2] = 5
        given = place("bf16", (2, 1, 4, 16)), *(place("bf16", (5, 16, 1, 16)) for _ in "kv"), place("i32", table)
        call(source, *given, place("i32", np.array([40, 32])), blank("bf16", (2, 1, 4, 16)), D=16)
        with self.assertRaisesRegex(libtile.TileError, "outside|range"):
            call(source, *given, place("i32", np.array([40, 33])), blank("bf16", (2, 1, 4, 16)), D=16)

    def test_rounds_that_are_sorted_by_length_with_ties_and_bounds_out_of_range(self):
        source = """
func f(q: bf16[B, 64, 16], k: bf16[L, 16], lengths: i32[B], y: out f32[B, 64]):
    for b in parallel(B):
        y[b, :] = sum(tanh(q[b, :, :] @ k[:lengths[b], :].T), axis=1)
"""
        lengths = np.array([0, -3, *(np.arange(448) * 7 % 40), 700])
        q, k, y = place("bf16", (451, 64, 16)), place("bf16", (30001, 16)), blank("f32", (451, 64))
        call(source, q, k, place("i32", lengths), y)
        self.assert_launches(2)
        rows = zip(q.values, lengths.clip(0), strict=True)
        self.compare(y, np.stack([np.tanh(one @ k.values[:length].T).sum(1) for one, length in rows]), 100 * F32)


class Bodies(checks.FusionTest):
    STARTS = (2, 2, 3, 140, 147, 147, 333)

    def check_body(self, lines, reference):
        """`reference` takes a round's number and slice, and `x`, and writes `y` and `z`, which start as ones."""
        source = f"""
func f(x: f32[M, 12], starts: i64[B + 1], y: inout f32[M, 12], z: inout f32[B, 12]):
    for b in parallel(B):
        lo, hi = starts[b], starts[b + 1]
        {lines}
"""
        values, expected = place("f32", (340, 12)).values, (np.ones((340, 12)), np.ones((6, 12)))
        for number, part in enumerate(slices(self.STARTS, 340)):
            reference(number, part, values, *expected)
        interpreter = libtile.Device(options.device.library, "interp")
        for device, rank in (interpreter, 0), (options.device, 0), (options.device, 3):
            given = [("f32", values), ("i64", np.array(self.STARTS)), *(("f32", np.ones(x.shape)) for x in expected)]
            arguments = [Placed(device, kind, dense, x.shape, x) for kind, x in given]
            call(checks.forced(source, rank), *arguments, device=device)
            for result, wanted in zip(arguments[2:], expected, strict=True):
                self.compare(result, wanted, 4 * F32)

    def test_reductions(self):
        def reference(b, part, x, y, z):
            z[b] = x[part].sum(0) / max(len(x[part]), 1) + np.exp(x[part].max(0, initial=-np.inf))

        self.check_body("z[b] = sum(x[lo:hi], axis=0) / max(len(x[lo:hi]), 1) + exp(max(x[lo:hi], axis=0))", reference)

    def test_a_softmax_and_a_scan_along_the_slice(self):
        def reference(b, part, x, y, z):
            y[part] = np.exp(x[part]) / np.exp(x[part]).sum(0)

        self.check_body("y[lo:hi] = softmax(x[starts[b] : starts[b + 1]], axis=0)", reference)
        self.check_body("y[lo:hi] = cumsum(x[lo:hi], axis=0)", lambda b, p, x, y, z: np.cumsum(x[p], 0, out=y[p]))

    def test_scans_that_go_backwards(self):
        def along(b, part, x, y, z):
            y[part] = x[part][::-1].cumsum(0)[::-1] * x[part]

        def across(b, part, x, y, z):
            y[part] += x[part][:, ::-1].cumsum(1)[:, ::-1]

        self.check_body("y[lo:hi] = cumsum(x[lo:hi], axis=0, reverse=true) * x[lo:hi]", along)
        self.check_body("y[lo:hi] = cumsum(x[lo:hi][::-1], axis=0)[::-1] * x[lo:hi]", along)
        self.check_body("y[lo:hi] += cumsum(x[lo:hi], reverse=true)", across)

    def test_reductions_with_a_helper(self):
        def along(b, part, x, y, z):
            z[b] = np.logaddexp.reduce(x[part]) + 2 if len(x[part]) else 2

        def across(b, part, x, y, z):
            y[part, 3] = np.logaddexp.reduce(x[part], 1)

        self.check_body("z[b] = reduce(x[lo:hi], logaddexp, axis=0) + 2", along)
        self.check_body("y[lo:hi, 3] = reduce(x[lo:hi], logaddexp, axis=1)", across)

    def test_in_place_with_positions_and_a_neighbour(self):
        def reference(b, part, x, y, z):
            y[part] += (
                np.arange(len(x[part]))[:, None] * b + np.concatenate([x[part][1:], np.zeros((1, 12))])[: len(x[part])]
            )

        self.check_body(
            "n = arange(len(x[lo:hi])); y[lo:hi] += n[:, None] * b + load(x[lo:hi][n + 1])".replace("; ", "\n        "),
            reference,
        )

    def test_extents_that_are_made_from_a_length(self):
        def reference(b, part, x, y, z):
            z[b] = (x[part][1:] * x[part][:-1]).sum(0) + (x[part].ravel() * np.arange(x[part].size)).sum() / 1e4

        flat = "sum(reshape(s, -1) * arange(len(s) * 12)) / 1e4"
        self.check_body(f"s = x[lo:hi]\n        z[b] = sum(s[1:] * s[:-1], axis=0) + {flat}", reference)

    def test_a_length_times_a_number_that_might_be_negative(self):
        def reference(b, part, x, y, z):
            z[b] = np.arange(2 * len(x[part])).sum()

        self.check_body("z[b] = sum(arange(len(x[lo:hi]) * max(B - 4, -1)))", reference)
        self.check_body("z[b] = sum(arange(len(x[lo:hi]) * min(4 - B, 1))) + 1", lambda *_: None)

    def test_atomics_on_slices_that_overlap(self):
        def reference(b, part, x, y, z):
            y[: part.stop] += x[: part.stop]

        self.check_body("atomic_add(y[:hi], x[:hi])", reference)

    def test_the_interpreter_reports_a_race(self):
        with self.assertRaisesRegex(libtile.TileError, "race: round 1 .* writes an element that round 0 writes"):
            self.check_body("y[:hi] = x[:hi]", lambda *_: None)

    def test_a_value_that_would_have_to_be_stored_is_refused(self):
        with self.assertRaisesRegex(libtile.TileError, r":5:.*cannot stay inside one kernel.*h\[lo:hi, :\]"):
            self.check_body(
                "z[b] = sum(cumsum(x[lo:hi], axis=0), axis=0)",
                lambda b, p, x, y, z: np.copyto(z[b], x[p].cumsum(0).sum(0)),
            )


if __name__ == "__main__":
    checks.main()
