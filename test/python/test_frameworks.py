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

    def test_64_bit_results(self):
        source = "func wide[T = i64](x: i32[N]) -> T[N]:\n    return T(x) * 65536 * 65536\n"
        wide, x = tile.compile(source).wide, self.array(np.arange(5, dtype=np.int32))
        self.addCleanup(self.jax.config.update, "jax_enable_x64", self.jax.config.jax_enable_x64)
        for dtype in ("int64", "uint64", "float64"):
            for _ in range(2):
                self.jax.config.update("jax_enable_x64", False)
                with self.assertRaisesRegex(tile.ArgumentError, "64-bit types are off; convert .*jax_enable_x64"):
                    wide(x, T=dtype)
                self.jax.config.update("jax_enable_x64", True)
                np.testing.assert_array_equal(wide(x, T=dtype), np.arange(5, dtype=dtype) * 2**32, strict=True)

    def test_constants_under_a_trace(self):
        negate, x = programs().negate, self.array(randn(8))
        assert_close(self.jax.jit(lambda y: negate(x) + y)(2 * x), x)
        assert_close(self.jax.grad(lambda y: (negate(x) * y).sum())(x), -x)

    def test_inputs_that_are_still_being_computed(self):
        negate, a = programs().negate, self.array(randn(700, 700))
        for gain in range(3):
            pending = self.jax.jit(lambda a, gain: (a @ a @ a)[0, :8] * gain)(a, gain)
            assert_close(negate(pending), -pending)

    def test_refusals(self):
        negate, x = programs().negate, self.array(randn(8))
        with self.assertRaisesRegex(tile.ArgumentError, "argument `y` is written, but .* is read-only"):
            negate(x, x + 1)
        with self.assertRaisesRegex(tile.ArgumentError, "argument `total` is written, but .* is read-only"):
            programs().accumulate(x, x + 1)
        x.delete()
        with self.assertRaisesRegex(tile.ArgumentError, "argument `x` .*deleted"):
            negate(x)

    def test_a_callback_runs_under_jit(self):
        negate, x = programs().negate, self.array(randn(8))
        assert_close(self.jax.jit(lambda x: self.jax.pure_callback(lambda x: negate(x), x, 2 * x))(x), -2 * x)
