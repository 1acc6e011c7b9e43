"""How tensors, numbers and extents are spelled in Tile."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.utils._sympy import functions

from .._values import common_name
from .steps import Unknown

_NAMES = ("bool", "u8", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64")
TYPES = {getattr(torch, common_name(name)): name for name in _NAMES}
NARROW = (torch.float16, torch.bfloat16)


@dataclass(frozen=True)
class Operand:
    name: str
    tensor: torch.Tensor
    is_wide: bool = False
    """It is a 16-bit float to PyTorch, but may still be an `f32` here. Only some uses round it."""

    def __str__(self) -> str:
        return self.name

    @property
    def dtype(self) -> torch.dtype:
        return self.tensor.dtype

    @property
    def type(self) -> str:
        return TYPES[self.dtype]

    @property
    def shape(self) -> str:
        return listed(self.tensor.shape)

    @property
    def exact(self) -> str:
        return exactly(self, self.dtype)


def exactly(value: Any, dtype: torch.dtype) -> str:
    if isinstance(value, Operand) and value.dtype == dtype and not value.is_wide:
        return value.name
    inner = value if isinstance(value, Operand) else repr(value) if type(value) in (int, float) else number(value)
    return f"{TYPES[dtype]}({inner})"


def at_least(value: Any, dtype: torch.dtype) -> str:
    """An operand of arithmetic in `dtype`, which Tile does in `f32` for the 16-bit floats."""
    if isinstance(value, Operand):
        is_close = dtype in NARROW and value.dtype in (dtype, torch.float32)
        return value.name if is_close else exactly(Operand(value.name, value.tensor), dtype)
    if isinstance(value, torch.SymInt) or dtype == torch.bool or abs(value) > torch.finfo(torch.float32).max:
        return exactly(value, torch.float32 if dtype in NARROW else dtype)
    return number(float(value) if dtype.is_floating_point else int(value))


def number(value: Any) -> str:
    if isinstance(value, torch.SymInt):
        return _expression(value.node.expr)
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, int | float):
        raise Unknown(f"it takes a `{type(value).__name__}`")
    return f"({value!r})" if math.copysign(1, value) < 0 else repr(value)


def listed(values: Iterable[Any]) -> str:
    return f"[{', '.join(each if isinstance(each, str) else number(each) for each in values)}]"


def _expression(term: sympy.Expr) -> str:
    """A symbol is an `int` argument of the same name."""
    if term.is_Integer or term.is_Symbol:
        return number(int(term)) if term.is_Integer else str(term)
    parts = [_expression(each) for each in term.args]
    if term.is_Pow and term.exp.is_Integer and term.exp > 0:
        return f"({' * '.join([parts[0]] * int(term.exp))})"
    signs = {sympy.Add: "+", sympy.Mul: "*", functions.FloorDiv: "//", functions.Mod: "%", functions.PythonMod: "%"}
    if sign := next((sign for kind, sign in signs.items() if isinstance(term, kind)), None):
        return f"({f' {sign} '.join(parts)})"
    if isinstance(term, functions.Max | functions.Min) and len(parts) == 2:
        return f"{type(term).__name__.lower()}({', '.join(parts)})"
    raise Unknown(f"an extent is `{term}`")
