"""Turns Dynamo's graph into steps. A node becomes ATen's operations if all of those are known, or else stays whole."""

import contextlib
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.utils import get_static_address_type
from torch.amp.autocast_mode import _enter_autocast, _exit_autocast
from torch.autograd.grad_mode import _enter_inference_mode, _exit_inference_mode
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.fx.node import map_aggregate, map_arg

from .recording import Recording, storage_of
from .steps import Memory, Step, Unknown, leaves

_SCALARS = torch.SymInt | torch.SymFloat | torch.SymBool | int | float


def _name(node: Node) -> str:
    return str(getattr(node.target, "__name__", node.target))


def _package(node: Node) -> str:
    return "torch" if node.op == "call_method" else getattr(node.target, "__module__", None) or "torch"


def obstacle_in(graph: torch.fx.Graph) -> str | None:
    """Dynamo's fake tensors show only their last state, and do not show a transform."""
    for node in graph.nodes:
        if node.op not in ("call_function", "call_method"):
            continue
        name = _name(node).partition(".")[0]
        packet = getattr(torch.ops.aten, name, None) if name.endswith("_") else None
        overloads = packet.overloads() if isinstance(packet, torch._ops.OpOverloadPacket) else []
        tags = [tag for each in overloads for tag in getattr(packet, each).tags]
        changes_view = torch.Tag.inplace_view in tags or name in ("requires_grad_", "detach_")
        if changes_view or "functorch" in _package(node) or "dual" in name or node.target is torch.autograd.grad:
            return f"the whole of a graph, because it calls `{name}`"
    return None


def _is_plain(node: Node) -> bool:
    """Whether the operations that it calls are all that it does."""
    package = _package(node)
    return (
        node.op in ("call_function", "call_method")
        and not isinstance(node.target, torch._ops.HigherOrderOperator)
        and package.partition(".")[0] in ("torch", "_operator", "builtins", "math")
        and "autograd" not in package
        and not (node.kwargs.get("requires_grad") or node.kwargs.get("pin_memory"))
        and (node.target is operator.setitem or bool(leaves(node.meta.get("example_value"), torch.Tensor | _SCALARS)))
    )


def _callee(node: Node, args: Any, kwargs: Any) -> Callable[[], Any]:
    if node.op == "call_method":
        return lambda: getattr(args[0], _name(node))(*args[1:], **kwargs)
    if node.target is torch.tensor and args and (isinstance(args[0], int | float) or args[0] == []):
        like = node.meta["example_value"]  # Made on the device, it needs no copy from the host.
        if not like.requires_grad:
            return lambda: torch.full(like.shape, args[0] or 0, dtype=like.dtype, device=like.device)
    target: Any = node.target
    return lambda: target(*args, **kwargs)


