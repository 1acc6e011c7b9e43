"""As much of tile.h, through ctypes, as the benchmark and the tests use."""

import ctypes as c
import itertools
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TYPES = {"bool": (6, 8), "f8e4m3": (10, 8), "f8e5m2": (12, 8), "bf16": (4, 16)}
TYPES |= {f"{letter}{bits}": (code, bits) for code, letter in enumerate("iu") for bits in (8, 16, 32, 64)}
TYPES |= {f"f{bits}": (2, bits) for bits in (16, 32, 64)}
BOOL, INT, FLOAT, TYPE, TENSOR = 1, 2, 4, 5, 6

Constant = bool | int | float | str  # A string names an element type.
Settings = Mapping[str, Constant]


class TileError(Exception):
    pass


@dataclass
class Tensor:
    address: int
    type: str
    shape: Sequence[int]
    strides: Sequence[int]


class CType(c.Structure):
    _fields_ = [("code", c.c_uint8), ("bits", c.c_uint8), ("lanes", c.c_uint16)]


class CTensor(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("rank", c.c_int32),
        ("type", CType),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    ]


class CPayload(c.Union):
    _fields_ = [("integer", c.c_int64), ("real", c.c_double), ("type", CType), ("tensor", c.POINTER(CTensor))]


class CValue(c.Structure):
    _fields_ = [("kind", c.c_int), ("payload", CPayload)]


class CSetting(c.Structure):
    _fields_ = [("name", c.c_char_p), ("value", CValue)]


class CArgumentInfo(c.Structure):
    _fields_ = [
        ("name", c.c_char_p),
        ("role", c.c_int),
        ("rank", c.c_int32),
        ("type_is_open", c.c_int32),
        ("is_result", c.c_int32),
    ]


WARN = c.CFUNCTYPE(None, c.c_void_p, c.c_char_p)
print_warning = WARN(lambda _, message: print(message.decode(), file=sys.stderr))


class COptions(c.Structure):
    _fields_ = [
        ("size", c.c_size_t),
        ("definitions", c.POINTER(CSetting)),
        ("num_definitions", c.c_size_t),
        ("hints", c.POINTER(CSetting)),
        ("num_hints", c.c_size_t),
        ("include_folders", c.POINTER(c.c_char_p)),
        ("num_include_folders", c.c_size_t),
        ("arch", c.c_char_p),
        ("precise", c.c_int32),
        ("debug", c.c_int32),
        ("warn", WARN),
        ("warn_context", c.c_void_p),
        ("grad", c.c_int32),
        ("deterministic", c.c_int32),
        ("wrt", c.POINTER(c.c_char_p)),
        ("num_wrt", c.c_size_t),
    ]


Argument = Constant | Tensor | None  # `None` leaves one out.


def to_value(value: Argument) -> CValue:
    if value is None:
        return CValue()
    if isinstance(value, Tensor):
        extents = c.c_int64 * len(value.shape)
        element = CType(*TYPES[value.type], 1)
        view = CTensor(value.address, (0, 0), len(value.shape), element, extents(*value.shape), extents(*value.strides))
        return CValue(TENSOR, CPayload(tensor=c.pointer(view)))
    if isinstance(value, str):
        return CValue(TYPE, CPayload(type=CType(*TYPES[value], 1)))
    if isinstance(value, float):
        return CValue(FLOAT, CPayload(real=value))
    return CValue(BOOL if isinstance(value, bool) else INT, CPayload(integer=value))


def to_values(arguments: Sequence[Argument]) -> tuple[Any, int]:
    return (CValue * len(arguments))(*map(to_value, arguments)), len(arguments)


def to_settings(settings: Settings) -> tuple[Any, int]:
    items = [CSetting(name.encode(), to_value(value)) for name, value in settings.items()]
    return (CSetting * len(items))(*items), len(items)


class Library:
    def __init__(self, build: Path) -> None:
        """The disk cache is off unless the environment names one, so no earlier run changes this one."""
        os.environ.setdefault("TILE_CACHE_DIR", "")
        self.dll = c.CDLL(str(build.resolve() / "lib" / "libtile.so"))

    def get(self, function: str, result: type, *arguments: object) -> Any:
        """Every integer that tile.h takes is a `size_t`."""
        pointer = self.dll[function]
        pointer.restype = result
        return pointer(*(c.c_size_t(each) if isinstance(each, int) else each for each in arguments))

    def call(self, function: str, *arguments: object) -> None:
        if error := self.get(function, c.c_void_p, *arguments):
            raise TileError(Handle(self, error).text("tile_error_message"))

    def create(self, function: str, *arguments: object) -> "Handle":
        result = c.c_void_p()
        self.call(function, *arguments, c.byref(result))
        return Handle(self, result.value)


