"""Huge tensors and grids, empty tensors, odd strides, NaN padding, `print` and `assert` on a GPU, as each target."""

import argparse
import ctypes
import subprocess
import sys
import unittest
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
sys.path.insert(0, str(ROOT / "tools" / "bench"))
import libtile  # noqa: E402

SKIPPED = 77  # ctest's exit status for a test that cannot run here.
TYPES = {"uint8": "u8", "int64": "i64", "float16": "f16", "float32": "f32"}
MATMUL = ROOT / "examples" / "matmul.tile"


def pattern(index):
    """What fill.tile writes."""
    return index % 251 % 5


class Extremes(unittest.TestCase):
    library = device = arch = options = None

    def launch(self, path, *arguments):
        libtile.Entry(self.library, HERE / "Inputs" / path, {}, arch=self.arch)(self.device, 0, *arguments)

    def upload(self, whole, part=lambda array: array):
        """Gives `part(whole)` as a tensor, and a function that reads all of `whole` back."""
        buffer, view = libtile.Buffer(self.device, whole.tobytes()), part(whole)
        self.addCleanup(id, buffer)
        address = buffer.address + view.ctypes.data - whole.ctypes.data
        tensor = libtile.Tensor(
            address, TYPES[whole.dtype.name], view.shape, [s // view.itemsize for s in view.strides]
        )
        return tensor, lambda: np.frombuffer(buffer.read(), whole.dtype).reshape(whole.shape)

    def huge(self, kind, size, rows, columns):
        """More than 2**31 elements of `pattern`. A device that is no GPU gets a few rows, to check this script."""
        self.assertGreater((rows - 2) * columns, 2**31)
        rows = rows if self.options.device.startswith("cuda") else 3
        buffer = self.library.create("tile_buffer_create", self.device.handle, size * rows * columns)
        self.addCleanup(id, buffer)
        address = self.library.get("tile_buffer_data", ctypes.c_void_p, buffer)
        self.launch("fill.tile", libtile.Tensor(address, kind, [rows * columns], [1]))
        return libtile.Tensor(address, kind, [rows, columns], [columns, 1])

    def test_sums_of_a_huge_tensor_forwards_and_backwards(self):
        x = self.huge("u8", 1, 65600, 32771)
        rows, columns = x.shape
        by_phase = np.array([pattern(phase + np.arange(columns)).sum() for phase in range(251)])
        expected = by_phase[np.arange(rows) * columns % 251]
        backwards = libtile.Tensor(x.address + rows * columns - 1, "u8", x.shape, [-columns, -1])
        for tensor, sums in ((x, expected), (backwards, expected[::-1])):
            y, read = self.upload(np.zeros(rows, "f4"))
            self.launch("row_sums.tile", tensor, y)
            np.testing.assert_array_equal(read(), sums)

    def test_product_of_a_huge_tensor(self):
        a = self.huge("f16", 2, 1048700, 2048)
        rows, inner = a.shape
        right = np.random.default_rng(0).integers(-1, 2, (inner, 8))
        by_phase = pattern(np.arange(251)[:, None] + np.arange(inner)) @ right
        c, read = self.upload(np.zeros((rows, 8), "f2"))
        self.launch(MATMUL, a, self.upload(right.astype("f2"))[0], c)
        np.testing.assert_array_equal(read(), by_phase[np.arange(rows) * inner % 251])

    def test_each_grid_axis_may_be_long(self):
        for shape in ((70001, 1, 2), (2, 70001, 1), (1, 2, 70001)):
            y, read = self.upload(np.full(shape, -1))
            self.launch("ids.tile", y)
            np.testing.assert_array_equal(read().ravel(), np.arange(2 * 70001))

    def test_empty_tensors(self):
        for m, n, k in ((0, 8, 8), (8, 0, 8), (8, 8, 0)):
            a, b = (
                libtile.Tensor(0, "f16", s, [s[1], 1]) if 0 in s else self.upload(np.ones(s, "f2"))[0]
                for s in ((m, k), (k, n))
            )
            c, read = self.upload(np.ones((8, 8), "f2"), lambda whole, m=m, n=n: whole[:m, :n])
            self.launch(MATMUL, a, b, c)
            np.testing.assert_array_equal(read(), np.full((8, 8), k != 0))

    def check_product(self, left, right, result):
        """Each function picks a view from an array that is otherwise NaN."""
        random, arguments, values = np.random.default_rng(1), [], []
        for part in (left, right):
            whole, places = np.full((256, 256), np.nan, "f2"), part(np.arange(256 * 256).reshape(256, 256))
            whole.ravel()[places] = random.integers(-2, 3, places.shape)
            arguments.append(self.upload(whole, part)[0])
            values.append(part(whole).astype("f8"))
        expected = np.full((256, 256), 7, "f2")
        c, read = self.upload(expected, result)
        self.launch(MATMUL, *arguments, c)
        result(expected)[...] = values[0] @ values[1]
        np.testing.assert_array_equal(read(), expected)

    def test_nan_padding_of_aligned_views(self):
        self.check_product(lambda x: x[8:139, 8:83], lambda x: x[8:83, 16:117], lambda x: x[8:139, 8:109])

    def test_nan_padding_of_misaligned_views(self):
        self.check_product(lambda x: x[1:132, 1:76], lambda x: x[3:104, 3:78].T, lambda x: x[5:136, 5:106])

    def test_negative_strides(self):
        self.check_product(lambda x: x[131:0:-1, 1:76], lambda x: x[75:0:-1, 202:0:-2], lambda x: x[1:132, 101:0:-1])

    def test_zero_strides(self):
        self.check_product(
            lambda x: np.broadcast_to(x[1, 8:83], (131, 75)),
            lambda x: np.broadcast_to(x[8:83, 1:2], (75, 101)),
            lambda x: x[:131, :101],
        )

    def talk(self, *words):
        """A failed `assert` ends a process's use of the GPU, so this starts another."""
        command = [self.options.build / "bin" / "tilec", "run", HERE / "Inputs" / "talk.tile", *words]
        command += ["--device", self.options.device, "--arch", self.arch]
        return subprocess.run(command, capture_output=True, encoding="utf-8")

    def test_print(self):
        done = self.talk("x=ones:3", "--debug")
        self.assertEqual(done.stdout, "100% é [1, 1, 1] 0.125 18446744073709551615\ny: i32[1] = 1\n", done.stderr)

    def test_failed_assert(self):
        done = self.talk("x=zeros:3", "--debug")
        self.assertEqual(done.returncode, 1)
        for words in ("talk.tile:4", "x must be positive", "error: assertion failed"):
            self.assertIn(words, done.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("-k", default="", help="only tests whose name holds this")
    options = parser.parse_args()
    library = libtile.Library(options.build)
    try:
        device = libtile.Device(library, options.device)
    except libtile.TileError as error:
        print(f"Skipped, because {error}")
        return SKIPPED
    loader, suite = unittest.TestLoader(), unittest.TestSuite()
    loader.testNamePatterns = [f"*{options.k}*"]
    for arch in ("sm_90a", "sm_80"):
        case = type(arch, (Extremes,), {"library": library, "device": device, "arch": arch, "options": options})
        if "cannot run code for" in case().talk("x=ones:3").stderr:
            print(f"Skipped {arch}, which {device.description} cannot run")
        else:
            suite.addTests(loader.loadTestsFromTestCase(case))
    return 0 if unittest.TextTestRunner(verbosity=2).run(suite).wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main())
