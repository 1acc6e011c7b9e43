"""What `print` writes goes to `sys.stdout`."""

import io
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout

import numpy as np
import tile

SOURCE = """
func whole(x: f32[3]):
    print("é", x)

@grid(2)
kernel each(x: f32[3]):
    print(x[2])
    assert x[0] == 0, "it starts at zero"
"""
X = np.arange(3, dtype=np.float32)


class Print(unittest.TestCase):
    module = tile.compile(SOURCE)

    def test_it_keeps_its_place_among_pythons_lines(self) -> None:
        for host in ("sim", "interp"):
            module = tile.compile(SOURCE, host=host)
            with redirect_stdout(io.StringIO()) as caught:
                module.whole(X)
                print("between")
                module.each(X)
            self.assertEqual(caught.getvalue(), "é [0, 1, 2]\nbetween\n2\n2\n")

    def test_what_precedes_a_failure_is_shown(self) -> None:
        with redirect_stdout(io.StringIO()) as caught:
            self.assertRaisesRegex(tile.ProgramError, "it starts at zero", self.module.each, X + 1)
        self.assertRegex(caught.getvalue(), "^3\n")

    def test_threads(self) -> None:
        with redirect_stdout(io.StringIO()) as caught, ThreadPoolExecutor(4) as pool:
            list(pool.map(self.module.whole, [X] * 8))
        self.assertEqual(caught.getvalue(), 8 * "é [0, 1, 2]\n")

    def test_a_stream_that_is_closed_or_missing(self) -> None:
        (closed := io.StringIO()).close()
        with redirect_stdout(closed):
            self.assertRaisesRegex(ValueError, "closed file", self.module.whole, X)
        with redirect_stdout(None):
            self.assertIsNone(self.module.whole(X))
