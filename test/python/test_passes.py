"""The passes that autograd takes from a func."""

import unittest

import tile
from common import randn
from tile._passes import Pair

SOURCE = """
func f(x: f32[N]) -> f32[]:
    assert N > 4, "it is long"
    return sum(x * x)
"""


class Passes(unittest.TestCase):
    def test_their_errors_name_the_func(self) -> None:
        pair, x = Pair(tile.compile(SOURCE, host="interp").f, {}, ["x"], False), randn(3)
        for call in (pair.forward, pair.next.whole):
            self.assertRaisesRegex(tile.ArgumentError, "test_passes.py:11 of `f` fails: it is long", call, x)
