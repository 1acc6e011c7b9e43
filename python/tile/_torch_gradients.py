"""Gives autograd the two passes that the compiler derives from a func."""

from collections.abc import Mapping
from typing import Any

import torch

from ._errors import ArgumentError, ProgramError
from ._native import Entry
from ._passes import Lift, Pair, as_tuple


class NoGradient(Exception):
    """Its text says why."""


def with_real_rows(seed: torch.Tensor | None) -> torch.Tensor | None:
    """The gradient of a sum repeats one element, which a product cannot fetch quickly."""
    return seed.contiguous() if seed is not None and 0 in seed.stride() else seed


class Differentiate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pair: Pair, *arguments: Any) -> Any:
        outputs = as_tuple(pair.forward(*arguments))
        ctx.pair, ctx.scalars = pair, [None if torch.is_tensor(each) else each for each in arguments]
        ctx.save_for_backward(*(each if torch.is_tensor(each) else None for each in arguments), *outputs)
        ctx.set_materialize_grads(False)
        return outputs[: pair.results]

    @staticmethod
    def backward(ctx: Any, *given: torch.Tensor | None) -> Any:
        pair, saved, count = ctx.pair, ctx.saved_tensors, len(ctx.scalars)
        arguments = [scalar if tensor is None else tensor for scalar, tensor in zip(ctx.scalars, saved, strict=False)]
        seeds = [with_real_rows(given[place]) for place in pair.seeded]
        if torch.is_grad_enabled():
            found = Differentiate.apply(pair.next, *arguments, *seeds)
        else:
            found = pair.gradients(arguments, saved[count:], seeds, torch.zeros_like)
        gradients = dict(zip(pair.places, found, strict=True))
        return None, *(gradients.get(place) if needs else None for place, needs in enumerate(ctx.needs_input_grad[1:]))


class Gradients:
    """Calls a func so that autograd can differentiate it."""

    def __init__(self, entry: Entry, definitions: Mapping[str, object], lift: Lift) -> None:
        self.entry, self.definitions, self.lift = entry, definitions, lift
        self.inputs = [each.name for each in entry.arguments if not each.is_result]
        self._pairs: dict[object, Pair] = {}
        self._obstacles: dict[object, str] = {}

    def __call__(self, given: Mapping[str, Any]) -> Any:
        """Raises `NoGradient` if there is no pair for these arguments, or if they are wrong."""
        arguments = [given.get(name) for name in self.inputs]
        wanted = tuple(name for name in self.inputs if getattr(given.get(name), "requires_grad", False))
        key = wanted, torch.are_deterministic_algorithms_enabled()
        types = (
            key,
            *((each.dtype, each.ndim) if isinstance(each, torch.Tensor) else each is None for each in arguments),
        )
        if types in self._obstacles:
            raise NoGradient(self._obstacles[types])
        try:
            if key not in self._pairs:
                self._pairs[key] = Pair(self.entry, self.definitions, *key, self.lift)
            outputs = Differentiate.apply(self._pairs[key], *arguments)
        except (ArgumentError, ProgramError) as error:
            if key not in self._pairs or str(error).partition("\n")[0].endswith("[gradient]"):
                self._obstacles[types] = str(error)
            raise NoGradient(str(error)) from error
        return outputs if len(outputs) > 1 else outputs[0]
