"""Calls with NumPy's arrays, which run on the simulator or the interpreter."""

import copy
import gc
import sys
import tempfile
import threading
import time
import unittest
import uuid
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tile
from common import EXAMPLES, assert_close, attention, attention_inputs, example, programs, randn, require


class Foreign:
    """A producer of DLPack that Tile does not know, from before `max_version`."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Calls(unittest.TestCase):
    module = programs()

    def test_any_rank(self):
        entry = tile.compile("func f(x: f32[..., N]) -> f32[...]:\n    return x.max(-1)\n").f
        self.assertEqual([each.rank for each in entry.arguments], [-1, -1])
        for shape in [(3, 7), (7,), (2, 3, 7), (5, 7)]:
            x = randn(*shape)
            np.testing.assert_array_equal(entry(x), x.max(-1), strict=True)

    def test_attention(self):
        q, k, v = attention_inputs()
        for name, host in [("attn", "sim"), ("attn", "interp"), ("attention", "sim:sm_80")]:
            entry = example(name, host=host).attention
            for causal in (True, False):
                with self.subTest(name=name, host=host, causal=causal):
                    o = entry(q, k, v, CAUSAL=causal)
                    self.assertEqual((type(o), o.dtype), (np.ndarray, np.float16))
                    assert_close(o, attention(q, k, v, causal), 5e-3)

    def test_keywords_and_defaults(self):
        x, bias, affine = randn(70), randn(70, seed=1), self.module.affine
        for _ in range(2):
            assert_close(affine(x), x)
            assert_close(affine(x, None, 2), 2 * x)
            assert_close(affine(bias=bias, gain=np.float32(0.5), x=x), 0.5 * x + bias)
            assert_close(affine(x, SQUARE=True), x * x)
            assert_close(affine(x, SQUARE=np.False_), x)

    def test_written_arguments(self):
        x, y = randn(70), np.zeros(70, np.float32)
        self.assertIs(self.module.affine(x, y, 3), y)
        self.assertIsNone(self.module.accumulate(x, y))
        assert_close(y, 4 * x)
        self.module.affine(y, y, 0.25)
        assert_close(y, x)

    def test_each_call_has_new_outputs(self):
        x = randn(70)
        for gain, y in [(gain, self.module.affine(x, gain=gain)) for gain in range(3)]:
            assert_close(y, gain * x)

    def test_strides_and_alignment(self):
        whole = randn(300)
        for x in (whole[:64], whole[1:65], whole[:128:2], whole[63::-1], np.broadcast_to(whole[0], 64), whole[:0]):
            assert_close(self.module.affine(x, gain=2), 2 * x)

    def test_a_scalar_changes_the_shape(self):
        x = randn(100)
        for n in (70, 5, 5, 0, 100):
            np.testing.assert_array_equal(self.module.head(x, n), x[:n], strict=True)
        with self.assertRaisesRegex(tile.ArgumentError, "the head is no longer than the whole"):
            self.module.head(x, 101)

    def test_types_as_parameters(self):
        for given, dtype in [("u8", "u1"), (np.int16, "i2"), (np.dtype("f8"), "f8"), ("float16", "f2")]:
            np.testing.assert_array_equal(self.module.count(70, T=given), np.arange(70, dtype=dtype), strict=True)

    def test_bfloat16(self):
        x = randn(70, dtype=require("ml_dtypes").bfloat16)
        np.testing.assert_array_equal(self.module.negate(x), -x, strict=True)
        with self.assertRaisesRegex(tile.ArgumentError, "argument `x` .*byte order"):
            self.module.negate(x.view(x.dtype.newbyteorder()))

    def test_results(self):
        x = randn(37, 21)
        sums, squares = self.module.moments(x)
        assert_close(sums, x.sum(0))
        self.assertEqual(squares.shape, ())
        assert_close(squares, (x * x).sum())
        self.assertIs(self.module.moments(x, result0=sums)[0], sums)

    def test_workspace(self):
        for size in (21, 21, 37):
            a = randn(size, size)
            assert_close(self.module.cube(a), a @ a @ a, 1e-3)

    def test_any_producer_of_dlpack(self):
        a, result = randn(21, 21), np.zeros((21, 21), np.float32)
        self.module.cube(Foreign(a), Foreign(result))
        assert_close(result, a @ a @ a, 1e-3)
        with self.assertRaisesRegex(tile.ArgumentError, "`result` is missing, and only PyTorch"):
            self.module.cube(Foreign(a))

    def test_nothing_is_kept(self):
        x, y = randn(8), randn(8)
        before = sys.getrefcount(x), sys.getrefcount(y)
        for _ in range(10):
            self.module.affine(x, y)
            self.assertRaises(tile.ArgumentError, self.module.affine, x, y, "one")
        self.assertEqual((sys.getrefcount(x), sys.getrefcount(y)), before)
        self.assertIsNone(weakref.ref(self.module.affine(x))())

    def test_an_entry_outlives_its_module(self):
        negate, x = programs().negate, randn(70)
        gc.collect()
        assert_close(negate(x), -x)

    def test_threads(self):
        affine, inputs = programs().affine, [randn(60 + index % 3, seed=index) for index in range(24)]
        with ThreadPoolExecutor(4) as pool:
            for x, y in zip(inputs, pool.map(lambda x: affine(x, gain=2), inputs), strict=True):
                assert_close(y, 2 * x)

    def test_other_threads_run_while_it_compiles(self):
        source = f"{(EXAMPLES / 'attn.tile').read_text()}\n# No cache has {uuid.uuid4()}.\n"
        entry, empty = tile.compile(source).attention, np.zeros((0, 1, 8, 64), np.float16)
        calling, ticks = threading.Thread(target=entry, args=[empty] * 3), 0
        interval = sys.getswitchinterval()
        self.addCleanup(sys.setswitchinterval, interval)
        sys.setswitchinterval(1000)  # So this thread runs only if the other gives the GIL up.
        calling.start()
        while calling.is_alive():
            ticks += 1
            time.sleep(0.0001)
        self.assertGreater(ticks, 10)

    def test_tuning(self):
        negate, x = programs().negate, randn(300)
        trials = negate.tune(x)
        self.assertCountEqual([each.definitions.get("BLOCK") for each in trials], [None, 64, 128, 3000])
        self.assertGreater(trials[0].milliseconds, 0)
        self.assertEqual((trials[0].skipped, trials[-1].milliseconds), (None, None))
        self.assertIn("BLOCK < 1000", trials[-1].skipped)
        assert_close(negate(x), -x)


class Modules(unittest.TestCase):
    def test_entries(self):
        module = example("attn_backward")
        self.assertEqual(list(module), ["forward", "gradients", "backward"])
        self.assertIs(module.forward, module["forward"])
        self.assertEqual(copy.deepcopy([module, module.forward]), [module, module.forward])
        self.assertEqual(module.forward.name, "forward")
        self.assertEqual(module.forward.arguments[-1], tile.Argument("lse", "out", 3, False))
        with self.assertRaisesRegex(AttributeError, "has no entry `sideways`; it has `forward`, "):
            _ = module.sideways
        self.assertRaises(KeyError, module.__getitem__, "sideways")

    def test_options(self):
        x = randn(70)
        assert_close(programs(define={"SQUARE": True}, hints={"warps": 2}, arch="sm_80").affine(x), x * x)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "half.tile").write_text("def half(x):\n    return x / 2\n")
            source = 'import "half.tile"\nfunc f(x: f32[N]) -> f32[N]:\n    return half(x)\n'
            assert_close(tile.compile(source, include=[Path(folder)]).f(x), x / 2)

    def test_warnings(self):
        with self.assertWarns(tile.CompileWarning) as caught:
            programs(hints={"warps": 64}).affine(randn(70))
        self.assertIn("the hint `warps = 64`", str(caught.warning))
        self.assertEqual(caught.filename, __file__)
