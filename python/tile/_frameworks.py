"""What differs between frameworks: streams, allocation, and the corners of DLPack. Framework.cpp calls these.

None is imported before one of its tensors has been seen.
"""

import functools
import importlib
import sys
import threading
from collections.abc import Callable
from typing import Any

from ._errors import ArgumentError
from ._layouts import order_of_result, strides_in
from ._values import common_name

Allocator = Callable[[], object]
Shape = tuple[int, ...]


class Framework:
    """Any producer of DLPack. Tile cannot know its stream, so a call uses one of its own, and waits for it."""

    has_current_stream = False
    immutable = False
    is_torch = False
    is_tracer = False

    @property
    def exchange(self) -> object:
        """The capsule of DLPack's C functions, which stand in for `place`, `export` and `current_stream`."""
        return None

    def place(self, tensor: Any) -> tuple[int, int]:
        kind, index = tensor.__dlpack_device__()
        return int(kind), int(index or 0)

    def export(self, tensor: Any, stream: int | None) -> tuple[object, str | None]:
        """A capsule, and the element type if the capsule does not have the true one."""
        try:
            return tensor.__dlpack__(stream=stream, max_version=(1, 0)), None
        except TypeError:
            return tensor.__dlpack__(stream=stream), None

    def allocator(self, like: Any, dtype: str, shape: Shape, follows: list[Any]) -> Allocator | None:
        """Of tensors on the device of `like`, whose order in memory may follow that of `follows`."""
        return None


def _numpy_dtype(name: str) -> object:
    if name != "bf16" and not name.startswith("f8"):
        return common_name(name)
    try:
        return getattr(importlib.import_module("ml_dtypes"), common_name(name))
    except ImportError as error:
        raise ArgumentError(f"a new `{name}` array needs the package ml_dtypes") from error


class NumPy(Framework):
    def export(self, tensor: Any, stream: int | None) -> tuple[object, str | None]:
        if type(tensor).__name__ != "ndarray" and isinstance(tensor, importlib.import_module("numpy.ma").MaskedArray):
            raise BufferError("its mask would be lost; pass its `filled(value)`, or its `data`")
        if not tensor.dtype.isnative:
            raise BufferError("its byte order is not the machine's; pass its `astype(dtype.newbyteorder())`")
        # NumPy refuses to export the types of ml_dtypes.
        if tensor.dtype.kind in "Vf" and tensor.dtype.name in ("bfloat16", "float8_e4m3fn", "float8_e5m2"):
            return super().export(tensor.view(f"u{tensor.itemsize}"), None)[0], tensor.dtype.name
        return super().export(tensor, None)

    def allocator(self, like: Any, dtype: str, shape: Shape, follows: list[Any]) -> Allocator:
        return functools.partial(importlib.import_module("numpy").empty, shape, _numpy_dtype(dtype))


class PyTorch(Framework):
    has_current_stream = True
    is_torch = True

    @property
    def exchange(self) -> object:
        return getattr(sys.modules["torch"].Tensor, "__dlpack_c_exchange_api__", None)

    def place(self, tensor: Any) -> tuple[int, int]:
        # `__dlpack_device__` asks whether it is pinned, which copies a lazily negated view, even of a freed storage.
        return (1, 0) if tensor.is_cpu else super().place(tensor)

    def export(self, tensor: Any, stream: int | None) -> tuple[object, None]:
        # `__dlpack__` is far slower, and refuses a tensor that requires a gradient.
        return sys.modules["torch"].utils.dlpack.to_dlpack(tensor), None

    def current_stream(self, index: int) -> int:
        return int(sys.modules["torch"].cuda.current_stream(index).cuda_stream)

    def wait(self, index: int) -> None:
        sys.modules["torch"].cuda.current_stream(index).synchronize()

    def allocator(self, like: Any, dtype: str, shape: Shape, follows: list[Any]) -> Allocator:
        # DLPack's allocator would give a tensor that `record_stream` ignores, and that cannot be resized.
        torch = sys.modules["torch"]
        element, device = getattr(torch, common_name(dtype)), like.device
        strides = strides_in(order_of_result(len(shape), ((each.shape, each.stride()) for each in follows)), shape)
        # It is faster than `empty`, and `torch.compile` would trace a lambda.
        return functools.partial(torch.empty_strided, shape, strides, dtype=element, device=device)


