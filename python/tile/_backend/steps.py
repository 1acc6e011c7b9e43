"""The graph that the backend works on: a list of steps, in the program's order."""

import os
import re
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx.node import map_aggregate

Memory = object  # Equal for tensors that may share elements.


class Unknown(Exception):
    """Why an operation is left to PyTorch."""


def leaves(tree: Any, kind: Any) -> list[Any]:
    found: list[Any] = []
    map_aggregate(tree, lambda each: found.append(each) if isinstance(each, kind) else None)
    return found


def hint(size: Any) -> int:
    """Its value in the call that is being traced, on which the trace will not depend."""
    return int(size.node.hint if isinstance(size, torch.SymInt) else size)


@dataclass(eq=False, repr=False)
class Step:
    node: torch.fx.Node
    """The node of Dynamo's graph that it is, or is a part of."""
    op: Any
    """One of ATen's, or `None` for the whole node."""
    args: Any
    kwargs: Any
    value: Any
    """With fake tensors."""
    is_known: bool = False
    """The table has a rule for it. It then gives one tensor, and writes nothing."""
    is_view: bool = False
    is_barrier: bool = False
    """It may do anything, such as turn gradients off, so no step moves across it."""
    is_weight: bool = False
    varies: bool = False
    """A gradient may be taken by it."""
    memory: Memory = None
    writes: set[Memory] = field(default_factory=set)
    reason: str | None = None
    """Why it is left to PyTorch, unless it computes nothing."""

    @property
    def inputs(self) -> list["Step"]:
        return leaves((self.args, self.kwargs), Step)

    @property
    def base(self) -> "Step":
        """What it is a view of, or else itself."""
        return self.args[0].base if self.is_view else self

    @property
    def size(self) -> int:
        return hint(self.value.numel())

    @property
    def origin(self) -> str:
        target = self.op.overloadpacket if self.op else self.node.target
        places = re.findall(r'File "(.*)", line (\d+)', self.node.meta.get("stack_trace") or "")
        places = [each for each in places if not each[0].startswith(os.path.dirname(torch.__file__) + os.sep)] or places
        place = f"{':'.join(places[-1])}: " if places else ""
        return f"{place}`{getattr(target, '__name__', target)}`"

    def describe(self, reason: str) -> str:
        return f"{self.origin}, because {reason}"
