#!/usr/bin/env python3
"""Runs tilec on the simulator with a disk cache of its own. A miss replaces its entry, so a hit keeps the inode."""

import argparse
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE = """
import "factor.tile"

@grid(cdiv(N, 64))
kernel scale[SHIFT = 0](x: f32[N], y: out f32[N]):
    i = program_id(0) * 64 + arange(64)
    y[i] = x[i] * FACTOR + SHIFT

func total(x: f32[M, N]) -> f32[M]:
    return sum(x * FACTOR, axis=1)
"""
SCALE = ("--entry", "scale", "x=ones:4")
TOTAL = ("--entry", "total", "x=ones:2x5")


def scaled(value, count=4):
    return f"y: f32[{count}] = " + ", ".join([str(value)] * count) + "\n"


class Cache(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(dir=BUILD / "test"))
        self.addCleanup(shutil.rmtree, self.folder)
        self.cache = self.folder / "cache"
        self.environment = {"TILE_CACHE_DIR": str(self.cache)}
        self.write("main.tile", SOURCE)
        self.write("library/factor.tile", "const FACTOR = 2\n")

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def start(self, *words, **options):
        command = [BUILD / "bin" / "tilec", "run", "main.tile", "-I", "library", "--device", "sim", *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, **pipes, **options)

    def tilec(self, *words, **options):
        process = self.start(*words, **options)
        output = process.communicate()[0]
        self.assertEqual(process.returncode, 0, output)
        return output

    def entries(self):
        return {path: path.stat().st_ino for path in self.cache.rglob("*") if path.is_file()}

    def miss_then_hit(self, *words):
        before = self.entries()
        output = self.tilec(*words)
        after = self.entries()
        self.assertGreater(len(after), len(before), words)
        self.assertEqual(self.tilec(*words), output)
        self.assertEqual(self.entries(), after, words)
        return output

    def test_each_option_and_fact_has_its_own_code(self):
        for option in ("", "--hint warps=2", "--precise", "--arch sm_80", "--arch sm_86"):
            self.assertEqual(self.miss_then_hit(*SCALE, *option.split()), scaled(2))
        self.assertEqual(self.miss_then_hit(*SCALE, "-DSHIFT=5"), scaled(7))
        self.assertEqual(self.miss_then_hit("--entry", "scale", "x=ones:3"), scaled(2, 3))

    def test_a_func_compiles_more_kernels_for_a_cached_plan(self):
        self.assertEqual(self.miss_then_hit(*TOTAL), "result: f32[2] = 10, 10\n")
        self.assertEqual(self.miss_then_hit("--entry", "total", "x=ones:1x40000"), "result: f32[1] = 80000\n")

    def added_by(self, *words):
        """How many plans and how many kernels a run adds."""
        before = self.entries()
        self.tilec(*words)
        added = [b".visible .entry" in path.read_bytes() for path in self.entries().keys() - before.keys()]
        return added.count(False), added.count(True)

    def test_a_func_has_a_plan_for_each_size_class(self):
        self.tilec("--entry", "total", "x=ones:3x120")
        for shape, plans in (("3x128", 0), ("3x127", 1), ("3x113", 0), ("3x112", 1), ("4x128", 1), ("3x136", 1)):
            self.assertEqual(self.added_by("--entry", "total", f"x=ones:{shape}")[0], plans, shape)

    def test_only_scalars_that_give_extents_count_in_a_class(self):
        self.write("main.tile", "func head(x: f32[N], n: int, k: int, s: f32) -> f32[n]:\n    return x[:n] * s + k\n")
        self.tilec("x=ones:64", "n=34", "k=1", "s=1")
        self.assertEqual(self.added_by("x=ones:64", "n=38", "k=1000", "s=500"), (0, 0))
        self.assertEqual(self.added_by("x=ones:64", "n=28", "k=1", "s=1")[0], 1)

    def test_the_order_of_strides_counts_in_a_class(self):
        for shape, plans in (((6, 8), 1), ((1, 7), 0)):
            header = repr({"descr": "<f4", "fortran_order": True, "shape": shape}).encode().ljust(117) + b"\n"
            (self.folder / "x.npy").write_bytes(b"\x93NUMPY\1\0\x76\0" + header + bytes(4 * shape[0] * shape[1]))
            self.tilec("--entry", "total", "x=ones:{}x{}".format(*shape))
            self.assertEqual(self.added_by("--entry", "total", "x=x.npy")[0], plans, shape)

    def test_classes_share_their_kernels(self):
        self.write("main.tile", SOURCE + "func twice(x: f32[N]) -> f32[N]:\n    return x * 2\n")
        self.tilec("--entry", "twice", "x=ones:20")
        self.assertEqual(self.added_by("--entry", "twice", "x=ones:28"), (1, 0))

    def test_a_kernel_ignores_a_schedule(self):
        self.tilec(*SCALE)
        self.assertEqual(self.added_by(*SCALE, "--schedule", "3")[1], 0)

    def test_a_func_has_the_same_plan_in_every_process(self):
        attention = Path(__file__).parents[2] / "examples" / "attention.tile"
        self.write("main.tile", attention.read_text())
        contents = []
        for _ in range(2):
            shutil.rmtree(self.cache, ignore_errors=True)
            self.tilec("-DD=16", *(f"{name}=ones:1x1x1x16" for name in "qkv"))
            contents.append({path: path.read_bytes() for path in self.entries()})
        self.assertEqual(*contents)

    def test_sources_and_imports_count(self):
        self.assertEqual(self.miss_then_hit(*SCALE), scaled(2))
        self.write("main.tile", SOURCE.replace("+ SHIFT", "+ 1"))
        self.assertEqual(self.miss_then_hit(*SCALE), scaled(3))
        self.write("library/factor.tile", 'import "more.tile"\n')
        self.write("library/more.tile", "const FACTOR = 3\n")
        self.assertEqual(self.miss_then_hit(*SCALE), scaled(4))
        self.write("library/more.tile", "const FACTOR = 4\n")
        self.assertEqual(self.miss_then_hit(*SCALE), scaled(5))
        self.write("factor.tile", "const FACTOR = 5\n")  # This one is found first.
        self.assertEqual(self.miss_then_hit(*SCALE), scaled(6))
        (self.folder / "factor.tile").unlink()
        shutil.rmtree(self.folder / "library")
        self.assertIn("cannot import `factor.tile`", self.start(*SCALE).communicate()[0])

    def test_another_build_shares_nothing(self):
        self.tilec(*SCALE)
        count = len(self.entries())
        library = bytearray((BUILD / "lib" / "libtile.so").read_bytes())
        library[library.index(b"\x14\0\0\0\x03\0\0\0GNU\0") + 12] ^= 1  # In its build id.
        (self.folder / "libtile.so.0").write_bytes(library)
        self.environment["LD_LIBRARY_PATH"] = f"{self.folder}:{BUILD / 'lib'}"
        self.assertEqual(self.miss_then_hit(*SCALE), scaled(2))
        self.assertEqual(len(self.entries()), 2 * count)

    def test_a_hit_repeats_the_warnings(self):
        for words in (SCALE, TOTAL):
            output = self.miss_then_hit(*words, "--hint", "warps=64")
            self.assertRegex(output, r"main.tile:\d+:\d+: warning: the hint `warps = 64`")

    def test_damaged_entries_are_rebuilt(self):
        wanted = self.tilec(*TOTAL)
        sound = {path: path.read_bytes() for path in self.entries()}
        for damage in (
            lambda data: b"",
            lambda data: data[:-1],
            lambda data: data[:40] + bytes(len(data) - 40),
            lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
            lambda data: next(other for other in sound.values() if other != data),
        ):
            for path, data in sound.items():
                path.write_bytes(damage(data))
            self.assertEqual(self.tilec(*TOTAL), wanted)
            self.assertEqual({path: path.read_bytes() for path in self.entries()}, sound)

    def test_it_is_private(self):
        self.tilec(*SCALE, umask=0)
        self.assertEqual({path.stat().st_mode & 0o777 for path in self.cache.rglob("*")}, {0o700, 0o600})
        before = self.entries()
        for path in before:
            path.chmod(0o666)
        self.tilec(*SCALE)
        self.assertFalse(self.entries().items() & before.items())

        (self.cache / "code").chmod(0o777)
        before = self.entries()
        self.assertEqual(self.tilec(*SCALE, "-DSHIFT=1"), scaled(3))
        self.assertEqual(self.entries(), before)

    def test_a_disk_that_takes_nothing_only_turns_it_off(self):
        def no_room():
            resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))

        self.assertEqual(self.tilec(*SCALE, preexec_fn=no_room), scaled(2))
        self.assertEqual(self.entries(), {})

        # Nothing can be renamed over a folder, so each write fails at its end, and must leave nothing.
        self.tilec(*SCALE)
        for path in self.entries():
            path.unlink()
            path.mkdir()
        self.assertEqual(self.tilec(*SCALE), scaled(2))
        self.assertEqual(self.entries(), {})

        (self.folder / "locked").mkdir(0o500)
        for name in ("main.tile", "locked"):
            self.environment["TILE_CACHE_DIR"] = str(self.folder / name / "cache")
            self.assertEqual(self.tilec(*SCALE), scaled(2))

    def test_the_environment_places_it(self):
        home, other = str(self.cache / "home"), str(self.cache / "other")
        for self.environment, place in (
            ({"HOME": home, "TILE_CACHE_DIR": ""}, None),
            ({"HOME": home, "TILE_CACHE_MB": "0"}, None),
            ({"HOME": home, "XDG_CACHE_HOME": "relative"}, "home/.cache/tile/code"),
            ({"HOME": home, "XDG_CACHE_HOME": other}, "other/tile/code"),
        ):
            shutil.rmtree(self.cache, ignore_errors=True)
            self.assertEqual(self.tilec(*SCALE), scaled(2))
            self.assertEqual({path.parents[1] for path in self.entries()}, {self.cache / place} if place else set())

    def test_it_is_bounded_and_keeps_what_is_used(self):
        self.environment["TILE_CACHE_MB"] = "1"
        self.tilec(*SCALE)
        used = self.entries()
        for path in used:
            os.utime(path, (0, 0))
        for shard in "0123456789abcdef":
            (self.cache / "code" / shard).mkdir(0o700, exist_ok=True)
            for number in range(4):
                stale = self.cache / "code" / shard / f"{shard * 32}.torn{number}"
                stale.write_bytes(bytes(16000))
                os.utime(stale, (1, 1))
        self.tilec(*SCALE)
        before = self.entries()
        for shift in (1, 2, 3):
            self.tilec(*SCALE, f"-DSHIFT={shift}")
        after = self.entries()
        self.assertLessEqual(used.items(), after.items())
        self.assertTrue(before.keys() - after.keys())
        for shard in {path.parent for path in after.keys() - before.keys()}:
            self.assertLessEqual(sum(path.stat().st_size for path in shard.iterdir()), 2**20 / 16)

    def test_eight_processes_of_which_some_are_killed(self):
        def work(number):
            generator = random.Random(number)
            for shift in range(6):
                process = self.start(*SCALE, f"-DSHIFT={shift}")
                if number < 3:
                    time.sleep(generator.uniform(0, 0.2))
                    process.kill()
                output = process.communicate()[0]
                self.assertTrue(number < 3 or output == scaled(2 + shift), output)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8)))
        left = self.entries()
        for shift in range(6):
            self.assertEqual(self.tilec(*SCALE, f"-DSHIFT={shift}"), scaled(2 + shift))
        self.assertEqual(self.entries(), left)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    options, rest = parser.parse_known_args()
    BUILD = options.build.resolve()
    unittest.main(argv=[sys.argv[0], *rest])
