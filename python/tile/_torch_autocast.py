"""Under autocast, a model's tensors have mixed types. This casts an operator's arguments to those that it takes."""

import functools
import json
from collections.abc import Sequence
from typing import Any

import torch

from ._native import Entry
from ._shapes import examples_of
from ._values import common_name

_CASTABLE = (torch.float16, torch.bfloat16, torch.float32)


def is_castable(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype in _CASTABLE


class Casts:
    """A call that is right as it is stays as it is."""

    def __init__(self, entry: Entry, definitions: dict[str, object]) -> None:
        self._entry, self._definitions = entry, definitions
        self._known: dict[object, dict[int, torch.dtype]] = {}

    def __call__(self, arguments: Sequence[Any], low: torch.dtype) -> list[Any]:
        """`arguments` has an item for each of the entry's, and `low` is autocast's type."""
        key = low, *(each.dtype if isinstance(each, torch.Tensor) else None for each in arguments)
        if key not in self._known:
            self._known[key] = self._choose(arguments, low)
        types = self._known[key]
        return [each.to(types[place]) if place in types else each for place, each in enumerate(arguments)]

    def _choose(self, arguments: Sequence[Any], low: torch.dtype) -> dict[int, torch.dtype]:
        examples: list[Any] = examples_of(arguments)
        declared = self._declarations(examples)
        places = [place for place, each in enumerate(arguments) if is_castable(each)]
        read = [place for place in places if declared[place]["mode"] == "in"]
        for place in read:
            if parameter := declared[place].get("typeParameter"):
                peers = [each for each in places if declared[each].get("typeParameter") == parameter]
                types = [arguments[each].dtype for each in [each for each in peers if each not in read] or peers]
                common = low if low in types else functools.reduce(torch.promote_types, types)
                examples[place] = common, examples[place][1]
        declared = self._declarations(examples)
        wanted = {place: getattr(torch, common_name(declared[place].get("type", "f32"))) for place in read}
        return {place: dtype for place, dtype in wanted.items() if dtype in _CASTABLE}

    def _declarations(self, examples: list[object]) -> Any:
        return json.loads(self._entry._emit(examples, self._definitions, "signature"))["entries"][0]["signature"][
            "arguments"
        ]
