"""Ctrl-C stops long work, and the process may exit during it."""

import os
import signal
import threading
import unittest
import uuid
from pathlib import Path

import numpy as np
import tile
from common import assert_close, randn, run_python

# It ends only if `step` is not 0, and shows in `count` that it has begun.
ENDLESS = """
@tune(warps = [1, 2])
@grid(1)
kernel spin(step: i32, count: inout i32[1]):
    i = i32(0)
    while i < 3:
        count[0] = i + 1
        i += step
"""


def slow_to_compile():
    """With the default `STEPS`, it takes minutes."""
    return f"""# No cache has {uuid.uuid4()}.
@tune(warps = [2, 8])
@grid(1)
kernel slow[STEPS = 1000](x: inout f32[N]):
    for i in unroll(STEPS):
        x[arange(512) + i] = x[arange(512) + i] + 1
"""


def press_ctrl_c_soon():
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()


class Interrupts(unittest.TestCase):
    def setUp(self):
        # A shell may have started this process with the signal ignored.
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))

    def assert_interrupted(self, function, *arguments):
        press_ctrl_c_soon()
        self.assertRaises(KeyboardInterrupt, function, *arguments)

    def test_a_kernel_that_never_ends(self):
        for host in ("sim", "interp"):
            with self.subTest(host):
                spin, count = tile.compile(ENDLESS, host=host).spin, np.zeros(1, np.int32)
                spin(1, count)
                self.assert_interrupted(spin, 0, count)
                self.assertEqual(count, 1)
                spin(1, count)
                self.assertEqual(count, 3)

    def test_tuning(self):
        spin, count = tile.compile(ENDLESS).spin, np.zeros(1, np.int32)
        self.assert_interrupted(spin.tune, 0, count)
        self.assertEqual([each.skipped for each in spin.tune(1, count)], [None] * 3)

    def test_compiling(self):
        """In a process of its own, which also exits while the abandoned stages are still running."""
        script = """if True:
            import test_interrupts as tests
            case = tests.Interrupts()
            case.setUp()
            case.check_compiling()
        """
        run_python("-c", script)

    def check_compiling(self):
        slow, x = tile.compile(slow_to_compile()).slow, randn(512)
        for function in (slow, slow, slow.tune):
            self.assert_interrupted(function, x)
        slow(x, STEPS=1)
        assert_close(x, randn(512) + 1)

    def test_a_handler_that_does_not_raise(self):
        source = "@grid(1)\nkernel wait(flag: inout i32[1]):\n    while atomic_add(flag[0], 0) == 0:\n        pass\n"
        wait, flag = tile.compile(source, host="interp").wait, np.ones(1, np.int32)
        wait(flag)

        def handler(*_):
            self.assertRaisesRegex(tile.ArgumentError, "a signal's handler cannot call Tile", wait, flag + 1)
            flag[0] = 1

        flag[0] = 0
        signal.signal(signal.SIGINT, handler)
        press_ctrl_c_soon()
        self.assertIsNone(wait(flag))


class Exit(unittest.TestCase):
    def test_daemon_threads(self):
        run_python(Path(__file__).with_name("daemons.py"))

    def test_a_daemon_thread_that_outlives_the_destructors_of_libraries(self):
        """The first handler that is registered runs last."""
        script = r"""if True:
            import ctypes, sys, threading, time, uuid
            libc = ctypes.CDLL(None)
            libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(300_000), None)
            import daemons, tile
            source = "".join(f"def f{i}(x):\n    return x * {i}\n" + "#\n" * 100 for i in range(3000))
            parse = lambda: tile.compile(f"{source}# {uuid.uuid4()}\n")
            threading.Thread(target=daemons.repeat, args=[parse], daemon=True).start()
            time.sleep(float(sys.argv[1]))
        """
        for seconds in ("0.01", "0.05", "0.2"):
            run_python("-c", script, seconds)
