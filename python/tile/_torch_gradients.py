"""Gives autograd the two passes that the compiler derives from a func."""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import torch

from . import _native
from ._errors import ArgumentError, ProgramError
from ._module import complete
from ._native import Entry

type Lift = Callable[[Entry], Callable[..., Any]]  # Makes a pass callable: as it is, or as an operator.


class NoGradient(Exception):
    """Its text says why."""


def _as_tuple(outputs: Any) -> tuple[torch.Tensor, ...]:
    return outputs if isinstance(outputs, tuple) else (outputs,)


def _with_real_rows(seed: torch.Tensor | None) -> torch.Tensor | None:
    """The gradient of a sum repeats one element, which a product cannot fetch quickly."""
    return seed.contiguous() if seed is not None and 0 in seed.stride() else seed


class _Pair:
    """The passes of a func or, at a `level` above 0, of the func that gives the gradients of the level below."""

    def __init__(self, owner: "Gradients", wanted: Sequence[str], deterministic: bool, level: int) -> None:
        self._owner, self._wanted, self._deterministic, self._level = owner, wanted, deterministic, level
        name = owner.entry.name
        wrt = [f"{name}.{each}" for each in wanted]
        options = complete(dict(define=owner.definitions, grad=level + 1, wrt=wrt, deterministic=deterministic))
        module = _native.Module(owner.entry._module, options)

        def find(kind: str) -> Entry:
            # The compiler appends `_` to a name that is taken.
            pattern = f"{name}{'_gradient_*' * level}{kind}_*"
            if not (found := [each for each in module.entry_names() if re.fullmatch(pattern, each)]):
                raise ArgumentError(f"its module has no `{name}{kind}`")
            return Entry(module, found[-1])

        forward, backward = find("_forward"), find("_backward")
        arguments = [each.name for each in forward.arguments if not each.is_result]
        results = [each.name for each in forward.arguments if each.is_result and each.name.startswith("result")]
        rest = backward.arguments[len(forward.arguments) :]
        seeds = [each.name.rstrip("_") for each in rest if not each.is_result]
        gradients = [each.name.rstrip("_") for each in rest if each.is_result]
        self.is_seeded = [f"d_{each}".rstrip("_") in seeds for each in results]
        self.places: list[int] = []  # Of the argument that each gradient is for.
        for place, each in enumerate(arguments):
            is_wanted = each in wanted or sum(other.rstrip("_") == each.rstrip("_") for other in arguments) == 1
            if (is_wanted or place >= len(owner.inputs)) and gradients[len(self.places) :][:1] == [
                f"d_{each}".rstrip("_")
            ]:
                self.places.append(place)
        if missing := set(wanted) - {arguments[place] for place in self.places}:
            raise ArgumentError(f"its module was compiled without `--wrt {min(missing)}`")
        self.forward, self.backward = owner.lift(forward), owner.lift(backward)
        self._find = find

    @cached_property
    def whole(self) -> Callable[..., Any]:
        """The func that this is the pair of, above level 0."""
        return self._owner.lift(self._find(""))

    @cached_property
    def next(self) -> "_Pair":
        return _Pair(self._owner, self._wanted, self._deterministic, self._level + 1)


class _Differentiate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pair: _Pair, *arguments: Any) -> Any:
        outputs = _as_tuple(pair.forward(*arguments))
        ctx.pair, ctx.scalars = pair, [None if torch.is_tensor(each) else each for each in arguments]
        ctx.save_for_backward(*(each if torch.is_tensor(each) else None for each in arguments), *outputs)
        ctx.set_materialize_grads(False)
        return outputs[: len(pair.is_seeded)]

    @staticmethod
    def backward(ctx: Any, *given: torch.Tensor | None) -> Any:
        pair, saved, count = ctx.pair, ctx.saved_tensors, len(ctx.scalars)
        arguments = [scalar if tensor is None else tensor for scalar, tensor in zip(ctx.scalars, saved, strict=False)]
        places = [place for place, is_seeded in enumerate(pair.is_seeded) if is_seeded]
        seeds = [_with_real_rows(given[place]) for place in places]
        found = None
        if torch.is_grad_enabled():
            found = _Differentiate.apply(pair.next, *arguments, *seeds)
        elif any(seed is None for seed in seeds):
            # Zeros in place of an unused result's gradient would make NaN of an infinite slope.
            # Only a compiled module has no other way.
            with contextlib.suppress(ArgumentError):
                found = _as_tuple(pair.next.whole(*arguments, *seeds))
        if found is None:
            seeds = [
                torch.zeros_like(saved[count + place]) if seed is None else seed
                for place, seed in zip(places, seeds, strict=True)
            ]
            found = _as_tuple(pair.backward(*arguments, *saved[count:], *seeds))
        gradients = dict(zip(pair.places, found, strict=True))
        return None, *(gradients.get(place) if needs else None for place, needs in enumerate(ctx.needs_input_grad[1:]))


class Gradients:
    """Calls a func so that autograd can differentiate it."""

    def __init__(self, entry: Entry, definitions: Mapping[str, object], lift: Lift) -> None:
        self.entry, self.definitions, self.lift = entry, definitions, lift
        self.inputs = [each.name for each in entry.arguments if not each.is_result]
        self._pairs: dict[object, _Pair] = {}
        self._obstacles: dict[object, str] = {}

    @staticmethod
    def may_serve(entry: Entry) -> bool:
        """Whether it is a func that has results, and writes no argument."""
        arguments = entry.arguments
        return any(each.is_result for each in arguments) and all(
            each.is_result or each.role in ("scalar", "in") for each in arguments
        )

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
                self._pairs[key] = _Pair(self, *key, level=0)
            outputs = _Differentiate.apply(self._pairs[key], *arguments)
        except (ArgumentError, ProgramError) as error:
            if key not in self._pairs or str(error).partition("\n")[0].endswith("[gradient]"):
                self._obstacles[types] = str(error)
            raise NoGradient(str(error)) from error
        return outputs if len(outputs) > 1 else outputs[0]
