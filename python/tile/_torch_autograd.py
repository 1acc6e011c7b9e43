"""Shows autograd each call. It never takes what Tile writes for a constant: a derivative that does not exist raises."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from ._errors import ArgumentError
from ._native import Entry
from ._passes import may_have_pair
from ._torch_gradients import Gradients, NoGradient

Tensors = Mapping[str, torch.Tensor]
Recorder = Callable[[Iterable[torch.Tensor]], None]


@torch.library.custom_op("tile::no_derivative", mutates_args=())
def _no_derivative(gradient: torch.Tensor, message: str) -> torch.Tensor:
    """An operator, since `torch.compile` traces a backward pass that may never be run."""
    raise NotImplementedError(message)


_no_derivative.register_fake(lambda gradient, message: gradient.new_empty(()))


class NoDerivative(torch.autograd.Function):
    """Records that `written` has been overwritten from `sources`."""

    @staticmethod
    def forward(ctx: Any, written: torch.Tensor, message: str, *sources: torch.Tensor) -> torch.Tensor:
        ctx.message, ctx.shapes = message, [each.shape for each in sources]
        ctx.mark_dirty(written)
        return written

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        never = _no_derivative(gradient, ctx.message)
        return never.expand(gradient.shape), None, *(never.expand(shape) for shape in ctx.shapes)


def refuse_tangents(entry: str, given: Tensors) -> None:
    if torch._C._dispatch_tls_is_dispatch_key_excluded(torch.DispatchKey.AutogradFunctionality):
        return  # Inside an operator, whose own check has run, tangents cannot be asked for.
    for name, tensor in given.items():
        if forward_ad.unpack_dual(tensor).tangent is not None:
            raise NotImplementedError(
                f"`{entry}` has no forward-mode derivative, but argument `{name}` has a tangent; "
                "detach it, or make the call in a `torch.autograd.Function` with a `jvp`"
            )


def _obstacle(tensor: torch.Tensor) -> str | None:
    """Why PyTorch would refuse to record an in-place operation, which it would find only after the write."""
    if tensor.is_inference():
        return "an inference tensor"
    if any(each is not None and each.is_leaf and each.requires_grad for each in (tensor, tensor._base)):
        return "a leaf that requires a gradient, or a view of one"
    autograd = torch._C._autograd
    if tensor._is_view() and autograd._get_creation_meta(tensor) != autograd.CreationMeta.DEFAULT:
        return "a view whose changes autograd cannot record"
    return None


def _wants_gradients(given: Tensors) -> bool:
    return torch.is_grad_enabled() and any(each.requires_grad for each in given.values())


def _tensors_in(given: Mapping[str, object]) -> Tensors:
    return {name: each for name, each in given.items() if isinstance(each, torch.Tensor)}


def prepare_writes(entry: str, given: Tensors, written: Sequence[str], remedy: str) -> Recorder:
    """Gives what to call on the written tensors, once they are."""
    sources = [each for each in given.values() if each.requires_grad]
    for name in written:
        if given[name].is_floating_point() and (obstacle := _obstacle(given[name])):
            raise ArgumentError(
                f"argument `{name}` is written, but is {obstacle}; "
                "make the call under `torch.no_grad()`, or pass its `clone()`"
            )
    message = f"`{entry}` has no derivative; {remedy}, or detach its arguments if it is meant as a constant"

    @torch._disable_dynamo
    def record(tensors: Iterable[torch.Tensor]) -> None:
        # One at a time, since a function that overwrites a view may have no other output.
        for tensor in tensors:
            if tensor.is_floating_point():
                NoDerivative.apply(tensor, message, *(each for each in sources if each is not tensor))

    return record


@torch._disable_dynamo
def prepare_plain_call(
    entry: Entry, positional: Sequence[object], keywords: Mapping[str, object]
) -> tuple[Any, Recorder | None]:
    """Gives the outputs, if it has made the call itself. Otherwise it may give a recorder."""
    roles = {each.name: each.role for each in entry.arguments}
    given = dict(zip(roles, positional, strict=False)) | {name: keywords[name] for name in keywords if name in roles}
    tensors = _tensors_in(given)
    refuse_tangents(entry.name, tensors)
    if not _wants_gradients(tensors):
        return None, None
    written = [name for name in tensors if roles[name] != "in"]
    remedy = "give it one with `tile.torch_op(entry).register_autograd`"
    if may_have_pair(entry) and written:
        remedy = "let it allocate its results"
    elif may_have_pair(entry):
        definitions = {name: value for name, value in keywords.items() if name not in roles}
        known = vars(entry).setdefault("_gradients", {})
        if (key := repr(sorted(definitions.items()))) not in known:
            known[key] = Gradients(entry, definitions, lambda each: each)
        try:
            return known[key](given), None
        except NoGradient as cause:
            remedy = f"{cause}\n{remedy}"
    return None, prepare_writes(entry.name, tensors, written, remedy)


def guard_operator(operator: torch.library.CustomOpDef, gradients: Gradients, names: Sequence[str]) -> None:
    """PyTorch's own autograd kernel for a custom operator overlooks tangents, and what the operator overwrites."""
    differentiate = torch._library.autograd.make_autograd_impl(operator._opoverload, operator)
    entry, is_derived = gradients.entry, may_have_pair(gradients.entry)
    name, written = entry.name, [each.name for each in entry.arguments if each.role == "inout"]

    @torch._disable_dynamo
    def kernel(keys: torch.DispatchKeySet, *arguments: object) -> Any:
        derives = is_derived and not operator._backward_fn and torch.is_grad_enabled()
        if not written and not derives and forward_ad._current_level < 0:
            return differentiate(keys, *arguments)
        given = dict(zip(names, arguments, strict=False))
        tensors = _tensors_in(given)
        refuse_tangents(name, tensors)
        changed = [each for each in written if each in tensors]
        if not (changed or derives) or not _wants_gradients(tensors):
            return differentiate(keys, *arguments)
        remedy = "since it has an `inout` argument, call it in a `torch.autograd.Function` that gives one"
        if derives:
            try:
                return gradients(given)
            except NoGradient as cause:
                remedy = f"{cause}\ngive it one with `register_autograd`"
        record = prepare_writes(name, tensors, changed, remedy)
        # Under `no_grad`, `torch.compile` would take a write to one of its inputs for a constant.
        with torch._C._AutoDispatchBelowAutograd():
            outputs = operator._opoverload.redispatch(keys & torch._C._after_autograd_keyset, *arguments)
        record([*(tensors[each] for each in changed), *([outputs] if torch.is_tensor(outputs) else outputs or [])])
        return outputs

    # Each of these takes precedence over PyTorch's "Autograd".
    for key in ("AutogradCPU", "AutogradCUDA", "AutogradMeta", "AutogradNestedTensor"):
        operator._lib.impl(operator._name, kernel, key, with_keyset=True)
