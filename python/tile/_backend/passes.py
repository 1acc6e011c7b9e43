"""Calls a func that the backend wrote, with its derived gradient."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd.function import once_differentiable

from .._module import compile
from .._native import Entry
from .._passes import Pair, as_tuple
from .._torch_gradients import with_real_rows
from .._values import common_name
from .operands import TYPES
from .writing import Text


def _watch(tensor: torch.Tensor) -> torch.Tensor:
    """It shares the count of writes to `tensor`, but does not keep its memory."""
    watcher = tensor.detach()
    watcher.data = tensor.new_empty(0)
    return watcher


class _Passes(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, text: Text, pair: Pair, *arguments: Any) -> Any:
        outputs, count = as_tuple(pair.forward(*arguments)), len(text.names)
        results = outputs[: pair.results]
        # The pair takes every result back, though the model may overwrite one, as in `loss /= steps`.
        ctx.save_for_backward(*arguments[:count], *(each.data for each in outputs))
        ctx.watchers = [(_watch(each), each._version) for each in results]
        ctx.text, ctx.pair, ctx.sizes = text, pair, arguments[count:]
        ctx.mark_non_differentiable(*(each for each, varies in zip(results, text.varies, strict=True) if not varies))
        ctx.set_materialize_grads(False)
        return results

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *given: torch.Tensor | None) -> Any:
        text, pair, saved = ctx.text, ctx.pair, ctx.saved_tensors
        arguments, outputs = [*saved[: len(text.names)], *ctx.sizes], saved[len(text.names) :]
        if any(watcher._version != version for watcher, version in ctx.watchers):
            outputs = as_tuple(pair.forward(*arguments))
        # Zeros for an unused result spare the forward pass, but must not meet an infinite slope of its own.
        used = set[int]().union(*(steep for steep, seed in zip(text.steep, given, strict=True) if seed is not None))
        seeds = [
            torch.zeros_like(outputs[place])
            if given[place] is None and text.steep[place] <= used
            else with_real_rows(given[place])
            for place in pair.seeded
        ]
        found = dict(zip(pair.places, pair.gradients(arguments, outputs, seeds, torch.zeros_like), strict=True))
        return None, None, *(found.get(place) for place in range(len(arguments)))


class Compiled:
    """What funcs of one source share."""

    def __init__(self, text: Text, options: Any) -> None:
        self.entry = compile(text.source, f"<{text.name}>", **options)[text.name]
        self.entry._emit([], {})  # A mistake shows now, while PyTorch can still take over.
        self.pair = functools.cache(lambda wanted, deterministic: Pair(self.entry, {}, wanted, deterministic))


class Func:
    def __init__(self, text: Text, compiled: Compiled, examples: Sequence[Any]) -> None:
        """In `examples`, a tensor is its shape, its strides and its type."""
        self.text, self._compiled, self._examples = text, compiled, examples
        self.__name__ = text.name  # For the graph's code.
        if text.wanted:
            self._pair(text.wanted)

    def _pair(self, wanted: tuple[str, ...]) -> Pair:
        return self._compiled.pair(wanted, torch.are_deterministic_algorithms_enabled())

    def __call__(self, *arguments: Any) -> tuple[torch.Tensor, ...]:
        if not (torch.is_grad_enabled() and any(self.text.varies)):
            with torch.no_grad():
                return as_tuple(self._compiled.entry(*arguments))
        wanted = tuple(name for name, each in zip(self.text.names, arguments, strict=False) if each.requires_grad)
        if not wanted:
            return as_tuple(self._compiled.entry(*arguments))
        return as_tuple(_Passes.apply(self.text, self._pair(wanted), *arguments))

    def explain(self) -> str:
        """Its tensors are never touched, so the system gives them no memory."""
        arguments = [
            torch.empty_strided(*each[:2], dtype=each[2], device="cpu") if isinstance(each, tuple) else each
            for each in self._examples
        ]
        if not self.text.wanted:
            return self._compiled.entry.explain(*arguments)
        pair: Any = self._pair(self.text.wanted)
        outputs = _empty_outputs(pair.forward, arguments)
        seeds = [torch.empty_like(outputs[place]) for place in pair.seeded]
        saved = (f"{TYPES[each.dtype]}{list(each.shape)}" for each in outputs[pair.results :])
        between = f"Saved for the backward pass: {', '.join(saved) or 'nothing'}\n"
        return "\n".join(
            [pair.forward.explain(*arguments), between, pair.backward.explain(*arguments, *outputs, *seeds)]
        )


def _empty_outputs(entry: Entry, arguments: Sequence[Any]) -> list[torch.Tensor]:
    examples: list[object] = [(each.dtype, each.shape) if torch.is_tensor(each) else each for each in arguments]
    layouts = (entry._infer(examples, {}, place) for place in range(len(arguments), len(entry.arguments)))
    return [torch.empty(shape, dtype=getattr(torch, common_name(dtype)), device="cpu") for dtype, shape in layouts]
