"""Calls a func that the backend wrote, with its derived gradient."""

import copy
import functools
import re
import weakref
from collections.abc import Sequence
from typing import Any

import torch

from .._errors import ProgramError
from .._layouts import Order, order_of, order_of_result, strides_in
from .._module import compile
from .._native import Entry
from .._passes import Pair, as_tuple
from .._torch_gradients import Differentiate, with_real_rows
from .._values import common_name
from .writing import Text


def _watch(tensor: torch.Tensor) -> torch.Tensor:
    """It shares the count of writes to `tensor`, but does not keep its memory."""
    watcher = tensor.detach()
    watcher.data = tensor.new_empty(0)
    return watcher


def _example(value: Any) -> Any:
    return (value.dtype, value.shape, value.stride()) if isinstance(value, torch.Tensor) else value


class _Laid:
    """An entry whose first outputs have these orders in memory. The others follow its tensors."""

    def __init__(self, entry: Entry, orders: Sequence[Order]) -> None:
        self.entry, self._orders = entry, orders
        self._outputs = functools.lru_cache(256)(self.outputs)

    def outputs(self, *examples: Any) -> list[Any]:
        """A tensor is its type, its shape and its strides."""
        found: list[Any] = []
        for place in range(len(examples), len(self.entry.arguments)):
            dtype, shape = self.entry._infer([*examples], {}, place)
            tensors = (each[1:] for each in (*examples, *found) if isinstance(each, tuple))
            order = self._orders[len(found)] if len(found) < len(self._orders) else order_of_result(len(shape), tensors)
            found.append((dtype, shape, strides_in(order, shape)))
        return found

    def __call__(self, *arguments: Any) -> tuple[torch.Tensor, ...]:
        outputs = tuple(
            arguments[0].new_empty_strided(shape, strides, dtype=getattr(torch, common_name(dtype)))
            for dtype, shape, strides in self._outputs(*map(_example, arguments))
        )
        self.entry(*arguments, *outputs)
        return outputs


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
    def __init__(self, text: Text, options: Any, examples: Sequence[Any], orders: Sequence[Order]) -> None:
        """In `examples`, a tensor is its type, its shape and its strides. `orders` are those of its results."""
        key = text.source, repr(sorted(options.items()))
        self._compiled = _by_source.get(key) or _by_source.setdefault(key, Compiled(text, options))
        self.text, self._examples, self._orders = text, examples, orders
        self._plain = _Laid(self._compiled.entry, orders)
        self._pairs: dict[object, Pair] = {}
        self.__name__ = text.name  # For the graph's code.

    def _pair(self, wanted: tuple[str, ...]) -> Pair:
        """Each gradient lies as its argument does."""
        if (key := (wanted, torch.are_deterministic_algorithms_enabled())) not in self._pairs:
            pair: Any = copy.copy(self._compiled.pair(*key))
            pair.forward = _Laid(pair.forward, self._orders)
            pair.backward = _Laid(pair.backward, [order_of(*self._examples[place][1:]) for place in pair.places])
            self._pairs[key] = pair
        return self._pairs[key]

    def __call__(self, *arguments: Any) -> tuple[torch.Tensor, ...]:
        try:
            return self._run(arguments)
        except ProgramError as error:
            # All that a func asserts is its indices, and the user has never seen its source.
            line = re.match(rf"<{self.text.name}>:(\d+):.*assert", str(error))
            if origin := line and self.text.origins.get(int(line[1])):
                raise ProgramError(f"{origin} fails, because an index is outside its axis") from None
            raise

    def _run(self, arguments: Sequence[Any]) -> tuple[torch.Tensor, ...]:
        wanted = tuple(name for name, each in zip(self.text.names, arguments, strict=False) if each.requires_grad)
        if wanted and torch.is_grad_enabled() and any(self.text.varies):
            return as_tuple(_Passes.apply(self.text, self._pair(wanted), *arguments))
        with torch.no_grad():
            return self._plain(*arguments)

    def calls(self) -> list[tuple[Entry, list[Any]]]:
        """The func, or else its two passes, with examples of all their arguments."""
        if not self.text.wanted:
            return [(self._plain.entry, [*self._examples, *self._plain.outputs(*self._examples)])]
        pair: Any = self._pair(self.text.wanted)
        forward = [*self._examples, *pair.forward.outputs(*self._examples)]
        backward = forward + [forward[len(self._examples) + place] for place in pair.seeded]
        return [(pair.forward.entry, forward), (pair.backward.entry, backward + pair.backward.outputs(*backward))]

    def explain(self) -> str:
        calls = self.calls()
        first, *rest = (entry._emit(examples, {}, "call-explain") for entry, examples in calls)
        saved = calls[0][1][len(self._examples) + len(self.text.varies) :]
        between = ", ".join(f"{dtype}{list(shape)}" for dtype, shape, _ in saved) or "nothing"
        return f"{first}\nSaved for the backward pass: {between}\n\n{rest[0]}" if rest else first
