"""The class of what `torch_op` gives: PyTorch's own, with autocast, `vmap` and pickling."""

import functools
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map

from ._errors import ArgumentError
from ._native import Entry
from ._torch_autocast import Casts, is_castable

_AUTOCAST_KEYS = {"cpu": "AutocastCPU", "cuda": "AutocastCUDA"}
_by_identity: dict[str, "Operator"] = {}  # PyTorch keeps every operator until the process ends.


class Operator(torch.library.CustomOpDef):
    def __init__(
        self, name: str, schema: str, run: Callable[..., Any], entry: Entry, definitions: dict[str, object]
    ) -> None:
        super().__init__(*name.split("::"), schema, run)
        self.register_kernel(None, run)
        self._entry, self._definitions, self._identity = entry, definitions, uuid.uuid4().hex
        self._count = len(entry.arguments)
        self._inputs = [place for place, each in enumerate(entry.arguments) if each.role != "out"]
        self._casts = Casts(entry, definitions)
        self._forced_types: dict[str, torch.dtype] = {}
        for device, key in _AUTOCAST_KEYS.items():
            self._lib.impl(self._name, functools.partial(self._autocast, device), key)
        if all(each.role != "inout" for each in entry.arguments):
            self.register_vmap(self._one_by_one)
        _by_identity[self._identity] = self

    def spread(self, given: Sequence[object]) -> list[Any]:
        """The operator's arguments in the entry's places, with `None` in the others."""
        arguments: list[Any] = [None] * self._count
        for place, each in zip(self._inputs, given, strict=False):
            arguments[place] = each
        return arguments

    def register_autocast(self, device_type: str, cast_inputs: torch.dtype) -> None:
        if device_type not in _AUTOCAST_KEYS:
            raise ArgumentError(f"`device_type` is {device_type!r}, not 'cpu' or 'cuda'")
        self._forced_types[device_type] = cast_inputs

    @torch._disable_dynamo
    def _autocast(self, device: str, *given: object) -> Any:
        arguments = self.spread(given)
        with torch._C._ExcludeDispatchKeyGuard(
            torch.DispatchKeySet(getattr(torch.DispatchKey, _AUTOCAST_KEYS[device]))
        ):
            if forced := self._forced_types.get(device):
                pairs = zip(self._entry.arguments, arguments, strict=True)
                arguments = [each.to(forced) if own.role == "in" and is_castable(each) else each for own, each in pairs]
            arguments = self._casts(arguments, torch.get_autocast_dtype(device))
            return self._opoverload(*(arguments[place] for place in self._inputs))

    def _one_by_one(self, batch: Any, axes: Sequence[int | None], *given: Any) -> tuple[Any, int | None]:
        """Even an entry that takes leading axes may mix them, so each item has a call of its own."""
        if batch.batch_size == 0:
            raise ArgumentError(f"`vmap` cannot map `{self._entry.name}` over an empty axis")
        pairs = zip(given, axes, strict=True)
        columns = [[each] * batch.batch_size if axis is None else each.unbind(axis) for each, axis in pairs]
        outputs = [self._opoverload(*row) for row in zip(*columns, strict=True)]
        if outputs[0] is None:
            return None, None
        return tree_map(lambda *items: torch.stack(items), *outputs), 0

    def __deepcopy__(self, memo: object) -> "Operator":
        return self

    def __reduce__(self) -> tuple[object, ...]:
        vmap = None if self._vmap_fn == self._one_by_one else self._vmap_fn
        rules = self._backward_fn, self._setup_context_fn, vmap, self._forced_types
        return _restore, (self._identity, self._entry, self._qualname, self._definitions, *rules)


def is_taken(name: str) -> bool:
    return any(each._qualname == name for each in _by_identity.values())


def _restore(
    identity: str,
    entry: Entry,
    name: str,
    definitions: dict[str, object],
    backward: Callable[..., Any] | None,
    setup_context: Callable[..., Any] | None,
    vmap: Callable[..., Any] | None,
    forced_types: dict[str, torch.dtype],
) -> Operator:
    from ._torch_op import torch_op

    if identity not in _by_identity:
        # Registering a name again would break the operator that has it.
        operator: Any = torch_op(entry, None if is_taken(name) else name, **definitions)
        if backward:
            operator.register_autograd(backward, setup_context=setup_context)
        if vmap:
            operator.register_vmap(vmap)
        operator._forced_types, operator._identity = forced_types, identity
        _by_identity[identity] = operator
    return _by_identity[identity]
