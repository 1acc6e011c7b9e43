"""The two passes that the compiler derives from a func, for any framework's autograd."""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from . import _native
from ._errors import ArgumentError
from ._module import complete
from ._native import Entry

Lift = Callable[[Entry], Callable[..., Any]]  # Makes a pass callable with the framework's tensors.


def as_tuple(outputs: Any) -> tuple[Any, ...]:
    return outputs if isinstance(outputs, tuple) else (outputs,)


def may_have_pair(entry: Entry) -> bool:
    """Whether it is a func that has results, and writes no argument."""
    arguments = entry.arguments
    return any(each.is_result for each in arguments) and all(
        each.is_result or each.role in ("scalar", "in") for each in arguments
    )


def _without_passes(func: str, declared: Sequence[str]) -> Callable[[str], str]:
    """Rewords a message, since whoever called `func` has never heard of `func_forward`."""
    passes = re.compile(f"`({func}(_gradient_*|_forward_*|_backward_*)+)`")
    return lambda message: passes.sub(lambda found: found[0] if found[1] in declared else f"`{func}`", message)


class Pair:
    """The passes of a func or, at a `level` above 0, of the func that gives the gradients of the level below."""

    def __init__(
        self,
        entry: Entry,
        definitions: Mapping[str, object],
        wanted: Sequence[str],
        deterministic: bool,
        lift: Lift = lambda entry: entry,
        level: int = 0,
    ) -> None:
        self._request, self._lift, self._level = (entry, definitions, wanted, deterministic), lift, level
        name, inputs = entry.name, sum(not each.is_result for each in entry.arguments)
        wrt = [f"{name}.{each}" for each in wanted]
        options = complete(dict(define=definitions, grad=level + 1, wrt=wrt, deterministic=deterministic))
        module = _native.Module(entry._module, options, _without_passes(name, entry._module.entry_names()))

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
        self.results = len(results)
        self.seeded = [place for place, each in enumerate(results) if f"d_{each}".rstrip("_") in seeds]
        self.places: list[int] = []  # Of the argument that each gradient is for.
        for place, each in enumerate(arguments):
            is_wanted = each in wanted or sum(other.rstrip("_") == each.rstrip("_") for other in arguments) == 1
            if (is_wanted or place >= inputs) and gradients[len(self.places) :][:1] == [f"d_{each}".rstrip("_")]:
                self.places.append(place)
        if missing := set(wanted) - {arguments[place] for place in self.places}:
            raise ArgumentError(f"its module was compiled without `--wrt {min(missing)}`")
        self.forward, self.backward = lift(forward), lift(backward)
        self._find = find

    @cached_property
    def whole(self) -> Callable[..., Any]:
        """The func that this is the pair of, above level 0."""
        return self._lift(self._find(""))

    @cached_property
    def next(self) -> "Pair":
        return Pair(*self._request, self._lift, self._level + 1)

    def gradients(
        self, arguments: Sequence[Any], outputs: Sequence[Any], seeds: Sequence[Any], zeros_like: Callable[[Any], Any]
    ) -> tuple[Any, ...]:
        """One for each of `places`. `seeds` has one for each of `seeded`, which is `None` if that result is unused."""
        if any(seed is None for seed in seeds):
            # Zeros in place of an unused result's gradient would make NaN of an infinite slope.
            # Only a compiled module has no other way.
            with contextlib.suppress(ArgumentError):
                return as_tuple(self.next.whole(*arguments, *seeds))
        pairs = zip(self.seeded, seeds, strict=True)
        filled = [zeros_like(outputs[place]) if seed is None else seed for place, seed in pairs]
        return as_tuple(self.backward(*arguments, *outputs, *filled))
