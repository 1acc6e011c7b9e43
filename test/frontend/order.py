"""Sorts, `topk` and `argmax` of every element type, bit for bit against NumPy, on each path that the sizes choose."""

import sys
from pathlib import Path

import numpy as np

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("examples", "random")]
import elements  # noqa: E402
import harness  # noqa: E402
from harness import libtile, options, random  # noqa: E402

SOURCE = """
func ascending[T = f32](x: T[M, N]) -> T[M, N]:
    return sort(x)

func both_ways[T = f32](x: T[M, N]) -> (T[M, N], int[M, N]):
    return sort(x, descending=true), argsort(x)

func top[T = f32, K = 3](x: T[M, N]) -> (T[M, K], int[M, K]):
    return topk(x, K)

func top_any[T = f32](x: T[M, N], k: int) -> (T[M, k], int[M, k]):
    return topk(x, k)

func extremes[T = f32](x: T[M, N]) -> (int[M], int[M], int[]):
    return argmax(x, axis=1), argmin(x, axis=1), argmax(x)

func largest(x: f32[M, N]) -> int[M]:
    return argmax(2 * x, axis=1)

func route[E = 64](x: f32[M, E], bias: f32[E]) -> (f32[M, 2], int[M, 2]):
    best, experts = topk(x + bias, 2)
    return softmax(best), experts
"""


