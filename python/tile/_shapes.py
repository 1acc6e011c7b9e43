"""The types and shapes of an entry's outputs, for sizes that may be PyTorch's symbolic integers.

Plain sizes go to the library. For symbolic ones, this evaluates the expressions in the entry's signature
(docs/module-format.md). Where it cannot, it fixes the sizes with `int`, and PyTorch compiles again when they change.
"""

import json
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ._errors import Error
from ._native import Entry
from ._values import common_name

Json = Any
Layout = tuple[str, Sequence[Any]]

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "cdiv": lambda a, b: (a + b - 1) // b if b > 0 else -(-a // b),
    "neg": operator.neg,
    "min": torch.sym_min,
    "max": torch.sym_max,
}
_TESTS: dict[str, Callable[..., Any]] = {">": operator.gt, ">=": operator.ge}


class _NoFormula(Exception):
    pass


def _peek(number: Any) -> Any:
    """The value in the call that is being traced, on which the trace will not depend."""
    if not isinstance(number, _SYMBOLIC):
        return number
    return 1 if number.node.hint is None else number.node.hint


def _fix(number: Any) -> Any:
    return number.node.pytype(number) if isinstance(number, _SYMBOLIC) else number


def examples_of(arguments: Sequence[Any], settle: Callable[[Any], Any] = _peek) -> list[object]:
    return [
        (each.dtype, [settle(size) for size in each.shape]) if isinstance(each, torch.Tensor) else settle(each)
        for each in arguments
    ]


def strided_example(tensor: torch.Tensor) -> tuple[list[int], list[int]]:
    return [_peek(size) for size in tensor.shape], [_peek(stride) for stride in tensor.stride()]


def _evaluate(expression: Json, dimensions: dict[int, Any], arguments: Sequence[Any]) -> Any:
    match expression:
        case int():
            return expression
        case ["dimension", index] if index in dimensions:
            return dimensions[index]
        case ["argument", index] if isinstance(arguments[index], int | torch.SymInt):
            return arguments[index]
        case ["cast", operand, "i64"]:
            return _evaluate(operand, dimensions, arguments)
        case ["select", condition, first, second]:
            return _evaluate(first if _holds(condition, dimensions, arguments) else second, dimensions, arguments)
        case [name, *operands] if name in _OPERATORS:
            return _OPERATORS[name](*(_evaluate(each, dimensions, arguments) for each in operands))
    raise _NoFormula


def _holds(condition: Json, dimensions: dict[int, Any], arguments: Sequence[Any]) -> bool:
    """PyTorch compiles again when the answer changes."""
    match condition:
        case ["&", *parts]:
            return all(_holds(each, dimensions, arguments) for each in parts)
        case [name, *sides] if name in _TESTS:
            return bool(_TESTS[name](*(_evaluate(each, dimensions, arguments) for each in sides)))
    raise _NoFormula


def _axes(signature: Json, arguments: Sequence[Any]) -> list[tuple[Json, Any]]:
    """Each declared axis of the tensors that were passed, with its size."""
    return [
        pair
        for declared, given in zip(signature["arguments"], arguments, strict=True)
        if isinstance(given, torch.Tensor)
        for pair in zip(declared.get("shape", []), given.shape, strict=False)
    ]


def _linear(expression: Json) -> tuple[int, int, int] | None:
    """The dimension, scale and offset of an extent such as `2 * N - 1`."""
    match expression:
        case ["dimension", index]:
            return index, 1, 0
        case ["*", int(scale), ["dimension", index]] if scale > 0:
            return index, scale, 0
        case ["+", rest, int(added)] | ["+", int(added), rest] if term := _linear(rest):
            return term[0], term[1], term[2] + added
        case ["-", rest, int(taken)] if term := _linear(rest):
            return term[0], term[1], term[2] - taken
    return None


def _bind(signature: Json, arguments: Sequence[Any]) -> dict[int, Any]:
    """A dimension comes from the first axis where it stands alone, or else with an offset, or else with a scale."""
    terms = [(*term, size) for axis, size in _axes(signature, arguments) if (term := _linear(axis.get("value", 0)))]
    dimensions: dict[int, Any] = {}
    for index, scale, offset, size in sorted(terms, key=lambda term: (term[1] > 1, term[2] != 0)):
        dimensions.setdefault(index, (size - offset) // scale)
    return dimensions


def _serves(signature: Json, arguments: Sequence[Any], settle: Callable[[Any], Any]) -> bool:
    """Whether the arguments give the compile-time parameters that this signature was made with."""
    for declared, given in zip(signature["arguments"], arguments, strict=True):
        if isinstance(given, torch.Tensor):
            if declared.get("absent") or given.dtype != getattr(torch, common_name(declared.get("type", "f32"))):
                return False
            if given.ndim != len(declared.get("shape", [])):
                return False
        elif declared.get("optional") and not declared.get("absent"):
            return False
    return all(
        settle(size) == axis.get("value", 0) for axis, size in _axes(signature, arguments) if "parameter" in axis
    )


class Shapes:
    def __init__(self, entry: Entry, definitions: dict[str, object]) -> None:
        self._entry, self._definitions = entry, definitions
        self._outputs = [index for index, each in enumerate(entry.arguments) if each.role == "out"]
        self._signatures: list[Json] = []

    def of_outputs(self, arguments: Sequence[Any]) -> list[Layout]:
        """`arguments` has an item for each of the entry's, with `None` for the outputs."""
        numbers = (size for each in arguments for size in (each.shape if isinstance(each, torch.Tensor) else [each]))
        if self._outputs and any(isinstance(each, _SYMBOLIC) for each in numbers):
            try:
                return self._from_formulas(arguments)
            except (_NoFormula, ZeroDivisionError):
                pass
        examples = examples_of(arguments, _fix)
        return [self._entry._infer(examples, self._definitions, index) for index in self._outputs]

    def _from_formulas(self, arguments: Sequence[Any]) -> list[Layout]:
        signature = self._signature_for(arguments)
        if not _serves(signature, arguments, _fix):
            raise _NoFormula
        dimensions = _bind(signature, arguments)
        return [
            (
                declared.get("type", "f32"),
                [_evaluate(axis.get("value", 0), dimensions, arguments) for axis in declared.get("shape", [])],
            )
            for declared in (signature["arguments"][index] for index in self._outputs)
        ]

    def _signature_for(self, arguments: Sequence[Any]) -> Json:
        for known in self._signatures:
            if _serves(known, arguments, _peek):
                return known
        pairs = zip(self._entry.arguments, arguments, strict=True)
        absent = {declared.name: None for declared, given in pairs if declared.role == "in" and given is None}
        try:
            manifest = self._entry._emit(examples_of(arguments), self._definitions | absent, "signature")
        except Error as error:  # The library will name the mistake.
            raise _NoFormula from error
        self._signatures.append(json.loads(manifest)["entries"][0]["signature"])
        return self._signatures[-1]
