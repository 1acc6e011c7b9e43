"""Awkward products still use tensor cores, and contiguous accesses are coalesced, by the simulator's counters."""

import itertools

import harness
import numpy as np
from harness import blank, launch, place, random
from layouts import backwards, dense, misaligned, sliced, stepped, transposed

SECTOR = 32
EXTENTS = [(16, 16, 16), (17, 19, 23), (65, 33, 100)]
PRODUCT = """
@grid(1)
kernel product[T = f16, M = 1, N = 1, K = 1](a: T[2, M, K], b: T[2, K, N], at: T[K, M], bt: T[N, K],
                                             rows: i32[M], ks: i32[K], c: out f32[{batch}M, N]):
    c[...] = {formula}
"""
COPY = """
@grid(cdiv(M, BM), cdiv(N, BN))
kernel copy[T = f32, BM = 1, BN = 1](x: T[M, N], order: i32[M], y: out T[M, N]):
    rows, cols = program_id(0) * BM + arange(BM), program_id(1) * BN + arange(BN)
    {statement}
"""
FLAT = """
@grid(1)
kernel flat(x: f32[N], y: out f32[N]):
    i = {index}
    {statement}
"""
ADVANCING = [
    "for _ in range(N // 4096):\n        y[i] = x[i]\n        i += 4096",
    "while i[0, 0] < N:\n        y[i] = x[i]\n        i += 4096",
    "if N > 4096:\n        i += 4096\n    y[i] = x[i]",
]
TURN = """
@grid(1)
kernel turn(x: f32[256, 256], y: out f32[256, 256]):
    y[...] = x[...].T
"""
CORNER = """
@grid(1)
kernel corner[T = f16, R = 1, C = 1](x: T[M, N], y: out T[P, Q]):
    y[:R, :{width}] = {formula}
"""
PLAIN = "y[rows, cols] = x[rows, cols]"


def pitched(new, shape):
    """Each row starts on a sector, whatever its length."""
    return new((shape[0], shape[1] + -shape[1] % SECTOR))[:, : shape[1]]


class Products(harness.ExampleTest):
    def multiply(self, formula, reference, layout=dense, extents=EXTENTS):
        for (m, n, k), kind in zip(extents, ["bf16", "f16", "bf16"], strict=False):
            with self.subTest(formula, extents=(m, n, k), layout=layout.__name__):
                shapes = {"a": (2, m, k), "b": (2, k, n), "at": (k, m), "bt": (n, k)}
                inputs = {name: place(kind, random.integers(-3, 4, shape), layout) for name, shape in shapes.items()}
                picks = {"rows": random.permutation(m), "ks": random.permutation(k)}
                expected = reference(**{name: each.values for name, each in inputs.items()}, **picks)
                source = PRODUCT.format(formula=formula, batch="2, " * (expected.ndim - 2))
                c = blank("f32", expected.shape)
                counters = launch(source, *inputs.values(), *(place("i32", each) for each in picks.values()), c)
                self.compare(c, expected)
                self.assertGreaterEqual(counters["tensor_core_flops"], 2 * expected.size * k)

    def test_odd(self):
        self.multiply("a[0, ...] @ b[1, ...]", lambda a, b, **_: a[0] @ b[1])

    def test_transposed(self):
        self.multiply("at[...].T @ bt[...].T", lambda at, bt, **_: at.T @ bt.T)

    def test_batched(self):
        self.multiply("a[...] @ b[...]", lambda a, b, **_: a @ b)
        self.multiply("a[...] @ bt[...].T", lambda a, bt, **_: a @ bt.T, extents=EXTENTS[1:2])

    def test_gathered(self):
        self.multiply("a[0, rows[:], :] @ b[0, ks[:], :]", lambda a, b, rows, ks, **_: a[0, rows] @ b[0, ks])

    def test_computed(self):
        self.multiply("T(a[0, ...] + 1) @ T(bt[...] * 2).T", lambda a, bt, **_: (a[0] + 1) @ (bt * 2).T)

    def test_misaligned_and_strided(self):
        for layout in (misaligned, transposed, stepped, backwards):
            self.multiply("a[0, ...] @ b[1, ...]", lambda a, b, **_: a[0] @ b[1], layout, EXTENTS[1:2])


