"""Makes the graph that runs: calls of funcs, among the nodes that are left to PyTorch."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_aggregate
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from .._errors import ProgramError, warn
from .._layouts import Order, channels_last, order_of, strides_in
from .grouping import Group, Grouping
from .passes import Func
from .steps import Step, hint
from .tracing import Trace, obstacle_in
from .writing import Text

_DLPACK_DEVICES = {"cpu": 1, "cuda": 2}


def _layout(tensor: torch.Tensor) -> tuple[tuple[int, ...], tuple[int, ...]]:
    return tuple(map(hint, tensor.shape)), tuple(map(hint, tensor.stride()))


def _images(groups: Sequence[Group], left: Sequence[Step]) -> set[Step]:
    """The results of funcs that convolve, if PyTorch never sees them. A product needs their channels last."""
    seen = {operand.base for step in left for operand in step.inputs}
    return {
        result
        for group in groups
        if any(step.op is torch.ops.aten.convolution.default for step in group.steps)
        for result in group.results
        if result not in seen and result.value.ndim in (4, 5)
    }


class Assembly:
    def __init__(self, module: torch.fx.GraphModule, examples: Sequence[object], options: Any, runs: bool) -> None:
        """If it `runs`, its funcs are compiled now, side by side."""
        self.funcs: list[Func] = []
        self.left: list[str] = []
        self.module = module
        if obstacle := obstacle_in(module.graph):
            self.left.append(obstacle)
            return
        self._options, self._runs, self._graph = options, runs, torch.fx.Graph()
        self._nodes: dict[Step, Node] = {}
        self._views: dict[Step, Node] = {}
        trace = Trace(module.graph, examples)
        self._symbols = trace.symbols
        order = Grouping(trace.steps).order
        groups = [each for each in order if isinstance(each, Group) and each.arguments]
        left = [each for each in order if isinstance(each, Step)]
        funcs = self._make_funcs(groups, _images(groups, left))
        if len(funcs) < len(groups):  # What PyTorch runs instead may count on its own layouts.
            funcs = self._make_funcs(list(funcs), set())
        for each in order:
            if not isinstance(each, Group):
                self._add_step(each, each.reason)
            elif func := funcs.get(each):
                self._add_call(each, func)
            else:
                self._leave(each, "Tile refused its func" if each.arguments else "it reads no tensor")
        self.module = torch.fx.GraphModule(module, self._graph)

    def _argument(self, value: Any) -> Any:
        if isinstance(value, torch.SymInt):
            tracer = torch.fx.proxy.GraphAppendingTracer(self._graph)
            sizes = {symbol: torch.fx.Proxy(self._nodes[step], tracer) for symbol, step in self._symbols.items()}
            size = sympy_interp(PythonReferenceAnalysis, sizes, value.node.expr)
            return size.node if isinstance(size, torch.fx.Proxy) else int(size)
        if not isinstance(value, Step):
            return value
        if value.is_view and value not in self._views:
            self._views[value] = self._node_for(value)
        return (self._views if value.is_view else self._nodes)[value]

    def _node_for(self, step: Step) -> Node:
        args, kwargs = map_aggregate((step.args, step.kwargs), self._argument)
        if step.op:
            return self._graph.call_function(step.op, tuple(args), dict(kwargs))
        return self._graph.create_node(step.node.op, step.node.target, tuple(args), dict(kwargs), step.node.name)

    def _add_step(self, step: Step, reason: str | None) -> None:
        self._nodes[step] = self._node_for(step)
        if reason:
            self.left.append(step.describe(reason))
        if step.is_barrier:
            self._views.clear()  # One that was made with gradients off would pass none back.

    def _make_funcs(self, groups: Sequence[Group], images: set[Step]) -> dict[Group, Func]:
        """Without those that the compiler refuses."""

        def order_for(step: Step) -> Order:
            return channels_last(step.value.ndim) if step in images else order_of(*_layout(step.value))

        def example_of(step: Step) -> Any:
            shape, strides = _layout(step.value)
            return step.value.dtype, shape, strides_in(order_for(step), shape) if step in images else strides

        pool, futures = ThreadPoolExecutor(len(os.sched_getaffinity(0))), {}
        distinct: dict[object, Future[Func]] = {}
        try:
            for group in groups:
                text, device = Text(group), group.results[0].value.device
                examples, orders = [*map(example_of, group.arguments)], [*map(order_for, group.results)]
                examples += [hint(self._symbols[each].value) for each in text.symbols]
                if (key := (text.source, text.wanted, *text.varies, *examples, *orders, device)) not in distinct:
                    distinct[key] = pool.submit(self._make_func, text, examples, orders, device)
                futures[group] = distinct[key]
            for future in distinct.values():
                try:
                    future.result()
                except ProgramError as error:
                    warn(f"PyTorch runs a part of this graph, since Tile refused the func written for it:\n{error}")
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return {group: future.result() for group, future in futures.items() if not future.exception()}

    def _make_func(self, text: Text, examples: Sequence[Any], orders: Sequence[Order], device: torch.device) -> Func:
        func = Func(text, self._options, examples, orders)
        for entry, given in func.calls():
            if self._runs:
                entry._compile(given, (_DLPACK_DEVICES[device.type], device.index or 0))
        return func

    def _add_call(self, group: Group, func: Func) -> None:
        self.funcs.append(func)
        arguments = [self._nodes[step] for step in group.arguments]
        for place, step in enumerate(group.arguments):
            if func.text.wanted and step.memory in group.overwritten:  # The backward pass takes every argument.
                arguments[place] = self._graph.call_method("clone", (arguments[place],))
        sizes = (self._nodes[self._symbols[each]] for each in func.text.symbols)
        call = self._graph.call_function(func, (*arguments, *sizes))
        for place, step in enumerate(group.results):
            self._nodes[step] = self._graph.call_method("__getitem__", (call, place))

    def _leave(self, group: Group, reason: str) -> None:
        for step in group.steps:
            if not step.is_view and step not in self._nodes:
                self._add_step(step, reason)
