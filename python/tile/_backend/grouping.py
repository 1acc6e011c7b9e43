"""Gathers known steps into funcs, and orders those among the steps that PyTorch runs.

A func grows until a step needs what PyTorch makes of its results, a skip connection starts, or a second convolution
comes. Cutting there costs little, since that tensor goes through memory anyway. It gives every layer of a model the
same few funcs, and short funcs are planned much sooner.

A view belongs to no func: whoever uses it makes it again from its base. So tensors share memory just as in PyTorch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from .steps import Memory, Step
from .table import CASTS, CONSTANTS, MOVES, PRODUCTS, SIMPLE

aten = torch.ops.aten

_LONG_FUNC = 100  # In steps. After this many, a func ends as soon as it can.
_SPREAD = 8  # How many times larger than its sources a value must be, to be computed in each func that uses it.


@dataclass(eq=False)
class Group:
    members: list[Step] = field(default_factory=list)
    """In order, without views."""
    steps: list[Step] = field(default_factory=list)
    """What its func computes, in order."""
    arguments: list[Step] = field(default_factory=list)
    results: list[Step] = field(default_factory=list)
    overwritten: set[Memory] = field(default_factory=set)
    """What PyTorch may write later."""


def _masks(steps: Sequence[Step]) -> set[Step]:
    """Large constants that are simply made from small tensors, such as attention's masks. They need not be stored."""
    written = {memory for step in steps for memory in step.writes}
    sources: dict[Step, set[Step]] = {}
    for step in steps:
        if not step.is_known or step.is_view or not any(step.op in kind for kind in (MOVES, CONSTANTS, CASTS, SIMPLE)):
            continue
        own = {source for each in step.inputs for source in sources.get(each.base, {each.base})}
        is_fixed = not any(each.varies or each.memory in written for each in (step, *own))
        if is_fixed and _SPREAD * sum(each.size for each in own) <= step.size:
            sources[step] = own
    return set(sources)


class Grouping:
    def __init__(self, steps: Sequence[Step]) -> None:
        self.order: list[Step | Group] = []
        self._masks = _masks(steps)
        self._places = {step: place for place, step in enumerate(steps)}
        self._last_use: dict[Step, int] = {}
        self._skips: set[Step] = set()
        self._find_uses(steps)
        self._open, self._members = Group(), set[Step]()
        self._waiting: list[Step] = []  # PyTorch's steps that must follow the open func.
        for step in steps:
            if not step.is_known:
                self._add_left(step)
            elif not step.is_view:
                self._add_known(step)
        self._close()
        self._connect()

    def _find_uses(self, steps: Sequence[Step]) -> None:
        last_product = -1
        for place, step in enumerate(steps):
            for each in step.inputs if step.is_known else []:
                is_shared = each in self._last_use and self._places[each] < last_product
                if step.op is aten.add.Tensor and is_shared and each not in self._masks:
                    self._skips.add(each)
                self._last_use[each.base] = place
            if step.op in PRODUCTS:
                last_product = place

    def _close(self) -> None:
        self.order += [self._open, *self._waiting]
        self._open, self._members, self._waiting = Group(), set(), []

    def _add_left(self, step: Step) -> None:
        if step.is_barrier:
            self._close()
        read = (each.memory for member in self._members for each in member.inputs) if step.writes else ()
        needs_func = any(each.base in self._members for each in step.inputs) or not step.writes.isdisjoint(read)
        # A seed may be drawn out of turn, since Tile's dropout does not give PyTorch's masks anyway.
        is_seed = step.op is aten.randint.default
        (self._waiting if needs_func or (self._waiting and not is_seed) else self.order).append(step)

    def _add_known(self, step: Step) -> None:
        if self._must_precede(step):
            self._close()
        self._open.members.append(step)
        self._members.add(step)
        if self._ends_with(step):
            self._close()

    def _must_precede(self, step: Step) -> bool:
        """Whether the open func must end before it."""
        written = {memory for each in self._waiting for memory in each.writes}
        return any(each.base in self._waiting or each.memory in written for each in step.inputs) or any(
            each.value.device != step.value.device or each.op is step.op is aten.convolution.default
            for each in self._members
        )

    def _ends_with(self, step: Step) -> bool:
        """Whether to end the open func here, which must not put something as large as scores into memory."""
        if step in self._skips:
            most = step.size
        elif len(self._members) > _LONG_FUNC:
            taken = {operand.base for each in self._members for operand in each.inputs}
            most = max((each.size for each in taken - self._members - self._masks), default=0)
        else:
            return False
        place = self._places[step]
        return all(each.size <= most for each in self._members - self._masks if self._last_use.get(each, 0) > place)

    def _connect(self) -> None:
        """From the last func back, so that each computes only what something later needs."""
        needed: set[Step] = set()
        overwritten: set[Memory] = set()
        for each in reversed(self.order):
            if isinstance(each, Step):
                needed.update(operand.base for operand in each.inputs)
                overwritten |= each.writes
                continue
            each.results, each.overwritten = [step for step in each.members if step in needed], set(overwritten)
            members, reached, frontier = set(each.members), set(each.results), list(each.results)
            while frontier:
                step = frontier.pop()
                if step in members or step.is_view or step in self._masks:
                    each.steps.append(step)
                    frontier += (fresh := set(step.inputs) - reached)
                    reached |= fresh
            each.steps.sort(key=self._places.__getitem__)
            inside = set(each.steps)
            used = (operand for step in each.steps for operand in step.inputs)
            each.arguments = list(dict.fromkeys(operand for operand in used if operand not in inside))
            needed.update(each.arguments)
        self.order = [each for each in self.order if isinstance(each, Step) or each.results]
