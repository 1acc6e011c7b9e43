"""Makes the graph that runs: calls of funcs, among the nodes that are left to PyTorch."""

import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_aggregate
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from .._errors import ProgramError, warn
from .grouping import Group, Grouping
from .passes import Compiled, Func
from .steps import Step, hint
from .tracing import Trace, obstacle_in
from .writing import Text

_compiled: weakref.WeakValueDictionary[tuple[str, str], Compiled] = weakref.WeakValueDictionary()


class Assembly:
    def __init__(self, module: torch.fx.GraphModule, examples: Sequence[object], options: Any) -> None:
        self.funcs: list[Func] = []
        self.left: list[str] = []
        self.module = module
        if obstacle := obstacle_in(module.graph):
            self.left.append(obstacle)
            return
        self._options, self._graph = options, torch.fx.Graph()
        self._nodes: dict[Step, Node] = {}
        self._views: dict[Step, Node] = {}
        trace = Trace(module.graph, examples)
        self._symbols = trace.symbols
        for each in Grouping(trace.steps).order:
            if isinstance(each, Group):
                self._add_group(each)
            else:
                self._add_step(each, each.reason)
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

    def _func_for(self, group: Group) -> Func:
        text = Text(group)
        key = text.source, repr(sorted(self._options.items()))
        compiled = _compiled[key] = _compiled.get(key) or Compiled(text, self._options)
        tensors = (step.value for step in group.arguments)
        layouts = [([*map(hint, each.shape)], [*map(hint, each.stride())], each.dtype) for each in tensors]
        return Func(text, compiled, [*layouts, *(hint(self._symbols[each].value) for each in text.symbols)])

    def _add_group(self, group: Group) -> None:
        if not group.arguments:
            self._leave(group, "it reads no tensor")
            return
        try:
            func = self._func_for(group)
        except ProgramError as error:
            warn(f"PyTorch runs a part of this graph, since Tile refused the func that was written for it:\n{error}")
            self._leave(group, "Tile refused its func")
            return
        self.funcs.append(func)
        arguments = [self._nodes[step] for step in group.arguments]
        for place, step in enumerate(group.arguments):
            if func.text.wanted and step.memory in group.overwritten:  # The backward pass takes every argument.
                arguments[place] = self._graph.call_method("clone", (arguments[place],))
        sizes = (self._nodes[self._symbols[each]] for each in func.text.symbols)
        call = self._graph.call_function(func, (*arguments, *sizes))
        for place, (step, order) in enumerate(zip(group.results, func.text.orders, strict=True)):
            self._nodes[step] = self._graph.call_method("__getitem__", (call, place))
            if order != sorted(order):
                axes = [order.index(axis) for axis in sorted(order)]
                self._nodes[step] = self._graph.call_method("permute", (self._nodes[step], axes))

    def _leave(self, group: Group, reason: str) -> None:
        for step in group.steps:
            if not step.is_view and step not in self._nodes:
                self._add_step(step, reason)