class CuPy(Framework):
    has_current_stream = True

    def current_stream(self, index: int) -> int:
        cuda = sys.modules["cupy"].cuda
        with cuda.Device(index):
            return int(cuda.get_current_stream().ptr)

    def wait(self, index: int) -> None:
        cuda = sys.modules["cupy"].cuda
        with cuda.Device(index):
            cuda.get_current_stream().synchronize()

    def allocator(self, like: Any, dtype: str, shape: Shape, follows: list[Any]) -> Allocator:
        cupy, index, element = sys.modules["cupy"], like.device.id, _numpy_dtype(dtype)

        def allocate() -> object:
            with cupy.cuda.Device(index):
                return cupy.empty(shape, element)

        return allocate


def jax_dtype(name: str) -> str:
    element = common_name(name)
    if name.endswith("64") and sys.modules["jax"].dtypes.canonicalize_dtype(element) != element:
        raise ArgumentError(
            f"a result is `{name}`, but JAX's 64-bit types are off; convert it to `{name[0]}32` in the "
            "program, or call `jax.config.update('jax_enable_x64', True)`"
        )
    return element


class Jax(Framework):
    immutable = True

    def place(self, tensor: Any) -> tuple[int, int]:
        return super().place(self._alive(tensor))

    def export(self, tensor: Any, stream: int | None) -> tuple[object, str | None]:
        return super().export(self._alive(tensor), stream)

    @staticmethod
    def _alive(tensor: Any) -> Any:
        if tensor.is_deleted():
            raise BufferError("it has been deleted, or donated")
        return tensor

    def allocator(self, like: Any, dtype: str, shape: Shape, follows: list[Any]) -> Allocator:
        jax, device = importlib.import_module("jax"), like.device

        def allocate() -> object:
            # Under a trace, the call's arrays can only be constants, and so is its result.
            with jax.ensure_compile_time_eval():
                # Without the copy, a constant may share its memory with another.
                return jax.numpy.zeros(shape, jax_dtype(dtype), device=device).copy()

        return allocate


class JaxTracer(Framework):
    is_tracer = True

    def trace(self, entry: object, positional: tuple[object, ...], keywords: dict[str, object]) -> object:
        return importlib.import_module("._jax", __package__).trace(entry, positional, keywords)


class XlaBuffers(Framework):
    """What a computation of JAX's lends to a callback, which first puts its context in `thread`."""

    has_current_stream = True
    thread = threading.local()

    def export(self, tensor: Any, stream: int | None) -> tuple[object, str | None]:
        return super().export(tensor, None)

    def current_stream(self, index: int) -> int:
        return int(self.thread.context.stream)


NUMPY, XLA_BUFFERS, _JAX, _JAX_TRACER, _OTHER = NumPy(), XlaBuffers(), Jax(), JaxTracer(), Framework()
_BY_PACKAGE = {"numpy": NUMPY, "torch": PyTorch(), "cupy": CuPy(), "jax": _JAX, "jaxlib": _JAX}


def framework_of(tensor_type: type) -> Framework | None:
    if not hasattr(tensor_type, "__dlpack__"):
        return None
    if (jax := sys.modules.get("jax")) and issubclass(tensor_type, jax.core.Tracer):
        return _JAX_TRACER
    if tensor_type.__module__.startswith("jax") and tensor_type.__name__ == "Buffer":
        return XLA_BUFFERS
    packages = (base.__module__.partition(".")[0] for base in tensor_type.__mro__)
    return next((_BY_PACKAGE[each] for each in packages if each in _BY_PACKAGE), _OTHER)
