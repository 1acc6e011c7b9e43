"""Each mistake raises an exception that names it."""

import unittest

import numpy as np
import tile
from common import programs, randn


class Errors(unittest.TestCase):
    def test_program(self):
        with self.assertRaisesRegex(tile.ProgramError, r"^mine\.tile:1:\d+: error: "):
            tile.compile("kernel (", "mine.tile")
        wrong = tile.compile("func f(x: f32[N]) -> f32[N]:\n    return y\n").f
        with self.assertRaisesRegex(tile.ProgramError, r"^<source>:2:12: error: .*`y`"):
            wrong(randn(3))

    def test_file(self):
        for name in ("missing.tile", "missing\udcff.tile"):
            with self.assertRaisesRegex(OSError, "missing.*tile") as caught:
                tile.load(name)
            self.assertIsInstance(caught.exception, tile.ReadError)
        with self.assertRaisesRegex(tile.ArgumentError, "null character"):
            tile.load("a\0b")

    def test_options(self):
        for options, message in [
            ({"arch": "sm_1"}, "sm_1"),
            ({"host": "cuda"}, "tensors choose their own GPU"),
            ({"hints": {"lanes": 2}}, "there is no hint `lanes`"),
            ({"define": {1: 2}}, "a name must be a `str`"),
            ({"include": "folder"}, "must be a list of folders"),
            ({"fast": True}, "there is no option `fast`; there are `define`"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(tile.ArgumentError, message):
                programs(**options)

    def test_arguments(self):
        affine, x = programs().affine, randn(8)
        affine(x, x.copy())
        for arguments, keywords, message in [
            ([], {}, "argument `x` is missing"),
            ([x] * 5, {}, "`affine` takes 4 arguments, but was given 5"),
            ([x], {"x": x}, "argument `x` was given twice"),
            ([[1.0]], {}, "argument `x` must be a tensor, not `list`"),
            ([x, 1], {}, "argument `y` must be a tensor, not `int`"),
            ([x], {"gain": x}, "argument `gain` must be a number.*`numpy.ndarray`"),
            ([x], {"gain": 2**64}, "argument `gain` must be a number of at most 64 bits"),
            ([x, randn(9)], {}, r"argument `y` has 9 on axis 0, where `N` is 8 \(from `x`\)"),
            ([x, x.astype(np.float16)], {}, "argument `y` has `f16` elements, where `T` is `f32`"),
            ([x.astype(np.complex64)], {}, "argument `x` has an element type that Tile lacks"),
            ([x.astype(">f4")], {}, "argument `x` cannot be read by DLPack: .*byte order"),
            ([np.ma.masked_less(x, 0)], {}, r"argument `x` .*its mask would be lost; pass its `filled\(value\)`"),
            ([x, np.broadcast_to(x, 8)], {}, "argument `y` is written, but this `numpy.ndarray` is read-only"),
            ([x, x[::-1]], {}, "argument `y` is written, and overlaps `x`"),
            ([x], {"SQUARED": True}, "`affine` has no parameter.* `SQUARED`"),
            ([x], {"SQUARE": "yes"}, "`SQUARE` is set to a value of type `str`"),
            ([x], {"bais": x}, "`bais` is set to a value of type `numpy.ndarray`"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(tile.ArgumentError, message):
                affine(*arguments, **keywords)

    def test_an_assert_on_the_device(self):
        source = '@grid(1)\nkernel f(x: f32[1]):\n    assert x[0] > 0, "it is positive"\n'
        check = tile.compile(source, debug=True).f
        check(np.ones(1, np.float32))
        with self.assertRaisesRegex(tile.ProgramError, "it is positive"):
            check(np.zeros(1, np.float32))
