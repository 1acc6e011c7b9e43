"""A GPU's tensors and streams, with the mock driver of the runtime's tests and a stand-in for CuPy."""

import contextlib
import ctypes
import io
import os
import sys
import types
import unittest

import numpy as np
import tile
from common import assert_close, programs, randn

if not os.environ.get("TILE_MOCK_DRIVER"):
    raise unittest.SkipTest("TILE_MOCK_DRIVER is not set")
DRIVER = ctypes.CDLL(os.environ["TILE_MOCK_DRIVER"])
ctypes.pythonapi.PyCapsule_GetPointer.restype = ctypes.c_void_p


def made_on(index, function, argument):
    context, result = ctypes.c_void_p(), ctypes.c_void_p()
    DRIVER.cuDevicePrimaryCtxRetain(ctypes.byref(context), index)
    DRIVER.cuCtxPushCurrent_v2(context)
    assert function(ctypes.byref(result), ctypes.c_size_t(argument)) == 0
    DRIVER.cuCtxPopCurrent_v2(None)
    return result.value


class OnGpu:
    """The mock's memory is the host's, so this is a NumPy array whose capsule says otherwise."""

    def __init__(self, values, index=0):
        memory = (ctypes.c_char * values.nbytes).from_address(made_on(index, DRIVER.cuMemAlloc_v2, values.nbytes))
        self.array = np.frombuffer(memory, values.dtype).reshape(values.shape)
        self.array[...] = values
        self.device, self.streams = types.SimpleNamespace(id=index), []

    def __dlpack_device__(self):
        return 2, self.device.id

    def __dlpack__(self, stream):
        self.streams.append(stream)
        capsule = self.array.__dlpack__()
        tensor = ctypes.pythonapi.PyCapsule_GetPointer(ctypes.py_object(capsule), b"dltensor")
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = self.__dlpack_device__()
        return capsule


class CupyArray(OnGpu):
    __module__ = "cupy"


class Cupy:
    def __init__(self):
        self.cuda, self.index, self.ptr = self, 0, 0

    @contextlib.contextmanager
    def Device(self, index):
        self.index = index
        yield
        self.index = 0

    def get_current_stream(self):
        return self

    def synchronize(self):
        self.waited = True

    def empty(self, shape, dtype):
        return CupyArray(np.zeros(shape, dtype), self.index)


class MockGpu(unittest.TestCase):
    module = programs()

    def setUp(self):
        self.cupy = sys.modules["cupy"] = Cupy()

    def test_outputs_and_workspace_are_on_the_same_gpu(self):
        for seed, index in enumerate([0, 1, 0, 2, 2]):
            a = randn(21, 21, seed=seed)
            result = self.module.cube(CupyArray(a, index))
            self.assertEqual((type(result), result.device.id), (CupyArray, index))
            assert_close(result.array, a @ a @ a, 1e-3)

    def test_the_current_stream(self):
        x = CupyArray(randn(70))
        self.module.negate(x)
        self.cupy.ptr = made_on(0, DRIVER.cuStreamCreate, 0)
        assert_close(self.module.negate(x).array, -x.array)
        self.assertEqual([x.streams[0], x.streams[-1]], [1, self.cupy.ptr])
        self.cupy.ptr = made_on(1, DRIVER.cuStreamCreate, 0)
        with self.assertRaisesRegex(tile.ArgumentError, "the stream belongs to cuda:1, not to cuda:0"):
            self.module.negate(x)

    def test_a_framework_without_a_current_stream(self):
        a, result = OnGpu(randn(21, 21)), OnGpu(randn(21, 21))
        self.module.cube(a, result)
        assert_close(result.array, a.array @ a.array @ a.array, 1e-3)
        self.assertGreater(a.streams[-1], 2)

    def test_tuning_waits_for_the_framework(self):
        self.assertEqual(len(programs().negate.tune(CupyArray(randn(300)))), 4)
        self.assertTrue(self.cupy.waited)

    def test_bench_writes_no_argument(self):
        x, total = CupyArray(randn(70)), CupyArray(np.zeros(70, np.float32))
        self.assertRegex(self.module.accumulate.bench(x, total), "bytes +840 B(.|\n)*time +375.0 us on Mock Hopper")
        self.assertTrue(self.cupy.waited)
        self.assertFalse(total.array.any())

    def test_what_the_driver_prints_goes_to_sys_stdout(self):
        show = tile.compile("func show(x: f32[3]): print('é', x)").show
        x, before = CupyArray(np.arange(3, dtype=np.float32)), os.fstat(1)
        with contextlib.redirect_stdout(io.StringIO()) as caught:
            show(x)
            show(x)
        self.assertEqual(caught.getvalue(), 2 * "é [0, 1, 2]\n")
        self.assertTrue(os.path.samestat(os.fstat(1), before))

    def test_compiling_ahead_needs_no_memory(self):
        """The backend of `torch.compile` does this."""
        cube, a, example = programs().cube, randn(21, 21), ("f32", (21, 21), (21, 1))
        cube._compile([example, example], (2, 1))
        assert_close(cube(CupyArray(a, 1)).array, a @ a @ a, 1e-3)
        self.assertRaisesRegex(tile.DeviceError, "Mock Turing", cube._compile, [example, example], (2, 3))

    def test_refusals(self):
        x = CupyArray(randn(70))
        self.module.negate(x, CupyArray(randn(70)))
        with self.assertRaisesRegex(tile.ArgumentError, "argument `y` is on cuda:1, not on cuda:0"):
            self.module.negate(x, CupyArray(randn(70), 1))
        with self.assertRaisesRegex(tile.ArgumentError, "`y` is a `numpy.ndarray`, but the call's first tensor"):
            self.module.negate(x, randn(70))
        with self.assertRaisesRegex(tile.DeviceError, "Mock Turing"):
            self.module.negate(CupyArray(randn(70), 3))