def mixed(kind, rows, length):
    """Rows with many ties, both zeros, NaNs of any payload, and the ends of the type's range."""
    size, storage = rows * length, elements.storage(kind)
    x = np.where(random.random(size) < 0.3, *(elements.sample(random, kind, size, wild) for wild in (False, True)))
    if kind != "bool":
        word = np.dtype(f"u{storage.itemsize}")
        ones = int(np.iinfo(word).max)
        edges = np.array([0, 1, ones // 2 - 1, ones // 2, ones // 2 + 1, ones - 1, ones], word)
        x = np.where(random.random(size) < 0.2, random.choice(edges, size).view(storage), x)
    return x.reshape(rows, length)


def awkward(length):
    """Rows of `f32` whose largest elements are tied, lie together, or are too few."""
    ramp, few = np.arange(length), random.random(length) < 0.002
    rows = [ramp * 0 + 7, ramp, -ramp, ramp % 5, np.where(few, ramp, -np.inf), np.where(few, -np.inf, np.nan)]
    return np.array([*rows, np.where(ramp % 3, 0.0, -0.0), random.standard_normal(length)], np.float32)


def order_of(x, kind, descending):
    values = elements.decode(x, kind)
    if descending:
        values = -values if kind in elements.FLOATS else ~values
    return np.argsort(values, kind="stable")


def run(name, kind, x, *rest, **definitions):
    entry, device = harness.entry_of(SOURCE, name, **definitions), options.device

    def tensor(kind, array):
        buffers.append(libtile.Buffer(device, array.tobytes()))
        strides = [stride // array.itemsize for stride in array.strides]
        return libtile.Tensor(buffers[-1].address, kind, array.shape, strides)

    buffers = []
    values = [tensor(kind, each) if isinstance(each, np.ndarray) else each for each in (x, *rest)]
    blanks = [(kind, np.ones(shape, elements.storage(kind))) for kind, shape in entry.results(*values).values()]
    entry(device, 0, *values, *(tensor(*blank) for blank in blanks))
    written = zip(buffers[-len(blanks) :], blanks, strict=True)
    return [np.frombuffer(buffer.read(), blank.dtype).reshape(blank.shape) for buffer, (_, blank) in written]


def assert_same(got, wanted):
    np.testing.assert_array_equal(*(np.asarray(each).view(f"u{got.itemsize}") for each in (got, wanted)))


class Order(harness.ExampleTest):
    def check_sorts(self, kind, x, **definitions):
        with self.subTest("sort", kind=kind, shape=x.shape):
            values, order = run("both_ways", kind, x, **definitions)
            assert_same(values, np.take_along_axis(x, order_of(x, kind, True), 1))
            assert_same(order, order_of(x, kind, False))

    def check_top(self, kind, x, k, fixed=True, **definitions):
        with self.subTest("topk", kind=kind, shape=x.shape, k=k):
            values, order = run("top", kind, x, K=k, **definitions) if fixed else run("top_any", kind, x, k)
            wanted = order_of(x, kind, True)[:, :k]
            assert_same(order, wanted)
            assert_same(values, np.take_along_axis(x, wanted, 1))


class Formulas(Order):
    def test_short_rows_of_every_type(self):
        for kind in elements.TYPES:
            x = mixed(kind, 21, 4)
            self.check_sorts(kind, x, N=4)
            self.check_top(kind, mixed(kind, 5, 37), 3, N=37)

    def test_the_largest_sizes_that_take_rounds(self):
        for kind in ("f32", "bf16"):
            self.check_sorts(kind, mixed(kind, 5, 32), N=32)
            x = mixed(kind, 3, 1024)
            x[0, 5:] = np.array([-1], f"i{x.itemsize}").view(x.dtype)  # A NaN.
            self.check_top(kind, x, 16, N=1024)

    def test_extremes_of_every_type(self):
        for kind in elements.TYPES:
            for x, fixed in ((mixed(kind, 40, 3), {"N": 3}), (mixed(kind, 3, 301), {})):
                values = elements.decode(x, kind)
                wanted = values.argmax(1), values.argmin(1), values.argmax()
                with self.subTest(kind=kind, shape=x.shape):
                    for got, want in zip(run("extremes", kind, x, **fixed), wanted, strict=True):
                        assert_same(got, want)


class Kernels(Order):
    def test_long_rows_of_every_type(self):
        for kind in elements.TYPES:
            x = mixed(kind, 1, 4321)
            self.check_sorts(kind, x)
            self.check_top(kind, x, 33)

    def test_sorts_of_any_length(self):
        for shape in [(0, 5), (3, 0), (2, 1), (300, 7), (70, 65), (3, 1024), (2, 2048), (1, 2049), (2, 17001)]:
            self.check_sorts("f32", mixed("f32", *shape))

    def test_sorts_of_awkward_rows(self):
        self.check_sorts("f32", awkward(8200), N=8200)

    def test_any_k_of_any_length(self):
        short = [(1, 1), (9, 9), (512, 5), (513, 5), (1025, 256), (1025, 257)]
        for length, k in [*short, (5003, 1), (9001, 5000), (10001, 2400)]:
            self.check_top("f32", mixed("f32", 2, length), k, fixed=False)

    def test_each_width_of_chunk_on_awkward_rows(self):
        for length, k in [(901, 9), (3001, 700), (3001, 40), (9001, 7), (33001, 2)]:
            self.check_top("f32", awkward(length), k, fixed=False)
        self.check_top("f32", awkward(2**18 + 5)[-2:], 1, fixed=False)

    def test_more_keys_than_a_program_holds(self):
        self.check_top("f32", awkward(20001), 400, fixed=False)

    def test_lengths_that_are_known_when_compiling(self):
        for length, k in [(100, 50), (3000, 1000), (5000, 3000), (5000, 10)]:
            self.check_top("f16", mixed("f16", 2, length), k, N=length)


class Work(harness.ExampleTest):
    def counters(self, name, x, *rest, **definitions):
        if options.name != "sim":
            self.skipTest("only the simulator counts")
        run(name, "f32", x, *rest, **definitions)
        return options.device.counters()

    def test_a_router_is_one_kernel(self):
        x = random.standard_normal((50, 64), np.float32)
        counted = self.counters("route", x, x[0])
        self.assertEqual((counted["kernel_launches"], counted["workspace_bytes"]), (1, 0))

    def test_argmax_reads_its_input_once(self):
        x = random.standard_normal((2, 200_000), np.float32)
        self.assertLess(self.counters("largest", x)["global_load_bytes"], 1.05 * x.nbytes)

    def test_topk_writes_little_of_a_long_row(self):
        for row in awkward(50_000):
            counted = self.counters("top", row[None], K=20)
            self.assertLess(counted["global_store_bytes"], 0.1 * row.nbytes)
            self.assertLess(counted["instructions"], 4 * row.size)

    def test_short_rows_share_programs(self):
        x = random.standard_normal((1024, 16), np.float32)
        counted = self.counters("top", x, K=2)
        self.assertLessEqual(counted["kernel_launches"], 3)
        self.assertLess(counted["instructions"], 6 * x.size)

    def test_a_sort_of_values_carries_no_indices(self):
        x = random.standard_normal((1, 16384), np.float32)
        counted = self.counters("ascending", x)
        self.assertLess(counted["workspace_bytes"], 2.1 * x.nbytes)
        self.assertLess(counted["instructions"], 30 * x.size)


if __name__ == "__main__":
    harness.main()
