"""Calls a func that the backend wrote, with its derived gradient."""

import functools
import weakref
from collections.abc import Sequence
from typing import Any

import torch

from .._frameworks import row_major
from .._module import compile
from .._native import Entry
from .._passes import Pair, as_tuple
from .._torch_gradients import Differentiate, with_real_rows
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
    def backward(ctx: Any, *given: torch.Tensor | None) -> Any:
        text, pair, saved = ctx.text, ctx.pair, ctx.saved_tensors
        arguments, outputs = [*saved[: len(text.names)], *ctx.sizes], saved[len(text.names) :]
        # Zeros for an unused result spare the forward pass, but must not meet an infinite slope of its own.
        used = set[int]().union(*(steep for steep, seed in zip(text.steep, given, strict=True) if seed is not None))
        seeds = [
            torch.zeros_like(outputs[place])
            if given[place] is None and text.steep[place] <= used
            else with_real_rows(given[place])
            for place in pair.seeded
        ]
        if torch.is_grad_enabled():
            gradients = Differentiate.apply(pair.next, *arguments, *seeds)
        else:
            if any(watcher._version != version for watcher, version in ctx.watchers):
                outputs = as_tuple(pair.forward(*arguments))
            gradients = pair.gradients(arguments, outputs, seeds, torch.zeros_like)
        found = dict(zip(pair.places, gradients, strict=True))
        return None, None, *(found.get(place) for place in range(len(arguments)))


class Compiled:
    """What funcs of one source share."""

    def __init__(self, text: Text, options: Any) -> None:
        self.entry = compile(text.source, f"<{text.name}>", **options)[text.name]
        self.pair = functools.cache(lambda wanted, deterministic: Pair(self.entry, {}, wanted, deterministic))


_by_source: weakref.WeakValueDictionary[tuple[str, str], Compiled] = weakref.WeakValueDictionary()


class Func:
    def __init__(self, text: Text, options: Any, examples: Sequence[Any]) -> None:
        """In `examples`, a tensor is its type, its shape and its strides."""
        key = text.source, repr(sorted(options.items()))
        self._compiled = _by_source.get(key) or _by_source.setdefault(key, Compiled(text, options))
        self.text, self._examples = text, examples
        self.__name__ = text.name  # For the graph's code.

    def _pair(self, wanted: tuple[str, ...]) -> Pair:
        return self._compiled.pair(wanted, torch.are_deterministic_algorithms_enabled())

    def __call__(self, *arguments: Any) -> tuple[torch.Tensor, ...]:
        wanted = tuple(name for name, each in zip(self.text.names, arguments, strict=False) if each.requires_grad)
        if wanted and torch.is_grad_enabled() and any(self.text.varies):
            return as_tuple(_Passes.apply(self.text, self._pair(wanted), *arguments))
        with torch.no_grad():
            return as_tuple(self._compiled.entry(*arguments))

    def calls(self) -> list[tuple[Entry, list[Any]]]:
        """The func, or else its two passes, with examples of all their arguments."""
        if not self.text.wanted:
            return [(self._compiled.entry, _with_outputs(self._compiled.entry, self._examples))]
        pair: Any = self._pair(self.text.wanted)
        forward = _with_outputs(pair.forward, self._examples)
        seeds = [forward[len(self._examples) + place] for place in pair.seeded]
        return [(pair.forward, forward), (pair.backward, _with_outputs(pair.backward, forward + seeds))]

    def explain(self) -> str:
        calls = self.calls()
        first, *rest = (entry._emit(examples, {}, "call-explain") for entry, examples in calls)
        saved = calls[0][1][len(self._examples) + len(self.text.varies) :]
        between = ", ".join(f"{dtype}{list(shape)}" for dtype, shape, _ in saved) or "nothing"
        return f"{first}\nSaved for the backward pass: {between}\n\n{rest[0]}" if rest else first


def _with_outputs(entry: Entry, examples: Sequence[Any]) -> list[Any]:
    layouts = (entry._infer([*examples], {}, place) for place in range(len(examples), len(entry.arguments)))
    return [*examples, *((dtype, shape, row_major(shape)) for dtype, shape in layouts)]
