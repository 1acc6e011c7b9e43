"""Source in Python's strings, pickles of what it becomes, `explain` and `bench`."""

import inspect
import multiprocessing
import os
import pickle
import tempfile
import unittest
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
import tile
from common import EXAMPLES, assert_close, example, programs, randn, run_python
from test_package import output, tilec

WRONG = """
    # The margin is that of the first line of code.
    func wrong(x: f32[N]) -> f32[N]:
        return x + misspelt
"""


def place_of(word):
    """Where it first stands in this file."""
    lines = inspect.getsource(inspect.getmodule(place_of)).splitlines()
    line = next(index for index, each in enumerate(lines) if word in each)
    return f"{__file__}:{line + 1}:{lines[line].index(word) + 1}: "


def map_in_pools():
    negate, rows = programs().negate, [randn(70), randn(5)]
    negate(rows[0])
    for method in ("fork", "forkserver", "spawn"):
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            assert_close(np.concatenate(list(pool.map(negate, rows, timeout=120))), -np.concatenate(rows))


class Strings(unittest.TestCase):
    def message(self, call, *arguments):
        with self.assertRaises(tile.Error) as caught:
            call(*arguments)
        return str(caught.exception)

    def test_indented_source(self):
        module = tile.compile("""
# A comment may stand to the left.
            func twice(x: f32[N]) -> f32[N]:

                assert N > 1, "it is short"
                return 2 * x
            """)
        assert_close(module.twice(randn(7)), 2 * randn(7))

    def test_messages_give_this_files_lines(self):
        wrong = tile.compile(WRONG).wrong
        for entry in (wrong, pickle.loads(pickle.dumps(wrong))):
            self.assertIn(place_of("misspelt") + "error: unknown name", self.message(entry, randn(3)))
        message = self.message(lambda: tile.compile("kernel $"))
        self.assertIn(place_of("$") + "error", message)

    def test_a_failed_assert_and_a_warning(self):
        check = tile.compile("""\
            @hint(warps = 64)
            @grid(1)
            kernel check(x: f32[1]):
                assert x[0] > 0, "it is negative"
        """).check
        with self.assertWarns(tile.CompileWarning) as caught:
            message = self.message(check, -np.ones(1, np.float32))
        self.assertIn(place_of("assert x[0]").rsplit(":", 2)[0], message)
        self.assertIn(__file__, str(caught.warning))

    def test_what_the_launcher_refuses(self):
        entry = tile.compile("""
            func long(x: f32[N]) -> f32[N]:
                assert 100 < N, "it is short"
                return x
        """).long
        self.assertIn(f"at {place_of('assert 100').rsplit(':', 2)[0]} of `long`", self.message(entry, randn(3)))

    def test_a_name_that_is_both_a_type_and_an_axis(self):
        for signature, message in [
            ("f[T = f32](x: f32[B, T])", "`T` is a type, so it cannot also be an axis"),
            ("f[T = 128](x: T[B, T])", "`T` is an axis, so it cannot also be a type"),
        ]:
            entry = tile.compile(f"func {signature} -> f32[]: return sum(x)").f
            self.assertIn(message, self.message(entry, randn(2, 8)))

    def test_named_or_computed_source_counts_its_own_lines(self):
        self.assertIn("mine.tile:4:20: error", self.message(tile.compile(WRONG, "mine.tile").wrong, randn(3)))
        self.assertIn("<source>:4:20: error", self.message(tile.compile(WRONG + "# More.").wrong, randn(3)))


class Pickles(unittest.TestCase):
    def test_options_and_entries(self):
        module, x = programs(define={"SQUARE": True}), randn(70)
        again, affine = pickle.loads(pickle.dumps([module, module.affine]))
        self.assertIs(again.affine, affine)
        assert_close(affine(x), x * x)
        assert_close(again.negate(x), -x)

    def test_a_file_need_not_stay(self):
        with tempfile.TemporaryDirectory() as folder:
            output(tilec(), EXAMPLES / "vector_add.tile", "-o", f"{folder}/add.ptx")
            add = tile.load(f"{folder}/add.ptx").vector_add
        assert_close(pickle.loads(pickle.dumps(add))(randn(9), randn(9)), 2 * randn(9))

    def test_imports_must_stay_as_they_were(self):
        with tempfile.TemporaryDirectory() as folder:
            helper = Path(folder, "a half.tile")
            helper.write_text("def half(x):\n    return x / 2\n")
            with chdir(folder):
                module = tile.compile('import "a half.tile"\nfunc f(x: f32[N]) -> f32[N]:\n    return half(x)\n')
            saved = pickle.dumps(module)
            assert_close(pickle.loads(saved).f(randn(9)), randn(9) / 2)
            helper.write_text("def half(x):\n    return x / 3\n")
            self.assertRaisesRegex(tile.ReadError, "a half.tile` has changed since", pickle.loads, saved)
            os.remove(helper)
            self.assertRaisesRegex(tile.ProgramError, "cannot import `a half.tile`", pickle.loads, saved)

    def test_other_processes(self):
        # Not in this one, which could not safely fork once another test had started JAX.
        run_python("-c", "import test_sources; test_sources.map_in_pools()")


class Explain(unittest.TestCase):
    def test_it_is_the_command_lines(self):
        shapes = {"q": (1, 4, 200, 64), "k": (1, 2, 300, 64), "v": (1, 2, 300, 64)}
        values = [f"{name}=zeros:{'x'.join(map(str, shape))}" for name, shape in shapes.items()]
        wanted = output(tilec(), "explain", EXAMPLES / "attention.tile", "--no-ptxas", "-D", "T=f16", *values)
        tensors = {name: np.zeros(shape, np.float16) for name, shape in shapes.items()}
        self.assertEqual(example("attention").attention.explain(**tensors), wanted)

    def test_it_sees_strides_and_writes_nothing(self):
        matmul, a, c = example("matmul").matmul, np.ones((256, 264), np.float16), np.zeros((256, 256), np.float16)
        self.assertIn("No slow paths", matmul.explain(a[:, :256], a[:, :256], c))
        self.assertIn("`a` is not fetched ahead", matmul.explain(a[:, 1:257], a[:, :256], c))
        self.assertFalse(c.any())
        self.assertRaisesRegex(tile.ArgumentError, "argument `b`", matmul.explain, a, a)


class Bench(unittest.TestCase):
    def test_it_is_the_command_lines(self):
        values = ["-D", "T=f16", "a=zeros:35x100", "b=zeros:100x77"]
        wanted = output(tilec(), "bench", EXAMPLES / "matmul.tile", "--device", "sim", *values)
        a, b = np.zeros((35, 100), np.float16), np.zeros((100, 77), np.float16)
        self.assertEqual(example("matmul").matmul.bench(a, b=b), wanted)
        self.assertIn("539.0 kFLOP", wanted)
        self.assertRaisesRegex(tile.ArgumentError, "argument `b`", example("matmul").matmul.bench, a, a)

    def test_a_repeated_element_moves_once(self):
        x = np.ones(100, np.float32)
        report = example("vector_add", host="interp").vector_add.bench(x, np.broadcast_to(x[0], 100))
        self.assertRegex(report, "bytes +804 B")
