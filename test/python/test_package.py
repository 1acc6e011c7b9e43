"""What is installed: the import, and the command."""

import importlib.metadata
import subprocess
import sys
import sysconfig
import tempfile
import unittest
from pathlib import Path

import tile
from common import EXAMPLES, assert_close, example, randn


def output(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def tilec():
    """Beside Python, or where `pip install --target` puts it."""
    places = [Path(tile.__file__).parents[1] / "bin", Path(sysconfig.get_path("scripts"))]
    return next(each / "tilec" for each in places if (each / "tilec").exists())


class Package(unittest.TestCase):
    def test_version(self):
        self.assertEqual(tile.__version__, importlib.metadata.version("tilec"))

    def test_import_is_light(self):
        # The processor's time, which other work on the machine hardly changes.
        script = (
            "import sys, time; start = time.process_time(); import tile; print(time.process_time() - start);"
            "print(*{'numpy', 'torch', 'jax', 'cupy'} & set(sys.modules))"
        )
        runs = [output(sys.executable, "-c", script).split() for _ in range(5)]
        self.assertEqual(runs[0][1:], [])
        self.assertLess(min(float(run[0]) for run in runs), 0.05)

    def test_a_module_from_tilec_runs(self):
        with tempfile.TemporaryDirectory() as folder:
            output(tilec(), EXAMPLES / "vector_add.tile", "-o", f"{folder}/add.ptx")
            add = tile.load(f"{folder}/add.ptx").vector_add
        x, y = randn(1500), randn(1500, seed=1)
        assert_close(add(x, y), x + y)
        with self.assertRaisesRegex(tile.ArgumentError, "was compiled with `BLOCK` = 1024"):
            add(x, y, BLOCK=64)
        self.assertEqual(add.arguments, example("vector_add").vector_add.arguments)

    def test_tilec_gives_its_status(self):
        done = subprocess.run([tilec(), "missing.tile"], capture_output=True, text=True)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("missing.tile", done.stderr)
