"""Writes a group's func. Its names come from its own steps alone, so groups that are alike get the same text."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.fx.node import map_aggregate

from .grouping import Group
from .operands import NARROW, TYPES, Operand, listed, number
from .recording import in_order
from .steps import Step, hint, leaves
from .table import CASTS, CONSTANTS, MOVES, PRODUCTS, RULES, SIMPLE

aten = torch.ops.aten
_LAYERS = (aten.linear.default, aten.addmm.default, aten.mm.default)
# As in PyTorch, so that the gradients on either side of a layer go through memory in 16 bits.
_ROUNDED = """
@gradient(rounded_gradient)
def rounded(x):
    return bf16(x)

def rounded_gradient(x, y, g):
    return bf16(g)
"""


def _indices(step: Step) -> Iterator[tuple[Step, Any, Any]]:
    """Each tensor of indices that it takes, with the least value that it allows, and the extent of its axis."""
    x, *rest = in_order(step.op, step.args, step.kwargs)
    if step.op is aten.embedding.default:
        yield rest[0], 0, x.value.shape[0]
    elif step.op in (aten.gather.default, aten.index_select.default):
        yield rest[1], 0, x.value.shape[rest[0]]
    elif step.op is aten.index.Tensor:
        yield from ((each, -size, size) for each, size in zip(rest[0], x.value.shape, strict=False) if each)


def _is_stored(step: Step) -> bool:
    """Whether it is a product that will go through memory, and so is best rounded at once. Scores will not."""
    is_scores = step.op in (aten.matmul.default, aten.bmm.default) and step.size > sum(x.size for x in step.inputs)
    return step.op in PRODUCTS and not is_scores


def _rounds_gradients(step: Step) -> bool:
    return step.op in _LAYERS and step.varies and step.value.dtype == torch.bfloat16


def _rounded(operand: Any) -> Any:
    return Operand(f"rounded({operand})", operand.tensor) if getattr(operand, "is_wide", False) else operand


def _meeting(operand: Any, result: Operand) -> Any:
    """Tile broadcasts only extents that it can prove equal, whereas PyTorch may have assumed that they are."""
    if not isinstance(operand, Operand):
        return operand
    pairs = zip(reversed(operand.tensor.shape), reversed(result.tensor.shape), strict=False)
    shape = listed(reversed([1 if hint(own) == 1 != hint(other) else other for own, other in pairs]))
    return operand if shape == operand.shape else replace(operand, name=f"reshape({operand}, {shape})")


class Text:
    def __init__(self, group: Group) -> None:
        self._operands: dict[Step, Operand] = {}
        self._lines: list[str] = []
        self._steps: list[Step] = []  # That of each line.
        self._from_data = set(group.arguments)
        for step in group.arguments:
            self._name(step, "weight" if step.is_weight else "x")
        for step in group.steps:
            self._write(step, checks=step in group.members)
            self._steps += [step] * (len(self._lines) - len(self._steps))

        everything = [(step.value.shape, step.args, step.kwargs) for step in group.steps]
        sizes = leaves([*everything, *(step.value.shape for step in group.arguments)], torch.SymInt)
        self.symbols = sorted({symbol for size in sizes for symbol in free_symbols(size)}, key=str)
        results = [self._operands[step] for step in group.results]
        types, values = [f"{each.type}{each.shape}" for each in results], [each.name for each in results]
        taken = [self._operands[step] for step in group.arguments]
        self.names = [each.name for each in taken]
        arguments = [
            *(f"{each}: {each.type}{each.shape}" for each in taken),
            *(f"{each}: int" for each in self.symbols),
        ]
        given = types[0] if len(types) == 1 else f"({', '.join(types)})"
        lines = [*self._lines, f"return {', '.join(values)}"]
        rest = f"({_indented(f'{each},' for each in arguments)}\n) -> {given}:{_indented(lines)}\n"
        rest += _ROUNDED if any(map(_rounds_gradients, group.steps)) else ""
        self.name = f"graph_{hashlib.sha256(rest.encode()).hexdigest()[:8]}"
        self.source = f"func {self.name}{rest}"
        self.origins = dict(enumerate((step.origin for step in self._steps), start=len(arguments) + 3))
        """The model's line and operation, for each line of the source."""

        is_differentiated = any(step.varies for step in group.results)
        self.wanted = tuple(self._operands[step].name for step in group.arguments if step.varies and is_differentiated)
        self.varies = [step.varies for step in group.results]
        self.steep = self._steep_steps(group)

    def _name(self, step: Step, stem: str, is_wide: bool = False) -> Operand:
        self._operands[step] = Operand(f"{stem}_{len(self._operands)}", step.value, is_wide)
        return self._operands[step]

    def _operand(self, value: Any) -> Any:
        return self._operands[value] if isinstance(value, Step) else value

    def _write(self, step: Step, checks: bool) -> None:
        operands = map_aggregate(in_order(step.op, step.args, step.kwargs), self._operand)
        if any(each in self._from_data for each in step.inputs):
            self._from_data.add(step)
        for index, least, extent in _indices(step) if checks else ():
            if index not in self._from_data:  # Tile checks the others, and would read 0 for these.
                name = self._operands[index]
                inside = f"({name} >= {number(least)}) & ({name} < {number(extent)})"
                self._lines.append(f'assert all({inside}), "an index is outside its axis"')
        result, narrow = Operand("", step.value), TYPES[step.value.dtype]
        if _rounds_gradients(step):
            operands, narrow = [_rounded(each) for each in operands], "rounded"
        is_elementwise = torch.Tag.pointwise in step.op.tags or step.op is aten.expand.default
        expression = RULES[step.op](result, *(_meeting(each, result) if is_elementwise else each for each in operands))
        if "//" in result.shape and not is_elementwise:  # Tile counts windows and strided elements in its own way.
            expression = f"reshape({expression}, {result.shape})"
        is_wide = step.value.dtype in NARROW and step.op not in CONSTANTS and step.op not in CASTS
        if step.op in MOVES:
            is_wide = operands[0].is_wide
        elif is_wide and _is_stored(step):
            expression, is_wide = f"{narrow}({expression})", False
        if expression.isidentifier():
            self._operands[step] = Operand(expression, step.value, is_wide)
        else:
            self._lines.append(f"{self._name(step, _stem(step), is_wide)} = {expression}")

    @staticmethod
    def _steep_steps(group: Group) -> list[set[int]]:
        """For each result, the steps behind it whose slope may be infinite."""
        behind: dict[Step, set[int]] = {}
        for place, step in enumerate(group.steps):
            is_gentle = any(step.op in kind for kind in (MOVES, CASTS, SIMPLE, PRODUCTS))
            earlier = (behind.get(each, set()) for each in step.inputs)
            behind[step] = set[int]().union(*earlier, [] if is_gentle else [place]) if step.varies else set()
        return [behind[step] for step in group.results]


def _stem(step: Step) -> str:
    return str(step.op.overloadpacket.__name__.strip("_"))


def _indented(lines: Any) -> str:
    return "".join(f"\n    {line}" for line in lines)
