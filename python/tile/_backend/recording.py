"""Runs one node of Dynamo's graph on fake tensors, and notes the operations of ATen's that it comes to."""

from collections.abc import Callable, Container, Sequence
from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.fx.node import map_aggregate
from torch.utils._python_dispatch import TorchDispatchMode

from .composites import COMPOSITES, KEPT
from .operands import TYPES, Operand
from .steps import Step, Unknown, leaves
from .table import CONSTANTS, FILLS, RULES

aten = torch.ops.aten


def in_order(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """Every argument of its schema."""
    return [*args, *(kwargs.get(each.name, each.default_value) for each in op._schema.arguments[len(args) :])]


def storage_of(tensor: torch.Tensor) -> object:
    return tensor.untyped_storage()._cdata if torch._C._has_storage(tensor) else id(tensor)


def _without_writing(op: Any) -> Any:
    """The operation that gives what this one leaves in its first argument, if there is one."""
    name = op.overloadpacket.__name__
    if op.namespace == "aten" and name.endswith("_"):
        return getattr(getattr(aten, name[:-1], None), op._overloadname, None)
    return None


class Recording(TorchDispatchMode):
    """Autograd must be bypassed, so that operations such as `linear` arrive whole."""

    def __init__(
        self, node: torch.fx.Node, inputs: Sequence[Step], symbols: Container[object], is_own: Callable[[Step], bool]
    ) -> None:
        """`is_own` says whether a step's tensor may be replaced, in place of being overwritten."""
        super().__init__()
        self._node, self._symbols, self._is_own = node, symbols, is_own
        self._differentiates, self._depth = torch.is_grad_enabled(), 0
        self._by_tensor = {id(each.value): each for each in inputs}
        self.steps: list[Step] = []
        self.replaced: dict[Step, Step] = {}
        self.written: list[torch.Tensor] = []
        self.reason: str | None = None

    def step_of(self, tensor: torch.Tensor) -> Step:
        if id(tensor) not in self._by_tensor:
            raise Unknown("it makes a tensor from Python's data")
        return self._by_tensor[id(tensor)]

    def __torch_dispatch__(self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op.namespace == "prim":
            return op(*args, **kwargs)
        if op is aten.detach.default and any(each.op in CONSTANTS and each.value is args[0] for each in self.steps):
            return args[0]  # PyTorch itself detaches each new tensor that a mode has seen.
        if op in COMPOSITES:
            self._depth += 1
            with self:
                result = COMPOSITES[op](*in_order(op, args, kwargs))
            self._depth -= 1
            if result is not NotImplemented:
                return result
        if op not in RULES and _without_writing(op) not in RULES:
            with self:
                if (result := op.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        pairs = zip(op._schema.arguments, in_order(op, args, kwargs), strict=True)
        written = leaves([each for own, each in pairs if own.alias_info and own.alias_info.is_write], torch.Tensor)
        self.written += written
        # Only autograd's kernels take a composite operation apart as they did for Dynamo.
        with torch._C._SetExcludeDispatchKeyGuard(torch.DispatchKey.AutogradFunctionality, False), torch.no_grad():
            result = op(*args, **kwargs)
        try:
            self._note(op, args, kwargs, result, bool(written))
        except Unknown as reason:
            self.reason = self.reason or str(reason)
        return result

    def _note(self, op: Any, args: Sequence[Any], kwargs: Any, result: Any, writes: bool) -> None:
        is_kept = self._depth > 0 and op in KEPT
        pure = _without_writing(op) if writes and not is_kept else op
        target = self.step_of(args[0]) if writes and pure else None
        if pure in FILLS:
            pure, args = aten.full.default, (list(result.shape), FILLS[pure](*in_order(pure, args, kwargs)))
            kwargs = {"dtype": result.dtype, "device": result.device}
        if pure not in RULES and not is_kept:
            raise Unknown(f"there is no rule for `{op}`")
        if torch.is_grad_enabled() != self._differentiates:
            raise Unknown("it has a gradient of its own")
        self._check(leaves((args, kwargs, result), object), pure)
        args, kwargs = map_aggregate((tuple(args), kwargs), self._argument)
        step = Step(self._node, pure, args, kwargs, result, is_known=not is_kept, is_view=pure.is_view)
        if is_kept:
            step.writes = {args[0].memory} if writes else set()
        else:
            operands = map_aggregate(in_order(pure, args, kwargs), _placeholder)
            RULES[pure](Operand("y", result), *operands)
        is_constant = pure is aten.detach.default or not result.is_floating_point()
        step.varies = self._differentiates and not is_constant and any(each.varies for each in step.inputs)
        if step.is_view and args[0].varies and not is_constant and not self._differentiates:
            # A view may be made again later, when gradients are back on.
            self.steps.append(Step(self._node, aten.detach.default, args[:1], {}, args[0].value, True, True))
            step.args = self.steps[-1], *args[1:]
        if target and not is_kept:
            self._replace(target, step)
        self.steps.append(step)
        if not (writes and is_kept):
            self._by_tensor[id(result)] = step

    def _replace(self, old: Step, new: Step) -> None:
        is_viewed = any(each.is_view and each.args[0] is old for each in self.steps)
        if not self._is_own(old) or is_viewed or (old.varies and not self._differentiates):
            raise Unknown("it overwrites an input, a view, or a tensor that PyTorch also has")
        self.replaced[old] = new

    def _argument(self, value: Any) -> Any:
        if isinstance(value, torch.SymFloat | torch.SymBool):
            return value.node.pytype(value)  # PyTorch traces again if it changes.
        return self.step_of(value) if isinstance(value, torch.Tensor) else value

    def _check(self, values: Sequence[Any], op: Any) -> None:
        tensors = [each for each in values if isinstance(each, torch.Tensor)]
        for each in tensors:
            if type(each) is not FakeTensor or each.layout != torch.strided or each.is_nested or each.is_neg():
                raise Unknown("a tensor is sparse, nested or of a subclass")
            if each.dtype not in TYPES:
                raise Unknown(f"a tensor is of `{each.dtype}`")
            if each.device != tensors[0].device or each.device.type not in ("cpu", "cuda"):
                raise Unknown("its tensors are not all on the host, or all on one GPU")
        sizes = [size for each in tensors for size in each.shape]
        for each in leaves([*values, *sizes], torch.SymInt | torch.SymFloat | torch.SymBool):
            is_bound = not isinstance(each, torch.SymInt) or all(one in self._symbols for one in free_symbols(each))
            if each.node.hint is None or not is_bound:
                raise Unknown("a size or a number depends on a tensor's elements")
        if any(each.ndim > 8 or (each.numel() == 0 and op not in CONSTANTS) for each in tensors):
            raise Unknown("a tensor is empty, or has over 8 axes")


def _placeholder(value: Any) -> Any:
    return Operand("x", value.value) if isinstance(value, Step) else value
