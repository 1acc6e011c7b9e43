"""CuPy's and JAX's arrays."""

import os
import unittest

import numpy as np
import tile
from common import assert_close, attention, attention_inputs, example, programs, randn, require

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


class CuPy(unittest.TestCase):
    def setUp(self):
        self.cupy = require("cupy")
        if not self.cupy.cuda.is_available():
            self.skipTest("there is no GPU")

    def test_attention(self):
        inputs = attention_inputs()
        o = example("attn").attention(*map(self.cupy.asarray, inputs), CAUSAL=True)
        self.assertIsInstance(o, self.cupy.ndarray)
        assert_close(o.get(), attention(*inputs, True), 5e-3)

    def test_capture_on_the_current_stream(self):
        module, x, total = programs(), self.cupy.asarray(randn(70)), self.cupy.asarray(np.zeros(70, np.float32))
        module.accumulate(x, total)
        self.cupy.cuda.Device().synchronize()
        with self.cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            module.accumulate(x, total)
            graph = stream.end_capture()
            graph.launch()
            graph.launch()
            stream.synchronize()
        assert_close(total.get(), 3 * x.get())

    def test_workspace(self):
        a = randn(37, 37)
        assert_close(programs().cube(self.cupy.asarray(a)).get(), a @ a @ a, 1e-3)


class Jax(unittest.TestCase):
    def setUp(self):
        self.jax = require("jax")
        self.array = self.jax.numpy.asarray

    def test_attention(self):
        inputs = [self.array(each, "bfloat16") for each in attention_inputs()]
        o = example("attn").attention(*inputs)
        self.assertIsInstance(o, self.jax.Array)
        self.assertEqual((o.dtype, o.device), (inputs[0].dtype, inputs[0].device))
        assert_close(o + 1, attention(*map(np.asarray, inputs), False) + 1, 3e-2)

    def test_results_are_separate(self):
        module, inputs = programs(), [randn(21, 21, seed=seed) for seed in range(3)]
        results = [(module.cube(self.array(a)), module.moments(self.array(a))[1]) for a in inputs]
        for a, (cube, squares) in zip(inputs, results, strict=True):
            assert_close(cube, a @ a @ a, 1e-3)
            assert_close(squares, (a * a).sum())
        self.assertEqual(self.jax.numpy.zeros((), "float32"), 0)

    def test_refusals(self):
        negate, x = programs().negate, self.array(randn(8))
        with self.assertRaisesRegex(tile.ArgumentError, "argument `y` is written, but .* is read-only"):
            negate(x, x + 1)
        with self.assertRaisesRegex(tile.ArgumentError, "argument `x`"):
            self.jax.jit(lambda x: negate(x))(x)