class Accesses(harness.ExampleTest):
    def assert_coalesced(self, counters, load=1.0, store=1.0):
        """The sectors that were touched may be this many times the bytes that were wanted."""
        for way, waste in (("load", load), ("store", store)):
            self.assertGreater(counters[f"global_{way}_bytes"], 0)
            self.assertLessEqual(
                counters[f"global_{way}_sectors"] * SECTOR, waste * counters[f"global_{way}_bytes"], way
            )

    def copy(self, kind, shape, block, waste=1.0, layout=dense, statement=PLAIN, reference=lambda x, order: x):
        with self.subTest(statement, kind=kind, shape=shape, block=block, layout=layout.__name__):
            x, y, order = place(kind, shape, layout), blank(kind, shape, layout), random.permutation(shape[0])
            source = COPY.format(statement=statement)
            counters = launch(source, x, place("i32", order), y, BM=block[0], BN=block[1])
            self.compare(y, reference(x.values, order))
            self.assert_coalesced(counters, waste, waste)

    def test_blocks_of_any_size(self):
        for kind, block in [("f32", (16, 64)), ("bf16", (3, 96)), ("f32", (7, 24)), ("bf16", (1, 1008))]:
            self.copy(kind, (21, 576), block)

    def test_columns_are_contiguous(self):
        self.copy("f32", (128, 37), (64, 16), layout=transposed)

    def test_rows_with_margins(self):
        self.copy("f32", (21, 256), (5, 64), layout=sliced)

    # A warp that moves one element a lane, from an odd address, touches one sector more than it fills:
    # five for 4-byte elements, and three for 2-byte ones. The ends of rows add a little.

    def test_misaligned(self):
        self.copy("f32", (16, 512), (4, 128), 1.25, misaligned)
        self.copy("bf16", (16, 512), (4, 128), 1.5, misaligned)

    def test_odd_rows(self):
        self.copy("f32", (21, 1001), (3, 100), 1.3)

    def test_rows_that_are_not_whole_vectors(self):
        """Rows start on sectors, so only the last sector of each may be partly wasted."""
        sizes = [("bf16", 16, 257), ("f16", 16, 260), ("f16", 5, 300), ("bf16", 3, 516), ("f16", 1, 4100)]
        sizes += [("f32", 16, 130), ("f32", 7, 257), ("f32", 16, 258), ("i8", 16, 520)]
        for (kind, rows, columns), spare in itertools.product(sizes, (0, 1)):
            with self.subTest(kind=kind, rows=rows, columns=columns, spare=spare):
                # The tensor's own rows are whole vectors, or else end with the tile's.
                shape = (rows, columns + spare * (-columns % 32))
                x, y = place(kind, random.integers(-9, 9, shape), pitched), blank(kind, shape, pitched)
                counters = launch(CORNER.format(width="C", formula="x[:R, :C]"), x, y, R=rows, C=columns)
                self.compare(y, np.where(np.arange(shape[1]) < columns, x.values, np.nan))
                self.assert_coalesced(counters, 1.1, 1.1)

    def test_a_tile_wider_than_such_a_row(self):
        for width in (264, 512):
            self.copy("f16", (16, 260), (16, width), 1.5, pitched)

    def test_operands_that_are_not_whole_vectors(self):
        source = CORNER.format(width="R", formula="T(x[:R, :C] @ x[R : 2 * R, :C].T)")
        for kind, depth in [("f16", 257), ("f16", 260), ("f16", 300), ("f32", 130)]:
            with self.subTest(kind=kind, depth=depth):
                x, y = place(kind, random.integers(-1, 2, (32, 320))), blank(kind, (16, 16))
                counters = launch(source, x, y, R=16, C=depth)
                self.compare(y, x.values[:16, :depth] @ x.values[16:, :depth].T)
                self.assert_coalesced(counters, 1.1)

    def test_backwards(self):
        self.copy("f32", (16, 512), (4, 128), layout=backwards)

    def test_masked(self):
        statement = "store(y[rows, cols], load(x[rows, cols], mask=rows[:, None] < M), mask=cols[None, :] < N)"
        self.copy("bf16", (21, 512), (8, 128), statement=statement)

    def test_gathered_rows(self):
        """Every warp also reads its rows' indices."""
        self.copy("f32", (32, 512), (8, 128), 1.15, dense, "y[rows, cols] = x[order[rows], cols]", lambda x, i: x[i])

    def test_flat_indices(self):
        down, across = "arange(64)[:, None]", "arange(64)[None, :]"
        indices = [
            f"{down} * 64 + {across}",
            f"{down} + {across} * 64",
            f"{down} + {across} * (N // 64)",
            f"(i32({down}) + (i32({across}) << 6) + 64) % N",
            f"4095 - {down} - {across} * 64",
            "reshape(arange(4096), [64, 64]).T",
            "permute(reshape(arange(4096), [4, 16, 64]), [1, 2, 0])",
        ]
        cases = [(index, "y[i] = x[i]") for index in indices] + [(indices[1], each) for each in ADVANCING]
        for index, statement in cases:
            with self.subTest(index, statement=statement):
                x, y = place("f32", (4096,)), blank("f32", (4096,))
                self.assert_coalesced(launch(FLAT.format(index=index, statement=statement), x, y))
                self.compare(y, x.values)

    def test_transposing_more_than_shared_memory(self):
        x, y = place("f32", (256, 256)), blank("f32", (256, 256))
        self.assert_coalesced(launch(TURN, x, y))
        self.compare(y, x.values.T)

    def test_transposing(self):
        for kind in ("f32", "bf16"):
            x, y = place(kind, (128, 192)), blank(kind, (192, 128))
            self.assert_coalesced(launch("transpose", x, y))
            self.compare(y, x.values.T)

    def test_matmul(self):
        for layout, waste in [(dense, ()), (transposed, ()), (misaligned, (1.5, 1.5))]:
            with self.subTest(layout=layout.__name__):
                a, b = (place("bf16", random.integers(-1, 2, shape), layout) for shape in [(128, 128), (128, 256)])
                counters = launch("matmul", a, b, c := blank("bf16", (128, 256), layout))
                self.compare(c, np.matmul(a.values, b.values))
                self.assert_coalesced(counters, *waste)


if __name__ == "__main__":
    harness.main()