class Trace:
    def __init__(self, graph: torch.fx.Graph, examples: Sequence[object]) -> None:
        self.steps: list[Step] = []
        self.symbols: dict[object, Step] = {}
        self._values: dict[Node, Any] = {}
        self._replaced: dict[Step, Step] = {}
        self._shared: set[Step] = set()  # Those with a view, or that PyTorch takes.
        self._memories: dict[object, Memory] = {}
        self._autocasts: list[Any] = []
        self._grad_modes = [torch.is_grad_enabled()]
        self._may_differentiate = torch.is_grad_enabled() or any(
            node.target in (torch._C._set_grad_enabled, _enter_inference_mode) for node in graph.nodes
        )
        fakes = leaves([node.meta.get("example_value") for node in graph.nodes], torch._subclasses.FakeTensor)
        self._fake_mode = fakes[0].fake_mode if fakes else torch._subclasses.FakeTensorMode()
        inputs = dict(zip(graph.find_nodes(op="placeholder"), examples, strict=True))
        for node in graph.nodes:
            if node in inputs:
                self._add_input(node, inputs[node])
            elif node.target is not torch._C._log_api_usage_once:
                self._add(node)

    def _latest(self, value: Any) -> Any:
        while isinstance(value, Step) and value in self._replaced:
            value = self._replaced[value]
        return value

    def _memory_of(self, tensor: torch.Tensor) -> Memory:
        return self._memories.get(storage_of(tensor), storage_of(tensor))

    def _add_input(self, node: Node, example: object) -> None:
        value = node.meta.get("example_value")
        is_weight = isinstance(example, torch.nn.Parameter) or bool(get_static_address_type(example))
        if isinstance(value, torch.Tensor) and not is_weight:
            self._memories[storage_of(value)] = "input"  # In a later call, any two may overlap.
        step = self._leave(node, (), {})
        step.is_weight = is_weight
        if isinstance(value, torch.SymInt) and value.node.expr.is_Symbol and value.node.hint is not None:
            self.symbols[value.node.expr] = step

    def _add(self, node: Node) -> None:
        args, kwargs = map_arg((node.args, node.kwargs), lambda each: map_aggregate(self._values[each], self._latest))
        value = node.meta.get("example_value")
        if not _is_plain(node):
            self._add_opaque(node, args, kwargs)
        elif node.target is operator.setitem or leaves(value, torch.Tensor):
            self._add_operation(node, args, kwargs)
        elif self._is_size(value):
            self._values[node] = value  # It is worked out from the graph's inputs, and needs no tensor.
        else:
            self._leave(node, args, kwargs)

    def _is_size(self, value: Any) -> bool:
        return all(
            isinstance(each, torch.SymInt | int) and all(symbol in self.symbols for symbol in free_symbols(each))
            for each in leaves(value, object)
        )

    def _leave(self, node: Node, args: Any, kwargs: Any, reason: str | None = None) -> Step:
        value = node.meta.get("example_value")
        step = Step(node, None, args, kwargs, value, reason=reason)
        if isinstance(value, torch.Tensor):
            step.memory, step.varies = self._memory_of(value), value.requires_grad and self._may_differentiate
        self._shared.update(step.inputs)
        self._values[node] = step
        self.steps.append(step)
        return step

    def _add_opaque(self, node: Node, args: Any, kwargs: Any) -> None:
        computes = node.op != "get_attr" and leaves(node.meta.get("example_value"), torch.Tensor)
        step = self._leave(node, args, kwargs, "it is not one of ATen's operations" if computes else None)
        if node.op not in ("get_attr", "output"):
            step.is_barrier, step.writes = True, self._all_memory(step)
        if node.target is torch._C._set_grad_enabled:
            self._grad_modes[-1] = args[0]
        elif node.target is _enter_inference_mode:
            self._grad_modes.append(not args[0])
        elif node.target is _enter_autocast:
            self._autocasts.append(args)
        elif node.target is _exit_inference_mode:
            self._grad_modes.pop()
        elif node.target is _exit_autocast:
            self._autocasts.pop()

    def _all_memory(self, step: Step) -> set[Memory]:
        return {self._memory_of(each) for each in leaves([each.value for each in step.inputs], torch.Tensor)}

    def _is_own(self, step: Step) -> bool:
        return step.is_known and not step.is_view and step not in self._shared

    def _add_operation(self, node: Node, args: Any, kwargs: Any) -> None:
        inputs = leaves((args, kwargs), Step)
        if node.target is operator.getitem and isinstance(args[0], Step) and not torch.is_tensor(args[0].value):
            self._leave(node, args, kwargs)
            return
        fakes = map_aggregate((args, kwargs), lambda each: each.value if isinstance(each, Step) else each)
        with contextlib.ExitStack() as modes:
            for each in self._autocasts:
                modes.enter_context(torch.autocast(*each))
            torch.clear_autocast_cache()
            modes.enter_context(torch.set_grad_enabled(self._grad_modes[-1]))
            recording = Recording(node, inputs, self.symbols, self._is_own)
            try:
                with self._fake_mode, enable_python_dispatcher(), torch._C._AutoDispatchBelowAutograd(), recording:
                    result = _callee(node, *fakes)()
            except Exception as error:  # Dynamo has ways of its own with what fake tensors cannot do.
                cause = str(error).partition("\n")[0]
                step = self._leave(node, args, kwargs, f"it could not be traced: {cause}")
                step.is_barrier, step.writes = True, self._all_memory(step)
                return
        try:
            self._accept(node, recording, result)
        except Unknown as reason:
            self._leave(node, args, kwargs, str(reason)).writes = set(map(self._memory_of, recording.written))

    def _accept(self, node: Node, recording: Recording, result: Any) -> None:
        if recording.reason:
            raise Unknown(recording.reason)
        found, wanted = leaves(result, torch.Tensor), leaves(node.meta.get("example_value"), torch.Tensor)
        pairs = [(recording.step_of(each), example) for each, example in zip(found, wanted, strict=True)]
        for step, example in pairs:
            if step.value.dtype != example.dtype or step.value.shape != example.shape:
                raise Unknown("its type or its shape depends on more than its arguments")
        self._values[node] = map_aggregate(
            result, lambda each: recording.step_of(each) if torch.is_tensor(each) else each
        )
        # Dynamo has relied on the strides of its own tensors, and later nodes show what shares their memory.
        for step, example in pairs:
            if step in recording.steps:
                self._memories[storage_of(step.value)] = self._memory_of(example)
                step.value = example
                step.varies |= example.requires_grad and self._grad_modes[-1]
        for step in recording.steps:
            step.memory = step.args[0].memory if step.is_view else self._memory_of(step.value)
            if step.is_view or not step.is_known:
                self._shared.update(step.inputs)
        self._replaced |= recording.replaced
        self.steps += recording.steps
