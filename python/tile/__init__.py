"""Compiles Tile programs, and runs them on tensors of PyTorch, CuPy, JAX and NumPy.

>>> attention = tile.load("attn.tile").attention
>>> o = attention(q, k, v, CAUSAL=True)
"""

from . import _native
from ._errors import ArgumentError, CompileWarning, DeviceError, Error, ProgramError, ReadError
from ._module import Module, compile, load
from ._native import Entry

TYPE_CHECKING = False  # Importing `typing` would double the time that `import tile` takes.
if TYPE_CHECKING:
    from ._backend import Backend
    from ._records import Argument, Trial
    from ._torch_op import torch_op
else:

    def __getattr__(name: str) -> object:
        homes = {"Argument": "_records", "Trial": "_records", "Backend": "_backend", "torch_op": "_torch_op"}
        if name not in homes:
            raise AttributeError(f"module 'tile' has no attribute {name!r}")
        return getattr(__import__(f"tile.{homes[name]}", fromlist=[name]), name)


__version__ = _native.version
__all__ = [
    "Argument",
    "ArgumentError",
    "Backend",
    "CompileWarning",
    "DeviceError",
    "Entry",
    "Error",
    "Module",
    "ProgramError",
    "ReadError",
    "Trial",
    "compile",
    "load",
    "torch_op",
]