class Handle:
    def __init__(self, library: Library, address: int | None) -> None:
        self.library, self._as_parameter_ = library, c.c_void_p(address)
        self.release = library.dll.tile_release

    def __del__(self) -> None:
        self.release(self)

    def text(self, function: str) -> str:
        return str(self.library.get(function, c.c_char_p, self).decode())


class Device:
    def __init__(self, library: Library, name: str, arch: str | None = None) -> None:
        """`arch` is the GPU that the simulator stands for; other devices are what they are."""
        name = f"sim:{arch}" if name == "sim" and arch else name
        self.library, self.handle = library, library.create("tile_device_open", name.encode())
        self.description = self.handle.text("tile_device_description")

    def counters(self) -> dict[str, int]:
        counters: dict[str, int] = {}
        value = c.c_uint64()
        while name := self.library.get("tile_device_counter", c.c_char_p, self.handle, len(counters), c.byref(value)):
            counters[name.decode()] = value.value
        return counters


class Buffer:
    def __init__(self, device: Device, contents: bytes) -> None:
        self.library, self.size = device.library, len(contents)
        self.handle = self.library.create("tile_buffer_create", device.handle, self.size)
        self.address: int = self.library.get("tile_buffer_data", c.c_void_p, self.handle)
        self.library.call("tile_buffer_write", self.handle, 0, contents, self.size)

    def read(self) -> bytes:
        contents = c.create_string_buffer(self.size)
        self.library.call("tile_buffer_read", self.handle, 0, contents, self.size)
        return contents.raw


class Plan:
    """Loaded code, which takes its workspace from the caller: a CUDA graph of it holds only kernels."""

    def __init__(self, handle: Handle) -> None:
        self.library, self.handle = handle.library, handle
        self.workspace_bytes: int = self.library.get("tile_plan_workspace_bytes", c.c_size_t, handle)

    def __call__(self, stream: int, workspace: int, *arguments: Argument) -> None:
        self.library.call(
            "tile_plan_launch", self.handle, c.c_void_p(stream), c.c_void_p(workspace), *to_values(arguments)
        )


class Entry:
    """An entry of a .tile or .ptx file, or of such a text. It needs a `name` if there are several."""

    def __init__(
        self,
        library: Library,
        source: Path | str,
        definitions: Settings,
        hints: Settings | None = None,
        *,
        name: str | None = None,
        arch: str | None = None,
        precise: bool = False,
        quiet: bool = False,
        grad: int = 0,
        deterministic: bool = False,
        wrt: Sequence[str] = (),
    ) -> None:
        options = COptions(c.sizeof(COptions), *to_settings(definitions), *to_settings(hints or {}))
        options.arch, options.precise = arch and arch.encode(), precise
        options.grad, options.deterministic = grad, deterministic
        if wrt:
            options.wrt, options.num_wrt = (c.c_char_p * len(wrt))(*(each.encode() for each in wrt)), len(wrt)
        options.warn = WARN() if quiet else print_warning
        if isinstance(source, Path):
            self.module = library.create("tile_module_open", bytes(source), c.byref(options))
        else:
            text = source.encode()
            self.module = library.create("tile_module_from_source", text, len(text), b"text.tile", c.byref(options))
        self.library, self.name = library, name and name.encode()
        self.handle = library.create("tile_module_entry", self.module, self.name, None, 0)

    def emit(self, stage: str) -> str:
        return self.library.create("tile_module_emit", self.module, self.name, stage.encode()).text("tile_text_data")

    def arguments(self) -> list[CArgumentInfo]:
        found = (
            self.library.get("tile_entry_argument", c.POINTER(CArgumentInfo), self.handle, n) for n in itertools.count()
        )
        return [info.contents for info in itertools.takewhile(bool, found)]

    def results(self, *arguments: Argument) -> dict[int, tuple[str, list[int]]]:
        """The type and shape of each tensor that a func returns, by its place among the arguments."""
        results = {}
        for index, info in enumerate(self.arguments()):
            if info.is_result:
                rank = c.c_int32(info.rank)
                if info.rank < 0:
                    self.library.call("tile_entry_infer_rank", self.handle, *to_values(arguments), index, c.byref(rank))
                element, shape = CType(), (c.c_int64 * rank.value)()
                self.library.call(
                    "tile_entry_infer", self.handle, *to_values(arguments), index, c.byref(element), shape
                )
                name = next(name for name, code in TYPES.items() if code == (element.code, element.bits))
                results[index] = name, list(shape)
        return results

    def tune(self, device: Device, *arguments: Argument) -> None:
        self.library.create("tile_entry_tune", self.handle, device.handle, *to_values(arguments))

    def prepare(self, device: Device, *arguments: Argument) -> Plan:
        return Plan(self.library.create("tile_entry_prepare", self.handle, device.handle, *to_values(arguments)))

    def __call__(self, device: Device, stream: int, *arguments: Argument) -> None:
        """A func's results follow all its arguments."""
        self.library.call("tile_entry_call", self.handle, device.handle, c.c_void_p(stream), *to_values(arguments))
