"""Products of every type, with each operand lying either way, are right, and use tensor cores where they can."""

import itertools

import harness
import libtile
import numpy as np
from harness import blank, call, launch, place, random
from layouts import dense, misaligned

KERNEL = """
@grid(cdiv(M, BM), cdiv(N, BN))
kernel multiply[T = f32, U = f32, BM = 64, BN = 64, BK = 32](a: T[A0, A1], b: T[B0, B1], c: out U[M, N]):
    rows, cols = program_id(0) * BM + arange(BM), program_id(1) * BN + arange(BN)
    acc = zeros([BM, BN], U)
    for k in range(0, {depth}, BK):
        ks = k + arange(BK)
        acc += dot({left}, {right}{precision})
    c[rows, cols] = acc
"""
FUNC = """
func multiply[T = f32, U = f32](a: T[{a}], b: T[{b}]) -> U[M, N]:
    return dot({left}, {right}{precision})
"""
# For each format: its elements, its sums, and the last argument of `dot`.
FORMATS = {
    "f16": ("f16", "f32", ""),
    "bf16": ("bf16", "f32", ""),
    "tf32": ("f32", "f32", ', precision="tf32"'),
    "e4m3": ("f8e4m3", "f32", ""),
    "e5m2": ("f8e5m2", "f32", ""),
    "i8": ("i8", "i32", ""),
    "f32": ("f32", "f32", ""),
}
PAIRS = list(itertools.product((False, True), repeat=2))
# The bytes of -2 to 2.
CODES = {"f8e4m3": [0xC0, 0xB8, 0, 0x38, 0x40], "f8e5m2": [0xC0, 0xBC, 0, 0x3C, 0x40]}


def operand(kind, values, layout):
    if kind not in CODES:
        return place(kind, values, layout)
    placed = place("i8", np.array(CODES[kind], np.uint8).view(np.int8)[values + 2], layout)
    placed.tensor = libtile.Tensor(placed.tensor.address, kind, placed.tensor.shape, placed.tensor.strides)
    return placed


def kernel_for(turned, precision):
    left = "a[ks, rows].T" if turned[0] else "a[rows, ks]"
    right = "b[cols, ks].T" if turned[1] else "b[ks, cols]"
    return KERNEL.format(depth="A0" if turned[0] else "A1", left=left, right=right, precision=precision)


def func_for(turned, precision):
    a, left = ("K, M", "a.T") if turned[0] else ("M, K", "a")
    b, right = ("N, K", "b.T") if turned[1] else ("K, N", "b")
    return FUNC.format(a=a, b=b, left=left, right=right, precision=precision)


class Products(harness.ExampleTest):
    def multiply(self, name, turned, sizes, layout=dense, tile=None):
        """With a tile, by a kernel; without, by a func. Every sum is exact."""
        (kind, wide, precision), (m, n, k) = FORMATS[name], sizes
        with self.subTest(name, turned=turned, sizes=sizes, layout=layout.__name__, tile=tile):
            values = [random.integers(-2, 3, shape) for shape in [(m, k), (k, n)]]
            a, b = (operand(kind, x.T if turn else x, layout) for x, turn in zip(values, turned, strict=True))
            if not tile:
                return self.compare(call(func_for(turned, precision), a, b)[0], values[0] @ values[1])
            tiles = dict(zip(("BM", "BN", "BK"), tile, strict=True))
            counters = launch(kernel_for(turned, precision), a, b, c := blank(wide, (m, n)), **tiles)
            self.compare(c, values[0] @ values[1])
            if harness.options.name == "sim" and name == "f32":
                self.assertEqual(counters["tensor_core_flops"], 0)
            elif harness.options.name == "sim":
                self.assertGreaterEqual(counters["tensor_core_flops"], 2 * m * n * k)

    def test_aligned(self):
        for name, turned in itertools.product(FORMATS, PAIRS):
            self.multiply(name, turned, (80, 144, 208), tile=(64, 128, 64))

    def test_awkward(self):
        for name, turned in zip([*FORMATS][2:] * 2, itertools.cycle(PAIRS), strict=False):
            self.multiply(name, turned, (37, 51, 45), misaligned, (24, 40, 19))

    def test_funcs(self):
        for name, turned in zip([*FORMATS][2:] * 2, itertools.cycle(PAIRS), strict=False):
            self.multiply(name, turned, (144, 80, 176))

    def test_large_tiles(self):
        for name, turned, depth in [("f32", PAIRS[0], 32), ("tf32", PAIRS[0], 32), ("e4m3", PAIRS[1], 128)]:
            self.multiply(name, turned, (130, 272, 2 * depth + 16), tile=(128, 256, depth))

    def test_only_tf32_drops_bits(self):
        a, b = place("f32", (48, 72)), place("f32", (72, 40))
        for precision, tolerance in [("", 2.0**-18), (', precision="tf32x3"', 2.0**-18), (FORMATS["tf32"][2], 2.0**-8)]:
            with self.subTest(precision):
                self.compare(call(func_for(PAIRS[0], precision), a, b)[0], a.values @ b.values, tolerance)


if __name__ == "__main__":
    harness.main()
